"""late.json: what Moodle's worksheets have said of each hand-in, and which of a learner's files that was.

A download does not say when its files were handed in, and a worksheet tells only of the learner's last hand-in. But
the files in a download bear the time at which it was made, so each is from the last hand-in before that.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import filelock

from labkit.grading.gradebook import storage
from labkit.grading.gradebook.records import HandIn, Member, Result
from labkit.lms.records import Timing
from labkit.lms.times import NEVER

FILE_NAME = "late.json"
SLACK = timedelta(minutes=1)  # a worksheet gives no seconds, and a zip only every other one


@dataclass(frozen=True)
class Line:
    """What one worksheet said of one learner."""

    learner: str  # a `Learner.key`
    unit: int
    timing: Timing
    logins: tuple[str, ...] = ()  # which, unlike the learner's id, are the same in every assignment
    members: tuple[Member, ...] = ()  # if the learner is a team


def load(out: Path) -> list[Line]:
    path = out / FILE_NAME
    if not path.exists():
        return []
    with storage.reading(path, remedy="Restore it, or delete it and export each of Moodle's worksheets again."):
        stored = storage.read_fields(path)
        if stored["format"] == 1:  # which listed those who were late
            late = storage.validated(list[tuple[str, int]], stored["learners"])
            return [Line(learner, unit, Timing(late=True, days_late=None, time=None)) for learner, unit in late]
        return storage.validated(list[Line], stored["lines"])


def save(out: Path, new: list[Line]) -> None:
    """Adds these lines. Each replaces what was said of the same hand-in, or of one with no time."""
    replaced = {(line.learner, line.unit, time) for line in new for time in (line.timing.time, None)}
    with storage.writing(out, remedy="Nothing was saved."), filelock.FileLock(out / ".reports.lock"):
        kept = [line for line in load(out) if (line.learner, line.unit, line.timing.time) not in replaced]
        storage.write_record(out / FILE_NAME, {"lines": [asdict(line) for line in sorted({*kept, *new}, key=repr)]})


def applied(lines: list[Line], results: list[Result]) -> list[Result]:
    """The results, each with what the worksheets said of its own hand-in."""
    said: dict[tuple[str, int | None], list[Line]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: line.timing.time or NEVER):
        said[line.learner, line.unit].append(line)
    files = defaultdict(list)
    for result in results:
        if (key := (result.learner.key, result.unit)) in said:
            files[key].append(result)
    misdated = _misdated_units((said[key], theirs) for key, theirs in files.items())
    changed: dict[str, Result] = {}
    for key, theirs in files.items():
        is_dated = key[1] not in misdated and all(each.hand_in.dates for each in theirs)
        by_dates = is_dated and all(line.timing.time for line in said[key])
        changed |= {each.id: each for each in _with_timings(theirs, said[key], by_dates=by_dates)}
    return [changed.get(result.id, result) for result in results]


def _with_timings(files: list[Result], lines: list[Line], *, by_dates: bool) -> Iterator[Result]:
    """One learner's files for a unit, the newest first. A line tells of no file that a newer one has followed."""
    outdated = by_dates and _is_after(lines[-1], _last_date(files))
    placed: list[tuple[HandIn, int]] = []  # each with the number of lines up to its own
    last = lines[-1]
    order_assumed = last.timing.late and any(_are_tied(one.hand_in, other.hand_in) for one in files for other in files)
    # Where dates do not tell, the better file is taken for the later. The learner earned that much in either order.
    for result in sorted(files, key=lambda each: (each.hand_in.dates[:1], each.hoped_for, each.id), reverse=True):
        hand_in = replace(
            result.hand_in,
            on_a_worksheet=True,
            logins=last.logins,
            members=last.members,
            order_assumed=order_assumed,
            outdated=outdated,
        )
        possible = sum(not by_dates or not _is_after(line, hand_in.dates[0]) for line in lines)
        count = min([possible, *(count - 1 for newer, count in placed if _came_before(hand_in, newer))])
        placed.append((hand_in, count))
        if count > 0:
            timing = lines[count - 1].timing
            hand_in = replace(hand_in, time=timing.time, days_late=timing.days_late)
        yield replace(result, late=count > 0 and timing.late, hand_in=hand_in)


def _came_before(one: HandIn, other: HandIn) -> bool:
    """Whether a file is older, and was in a download without the other. Those of one download differ by seconds."""
    is_older = one.dates[:1] < other.dates[:1] or _are_tied(one, other)
    return is_older and not set(one.downloads) <= set(other.downloads)


def _are_tied(one: HandIn, other: HandIn) -> bool:
    """Whether two files bear one date, though they never came together, as after both downloads were packed anew."""
    never_together = bool(one.downloads and other.downloads) and set(one.downloads).isdisjoint(other.downloads)
    return never_together and one.dates[:1] == other.dates[:1]


def _misdated_units(learners: Iterable[tuple[list[Line], list[Result]]]) -> set[int]:
    """Those in which most of the files that were on time seem older than their hand-in, as after zipping them anew."""
    votes: dict[int, int] = defaultdict(int)
    for (*_, last), theirs in learners:
        if not last.timing.late:
            votes[last.unit] += 1 if _is_after(last, _last_date(theirs)) else -1
    return {unit for unit, vote in votes.items() if vote > 0}


def _is_after(line: Line, date: datetime) -> bool:
    return line.timing.time is not None and line.timing.time - SLACK > date


def _last_date(results: list[Result]) -> datetime:
    return max((date for each in results for date in each.hand_in.dates), default=NEVER)
