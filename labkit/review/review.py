"""A grading folder under review. Each change is on disk when its method returns."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from labkit.course import find_unit, policy
from labkit.errors import LabkitError
from labkit.grading.marks import Mark, Marks, work_of
from labkit.grading.results import Result, load_results
from labkit.grading.scores import Score, StepScore, figure, score
from labkit.review.refresh import Refresher

MAX_COMMENT = 20_000
# For a step that is a written answer only because the learner worked on a real instance.
GENERAL_RUBRIC = ("The answer shows that the step was done.",)


@dataclass(frozen=True)
class Work:
    """One learner's work on one step, in the file that counts."""

    result: Result
    scored: StepScore

    @property
    def step(self) -> str:
        return self.scored.step.number

    @property
    def rubric(self) -> tuple[str, ...]:
        return find_unit(self.result.unit or 0).step(self.step).rubric or GENERAL_RUBRIC


class Review:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.reports = Refresher(folder)
        self.reload()

    def __repr__(self) -> str:
        waiting = sum(len(each.awaits_review) for each in self.scores() if each.counts)
        return f"<Review of {self.folder}: {len(self._scores):,} learners, {waiting:,} steps await review>"

    def reload(self) -> None:
        """Takes in a new run of `labkit grade`, a change to course.toml and other reviewers' marks."""
        results = load_results(self.folder)
        self._policy, self._marks = policy.load(self.folder), Marks.load(self.folder)
        scores = defaultdict(list)
        for each in score(results, self._policy, self._marks):
            scores[each.result.learner.key].append(each)
        self._scores: dict[str, list[Score]] = dict(scores)

    def scores(self) -> list[Score]:
        return [each for theirs in self._scores.values() for each in theirs]

    def work(self, learner: str) -> list[Work]:
        """Every step of the learner with this key."""
        return [Work(each.result, step) for each in self._scores.get(learner, ()) if each.counts for step in each.steps]

    def written_steps(self) -> dict[str, str]:
        """The title of each step that somebody answered in writing, by its number."""
        steps = (scored.step for each in self.scores() if each.counts for scored in each.steps if scored.is_written)
        return dict(sorted({step.number: step.title for step in steps}.items()))

    def answers(self, step: str) -> list[Work]:
        """Shuffled anew for each step, and in the same order however often the class is graded."""
        answers = [
            Work(each.result, scored)
            for each in self.scores()
            if each.counts
            for scored in each.steps
            if scored.step.number == step and scored.is_written
        ]
        return sorted(answers, key=lambda work: hashlib.sha256(f"{step} {work.result.learner.key}".encode()).digest())

    def mark(self, work: Work, met: Collection[str], comment: str = "") -> None:
        """`met` holds the lines of the rubric that the answer meets."""
        rubric = {line: line in met for line in work.rubric}
        if unknown := set(met) - set(rubric):
            raise LabkitError(f"The rubric of step {work.step} has no line {unknown.pop()!r}.")
        self._save(work, sum(rubric.values()) / len(rubric), comment, rubric)

    def override(self, work: Work, points: float, reason: str) -> None:
        most = work.scored.max_points
        if not 0 <= points <= most:
            raise LabkitError(f"Step {work.step} is worth from 0 to {figure(most)} points.")
        if not reason.strip():
            raise LabkitError("Give a reason. The learner reads it on the feedback page.")
        self._save(work, points / most if most else 0, reason, {})

    def clear(self, work: Work) -> None:
        """Removes the step's mark or override."""
        self._marks.remove(self.folder, work.result.learner.key, work.step)
        self._changed(work.result.learner.key)

    def _save(self, work: Work, share: float, comment: str, rubric: dict[str, bool]) -> None:
        if len(comment) > MAX_COMMENT:
            raise LabkitError(f"A comment has at most {MAX_COMMENT:,} characters.")
        learner, seen = work.result.learner.key, work_of(work.scored.step.verdict)
        self._marks.save(self.folder, Mark(learner, work.step, seen, share, comment.strip(), rubric))
        self._changed(learner)

    def _changed(self, learner: str) -> None:
        before = self._scores[learner]
        # Among this learner's files alone, a namesake's waiver could be taken for theirs.
        own = replace(self._policy, waivers=(before[0].result.learner.name,) if before[0].waived else ())
        self._scores[learner] = score((each.result for each in before), own, self._marks)
        self.reports.request()
