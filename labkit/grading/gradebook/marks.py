"""What staff add to a grading folder. Grading never writes it, so it outlasts every run.

marks/*.json   one `MarkEntry` each

No entry is ever changed or deleted: a later one names those that it replaces. What counts thus follows from the set
of entries, whatever their files are called, in whichever order they arrive, and whatever the reviewers' clocks say.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from labkit.checks.verdict import Status, Verdict
from labkit.course import FORMAT_1_COURSE
from labkit.grading.gradebook import storage
from labkit.grading.gradebook.records import Result, StepResult

REMEDY = (
    "If the folder is still syncing, wait and try again. "
    "Otherwise restore the file, or move it out of the folder and enter what it held again."
)


@dataclass(frozen=True)
class Mark:
    """A score for one step: by its rubric, or an override. Learners read it, so it does not say who gave it."""

    course: str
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


@dataclass(frozen=True)
class Marked:
    """How a step stands with the reviewers."""

    mark: Mark | None = None  # the one that counts for this very work
    outdated: Mark | None = None  # failing that, one that needs another look


def work_of(verdict: Verdict) -> str:
    """A digest of what a reviewer judges: a written answer with its facts, or a check's outcome on any seed."""
    if verdict.status is Status.ATTESTED:
        return _digest(sorted((name, text.split()) for name, text in verdict.facts.items()))
    return _digest([verdict.status, verdict.share, verdict.mistake])


def standing(history: Sequence[MarkEntry]) -> list[MarkEntry]:
    """The entries whose marks nobody has replaced or removed."""
    replaced = {earlier for entry in history for earlier in entry.replaces}
    return [entry for entry in history if not entry.removed and entry.id not in replaced]


class Marks:
    """Every entry of a folder's marks."""

    def __init__(self) -> None:
        self._histories: dict[tuple[str, str], tuple[MarkEntry, ...]] = {}
        self._files: set[str] = set()

    @classmethod
    def load(cls, out: Path) -> Self:
        marks = cls()
        marks.read_new(out)
        return marks

    def read_new(self, out: Path) -> set[str]:
        """Takes in the files that have appeared since the last call, and returns the learners whom they concern."""
        folder = out / "marks"
        with storage.reading(folder, remedy=REMEDY):
            # Bare names, since making a Path of each would slow every click of a large review.
            names = set(os.listdir(folder)) - self._files if folder.exists() else set()  # noqa: PTH208
        entries = [_read_entry(folder / name) for name in names if name.endswith(".json") and not name.startswith(".")]
        self._files |= names
        for entry in entries:
            key = entry.mark.learner, entry.mark.step
            by_id = {each.id: each for each in (*self.history(*key), entry)}
            self._histories[key] = _oldest_first(by_id.values())
        return {entry.mark.learner for entry in entries}

    def history(self, learner: str, step: str) -> tuple[MarkEntry, ...]:
        """All that reviewers did to a learner's step, oldest first."""
        return self._histories.get((learner, step), ())

    def joint_history(self, learners: Iterable[str], step: str) -> tuple[MarkEntry, ...]:
        """The same for a person whose files lie under several keys, so that a mark under one hides none."""
        return _oldest_first(entry for learner in learners for entry in self.history(learner, step))

    def find(self, result: Result, step: StepResult, learners: Iterable[str]) -> Marked:
        """What the entries under a person's keys make of one step of a result."""
        history = self.joint_history(learners, step.number)
        marks = [entry.mark for entry in standing(history) if entry.mark.course == result.course]
        if not marks:
            return Marked()
        work = work_of(step.verdict)
        given = [mark for mark in marks if mark.work == work]
        if not given:
            still_matters = marks[-1].is_override or step.verdict.status is Status.ATTESTED
            return Marked(outdated=marks[-1]) if still_matters else Marked()
        first, *others = [mark for mark in given if mark.is_override] or given
        if not others:
            return Marked(first)
        if any((mark.share, mark.rubric) != (first.share, first.rubric) for mark in others):
            return Marked(outdated=Disputed(**vars(first)))
        comments = dict.fromkeys(mark.comment for mark in (first, *others) if mark.comment)
        return Marked(replace(first, comment="\n".join(comments)))

    def save(self, out: Path, mark: Mark, reviewer: str, history: Iterable[MarkEntry], *, removed: bool = False) -> str:
        """Writes an entry for `read_new` to find, and returns its id.

        It replaces the history's entries of its kind for the same work, so a rubric's mark stays under an override.
        """
        replaces = [
            entry.id for entry in history if (entry.mark.work, entry.mark.is_override) == (mark.work, mark.is_override)
        ]
        stored = {
            "format": storage.FORMAT,
            "mark": asdict(mark),
            "reviewer": reviewer,
            "removed": removed,
            "replaces": replaces,
        }
        with storage.writing(out / "marks", remedy="Nothing was saved."):
            storage.write_record(out / "marks" / f"{mark.step}-{_digest(stored)}.json", stored)
        return _digest(stored)


def _oldest_first(entries: Iterable[MarkEntry]) -> tuple[MarkEntry, ...]:
    return tuple(sorted(entries, key=lambda each: (each.mark.time, each.id)))


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _read_entry(path: Path) -> MarkEntry:
    with storage.reading(path, remedy=REMEDY):
        stored = storage.read_fields(path)
        if stored["format"] == 1:  # which held the bare mark
            mark = stored | {"course": FORMAT_1_COURSE}
            stored = {"mark": mark, "reviewer": "", "removed": False, "replaces": []}
        return storage.validated(MarkEntry, stored | {"id": _digest(stored)})
