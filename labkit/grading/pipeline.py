"""Grade one notebook: run it, run its drills, and judge what they left."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nbformat import NotebookNode

from labkit.checks.verdict import Status, Verdict
from labkit.course import units
from labkit.course.unit import Unit
from labkit.grading.execution import Execution
from labkit.grading.jobs import Graded, Job
from labkit.grading.notebooks import NotANotebook, read_notebook, unit_of, uses_course_answers
from labkit.grading.pool import remove_tree
from labkit.grading.processes import GraderFault, Launcher, Running
from labkit.grading.results import Outcome, StepResult
from labkit.grading.stages import Stage

UNKNOWN_UNIT = "This notebook opens no unit of the course. Hand in the unit's own, with its `labkit.open_unit` cell."


class Killed(Exception):
    """A stage got a SIGKILL that the grader did not send. The machine may have been short of memory."""


def grade(job: Job, launcher: Launcher, root: Path, *, last_try: bool) -> Graded:
    try:
        notebook = read_notebook(job.notebook, job.row.file)
    except NotANotebook as error:
        return Graded([replace(job.row, outcome=Outcome.NOT_A_NOTEBOOK, notes=[str(error)])])
    number = unit_of(notebook, units())
    if number is None:
        return Graded([replace(job.row, outcome=Outcome.UNKNOWN_UNIT, notes=[UNKNOWN_UNIT])])
    unit = units()[number]
    job = replace(job, row=replace(job.row, unit=number, unit_title=unit.title))
    try:
        return _Grading(job, unit, launcher, root, last_try).run(notebook)
    except GraderFault as fault:
        return job.failed(str(fault), fault.log)


class _Grading:
    def __init__(self, job: Job, unit: Unit, launcher: Launcher, root: Path, last_try: bool) -> None:
        self.job, self.unit, self.launcher, self.last_try = job, unit, launcher, last_try
        self.stage = Stage("notebook", root, unit.number, job.settings.seed, job.settings.limits, job.settings.confined)
        self.notes: list[str] = []
        self.hit_a_limit = False

    def run(self, notebook: NotebookNode) -> Graded:
        self._note_what_it_is(notebook)
        execution = self._execute(notebook)
        for step in self.unit.steps:
            if step.drill is not None:
                self._drill(step.number)
        verdicts = self._judge()
        if undecided := [number for number, verdict in verdicts.items() if verdict.status == Status.UNKNOWN]:
            self.notes.append(f"The evidence could not decide these steps, which earn nothing: {', '.join(undecided)}.")
        steps = [
            StepResult(step.number, step.title, step.points, str(step.evidence), verdicts[step.number])
            for step in self.unit.steps
        ]
        result = replace(self.job.row, notes=self.notes, errors=execution.errors, steps=steps)
        return Graded([result], json.dumps(execution.notebook).encode(), self.hit_a_limit)

    def _note_what_it_is(self, notebook: NotebookNode) -> None:
        stamp = notebook.metadata.labkit
        if stamp.get("unit") == self.unit.number and stamp.get("version", self.unit.version) != self.unit.version:
            age = "an older" if stamp.version < self.unit.version else "a newer"
            self.notes.append(
                f"This notebook is from {age} version of the unit ({stamp.version}); "
                f"it was graded by version {self.unit.version}."
            )
        if uses_course_answers(notebook):
            self.notes.append("This notebook imports labkit.course, which holds the course's own answers.")
        if names := sorted(self.job.beside):
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            self.notes.append(f"It ran with these files beside it: {', '.join(names[:5])}{more}.")

    def _execute(self, notebook: NotebookNode) -> Execution:
        self.stage.prepare()
        for name, content in self.job.beside.items():
            path = self.stage.work / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        with Running(self.launcher, self.stage, self.stage.limits.notebook_seconds) as kernel:
            execution = Execution(notebook, kernel)
            execution.run()
        remove_tree(self.stage.folder)  # so that its files count against no later stage
        with suppress(PermissionError):  # Windows may take a moment to let go of it
            self.stage.log.unlink()
        if execution.died:
            self._unless_killed(kernel)
        if execution.output_was_cut:
            self.notes.append("The notebook showed too much output, so the rest was cut. That costs no points.")
        self.hit_a_limit |= execution.hit_a_limit
        return execution

    def _drill(self, step: str) -> None:
        drill = self._finish(replace(self.stage, name="drill", step=step))
        if drill.stopped_for:
            self.hit_a_limit = True
            for folder in (drill.stage.folder, drill.stage.drills / step):  # or the next drill would be over it too
                remove_tree(folder)
            self.notes.append(f"In the drill of step {step} the published code {drill.stopped_for} and was stopped.")
        elif drill.ended.result():
            self.notes.append(f"The drill of step {step} ended early: {drill.last_words()}")

    def _judge(self) -> dict[str, Verdict]:
        judge = self._finish(replace(self.stage, name="judge"))
        if judge.stopped_for:
            raise GraderFault(f"the checks {judge.stopped_for}; the notebook's output may be far too large")
        if judge.ended.result():
            raise GraderFault(f"the checks crashed: {judge.last_words()}", judge.log())
        # No learner's code could write this file: all of it had ended before the judge's folder was made.
        stored = json.loads(judge.stage.verdicts.read_bytes())
        return {step: Verdict.from_json(verdict) for step, verdict in stored.items()}

    def _finish(self, stage: Stage) -> Running:
        with Running(self.launcher, stage, stage.limits.stage_seconds) as running:
            running.ended.result()
        if not running.stopped_for:
            self._unless_killed(running)
        return running

    def _unless_killed(self, running: Running) -> None:
        if not self.last_try and running.ended.result() == -9:
            raise Killed
