"""How a class did on each unit: pass rates, the spread of scores, and the commonest mistakes. It names nobody."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from labkit.checks.verdict import Status, Verdict
from labkit.grading.gradebook.scores import Score, StepScore

BANDS = 10


@dataclass(frozen=True)
class StepInsight:
    number: str
    title: str
    outcomes: Counter[str]  # learners, by `_outcome`


@dataclass(frozen=True)
class Mistake:
    step: str
    name: str
    learners: int


@dataclass(frozen=True)
class UnitInsight:
    number: int
    title: str
    learners: int
    awaiting_review: int
    late: int
    median: float
    max_points: float
    bands: list[int]  # learners in each tenth of the maximum; the last includes full marks
    steps: list[StepInsight]
    mistakes: list[Mistake]  # the commonest first


def insight(scores: Iterable[Score]) -> list[UnitInsight]:
    """How the class did on each unit, by the files that count, so that each learner appears once a unit."""
    by_unit = defaultdict(list)
    for each in scores:
        if each.counts:
            by_unit[each.result.unit or 0].append(each)
    return [_unit(number, counted) for number, counted in sorted(by_unit.items())]


def _unit(number: int, scores: list[Score]) -> UnitInsight:
    steps: dict[str, StepInsight] = {}
    mistakes: Counter[tuple[str, str]] = Counter()
    for scored in (scored for each in scores for scored in each.steps):
        step = scored.step
        if step.number not in steps:
            steps[step.number] = StepInsight(step.number, step.title, Counter())
        steps[step.number].outcomes[_outcome(scored)] += 1
        mistakes.update((step.number, name) for name in _mistakes(scored))
    bands = Counter(map(_band, scores))
    commonest = sorted(mistakes.items(), key=lambda item: (-item[1], item[0]))
    return UnitInsight(
        number,
        scores[0].result.unit_title,
        learners=len(scores),
        awaiting_review=sum(bool(each.awaits_review) for each in scores),
        late=sum(each.late for each in scores),
        median=round(statistics.median(each.points or 0 for each in scores), 2),
        max_points=scores[0].max_points or 0,
        bands=[bands[band] for band in range(BANDS)],
        steps=list(steps.values()),
        mistakes=[Mistake(step, name, learners) for (step, name), learners in commonest],
    )


def _band(score: Score) -> int:
    tenths = BANDS * (score.points or 0) / (score.max_points or 1)
    return min(int(round(tenths, 6)), BANDS - 1)


def _outcome(scored: StepScore) -> str:
    if scored.mark:
        return Status.PASSED if scored.mark.share == 1 else Status.FAILED
    return scored.step.verdict.status


def _mistakes(scored: StepScore) -> set[str]:
    if _outcome(scored) != Status.FAILED:
        return set()
    missed = {f"Not met: {line}" for line, met in scored.mark.rubric.items() if not met} if scored.mark else set()
    return missed | _diagnosed(scored.step.verdict)


def _diagnosed(verdict: Verdict) -> set[str]:
    return {verdict.mistake}.union(*map(_diagnosed, verdict.parts.values())) - {""}
