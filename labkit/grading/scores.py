"""From what grading found to points: each step's, each file's, and which of a learner's files counts."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from labkit.checks.verdict import Status
from labkit.grading.results import Outcome, Result, StepResult

SUPERSEDED = "superseded"


@dataclass(frozen=True)
class StepScore:
    step: StepResult
    points: float
    max_points: float
    pending: float  # awaiting review


@dataclass(frozen=True)
class Score:
    result: Result
    steps: list[StepScore]
    superseded_by: str = ""  # the learner's other file for this unit, which counts instead

    @property
    def counts(self) -> bool:
        return self.result.outcome == Outcome.GRADED and not self.superseded_by

    @property
    def status(self) -> str:
        return SUPERSEDED if self.superseded_by else self.result.outcome

    @property
    def points(self) -> float | None:
        """None after a fault of the grader's, which must never read as a zero."""
        return None if self.result.outcome == Outcome.GRADER_ERROR else _total(step.points for step in self.steps)

    @property
    def max_points(self) -> float | None:
        return _total(step.max_points for step in self.steps) if self.steps else None

    @property
    def pending(self) -> float:
        return _total(step.pending for step in self.steps)

    @property
    def notes(self) -> list[str]:
        superseded = [f"This unit was handed in more than once; {self.superseded_by} counts."]
        return (superseded if self.superseded_by else []) + self.result.notes


def score(results: Iterable[Result]) -> list[Score]:
    """In the order given. Of a learner's files for one unit the best counts, with pending points as if earned."""
    scores = [Score(result, [_score_step(step) for step in result.steps]) for result in results]
    rivals = defaultdict(list)
    for each in scores:
        if each.counts:
            rivals[each.result.learner.key, each.result.unit].append(each)
    losers: dict[str, str] = {}
    for files in rivals.values():
        best = max(files, key=lambda each: ((each.points or 0) + each.pending, not each.result.late, each.result.file))
        losers |= {each.result.id: best.result.file for each in files if each is not best}
    return [replace(each, superseded_by=losers.get(each.result.id, "")) for each in scores]


def figure(points: float | None) -> str:
    """Points as they are written everywhere: 12, 7.5, or nothing."""
    return "" if points is None else f"{points:g}"


def _score_step(step: StepResult) -> StepScore:
    pending = step.points if step.verdict.status == Status.ATTESTED else 0
    return StepScore(step, round(step.points * step.verdict.share, 2), step.points, pending)


def _total(points: Iterable[float]) -> float:
    return round(sum(points), 2)
