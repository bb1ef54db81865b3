"""Whether a key really names one row."""

from collections.abc import Sequence
from enum import StrEnum

import polars as pl

from labkit.checks.verdict import Verdict, failed, passed, plural

TIMES = "times it appears"


class KeyFault(StrEnum):
    """Why a key does not name one row. Each serves as a verdict's `mistake`."""

    COLUMN_MISSING = "key column missing"
    NULL = "null key"
    REPEATED = "repeated key"


def repeated_keys(table: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Each key that has several rows, and how many."""
    return table.group_by(key).len(TIMES).filter(pl.col(TIMES) > 1).sort(key)


def grain_holds(table: pl.DataFrame, key: Sequence[str], noun: str = "key") -> Verdict:
    """Passes if the key is unique and never null. Otherwise the `mistake` is a `KeyFault`.

    `noun` is what the key stands for, such as "order".
    """
    named = ", ".join(key)
    if absent := [column for column in key if column not in table.columns]:
        cause = f"Its columns are: {', '.join(table.columns)}."
        return failed(
            f"The table has no column {absent[0]}, which the key names.", cause, mistake=KeyFault.COLUMN_MISSING
        )
    nulls = table.select(key).with_row_index("row number", 1).filter(pl.any_horizontal(pl.col(*key).is_null()))
    if nulls.height:
        cause = "An outer join kept rows that matched nothing, or the feed itself lacks the value."
        return failed(
            f"The key ({named}) is null in {plural(nulls.height, 'row')}.", cause, nulls, mistake=KeyFault.NULL
        )
    if (repeats := repeated_keys(table, key)).height:
        surplus = int(repeats[TIMES].sum()) - repeats.height
        return failed(
            f"The key ({named}) has {plural(repeats.height, f'repeated {noun}')}: {plural(surplus, 'row')} too many.",
            "The table is finer than its key: a join met several rows for one key. Aggregate that side first, "
            "or declare the finer key.",
            repeats,
            mistake=KeyFault.REPEATED,
        )
    return passed(f"The key ({named}) is unique and never null in {plural(table.height, 'row')}.")
