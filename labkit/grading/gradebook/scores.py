"""From what grading found, the reviewers' marks and course.toml to points, and which of a learner's files counts."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from labkit.checks.verdict import Status
from labkit.course.points import Points, figure, step_points, total
from labkit.course.policy import FILE_NAME, Policy, spellings
from labkit.errors import LabkitError
from labkit.grading.gradebook.marks import Disputed, Mark, Marks
from labkit.grading.gradebook.records import Learner, Outcome, Result, StepResult
from labkit.grading.gradebook.results import load_policy, load_results

SUPERSEDED = "superseded"
ANSWER = "answer: "  # begins the names of the facts that the learner wrote


@dataclass(frozen=True)
class StepScore:
    """One step of a result, with its worth by course.toml and the reviewers' word on it."""

    step: StepResult
    max_points: float
    mark: Mark | None = None
    outdated: Mark | None = None  # given before the work changed, so it does not count

    @property
    def exact(self) -> Points:
        return step_points(self.max_points, self.step.verdict, self.mark.share if self.mark else None)

    @property
    def points(self) -> float:
        return round(self.exact.earned, 2)

    @property
    def is_written(self) -> bool:
        return self.step.verdict.status is Status.ATTESTED

    @property
    def answer(self) -> dict[str, str]:
        facts = self.step.verdict.facts
        return {name.removeprefix(ANSWER): text for name, text in facts.items() if name.startswith(ANSWER)}

    @property
    def beside_answer(self) -> dict[str, str]:
        """What the learner's workspace shows beside a written answer."""
        return {name: text for name, text in self.step.verdict.facts.items() if not name.startswith(ANSWER)}

    @property
    def pending(self) -> float:
        """The points that await review."""
        return self.exact.pending

    @property
    def flag(self) -> str:
        if not self.outdated:
            return ""
        if isinstance(self.outdated, Disputed):
            return f"Step {self.step.number} has marks that disagree, and awaits review."
        if self.outdated.is_override:
            return f"The result of step {self.step.number} has changed since it was overridden."
        return f"The answer to step {self.step.number} has changed since it was marked."

    @property
    def message(self) -> str:
        if self.mark is None:
            return f"{self.flag} {self.step.verdict.message}".strip()
        if self.mark.is_override:
            return f"Overridden: {self.mark.comment}"
        missed = (f"Not met: {line}" for line, met in self.mark.rubric.items() if not met)
        return " ".join(["Marked.", *missed, self.mark.comment]).strip()


@dataclass(frozen=True)
class Score:
    """A result with its points."""

    result: Result
    steps: list[StepScore]
    late: bool = False
    penalty_percent: float = 0
    waived: bool = False
    superseded_by: str = ""  # the learner's other file for this unit, which counts instead

    @property
    def counts(self) -> bool:
        return self.result.outcome == Outcome.GRADED and not self.superseded_by

    @property
    def status(self) -> str:
        return SUPERSEDED if self.superseded_by else self.result.outcome

    @cached_property
    def exact(self) -> Points:
        """The points before any late penalty, not rounded."""
        return total(step.exact for step in self.steps)

    @property
    def points(self) -> float | None:
        """The score after any penalty. None for a file that awaits grading or only practises, which is no zero."""
        if self.result.awaits_grading or self.result.outcome == Outcome.NO_SUBMISSION:
            return None
        return round(self.after_penalty(self.exact.earned), 2)

    @property
    def share(self) -> float | None:
        """The part of the maximum that is earned after any penalty, not rounded. None if there is no maximum."""
        return self.after_penalty(self.exact.earned) / self.exact.most if self.exact.most else None

    @property
    def max_points(self) -> float | None:
        return round(self.exact.most, 2) if self.steps else None

    @property
    def pending(self) -> float:
        return round(self.exact.pending, 2)

    @property
    def awaits_review(self) -> list[str]:
        """The numbers of the steps that a reviewer has yet to look at."""
        return [each.step.number for each in self.steps if each.pending or each.outdated]

    @property
    def notes(self) -> list[str]:
        notes = [self._lateness] if self.late else []
        if self.superseded_by:
            other = "another version of this file" if self.superseded_by == self.result.file else self.superseded_by
            notes.append(f"This unit was handed in more than once; {other} counts.")
        else:
            notes += [step.flag for step in self.steps if step.outdated]
        return notes + self.result.notes

    @property
    def _lateness(self) -> str:
        if self.penalty_percent and self.steps:
            earned = figure(self.exact.earned)
            return f"Handed in late: {self.penalty_percent:g}% is taken off the {earned} points earned."
        return "Handed in late; the penalty is waived." if self.waived else "Handed in late."

    def after_penalty(self, points: float) -> float:
        return points * (1 - self.penalty_percent / 100)


def score_folder(out: Path) -> list[Score]:
    return score(load_results(out), load_policy(out), Marks.load(out))


def score(results: Iterable[Result], policy: Policy | None = None, marks: Marks | None = None) -> list[Score]:
    """A score for each result, in order. A learner's best file for a unit counts, with pending points as if earned."""
    results = list(results)
    policy = policy or Policy()
    marks = marks or Marks()
    waived = set(waivers(policy, results).values())
    scores = [_score(result, policy, marks, waived=result.learner.key in waived) for result in results]
    ranked = sorted((each for each in scores if each.counts), key=_rank)
    best = {(each.result.learner.key, each.result.unit): each for each in ranked}
    for place, each in enumerate(scores):
        if each.counts and (winner := best[each.result.learner.key, each.result.unit]) is not each:
            scores[place] = replace(each, superseded_by=winner.result.file)
    return scores


def waivers(policy: Policy, results: Iterable[Result]) -> dict[str, str]:
    """The key of the learner whom each waiver names. One that names nobody here is left out."""
    if not policy.waivers:
        return {}
    named: dict[str, set[Learner]] = defaultdict(set)
    for learner in {result.learner for result in results}:
        for spelling in spellings(learner.name) | spellings(learner.lms_id):
            named[spelling].add(learner)
    found = {}
    for waiver in policy.waivers:
        learners = set().union(*(named[spelling] for spelling in spellings(waiver)))
        learners = {learner for learner in learners if learner.name == waiver} or learners
        if len({learner.key for learner in learners}) > 1:
            choices = " or ".join(sorted(learner.lms_id or learner.name for learner in learners))
            file = policy.path or FILE_NAME
            raise LabkitError(f"{file}: in `late.waivers`, {waiver!r} names several learners. Write {choices}.")
        if learners:
            found[waiver] = learners.pop().key
    return found


def learner_label(learner: Learner) -> str:
    """A learner's name with any LMS id, which tells namesakes apart."""
    return f"{learner.name} ({learner.lms_id})" if learner.lms_id else learner.name


def _score(result: Result, policy: Policy, marks: Marks, *, waived: bool) -> Score:
    steps = []
    for step in result.steps:
        marked = marks.find(result, step)
        max_points = policy.points.get(step.number, step.points)
        steps.append(StepScore(step, max_points, mark=marked.mark, outdated=marked.outdated))
    late = result.late or (result.learner.key, result.unit) in marks.late
    penalty = policy.penalty_percent if late and not waived else 0
    return Score(result, steps, late=late, penalty_percent=penalty, waived=waived)


def _rank(each: Score) -> tuple[float, float, bool, str, str]:
    """Of two files that could reach the same score, the one that has earned more of it already comes higher."""
    hoped_for = round(each.after_penalty(each.exact.hoped_for), 6)
    earned = round(each.after_penalty(each.exact.earned), 6)
    return hoped_for, earned, not each.late, each.result.file, each.result.id
