"""From verdicts to points. The cards, the grader and the gradebook all count here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from labkit.checks.verdict import Status, Verdict
from labkit.course.unit import Unit


@dataclass(frozen=True)
class Points:
    """Those of a step or of several. None is rounded."""

    most: float
    earned: float
    pending: float  # they await review

    @property
    def hoped_for(self) -> float:
        """With those that await review taken as earned. Of two attempts, the one with more counts."""
        return self.earned + self.pending


def step_points(most: float, verdict: Verdict, marked_share: float | None = None) -> Points:
    """What a step earns. The share that a reviewer gave, if any, stands in place of the verdict's."""
    if marked_share is not None:
        return Points(most, earned=most * marked_share, pending=0)
    return Points(most, earned=most * verdict.share, pending=most if verdict.status is Status.ATTESTED else 0)


def total(points: Iterable[Points]) -> Points:
    steps = list(points)
    return Points(
        most=sum(step.most for step in steps),
        earned=sum(step.earned for step in steps),
        pending=sum(step.pending for step in steps),
    )


def unit_points(unit: Unit, verdicts: Mapping[str, Verdict]) -> Points:
    """What a unit earns before any review, given every step's verdict."""
    return total(step_points(step.points, verdicts[step.number]) for step in unit.steps)


def figure(points: float | None) -> str:
    """Points as they are written everywhere: 12, 7.5, 3.33, or nothing."""
    return "" if points is None else f"{round(points, 2):.10g}"
