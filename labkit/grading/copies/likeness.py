"""Which passages of a class are alike, and how far that goes beyond chance.

Honest answers to a short exercise are alike too. So likeness only opens the question, and what weighs is the number of
shared phrases that hardly anybody else has. Such a phrase leads to few others, so the work grows with the class and
not with its pairs.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import LCSseq

from labkit.grading.copies import words
from labkit.grading.copies.passages import CODE, COMMENTS, Passage
from labkit.grading.copies.words import Keys

FEW = 5  # who may have a phrase that is still rare
CODE_ALONE = 1.5  # honest code comes closest to the bar, so with no other match it must pass it by this much
SLIGHT = 0.25  # a weight that chance often gives
CLOSEST = 3  # earlier passages that each is paired with, so that a large group does not give every pair


@dataclass(frozen=True)
class Bar:
    """What two passages of one kind must have in common. The shares are of the shorter passage."""

    words_in_order: float  # this share makes them alike, with some words changed
    phrases: float  # and so does this one, with sentences or lines moved
    rare: int  # so many rare phrases in passages that are alike are enough to report
    of_the_solution: int  # or so many of the solution's, which honest work tends towards
    in_a_row: int | None  # and so many words in a row are, whatever stands around them


ANSWER_BAR = Bar(words_in_order=0.75, phrases=0.6, rare=8, of_the_solution=10, in_a_row=14)
BARS = {
    COMMENTS: Bar(words_in_order=0.75, phrases=0.6, rare=12, of_the_solution=12, in_a_row=14),
    CODE: Bar(words_in_order=0.97, phrases=0.9, rare=30, of_the_solution=40, in_a_row=None),
}


@dataclass(frozen=True)
class Likeness:
    """What two passages have in common."""

    words: int  # in the same order
    of: int  # the words of the shorter one
    rare: frozenset[Keys]
    weight: float  # 1 at its bar


def weight_of(found: Mapping[str, Likeness]) -> float:
    """What all the parts of two files weigh together. From 1 on, the pair is reported."""
    total = sum(each.weight for each in found.values())
    return total / CODE_ALONE if found.keys() == {CODE} else total


def telling(found: dict[str, Likeness]) -> dict[str, Likeness]:
    """The parts that are worth showing: the slight ones only if the pair is reported because of them."""
    strong = {part: each for part, each in found.items() if each.weight >= SLIGHT}
    return found if weight_of(strong) < 1 <= weight_of(found) else strong


def with_the_solution(part: str, passages: Sequence[Passage], solution: Passage) -> Iterator[tuple[int, Likeness]]:
    """The place of each passage that has something of the solution's own."""
    bar = BARS.get(part, ANSWER_BAR)
    shared = [each.phrases & solution.phrases for each in passages]
    # Those who are unlike the solution show which of its phrases come by chance, however many have copied it.
    unlike = [theirs for each, theirs in zip(passages, shared, strict=True) if not _are_alike(each, solution, bar)]
    holders = Counter(phrase for theirs in unlike for phrase in theirs)
    common = {phrase for phrase, count in holders.items() if count > max(FEW, len(unlike) / 10)}
    for place, each in enumerate(passages):
        if found := _weigh(each, solution, shared[place] - common, bar, enough=bar.of_the_solution):
            yield place, found


def with_each_other(
    part: str, passages: Sequence[Passage], authors: Sequence[Hashable]
) -> Iterator[tuple[int, int, Likeness]]:
    """The places of two passages by different authors that have something rare in common, the earlier first."""
    bar = BARS.get(part, ANSWER_BAR)
    # Comments that many share are likelier the starter's, in an edition that the course no longer has.
    holders = _rare_phrases(passages, authors, None if part == COMMENTS else bar)
    for place, each in enumerate(passages):
        shared = _shared_with_earlier(place, each, holders)
        others = [other for other in shared if authors[other] != authors[place]]
        for other in sorted(others, key=lambda other: (-len(shared[other]), other))[:CLOSEST]:
            if found := _weigh(each, passages[other], frozenset(shared[other]), bar, enough=bar.rare):
                yield other, place, found


def _rare_phrases(passages: Sequence[Passage], authors: Sequence[Hashable], bar: Bar | None) -> dict[Keys, list[int]]:
    """The first places at which each rare phrase stands.

    One author's files count as one, and with a `bar` so do near copies, or a large group would make its text common.
    """
    holders: dict[Keys, list[int]] = {}
    common: set[Keys] = set()
    group_of: dict[Hashable, int] = {}
    groups: list[int] = []
    for place, each in enumerate(passages):
        group = place
        shared = _shared_with_earlier(place, each, holders)
        if bar and shared:
            closest = min(shared, key=lambda other: (-len(shared[other]), other))
            if len(shared[closest]) >= bar.rare and _are_alike(each, passages[closest], bar, size=max):
                group = groups[closest]
        group = group_of.setdefault(authors[place], group)
        groups.append(group)
        for phrase in each.phrases - common:
            places = holders.setdefault(phrase, [])
            theirs = [groups[other] for other in places]
            if len({group, *theirs}) > FEW:
                common.add(phrase)
                del holders[phrase]
            elif theirs.count(group) < CLOSEST:
                places.append(place)
    return holders


def _shared_with_earlier(place: int, passage: Passage, holders: dict[Keys, list[int]]) -> dict[int, list[Keys]]:
    shared = defaultdict(list)
    for phrase in passage.phrases:
        for other in holders.get(phrase, ()):
            if other < place:
                shared[other].append(phrase)
    return shared


def _are_alike(one: Passage, other: Passage, bar: Bar, *, size: Callable[[int, int], int] = min) -> bool:
    """By default the shares are of the shorter passage, so that padding hides nothing."""
    shared = len(one.phrases & other.phrases)
    return shared > 0 and (
        shared >= bar.phrases * size(len(one.phrases), len(other.phrases))
        or LCSseq.similarity(one.keys, other.keys) >= bar.words_in_order * size(len(one.keys), len(other.keys))
    )


def _weigh(one: Passage, other: Passage, rare: frozenset[Keys], bar: Bar, *, enough: int) -> Likeness | None:
    weight = len(rare) / enough if rare and _are_alike(one, other, bar) else 0
    if bar.in_a_row and len(rare) > bar.in_a_row - words.PHRASE:
        weight = max(weight, min(len(longest_run(each, rare)) for each in (one, other)) // bar.in_a_row)
    if not weight:
        return None
    return Likeness(LCSseq.similarity(one.keys, other.keys), min(len(one.keys), len(other.keys)), rare, weight)


def longest_run(passage: Passage, phrases: Container[Keys]) -> range:
    return max(words.runs(passage.keys, phrases), key=len)
