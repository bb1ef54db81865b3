"""Giving each column its type, from all of its values."""

import re
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NoReturn, TypeVar

import polars as pl

from labkit.errors import Refused
from labkit.workspace.datasets.landing import spellings
from labkit.workspace.datasets.landing.layout import Table
from labkit.workspace.datasets.landing.losses import hold_number, refuse_merged
from labkit.workspace.datasets.landing.notation import Destination, Landed, Notation
from labkit.workspace.datasets.landing.options import Options
from labkit.workspace.datasets.landing.spellings import GAPS, Readings

# These may or may not stand for a missing value, so the user is asked, however many there are.
PLACEHOLDER = r"(?i)^(tb[acd]|unknown|pending|missing|n\.a\.|\?+|-+|\.+|#[a-z/0]+[!?])$"
WORDS = pl.first().filter(~pl.first().str.contains(PLACEHOLDER))
SHARES = [WORDS.str.contains(shape).mean().alias(kind) for kind, shape in spellings.MAY_BE.items()]
IS_ASCII = (pl.first().str.len_bytes() == pl.first().str.len_chars()).all()
NAMES_A_DATE = re.compile(r"(?i:(?<![a-z])date(?![a-z])|datum)|Date(?![a-z])")
SERIAL_DAYS = 20_000, 60_000  # 1954 to 2064
NOUNS = {"number": "a number", "date": "a date", "truth": "true or false"}
Result = TypeVar("Result")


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
    chosen = pl.DataFrame(schema=options.types).schema
    wanted = {name: dtype for name, dtype in like.items() if dtype != pl.Null} | chosen
    if table.rows.is_empty() and not table.is_typed and set(names.values()) - set(wanted):
        raise Refused("It has column names but no rows. Export it again, or give every column's type with types=.")
    columns = [
        LandingColumn(
            values.alias(name),
            table,
            destination,
            wanted=wanted.get(name),
            is_chosen=name in options.types,
            machine_written=table.machine_written.get(values.name),
        )
        for values, name in zip(table.rows, names.values(), strict=True)
    ]

    def is_kept(column: LandingColumn) -> bool:
        return column.values.name in like or not destination.is_upload

    def read(column: LandingColumn) -> None:
        # One that is left out may still show how the file writes the others.
        with nullcontext() if is_kept(column) else suppress(Refused):
            column.read(options)

    _each(read, columns)
    if options.date_format and table.rows.height and all(spellings.BY_PATTERN not in one.readings for one in columns):
        raise Refused(
            f"No column was read with date_format={options.date_format!r}. Check it, and name the column in types=."
        )
    # One column that can be read in one way only shows how the file writes the others.
    shown = {next(iter(one.readings)) for one in columns if len(one.readings) == 1}
    kept = list(filter(is_kept, columns))
    rows = pl.DataFrame(_each(lambda column: column.settle(shown), kept))
    notations = {one.values.name: one.notation for one in kept if one.notation != Notation()}
    return Landed(rows[list(dict.fromkeys([*like, *rows.columns]))], notations)


def _each(work: Callable[["LandingColumn"], Result], columns: list["LandingColumn"]) -> list[Result]:
    """Long columns are worked on side by side. Either way, the refusal that is raised is the leftmost column's."""
    if all(len(column.values) <= spellings.LONG for column in columns):
        return list(map(work, columns))
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        return list(threads.map(work, columns))


def _as_in(like: pl.Schema, names: list[str]) -> dict[str, str]:
    """A file's `PO Number` is the view's `po_number`."""

    def bare(name: str) -> str:
        return re.sub(r"[\s_-]", "", name).casefold()

    unmatched = {bare(name): name for name in like if name not in names}
    return {name: name if name in like else unmatched.pop(bare(name), name) for name in names}


def _kind_of(dtype: pl.DataType) -> str | None:
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "truth" if dtype == pl.Boolean else None


def _likely_kinds(text: pl.Series, options: Options) -> list[str]:
    """The kinds that are worth trying on every value."""
    sample = spellings.sample_of(text)
    shares = sample.to_frame().select(SHARES)
    kinds = [kind for kind, share in shares.row(0, named=True).items() if share and share > 0.25]
    # With a pattern such as %Y%m%d, digits are a date before they are a number.
    return ["date", *kinds] if "%" in (options.date_format or "") and sample.count() else kinds


def _strays(text: pl.Series, readings: Readings) -> pl.Series:
    """Which values fit none of the readings."""
    unread = pl.select(pl.all_horizontal(reading.is_null() for reading in readings.values())).to_series()
    return text.is_not_null() & unread


