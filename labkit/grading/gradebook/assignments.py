"""Which unit's assignment a file was handed in to. An LMS does not say, but the classmates' notebooks do."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace

from labkit.grading.gradebook.records import Result


def with_assignments(results: list[Result]) -> list[Result]:
    """The results, with `hand_in.among` for each file that has no unit, or that came in another unit's assignment.

    The second takes an assignment of the file's own unit too, since one assignment may be for several units.
    """
    units: dict[Hashable, Counter[int]] = defaultdict(Counter)
    for each in results:
        if each.unit:
            for assignment in _assignments(each):
                units[assignment][each.unit] += 1
    set_for = {
        assignment: unit
        for assignment, counts in units.items()
        for unit, count in counts.items()
        if 3 * count >= 2 * counts.total()
    }
    with_their_own = {None, *set_for.values()}

    def placed(result: Result) -> Result:
        found = {set_for.get(assignment) for assignment in _assignments(result)}
        if len(found) != 1 or result.unit in found or result.unit not in with_their_own:
            return result
        return replace(result, hand_in=replace(result.hand_in, among=found.pop()))

    return list(map(placed, results))


def _assignments(result: Result) -> tuple[Hashable, ...]:
    """Where a file's name gives none, each download is taken for one. A clone or a plain folder may hold any unit."""
    if result.learner.lms in ("", "github"):
        return ()
    return (result.hand_in.assignment,) if result.hand_in.assignment else result.hand_in.downloads
