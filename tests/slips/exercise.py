"""An exercise with a right solution in each library, and the slips that learners make in it, as edits of a solution."""

import inspect
import textwrap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import polars as pl

from labkit.checks.diagnosis import Slipped, diagnose
from labkit.course.authoring.edits import edits_of


@dataclass
class Slip:
    """One learner's mistakes: what truly went wrong, and each piece of the solution with what they wrote for it."""

    cause: str
    edits: dict[str, str]

    def __add__(self, other):
        return Slip(f"{self.cause} + {other.cause}", self.edits | other.edits)

    @property
    def causes(self):
        return self.cause.split(" + ")


@dataclass
class Exercise:
    name: str
    feeds: Callable
    key: list[str]
    money: list[str]
    solutions: dict[str, Callable]
    slips: dict[str, list[Slip]]

    def cell(self, library, slip=None):
        """The solution as a cell of a notebook, with the slip made in it. It leaves its table in `answer`."""
        _, body = inspect.getsource(self.solutions[library]).split("\n", 1)
        for right, wrong in slip.edits.items() if slip else ():
            assert body.count(right) == 1, f"{right!r} is not in the solution exactly once"
            body = body.replace(right, wrong)
        return textwrap.dedent(body).replace("return ", "answer = ")

    def run(self, cell, library="polars"):
        feeds = self.feeds()
        if library == "pandas":
            feeds = {name: feed.to_pandas() for name, feed in feeds.items()}
        names = {"pl": pl, "pd": pd, **feeds}
        exec(cell, names)
        return pl.from_pandas(names["answer"]) if library == "pandas" else names["answer"]

    @cached_property
    def right(self):
        return self.run(self.cell("polars"))

    @cached_property
    def edited(self):
        """What mechanical edits of the author's solution give. It is in polars, whatever the learner writes."""
        tables = []
        for edit in edits_of([self.cell("polars")]):
            with suppress(Exception):  # An edit need not run.
                tables.append(Slipped(edit.slip, self.run(edit.cells[0])))
        return [each for each in tables if diagnose(each.table, self.right, self.key, {}).status != "passed"]

    def verdict(self, library, slip=None):
        table = self.run(self.cell(library, slip), library)
        feeds = {f"raw/{name}": feed for name, feed in self.feeds().items()}
        return diagnose(table, self.right, self.key, feeds, money=self.money, library=library, edited=self.edited)
