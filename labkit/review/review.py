"""A grading folder under review. Each change is on disk when its method returns."""

import getpass
import hashlib
import os
import platform
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from labkit.course.course import DEFAULT_LOCATION, load_course
from labkit.course.points import figure
from labkit.errors import LabkitError
from labkit.grading.copies.records import Comparison, Pair
from labkit.grading.gradebook.marks import Disputed, Mark, MarkEntry, Marks, standing, work_of
from labkit.grading.gradebook.records import Result
from labkit.grading.gradebook.scores import Score, StepScore, Term
from labkit.review.claims import Claims
from labkit.review.refresh import Refresher

MAX_COMMENT = 20_000
# For a step that is a written answer only because the learner worked on a real instance.
GENERAL_RUBRIC = ("The answer shows that the step was done.",)


@dataclass(frozen=True)
class Work:
    """One learner's work on one step, in the file that counts, as the reviewer was shown it."""

    result: Result
    scored: StepScore
    keys: frozenset[str]  # under which this person's files for the unit lie
    history: tuple[MarkEntry, ...]

    @property
    def learner(self) -> str:
        return self.result.learner.key

    @property
    def step(self) -> str:
        return self.scored.step.number

    @property
    def rubric(self) -> tuple[str, ...]:
        lines = self.scored.step.rubric
        if lines is None:  # format 1 stored none, and knew only the built-in course
            lines = load_course(DEFAULT_LOCATION).unit(self.result.unit or 0).step(self.step).rubric
        return lines or GENERAL_RUBRIC

    @property
    def digest(self) -> str:
        return work_of(self.scored.step.verdict)

    @property
    def standing(self) -> list[MarkEntry]:
        """The marks and overrides of this very work that nobody has replaced or removed."""
        return [entry for entry in standing(self.history) if entry.mark.work == self.digest]

    @property
    def is_disputed(self) -> bool:
        return isinstance(self.scored.outdated, Disputed)

    @property
    def override(self) -> Mark | None:
        """The override that counts, or that needs another look."""
        mark = self.scored.mark or self.scored.outdated
        return mark if mark and mark.is_override else None


