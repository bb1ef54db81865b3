"""The ways in which people write numbers, dates and truth values.

Each function reads text in every way that it can, by the setting that chooses that way. What does not fit is null.
"""

import polars as pl

Readings = dict[str, pl.Series]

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
TEXT = pl.col("text")
BY_PATTERN = "date_format"


def first_match(text: pl.Series, pattern: str) -> str:
    """The first match in any value, or "". One search through them all is several times quicker than one in each."""
    return text.str.join("\n").str.extract(pattern, 0).item() or ""


def _all_match(text: pl.Series, pattern: str) -> bool:
    return all(part.str.contains(pattern).all() for part in (text.head(100), text))  # most fail at once


def numbers(text: pl.Series, *, asked_for: bool) -> Readings:
    """As text again, in the one spelling that casts to any type of number with no loss."""
    if _all_match(text, r"^-?[0-9]+$"):
        return {"": text}
    if _all_match(text, r"^-?[0-9]+(\.[0-9]+)?$") and first_match(text, r"(?m)\.([0-9][0-9]?|[0-9]{4,})$"):
        return {
            'decimal="."': text,
            'decimal=","': text.set(text.str.contains(".", literal=True).fill_null(False), None),
        }
    # Amounts in a second currency stay unread: they do not add up with the first.
    if sign := first_match(text, CURRENCY):
        text = text.str.replace(rf"^([-+(\u2212]?)\s*[{sign}]\s*|\s*[{sign}]\s*([-)]?)$", "${1}${2}")
    if first_match(text, "(?m)[(\u2212]|-$"):
        text = text.str.replace("\u2212", "-").str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    # 12E3 is more often a part number, unless it stands among fractions.
    exponent_sign = "[-+]?" if asked_for or first_match(text, "[.,][0-9]") else "[-+]"
    return {f'decimal="{mark}"': _number(text, mark, exponent_sign) for mark in ".,"}


def _number(text: pl.Series, decimal: str, exponent_sign: str) -> pl.Series:
    marks = GROUP_MARKS + ("," if decimal == "." else ".")
    point = f"[{decimal}]"
    grouped = rf"[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+"
    if decimal == ".":
        grouped += "|[1-9][0-9]?(,[0-9][0-9])+,[0-9]{3}"  # lakhs and crores
    ending = rf"({point}[0-9]+)?([eE]{exponent_sign}[012]?[0-9][0-9]?)?"  # a float overflows soon after 1e299
    fits = TEXT.str.contains(rf"^[-+]?(([0-9]+|{grouped}){ending}|{point}[0-9]+)$")
    plain = TEXT.str.replace_many([*marks, decimal], [""] * len(marks) + ["."])
    return text.to_frame("text").select(pl.when(fits).then(plain)).to_series()


def dates(text: pl.Series, pattern: str | None) -> Readings:
    """As days or moments: in UTC if any names its offset, and then those that do not stay unread."""
    distinct = text.unique().drop_nulls().to_frame("text")
    if not pattern and _all_match(distinct["text"], r"^\d{4}-\d\d-\d\d$"):
        return {"": text.str.to_date("%Y-%m-%d", strict=False)}
    if pattern and (own := _by_pattern(text, pattern)).count() > text.count() / 2:
        return {BY_PATTERN: own}
    time = TEXT.str.extract(TIME, 1).str.to_uppercase().str.replace(r" ?([AP]M)", " $1")
    parts = distinct.with_columns(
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

    moments = parts.select("text", **{"day_first=True": read("%d %m"), "day_first=False": read("%m %d")})
    return text.to_frame("text").join(moments, on="text", how="left", maintain_order="left").drop("text").to_dict()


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
