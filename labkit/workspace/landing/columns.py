"""Giving each column its type, from all of its values."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NoReturn

import polars as pl

from labkit.errors import Refused
from labkit.workspace.landing import spellings
from labkit.workspace.landing.layout import Table
from labkit.workspace.landing.notation import Destination, Landed, Notation
from labkit.workspace.landing.options import Options
from labkit.workspace.landing.spellings import Readings

# These stand for a missing number or date. In a column of text they stay: NA is also Namibia.
GAPS = [spelt for word in ("na", "n/a", "#n/a", "null", "none", "nan", "-") for spelt in (word, word.upper())]
GAPS += ["NaN", "NaT", "None", "Null", "\\N", "–", "—"]
# These may or may not stand for one, so the user is asked, however many there are.
PLACEHOLDER = r"(?i)^(tb[acd]|unknown|pending|missing|n\.a\.|\?+|-+|\.+|#[a-z/0]+[!?])$"
FEW = 20  # values that do not fit are a fault up to this many, or up to a tenth of a long column
SAMPLE = 500
NAMES_A_DATE = re.compile(r"(?i:(?<![a-z])date(?![a-z])|datum)|Date(?![a-z])")
SERIAL_DAYS = 20_000, 60_000  # 1954 to 2064
NOUNS = {"number": "a number", "date": "a date", "truth": "true or false"}


def typed(table: Table, destination: Destination, options: Options) -> Landed:
    like = destination.schema
    names = _as_in(like, table.rows.columns)
    if odd := [name for name in names if re.fullmatch(r"\*|\^.*\$", name)]:
        raise Refused(f"polars would take the column name {odd[0]!r} for a pattern. Rename it, or pass columns=[...].")
    if missing := [name for name in like if name not in names.values()]:
        raise Refused(
            f"The dataset has a column {missing[0]!r}, and the file has only: {', '.join(names)}. "
            "Name them with columns=[...], or replace the dataset with a SNAPSHOT."
        )
    if unknown := [name for name in options.types if name not in names.values()]:
        raise Refused(f"types names {unknown[0]!r}, and its columns are: {', '.join(names.values())}.")
    wanted = {name: dtype for name, dtype in like.items() if dtype != pl.Null} | pl.DataFrame(
        schema=options.types
    ).schema
    if table.rows.is_empty() and not table.is_typed and set(names.values()) - set(wanted):
        raise Refused("It has column names but no rows. Export it again, or give every column's type with types=.")
    columns = []
    for values in table.rows:
        name = names[values.name]
        column = Column(
            values.alias(name),
            table,
            destination,
            wanted=wanted.get(name),
            is_chosen=name in options.types,
            machine_written=table.machine_written.get(values.name),
        )
        columns.append(column)
        if destination.is_upload and name not in like:
            with suppress(Refused):  # it is left out, but may show how the file writes the others
                column.read(options)
        else:
            column.read(options)
    if options.date_format and table.rows.height and all(spellings.BY_PATTERN not in one.readings for one in columns):
        raise Refused(
            f"No column was read with date_format={options.date_format!r}. Check it, and name the column in types=."
        )
    # One column that can be read in one way only shows how the file writes the others.
    shown = {next(iter(one.readings)) for one in columns if len(one.readings) == 1}
    kept = [one for one in columns if one.values.name in like or not destination.is_upload]
    rows = pl.DataFrame([column.settle(shown) for column in kept])
    notations = {one.values.name: one.notation for one in kept if one.notation != Notation()}
    return Landed(rows[list(dict.fromkeys([*like, *rows.columns]))], notations)


def _as_in(like: pl.Schema, names: list[str]) -> dict[str, str]:
    """A file's `PO Number` is the view's `po_number`."""

    def bare(name: str) -> str:
        return re.sub(r"[\s_-]", "", name).casefold()

    unmatched = {bare(name): name for name in like if name not in names}
    return {name: name if name in like else unmatched.pop(bare(name), name) for name in names}


def _kind_of(dtype: pl.DataType) -> str | None:
    if dtype.is_numeric():
        return "number"
    return "date" if dtype in (pl.Date, pl.Datetime) else "truth" if dtype == pl.Boolean else None


def _without_gaps(values: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars()
    return values.to_frame().select(pl.when(~text.is_in(GAPS)).then(text)).to_series()


def _likely_kinds(values: pl.Series, options: Options) -> list[str]:
    sample = _without_gaps(values.drop_nulls().gather_every(values.count() // SAMPLE + 1))
    if not sample.count():  # nearly all are gaps
        sample = _without_gaps(values)
    sample = sample.filter(~sample.str.contains(PLACEHOLDER))
    kinds = [kind for kind, shape in spellings.MAY_BE.items() if sample.str.contains(shape).sum() > sample.count() / 2]
    # With a pattern such as %Y%m%d, digits are a date before they are a number.
    return ["date", *kinds] if "%" in (options.date_format or "") and sample.count() else kinds


def _fits_any(readings: Readings) -> pl.Series:
    return pl.select(pl.any_horizontal(reading.is_not_null() for reading in readings.values())).to_series()


def _unrounded(plain: pl.Series, places: int) -> pl.Series:
    """Spelt for a type with so many decimal places. What it would round is spelt so that no cast takes it."""
    if not plain.str.contains("[.eE]").any():
        return plain
    powers = plain.filter(plain.str.contains("[0-9][eE]")).unique()
    plain = plain.replace({power: f"{Decimal(power):f}" for power in powers}).str.replace(r"\.0+$", "")
    return plain.set(plain.str.contains(rf"\.\d{{{places}}}0*[1-9]").fill_null(False), "rounded")


def _are_faults(strays: pl.Series, count: int) -> bool:
    """A few values that do not fit are a fault in a typed column. Many make it a column of text."""
    words = len(strays) - int(strays.str.contains(PLACEHOLDER).sum())
    fitting = count - len(strays)
    return words < fitting and words <= max(FEW, count // 10)


@dataclass
class Column:
    values: pl.Series
    table: Table
    destination: Destination
    wanted: pl.DataType | None
    is_chosen: bool  # the user named its type for this very file
    machine_written: pl.Series | None  # the lines on which the format itself wrote a number
    readings: Readings = field(default_factory=dict)  # those that fit every value
    kind: str | None = None
    notation: Notation = field(default_factory=Notation)

    def read(self, options: Options) -> None:
        is_untyped = self.values.dtype == pl.String and not self.table.is_typed
        if is_untyped:
            is_null = pl.first().str.strip_chars().is_in(["", *options.nulls])
            self.values = self.values.to_frame().select(pl.when(~is_null).then(pl.first())).to_series()
        if self.wanted == self.values.dtype or self.values.dtype.is_nested() or not (self.wanted or is_untyped):
            return
        kinds = [_kind_of(self.wanted)] if self.wanted else _likely_kinds(self.values, options)
        for kind in filter(None, kinds):
            text = _without_gaps(self.values.cast(pl.String, strict=False))
            if not self.wanted and kind == "number" and text.str.contains(spellings.IDENTIFIER).any():
                continue
            chosen = [f'decimal="{options.decimal}"', f"day_first={options.day_first}"]
            if self._take(kind, text, self._readings(kind, text, options), chosen):
                break

    def _readings(self, kind: str, text: pl.Series, options: Options) -> Readings:
        if kind == "truth":
            return spellings.truths(text, asked_for=bool(self.wanted))
        if kind == "date":
            # Any number could count days, so only a column that should hold dates is read so.
            return spellings.dates(text, options.date_format if self.wanted or options.date_format != "excel" else None)
        if self.values.dtype.is_numeric():
            return {"": text}
        # Among whole numbers, 12E3 may be a key.
        asked_for = self.is_chosen or bool(self.wanted and not self.wanted.is_integer())
        if self.machine_written is None:
            return spellings.numbers(text, asked_for=asked_for)
        # The format's own numbers have one meaning, and say nothing of how people typed the others.
        is_exact = self.table.lines.is_in(self.machine_written.implode())
        readings = spellings.numbers(text.set(is_exact, None), asked_for=asked_for)
        return {way: text.zip_with(is_exact, reading) for way, reading in readings.items()}

    def _take(self, kind: str, text: pl.Series, readings: Readings, chosen: Collection[str]) -> bool:
        """Keeps the readings that fit every value. Returns False if the column is not of this kind."""
        strays = text.is_not_null() & ~_fits_any(readings)
        if not self.wanted and not _are_faults(text.filter(strays), text.count()):
            return False
        as_text = "" if self.wanted else f' To keep the column as text, pass types={{"{self.values.name}": pl.String}}.'
        if strays.any():
            advice = "Correct it, or list it in nulls=[...] if it means that there is no value."
            if kind == "date":
                advice += " date_format= reads other spellings."
            if strays[0]:
                advice += " If that row belongs to the header, pass it as header=, with columns=[...]."
            self._refuse(strays, f"which is not {NOUNS[kind]}. {advice}{as_text}")
        allowed = {way: reading for way, reading in readings.items() if way in chosen} or readings
        self.kind, self.readings = kind, {way: one for way, one in allowed.items() if one.count() == text.count()}
        if not self.readings:
            way = max(allowed, key=lambda way: allowed[way].count())
            why = "as other values need" if len(allowed) > 1 else "as the column is read"
            misfits = text.is_not_null() & allowed[way].is_null()
            self._refuse(misfits, f"which is not {NOUNS[kind]} with {way}, {why}. Correct one or the other.{as_text}")
        return True

    def _refuse(self, faults: pl.Series, problem: str) -> NoReturn:
        at = faults.arg_true()[0]
        value = repr(str(self.values[at])[:60])
        raise Refused(f"On {self.table.place(at)}, the column {self.values.name!r} has {value}, {problem}")

    def settle(self, shown: Collection[str]) -> pl.Series:
        if not self.readings:
            return self._cast(self._composed())
        reading, *others = [one for way, one in self.readings.items() if way in shown] or self.readings.values()
        if others and (differs := reading.ne_missing(others[0])).any():
            both = [str(one.filter(differs)[0]).removesuffix(" 00:00:00") for one in self.readings.values()]
            ways = " or ".join(f"{way} for {value}" for way, value in zip(self.readings, both, strict=True))
            self._refuse(differs, f"which can be read in two ways. Pass {ways}.")
        if self.kind == "number":
            return self._as_number(reading)
        if self.kind == "date":
            return self._as_date(reading)
        return self._cast(reading)

    def _composed(self) -> pl.Series:
        """macOS may store an accent apart from its letter; such a key would match nothing."""
        is_text = self.values.dtype == pl.String and not self.table.is_typed
        return (
            self.values.str.normalize() if is_text and self.values.str.contains(r"[^\x00-\x7f]").any() else self.values
        )

    def _as_number(self, plain: pl.Series) -> pl.Series:
        if self.wanted is None:
            whole = plain.cast(pl.Int64, strict=False)
            numbers = whole if whole.count() == plain.count() else plain.cast(pl.Float64)
            if NAMES_A_DATE.search(self.values.name) and numbers.is_between(*SERIAL_DAYS).all():
                fix = f'Pass types={{"{self.values.name}": pl.Date}} and date_format="excel", or types= with a number.'
                self._refuse(numbers.is_not_null(), f"which may be a spreadsheet's number for a day. {fix}")
        elif self.wanted.is_float():
            numbers = self._cast(plain)
        else:
            numbers = self._cast(_unrounded(plain, places=getattr(self.wanted, "scale", 0)))
        if self.values.dtype == pl.String:
            self._hold_to_currency()
        if not self.is_chosen:
            self._refuse_lost_digits(plain, numbers)
        return numbers.alias(self.values.name)

    @property
    def _earlier(self) -> Notation:
        return self.destination.notations.get(self.values.name, Notation())

    def _hold_to_currency(self) -> None:
        sign = spellings.currency(self.values)
        if sign and self._earlier.currency not in ("", sign):
            self._refuse(
                self.values.str.contains(sign, literal=True),
                f"but the dataset's amounts are in {self._earlier.currency}. Convert them, or keep the signs: "
                f'land the dataset again as a SNAPSHOT with types={{"{self.values.name}": pl.String}}.',
            )
        self.notation = Notation(currency=sign)

    def _refuse_lost_digits(self, plain: pl.Series, numbers: pl.Series) -> None:
        """A number must keep every digit that could tell it from another, since the column may hold keys."""
        name = self.values.name
        again = " in a SNAPSHOT of the whole dataset" if self.wanted else ""
        fix = (
            f'Pass types={{"{name}": pl.{numbers.dtype}}} if these are quantities, '
            f'or types={{"{name}": pl.String}}{again} if they are keys.'
        )
        if numbers.dtype.is_float() and not self.values.dtype.is_float():
            rounded = plain.str.contains(rf"^[-+]?[0-9]{{{16 if numbers.dtype == pl.Float64 else 8}}}")
            if rounded.any():
                self._refuse(rounded, f"which has too many digits to stand beside fractions. {fix}")
        if self.values.dtype != pl.String or self.notation.currency:  # then they are quantities
            return
        if self.wanted and (prefixed := self.values.str.contains(rf"^\s*({spellings.PREFIXED})\s*$")).any():
            self._refuse(prefixed, f"which would lose its first character as a number. {fix}")
        if numbers.dtype.is_integer() and not plain.str.contains("[.eE]").any():
            return
        digits = plain.str.strip_chars_start("+")
        spelt = digits.drop_nulls().unique()
        if len(spelt) > numbers.drop_nulls().n_unique():
            self._refuse_merged(numbers, digits.str.replace(r"^-([0.]+)$", "$1"), fix)  # -0.00 is rounding's zero
        places = spelt.str.extract(r"\.([0-9]+)$").str.len_bytes()
        self.notation = Notation(places=places.to_frame().max().item() or 0)
        # As keys, 1.10 follows 1.9, whether in this file or after files whose fractions were all shorter.
        follows = spelt.str.ends_with(".10") & spelt.str.replace(r"10$", "9").is_in(spelt.implode())
        if self._earlier.places:
            follows |= spelt.str.contains(r"\.[0-9]*[1-9]0+$") & (places > self._earlier.places)
        if follows.any():
            padded = digits.is_in(spelt.filter(follows).implode())
            self._refuse(padded, f"whose last 0 a number would lose, and other values have fewer places. {fix}")

    def _refuse_merged(self, values: pl.Series, spelling: pl.Series, fix: str) -> None:
        """Refuses two spellings that would become one value."""
        pairs = pl.DataFrame({"value": values, "spelling": spelling})
        rivals = pairs.select(pl.col("spelling").is_first_distinct() & ~pl.col("value").is_first_distinct()).to_series()
        if rivals.any():
            first = (values == values.filter(rivals)[0]).arg_true()[0]
            self._refuse(
                rivals, f"which would become the same as {self.values[first]!r} on {self.table.place(first)}. {fix}"
            )

    def _as_date(self, moments: pl.Series) -> pl.Series:
        zone = getattr(moments.dtype, "time_zone", None)
        timed = moments.dt.truncate("1d") != moments
        if isinstance(self.wanted, pl.Datetime):
            if self.destination.is_upload and self.wanted.time_zone and not zone:
                moments = moments.dt.replace_time_zone("UTC")
            elif moments.count() and bool(zone) != bool(self.wanted.time_zone):
                self._refuse(moments.is_not_null(), f"but the dataset's times have {'no' if zone else 'a'} time zone.")
        elif not (timed.any() or zone):
            moments = moments.dt.date()
        elif self.wanted:
            self._refuse(timed if timed.any() else moments.is_not_null(), "but it must be a date with no time of day.")
        moments = self._cast(moments)
        if moments.dtype != pl.Date and not self.is_chosen:
            text = self.values.cast(pl.String)
            if text.str.contains(r":[0-9]{2}\.[0-9]{4}").any():  # finer than the type may be
                fraction = text.str.extract(r":[0-9]{2}\.([0-9]+)").str.strip_chars_end("0").fill_null("")
                fix = f'Pass types={{"{self.values.name}": pl.String}} to keep every digit.'
                self._refuse_merged(moments, moments.cast(pl.String) + fraction, fix)
        return moments

    def _cast(self, values: pl.Series) -> pl.Series:
        name, wanted = self.values.name, self.wanted or values.dtype
        fix = f'To change the type, land the dataset again as a SNAPSHOT with types={{"{name}": …}}.'
        try:
            is_clock = wanted == pl.Time and values.dtype == pl.String
            cast = values.str.to_time(strict=False) if is_clock else values.cast(wanted, strict=False)
        except pl.exceptions.PolarsError:
            raise Refused(f"The column {name!r} is {values.dtype}, which cannot become {wanted}. {fix}") from None
        if (lost := cast.is_null() & values.is_not_null()).any():
            self._refuse(lost, f"which does not fit its type, {wanted}. {fix}")
        if values.dtype.is_nested() and values.dtype != wanted and not cast.cast(values.dtype).equals(values):
            raise Refused(f"The column {name!r} is {values.dtype}, and would lose values as {wanted}. {fix}")
        return cast.alias(name)
