"""Data expectations, by Foundry's names: `from labkit.transforms import expectations as E`."""

import builtins
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial, partialmethod
from typing import Any

import polars as pl

from labkit.errors import LabkitError
from labkit.transforms.rules import FOUND, NOW, AllOf, EachGroup, EachRow, Expectation, Unique, WholeTable

Compare = Callable[[Any, Any], Any]
MICROSECOND = timedelta(microseconds=1)


def _instant(times: pl.Expr) -> pl.Expr:
    """In microseconds, so that times compare whatever their zones. One with no zone is in UTC."""
    return times.dt.epoch("us")


def _microseconds(span: float | timedelta) -> int:
    return (span if isinstance(span, timedelta) else timedelta(seconds=span)) // MICROSECOND


@dataclass(frozen=True, eq=False)
class Quantity:
    """Something of each row, or of each group of rows, to compare. A null passes every comparison."""

    name: str
    value: pl.Expr
    by: tuple[str, ...] | None = None  # for a measure, the columns of its groups
    measure: pl.Expr | None = None  # what is worked out for each group, which `value` then reads

    def _expect(self, demand: str, holds: pl.Expr) -> Expectation:
        text = f"{self.name} {demand}"
        if self.measure is None:
            return EachRow(text, holds.fill_null(True))
        by = self.by or ()
        if by:
            text += f" for each ({', '.join(by)})"
        return EachGroup(text=text, by=by, measure=self.measure, holds=holds.fill_null(True))

    def _compare(self, sign: str, compare: Compare, other: Any) -> Expectation:
        return self._expect(f"{sign} {other!r}", compare(self.value, other))

    gt = partialmethod(_compare, ">", operator.gt)
    gte = partialmethod(_compare, ">=", operator.ge)
    lt = partialmethod(_compare, "<", operator.lt)
    lte = partialmethod(_compare, "<=", operator.le)
    equals = partialmethod(_compare, "==", operator.eq)
    not_equals = partialmethod(_compare, "!=", operator.ne)

    def _compare_time(self, words: str, compare: Compare, timestamp: str | datetime) -> Expectation:
        try:
            time = datetime.fromisoformat(str(timestamp))
        except ValueError:
            raise LabkitError(f"{timestamp!r} is no time. Give a datetime, or '2027-05-03T08:00:00+00:00'.") from None
        time = time.replace(tzinfo=time.tzinfo or UTC)
        return self._expect(f"{words} {time.isoformat()}", compare(_instant(self.value), _instant(pl.lit(time))))

    is_after = partialmethod(_compare_time, "after", operator.gt)
    is_on_or_after = partialmethod(_compare_time, "on or after", operator.ge)
    is_before = partialmethod(_compare_time, "before", operator.lt)
    is_on_or_before = partialmethod(_compare_time, "on or before", operator.le)

    def timestamp_offset_from_current_time(self) -> "Offset":
        """How far the time lies ahead of the job's clock."""
        return Offset(self, "ahead by", _instant(self.value) - _instant(pl.col(NOW)))

    def timestamp_offset_to_current_time(self) -> "Offset":
        """How far the time lies behind the job's clock."""
        return Offset(self, "behind by", _instant(pl.col(NOW)) - _instant(self.value))


@dataclass(frozen=True, eq=False)
class Offset:
    """The distance between a time and now, to compare with a timedelta or a number of seconds."""

    time: Quantity
    words: str
    microseconds: pl.Expr

    def _compare(self, sign: str, compare: Compare, span: float | timedelta) -> Expectation:
        most = _microseconds(span)
        return self.time._expect(f"{self.words} {sign} {most * MICROSECOND}", compare(self.microseconds, most))

    gt = partialmethod(_compare, ">", operator.gt)
    gte = ge = partialmethod(_compare, ">=", operator.ge)
    lt = partialmethod(_compare, "<", operator.lt)
    lte = le = partialmethod(_compare, "<=", operator.le)


class Measure(Quantity):
    """One value for the whole table, or for each of its groups."""

    @classmethod
    def of(cls, name: str, measure: pl.Expr, by: tuple[str, ...]) -> "Measure":
        return cls(name, pl.col(FOUND), by, measure)


class Measurable:
    """A column, whole or in groups."""

    name: str
    by: tuple[str, ...] | None

    def _measure(self, words: str, of: Callable[[pl.Expr], pl.Expr]) -> Measure:
        return Measure.of(f"{words} {self.name}", of(pl.col(self.name)), self.by or ())

    null_count = partialmethod(_measure, "nulls in", pl.Expr.null_count)
    null_percentage = partialmethod(_measure, "share of nulls in", lambda values: values.is_null().mean())
    distinct_count = partialmethod(_measure, "distinct values of", lambda values: values.drop_nulls().n_unique())
    approx_distinct_count = distinct_count
    sum = partialmethod(_measure, "sum of", pl.Expr.sum)
    max_value = partialmethod(_measure, "greatest", pl.Expr.max)
    min_value = partialmethod(_measure, "least", pl.Expr.min)
    standard_deviation_sample = partialmethod(_measure, "sample deviation of", pl.Expr.std)
    standard_deviation_population = partialmethod(_measure, "population deviation of", partial(pl.Expr.std, ddof=0))


