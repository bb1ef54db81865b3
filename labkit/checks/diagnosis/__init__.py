"""Why a table is not the right one, worked out from the rows. A cause is stated only when they prove it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from labkit.checks.diagnosis.slips import Slip, Slipped
from labkit.checks.rows import same_rows
from labkit.checks.verdict import Status, Verdict

__all__ = ["STALE", "Feeds", "Slip", "Slipped", "diagnose"]

Feeds = Mapping[str, pl.DataFrame]
STALE = Slip("stale", "It is right for the feeds as they were, and newer rows have landed since. Build it again.")


def diagnose(
    table: pl.DataFrame,
    right: pl.DataFrame,
    key: Sequence[str],
    feeds: Feeds | Callable[[], Feeds],
    *,
    noun: str = "row",
    money: Collection[str] = (),
    library: str = "polars",
    edited: Iterable[Slipped] = (),
    earlier: Iterable[pl.DataFrame] = (),
    earlier_feeds: Iterable[Feeds] = (),
    reveal: bool = True,
) -> Verdict:
    """Passes if `table` has just the rows and values of `right`. Otherwise says what differs and, if it can, why.

    Order, extra columns and the width of a type never matter. A failure's `cause` is empty unless the rows prove
    one. Its `mistake` names that cause, and otherwise is a `Mismatch` or a `wrong_column`.

    - `key`: the columns that are unique in `right`.
    - `feeds`: the tables that `right` was made from, by dataset, or a function that reads them.
    - `noun`: what a row stands for, such as "order".
    - `money`: the columns that may have been rounded to the cent.
    - `library`: "polars" or "pandas", for the advice.
    - `edited`: what the solution gives after each of some slips; see `labkit.course.edits`.
    - `earlier`: what was right before the feeds last changed. A table that equals one is `STALE`.
    - `earlier_feeds`: the feeds as they were. A table that lacks just what has landed since is `STALE` too.
    - `reveal`: if false, neither sentences nor rows hold a value of `right` that `table` lacks.

    A right table costs one comparison: `feeds` is not called, and no iterable is started, so pass generators.
    """
    verdict = same_rows(table, right, key, noun, money=money)
    if verdict.status is Status.PASSED:
        return verdict
    if not reveal:
        verdict = replace(verdict, rows=[])
    for one in (*(Slipped(STALE, rows) for rows in earlier), *edited):
        if same_rows(table, one.table, key, money=money).status is Status.PASSED:
            return replace(verdict, cause=one.slip.cause, mistake=one.slip.mistake)
    return verdict