class Review:
    """A grading folder's scores, as one reviewer reads and changes them. Get one from `open_review`."""

    def __init__(self, folder: Path, reviewer: str = "") -> None:
        self.folder = folder
        self.reviewer = reviewer or _login()
        self.listeners: list[Callable[[], object]] = []  # told whenever scores have changed
        self.claims = Claims(folder)
        self._shuffle = self.reviewer  # a change of name leaves the order alone
        self._written: set[str] = set()
        self.reports = Refresher(folder)
        self.reload()

    def __repr__(self) -> str:
        waiting = sum(len(each.awaits_review) for each in self.scores() if each.counts)
        return f"<Review of {self.folder}: {len(self._scores):,} learners, {waiting:,} steps await review>"

    def reload(self) -> None:
        """Takes in a new run of `labkit grade`, a change to course.toml and other reviewers' marks."""
        term = Term.load(self.folder)
        self._marks = Marks.load(self.folder)
        self._scores = _by_key(term.scores(self._marks))
        self._comparison = Comparison.load(self.folder)
        self._tell_listeners()

    def catch_up(self) -> None:
        """Takes in the marks that have appeared in the folder, which is quick enough for every click."""
        if learners := self._marks.read_new(self.folder) & self._scores.keys():
            for learner in learners:
                self._rescore(learner)
            self.reports.request()
            self._tell_listeners()

    def scores(self) -> list[Score]:
        """The score of every file, whether it counts or not."""
        return [each for theirs in self._scores.values() for each in theirs]

    def work(self, learner: str) -> list[Work]:
        """Every step of the learner with this key."""
        counted = (each for each in self._scores.get(learner, ()) if each.counts)
        return [self._work(each, step) for each in counted for step in each.steps]

    def written_steps(self) -> dict[str, str]:
        """The title of each step that somebody answered in writing, by its number."""
        steps = (scored.step for each in self.scores() if each.counts for scored in each.steps if scored.is_written)
        return dict(sorted({step.number: step.title for step in steps}.items()))

    def answers(self, step: str) -> list[Work]:
        """The written answers to a step, in an order of this reviewer's own that grading again does not change.

        With an order each, reviewers seldom meet even while a synced folder lags.
        """
        answers = [
            self._work(each, scored)
            for each in self.scores()
            if each.counts
            for scored in each.steps
            if scored.step.number == step and scored.is_written
        ]
        return sorted(
            answers, key=lambda work: hashlib.sha256(f"{self._shuffle!a} {step} {work.learner!a}".encode()).digest()
        )

    def similar(self, work: Work) -> list[Pair]:
        """The pairs in which this answer or the code matches, in any of the learner's files for the unit.

        The learner's is each pair's first side. Those in which this very answer matches come first.
        """
        term = self._scores[work.learner][0].term
        files = (each.result for each in term.scores(self._marks, of=term.people.of(work.result)))
        pairs = [pair for file in files if file.unit == work.result.unit for pair in self._comparison.pairs_of(file.id)]
        here = [pair for pair in pairs if work.step in pair.steps and pair.sides[0].result == work.result.id]
        return here + [pair for pair in pairs if pair.steps & {work.step, ""} and pair not in here]

    def code(self, work: Work) -> str:
        """The cells that the learner changed or added. Empty if the folder does not have the file."""
        return self._comparison.code.get(work.result.id, "")

    def mark(self, work: Work, met: Collection[str], comment: str = "") -> None:
        """Marks an answer that meets the rubric's lines in `met`. An override of it stays, and still counts.

        Like every change, it raises `LabkitError` if another reviewer has changed the step since `work` was fetched.
        """
        rubric = {line: line in met for line in work.rubric}
        if unknown := set(met) - set(rubric):
            raise LabkitError(f"The rubric of step {work.step} has no line {unknown.pop()!r}.")
        self._save(work, share=sum(rubric.values()) / len(rubric), comment=comment, rubric=rubric)

    def override(self, work: Work, points: float, reason: str) -> None:
        """Sets a step's points, for a reason that the learner reads.

        Raises `LabkitError` if the reason is empty, or the points are outside what the step is worth.
        """
        most = work.scored.max_points
        if not 0 <= points <= most:
            raise LabkitError(f"Step {work.step} is worth from 0 to {figure(most)} points.")
        if not reason.strip():
            raise LabkitError("Give a reason. The learner reads it on the feedback page.")
        self._save(work, share=points / most if most else 0, comment=reason, rubric={})

    def clear(self, work: Work) -> None:
        """Removes the step's override, so that the rubric's mark or the automatic score counts again."""
        self._remove(work, work.override)

    def unmark(self, work: Work) -> None:
        """Removes the answer's mark by the rubric, so that it awaits review again."""
        self._remove(work, next((entry.mark for entry in work.standing if not entry.mark.is_override), None))

    def _work(self, score: Score, scored: StepScore) -> Work:
        keys = score.term.keys_of(score.result)
        return Work(score.result, scored, keys, self._marks.joint_history(keys, scored.step.number))

    def _save(self, work: Work, *, share: float, comment: str, rubric: dict[str, bool]) -> None:
        if len(comment) > MAX_COMMENT:
            raise LabkitError(f"A comment has at most {MAX_COMMENT:,} characters.")
        mark = Mark(
            course=work.result.course,
            learner=work.learner,
            step=work.step,
            work=work.digest,
            share=share,
            comment=comment.strip(),
            rubric=rubric,
            time=time.time(),
        )
        self._write(work, mark)

    def _remove(self, work: Work, mark: Mark | None) -> None:
        if mark:
            self._write(work, replace(mark, time=time.time()), removed=True)

    def _write(self, work: Work, mark: Mark, *, removed: bool = False) -> None:
        self.catch_up()
        seen = self._written | {entry.id for entry in work.history}
        history = self._marks.joint_history(work.keys, work.step)
        if unseen := [entry for entry in history if entry.id not in seen]:
            raise LabkitError(
                f"{unseen[-1].reviewer or 'Another reviewer'} changed this score after you opened it, so yours is "
                "not saved. Look at theirs. To replace it, give yours again."
            )
        self._written.add(self._marks.save(self.folder, mark, self.reviewer, history, removed=removed))
        self.catch_up()

    def _rescore(self, learner: str) -> None:
        """A mark can change which of a person's files counts, and those may lie under several keys."""
        for term, person in {(each.term, each.person) for each in self._scores[learner]}:  # Moodle gives ids twice
            for key, scores in _by_key(term.scores(self._marks, of=person)).items():
                others = [each for each in self._scores[key] if each.person is not person]
                self._scores[key] = sorted([*others, *scores], key=lambda each: each.result.unit or 0)

    def _tell_listeners(self) -> None:
        for listener in self.listeners:
            listener()


def _by_key(scores: list[Score]) -> dict[str, list[Score]]:
    by_key = defaultdict(list)
    for each in scores:
        by_key[each.result.learner.key].append(each)
    return dict(by_key)


def _login() -> str:
    try:
        user = os.environ.get("JUPYTERHUB_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "reviewer"
    return f"{user}@{platform.node().partition('.')[0]}"
