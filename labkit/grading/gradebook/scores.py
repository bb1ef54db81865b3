"""From what grading found, the reviewers' marks and course.toml to points, and which of a learner's files counts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from labkit.checks.verdict import Status
from labkit.course.points import Points, figure, step_points, total
from labkit.course.policy import FILE_NAME, Extension, Policy
from labkit.errors import LabkitError
from labkit.grading.gradebook.lateness import Lateness, lateness
from labkit.grading.gradebook.marks import Disputed, Mark, Marks
from labkit.grading.gradebook.people import People, Person, load_roster
from labkit.grading.gradebook.records import Learner, Outcome, Result, StepResult
from labkit.grading.gradebook.results import load_policy, load_results
from labkit.lms import canvas
from labkit.lms.records import GradebookRow
from labkit.lms.times import NEVER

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
    term: "Term" = field(compare=False, repr=False)
    lateness: Lateness
    penalty_percent: float
    superseded_by: str = ""  # the learner's other file for this unit, which counts instead

    @property
    def late(self) -> bool:
        return self.lateness.days > 0

    @property
    def person(self) -> Person:
        return self.term.people.of(self.result)

    @property
    def counts(self) -> bool:
        return self.result.outcome == Outcome.GRADED and not self.superseded_by

    @property
    def is_stray(self) -> bool:
        """Whether it is one unit's notebook, and came in another unit's assignment."""
        return bool(self.result.unit and self.result.hand_in.among)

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
        notes = [self._note_on_lateness] if self.late else []
        if self.is_stray:
            notes.append(f"This unit's notebook was handed in to unit {self.result.hand_in.among}'s assignment.")
        if self.superseded_by:
            other = "another version of this file" if self.superseded_by == self.result.file else self.superseded_by
            notes.append(f"This unit was handed in more than once; {other} counts.")
        else:
            notes += [step.flag for step in self.steps if step.outdated]
        return notes + self.result.notes

    @property
    def _note_on_lateness(self) -> str:
        days = self.lateness.days
        late = f"Handed in {days} day{'s' if days > 1 else ''} late" if self.lateness.is_counted else "Handed in late"
        if self.penalty_percent and self.steps:
            return f"{late}: {self.penalty_percent:g}% is taken off the {figure(self.exact.earned)} points earned."
        return f"{late}; the penalty is waived." if self.lateness.waived else f"{late}."

    def after_penalty(self, points: float) -> float:
        return points * (1 - self.penalty_percent / 100)


class Term:
    """Results, with whose they are and what course.toml allows each person. With marks, they give scores."""

    def __init__(self, results: Iterable[Result], policy: Policy, roster: Sequence[GradebookRow] = ()) -> None:
        """Raises `LabkitError` if a waiver or an extension names several people."""
        self.results = list(results)
        self.policy = policy
        self.people = People(self.results, roster)
        self.unused: dict[str, list[int]] = defaultdict(list)  # the entries of each setting that name nobody, from 1
        self._waived = set(self._named("late.waivers", policy.waivers))
        self._extensions: dict[tuple[Person | None, int | None], list[Extension]] = defaultdict(list)
        extended = self._named("late.extensions", [each.learner for each in policy.extensions])
        for person, extension in zip(extended, policy.extensions, strict=True):
            self._extensions[person, extension.unit].append(extension)
        self._results_of = defaultdict(list)
        for result in self.results:
            self._results_of[self.people.of(result)].append(result)

    @classmethod
    def load(cls, out: Path) -> Self:
        return cls(load_results(out), load_policy(out), load_roster(out))

    def scores(self, marks: Marks, of: Person | None = None) -> list[Score]:
        """A score for each result in order, or for each of one person's. One file counts for a person and a unit."""
        scores = [self._score(result, marks) for result in (self._results_of[of] if of else self.results)]
        rivals = defaultdict(list)
        for each in scores:
            if each.counts:
                rivals[each.person, each.result.unit].append(each)
        if self.policy.latest_counts:
            rivals.update({key: _latest(files) for key, files in rivals.items()})
        winners = {key: max(files, key=_rank) for key, files in rivals.items()}
        for place, each in enumerate(scores):
            if each.counts and (winner := winners[each.person, each.result.unit]) is not each:
                scores[place] = replace(each, superseded_by=winner.result.file)
        return scores

    def keys_of(self, result: Result) -> frozenset[str]:
        """The keys under which its person's work on its unit is marked."""
        theirs = self._results_of[self.people.of(result)]
        return frozenset(each.learner.key for each in theirs if each.unit == result.unit)

    def _named(self, setting: str, names: Iterable[str]) -> list[Person | None]:
        try:
            found = [self.people.named(name) for name in names]
        except LabkitError as error:
            raise LabkitError(f"{self.policy.path or FILE_NAME}: in `{setting}`, {error}") from None
        self.unused[setting] = [place for place, person in enumerate(found, 1) if person is None]
        return found

    def _score(self, result: Result, marks: Marks) -> Score:
        person = self.people.of(result)
        learner = result.learner
        keys = self.keys_of(result)
        steps = []
        for step in result.steps:
            marked = marks.find(result, step, keys)
            max_points = self.policy.points.get(step.number, step.points)
            steps.append(StepScore(step, max_points, mark=marked.mark, outdated=marked.outdated))
        late = lateness(result, self.policy, self._extensions[person, result.unit], waived=person in self._waived)
        if not learner.lms and learner.name != (name := self.people.label(person)):  # a path is a poor name
            result = replace(result, learner=replace(learner, name=name, known_as=learner.key))
        return Score(result, steps, self, late, late.penalty_percent(self.policy))


