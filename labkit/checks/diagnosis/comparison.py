"""A learner's table beside the right one and the feeds: all that a diagnosis reasons from."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from labkit.checks.diagnosis import Feeds, conditions
from labkit.checks.diagnosis.conditions import RowCondition, Trait
from labkit.checks.diagnosis.fields import Field, Holds, LookedUp, Mask, Positions, fields_of, find, is_repeat, together
from labkit.checks.diagnosis.groupings import Grouping, by_key
from labkit.checks.diagnosis.sources import Sources, WideFeed
from labkit.checks.rows import differs

# A condition that marks the very rows at fault proves nothing unless there were this many other ways to mark as many.
ODDS_FOR_A_FLAW = 200
ODDS_FOR_A_FILTER = 2000


@dataclass
class Comparison:
    """Its arrays have an entry for each key: those of `right` in order, then those that only `table` has."""

    table: pl.DataFrame
    right: pl.DataFrame
    key: Sequence[str]
    feeds: Feeds
    earlier_feeds: Feeds = field(default_factory=dict)
    money: Collection[str] = ()
    library: str = "polars"
    reveal: bool = True

    def __post_init__(self) -> None:
        both = pl.concat([self.right.select(self.key), self.table.select(self.key)], how="vertical_relaxed")
        codes = together(Field(column.name, "", column).exact for column in both)
        is_first = ~is_repeat(codes)
        self.keys = both.filter(is_first)
        self.in_table, self.times = find(codes[is_first], codes[self.right.height :])
        self.in_right: Positions = find(codes[is_first], codes[: self.right.height])[0]
        self.is_right_key: Mask = self.in_right >= 0
        self.is_lost: Mask = self.times == 0
        self.is_shared: Mask = self.is_right_key & ~self.is_lost
        self._flaws: dict[WideFeed, list[RowCondition]] = {}
        self._filters: dict[WideFeed, list[RowCondition]] = {}

    def yours(self, column: str) -> Field:
        return LookedUp(Field(column, "", self.table[column]), self.in_table)

    def rights(self, column: str) -> Field:
        return LookedUp(Field(column, "", self.right[column]), self.in_right)

    @cached_property
    def wrong(self) -> dict[str, Mask]:
        """For each column that has wrong values, the keys that have one."""
        wrong = {}
        table = self.table[self.in_table[self.is_shared]]
        right = self.right[self.in_right[self.is_shared]]
        for column in self.right.columns:
            if column not in self.key and column in self.table.columns:
                wrong[column] = np.zeros(self.keys.height, bool)
                wrong[column][self.is_shared] = differs(table[column], right[column], is_money=column in self.money)
        return {column: mask for column, mask in wrong.items() if mask.any()}

    @cached_property
    def key_fields(self) -> list[Field]:
        return [Field(column.name, "", column) for column in self.keys]

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self.feeds, self.earlier_feeds)

    @cached_property
    def itself(self) -> Grouping:
        """The table as a source of its own rows, which shows what was derived, such as a flag."""
        columns = []
        for column in self.right.columns:
            if column not in self.key and column in self.table.columns and (self.reveal or column not in self.wrong):
                right = self.right[column]
                extra = self.table[column].gather(self.in_table[right.len() :])
                fits = extra.dtype == right.dtype or (extra.dtype.is_numeric() and right.dtype.is_numeric())
                if fits or extra.is_empty():
                    columns.append(pl.concat([right, extra.cast(right.dtype, strict=False)]))
        fields = [*self.key_fields, *fields_of(pl.DataFrame(columns), "")]
        source = WideFeed("", *self._sources.widen("", fields), is_new=np.zeros(self.keys.height, bool), parts={})
        number = Field("row", "", pl.int_range(self.keys.height, eager=True))
        return Grouping(source, [number], number.clean, is_by_key=True)

    @cached_property
    def by_key(self) -> list[Grouping]:
        """The feeds that have the table's key: those that have most of its values first, and then the longest."""
        found = [one for source in self._sources.wide.values() for one in by_key(source, self.key_fields)]
        return sorted(found, key=lambda one: (-(one.counts > 0).mean().round(1), -one.source.height))

    @cached_property
    def by_join(self) -> list[Grouping]:
        """The feeds in which a row of the table meets several rows, through something other than its key."""
        found = {}
        for near in (self.itself, *self.by_key):
            for link in near.source.links:
                # To group by a column that is in question would find any value to be right.
                is_circular = any(field.is_column(column) for field in link.ours for column in self.wrong)
                if is_circular or link.found[1].max() < 2 or link.theirs in found:
                    continue
                codes = link.our_codes[near.first]
                if (
                    near.is_one_to_one
                    or (near.total(is_repeat(near.with_group(link.our_codes))) >= near.counts - 1).all()
                ):
                    source = self._sources.wide[link.feed]
                    found[link.theirs] = Grouping(source, link.theirs, codes * (near.first >= 0), is_by_key=False)
        return list(found.values())

    @property
    def is_aggregate(self) -> bool:
        return not any(one.is_one_to_one for one in self.by_key)

    def groupings(self) -> Iterator[Grouping]:
        """All the groupings, each kind worked out only once it is reached."""
        yield from self._whole()
        yield from self.by_join

    def _whole(self) -> Iterator[Grouping]:
        yield from self.by_key
        yield self.itself

    def flaws(self, source: WideFeed) -> list[RowCondition]:
        if source not in self._flaws:
            self._flaws[source] = conditions.flaws(source)
        return self._flaws[source]

    def filters(self, source: WideFeed) -> list[RowCondition]:
        if source not in self._filters:
            self._filters[source] = list(conditions.filters(source, reveal=self.reveal))
        return self._filters[source]

    def where(self, marked: Mask, among: Mask, *, wholly: bool, column: str = "") -> list[RowCondition]:
        """One condition, or a few, that hold of just the marked keys among some; or none.

        A condition holds of a key if all the rows behind it meet it or, unless `wholly`, if any does.
        None is about `column`: to say that it is wrong where it should have some value explains nothing.
        """
        if not (among & ~marked).any():
            return []
        within = []
        for condition, hits in self._flaws_within(marked, among, column, wholly=wholly):
            if (hits == marked).all():
                return [condition]
            within.append((condition, hits))
        if found := self._filter_of(marked, among, column):
            return found
        rest = marked.copy()
        parts = []
        share = marked.sum() / among.sum()
        for condition, hits in sorted(within, key=lambda pair: -pair[1].sum()):
            if share ** (hits & rest).sum() * ODDS_FOR_A_FLAW < 1:
                parts.append(condition)
                rest &= ~hits
        if parts and rest.any():
            last = self._filter_of(rest, among & (rest | ~marked), column)
            return [*parts, *last] if last else []
        return parts

    def _flaws_within(
        self, marked: Mask, among: Mask, column: str, *, wholly: bool
    ) -> Iterator[tuple[RowCondition, Mask]]:
        is_telling = _ways(marked, among) >= math.log(ODDS_FOR_A_FLAW)
        for grouping in self._whole():
            for condition in self.flaws(grouping.source):
                is_sure = (wholly or grouping.is_one_to_one) and condition.trait not in (Trait.TIED, Trait.MATCHED)
                hits = _hits(grouping, condition, wholly=wholly) & among
                if (
                    (is_sure or is_telling)
                    and hits.any()
                    and not (hits & ~marked).any()
                    and not condition.reads(column)
                ):
                    yield condition, hits

    def _filter_of(self, marked: Mask, among: Mask, column: str) -> list[RowCondition]:
        """The first filter that marks just these keys, with any on another field that does so too."""
        ways = _ways(marked, among)
        found: dict[str, RowCondition] = {}
        # Where totals are wrong too, rows that are gone went before the totals were made, and not for their values.
        are_totals_wrong = not column and self.wrong and self.is_aggregate
        for grouping in self.by_key if are_totals_wrong else (self.itself, *self.by_key):
            # The table has few columns of its own, so one of those is less likely to fit by chance.
            odds = ODDS_FOR_A_FLAW if grouping is self.itself else ODDS_FOR_A_FILTER
            if marked.sum() < 2 or ways < math.log(odds) or not grouping.counts[marked].all():
                continue
            source = grouping.source
            behind = grouping.behind(marked)
            rows = np.flatnonzero(behind)
            for condition in (*conditions.fitted(source, behind, reveal=self.reveal), *self.filters(source)):
                if condition.reads(column) or not condition.test()[rows].all():
                    continue
                if (_hits(grouping, condition, wholly=True) & among == marked).all():
                    found.setdefault(condition.fields[0].name, condition)
        return [_or_equally(list(found.values())[:3])] if found else []


def _or_equally(same: list[RowCondition]) -> RowCondition:
    """One condition for several that mark the same rows, since nothing tells which of them the code used."""

    def rank(condition: RowCondition) -> tuple[bool, bool]:
        return condition.fields[0].holds not in (Holds.FLAG, Holds.TEXT), condition.trait is not Trait.LIMIT

    first, *others = sorted(same, key=rank)
    also = f" (which is also where {', and where '.join(other.words for other in others)})" if others else ""
    return replace(first, words=first.words + also)


def _hits(grouping: Grouping, condition: RowCondition, *, wholly: bool) -> Mask:
    meeting = grouping.total(condition.test())
    return meeting >= (grouping.counts.clip(min=1) if wholly else 1)


def _ways(marked: Mask, among: Mask) -> float:
    """The logarithm of the number of ways to mark as many keys."""
    count = int(marked.sum())
    of = int(among.sum())
    return math.lgamma(of + 1) - math.lgamma(count + 1) - math.lgamma(of - count + 1)
