"""The ways in which people write numbers, dates and truth values.

Each function reads text in every way that it can, by the setting that chooses that way. What does not fit is null.
"""

import polars as pl

Readings = dict[str, pl.Series]

# A leading zero, a telephone's plus or more digits than a number holds.
IDENTIFIER = r"^(0\d+|\+\d{7,}|\d{19,})$"
CURRENCY = r"[$€£¥₹]"
GROUP_MARKS = " \u00a0\u202f'’"
TIME = r"[T ]\s*(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?) ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?$"
# Each shape is matched first, since %Y alone would take 27 for a year.
PLAIN_DATES = {
    r"^\d{4}[-/.]\d\d?[-/.]\d\d?$": "%Y %m %d",
    r"^\d\d?[-/. ]+[A-Za-z]{3,9}[-/., ]+\d{4}$": "%d %B %Y",
    r"^\d\d?[-/. ]+[A-Za-z]{3,9}[-/., ]+\d\d$": "%d %B %y",
    r"^[A-Za-z]{3,9}[-/. ]+\d\d?[-/., ]+\d{4}$": "%B %d %Y",
}
ORDERED_DATES = {r"^\d\d?[-/.]\d\d?[-/.]\d{4}$": "{} %Y", r"^(\d\d?/\d\d?/|\d\d[-.]\d\d[-.])\d\d$": "{} %y"}
TEXT = pl.col("text")


def numbers(text: pl.Series) -> Readings:
    """As text again, in the one spelling that casts to any type of number with no loss."""
    if text.str.contains(r"^-?[0-9]+$").all():
        return {"": text}
    signs = text.str.extract(f"({CURRENCY})").drop_nulls()
    if len(signs):  # amounts in a second currency stay unread: they do not add up with the first
        text = text.str.replace(rf"\s*[{signs[0]}]\s*", "")
    if text.str.contains("[(\u2212]|-$").any():
        text = text.str.replace("\u2212", "-").str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    return {f'decimal="{mark}"': _number(text, mark) for mark in ".,"}


def _number(text: pl.Series, decimal: str) -> pl.Series:
    marks, point = GROUP_MARKS + ("," if decimal == "." else "."), f"[{decimal}]"
    grouped = rf"[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+|[1-9][0-9]?(,[0-9][0-9])+,[0-9]{{3}}"
    grouped = grouped if decimal == "." else grouped.partition("|")[0]
    # 12E3 is more often a part number, so an exponent needs its sign or a fraction.
    ending = rf"({point}[0-9]+([eE][-+]?[0-9][0-9]?)?|[eE][-+][0-9][0-9]?)?"
    fits = TEXT.str.contains(rf"^[-+]?(([0-9]+|{grouped}){ending}|{point}[0-9]+)$")
    plain = TEXT.str.replace_many([*marks, decimal], [""] * len(marks) + ["."])
    return text.to_frame("text").select(pl.when(fits).then(plain)).to_series()


def dates(text: pl.Series, pattern: str | None = None) -> Readings:
    """As moments: in UTC if any names its offset, and then those that do not stay unread."""
    distinct = text.drop_nulls().unique().to_frame("text")
    time = TEXT.str.extract(TIME, 1).str.to_uppercase().str.replace(r" ?([AP]M)", " $1")
    parts = distinct.with_columns(
        day=TEXT.str.replace(TIME, "").str.strip_chars_end(", "),
        time=time.str.replace(r"^(\d+:\d\d)( |$)", "${1}:00${2}").fill_null("00:00:00"),
        offset=TEXT.str.extract(TIME, 2).str.replace("Z|UTC", "+00"),
    )
    zoned = parts["offset"].is_not_null().any()
    words = [pl.col("day").str.replace_all(r"[-/., ]+", " "), "time", *["offset"] * zoned]
    parts = parts.with_columns(spelt=pl.concat_str(words, separator=" "))
    clocks = ["%H:%M:%S%.f", *["%I:%M:%S%.f %p"] * parts["time"].str.ends_with("M").any()]

    def read(shapes: dict[str, str], order: str = "") -> list[pl.Expr]:
        return [
            pl.when(pl.col("day").str.contains(shape))
            .then("spelt")
            .str.to_datetime(f"{day.format(order)} {clock}{' %#z' * zoned}", time_unit="us", strict=False)
            for shape, day in shapes.items()
            if parts["day"].str.contains(shape).any()
            for clock in clocks
        ]

    readings = {}
    for first in (True, False):
        ways = read(PLAIN_DATES) + read(ORDERED_DATES, "%d %m" if first else "%m %d")
        if pattern and (own := parts["text"].str.to_datetime(pattern, time_unit="us", strict=False)).count():
            ways = [pl.lit(own)]
        moments = parts.select("text", moment=pl.coalesce(ways or [pl.lit(None, pl.Datetime("us"))]))
        readings[f"day_first={first}"] = text.to_frame("text").join(
            moments, on="text", how="left", maintain_order="left"
        )["moment"]
    return readings


def serial_days(text: pl.Series) -> Readings:
    """Days since 30 December 1899, as spreadsheets count them."""
    days = text.cast(pl.Float64, strict=False)
    seconds = ((days.set(days > 2_958_465, None) - 25_569) * 86_400).round().cast(pl.Int64)
    return {"": (seconds * 1_000_000).cast(pl.Datetime("us"))}


def truths(text: pl.Series, *, asked_for: bool) -> Readings:
    words = {"true": True, "false": False} | ({"yes": True, "no": False, "1": True, "0": False} if asked_for else {})
    return {"": text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)}
