"""Grade one notebook: run it, then run the drills and the checks of each attempt that it made."""

import json
import traceback
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from nbformat import NotebookNode, from_dict

from labkit.checks.rows import own_rows
from labkit.checks.verdict import Status, Verdict
from labkit.course import Course, attempts
from labkit.course.notebooks import Stamp, stamp_of
from labkit.course.points import unit_points
from labkit.course.unit import Unit
from labkit.disk import read_files, write_files
from labkit.faults import Fault
from labkit.grading.gradebook.records import Outcome, Result, StepResult
from labkit.grading.intake import notebooks
from labkit.grading.run import data_folder, imports
from labkit.grading.run.folders import put_files, remove_tree
from labkit.grading.run.notebook_run import NotebookRun
from labkit.grading.run.sealed import Sealed
from labkit.grading.run.stages import Stage
from labkit.grading.run.tasks import Graded, Listener, Task, last_line
from labkit.grading.run.watch import Launcher, RunningStage

MAX_ATTEMPTS = 20
MAX_STARTS = 32
NAMES_IN_A_NOTE = 5
# Exit codes of a stage.
KILLED = -9
UNCAUGHT_EXCEPTION = 1
UNKNOWN_UNIT = "This notebook opens no unit of the course. Hand in the unit's own, with its `labkit.open_unit` cell."
ONLY_PRACTICE = (
    "This notebook opens units only with `practice=True`, and practice is never graded. "
    "If it is your work, take that out and hand it in again."
)

_starts: dict[tuple[str, int, int], dict[str, bytes]] = {}  # by course, unit and seed


def grade(task: Task, launcher: Launcher, root: Path, tell: Listener) -> Graded:
    """Grades in the folder `root`, and once more if the first try may have cost points through no fault of the work."""
    try:
        notebook = from_dict(notebooks.read_notebook(task.notebook, task.row.file))
    except notebooks.NotANotebook as error:
        return Graded([replace(task.row, outcome=Outcome.NOT_A_NOTEBOOK, notes=[str(error)])])
    try:
        course = task.course.load(root.parent) if isinstance(task.course, Sealed) else task.course
    except OSError as error:
        return _files_failed(task, error)
    number = notebooks.unit_of(notebook, course.numbers)
    if number is None:
        return Graded([replace(task.row, outcome=Outcome.UNKNOWN_UNIT, notes=[UNKNOWN_UNIT])])
    feeds = data_folder.paths(course, task.settings.seed) if notebooks.may_read_data_folder(notebook) else []
    notebooks.straighten_paths(notebook, {*task.beside, *feeds})
    unit = course.unit(number)
    task = replace(task, row=replace(task.row, unit=number, unit_title=unit.title))
    with suppress(Fault, OSError):
        return _Grading(task, course, unit, launcher, root, last_try=False).run(notebook, tell)
    remove_tree(root)
    try:
        return _Grading(task, course, unit, launcher, root, last_try=True).run(notebook, tell)
    except Fault as fault:
        return task.failed(str(fault), fault.log)
    except OSError as error:
        return _files_failed(task, error)


def _files_failed(task: Task, error: OSError) -> Graded:
    return task.failed(f"its own files failed ({error.strerror})", traceback.format_exc())


@dataclass(frozen=True)
class _Judged:
    """What came of one attempt."""

    unit: Unit
    verdicts: dict[str, Verdict]
    notes: list[str]

    @property
    def has_work(self) -> bool:
        return any(verdict.status is not Status.NOT_STARTED for verdict in self.verdicts.values())

    @property
    def is_done(self) -> bool:
        return all(verdict.is_done for verdict in self.verdicts.values())

    @property
    def rank(self) -> tuple[float, bool]:
        """Of two attempts at a unit, the one whose rank is higher counts."""
        return unit_points(self.unit, self.verdicts).hoped_for, self.has_work


