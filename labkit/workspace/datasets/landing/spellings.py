"""The ways in which people write numbers, dates and truth values.

Each function reads text in every way that it can, by the setting that chooses that way. What does not fit is null.
"""

import random
import re
from collections.abc import Callable

import polars as pl

Readings = dict[str, pl.Series]

# These stand for a missing number or date. In a column of text they stay: NA is also Namibia.
GAPS = [spelt for word in ("na", "n/a", "#n/a", "null", "none", "nan", "-") for spelt in (word, word.upper())]
GAPS += ["NaN", "NaT", "None", "Null", "\\N", "–", "—"]
PREFIXED = r"[-+]?0\d+|\+\d{7,}"  # a leading zero, or a telephone's plus
IDENTIFIER = rf"(?m)^({PREFIXED}|\d{{19,}})$"  # or more digits than a number holds
CURRENCY = r"[$€£¥₹]"
GROUP_MARKS = " \u00a0\u202f'’"
TIME = r"[T ]\s*(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?) ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?$"
# Each shape is matched first, since %Y alone would take 27 for a year.
DATES = {
    r"^\d{4}[-/.]\d\d?[-/.]\d\d?$": "%Y %m %d",
    r"^\d\d?[-/. ]+[A-Za-z]{3,9}[-/., ]+\d{4}$": "%d %B %Y",
    r"^\d\d?[-/. ]+[A-Za-z]{3,9}[-/., ]+\d\d$": "%d %B %y",
    r"^[A-Za-z]{3,9}[-/. ]+\d\d?[-/., ]+\d{4}$": "%B %d %Y",
    r"^\d\d?[-/.]\d\d?[-/.]\d{4}$": "{} %Y",  # the gap is for day and month, in either order
    r"^(\d\d?/\d\d?/|\d\d[-.]\d\d[-.])\d\d$": "{} %y",
}
# A quick look that rules most kinds out. Each takes in all that its function below can read.
MAY_BE = {
    "number": r"^[^A-Za-z0-9]*[0-9][^A-Za-z/:-]*([eE][-+]?[0-9]+)?[^A-Za-z0-9]*$",
    "date": r"^([0-9]+[-/. ]+[A-Za-z0-9]+|[A-Za-z]{3,9}[-/. ]+[0-9][0-9]?)[-/., ]+[0-9]",
    "truth": r"(?i)^(true|false)$",
}
# The start of a value that begins with a letter, and yet may be a date, a truth value or a gap.
MORE_THAN_A_WORD = re.compile(
    rf"(?i:[a-z]{{3,9}}[-/. ]+[0-9][0-9]?[-/., ]+[0-9]|true|false)|({'|'.join(map(re.escape, GAPS))})\s*$"
)
WHOLE = r"-?(0|[1-9][0-9]{0,17})"
ISO_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
NO_THOUSANDS = r"\.([0-9][0-9]?|[0-9]{4,})"  # such an ending shows that the point is a decimal one
TEXT = pl.col("text")
LONG = 20_000  # values; with fewer, a call to polars costs more than its work
SAMPLE = 500
BY_PATTERN = "date_format"


def sample_of(text: pl.Series) -> pl.Series:
    """Some of the values that are not null, from all over the column."""
    values = text.drop_nulls() if text.has_nulls() else text
    return values[random.Random(0).choices(range(len(values)), k=SAMPLE)] if len(values) > SAMPLE else values


def are_words(text: pl.Series) -> bool:
    """Whether every value starts with a letter, so that none is blank or a number, and they are of no other kind."""
    start_with_letters = (text >= "A").all() and (text < "{").all()
    return start_with_letters and not any(map(MORE_THAN_A_WORD.match, set(sample_of(text).to_list())))


def first_match(text: pl.Series, pattern: str) -> str:
    """The first match in any value, or "". One search through them all is several times quicker than one in each."""
    searched = TEXT if len(text) == 1 else TEXT.str.join("\n")
    return text.to_frame("text").select(searched.str.extract(pattern, 0)).item() or ""


def _all_match(text: pl.Series, pattern: str) -> bool:
    parts = [text.head(100), text] if len(text) > LONG else [text]  # most fail at once
    return all(part.str.contains(pattern).all() for part in parts)


def as_programs_write(text: pl.Series) -> tuple[str, Readings] | None:
    """The kind and the one reading of a column that has only plain numbers, or only ISO days, and no gap."""
    first = text.first()
    if not isinstance(first, str):
        return None
    if re.fullmatch(WHOLE, first) and _all_match(text, f"^{WHOLE}$"):
        return "number", {"": text}
    if re.fullmatch(WHOLE + NO_THOUSANDS, first) and _all_match(text, rf"^{WHOLE}(\.[0-9]+)?$"):
        return "number", {'decimal="."': text}
    if re.fullmatch(ISO_DAY, first) and _all_match(text.unique(), f"^{ISO_DAY}$"):
        days = text.str.to_date("%Y-%m-%d", strict=False)
        return ("date", {"": days}) if days.count() == text.count() else None
    return None