def _unrounded(plain: pl.Series, places: int) -> pl.Series:
    """Spelt for a type with so many decimal places. What it would round is spelt so that no cast takes it."""
    if not spellings.first_match(plain, "[.eE]"):
        return plain
    powers = plain.filter(plain.str.contains("[0-9][eE]")).unique()
    plain = plain.replace({power: f"{Decimal(power):f}" for power in powers}).str.replace(r"\.0+$", "")
    return plain.set(plain.str.contains(rf"\.\d{{{places}}}0*[1-9]").fill_null(False), "rounded")


def _are_faults(strays: pl.Series, count: int) -> bool:
    """Values that do not fit are a fault if more values do. Otherwise the column is text."""
    words = len(strays) - int(strays.str.contains(PLACEHOLDER).sum())
    return words < count - len(strays)


@dataclass
class LandingColumn:
    values: pl.Series
    table: Table
    destination: Destination
    wanted: pl.DataType | None
    is_chosen: bool  # the user named its type for this very file
    machine_written: pl.Series | None  # the lines on which the format itself wrote a number
    readings: Readings = field(default_factory=dict)  # those that fit every value
    kind: str | None = None
    currency: str = ""
    notation: Notation = field(default_factory=Notation)

    def read(self, options: Options) -> None:
        is_untyped = self.values.dtype == pl.String and not self.table.is_typed
        dtype = self.values.dtype
        may_be_spelt = dtype == pl.String or _kind_of(dtype)
        if _kind_of(dtype) and self._is_text_by_default():
            self._refuse_as_text(dtype)
        if not is_untyped and (self.wanted in (None, dtype) or not may_be_spelt):
            return
        if is_untyped and self._read_plain(options):
            return
        text = self.values.cast(pl.String, strict=False).str.strip_chars()
        blanks = ["", *options.nulls] if is_untyped else []
        if (is_gap := text.is_in([*blanks, *GAPS])).any():
            if is_untyped:
                self.values = self.values.set(text.is_in(blanks).fill_null(False), None)
            text = text.set(is_gap.fill_null(False), None)
        if self.wanted == pl.String and _likely_kinds(text, options) and self._is_text_by_default():
            alone = replace(self, wanted=None)
            alone.read(options)
            if alone.readings:
                self._refuse_as_text(alone.settle(shown=list(alone.readings)[:1]).dtype)
        kinds = [_kind_of(self.wanted)] if self.wanted else _likely_kinds(text, options)
        for kind in filter(None, kinds):
            if kind == "number" and dtype == pl.String:
                all_values = text.str.join("\n")  # once, for both searches
                if not self.wanted and spellings.first_match(all_values, spellings.IDENTIFIER):
                    continue
                self.currency = spellings.first_match(all_values, spellings.CURRENCY)
            chosen = [f'decimal="{options.decimal}"', f"day_first={options.day_first}"]
            if self._take(kind, text, self._readings(kind, text, options), chosen):
                break

    def _read_plain(self, options: Options) -> bool:
        """Most columns of words, numbers and days leave nothing in doubt, which one look at their values shows."""
        if options.nulls or options.decimal or options.date_format or self.machine_written is not None:
            return False
        if self.wanted in (None, pl.String) and spellings.are_words(self.values):
            return True
        plain = spellings.as_programs_write(self.values)
        if plain is None or (self.wanted and _kind_of(self.wanted) != plain[0]):
            return False
        self.kind, self.readings = plain
        return True

    def _is_text_by_default(self) -> bool:
        """Whether the view has the column as text only because no earlier file gave it a value."""
        if self.wanted != pl.String or self.is_chosen or self.destination.is_upload or not self.values.count():
            return False
        return self.destination.has_only_gaps(self.values.name)

    def _refuse_as_text(self, dtype: pl.DataType) -> NoReturn:
        name = self.values.name
        self.refuse(
            self.values.is_not_null(),
            "but the dataset has that column as text, since it was empty until now. Land the dataset again as a "
            f'SNAPSHOT with types={{"{name}": pl.{dtype.base_type()}}}, or pass types={{"{name}": pl.String}}.',
        )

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
        as_text = "" if self.wanted else f' To keep the column as text, pass types={{"{self.values.name}": pl.String}}.'
        if all(one.count() < text.count() for one in readings.values()) and (strays := _strays(text, readings)).any():
            if not self.wanted and not _are_faults(text.filter(strays), text.count()):
                return False
            advice = "Correct it, or list it in nulls=[...] if it means that there is no value."
            if kind == "date":
                advice += " date_format= reads other spellings."
            if strays[0]:
                advice += " If that row belongs to the header, pass it as header=, with columns=[...]."
            self.refuse(strays, f"which is not {NOUNS[kind]}. {advice}{as_text}")
        allowed = {way: reading for way, reading in readings.items() if way in chosen} or readings
        self.kind = kind
        self.readings = {way: one for way, one in allowed.items() if one.count() == text.count()}
        if not self.readings:
            way = max(allowed, key=lambda way: allowed[way].count())
            why = "as other values need" if len(allowed) > 1 else "as the column is read"
            misfits = text.is_not_null() & allowed[way].is_null()
            self.refuse(misfits, f"which is not {NOUNS[kind]} with {way}, {why}. Correct one or the other.{as_text}")
        return True

    def refuse(self, faults: pl.Series, problem: str) -> NoReturn:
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
            self.refuse(differs, f"which can be read in two ways. Pass {ways}.")
        if self.kind == "number":
            return self._as_number(reading)
        if self.kind == "date":
            return self._as_date(reading)
        return self._cast(reading)

    def _composed(self) -> pl.Series:
        """macOS may store an accent apart from its letter; such a key would match nothing."""
        if self.values.dtype != pl.String or self.table.is_typed:
            return self.values
        is_ascii = self.values.to_frame().select(IS_ASCII).item()
        return self.values if is_ascii else self.values.str.normalize()

    def _as_number(self, plain: pl.Series) -> pl.Series:
        if self.wanted is None:
            whole = plain.cast(pl.Int64, strict=False)
            numbers = whole if whole.count() == plain.count() else plain.cast(pl.Float64)
            if NAMES_A_DATE.search(self.values.name) and numbers.is_between(*SERIAL_DAYS).all():
                fix = f'Pass types={{"{self.values.name}": pl.Date}} and date_format="excel", or types= with a number.'
                self.refuse(numbers.is_not_null(), f"which may be a spreadsheet's number for a day. {fix}")
        elif self.wanted.is_float():
            numbers = self._cast(plain)
        else:
            numbers = self._cast(_unrounded(plain, places=getattr(self.wanted, "scale", 0)))
        self.notation = hold_number(self, plain, numbers)
        return numbers.alias(self.values.name)

    def _as_date(self, moments: pl.Series) -> pl.Series:
        if moments.dtype == pl.Date:
            if self.wanted in (None, pl.Date):
                return moments.alias(self.values.name)
            moments = moments.cast(pl.Datetime("us"))
        zone = getattr(moments.dtype, "time_zone", None)
        timed = moments.dt.truncate("1d") != moments
        if isinstance(self.wanted, pl.Datetime):
            if self.destination.is_upload and self.wanted.time_zone and not zone:
                moments = moments.dt.replace_time_zone("UTC")
            elif moments.count() and bool(zone) != bool(self.wanted.time_zone):
                self.refuse(moments.is_not_null(), f"but the dataset's times have {'no' if zone else 'a'} time zone.")
        elif not (timed.any() or zone):
            moments = moments.dt.date()
        elif self.wanted:
            self.refuse(timed if timed.any() else moments.is_not_null(), "but it must be a date with no time of day.")
        moments = self._cast(moments)
        if moments.dtype != pl.Date and not self.is_chosen:
            text = self.values.cast(pl.String)
            if text.str.contains(r":[0-9]{2}\.[0-9]{4}").any():  # finer than the type may be
                fraction = text.str.extract(r":[0-9]{2}\.([0-9]+)").str.strip_chars_end("0").fill_null("")
                fix = f'Pass types={{"{self.values.name}": pl.String}} to keep every digit.'
                refuse_merged(self, moments, moments.cast(pl.String) + fraction, fix)
        return moments

    def _cast(self, values: pl.Series) -> pl.Series:
        name = self.values.name
        wanted = self.wanted or values.dtype
        if wanted == values.dtype:
            return values.alias(name)
        fix = f'To change the type, land the dataset again as a SNAPSHOT with types={{"{name}": …}}.'
        try:
            is_clock = wanted == pl.Time and values.dtype == pl.String
            cast = values.str.to_time(strict=False) if is_clock else values.cast(wanted, strict=False)
        except pl.exceptions.PolarsError:
            raise Refused(f"The column {name!r} is {values.dtype}, which cannot become {wanted}. {fix}") from None
        if cast.count() < values.count():
            self.refuse(cast.is_null() & values.is_not_null(), f"which does not fit its type, {wanted}. {fix}")
        if values.dtype.is_nested() and not cast.cast(values.dtype).equals(values):
            raise Refused(f"The column {name!r} is {values.dtype}, and would lose values as {wanted}. {fix}")
        return cast.alias(name)