class _Grading:
    """One try at grading a notebook. It raises `Fault` rather than give a score that a fault may have lowered."""

    def __init__(
        self, task: Task, course: Course, unit: Unit, launcher: Launcher, root: Path, *, last_try: bool
    ) -> None:
        self.task = task
        self.unit = unit
        self.launcher = launcher
        self.last_try = last_try
        self.course = course
        self.sealed = task.course if isinstance(task.course, Sealed) else None
        self.limits = task.settings.limits
        self.stage = Stage(
            name="notebook",
            root=root,
            settings=task.settings,
            open_course=None if self.sealed else course,
            unit_number=unit.number,
        )
        self.start: Mapping[str, bytes] = {}
        self.notes: list[str] = []
        self.hit_a_limit = False
        self.doubts: list[Fault] = []  # what may have cost points, and is not known to be the learner's doing

    def run(self, notebook: NotebookNode, tell: Listener) -> Graded:
        helpers = [text.decode("utf-8", "replace") for name, text in self.task.beside.items() if name.endswith(".py")]
        code = "\n".join([notebooks.code_of(notebook), *helpers])
        self.stage = replace(self.stage, libraries=imports.large_libraries(code))
        self._note_what_it_is(notebook, code)
        executed = self._execute(notebook, tell)
        # Which other units are sealed with these depends on the rest of the class, and a score must not.
        numbers = notebooks.units_named(notebook, self.course.numbers) if self.sealed else self.course.numbers
        counted = self._attempts_that_count(numbers)
        if self.doubts and not (counted and all(judged.is_done for judged in counted)):
            raise self.doubts[0]
        row = replace(self.task.row, errors=executed.errors)
        practice = replace(row, outcome=Outcome.NO_SUBMISSION, unit=None, unit_title="", notes=[ONLY_PRACTICE])
        results = [self._result(row, judged) for judged in counted] or [practice]
        return Graded(results, executed=json.dumps(executed.notebook).encode(), hit_a_limit=self.hit_a_limit)

    def _result(self, row: Result, judged: _Judged) -> Result:
        unit = judged.unit
        steps = [
            StepResult(
                number=step.number,
                title=step.title,
                points=step.points,
                evidence=str(step.evidence),
                verdict=judged.verdicts[step.number],
                rubric=step.rubric,
                hidden=step.hidden,
            )
            for step in unit.steps
        ]
        return replace(row, unit=unit.number, unit_title=unit.title, notes=self.notes + judged.notes, steps=steps)

    def _note_what_it_is(self, notebook: NotebookNode, code: str) -> None:
        self._note_its_version(stamp_of(notebook.metadata))
        for package in (self.course.package, "labkit.course"):
            if not self.sealed and notebooks.imports_package(notebook, package):
                self.notes.append(f"This notebook imports {package}, which gives the course's own answers.")
        if names := sorted(self.task.beside):
            self.notes.append(f"It ran with these files beside it: {_some(names)}.")
        if modules := imports.not_installed_with_labkit(code, self.task.beside):
            self.notes.append(
                f"It imports what is not installed with labkit, and a grader may not have: {_some(modules)}. "
                "No step should depend on that."
            )

    def _note_its_version(self, stamp: Stamp | None) -> None:
        if stamp is None:
            return
        if stamp.course != self.course.name:
            self.notes.append(
                f"This notebook is from the course {stamp.course[:40]}; it was graded by {self.course.name}."
            )
        elif stamp.unit == self.unit.number and stamp.version is not None and stamp.version != self.unit.version:
            age = "an older" if stamp.version < self.unit.version else "a newer"
            self.notes.append(
                f"This notebook is from {age} version of the unit ({stamp.version}); "
                f"it was graded by version {self.unit.version}."
            )

    def _execute(self, notebook: NotebookNode, tell: Listener) -> NotebookRun:
        if self.launcher.is_quick:
            self.start = self._shared_start()
        stage = self.stage
        stage.prepare()
        if left_out := put_files(stage.work, self.task.beside):
            self.doubts.append(Fault(f"this machine cannot give a file these names: {_some(left_out)}"))
        if self.task.beside or notebooks.may_read_data_folder(notebook):
            data_folder.offer(stage.work, self.course, self.unit, self.task.settings.seed)
        with self._running(stage, self.limits.notebook_seconds) as kernel:
            run = NotebookRun(notebook, kernel, tell)
            run.execute()
        with suppress(PermissionError):  # Windows may take a moment to let go of it
            stage.log.unlink()
        was_too_large = self._make_room()
        if run.fault and not was_too_large:  # past its limit, a write fails for that
            self.doubts.append(Fault(f"labkit failed in a cell: {last_line(run.fault)}", run.fault))
        self._doubt(killed=run.died and kernel.ended.result() == KILLED)
        self._doubt(timed_out=run.timed_out or kernel.timed_out)
        if run.output_was_cut:
            self.notes.append("The notebook showed too much output, so the rest was cut. That costs no points.")
        self.hit_a_limit |= run.hit_a_limit
        return run

    def _shared_start(self) -> Mapping[str, bytes]:
        """The files of the unit's starting state, which this worker has made once, before any learner's code ran."""
        key = (self.course.location, self.unit.number, self.task.settings.seed)
        if key not in _starts:
            stage = replace(self.stage, name="start")
            making = self._finish(stage)
            if making.stopped_for or making.ended.result():
                raise Fault(f"the unit could not start: {making.stopped_for or making.last_words()}", making.log())
            if len(_starts) == MAX_STARTS:
                _starts.clear()
            _starts[key] = read_files(stage.start, stage.start.rglob("*"))
            remove_tree(stage.folder)
        return _starts[key]

    def _make_room(self) -> bool:
        """Removes the notebook's folder if every drill would be stopped for its size. Returns whether it did."""
        is_over = bool(self.limits.breach([], self.stage.root))
        if is_over:
            remove_tree(self.stage.folder)
        return is_over

    def _doubt(self, *, killed: bool = False, timed_out: bool = False) -> None:
        if killed:
            self.doubts.append(Fault("it was killed from outside; the machine may be short of memory"))
        if timed_out and not self.last_try:  # twice is no accident
            self.doubts.append(Fault("it ran out of time"))

    def _attempts_that_count(self, numbers: Iterable[int]) -> list[_Judged]:
        """The best attempt at each unit that has work. With no work, one blank; with only practice, none."""
        home = self.stage.attempts
        own_first = sorted(
            map(self.course.unit, numbers), key=lambda unit: (unit.number != self.unit.number, unit.number)
        )
        made = [(unit, folder) for unit in own_first for folder in reversed(attempts.opened(home, unit))]
        if not made:
            practised = any(attempts.opened(home, unit, practice=True) for unit in own_first)
            return [] if practised else [self._judge(self.unit, None)]
        if len(made) > MAX_ATTEMPTS:
            self.notes.append(f"It makes {len(made):,} attempts, of which only {MAX_ATTEMPTS} were judged.")
        best: dict[int, _Judged] = {}
        for unit, folder in made[:MAX_ATTEMPTS]:
            later = best.get(unit.number)
            if later is None or not later.is_done:
                judged = self._judge(unit, folder)
                if later is None or judged.rank > later.rank:
                    best[unit.number] = judged
        with_work = [judged for judged in best.values() if judged.has_work]
        return with_work or [next(iter(best.values()))]

    def _judge(self, unit: Unit, attempt: Path | None) -> _Judged:
        stage = replace(self.stage, name="judge", unit_number=unit.number, attempt=attempt)
        notes = self._drills(replace(stage, name="drill"), unit) if attempt else []
        judge = self._finish(stage)
        if judge.stopped_for:
            raise Fault(f"the checks {judge.stopped_for}; the notebook's output may be far too large")
        if judge.ended.result():
            raise Fault(f"the checks crashed: {judge.last_words()}", judge.log())
        # No learner's code could write this file: all of it had ended before the judge's folder was made.
        stored = json.loads(stage.verdicts.read_bytes())
        for folder in (stage.folder, stage.drills):  # the next attempt must find none of this one's evidence
            remove_tree(folder)
        verdicts = {step: Verdict.from_json(verdict) for step, verdict in stored.items()}
        if self.sealed and not self.sealed.reveals:
            verdicts = {step: _without_answers(verdict) for step, verdict in verdicts.items()}
        shown = (step.number for step in unit.steps if not step.hidden)
        if undecided := [number for number in shown if verdicts[number].status == Status.UNKNOWN]:
            notes.append(f"The evidence could not decide these steps, which earn nothing: {', '.join(undecided)}.")
        return _Judged(unit, verdicts, notes)

    def _drills(self, stage: Stage, unit: Unit) -> list[str]:
        """Runs a unit's drills, and returns notes on those that the published code did not let finish.

        They share a process, as on the cards. One that is cut short after another runs again in a new process, so
        that each has the whole of every limit.
        """
        notes = []
        steps = tuple(step.number for step in unit.steps if step.drill)
        while steps:
            run = self._finish(replace(stage, steps=steps))
            remove_tree(run.stage.folder)
            last = max((place for place, step in enumerate(steps) if (stage.drills / step).exists()), default=0)
            was_cut_short = bool(run.stopped_for or run.ended.result())
            if was_cut_short and last:
                steps = steps[last:]
                remove_tree(stage.drills / steps[0])
                continue
            if was_cut_short:
                note = self._why_cut_short(run, steps[0])
                if not unit.step(steps[0]).hidden:
                    notes.append(note)
            steps = steps[last + 1 :]
        return notes

    def _why_cut_short(self, drill: RunningStage, step: str) -> str:
        if drill.stopped_for:
            self.hit_a_limit = True
            self._doubt(timed_out=drill.timed_out)
            remove_tree(drill.stage.drills / step)  # or the next drill would be over the limit too
            self._make_room()
            return f"In the drill of step {step} the published code {drill.stopped_for} and was stopped."
        code = drill.ended.result()
        if code == UNCAUGHT_EXCEPTION:  # an error in the published code only fails a build
            raise Fault(f"the drill of step {step} crashed: {drill.last_words()}", drill.log())
        self._doubt(killed=code == KILLED)
        return f"The drill of step {step} ended early: {drill.last_words()}"

    def _finish(self, stage: Stage) -> RunningStage:
        with self._running(stage, self.limits.stage_seconds) as running:
            running.ended.result()
        return running

    def _running(self, stage: Stage, seconds: int) -> RunningStage:
        """The stage, to be started by a `with`. It finds its own part of a sealed course, and no earlier stage's."""
        if self.sealed:
            remove_tree(stage.course_copy)
            stage.course_copy.mkdir(parents=True)  # which fails if any of the last copy is left
            write_files(stage.course_copy, self.sealed.files["notebook" if stage.name == "start" else stage.name])
        if stage.runs_learners_code:
            write_files(stage.start, self.start)
        return RunningStage(self.launcher, stage, seconds)


def _without_answers(verdict: Verdict) -> Verdict:
    """The verdict without the right values that `same_rows` shows, since an author's own check may return them."""
    parts = {name: _without_answers(part) for name, part in verdict.parts.items()}
    return replace(verdict, rows=own_rows(verdict), parts=parts)


def _some(names: list[str]) -> str:
    listed = ", ".join(names[:NAMES_IN_A_NOTE])
    more = len(names) - NAMES_IN_A_NOTE
    return f"{listed} and {more} more" if more > 0 else listed
