"""A lab with no platform behind it, on which an edit of a solution runs in a tenth of the time."""

from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

import polars as pl
from IPython.core.interactiveshell import InteractiveShell
from polars.exceptions import PanicException

from labkit.checks.diagnosis import Feeds
from labkit.course.authoring.edits import SolutionEdit
from labkit.course.planned.plans import StepPlan
from labkit.workspace.datasets.frames import as_frame, as_pandas

Played = tuple[str, ...]
Tables = dict[tuple[str, Played], pl.DataFrame]  # by step, and the stories before


class DryLab:
    """It reads, deploys and plays stories in memory. Code that needs more of a `Lab` fails on it."""

    def __init__(self, feeds: dict[Played, Feeds]) -> None:
        self._feeds = feeds
        self._played: Played = ()
        self.deployed: dict[Played, dict[str, pl.DataFrame]] = {(): {}}  # before each story, and at the end

    def read(self, dataset: str) -> pl.DataFrame:
        return {**self._feeds[self._played], **self.deployed[self._played]}[dataset].clone()

    def scan(self, dataset: str) -> pl.LazyFrame:
        return self.read(dataset).lazy()

    def pandas(self, dataset: str) -> Any:
        return as_pandas(self.read(dataset))

    def to_polars(self, frame: Any) -> pl.DataFrame:
        return as_frame(frame).lazy().collect()

    def deploy(self, frame: Any, to: str) -> None:
        self.deployed[self._played][to] = self.to_polars(frame)

    def play(self, story: str) -> None:
        if story not in self._played:
            before = self.deployed[self._played]
            self._played += (story,)
            self.deployed[self._played] = dict(before)

    def _go_on(self, *args: Any, **kwargs: Any) -> bool:
        return True

    has = filled = step = summary = attest = declare = declare_grain = _go_on


class DryRuns:
    """Runs edits of a solution on a `DryLab`, each from the variables that the shell has now.

    The cells go past the shell, which takes longer to read and show a small one than Python does to run it.
    """

    def __init__(self, shell: InteractiveShell, solution: Sequence[str], feeds: dict[Played, Feeds]) -> None:
        self._variables = shell.user_ns
        self._at_first = dict(shell.user_ns)
        self._without_magics = {cell: shell.transform_cell(cell) for cell in solution}  # an edited cell has none
        self._feeds = feeds

    def tables(self, steps: list[StepPlan], edit: SolutionEdit) -> Tables:
        """What the edit deploys for these steps, or nothing if it fails."""
        self._variables.clear()
        self._variables.update(self._at_first)
        try:
            lab = DryLab({played: edit.feeds(state) for played, state in self._feeds.items()})
            with patch("labkit.open_unit", lambda *args, **kwargs: lab):
                for cell in edit.cells:
                    exec(self._without_magics.get(cell, cell), self._variables)
        except (Exception, SystemExit, PanicException):  # an edit may raise anything
            return {}
        return {
            (step.number, played): tables[step.dataset]
            for played, tables in lab.deployed.items()
            for step in steps
            if step.dataset in tables
        }
