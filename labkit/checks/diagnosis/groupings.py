"""Which rows of a feed lie behind each row of a table."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, product

import numpy as np
import polars as pl

from labkit.checks.diagnosis.fields import Codes, Field, Holds, Mask, Numbers, Positions, distinct, find, together
from labkit.checks.diagnosis.sources import WideFeed, are_named_alike, shared

MAX_READINGS = 3  # of the key, in one feed


class Grouping:
    """The rows of `source` whose fields `by` have the codes that each row of the table has."""

    def __init__(self, source: WideFeed, by: Sequence[Field], table_codes: Codes, *, is_by_key: bool) -> None:
        self.source = source
        self.by = by
        self.is_by_key = is_by_key
        groups = distinct(table_codes)
        self.size = len(groups) + 1  # the last group is of the rows that lie behind none
        self.of_table = np.searchsorted(groups, table_codes)
        found = find(together(field.clean for field in by), groups)[0]
        if not is_by_key:  # a null is a key like any other in a table, but matches nothing in a join
            found[np.logical_or.reduce([field.is_null for field in by])] = -1
        self.of_source = np.where(found < 0, len(groups), found)

    @property
    def words(self) -> str:
        return " and ".join(field.name for field in self.by)

    def total(self, values: Numbers | Mask) -> Numbers:
        """For each row of the table, the sum of the values of the rows behind it."""
        return np.bincount(self.of_source, values, self.size)[self.of_table].astype(float)

    @cached_property
    def counts(self) -> Numbers:
        return self.total(np.ones(self.source.height))

    @cached_property
    def is_one_to_one(self) -> bool:
        return bool(self.counts.max() <= 1)

    @cached_property
    def first(self) -> Positions:
        """For each row of the table, the first row behind it."""
        return find(self.of_table.astype(np.uint64), self.of_source.astype(np.uint64))[0]

    def behind(self, marked: Mask) -> Mask:
        """The rows of the source that lie behind some marked row of the table."""
        groups = np.zeros(self.size, bool)
        groups[self.of_table[marked]] = True
        return groups[self.of_source]

    def with_group(self, codes: Codes) -> Codes:
        """Codes for the source's rows that are equal only within a group."""
        return together([self.of_source.astype(np.uint64), codes])

    def offers(self, field: Field, values: Field) -> Mask:
        """Which rows of the table have a value that one of the rows behind them has in this field."""
        wanted = together([self.of_table.astype(np.uint64), values.exact])
        return find(wanted, self.with_group(field.exact))[1] > 0


def by_key(source: WideFeed, key: Sequence[Field]) -> Iterator[Grouping]:
    """The likeliest ways to read the table's key from a feed."""
    codes = together(field.clean for field in key)
    for by in islice(product(*(_readings(source, field) for field in key)), MAX_READINGS):
        grouping = Grouping(source, by, codes, is_by_key=True)
        if (grouping.counts > 0).mean() >= 0.3:
            yield grouping


def _readings(source: WideFeed, key: Field) -> list[Field]:
    def fits(field: Field) -> bool:
        return shared(key, field) * 2 >= max(len(key.distinct), 1)

    alike = [field for field in source.fields if are_named_alike(key, field) and shared(key, field)]
    others = [field for field in source.fields if field.holds is key.holds and field not in alike]
    if key.holds is Holds.NUMBER:  # small numbers overlap by chance
        others = [field for field in others if len(key.distinct) > 20 and field.is_whole]
    found = [*sorted(alike, key=lambda field: field.name != key.name), *filter(fits, others)]
    if not alike and (not found or key.holds is Holds.TIME):
        parts = (part for field in source.fields if field.holds is Holds.TIME for part in _parts_of_time(field, key))
        found = sorted([*found, *filter(fits, parts)], key=lambda field: len(field.distinct) - 2 * shared(key, field))
    return found[:MAX_READINGS]


def _parts_of_time(field: Field, key: Field) -> Iterator[Field]:
    time = field.values.cast(pl.Datetime).dt
    if key.holds is Holds.TIME:
        units = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
        parts = {name: time.truncate(every) for name, every in units.items()}
    elif key.holds is Holds.NUMBER:
        parts = {"year": time.year(), "month": time.month(), "weekday": time.weekday(), "hour": time.hour()}
    else:
        parts = {"month": time.strftime("%Y-%m"), "year": time.strftime("%Y")}
    for name, values in parts.items():
        yield Field(f"the {name} of {field.name}", field.feed, values)
