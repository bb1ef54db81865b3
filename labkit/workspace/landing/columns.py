"""Giving each column its type, from all of its values."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

import polars as pl

from labkit.errors import Refused
from labkit.workspace.landing import spellings
from labkit.workspace.landing.layout import Table
from labkit.workspace.landing.options import Options
from labkit.workspace.landing.spellings import Readings

# These stand for a missing number or date. In a column of text they stay: NA is also Namibia.
GAPS = [spelt for word in ("na", "n/a", "#n/a", "null", "none", "nan", "-") for spelt in (word, word.upper())]
GAPS += ["NaN", "NaT", "None", "Null", "\\N", "–", "—"]
SAMPLE = 500
NAMES_A_DATE = re.compile(r"(?i:(?<![a-z])date(?![a-z])|datum)|Date(?![a-z])")
SERIAL_DAYS = 20_000, 60_000  # 1954 to 2064
NOUNS = {"number": "a number", "date": "a date", "truth": "true or false"}


def typed(table: Table, like: pl.Schema, options: Options) -> pl.DataFrame:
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
    columns = [
        Column.read(values.alias(names[values.name]), table, wanted, options, values.name in table.machine_written)
        for values in table.rows
    ]
    if options.date_format and table.rows.height and all(spellings.BY_PATTERN not in one.readings for one in columns):
        raise Refused(
            f"No column was read with date_format={options.date_format!r}. Check it, and name the column in types=."
        )
    # One column that can be read in one way only shows how the file writes the others.
    shown = {next(iter(column.readings)) for column in columns if len(column.readings) == 1 and column.is_evidence}
    rows = pl.DataFrame([column.settle(shown) for column in columns])
    if rows.width > 1 and not table.is_typed:  # a row of nothing but dashes is an empty row
        rows = rows.filter(pl.any_horizontal(pl.all().is_not_null()))
    return rows[list(dict.fromkeys([*like, *rows.columns]))]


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


def _readings(kind: str, text: pl.Series, options: Options, *, asked_for: bool) -> Readings:
    if kind == "number":
        return spellings.numbers(text)
    if kind == "date":
        # Any number could count days, so only a column that should hold dates is read so.
        return spellings.dates(text, options.date_format if asked_for or options.date_format != "excel" else None)
    return spellings.truths(text, asked_for=asked_for)


def _without_gaps(values: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars()
    return values.to_frame().select(pl.when(~text.is_in(GAPS)).then(text)).to_series()


def _likely_kinds(values: pl.Series, options: Options) -> list[str]:
    sample = _without_gaps(values.drop_nulls().gather_every(values.count() // SAMPLE + 1))
    if not sample.count():  # nearly all are gaps
        sample = _without_gaps(values)
    kinds = [kind for kind, shape in spellings.MAY_BE.items() if sample.str.contains(shape).sum() > sample.count() / 2]
    # With a pattern such as %Y%m%d, digits are a date before they are a number.
    return ["date", *kinds] if "%" in (options.date_format or "") and sample.count() else kinds


def _fits_any(readings: Readings) -> pl.Series:
    return pl.select(pl.any_horizontal(reading.is_not_null() for reading in readings.values())).to_series()


@dataclass
class Column:
    values: pl.Series
    table: Table
    wanted: pl.DataType | None
    readings: Readings  # those that fit every value
    kind: str | None = None
    is_evidence: bool = False

    @classmethod
    def read(
        cls, values: pl.Series, table: Table, types: dict[str, pl.DataType], options: Options, machine_written: bool
    ) -> "Column":
        wanted, is_text = types.get(values.name), values.dtype == pl.String
        if is_text and not table.is_typed:
            is_null = pl.first().str.strip_chars().is_in(["", *options.nulls])
            values = values.to_frame().select(pl.when(~is_null).then(pl.first())).to_series()
        column = cls(values, table, wanted, {})
        if wanted == values.dtype or values.dtype.is_nested() or not (wanted or (is_text and not table.is_typed)):
            return column
        kinds = [_kind_of(wanted)] if wanted else _likely_kinds(values, options)
        for kind in filter(None, kinds):
            text = _without_gaps(values.cast(pl.String, strict=False))
            if not wanted and kind == "number" and text.str.contains(spellings.IDENTIFIER).any():
                continue
            decimal = "." if machine_written or not is_text else options.decimal
            chosen = [f'decimal="{decimal}"', f"day_first={options.day_first}"]
            if column._take(kind, text, _readings(kind, text, options, asked_for=bool(wanted)), chosen):
                column.is_evidence = is_text and not machine_written
                break
        return column

    def _take(self, kind: str, text: pl.Series, readings: Readings, chosen: Collection[str]) -> bool:
        """A few values that do not fit are a fault in a typed column. Many make it a column of text."""
        strays = text.is_not_null() & ~_fits_any(readings)
        if not self.wanted and strays.sum() > min(max(1, text.count() // 10), (text.count() - 1) // 2):
            return False
        as_text = "" if self.wanted else f' To keep the column as text, pass types={{"{self.values.name}": pl.String}}.'
        if strays.any():
            advice = "Correct it, or list it in nulls=[...] if it means that there is no value."
            advice += " date_format= reads other spellings." * (kind == "date")
            advice += " If that row belongs to the header, pass it as header=, with columns=[...]." * strays[0]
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
            if numbers.dtype.is_float() and (long := plain.str.contains(r"^-?\d{16,}$")).any():
                self._refuse(long, "which has too many digits to stand beside fractions. Give its type with types=.")
            if NAMES_A_DATE.search(self.values.name) and numbers.is_between(*SERIAL_DAYS).all():
                fix = f'Pass types={{"{self.values.name}": pl.Date}} and date_format="excel", or types= with a number.'
                self._refuse(numbers.is_not_null(), f"which may be a spreadsheet's number for a day. {fix}")
            return self._cast(numbers)
        if self.wanted.is_integer():
            plain = plain.str.replace(r"\.0+$", "")
        elif isinstance(self.wanted, pl.Decimal):
            plain = plain.set(plain.str.contains(rf"\.\d{{{self.wanted.scale}}}0*[1-9]").fill_null(False), "rounded")
        return self._cast(plain)

    def _as_date(self, moments: pl.Series) -> pl.Series:
        zone = getattr(moments.dtype, "time_zone", None)
        timed = moments.dt.truncate("1d") != moments
        if isinstance(self.wanted, pl.Datetime):
            if moments.count() and bool(zone) != bool(self.wanted.time_zone):
                self._refuse(moments.is_not_null(), f"but the dataset's times have {'no' if zone else 'a'} time zone.")
        elif not (timed.any() or zone):
            moments = moments.dt.date()
        elif self.wanted:
            self._refuse(timed if timed.any() else moments.is_not_null(), "but it must be a date with no time of day.")
        return self._cast(moments)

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
