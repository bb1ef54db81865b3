"""What changed between two builds of a table that nobody holds the right answer to, and whose key may not hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from labkit.checks.rows import as_text, differs

MOST_DECIMALS = 6


@dataclass(frozen=True)
class Changes:
    """How a second build differs from a first."""

    rows: pl.DataFrame  # the first build's rows that are gone from the second, or have other values there
    columns: list[str]  # in which they have other values
    added: int  # how many rows only the second has
    shown: pl.DataFrame  # for a card: their keys, and the first of those columns from both builds

    def __bool__(self) -> bool:
        return bool(self.rows.height or self.added)


def changes(first: pl.DataFrame, second: pl.DataFrame, key: Sequence[str], *, reordered: bool = False) -> Changes:
    """Compares two builds row by row. Rows that share a key are paired in the order of their values.

    With `reordered`, the second was made from the same rows in another order. So a list or a text may hold its items
    in another order, and a rounded sum may have fallen to the other side.
    """
    second = second.with_columns(pl.lit(None).alias(name) for name in first.columns if name not in second.columns)
    ours = _ranked(first, key, first.columns).with_row_index("first")
    theirs = _ranked(second, key, first.columns).with_row_index("second")
    pairs = ours.join(theirs, on=ours.columns[1:], nulls_equal=True).sort("first")
    before = first[pairs["first"]]
    after = second[pairs["second"]]
    compare = _differs_beyond_order if reordered else differs
    moved = pl.DataFrame({name: compare(before[name], after[name]) for name in first.columns})
    columns = [one.name for one in moved if one.any()]
    is_moved = moved.select(pl.any_horizontal(pl.all())).to_series()
    gone = first.filter(~ours["first"].is_in(pairs["first"].implode()))
    shown = gone.select(key)
    if columns:
        name = columns[0]
        shown = before.select(*key, before[name].alias(f"{name} before"), after[name].alias(f"{name} after"))
        shown = shown.filter(moved[name])
    return Changes(
        rows=pl.concat([before.filter(is_moved), gone]),
        columns=columns,
        added=second.height - pairs.height,
        shown=shown,
    )


def _ranked(table: pl.DataFrame, key: Sequence[str], columns: Sequence[str]) -> pl.DataFrame:
    """For each row, its key as text, and its rank among the rows with that key."""
    keys = {f"key {at}": as_text(table[name]) for at, name in enumerate(key)}
    if keys and not pl.DataFrame(keys).is_duplicated().any():
        return pl.DataFrame(keys).with_columns(rank=pl.lit(1, pl.UInt32))
    # Floats come last, since their noise could upset the order.
    exact = [as_text(table[name]) for name in columns if not table.schema[name].is_float()]
    floats = [table[name] for name in columns if table.schema[name].is_float()]
    places = table.select(pl.arg_sort_by([*exact, *floats]).arg_sort()).to_series()
    rank = pl.col("rank").rank("ordinal").cast(pl.UInt32)
    return pl.DataFrame(keys | {"rank": places}).with_columns(rank.over(list(keys)) if keys else rank)


def _differs_beyond_order(first: pl.Series, second: pl.Series) -> pl.Series:
    moved = differs(first, second)
    if not moved.any():
        return moved
    if first.dtype.is_float() and second.dtype.is_float():
        places = next((places for places in range(MOST_DECIMALS) if first.round(places).equals(first)), MOST_DECIMALS)
        last_digit: float = 10**-places
        return moved & ~((first - second).abs() <= 1.001 * last_digit).fill_null(False)
    if first.dtype in (pl.String, pl.List):
        ours, theirs = (as_text(one).str.extract_all(r"\w+").list.sort() for one in (first, second))
        return ours.ne_missing(theirs)
    return moved


def stamps(first: pl.DataFrame, second: pl.DataFrame) -> list[str]:
    """The columns that tell of the build rather than the data, such as the time of loading.

    Two builds of the same inputs share no value in them.
    """
    filled = (one.drop_nulls() for one in first if one.name in second.columns and one.null_count() < len(one))
    return [one.name for one in filled if not as_text(one).is_in(as_text(second[one.name]).implode()).any()]
