"""Data expectations, by Foundry's names: `from labkit.transforms import expectations as E`."""

import builtins
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import polars as pl

from labkit.errors import LabkitError


class Expectation:
    text: str  # says all that it demands, so equal texts are equal expectations

    def __repr__(self) -> str:
        return self.text

    def breach(self, table: pl.LazyFrame) -> str | None:
        """How the table breaks the expectation, if it does."""
        raise NotImplementedError

    def breach_after(self, sound: pl.LazyFrame, new: pl.LazyFrame) -> str | None:
        """The same for `sound` plus `new`, where `sound` is known to meet it."""
        return self.breach(pl.concat([sound, new], how="diagonal_relaxed"))


def _describe(offenders: pl.LazyFrame, fault: str) -> str | None:
    found = offenders.collect()
    if found.is_empty():
        return None
    example = ", ".join(f"{name}={value!r}" for name, value in found.sort(pl.all()).row(0, named=True).items())
    return f"{found.height:,} {fault}, such as {example}"


@dataclass(frozen=True, repr=False, eq=False)
class EachRow(Expectation):
    text: str
    holds: pl.Expr

    def breach(self, table: pl.LazyFrame) -> str | None:
        columns = dict.fromkeys(self.holds.meta.root_names()) or table.collect_schema().names()[:1]
        return _describe(table.filter(~self.holds).select(*columns), "row(s) break it")

    def breach_after(self, sound: pl.LazyFrame, new: pl.LazyFrame) -> str | None:
        if set(self.holds.meta.root_names()) <= set(sound.collect_schema()):
            return self.breach(new)
        return super().breach_after(sound, new)


@dataclass(frozen=True, repr=False)
class Unique(Expectation):
    text: str
    columns: tuple[str, ...]
    nulls_allowed: bool

    def breach(self, table: pl.LazyFrame) -> str | None:
        return self._breach_in(table.select(self.columns).collect())

    def _breach_in(self, keys: pl.DataFrame) -> str | None:
        if not self.nulls_allowed and builtins.any(column.has_nulls() for column in keys):
            return _describe(keys.lazy().filter(pl.any_horizontal(pl.all().is_null())), "row(s) have a null key")
        # Distinct hashes prove distinct keys, at a fraction of the cost of grouping them.
        if keys.hash_rows().n_unique() == keys.height:
            return None
        return _describe(keys.filter(keys.is_duplicated()).unique().lazy(), "key(s) repeat")

    def breach_after(self, sound: pl.LazyFrame, new: pl.LazyFrame) -> str | None:
        keys = new.select(self.columns).collect()
        # With a filter, unlike a join alone, polars skips the old files whose statistics rule these keys out.
        nearby = [pl.col(column.name).is_in(column.implode(), nulls_equal=True) for column in keys]
        old = sound.select(self.columns).cast(keys.schema).filter(nearby)
        clashes = old.join(keys.lazy(), on=self.columns, how="semi", nulls_equal=True)
        return self._breach_in(keys) or _describe(clashes, "key(s) repeat those of earlier builds")


@dataclass(frozen=True, repr=False)
class WholeTable(Expectation):
    text: str
    measure: Callable[[pl.LazyFrame], Any]
    accepts: Callable[[Any], bool]

    def breach(self, table: pl.LazyFrame) -> str | None:
        measured = self.measure(table)
        return None if self.accepts(measured) else f"found {measured}"


class Comparable:
    def _compare(self, sign: str, compare: Callable[[Any, Any], Any], other: Any) -> Expectation:
        raise NotImplementedError

    def _dispatch(self, sign: str, compare: Callable[[Any, Any], Any], other: Any) -> Expectation:
        return self._compare(sign, compare, other)

    gt = partialmethod(_dispatch, ">", operator.gt)
    gte = partialmethod(_dispatch, ">=", operator.ge)
    lt = partialmethod(_dispatch, "<", operator.lt)
    lte = partialmethod(_dispatch, "<=", operator.le)
    equals = partialmethod(_dispatch, "==", operator.eq)
    not_equals = partialmethod(_dispatch, "!=", operator.ne)


@dataclass(frozen=True, eq=False)
class Measure(Comparable):
    name: str
    value: pl.Expr

    def _compare(self, sign: str, compare: Callable[[Any, Any], Any], other: Any) -> Expectation:
        return WholeTable(
            f"{self.name} {sign} {other!r}",
            lambda table: table.select(self.value).collect().item(),
            lambda measured: measured is None or compare(measured, other),
        )


