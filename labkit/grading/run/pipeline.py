"""Grade one notebook: run it, then run the drills and the checks of each attempt that it made."""

import json
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from nbformat import NotebookNode

from labkit.checks.verdict import Status, Verdict
from labkit.course import attempts, units
from labkit.course.unit import Unit
from labkit.grading.gradebook.results import Outcome, Result, StepResult
from labkit.grading.intake import notebooks
from labkit.grading.run import imports
from labkit.grading.run.notebook_run import NotebookRun
from labkit.grading.run.processes import GraderFault, Launcher, Running
from labkit.grading.run.stages import Stage
from labkit.grading.run.tasks import Graded, Task, last_line
from labkit.grading.workers.pool import remove_tree

MAX_ATTEMPTS = 20
KILLED = -9
UNCAUGHT_EXCEPTION = 1
UNKNOWN_UNIT = "This notebook opens no unit of the course. Hand in the unit's own, with its `labkit.open_unit` cell."
ONLY_PRACTICE = (
    "This notebook opens units only with `practice=True`, and practice is never graded. "
    "If it is your work, take that out and hand it in again."
)


def grade(job: Task, launcher: Launcher, root: Path) -> Graded:
    """Grades in the folder `root`, and once more if the first try may have cost points through no fault of the work."""
    try:
        notebook = notebooks.read_notebook(job.notebook, job.row.file)
    except notebooks.NotANotebook as error:
        return Graded([replace(job.row, outcome=Outcome.NOT_A_NOTEBOOK, notes=[str(error)])])
    number = notebooks.unit_of(notebook, units())
    if number is None:
        return Graded([replace(job.row, outcome=Outcome.UNKNOWN_UNIT, notes=[UNKNOWN_UNIT])])
    notebooks.straighten_paths(notebook, job.beside)
    unit = units()[number]
    job = replace(job, row=replace(job.row, unit=number, unit_title=unit.title))
    with suppress(GraderFault, OSError):
        return _Grading(job, unit, launcher, root, last_try=False).run(notebook)
    remove_tree(root)
    try:
        return _Grading(job, unit, launcher, root, last_try=True).run(notebook)
    except GraderFault as fault:
        return job.failed(str(fault), fault.log)
    except OSError as error:
        return job.failed(f"its own files failed ({error.strerror})", traceback.format_exc())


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
    def points(self) -> float:
        """With those that await review taken as earned."""
        shares = {number: 1 if verdict.is_done else verdict.share for number, verdict in self.verdicts.items()}
        return sum(step.points * shares[step.number] for step in self.unit.steps)