def numbers(text: pl.Series, *, asked_for: bool) -> Readings:
    """As text again, in the one spelling that casts to any type of number with no loss."""
    if _all_match(text, r"^-?[0-9]+$"):
        return {"": text}
    if _all_match(text, r"^-?[0-9]+(\.[0-9]+)?$") and first_match(text, f"(?m){NO_THOUSANDS}$"):
        whole = text.to_frame("text").select(pl.when(~TEXT.str.contains(".", literal=True)).then(TEXT))
        return {'decimal="."': text, 'decimal=","': whole.to_series()}
    return _by_distinct_values(text, lambda distinct: _spelt_numbers(distinct, asked_for))


def _by_distinct_values(text: pl.Series, read: Callable[[pl.Series], Readings]) -> Readings:
    """What `read` gives for the whole column, though it reads each value only once."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    places = text.cast(pl.Enum(distinct)).to_physical()
    return {way: reading.gather(places) for way, reading in read(distinct).items()}


def _spelt_numbers(text: pl.Series, asked_for: bool) -> Readings:
    # Amounts in a second currency stay unread: they do not add up with the first.
    if sign := first_match(text, CURRENCY):
        text = text.str.replace(rf"^([-+(\u2212]?)\s*[{sign}]\s*|\s*[{sign}]\s*([-)]?)$", "${1}${2}")
    if first_match(text, "(?m)[(\u2212]|-$"):
        text = text.str.replace("\u2212", "-").str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    # 12E3 is more often a part number, unless it stands among fractions.
    exponent_sign = "[-+]?" if asked_for or first_match(text, "[.,][0-9]") else "[-+]"
    ways = {f'decimal="{mark}"': _number(mark, exponent_sign) for mark in ".,"}
    return text.to_frame("text").select(**ways).to_dict()


def _number(decimal: str, exponent_sign: str) -> pl.Expr:
    marks = GROUP_MARKS + ("," if decimal == "." else ".")
    point = f"[{decimal}]"
    grouped = rf"[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+"
    if decimal == ".":
        grouped += "|[1-9][0-9]?(,[0-9][0-9])+,[0-9]{3}"  # lakhs and crores
    ending = rf"({point}[0-9]+)?([eE]{exponent_sign}[012]?[0-9][0-9]?)?"  # a float overflows soon after 1e299
    fits = TEXT.str.contains(rf"^[-+]?(([0-9]+|{grouped}){ending}|{point}[0-9]+)$")
    plain = TEXT.str.replace_many([*marks, decimal], [""] * len(marks) + ["."])
    return pl.when(fits).then(plain)


def dates(text: pl.Series, pattern: str | None) -> Readings:
    """As days or moments: in UTC if any names its offset, and then those that do not stay unread."""
    if pattern and (own := _by_pattern(text, pattern)).count() > text.count() / 2:
        return {BY_PATTERN: own}
    if not pattern and _all_match(text.unique(), r"^\d{4}-\d\d-\d\d$"):
        return {"": text.str.to_date("%Y-%m-%d", strict=False)}
    return _by_distinct_values(text, _spelt_dates)


def _spelt_dates(text: pl.Series) -> Readings:
    time = TEXT.str.extract(TIME, 1).str.to_uppercase().str.replace(r" ?([AP]M)", " $1")
    parts = text.to_frame("text").with_columns(
        day=TEXT.str.replace(TIME, "").str.strip_chars_end(", ").str.replace(r"(?i)\bsept\b", "Sep"),
        time=time.str.replace(r"^(\d+:\d\d)( |$)", "${1}:00${2}").fill_null("00:00:00"),
        offset=TEXT.str.extract(TIME, 2).str.replace("Z|UTC", "+00"),
    )
    words = [pl.col("day").str.replace_all(r"[-/., ]+", " "), pl.col("time")]
    clocks = ["%H:%M:%S%.f"]
    if parts["time"].str.ends_with("M").any():
        clocks.append("%I:%M:%S%.f %p")
    if parts["offset"].count():
        words.append(pl.col("offset"))
        clocks = [f"{clock} %#z" for clock in clocks]
    parts = parts.with_columns(spelt=pl.concat_str(words, separator=" "))
    shapes = {shape: day for shape, day in DATES.items() if parts["day"].str.contains(shape).any()}

    def read(order: str) -> pl.Expr:
        ways = [
            pl.when(pl.col("day").str.contains(shape))
            .then("spelt")
            .str.to_datetime(f"{day.format(order)} {clock}", time_unit="us", strict=False)
            for shape, day in shapes.items()
            for clock in clocks
        ]
        return pl.coalesce(ways or [pl.lit(None, pl.Datetime("us"))])

    ways = {"day_first=True": read("%d %m"), "day_first=False": read("%m %d")}
    return parts.with_columns(**ways).select(*ways).to_dict()


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    if pattern == "excel":  # days since 30 December 1899
        seconds = ((text.cast(pl.Float64, strict=False) - 25_569) * 86_400).clip(-1e11, 1e11).round()
        moments = (seconds.cast(pl.Int64, strict=False) * 1_000_000).cast(pl.Datetime("us"))
    else:
        moments = text.str.to_datetime(pattern, time_unit="us", strict=False)
    # Otherwise %Y%m%d would read the id 102311 as a day in the year 1023.
    return pl.select(pl.when(moments.dt.year().is_between(1900, 2199)).then(moments)).to_series()


def truths(text: pl.Series, *, asked_for: bool) -> Readings:
    words = {"true": True, "false": False} | ({"yes": True, "no": False, "1": True, "0": False} if asked_for else {})
    return {"": text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)}