def score_folder(out: Path) -> list[Score]:
    return Term.load(out).scores(Marks.load(out))


def score(results: Iterable[Result], policy: Policy | None = None, marks: Marks | None = None) -> list[Score]:
    """A score for each result, in order, where there is no grading folder."""
    return Term(results, policy or Policy()).scores(marks or Marks())


def learner_label(learner: Learner) -> str:
    """A learner's name with any LMS id, which tells namesakes apart."""
    return f"{learner.name} ({learner.lms_id})" if learner.lms_id else learner.name


def _latest(files: list[Score]) -> list[Score]:
    """Those that were handed in last. A notebook that strayed into another unit's assignment displaces no better."""
    strays = [each for each in files if each.result.hand_in.among]
    return _by_the_clock([each for each in files if not each.result.hand_in.among]) + strays


def _by_the_clock(files: list[Score]) -> list[Score]:
    """The last, by the best clock that all of them have. With none, they all are."""
    clocks: list[Callable[[Result], float | None]] = [_time, _attachment, _first_date]
    for clock in clocks:
        if all(times := [clock(each.result) or 0 for each in files]):
            return [each for each, time in zip(files, times, strict=True) if time == max(times)]
    return files


def _time(result: Result) -> float | None:
    time = result.hand_in.time
    return time.timestamp() if time and result.learner.lms != "moodle" else None  # whose files may share a worksheet's


def _attachment(result: Result) -> float | None:
    upload = canvas.parse(result.lms_prefix) if result.learner.lms == "canvas" else None
    return int(canvas.attachment_of(upload) or 0) if upload else None


def _first_date(result: Result) -> float | None:
    return (result.hand_in.dates[0] - NEVER).total_seconds() if result.hand_in.dates else None


def _rank(each: Score) -> tuple[float, float, bool, str, str]:
    """Pending points count as earned. Of two files that could reach one score, the one that has more of it wins."""
    hoped_for = round(each.after_penalty(each.exact.hoped_for), 6)
    earned = round(each.after_penalty(each.exact.earned), 6)
    return hoped_for, earned, not each.late, each.result.file, each.result.id
