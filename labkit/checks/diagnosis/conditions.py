"""What may set some rows of a feed apart from the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from itertools import combinations

import numpy as np

from labkit.checks.diagnosis.fields import Field, Holds, Mask, distinct, is_repeat, together
from labkit.checks.diagnosis.sources import ID_WORDS, Link, WideFeed, words_of

MAX_CATEGORIES = 12
MAX_MEASURES = 10
COMPARISONS = {">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal}


class Trait(Enum):
    NEW = auto()
    PART = auto()  # of several feeds that are stacked
    NULL = auto()
    UNCLEAN = auto()
    UNMATCHED = auto()
    MATCHED = auto()
    DUPLICATE = auto()
    TIED = auto()  # two columns are equal
    LIMIT = auto()  # a number or a time has one value
    VALUE = auto()  # anything else that a filter might ask


@dataclass(frozen=True, eq=False)
class RowCondition:
    """Something that is true of some rows. `words` complete "the rows where …"."""

    trait: Trait
    words: str
    test: Callable[[], Mask]  # a function, because hundreds of masks of a large feed would fill the memory
    fields: tuple[Field, ...] = ()
    feed: str = ""  # the other side of a join
    is_negated: bool = False

    def reads(self, column: str) -> bool:
        """Whether it asks about this column of the table that is being judged."""
        return any(field.is_column(column) for field in self.fields)

    def negated(self) -> "RowCondition":
        return replace(self, test=lambda: ~self.test(), is_negated=not self.is_negated)


def flaws(source: WideFeed) -> list[RowCondition]:
    """The traps in the data, which code meets without meaning to. Of two that mark the same rows, the root is kept."""
    kept: dict[bytes, RowCondition] = {}
    for condition in _flaws(source):
        mask = condition.test()
        if mask.any() and not mask.all():
            kept.setdefault(np.packbits(mask).tobytes(), condition)
    return list(kept.values())


def _flaws(source: WideFeed) -> Iterator[RowCondition]:
    yield RowCondition(Trait.NEW, f"the row of {source.name} landed last", source.is_new.copy)
    for part, rows in source.parts.items():
        yield RowCondition(Trait.PART, f"the row comes from {part}", rows.copy, feed=part)
    if source.name:  # the table's own nulls may be what a join left
        keys = [field for link in source.links for field in link.ours if field in source.own]
        yield from map(_null, [*keys, *source.own])
    for link in source.links:
        yield from map(_null, link.ours)
        yield from _join_flaws(link)
    yield from map(_null, source.fields)
    if source.name:
        again = is_repeat(together(field.exact for field in source.own))
        yield RowCondition(Trait.DUPLICATE, f"{source.name} repeats an earlier row", again.copy)
        for field in source.own:
            if is_nearly_unique(field) and (field.holds is Holds.TEXT or is_id(field)):
                again = is_repeat(field.clean) & ~field.is_null
                yield RowCondition(Trait.DUPLICATE, f"{source.name} repeats an earlier {field.name}", again.copy)
    for one, other in _pairs(source):
        tied = partial(np.equal, one.numbers, other.numbers)
        yield RowCondition(Trait.TIED, f"{one.name} equals {other.name}", tied, (one, other))


def _null(field: Field) -> RowCondition:
    return RowCondition(Trait.NULL, f"{field.name} is null", field.is_null.copy, (field,))


def _join_flaws(link: Link) -> Iterator[RowCondition]:
    on_link = partial(RowCondition, fields=link.ours, feed=link.feed)
    is_matched = link.matches > 0
    yield on_link(Trait.UNMATCHED, f"{link.on} has no match in {link.feed}", (~is_matched).copy)
    sides = zip(link.ours, link.theirs, strict=True)
    if link.ours[0].holds is Holds.TEXT and any(
        (ours.exact != theirs.exact[link.found[0]])[is_matched].any() for ours, theirs in sides
    ):
        for strip, fold, flaw in (
            (True, False, "case"),
            (False, True, "stray spaces"),
            (False, False, "case or stray spaces"),
        ):
            missed = is_matched & (link.matches_if(strip=strip, fold=fold) == 0)
            yield on_link(Trait.UNCLEAN, f"{link.on} differs from its match in {link.feed} by {flaw}", missed.copy)
    yield on_link(Trait.MATCHED, f"{link.on} has a match in {link.feed}", is_matched.copy)


def is_nearly_unique(field: Field) -> bool:
    return len(field.distinct) > 0.8 * len(field.is_null)


def is_id(field: Field) -> bool:
    return bool(words_of(field.name) & ID_WORDS)


def measures(source: WideFeed) -> list[Field]:
    """The fields that it makes sense to add up."""
    numeric = (field for field in source.fields if field.holds is Holds.NUMBER or _is_mostly_numbers(field))
    return [field for field in numeric if not is_id(field)][:MAX_MEASURES]


def _is_mostly_numbers(field: Field) -> bool:
    return field.holds is Holds.TEXT and np.isnan(field.numbers).sum() * 2 < len(field.numbers)


def times(source: WideFeed) -> list[Field]:
    return [field for field in source.fields if field.holds is Holds.TIME][:MAX_MEASURES]


def _pairs(source: WideFeed) -> Iterator[tuple[Field, Field]]:
    yield from combinations(times(source), 2)
    yield from combinations(measures(source), 2)


def filters(source: WideFeed, *, reveal: bool) -> Iterator[RowCondition]:
    """What a filter might keep: one category or all but one, a sign, or the rows where one column passes another."""
    for field in source.fields:
        if 1 < len(field.distinct) <= MAX_CATEGORIES:
            for code in field.distinct:
                value = _value(field, int((field.clean == code).argmax()), reveal=reveal)
                yield RowCondition(
                    Trait.VALUE, f"{field.name} is {value}", partial(np.equal, field.clean, code), (field,)
                )
                yield RowCondition(
                    Trait.VALUE, f"{field.name} is not {value}", partial(np.not_equal, field.clean, code), (field,)
                )
    pairs = list(_pairs(source))
    signed = [field for field in measures(source) if (field.numbers <= 0).any()]
    for sign, compare in COMPARISONS.items():
        for one, other in pairs:
            yield RowCondition(
                Trait.VALUE,
                f"{one.name} {sign} {other.name}",
                partial(compare, one.numbers, other.numbers),
                (one, other),
            )
        for field in signed:
            yield RowCondition(Trait.VALUE, f"{field.name} {sign} 0", partial(compare, field.numbers, 0), (field,))


def _value(field: Field, row: int, *, reveal: bool) -> str:
    return field.shown(row) if reveal else "a certain value"


def fitted(source: WideFeed, marked: Mask, *, reveal: bool) -> Iterator[RowCondition]:
    """The tightest conditions on one field that all the marked rows meet: a few values, then a range."""
    rows = np.flatnonzero(marked)
    fields = [field for field in source.fields if not field.is_null[rows].any()]
    for counts in ([1], [2, 3]):
        for field in fields:
            codes = distinct(field.clean[rows])
            if len(codes) in counts and len(codes) * 2 <= len(rows):
                is_limit = len(codes) == 1 and field.holds in (Holds.NUMBER, Holds.TIME) and not is_id(field)
                values = dict.fromkeys(
                    _value(field, int((field.clean == code).argmax()), reveal=reveal) for code in codes
                )
                words = f"{field.name} is {' or '.join(sorted(values))}"
                yield RowCondition(
                    Trait.LIMIT if is_limit else Trait.VALUE, words, partial(np.isin, field.clean, codes), (field,)
                )
    for field in fields:
        if field.holds in (Holds.NUMBER, Holds.TIME):
            yield _range(field, marked, reveal=reveal)


def _range(field: Field, marked: Mask, *, reveal: bool) -> RowCondition:
    inside = np.where(marked, field.numbers, np.nan)
    low = int(np.nanargmin(inside))
    high = int(np.nanargmax(inside))
    least, most = (_value(field, row, reveal=reveal) for row in (low, high))
    words = f"{field.name} is from {least} to {most}" if reveal else f"{field.name} is within a certain range"
    return RowCondition(
        Trait.VALUE, words, lambda: (field.numbers >= inside[low]) & (field.numbers <= inside[high]), (field,)
    )
