"""How a class did on each unit and over all: pass rates, spread of scores and commonest mistakes. It names nobody."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from labkit.checks.verdict import Status, Verdict
from labkit.grading.gradebook.scores import Score, StepScore
from labkit.grading.gradebook.totals import Total

BANDS = 10


@dataclass(frozen=True)
class StepInsight:
    number: str
    title: str
    outcomes: Counter[str]  # learners, by `_outcome`

    @property
    def pass_rate(self) -> int:
        """In percent, to the nearest. Only nobody is 0, and only everybody 100."""
        passed, learners = self.outcomes[Status.PASSED], self.outcomes.total()
        percent = int(100 * passed / learners + 0.5)
        return min(max(percent, 1), 99) if 0 < passed < learners else percent


@dataclass(frozen=True)
class Mistake:
    steps: list[str]  # in which it was made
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

    @property
    def hardest(self) -> StepInsight | None:
        """The step that the fewest passed, of those that some failed and that await no review."""
        settled = (step for step in self.steps if not step.outcomes[Status.ATTESTED] and step.pass_rate < 100)
        return min(settled, key=lambda step: step.pass_rate, default=None)


@dataclass(frozen=True)
class TermInsight:
    people: int
    complete: int  # people with a score in every unit
    median: float
    max_points: float
    bands: list[int]
    mistakes: list[Mistake]  # those that were made in several units


def insight(scores: Iterable[Score]) -> list[UnitInsight]:
    """How the class did on each unit, by the files that count, so that each learner appears once a unit."""
    by_unit = defaultdict(list)
    for each in scores:
        if each.counts:
            by_unit[each.result.unit or 0].append(each)
    return [_unit(number, counted) for number, counted in sorted(by_unit.items())]


def across_units(totals: list[Total], units: list[UnitInsight]) -> TermInsight:
    """How the class did over all of these units."""
    most = sum(unit.max_points for unit in units)
    points = [each.points for each in totals if each.points is not None] or [0]
    mistakes = _commonest([score for each in totals for score in each.by_unit.values()])
    return TermInsight(
        people=len(totals),
        complete=sum(len(each.by_unit) == len(units) for each in totals),
        median=round(statistics.median(points), 2),
        max_points=most,
        bands=_bands((each, most) for each in points),
        mistakes=[each for each in mistakes if len({step.partition(".")[0] for step in each.steps}) > 1],
    )


def _unit(number: int, scores: list[Score]) -> UnitInsight:
    steps: dict[str, StepInsight] = {}
    for scored in (scored for each in scores for scored in each.steps):
        step = scored.step
        if step.number not in steps:
            steps[step.number] = StepInsight(step.number, step.title, Counter())
        steps[step.number].outcomes[_outcome(scored)] += 1
    return UnitInsight(
        number,
        scores[0].result.unit_title,
        learners=len(scores),
        awaiting_review=sum(bool(each.awaits_review) for each in scores),
        late=sum(each.late for each in scores),
        median=round(statistics.median(each.points or 0 for each in scores), 2),
        max_points=scores[0].max_points or 0,
        bands=_bands((each.points or 0, each.max_points or 0) for each in scores),
        steps=list(steps.values()),
        mistakes=_commonest(scores),
    )


def _commonest(scores: list[Score]) -> list[Mistake]:
    """Each mistake once, with each learner once, however many steps it spoilt."""
    steps = defaultdict(set)
    people = defaultdict(set)
    for each in scores:
        for scored in each.steps:
            for name in _mistakes(scored):
                steps[name].add(scored.step.number)
                people[name].add(each.person)
    mistakes = (Mistake(sorted(steps[name], key=_by_number), name, len(people[name])) for name in steps)
    return sorted(mistakes, key=lambda each: (-each.learners, each.steps, each.name))


def _by_number(step: str) -> list[str]:
    """Puts 2.9 before 2.10, and that before 10.1."""
    return [part.zfill(3) for part in step.split(".")]


def _bands(scores: Iterable[tuple[float, float]]) -> list[int]:
    bands = Counter(min(int(round(BANDS * points / (most or 1), 6)), BANDS - 1) for points, most in scores)
    return [bands[band] for band in range(BANDS)]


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
