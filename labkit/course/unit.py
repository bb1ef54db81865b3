"""What a unit is made of."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import TYPE_CHECKING

from labkit.errors import LabkitError

if TYPE_CHECKING:
    import polars as pl

    from labkit.checks.attempt import Attempt
    from labkit.checks.verdict import Verdict
    from labkit.client import Client
    from labkit.course.drill import Drill
    from labkit.course.scenario import Scenario
    from labkit.workspace import Workspace

FIRST_MONDAY = datetime(2027, 5, 3, 8, tzinfo=UTC)


class Evidence(StrEnum):
    """How a step is known to be done."""

    INSTANCE = "instance check"
    DRILL = "drill"
    ATTESTED = "self-attested"


@dataclass(frozen=True)
class Step:
    """One task of a unit, with its card and its points. Its `number` begins with the unit's, as in "2.5".

    `check` reads through the client and returns a verdict, or raises `Halt` with one. Any other exception is a fault
    of the course's, and never a score.
    """

    number: str
    title: str
    points: float
    check: "Callable[[Client, Attempt], Verdict]"
    hints: tuple[str, ...]  # from a nudge to nearly the answer
    drill: "Callable[[Drill], None] | None" = None  # with one, the check reads the drill's workspace
    rubric: tuple[str, ...] = ()  # with one, the step is a written answer; each line is an equal share
    portable: bool = False  # the check needs only Foundry's own routes
    hidden: bool = False  # only the grader judges it
    solution: str = ""  # the code that its card may show, in a handout

    @property
    def evidence(self) -> Evidence:
        if self.drill:
            return Evidence.DRILL
        return Evidence.ATTESTED if self.rubric else Evidence.INSTANCE


@dataclass(frozen=True)
class Unit:
    """One notebook's worth of steps, and the state that an attempt starts from. Its module defines it as `UNIT`."""

    number: int
    title: str
    summary: str
    minutes: int
    version: int  # raise it when an older notebook could be graded differently
    steps: tuple[Step, ...]
    # The datasets that an attempt starts with. A check trusts them only while they still hold these rows.
    handout: "Callable[[Scenario], Mapping[str, pl.DataFrame]]"
    # The rest of the starting state: transforms, schedules, users, history.
    prepare: "Callable[[Workspace, Scenario], None] | None" = None
    # What `lab.play(name)` makes happen, once an attempt.
    stories: "Mapping[str, Callable[[Workspace, Scenario], None]]" = field(default_factory=dict)
    # What `lab.data` holds, by file name. By default, the handout as CSV.
    files: "Callable[[Scenario], Mapping[str, pl.DataFrame | bytes]] | None" = None
    # A reason to give no instance check any credit.
    guard: "Callable[[Client, Attempt], Verdict | None] | None" = None
    starts: datetime = FIRST_MONDAY
    video: str | None = None
    file_name: str = ""  # of its notebook, if the title does not give it
    seeds: tuple[int, ...] = ()  # the only ones that it has data for, in a handout
    # `Course.unit` fills in these two: the course's name, and its home project.
    course: str = ""
    project: str = ""

    @property
    def notebook(self) -> str:
        """The name of its notebook. By default that is its number and its title: 02-join-the-backbone.ipynb."""
        return self.file_name or f"{self.number:02}-{'-'.join(re.findall(r'[a-z0-9]+', self.title.lower()))}.ipynb"

    def require_data(self, scenario: "Scenario") -> None:
        """Raises `LabkitError` if the unit cannot give this scenario's data. A handout holds only some."""
        if self.seeds and scenario.seed not in self.seeds:
            listed = " and ".join(f"seed {seed}" for seed in self.seeds)
            raise LabkitError(f"This handout has no data for seed {scenario.seed}. It has {listed}.")
        if self.seeds and scenario.scale != 1:
            raise LabkitError("This handout has its data in one size. Leave out `scale`.")

    def step(self, number: str) -> Step:
        """The step with this number. Raises `LabkitError` if there is none."""
        for step in self.steps:
            if step.number == str(number):
                return step
        listed = ", ".join(step.number for step in self.steps)
        raise LabkitError(f"Unit {self.number} has no step {number!r}. Its steps are: {listed}.")
