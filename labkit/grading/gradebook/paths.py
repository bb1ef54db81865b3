"""Without an LMS or a roster: which learners are one person, to judge by where their notebooks lay.

Two who are taken for one lose a grade if they handed in the same unit. So that takes a pattern across the class.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

from labkit.course.policy import spellings
from labkit.grading.gradebook.records import Result

Home = tuple[str, ...]

A_CLASS = 3  # learners, whose names or notebooks do not all come twice by chance
MOST_VERSIONS = 3  # of one unit, in a learner's folder
MOST_DOWNLOADS = 20  # in which one name is looked for
FOR_STRAGGLERS = re.compile(r"(?i)(?<![a-z])(late|resubmi\w*|extensions?|e-?mail\w*|extra|others?)(?![a-z])")


@dataclass(frozen=True)
class _Found:
    """The work that lay in one place."""

    around: Home
    name: str
    keys: frozenset[str]
    units: frozenset[int]


def names_by_key(results: list[Result]) -> dict[str, tuple[str, str]]:
    """For each learner's key who is somebody else too, or whose clone names them: one key for them all, and a name."""
    results = [each for each in results if each.hand_in.home]
    own_names = {each.learner.key: each.hand_in.home[-1] for each in results}
    found = _found(results)
    together = {each: frozenset([each]) for each in found}
    for one, other in _downloaded_again(found):
        both = together[one] | together[other]
        together |= dict.fromkeys(both, both)
    named: dict[str, tuple[str, str]] = {}
    for namesakes in _by_name(found):
        people = {together[each] for each in namesakes}
        units = [unit for person in people for unit in {unit for each in person for unit in each.units}]
        if len(units) == len(set(units)):  # no two of them handed in the same unit
            people = {frozenset(namesakes)}
        for person in people:
            keys = sorted(key for each in person for key in each.keys)
            name = min(each.name for each in person)
            if len(keys) > 1 or name != own_names[keys[0]]:
                named |= dict.fromkeys(keys, (keys[0], name))
    return named


def _found(results: list[Result]) -> list[_Found]:
    folders = _learners_folders(results)
    by_home = defaultdict(list)
    for each in results:
        by_home[each.hand_in.folder if each.hand_in.folder in folders else each.hand_in.home].append(each)
    clones = defaultdict(list)  # only a clone's files have a time
    for home, theirs in by_home.items():
        if any(each.hand_in.time for each in theirs):
            clones[home[:-1]].append(home[-1])
    starts = {folder: _assignment_in(names) for folder, names in clones.items()}
    return [
        _Found(
            around=home[:-1],
            name=home[-1].removeprefix(starts.get(home[:-1], "")),
            keys=frozenset(each.learner.key for each in theirs),
            units=frozenset(each.unit for each in theirs if each.unit),
        )
        for home, theirs in sorted(by_home.items())
    ]


def _assignment_in(clones: list[str]) -> str:
    """What the names of a class's repositories begin with, up to a hyphen."""
    common = os.path.commonprefix(clones)  # noqa: RUF071 (these are names, not paths)
    return common[: common.rfind("-") + 1] if len(clones) >= A_CLASS else ""


def _learners_folders(results: list[Result]) -> set[Home]:
    """The folders of a class that is laid out as a folder for each learner, however their notebooks are named.

    It is so laid out if at least two, and two in three, of its entries are folders with one learner for each unit.
    """
    work = {(each.hand_in.folder, each.unit, each.learner.key) for each in results if each.unit}
    versions: Counter[Home] = Counter()
    for (folder, _), count in Counter((folder, unit) for folder, unit, _ in work).items():
        versions[folder] = max(versions[folder], count)
    handed_in = {each.hand_in.folder for each in results if "/" in each.file} & versions.keys()
    entries = Counter(folder[:-1] for folder in handed_in) + versions
    plain = Counter(folder[:-1] for folder in handed_in if versions[folder] == 1)
    keys = Counter(folder for folder, _ in {(folder, key) for folder, _, key in work})
    return {
        folder
        for folder in handed_in
        if keys[folder] > 1 and versions[folder] <= MOST_VERSIONS and not FOR_STRAGGLERS.search(folder[-1])
        if plain[folder[:-1]] >= max(2, entries[folder[:-1]] * 2 / 3)
    }


def _downloaded_again(found: list[_Found]) -> Iterator[tuple[_Found, _Found]]:
    """The namesakes in two folders that hold the same class: at least half of either's names for a unit are in both."""
    sizes = Counter((each.around, unit) for each in found for unit in each.units)
    shared = defaultdict(list)
    for namesakes in _by_name(found):
        if len(namesakes) > MOST_DOWNLOADS:
            continue
        for one, other in combinations(namesakes, 2):
            for unit in one.units & other.units:
                shared[one.around, other.around, unit].append((one, other))
    for (first, second, unit), pairs in shared.items():
        names = {re.sub(r"(?<!\d)\d{1,3}$", "", one.name) for one, _ in pairs}  # each section may have a team1
        if first != second and len(names) >= A_CLASS and 2 * len(pairs) >= min(sizes[first, unit], sizes[second, unit]):
            yield from pairs


def _by_name(found: Iterable[_Found]) -> Iterable[list[_Found]]:
    by_name = defaultdict(list)
    for each in found:
        by_name[min(spellings(each.name), default=each.name)].append(each)
    return by_name.values()
