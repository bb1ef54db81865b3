"""Running drills and checks: the same code behind a card, `labkit check` and the grader.

What is wrong with the work comes back as a verdict. Whatever these functions raise is a fault of labkit's.
"""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import httpx
import polars as pl

from labkit import faults
from labkit.api import create_app
from labkit.checks.attempt import Attempt
from labkit.checks.verdict import Halt, Verdict, failed, not_started, unknown
from labkit.client import Client, Missing, Unavailable
from labkit.course import attempts
from labkit.course.drill import Drill, drill_log
from labkit.course.scenario import Scenario
from labkit.course.unit import Evidence, Step, Unit
from labkit.disk import fresh_folder, latest_folder
from labkit.errors import LabkitError
from labkit.faults import Fault
from labkit.workspace import Workspace

CHANGED_FEEDS = "changed the feeds"


def local_client(workspace: Workspace) -> Client:
    """Speaks HTTP to the workspace's API, with no port or thread. It raises `Fault` if the API itself fails."""
    log = io.StringIO()

    def require_no_crash(response: httpx.Response) -> None:
        if response.is_server_error:
            said = response.read().decode()
            raise Fault(f"the API answered {response.status_code}") from Fault(log.getvalue() or said)

    http = httpx.Client(
        transport=httpx.WSGITransport(create_app(workspace, "local"), wsgi_errors=log),
        base_url="http://labkit",
        headers={"Authorization": "Bearer local"},
        event_hooks={"response": [require_no_crash]},
        trust_env=False,
    )
    return Client(http, workspace.home, lab_routes=True)


def rehearse(unit: Unit, step: Step, learner: Workspace, attempt: Attempt, drills: Path) -> None:
    """Runs a step's drill, which is the only time that judging runs the learner's code."""
    assert step.drill
    folder = fresh_folder(drills / step.number)
    scratch = f"drill/{step.number}/{attempt.seed}"
    with Workspace(folder, unit.starts, scratch=scratch, project=unit.project) as workspace:
        drill = Drill(learner=learner, workspace=workspace, attempt=attempt, handout=partial(attempts.handout_of, unit))
        stopped = None
        # Without the redirection, a print in the transform would bury the card.
        with _raising_faults(), redirect_stdout(io.StringIO()):
            try:
                step.drill(drill)
            except Halt as halt:
                stopped = halt.verdict
            except LabkitError as error:
                faults.note(error)
                seen = "The drill could not use what you published."
                stopped = failed(seen, str(error), mistake="the drill could not run")
        drill.finish(stopped)


@contextmanager
def _raising_faults() -> Iterator[None]:
    """Raises at the end of the block if a fault was noted in it, though it passed for a failed build or a refusal."""
    with faults.watching() as noted:
        yield
    if noted:
        raise noted[0]


@dataclass
class Judge:
    """One look at an attempt: it does not see what changes after its first verdict."""

    unit: Unit
    attempt: Attempt
    client: Client
    drills: Path
    handout: Mapping[str, pl.DataFrame] | None = None  # the feeds that may have changed; by default, all

    def verdict(self, step: Step) -> Verdict:
        """Runs the step's check. A drill must have been run first, with `rehearse`."""
        try:
            if step.evidence is Evidence.DRILL:
                with Workspace(latest_folder(self.drills / step.number), scratch="judged") as workspace:
                    client = local_client(workspace)
                    drill_log(client)  # halts unless the drill got to its end
                    return step.check(client, self.attempt)
            if step.evidence is Evidence.INSTANCE and self._objection:
                return self._objection
            return step.check(self.client, self.attempt)
        except Halt as halt:
            return halt.verdict
        except Unavailable as error:
            return unknown(str(error), "This says nothing about your work. Run the check again once that is put right.")
        except Missing as error:
            return unknown(str(error), "The check needs it. On a real instance, upload the feeds from lab.data first.")

    @cached_property
    def _objection(self) -> Verdict | None:
        """The verdict that stands in place of every instance check's, if the feeds cannot be trusted."""
        if self.client.lab_routes:  # on a real instance the feeds are the learner's own upload
            handout = self.unit.handout(Scenario.of(self.attempt)) if self.handout is None else self.handout
            for name, rows in handout.items():
                if not self._still_holds(name, rows):
                    return failed(
                        f"{name} no longer holds what the unit handed out.",
                        "Experiment under scratch/ instead. Run the cell with open_unit again to get the feeds back.",
                        mistake=CHANGED_FEEDS,
                    )
        return self.unit.guard(self.client, self.attempt) if self.unit.guard else None

    def _still_holds(self, name: str, rows: pl.DataFrame) -> bool:
        try:
            now = self.client.table(name)
        except Missing:
            return False
        if now.schema != rows.schema:
            return False
        may_grow = self.unit.prepare or self.unit.stories.keys() & set(self.attempt.played)
        if now.height != rows.height and not may_grow:
            return False
        return (
            now.head(rows.height).equals(rows)
            or rows.join(now, on=rows.columns, how="anti", nulls_equal=True).is_empty()
        )


def run_drill(unit: Unit, step: Step, attempt_folder: Path, drills_folder: Path, seed: int) -> None:
    """Runs a step's drill against the attempt that a notebook left on disk."""
    with suppress(Halt):  # the judge will say why the attempt does not open
        attempt, learner = _open(unit, attempt_folder, seed)
        with learner:
            rehearse(unit, step, learner, attempt, drills_folder)


def judge_unit(unit: Unit, attempt_folder: Path | None, drills_folder: Path, seed: int) -> dict[str, Verdict]:
    """Every step's verdict, from what the notebook and the drills left on disk."""
    try:
        attempt, workspace = _open(unit, attempt_folder, seed)
    except Halt as halt:
        return {step.number: halt.verdict for step in unit.steps}
    with workspace:
        judge = Judge(unit, attempt, local_client(workspace), drills_folder)
        return {step.number: judge.verdict(step) for step in unit.steps}


def _open(unit: Unit, folder: Path | None, seed: int) -> tuple[Attempt, Workspace]:
    """An attempt's record and workspace; or halts, with the verdict for all of its steps."""
    if folder is None or not (folder / attempts.RECORD).is_file():
        seen = f"The notebook never opened unit {unit.number}."
        raise Halt(not_started(seen, "Keep the cell with labkit.open_unit."))
    with _raising_faults():
        try:
            return attempts.load(folder, seed), Workspace(folder / attempts.WORKSPACE, scratch="judged")
        except Exception as error:  # the notebook could have left anything there
            faults.note(error)
            damage = type(error).__name__
    raise Halt(failed("The attempt's files are damaged.", damage, mistake="damaged attempt"))
