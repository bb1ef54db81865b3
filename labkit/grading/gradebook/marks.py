"""What staff add to a grading folder. Grading never writes it, so it outlasts every run.

marks/*.json   one `MarkEntry` each
late.json      who was late with which unit, where the LMS says so only in its worksheet

No entry is ever changed or deleted: a later one names those that it replaces. What counts thus follows from the set
of entries, whatever their files are called, in whichever order they arrive, and whatever the reviewers' clocks say.
"""

import functools
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from labkit.checks.verdict import Status, Verdict
from labkit.errors import LabkitError
from labkit.grading.gradebook.results import write_atomically

FORMAT = 2  # in format 1, a mark's file held the bare `Mark`


@dataclass(frozen=True)
class Mark:
    """A score for one step: by its rubric, or an override. Learners read it, so it does not say who gave it."""

    learner: str  # a `Learner.key`, which stays the same when the learner hands in another file
    step: str
    work: str  # `work_of` the verdict that the reviewer saw
    share: float  # of the step's points, so that it follows a change in course.toml
    comment: str  # of an override, the reason
    rubric: dict[str, bool]  # whether each line is met; an override has none
    time: float

    def __post_init__(self) -> None:
        if not 0 <= self.share <= 1:
            raise ValueError("a share lies between 0 and 1")

    @property
    def is_override(self) -> bool:
        return not self.rubric


class Disputed(Mark):
    """One of several marks that disagree, given by reviewers who could not see each other's. None of them counts."""


@dataclass(frozen=True)
class MarkEntry:
    """One thing that a reviewer did: gave a mark, or removed it."""

    id: str  # a digest of the file's content, so that a copy of the file is the same entry
    mark: Mark
    reviewer: str
    removed: bool
    replaces: list[str]


def work_of(verdict: Verdict) -> str:
    """Changes with a written answer or what stands beside it, and with the outcome of a check but not its seed."""
    if verdict.status is Status.ATTESTED:
        return _digest(sorted((name, text.split()) for name, text in verdict.facts.items()))
    return _digest([verdict.status, verdict.share, verdict.mistake])


def standing(history: Sequence[MarkEntry]) -> list[MarkEntry]:
    """The entries whose marks nobody has replaced or removed."""
    replaced = {earlier for entry in history for earlier in entry.replaces}
    return [entry for entry in history if not entry.removed and entry.id not in replaced]


class Marks:
    def __init__(self, *, late: Iterable[tuple[str, int | None]] = ()) -> None:
        self.late = set(late)
        self._histories: dict[tuple[str, str], tuple[MarkEntry, ...]] = {}
        self._files: set[str] = set()

    @classmethod
    def load(cls, out: Path) -> Self:
        marks = cls(late=_read_late(out / "late.json"))
        marks.read_new(out)
        return marks

    def read_new(self, out: Path) -> set[str]:
        """Takes in the files that have appeared since the last call, and returns the learners whom they concern."""
        folder = out / "marks"
        with _reading(folder):
            # Bare names, since making a Path of each would slow every click of a large review.
            names = set(os.listdir(folder)) - self._files if folder.exists() else set()  # noqa: PTH208
        entries = [_read_entry(folder / name) for name in names if name.endswith(".json") and not name.startswith(".")]
        self._files |= names
        for entry in entries:
            learner, step = entry.mark.learner, entry.mark.step
            by_id = {each.id: each for each in (*self.history(learner, step), entry)}
            self._histories[learner, step] = tuple(sorted(by_id.values(), key=lambda each: (each.mark.time, each.id)))
        return {entry.mark.learner for entry in entries}

    def history(self, learner: str, step: str) -> tuple[MarkEntry, ...]:
        """All that reviewers did to a learner's step, oldest first."""
        return self._histories.get((learner, step), ())

    def find(self, learner: str, step: str, verdict: Verdict) -> tuple[Mark | None, Mark | None]:
        """The mark that counts for this very work; failing that, in second place, one that needs another look."""
        if not (history := self.history(learner, step)) or not (marks := [each.mark for each in standing(history)]):
            return None, None
        work = work_of(verdict)
        if not (given := [mark for mark in marks if mark.work == work]):
            return None, marks[-1] if marks[-1].is_override or verdict.status is Status.ATTESTED else None
        first, *others = [mark for mark in given if mark.is_override] or given
        if not others:
            return first, None
        if any((mark.share, mark.rubric) != (first.share, first.rubric) for mark in others):
            return None, Disputed(**vars(first))
        comments = dict.fromkeys(mark.comment for mark in (first, *others) if mark.comment)
        return replace(first, comment="\n".join(comments)), None

    def save(self, out: Path, mark: Mark, reviewer: str, *, removed: bool = False) -> str:
        """Writes an entry for `read_new` to find, and returns its id.

        It replaces the known entries of its kind for the same work, so a rubric's mark stays under an override.
        """
        replaces = [
            entry.id
            for entry in self.history(mark.learner, mark.step)
            if (entry.mark.work, entry.mark.is_override) == (mark.work, mark.is_override)
        ]
        stored = {
            "format": FORMAT,
            "mark": asdict(mark),
            "reviewer": reviewer,
            "removed": removed,
            "replaces": replaces,
        }
        _write(out / "marks" / f"{mark.step}-{_digest(stored)}.json", stored)
        return _digest(stored)

    def save_lateness(self, out: Path, unit: int, flags: Mapping[str, bool]) -> None:
        others = self.late - {(learner, unit) for learner in flags}
        late = others | {(learner, unit) for learner, was_late in flags.items() if was_late}
        if late != self.late:
            _write(out / "late.json", {"format": FORMAT, "learners": sorted(late)})
            self.late = late


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _write(path: Path, stored: Mapping[str, object]) -> None:
    try:
        write_atomically(path, json.dumps(stored).encode())
    except OSError as error:
        raise LabkitError(f"Nothing was saved, because {path.parent} cannot be written: {error.strerror}.") from None


def _read_entry(path: Path) -> MarkEntry:
    with _reading(path):
        stored = _read(path)
        if stored["format"] == 1:
            stored = {"mark": stored, "reviewer": "", "removed": False, "replaces": []}
        entry: MarkEntry = _adapter(MarkEntry).validate_python(stored | {"id": _digest(stored)})
        return entry


def _read_late(path: Path) -> list[tuple[str, int]]:
    with _reading(path):
        return _adapter(list[tuple[str, int]]).validate_python(_read(path)["learners"]) if path.exists() else []


def _read(path: Path) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(path.read_bytes())
    if stored["format"] not in (1, FORMAT):
        raise LabkitError(f"{path} was written by another version of labkit. Use that version.")
    return stored


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LabkitError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError):
        raise LabkitError(
            f"{path} is damaged. If the folder is still syncing, wait and try again. "
            "Otherwise restore the file, or move it out of the folder and enter what it held again."
        ) from None


@functools.cache
def _adapter(shape: Any) -> Any:
    from pydantic import TypeAdapter  # here, so that grading a folder without marks does not wait for it

    return TypeAdapter(shape)