@dataclass(frozen=True)
class Column(Comparable):
    """Nulls pass every comparison; only `non_null` and `is_in` refuse them."""

    name: str

    def _compare(self, sign: str, compare: Callable[[Any, Any], Any], other: Any) -> Expectation:
        return EachRow(f"{self.name} {sign} {other!r}", compare(pl.col(self.name), other).fill_null(True))

    def _compare_column(self, sign: str, compare: Callable[[Any, Any], Any], other: str) -> Expectation:
        return EachRow(f"{self.name} {sign} {other}", compare(pl.col(self.name), pl.col(other)).fill_null(True))

    gt_col = partialmethod(_compare_column, ">", operator.gt)
    gte_col = partialmethod(_compare_column, ">=", operator.ge)
    lt_col = partialmethod(_compare_column, "<", operator.lt)
    lte_col = partialmethod(_compare_column, "<=", operator.le)
    equals_col = partialmethod(_compare_column, "==", operator.eq)
    not_equals_col = partialmethod(_compare_column, "!=", operator.ne)

    def rlike(self, pattern: str) -> Expectation:
        return EachRow(f"{self.name} matches {pattern!r}", pl.col(self.name).str.contains(pattern).fill_null(True))

    def is_in(self, *values: object) -> Expectation:
        if builtins.any(isinstance(value, list | tuple | set) for value in values):
            raise LabkitError("is_in takes the values one by one, as in is_in('high', 'low') or is_in(*tiers).")
        return EachRow(f"{self.name} in {values!r}", pl.col(self.name).is_in(list(values), nulls_equal=True))

    def non_null(self) -> Expectation:
        return EachRow(f"{self.name} is not null", pl.col(self.name).is_not_null())

    def is_null(self) -> Expectation:
        return EachRow(f"{self.name} is null", pl.col(self.name).is_null())

    def exists(self) -> Expectation:
        return WholeTable(f"{self.name} exists", _columns, lambda columns: self.name in columns)

    def has_type(self, dtype: pl.DataType) -> Expectation:
        return Schema().contains({self.name: dtype})

    def null_count(self) -> Measure:
        return Measure(f"nulls in {self.name}", pl.col(self.name).null_count())

    def null_percentage(self) -> Measure:
        return Measure(f"share of nulls in {self.name}", pl.col(self.name).is_null().mean())

    def distinct_count(self) -> Measure:
        return Measure(f"distinct values of {self.name}", pl.col(self.name).drop_nulls().n_unique())

    def sum(self) -> Measure:
        return Measure(f"sum of {self.name}", pl.col(self.name).sum())


def _columns(table: pl.LazyFrame) -> dict[str, pl.DataType]:
    return dict(table.collect_schema())


class Schema:
    def contains(self, columns: Mapping[str, pl.DataType]) -> Expectation:
        return WholeTable(f"schema contains {columns}", _columns, lambda found: columns.items() <= found.items())

    def equals(self, columns: Mapping[str, pl.DataType]) -> Expectation:
        return WholeTable(f"schema equals {columns}", _columns, lambda found: found == dict(columns))

    def is_subset_of(self, columns: Mapping[str, pl.DataType]) -> Expectation:
        return WholeTable(f"schema is within {columns}", _columns, lambda found: found.items() <= columns.items())


@dataclass(frozen=True)
class Group:
    columns: tuple[str, ...]

    def is_unique(self) -> Expectation:
        return Unique(f"unique {self.columns}", self.columns, nulls_allowed=True)


@dataclass(frozen=True, repr=False)
class AllOf(Expectation):
    text: str
    parts: tuple[Expectation, ...]

    def breach(self, table: pl.LazyFrame) -> str | None:
        return next(filter(None, (part.breach(table) for part in self.parts)), None)

    def breach_after(self, sound: pl.LazyFrame, new: pl.LazyFrame) -> str | None:
        return next(filter(None, (part.breach_after(sound, new) for part in self.parts)), None)


@dataclass(frozen=True)
class When:
    condition: Expectation
    then: Expectation

    def otherwise(self, other: Expectation) -> Expectation:
        condition, then, otherwise = _row_tests(self.condition, self.then, other)
        text = f"when {self.condition}: {self.then}; otherwise {other}"
        return EachRow(text, pl.when(condition).then(then).otherwise(otherwise))


def _row_tests(*parts: Expectation) -> list[pl.Expr]:
    tests = [part.holds for part in parts if isinstance(part, EachRow)]
    if len(tests) < len(parts):
        raise LabkitError(
            "E.any, E.negate and E.when combine expectations about single rows, such as E.col('x').gt(0)."
        )
    return tests


def col(name: str) -> Column:
    return Column(name)


def primary_key(*columns: str) -> Expectation:
    """No column is null, and no two rows agree on all of them."""
    if not columns or not builtins.all(isinstance(column, str) or column is ... for column in columns):
        raise LabkitError("E.primary_key takes column names, as in E.primary_key('po_id', 'shipment_id').")
    return Unique(f"primary key ({', '.join(map(str, columns))})", columns, nulls_allowed=False)


def group_by(*columns: str) -> Group:
    return Group(columns)


def count() -> Measure:
    return Measure("rows", pl.len())


def schema() -> Schema:
    return Schema()


def all(*parts: Expectation) -> Expectation:
    if builtins.all(isinstance(part, EachRow) for part in parts):
        return EachRow(f"all of {parts}", pl.all_horizontal(_row_tests(*parts)))
    return AllOf(f"all of {parts}", parts)


def any(*parts: Expectation) -> Expectation:
    return EachRow(f"any of {parts}", pl.any_horizontal(_row_tests(*parts)))


def negate(part: Expectation) -> Expectation:
    return EachRow(f"not ({part})", ~_row_tests(part)[0])


def when(condition: Expectation, then: Expectation) -> When:
    return When(condition, then)


def true() -> Expectation:
    return EachRow("true", pl.lit(True))


def false() -> Expectation:
    return EachRow("false", pl.lit(False))
