"""Running one trial and its edits. Findings are saved before each cell, so that one that ends Python is known."""

import os
import shutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from labkit.checks import datasets
from labkit.checks.diagnosis import Edited, Feeds
from labkit.checks.verdict import Halt
from labkit.course import attempts, judging, notebooks
from labkit.course.authoring.dry_lab import DryRuns, Played, Tables
from labkit.course.authoring.edits import SolutionEdit, edits_of
from labkit.course.authoring.edits.search import try_edits
from labkit.course.authoring.trials import MAX_SECONDS, Findings, Stop, Trial, findings_path
from labkit.course.course import CODE, load_course
from labkit.course.drill import drill_log
from labkit.course.planned import handouts, table_steps
from labkit.course.planned.handouts import Answer
from labkit.course.planned.places import described, in_module
from labkit.course.planned.plans import StepPlan
from labkit.disk import latest_folder
from labkit.workspace import Workspace

MAX_ROWS = 1_000_000


class Shell(InteractiveShell):
    def enable_gui(self, gui: Any = None) -> None:
        """Lets `%matplotlib inline` pass."""

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        """Shows nothing, since nobody is looking and a traceback is slow to make."""


def new_shell() -> InteractiveShell:
    """IPython, with no history, in which a line that installs a package does nothing."""
    shell = Shell.instance(config=Config(HistoryManager={"enabled": False}))
    for installer in ("pip", "conda", "mamba", "micromamba", "uv"):
        shell.register_magic_function(lambda line: None, magic_name=installer)
    return shell


