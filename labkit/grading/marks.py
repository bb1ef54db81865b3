"""What staff add to a grading folder. Grading never writes it, so it outlasts every run.

marks/ID.json   one `Mark`; a file each, so that several reviewers can work at once
late.json       who was late with which unit, where the LMS says so only in its worksheet
"""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from labkit.checks.verdict import Status, Verdict
from labkit.errors import LabkitError
from labkit.grading.results import write_atomically

FORMAT = 1


@dataclass(frozen=True)
class Mark:
    """A reviewer's score for one step: by its rubric, or an override."""

    learner: str  # a `Learner.key`, which stays the same when the learner hands in another file
    step: str
    work: str  # `work_of` the verdict that the reviewer saw
    share: float  # of the step's points, so that it follows a change in course.toml
    comment: str = ""  # of an override, the reason
    rubric: dict[str, bool] = field(default_factory=dict)  # whether each line is met; an override has none
    time: float = field(default_factory=time.time)

    @property
    def is_override(self) -> bool:
        return not self.rubric


def work_of(verdict: Verdict) -> str:
    """Changes with a written answer or what stands beside it, and with the outcome of a check but not its seed."""
    if verdict.status is Status.ATTESTED:
        return _digest(sorted((name, text.split()) for name, text in verdict.facts.items()))
    return _digest([verdict.status, verdict.share, verdict.mistake])


class Marks:
    def __init__(self, marks: Iterable[Mark] = (), late: Iterable[tuple[str, int | None]] = ()) -> None:
        self.late = {(learner, unit) for learner, unit in late}
        self._by_step: dict[tuple[str, str], dict[str, Mark]] = defaultdict(dict)
        for mark in marks:
            self._by_step[mark.learner, mark.step][mark.work] = mark

    @classmethod
    def load(cls, out: Path) -> Self:
        late = _read(out / "late.json")["learners"] if (out / "late.json").exists() else ()
        return cls((Mark(**_read(path)) for path in (out / "marks").glob("*.json")), late)

    def find(self, learner: str, step: str, verdict: Verdict) -> tuple[Mark | None, Mark | None]:
        """The mark for this very work; failing that, in second place, the latest that needs another look."""
        if not (marks := self._by_step.get((learner, step))):
            return None, None
        if mark := marks.get(work_of(verdict)):
            return mark, None
        latest = max(marks.values(), key=lambda mark: mark.time)
        return None, latest if latest.is_override or verdict.status is Status.ATTESTED else None

    def save(self, out: Path, mark: Mark) -> None:
        _write(_path(out, mark), vars(mark))
        self._by_step[mark.learner, mark.step][mark.work] = mark

    def remove(self, out: Path, learner: str, step: str) -> None:
        for mark in self._by_step.pop((learner, step), {}).values():
            _path(out, mark).unlink(missing_ok=True)

    def save_lateness(self, out: Path, unit: int, flags: Mapping[str, bool]) -> None:
        others = self.late - {(learner, unit) for learner in flags}
        late = others | {(learner, unit) for learner, was_late in flags.items() if was_late}
        if late != self.late:
            _write(out / "late.json", {"learners": sorted(late)})
            self.late = late


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


def _path(out: Path, mark: Mark) -> Path:
    return out / "marks" / f"{mark.step}-{_digest([mark.learner, mark.work])}.json"


def _write(path: Path, fields: Mapping[str, object]) -> None:
    try:
        write_atomically(path, json.dumps({"format": FORMAT, **fields}).encode())
    except OSError as error:
        raise LabkitError(f"Nothing was saved, because {path.parent} cannot be written: {error.strerror}.") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        version = stored.pop("format")
    except (ValueError, LookupError, TypeError, AttributeError):
        raise LabkitError(f"{path} is damaged. Restore it, or delete it and enter what it held again.") from None
    if version != FORMAT:
        raise LabkitError(f"{path} was written by another version of labkit. Use that version.")
    return stored
