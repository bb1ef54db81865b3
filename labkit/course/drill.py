"""A drill replays a story against what the learner published, in a clean workspace of its own."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started
from labkit.client import Client, Json
from labkit.course.scenario import Scenario
from labkit.errors import LabkitError
from labkit.workspace import Workspace
from labkit.workspace.schedules.handle import Schedule

LOG = "drill/log"


@dataclass
class Drill:
    """What a step's `drill` is given. It writes in `workspace`, which starts empty, and the check then reads that."""

    learner: Workspace  # only to read from
    workspace: Workspace
    attempt: Attempt
    handout: Callable[[Scenario], Mapping[str, pl.DataFrame]]  # the unit's
    log: list[Json] = field(default_factory=list)

    @property
    def scenario(self) -> Scenario:
        """The seed and the scale of the learner's attempt."""
        return Scenario.of(self.attempt)

    @property
    def feeds(self) -> dict[str, pl.DataFrame]:
        """The datasets that the learner's attempt started with, whatever has become of them there."""
        return dict(self.handout(self.scenario))

    def note(self, **entry: Any) -> None:
        """Tells the check where to look: a transaction's RID, a time, an error. It reads these with `drill_log`."""
        self.log.append(entry)

    def land(self, feeds: Mapping[str, pl.DataFrame]) -> None:
        """Writes each frame to the dataset of its name, as a SNAPSHOT."""
        for name, rows in feeds.items():
            self.workspace.write(name, rows)

    def adopt_transforms(self, target: str, takes: timedelta = timedelta(minutes=1)) -> None:
        """Publishes here the learner's code for a dataset and its ancestors. Each job `takes` that long.

        Raises `Halt`, as not started, if the learner has published nothing for the dataset.
        """
        if self.learner.published(target) is None:
            raise Halt(not_started(f"No transform is published for {target} yet."))
        self.workspace.copy_transforms(self.learner, target, takes=takes)

    def adopt_schedule(self, schedule: Schedule) -> Schedule:
        """Copies one of the learner's schedules here, with its last editor, and returns the copy."""
        return self.workspace.copy_schedule(schedule)

    def build(self, target: str, most: int = 25) -> str | None:
        """Builds until nothing is stale, and returns the error if a build fails."""
        try:
            for _ in range(most):
                if self.workspace.build(target) is None:
                    return None
        except LabkitError as error:
            return str(error)
        return f"After {most} builds {target} was still stale. Does the transform write its output every time?"

    def head(self, dataset: str) -> str | None:
        """The RID of a dataset's newest commit here, or None if it has none."""
        commit = self.workspace.head(dataset)
        return commit.rid if commit else None

    def finish(self, stopped: Verdict | None) -> None:
        """Stores the notes, and the verdict that stopped the drill if one did. The engine calls this."""
        entry = json.dumps({"log": self.log, "stopped": stopped and stopped.to_json()}, default=str)
        self.workspace.write(LOG, pl.DataFrame({"entry": [entry]}))


def drill_log(client: Client) -> list[Json]:
    """What the drill noted, in order. Raises `Halt` with the step's verdict if it did not get to its end."""
    if not client.dataset(LOG):
        cause = "The published code ran out of time or memory, or ended the process."
        raise Halt(failed("The drill did not finish.", cause, mistake="the drill did not finish"))
    entry = json.loads(client.table(LOG).item())
    if entry["stopped"]:
        # The learner's code ran in the drill's process, so nothing that it left can award points.
        stopped = Verdict.from_json(entry["stopped"])
        if stopped.status is Status.NOT_STARTED:
            raise Halt(not_started(stopped.seen, stopped.cause))
        raise Halt(failed(stopped.seen, stopped.cause, mistake=stopped.mistake))
    return list(entry["log"])
