"""How a table differs from the right one. Order, extra columns and the width of a type never matter."""

from collections.abc import Sequence

import polars as pl

from labkit.checks.grain import repeated_keys
from labkit.checks.verdict import Verdict, failed, passed, plural

CENT = 0.00501  # what rounding to the cent can move a value by


def comparable(table: pl.DataFrame, like: pl.DataFrame) -> pl.DataFrame:
    """The table with its keys and dates in the types of `like`, so that the two can be joined."""
    casts = {}
    for name, wanted in like.schema.items():
        found = table.schema.get(name)
        whole = found is not None and found.is_integer() and wanted.is_integer()
        if whole or (found == pl.Datetime and wanted == pl.Date):
            casts[name] = wanted
    return table.cast(casts, strict=False)  # type: ignore[arg-type]


def differs(found: pl.Series, right: pl.Series) -> pl.Series:
    if found.dtype.is_numeric() and right.dtype.is_numeric():
        ours, theirs = found.cast(pl.Float64), right.cast(pl.Float64)
        slack = theirs.abs() * (1e-6 if found.dtype == pl.Float32 else 1e-12) + CENT
        return ~((ours - theirs).abs() <= slack).fill_null(found.is_null() & right.is_null())
    if found.dtype != right.dtype:
        return found.cast(pl.String, strict=False).ne_missing(right.cast(pl.String))
    return found.ne_missing(right)


def side_by_side(table: pl.DataFrame, right: pl.DataFrame, key: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that the two share, in the same order. The key must be unique in `right`."""
    both = comparable(table, right).join(right, on=key, suffix=" (right)", nulls_equal=True).sort(key)
    twins = {name: f"{name} (right)" if name in table.columns and name not in key else name for name in right.columns}
    return both.select(table.columns), both.select(pl.col(twin).alias(name) for name, twin in twins.items())


def wrong_values(found: pl.DataFrame, right: pl.DataFrame, key: Sequence[str], column: str) -> pl.DataFrame:
    """For two tables that are side by side."""
    shown = found.select(*key, found[column].alias(f"your {column}"), right[column].alias("should be"))
    return shown.filter(differs(found[column], right[column]))


def absent_from(table: pl.DataFrame, rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Those of `rows` whose key the table lacks."""
    return rows.join(comparable(table.select(key), rows), on=key, how="anti", nulls_equal=True).sort(key)


def same_rows(table: pl.DataFrame, right: pl.DataFrame, key: Sequence[str], noun: str = "row") -> Verdict:
    """Passes if the table has just the keys of `right`, once each, with its values.

    A failure has no cause: its `mistake` says which kind it is, and the caller knows what that means in its unit.
    """
    if absent := [column for column in right.columns if column not in table.columns]:
        return failed(f"The column {absent[0]} is missing.", mistake="missing column")
    table = comparable(table.select(right.columns), right)
    if odd := [column for column in key if table.schema[column] != right.schema[column]]:
        return failed(f"{odd[0]} is {table.schema[odd[0]]}, not {right.schema[odd[0]]}.", mistake="wrong column type")
    if (repeats := repeated_keys(table, key)).height:
        return failed(f"It repeats {plural(repeats.height, noun)}.", "", repeats, mistake="repeated rows")
    if (lost := absent_from(table, right, key)).height:
        seen = f"It lacks {lost.height:,} of {plural(right.height, noun)}."
        return failed(seen, "", lost.select(key), mistake="missing rows")
    if table.height > right.height:
        extra = absent_from(right, table, key)
        return failed(f"It has {plural(extra.height, noun)} too many.", "", extra.select(key), mistake="extra rows")
    found, right = side_by_side(table, right, key)
    for column in (column for column in right.columns if column not in key):
        if (wrong := wrong_values(found, right, key, column)).height:
            return failed(f"{column} is wrong in {plural(wrong.height, noun)}.", "", wrong, mistake=f"wrong {column}")
    return passed(f"Every value is right, in {plural(right.height, noun)}.")