class _Grading:
    def __init__(self, job: Task, unit: Unit, launcher: Launcher, root: Path, *, last_try: bool) -> None:
        self.job = job
        self.unit = unit
        self.launcher = launcher
        self.last_try = last_try
        settings = job.settings
        self.stage = Stage("notebook", root, unit.number, settings.seed, settings.limits, settings.confined)
        self.notes: list[str] = []
        self.hit_a_limit = False
        self.doubts: list[GraderFault] = []  # what may have cost points, and is not known to be the learner's doing

    def run(self, notebook: NotebookNode) -> Graded:
        self._note_what_it_is(notebook)
        execution = self._execute(notebook)
        counted = self._attempts_that_count()
        if self.doubts and not (counted and all(judged.is_done for judged in counted)):
            raise self.doubts[0]
        row = replace(self.job.row, errors=execution.errors)
        practice = replace(row, outcome=Outcome.NO_SUBMISSION, unit=None, unit_title="", notes=[ONLY_PRACTICE])
        results = [self._result(row, judged) for judged in counted] or [practice]
        return Graded(results, json.dumps(execution.notebook).encode(), self.hit_a_limit)

    def _result(self, row: Result, judged: _Judged) -> Result:
        unit = judged.unit
        steps = [
            StepResult(step.number, step.title, step.points, str(step.evidence), judged.verdicts[step.number])
            for step in unit.steps
        ]
        return replace(row, unit=unit.number, unit_title=unit.title, notes=self.notes + judged.notes, steps=steps)

    def _note_what_it_is(self, notebook: NotebookNode) -> None:
        stamp = notebook.metadata.labkit
        if stamp.get("unit") == self.unit.number and stamp.get("version", self.unit.version) != self.unit.version:
            age = "an older" if stamp.version < self.unit.version else "a newer"
            self.notes.append(
                f"This notebook is from {age} version of the unit ({stamp.version}); "
                f"it was graded by version {self.unit.version}."
            )
        if notebooks.uses_course_answers(notebook):
            self.notes.append("This notebook imports labkit.course, which holds the course's own answers.")
        if names := sorted(self.job.beside):
            self.notes.append(f"It ran with these files beside it: {_some(names)}.")
        helpers = [text.decode("utf-8", "replace") for name, text in self.job.beside.items() if name.endswith(".py")]
        code = "\n".join([notebooks.code_of(notebook), *helpers])
        if modules := imports.not_installed_with_labkit(code, self.job.beside):
            self.notes.append(
                f"It imports what is not installed with labkit, and a grader may not have: {_some(modules)}. "
                "No step should depend on that."
            )

    def _execute(self, notebook: NotebookNode) -> NotebookRun:
        stage = replace(self.stage, needs_data=bool(self.job.beside) or notebooks.may_read_data_folder(notebook))
        stage.prepare()
        for name, content in self.job.beside.items():
            path = stage.work / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        with Running(self.launcher, stage, stage.limits.notebook_seconds) as kernel:
            execution = NotebookRun(notebook, kernel)
            execution.run()
        with suppress(PermissionError):  # Windows may take a moment to let go of it
            stage.log.unlink()
        if not self._make_room() and execution.fault:  # past its limit, a write fails for that
            self.doubts.append(GraderFault(f"labkit failed in a cell: {last_line(execution.fault)}", execution.fault))
        self._doubt(killed=execution.died and kernel.ended.result() == KILLED)
        self._doubt(timed_out=execution.timed_out or kernel.timed_out)
        if execution.output_was_cut:
            self.notes.append("The notebook showed too much output, so the rest was cut. That costs no points.")
        self.hit_a_limit |= execution.hit_a_limit
        return execution

    def _make_room(self) -> bool:
        """Removes the notebook's folder if every drill would be stopped for its size. Returns whether it did."""
        if is_over := bool(self.stage.limits.breach([], self.stage.root)):
            remove_tree(self.stage.folder)
        return is_over

    def _doubt(self, *, killed: bool = False, timed_out: bool = False) -> None:
        if killed:
            self.doubts.append(GraderFault("it was killed from outside; the machine may be short of memory"))
        if timed_out and not self.last_try:  # twice is no accident
            self.doubts.append(GraderFault("it ran out of time"))

    def _attempts_that_count(self) -> list[_Judged]:
        """The best attempt at each unit that has work. With no work, one blank; with only practice, none."""
        home = self.stage.attempts
        own_first = sorted(units().values(), key=lambda unit: unit is not self.unit)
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
                if later is None or (judged.points, judged.has_work) > (later.points, later.has_work):
                    best[unit.number] = judged
        return [judged for judged in best.values() if judged.has_work] or [*best.values()][:1]

    def _judge(self, unit: Unit, attempt: Path | None) -> _Judged:
        stage = replace(self.stage, name="judge", unit=unit.number, attempt=attempt)
        drills = [replace(stage, name="drill", step=step.number) for step in unit.steps if step.drill and attempt]
        notes = [note for drill in drills if (note := self._drill(drill))]
        judge = self._finish(stage)
        if judge.stopped_for:
            raise GraderFault(f"the checks {judge.stopped_for}; the notebook's output may be far too large")
        if judge.ended.result():
            raise GraderFault(f"the checks crashed: {judge.last_words()}", judge.log())
        # No learner's code could write this file: all of it had ended before the judge's folder was made.
        stored = json.loads(stage.verdicts.read_bytes())
        for folder in (stage.folder, stage.drills):  # the next attempt must find none of this one's evidence
            remove_tree(folder)
        verdicts = {step: Verdict.from_json(verdict) for step, verdict in stored.items()}
        if undecided := [number for number, verdict in verdicts.items() if verdict.status == Status.UNKNOWN]:
            notes.append(f"The evidence could not decide these steps, which earn nothing: {', '.join(undecided)}.")
        return _Judged(unit, verdicts, notes)

    def _drill(self, stage: Stage) -> str:
        """Runs a drill, and returns a note if the published code did not let it finish."""
        drill = self._finish(stage)
        remove_tree(stage.folder)
        if drill.stopped_for:
            self.hit_a_limit = True
            self._doubt(timed_out=drill.timed_out)
            remove_tree(stage.drills / stage.step)  # or the next drill would be over the limit too
            self._make_room()
            return f"In the drill of step {stage.step} the published code {drill.stopped_for} and was stopped."
        code = drill.ended.result()
        if code == UNCAUGHT_EXCEPTION:  # an error in the published code only fails a build
            raise GraderFault(f"the drill of step {stage.step} crashed: {drill.last_words()}", drill.log())
        self._doubt(killed=code == KILLED)
        return f"The drill of step {stage.step} ended early: {drill.last_words()}" if code else ""

    def _finish(self, stage: Stage) -> Running:
        with Running(self.launcher, stage, stage.limits.stage_seconds) as running:
            running.ended.result()
        return running


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(names[:5]) + more