class ColumnExpectations(Quantity, Measurable):
    """Nulls pass every comparison; only `non_null`, `is_in` and `array_contains` refuse them."""

    def _compare_column(self, sign: str, compare: Compare, other: str) -> Expectation:
        return self._expect(f"{sign} {other}", compare(self.value, pl.col(other)))

    gt_col = partialmethod(_compare_column, ">", operator.gt)
    gte_col = partialmethod(_compare_column, ">=", operator.ge)
    lt_col = partialmethod(_compare_column, "<", operator.lt)
    lte_col = partialmethod(_compare_column, "<=", operator.le)
    equals_col = partialmethod(_compare_column, "==", operator.eq)
    not_equals_col = partialmethod(_compare_column, "!=", operator.ne)

    def _compare_times(self, words: str, compare: Compare, other: str, offset_in_seconds: float = 0) -> Expectation:
        bound = _instant(pl.col(other)) + _microseconds(offset_in_seconds)
        return self._expect(f"{words} {other} {offset_in_seconds:+} s", compare(_instant(self.value), bound))

    is_after_col = partialmethod(_compare_times, "after", operator.gt)
    is_on_or_after_col = partialmethod(_compare_times, "on or after", operator.ge)
    is_before_col = partialmethod(_compare_times, "before", operator.lt)
    is_on_or_before_col = partialmethod(_compare_times, "on or before", operator.le)

    def rlike(self, pattern: str) -> Expectation:
        return self._expect(f"matches {pattern!r}", self.value.str.contains(pattern))

    def is_in(self, *values: object) -> Expectation:
        """The value is one of these. In a column of arrays, each of its items is."""
        if builtins.any(isinstance(value, list | tuple | set) for value in values):
            raise LabkitError("is_in takes the values one by one, as in is_in('high', 'low') or is_in(*tiers).")
        test = partial(_is_among, list(values))
        return self._expect(f"in {values!r}", self.value.map_batches(test, pl.Boolean, is_elementwise=True))

    def array_contains(self, value: Any) -> Expectation:
        return self._expect(f"contains {value!r}", self.value.list.contains(value).fill_null(False))

    def size(self) -> Quantity:
        """The length of each row's array."""
        return Quantity(f"size of {self.name}", self.value.list.len())

    def non_null(self) -> Expectation:
        return self._expect("is not null", self.value.is_not_null())

    def is_null(self) -> Expectation:
        return self._expect("is null", self.value.is_null())

    def exists(self) -> Expectation:
        return WholeTable(f"{self.name} exists", _columns, lambda columns: self.name in columns)

    def has_type(self, dtype: pl.DataType) -> Expectation:
        return Schema().contains({self.name: dtype})


def _is_among(values: list[object], column: pl.Series) -> pl.Series:
    if column.dtype == pl.List:
        return column.list.eval(pl.element().is_in(values, nulls_equal=True)).list.all().fill_null(None in values)
    return column.is_in(values, nulls_equal=True)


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
class GroupedColumn(Measurable):
    name: str
    by: tuple[str, ...]


@dataclass(frozen=True)
class Group:
    columns: tuple[str, ...]

    def is_unique(self) -> Expectation:
        if not self.columns:
            raise LabkitError("is_unique needs the group's columns, as in E.group_by('po_id').is_unique().")
        return Unique(f"unique {self.columns}", self.columns, nulls_allowed=True)

    def count(self) -> Measure:
        return Measure.of("rows", pl.len(), self.columns)

    def col(self, name: str) -> GroupedColumn:
        return GroupedColumn(name, self.columns)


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
    if not tests or len(tests) < len(parts):
        raise LabkitError(
            "E.any, E.negate and E.when combine expectations about single rows, such as E.col('x').gt(0)."
        )
    return tests


def col(name: str) -> ColumnExpectations:
    """Starts an expectation about one column, as in `E.col('qty').gt(0)`."""
    return ColumnExpectations(name, pl.col(name) if isinstance(name, str) else pl.lit(None))  # a learner's `...` waits


def primary_key(*columns: str) -> Expectation:
    """No column is null, and no two rows agree on all of them."""
    if not columns or not builtins.all(isinstance(column, str) or column is ... for column in columns):
        raise LabkitError("E.primary_key takes column names, as in E.primary_key('po_id', 'shipment_id').")
    return Unique(f"primary key ({', '.join(map(str, columns))})", columns, nulls_allowed=False)


def group_by(*columns: str) -> Group:
    """Starts an expectation about each group of rows, as in `E.group_by('po_id').count().lte(5)`."""
    return Group(columns)


def count() -> Measure:
    """The number of rows, to compare, as in `E.count().gt(0)`."""
    return group_by().count()


def schema() -> Schema:
    """Starts an expectation about the columns and their types, as in `E.schema().contains({'id': pl.Int64})`."""
    return Schema()


def all(*parts: Expectation) -> Expectation:
    """Every one of the expectations holds."""
    if not parts or not builtins.all(isinstance(part, Expectation) or part is ... for part in parts):
        raise LabkitError("E.all takes one or more expectations, such as E.col('x').gt(0).")
    if builtins.all(isinstance(part, EachRow) for part in parts):
        return EachRow(f"all of {parts}", pl.all_horizontal(_row_tests(*parts)))
    return AllOf(f"all of {parts}", parts)


def any(*parts: Expectation) -> Expectation:
    """Each row meets at least one of the expectations. Raises LabkitError unless all are about single rows."""
    return EachRow(f"any of {parts}", pl.any_horizontal(_row_tests(*parts)))


def negate(part: Expectation) -> Expectation:
    """No row meets the expectation. Raises LabkitError unless it is about single rows."""
    return EachRow(f"not ({part})", ~_row_tests(part)[0])


def when(condition: Expectation, then: Expectation) -> When:
    """Rows that meet `condition` must meet `then`. Finish it with `.otherwise(...)` for the other rows."""
    return When(condition, then)


def true() -> Expectation:
    """An expectation that every row meets."""
    return EachRow("true", pl.lit(True))


def false() -> Expectation:
    """An expectation that no row meets."""
    return EachRow("false", pl.lit(False))
