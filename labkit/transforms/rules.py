"""The kinds of expectation, and how a table is tested against each."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import polars as pl

# Columns that exist only while a rule is tested.
NOW = "the time of the check"
FOUND = "the group's value"


class Expectation:
    """A demand on a table, made with `expectations` and given to a `Check`."""

    text: str  # says all that it demands, so equal texts are equal expectations

    def __repr__(self) -> str:
        return self.text

    def breach(self, table: pl.LazyFrame, now: datetime) -> str | None:
        """How the table breaks the expectation, if it does."""
        raise NotImplementedError

    def breach_after(self, sound: pl.LazyFrame, new: pl.LazyFrame, now: datetime) -> str | None:
        """The same for `sound` plus `new`, where `sound` is known to meet it."""
        return self.breach(pl.concat([sound, new], how="diagonal_relaxed"), now)


def _at(now: datetime, table: pl.LazyFrame) -> pl.LazyFrame:
    return table.with_columns(pl.lit(now).alias(NOW))


def _describe(found: pl.DataFrame, fault: str) -> str | None:
    if found.is_empty():
        return None
    first = found.sort(pl.all()).row(0, named=True)
    example = ", ".join(f"{name}={value if isinstance(value, date) else repr(value)}" for name, value in first.items())
    return f"{found.height:,} {fault}, such as {example}"


@dataclass(frozen=True, repr=False, eq=False)
class EachRow(Expectation):
    text: str
    holds: pl.Expr

    def breach(self, table: pl.LazyFrame, now: datetime) -> str | None:
        named = [name for name in self.holds.meta.root_names() if name != NOW]
        columns = dict.fromkeys(named) or table.collect_schema().names()[:1]
        rows = table.select(*columns)  # first, so that the error for a missing column does not list NOW
        return _describe(_at(now, rows).filter(~self.holds).drop(NOW).collect(), "row(s) break it")

    def breach_after(self, sound: pl.LazyFrame, new: pl.LazyFrame, now: datetime) -> str | None:
        # A rule that names NOW names a column that `sound` lacks, so its old rows are tested again.
        if set(self.holds.meta.root_names()) <= set(sound.collect_schema()):
            return self.breach(new, now)
        return super().breach_after(sound, new, now)


@dataclass(frozen=True, repr=False, eq=False)
class EachGroup(Expectation):
    """With no columns to group by, the whole table is one group."""

    text: str
    by: tuple[str, ...]
    measure: pl.Expr
    holds: pl.Expr  # of the column FOUND

    def breach(self, table: pl.LazyFrame, now: datetime) -> str | None:
        measure = self.measure.alias(FOUND)
        groups = table.group_by(self.by).agg(measure) if self.by else table.select(measure)
        found = _at(now, groups).filter(~self.holds).drop(NOW).collect()
        if self.by:
            return _describe(found, "group(s) break it")
        return None if found.is_empty() else f"found {found.item()}"


@dataclass(frozen=True, repr=False)
class Unique(Expectation):
    text: str
    columns: tuple[str, ...]
    nulls_allowed: bool

    def breach(self, table: pl.LazyFrame, now: datetime) -> str | None:
        return self._breach_in(table.select(self.columns).collect())

    def _breach_in(self, keys: pl.DataFrame) -> str | None:
        if not self.nulls_allowed and any(column.has_nulls() for column in keys):
            return _describe(keys.filter(pl.any_horizontal(pl.all().is_null())), "row(s) have a null key")
        # Distinct hashes prove distinct keys, at a fraction of the cost of grouping them.
        if keys.hash_rows().n_unique() == keys.height:
            return None
        return _describe(keys.filter(keys.is_duplicated()).unique(), "key(s) repeat")

    def breach_after(self, sound: pl.LazyFrame, new: pl.LazyFrame, now: datetime) -> str | None:
        keys = new.select(self.columns).collect(engine="in-memory")
        # With a filter, unlike a join alone, polars skips the old files whose statistics rule these keys out.
        nearby = [pl.col(column.name).is_in(column.implode(), nulls_equal=True) for column in keys]
        old = sound.select(self.columns).cast(keys.schema).filter(nearby)
        clashes = old.join(keys.lazy(), on=self.columns, how="semi", nulls_equal=True).collect(engine="in-memory")
        return self._breach_in(keys) or _describe(clashes, "key(s) repeat those of earlier builds")


@dataclass(frozen=True, repr=False)
class WholeTable(Expectation):
    text: str
    measure: Callable[[pl.LazyFrame], Any]
    accepts: Callable[[Any], bool]

    def breach(self, table: pl.LazyFrame, now: datetime) -> str | None:
        measured = self.measure(table)
        return None if self.accepts(measured) else f"found {measured}"


@dataclass(frozen=True, repr=False)
class AllOf(Expectation):
    text: str
    parts: tuple[Expectation, ...]

    def breach(self, table: pl.LazyFrame, now: datetime) -> str | None:
        return next(filter(None, (part.breach(table, now) for part in self.parts)), None)

    def breach_after(self, sound: pl.LazyFrame, new: pl.LazyFrame, now: datetime) -> str | None:
        return next(filter(None, (part.breach_after(sound, new, now) for part in self.parts)), None)