class Bench:
    """Where one trial runs, as often as its edits need."""

    def __init__(self, shell: InteractiveShell, trial: Trial, folder: Path, index: int) -> None:
        self.shell = shell
        self.trial = trial
        self.course = load_course()
        self.unit = self.course.unit(trial.unit)
        self.handed = handouts.read_unit(self.course.unit_files[trial.unit])
        self.table_steps = [step for step in self.handed.steps if step.dataset]
        self.folder = folder / str(index)
        self.path = findings_path(folder, index)
        self.findings = Findings()
        self.data = self.course.data(trial.seed)
        self.heads: dict[Played, dict[str, str]] = {}  # each dataset's last commit before the next story
        self.last_write = 0  # the index of the last cell that changed one
        self.runs = 0

    def save(self, findings: Findings) -> None:
        draft = self.path.with_suffix(".part")
        draft.write_text(findings.model_dump_json(), encoding="utf-8")
        draft.replace(self.path)

    def run(self) -> None:
        """Runs the notebook, then finds its verdicts or its answers."""
        stopped = f"This ended Python, or ran for more than {MAX_SECONDS} seconds."
        with self._fresh():
            self.findings.error = self._run_cells(
                self.trial.cells, lambda cell: self.save(Findings(error=Stop(problem=stopped, cell=cell)))
            )
            self.save(Findings(error=self.findings.error, fault=f"A drill or a check: {stopped}"))
            try:
                if self.trial.is_judged:
                    self._judge()
                else:
                    self._keep_answers()
            except Exception as error:  # an author's drill or check may raise anything
                self.findings.fault = in_module(error, self.course.folder / CODE)
        self.findings.is_whole = True
        self.save(self.findings)

    @contextmanager
    def _fresh(self) -> Iterator[None]:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.runs += 1  # Windows may not have let go of the last run's files
        self.home = self.folder / f"home-{self.runs}"
        work = self.folder / "work"
        for folder in (work, self.folder):
            attempts.write_files(folder / "data", self.data)
        work.mkdir(exist_ok=True)
        os.environ.update(LABKIT_HOME=str(self.home), LABKIT_SEED=str(self.trial.seed))
        self.shell.reset(new_session=False)
        self.heads = {}
        with chdir(work):
            yield

    def _run_cells(self, cells: Sequence[str], before_each: Callable[[int], None]) -> Stop | None:
        first = None
        for index, cell in enumerate(cells):
            if cell.strip():
                before_each(index + 1)
                result = self.shell.run_cell(cell)
                if (error := result.error_before_exec or result.error_in_exec) and not first:
                    first = Stop(problem=described(error), cell=index + 1, line=self._line_of(error))
                self._note_heads(index)
        return first

    def _line_of(self, error: BaseException) -> int | None:
        frames = traceback.walk_tb(error.__traceback__)
        lines = (line for frame, line in frames if frame.f_globals is self.shell.user_global_ns)
        return next(lines, getattr(error, "lineno", None))

    @property
    def _attempt(self) -> Path | None:
        return attempts.last_attempt(self.home, self.unit)

    def _note_heads(self, index: int) -> None:
        if self._attempt is None or not (self._attempt / attempts.RECORD).exists():
            return
        played = tuple(attempts.load(self._attempt, self.trial.seed).played)
        with Workspace(self._attempt / attempts.WORKSPACE, scratch="judged") as workspace:
            commits = {step.dataset: workspace.head(step.dataset) for step in self.table_steps}
        heads = {dataset: commit.rid for dataset, commit in commits.items() if commit}
        if heads != next(reversed(self.heads.values()), {}):
            self.last_write = index
        self.heads[played] = heads

    def _judge(self) -> None:
        drills = self.home / "drills"
        for step in self.unit.steps:
            if step.drill and self._attempt:
                judging.run_drill(self.unit, step, self._attempt, drills, self.trial.seed)
        self.findings.verdicts = judging.judge_unit(self.unit, self._attempt, drills, self.trial.seed)

    def _tables(self, step: StepPlan) -> dict[Played, pl.DataFrame]:
        """What a step's dataset held before each story, and at the end. Halts if it ended as no sound table."""
        assert self._attempt
        folder = self._attempt / attempts.WORKSPACE
        if step.drill:
            judging.run_drill(self.unit, self.unit.step(step.number), self._attempt, self.home, self.trial.seed)
            folder = latest_folder(self.home / step.number)
        with Workspace(folder, scratch="judged") as workspace:
            client = judging.local_client(workspace)
            if step.drill:
                drill_log(client)
            datasets.require_commit(client, step.dataset)
            datasets.require_last_build_sound(client, step.dataset)
            ends = {played: heads[step.dataset] for played, heads in self.heads.items() if step.dataset in heads}
            if step.drill:
                return {(): client.table(step.dataset, limit=MAX_ROWS + 1)}
            return {
                played: workspace.scan(step.dataset, at=end).head(MAX_ROWS + 1).collect()
                for played, end in ends.items()
            }

    def _keep_answers(self) -> None:
        if self._attempt is None:
            unopened = f"The notebook never opens unit {self.unit.number}: lab = labkit.open_unit({self.unit.number})."
            self.findings.error = self.findings.error or Stop(problem=unopened)
            return
        for step in self.table_steps:
            try:
                tables = self._tables(step)
            except Halt as halt:
                self.findings.unfit[step.number] = f"The solution does not build it. {halt.verdict.message}"
                continue
            last = next(reversed(tables.values()))
            if last.height > MAX_ROWS:
                self.findings.unfit[step.number] = f"{step.dataset} has more than {MAX_ROWS:,} rows."
            elif problem := table_steps.unfit(step, last):
                self.findings.unfit[step.number] = problem
            else:
                self.findings.answers[step.number] = [
                    Answer(played=list(played), table=self._put(step, rows))
                    for played, rows in tables.items()
                    if not table_steps.unfit(step, rows)  # an earlier table may be only a draft
                ]

    def _put(self, step: StepPlan, rows: pl.DataFrame) -> str:
        return handouts.put(rows[table_steps.judged_columns(step, rows.columns)], self.course.folder)

    def try_edits(self) -> None:
        """Makes each slip in each exercise, and keeps the wrong tables that it gives beside the answers."""
        steps = [step for step in self.table_steps if step.proves == "values" and not step.drill]
        answers, edited = {}, {}
        for step in steps:
            for answer in self.findings.answers[step.number]:
                name = step.number, tuple(answer.played)
                answers[name] = answer
                edited[name] = Edited(self._table(answer.table), step.key, step.money)
        cells = self.trial.cells[: self.last_write + 1] if steps else []
        exercises = [index for index, cell in enumerate(cells) if notebooks.EXERCISE.search(cell)]
        feeds = self._feeds()
        edits = edits_of([notebooks.solved(cell) for cell in cells], feeds[()], exercises)
        if not edits:
            return
        with self._fresh():
            run = partial(DryRuns(self.shell, edits[0].solution, feeds).tables, steps)
            dry = run(replace(edits[0], splices=(), feed_edits=()))
            is_dry = all(name in dry and one.is_right(dry[name]) for name, one in edited.items())
            if is_dry:
                uncaught = try_edits(edits, run, edited)
        if not is_dry:  # the solution needs the platform, which is too slow for all of them
            common = [edit for edit in edits if edit.is_common]
            uncaught = try_edits(common, partial(self._run_in_full, steps), edited, pairs=False)
        self.findings.uncaught = [edit.change for edit in uncaught]
        for name, one in edited.items():
            if one.slips:
                answers[name].slips = one.slips
                answers[name].changes = handouts.put(one.rows(), self.course.folder)
        self.save(self.findings)

    def _table(self, name: str) -> pl.DataFrame:
        return handouts.table(name, self.course.folder)

    def _feeds(self) -> dict[Played, Feeds]:
        """The feeds at the start, and after each story that the solution played."""
        draw = self.handed.draws[self.trial.seed]
        feeds = {dataset: self._table(name) for dataset, name in draw.feeds.items()}
        states: dict[Played, Feeds] = {(): dict(feeds)}
        played = max(self.heads, key=len, default=())
        for count, story in enumerate(played, 1):
            for change in draw.stories[story]:
                before = [feeds[change.dataset]] if change.type == "APPEND" and change.dataset in feeds else []
                feeds[change.dataset] = pl.concat([*before, self._table(change.table)], how="diagonal_relaxed")
            states[played[:count]] = dict(feeds)
        return states

    def _run_in_full(self, steps: list[StepPlan], edit: SolutionEdit) -> Tables:
        with self._fresh(), suppress(Halt):
            if not self._run_cells(edit.cells, lambda cell: None):
                return {(step.number, played): rows for step in steps for played, rows in self._tables(step).items()}
        return {}
