"""Why a table is not the right one, worked out from the rows. A cause is stated only when they prove it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from labkit.checks.diagnosis.slips import STALE, Slip, Slipped
from labkit.checks.rows import Mismatch, comparable, differs, own_rows, same_rows
from labkit.checks.verdict import Status, Verdict, sample

__all__ = ["STALE", "Feeds", "Slip", "Slipped", "causes", "diagnose", "explained", "sample"]

Feeds = Mapping[str, pl.DataFrame]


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
    - `edited`: what the solution gives after each of some slips; see `labkit.course.authoring.edits`.
    - `earlier`: what was right before the feeds last changed. A table that equals one is `STALE`.
    - `earlier_feeds`: the feeds as they were. A table that lacks just what has landed since is `STALE` too.
    - `reveal`: if false, neither sentences nor rows hold a value of `right` that `table` lacks.

    A right table costs one comparison: `feeds` is not called, and no iterable is started, so pass generators.
    """
    verdict = same_rows(table, right, key, noun, money=money)
    if verdict.status is Status.PASSED:
        return verdict
    if not reveal:
        verdict = replace(verdict, rows=own_rows(verdict))
    if verdict.mistake in (Mismatch.MISSING_COLUMN, Mismatch.WRONG_TYPE):
        return verdict
    table = comparable(table, right)
    judged = table.select(right.columns)
    if any(_equal(judged, before, key, money) for before in earlier):
        return explained(verdict, [STALE])
    if slips := [one.slip for one in edited if _equal(judged, one.table, key, money)]:
        return explained(verdict, [_one_of(slips)])
    find = partial(
        causes, table, right, key, feeds() if callable(feeds) else feeds, money=money, library=library, reveal=reveal
    )
    if any(find(earlier_feeds=before) == [STALE] for before in earlier_feeds):
        return explained(verdict, [STALE])
    return explained(verdict, find())


def causes(
    table: pl.DataFrame,
    right: pl.DataFrame,
    key: Sequence[str],
    feeds: Feeds,
    *,
    money: Collection[str] = (),
    library: str = "polars",
    reveal: bool = True,
    earlier_feeds: Feeds | None = None,
    of_values: bool = True,
) -> list[Slip]:
    """The slips that the rows prove, for a check that words its own verdict. The arguments are those of `diagnose`.

    Without `of_values`, it explains only rows that are repeated, missing or out of place.
    """
    # These import numpy, which a notebook whose tables are right need not wait for.
    from labkit.checks.diagnosis.comparison import Comparison
    from labkit.checks.diagnosis.row_causes import row_causes
    from labkit.checks.diagnosis.value_causes import value_causes

    comparison = Comparison(
        comparable(table, right), right, key, feeds, earlier_feeds or {}, money=money, library=library, reveal=reveal
    )
    slips = row_causes(comparison)
    named = {slip.mistake for slip in slips}  # a slip in a join shows in the rows, and again in each total
    if of_values:
        slips += (slip for slip in value_causes(comparison) if slip.mistake not in named)
    return slips


def explained(verdict: Verdict, slips: Iterable[Slip]) -> Verdict:
    """The failed verdict with these slips as its cause, a line each. The first names the mistake."""
    found = list(dict.fromkeys(slips))
    if not found:
        return verdict
    return replace(verdict, cause="\n".join(slip.cause for slip in found), mistake=found[0].mistake)


def _equal(table: pl.DataFrame, other: pl.DataFrame, key: Sequence[str], money: Collection[str]) -> bool:
    """Whether two tables have the same rows, though a key may be repeated in both."""
    if table.is_empty() or table.height != other.height or not set(table.columns) <= set(other.columns):
        return False  # any number of slips leave no rows
    order = [*key, *(name for name, dtype in table.schema.items() if name not in key and not dtype.is_nested())]
    ours = table.sort(order)
    theirs = comparable(other, table).sort(order)
    return not any(differs(ours[name], theirs[name], is_money=name in money).any() for name in table.columns)


def _one_of(slips: list[Slip]) -> Slip:
    """One slip for several that give the same table."""
    return Slip(slips[0].mistake, " Or: ".join(slip.cause for slip in dict.fromkeys(slips)))
