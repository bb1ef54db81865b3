"""The learner's handle on one attempt at a unit. Its verbs can be run twice, and they wait for blanks."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from polars.exceptions import PanicException

from labkit import faults
from labkit.checks.attempt import Attempt, written_answer
from labkit.checks.verdict import Status, Verdict, labkit_failed, plural, unknown
from labkit.client import Client
from labkit.course import Course, attempts, checklist, load_course, stories, suites
from labkit.course.judging import Judge, local_client, rehearse
from labkit.course.scenario import DEFAULT_SEED, Scenario
from labkit.course.unit import Evidence, Step, Unit
from labkit.errors import BuildFailed, LabkitError
from labkit.transforms import Transform
from labkit.widgets import advice
from labkit.widgets.cards import prepare_cards, step_card, unit_summary
from labkit.widgets.view import View, is_being_graded, outdate_panels, someone_is_watching
from labkit.workspace import Workspace
from labkit.workspace.builds.logic.blanks import has_blank
from labkit.workspace.builds.records import Build
from labkit.workspace.datasets.frames import as_frame, as_pandas
from labkit.workspace.schedules.handle import Schedule

if TYPE_CHECKING:
    import pandas as pd

MAX_ANSWER_LENGTH = 20_000
# So that a card left from an earlier attempt checks the current one. Practice has a place of its own, so that
# practising closes no attempt that counts.
_newest: dict[tuple[str, int, bool], "Lab"] = {}  # by course, unit, and whether it is practice


def open_unit(
    number: int,
    seed: int = DEFAULT_SEED,
    *,
    scale: int = 1,
    practice: bool = False,
    foundry: str | None = None,
    folder: str | None = None,
) -> "Lab":
    """Starts a new attempt from the unit's starting state, closes the one before, and returns the new one's `Lab`.

    `seed` chooses the feeds and `scale` multiplies their size. A `practice` attempt is never graded, and leaves the
    course map as it is. With `foundry` and `folder`, the cards read that instance instead. The course is the one
    that LABKIT_COURSE names, or the handout in the working folder, or else the built-in one. Raises `LabkitError` if
    it has no such unit.
    """
    if someone_is_watching():
        advice.follow_tracebacks()
    course = load_course()
    unit = course.unit(number)
    try:
        seed = int(os.environ.get("LABKIT_SEED") or seed)
    except (TypeError, ValueError):
        raise LabkitError("The seed is a whole number, such as 7.") from None
    if not isinstance(scale, int) or not 1 <= scale <= attempts.MAX_SCALE:
        raise LabkitError(f"The scale is a whole number from 1 to {attempts.MAX_SCALE:,}.")
    unit.require_data(Scenario(seed, scale))
    remote = None
    if (foundry or folder) and not is_being_graded():
        from labkit.client.remote import connect

        remote = connect(foundry, folder)
    place = (course.name, number, bool(practice))
    if place in _newest:
        _newest.pop(place).close()
        outdate_panels()
    with faults.labkits_own():
        lab = Lab(course, unit, Attempt(seed, scale), remote=remote, practice=bool(practice))
    _newest[place] = lab
    if someone_is_watching():  # load now what the first card needs, so that it is as quick as the rest
        prepare_cards()
        import_module("labkit.checks.diagnosis.value_causes")
        local_client(lab.workspace).resource("raw")
    print(f"Unit {number}, {unit.title}: a new attempt from the unit's starting state, with seed {seed}.")
    if remote:
        print(f"The cards read {folder} on {foundry}, and write nothing there.")
    if unit.video:
        print(f"Companion video: {unit.video}")
    return lab


class Lab:
    """One attempt at a unit, from `labkit.open_unit`. `workspace` is its platform.

    Its verbs can be run twice. While a `...` is left in what they are given, they say so and do nothing.
    """

    def __init__(
        self, course: Course, unit: Unit, attempt: Attempt, *, remote: Callable[[], Client] | None, practice: bool
    ) -> None:
        self._course = course
        self._unit = unit
        self._attempt = attempt
        self._remote = remote
        self._practice = practice
        self._scenario = Scenario.of(attempt)
        self._notebooks = Path.cwd()
        home = os.environ.get("LABKIT_HOME")
        self._is_temporary = not home
        if home:
            self._folder = attempts.next_attempt(Path(home).resolve(), unit, practice=practice)
        else:
            self._folder = Path(tempfile.mkdtemp(prefix="labkit-"))
        self._handout = attempts.handout_of(unit, self._scenario)
        self.workspace: Workspace = attempts.start(self._folder, unit, self._scenario, self._handout)
        self._first_heads = {name: self.workspace.head(name) for name in self._handout}
        if self._is_temporary:
            self.workspace.delete_afterwards(self._folder)
        self._record()

    def __repr__(self) -> str:
        return f"<Lab: unit {self._unit.number}, seed {self._attempt.seed}>"

    def close(self) -> None:
        """Ends the attempt. Its files are deleted, unless they are kept under LABKIT_HOME."""
        self.workspace.close()
        if self._is_temporary:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _record(self, **changes: Any) -> None:
        self._attempt = replace(self._attempt, **changes)
        attempts.save(self._folder, self._attempt)

    @cached_property
    def data(self) -> Path:
        """The folder with this seed's files."""
        with faults.labkits_own():
            attempts.write_files(self._folder / "data", attempts.files_of(self._unit, self._scenario))
        return self._folder / "data"

    def read(self, dataset: str) -> pl.DataFrame:
        """A dataset's current rows, in polars. Raises `LabkitError` if there is no such dataset."""
        return self.workspace.read(dataset)

    def scan(self, dataset: str) -> pl.LazyFrame:
        """A dataset's current rows, as a lazy frame. Raises `LabkitError` if there is no such dataset."""
        return self.workspace.scan(dataset)

    def pandas(self, dataset: str) -> "pd.DataFrame":
        """A dataset's current rows, in pandas. Raises `LabkitError` if there is no such dataset."""
        return as_pandas(self.read(dataset))

    def to_polars(self, frame: Any) -> pl.DataFrame:
        """A frame (eager, lazy or pandas) as a polars DataFrame. Raises `LabkitError` if it is not a frame."""
        return as_frame(frame).lazy().collect()

    def has(self, dataset: str) -> bool:
        """Whether the dataset has been written or built. If not, says so."""
        found = self.workspace.head(dataset) is not None
        if not found:
            print(f"Not started: {dataset} has no data yet.")
        return found

    def filled(self, *values: object) -> bool:
        """Whether no `...` is left in the values, nor in their code. If one is, says so."""
        blank = has_blank(values)
        if blank:
            print("Not started: replace each ... in this cell and in those that it builds on, then run them again.")
        return not blank

    def play(self, story: str) -> None:
        """Lets the next thing happen in the unit's world. Playing a story again changes nothing."""
        if not stories.play(self._unit, story, self.workspace, self._scenario):
            print(f"{story!r} has already happened in this attempt.")
        # Also when it had happened: Ctrl+C may have come between the story and this record.
        self._record(played=list(dict.fromkeys([*self._attempt.played, story])))

    def declare_grain(self, sentence: str, key: str | Iterable[str]) -> None:
        """Declares what one row stands for, and the columns that tell rows apart. The checks hold you to it."""
        self._record(grain="", key=[])
        if not self.filled(sentence, key):
            return
        columns = list(key) if isinstance(key, Iterable) and not isinstance(key, str) else [key]
        if not isinstance(sentence, str) or not columns or not all(isinstance(column, str) for column in columns):
            raise LabkitError('Give a sentence and column names: lab.declare_grain("One row per …", key=["id"]).')
        if isinstance(key, str) and "," in key:
            raise LabkitError(f"A key of several columns is a list: key={[name.strip() for name in key.split(',')]}.")
        self._record(grain=sentence[:MAX_ANSWER_LENGTH], key=list(dict.fromkeys(columns)))
        print(f"Grain: {sentence.rstrip('.')}. Key: {', '.join(self._attempt.key)}.")

    def declare(self, **facts: str) -> None:
        """Tells the checks what only you know, such as which of your tables drives the backbone."""
        kept = {name: value for name, value in self._attempt.declared.items() if name not in facts}
        self._record(declared=kept)
        if not self.filled(facts):
            return
        if odd := [name for name, value in facts.items() if not isinstance(value, str)]:
            raise LabkitError(f"{odd[0]} is declared as one name, in quotes.")
        self._record(declared=kept | facts)

    def attest(self, step: str, **answers: object) -> None:
        """Records a step's written answer, as in `lab.attest("2.6", why="…")`, in place of any earlier one."""
        number = self._unit.step(step).number
        given = {name: str(text).strip() for name, text in answers.items() if str(text).strip(" \n.…")}
        if sum(map(len, given.values())) > MAX_ANSWER_LENGTH:
            raise LabkitError(f"A written answer has at most {MAX_ANSWER_LENGTH:,} characters.")
        self._record(answers=self._attempt.answers | {number: given if self.filled(answers) else {}})

    def deploy(self, frame: Any, to: str) -> None:
        """Builds a frame (eager, lazy or pandas) into a dataset, as a SNAPSHOT, and prints the outcome."""
        if isinstance(frame, str):
            raise LabkitError(f"The DataFrame comes first, then the name: lab.deploy(frame, to={frame!r}).")
        if self.filled(frame, to):
            self._report(lambda: self.workspace.deploy(frame, to))
            self._note_library([to], is_pandas=type(frame).__module__.startswith("pandas"))

    def publish(self, transform: Transform, **options: Any) -> None:
        """Publishes a transform in place of whatever built the same outputs. Options are `Workspace.publish`'s."""
        if self.filled(transform, options):
            spec = self.workspace.publish(transform, **options)
            print(f"Published {spec.name}, which builds {', '.join(spec.outputs.values())}.")
            reads_pandas = any(re.search(r"\.(to_)?pandas\(", code) for _, _, code in spec.sources)
            self._note_library(spec.outputs.values(), is_pandas=transform.frames == "pandas" or reads_pandas)

    def publish_tests(self, step: str, tests: Iterable[Callable[..., object]]) -> None:
        """Freezes a list of test functions for a step's drill to run, in place of any earlier list."""
        number = self._unit.step(step).number
        if self.filled(tests):
            print(f"Published {plural(suites.publish(self.workspace, number, tests), 'test')} for step {number}.")

    def _note_library(self, outputs: Iterable[str], *, is_pandas: bool) -> None:
        """Lets advice speak the learner's library. The worked examples under scratch/ say nothing of that."""
        if not all(output.startswith("scratch/") for output in outputs):
            self._record(library="pandas" if is_pandas else "polars")

    def build(self, target: str, force: bool = False, **options: Any) -> None:
        """Builds what is stale of a dataset and its ancestors, and prints the outcome, even a failure.

        With `force` it builds them though they are not stale. Other options are `Workspace.build`'s.
        """
        if self.filled(target, force, options) and self._is_published(target):
            self._report(lambda: self.workspace.build(target, force, **options))

    def create_schedule(self, name: str, targets: str | Iterable[str], **options: Any) -> Schedule | None:
        """Makes a schedule, or a new version of the one with this name. Options are `Workspace.create_schedule`'s.

        Returns None, and says why, while a `...` is left or no transform is published for a target.
        """
        names = list(targets) if isinstance(targets, Iterable) and not isinstance(targets, str) else [targets]
        if self.filled(name, names, options) and all(map(self._is_published, names)):
            return self.workspace.create_schedule(name, names, **options)
        return None

    def _is_published(self, dataset: str) -> bool:
        if isinstance(dataset, Transform):
            outputs = ", ".join(repr(output.alias) for output in dataset.outputs.values())
            raise LabkitError(f"A target is a dataset, not a transform. {dataset.name} builds {outputs}.")
        published = self.workspace.published(dataset) is not None
        if not published:
            print(f"Not started: no transform is published with {dataset} as its Output.")
        return published

    def _report(self, build: Callable[[], Build | None]) -> None:
        try:
            print(build() or "Skipped: nothing is stale, so no build started.")
        except BuildFailed as failure:
            print(f"The build FAILED. {failure}")

    @property
    def _current(self) -> "Lab":
        return _newest[self._course.name, self._unit.number, self._practice]

    def step(self, number: str) -> View:
        """Checks a step, and returns its card. Raises `LabkitError` if the unit has no such step."""
        step = self._unit.step(number)
        if is_being_graded():
            return View(f"Step {step.number} is judged after the run: see the feedback page.")

        def check() -> Verdict:
            return self._current.verdicts([step.number])[step.number]

        return step_card(self._course, self._unit, step, check, self._notebooks, practice=self._practice)

    def summary(self) -> View:
        """Checks every step again, and returns a table of their statuses and points, with a button to hand in."""
        if is_being_graded():
            return View(f"{plural(len(self._unit.steps), 'step')} are judged after the run: see the feedback page.")
        return unit_summary(
            self._course, self._unit, lambda: self._current.verdicts(), self._notebooks, practice=self._practice
        )

    def verdicts(self, numbers: Iterable[str] | None = None) -> dict[str, Verdict]:
        """Runs the drills and checks of these steps, by default all. Returns each one's verdict."""
        client = self._remote() if self._remote else local_client(self.workspace)
        moved = (name for name, head in self._first_heads.items() if self.workspace.head(name) != head)
        handout = {name: self._handout[name] for name in moved}
        judge = Judge(self._unit, self._attempt, client, drills=self._folder / "drills", handout=handout)
        steps = self._unit.steps if numbers is None else map(self._unit.step, numbers)
        verdicts = {step.number: self._verdict(judge, step) for step in steps}
        if not self._practice:
            checklist.save(self._notebooks, self._course.name, verdicts)
        return verdicts

    def _verdict(self, judge: Judge, step: Step) -> Verdict:
        if self._remote and not step.portable and step.evidence is not Evidence.ATTESTED:
            written = written_answer(self._attempt, step.number)
            next_step = f'Say how you did it on Foundry: lab.attest("{step.number}", why="…").'
            needs_local = unknown("This step needs the local platform, so Foundry's API cannot show it.", next_step)
            return written if written.status is Status.ATTESTED else needs_local
        try:
            if step.drill:
                rehearse(self._unit, step, self.workspace, self._attempt, judge.drills)
            return judge.verdict(step)
        except (Exception, PanicException) as error:
            return labkit_failed(error)
