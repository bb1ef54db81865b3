"""Turning triggers into runs and runs into builds, on either clock."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from sqlite3 import Row
from typing import Any

from labkit.errors import Conflict, Denied, Refused
from labkit.triggers import Event, Time, Trigger
from labkit.workspace.builds import BuildRequest, BuildStatus
from labkit.workspace.clock import moment, optional_moment
from labkit.workspace.resources import MAX_NAME_LENGTH, project_of
from labkit.workspace.runner import Runner
from labkit.workspace.schedules import Definition, Run, RunResult, Schedules, Version
from labkit.workspace.specs import setup_dataset

MAX_SETUPS = 1000
POLL_SECONDS = 0.01
RUN_ERRORS = {
    "BuildTargetsMissingJobSpecs": "JobSpecNotFound",
    "BuildTargetsResolutionError": "CyclicDependency",
    "PermissionDenied": "PermissionDenied",
    "ScheduleOwnerNotFound": "ScheduleOwnerNotFound",
}


class Scheduler:
    def __init__(self, schedules: Schedules, runner: Runner) -> None:
        self.schedules, self.runner = schedules, runner
        self.catalog, self.builds, self.clock = schedules.catalog, schedules.builds, schedules.catalog.clock
        self._examined = 0  # the last event that this process has held against every trigger

    def tick(self) -> None:
        """Does everything that is due now."""
        # A job that ends at this instant comes before the instant's triggers, each of which is looked at only once.
        while self.clock.is_simulated and self.runner.step() | self.dispatch():
            pass
        fired: set[str] = set()  # once a tick, or two schedules that watch each other fail would never end
        while self.fire_triggers(fired) | self.dispatch() | self.runner.step():
            pass

    def next_due(self) -> datetime | None:
        crons = optional_moment(self.catalog.value("SELECT min(next_time) FROM schedules WHERE NOT paused"))
        return min(filter(None, (crons, self.runner.next_due())), default=None)

    def wait(self, done: Callable[[], bool]) -> None:
        """Works through the queue until `done`. A simulated clock moves on as far as that takes."""
        while not done():
            if self.dispatch() | self.runner.step():
                continue
            if not self.clock.is_simulated:
                time.sleep(POLL_SECONDS)
            elif due := self.runner.next_due():
                self.clock.advance_to(due)
            else:
                raise Conflict("A job of another open Workspace holds the output. Let it finish, or cancel its build.")

    def fire_triggers(self, fired: set[str]) -> bool:
        """Adds the schedules that it triggers to `fired`, and passes over those already there."""
        before = len(fired)
        newest = self.catalog.value("SELECT max(sequence) FROM events") or 0
        # A schedule that holds an event and waits for more needs no new look until something else happens.
        due = "FROM schedules WHERE NOT paused AND (next_time <= ? OR seen < ?)"
        bounds = self.catalog.now(), newest if newest > self._examined else 0
        if not self.catalog.row(f"SELECT 1 {due}", *bounds):
            return False
        with self.catalog.atomic():
            events = {Event(type, subject): order for type, subject, order in self.catalog.rows("SELECT * FROM events")}
            rows = self.catalog.rows(f"SELECT * {due} ORDER BY rowid", *bounds)
            passed_over = any(row["rid"] in fired for row in rows)
            for row in rows:
                if row["rid"] not in fired and self._is_triggered(row, events):
                    fired.add(row["rid"])
                    self.catalog.update("schedules", row["rid"], seen=self.catalog.sequence())
                    self.request_run(row["rid"], "trigger")
        if not passed_over:
            self._examined = newest
        return len(fired) > before

    def _is_triggered(self, row: Row, events: dict[Event, int]) -> bool:
        trigger, now = self.schedules.version(row["version"]).definition.trigger, self.clock.now
        latched = {leaf for leaf in trigger.leaves() if isinstance(leaf, Event) and events.get(leaf, 0) > row["seen"]}
        if not latched and (latest := max(events.values(), default=0)) > row["seen"]:
            self.catalog.update("schedules", row["rid"], seen=latest)  # none of it matters, so do not look again
        instant = optional_moment(row["next_time"])
        if instant and instant <= now:
            self.schedules.look_ahead(row["rid"], trigger)
        # The real clock may have passed several instants since the last look; they give one run at most.
        could_hold = trigger.holds(lambda leaf: isinstance(leaf, Time) or leaf in latched)
        while could_hold and instant and instant <= now:
            if trigger.holds(partial(_satisfied, latched, instant)):
                return True
            instant = trigger.next_time(instant)
        return trigger.holds(partial(_satisfied, latched, None))

    def request_run(
        self, schedule: str, cause: str, user: str | None = None, given: dict[str, Any] | None = None
    ) -> Run:
        """Starts a run, or leaves it pending behind one in progress. It does not wait, nor check permission."""
        with self.catalog.atomic():
            version = self.schedules.current(schedule)
            parameters, setup = self._parameters(version, given or {})
            about = (version.schedule, setup, json.dumps(parameters, sort_keys=True))
            # Triggers that wait for the same thing collapse into one run.
            same = "NOT settled AND result IS NULL AND schedule = ? AND setup IS ? AND parameters = ?"
            if (rid := self.catalog.value(f"SELECT rid FROM runs WHERE {same}", *about)) is None:
                self.catalog.insert(
                    "runs",
                    rid=(rid := self.catalog.new_rid("run")),
                    version=version.rid,
                    time=self.catalog.now(),
                    cause=cause,
                    user=user,
                    **dict(zip(("schedule", "setup", "parameters"), about, strict=True)),
                )
            elif user:  # a pause drops only the runs that nobody asked for
                self.catalog.update("runs", rid, user=user, cause=cause)
            self._start_pending()
            return self.schedules.run(rid)

    def _parameters(self, version: Version, given: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
        definition = version.definition
        declared, key = definition.request.parameters, definition.parallel_by
        if unknown := given.keys() - declared.keys():
            raise Refused(
                f"{definition.name} has no parameter {unknown.pop()!r}. It has: {', '.join(declared) or 'none'}."
            )
        if key is None:
            return declared | given, None
        if given.get(key) is None or not str(given[key]).strip():
            raise Refused(f"{definition.name} is parallelized by {key!r}, so a run needs a value for it.")
        setups, setup = self.setups(version.schedule), str(given[key])
        if setup not in setups:
            if len(setups) >= MAX_SETUPS:
                raise Refused(f"A parallelized schedule keeps at most {MAX_SETUPS:,} run setups. Delete one first.")
            self._require_own_datasets(definition, setup)
        parameters = declared | setups.get(setup, {}) | given
        self.catalog.execute(
            "INSERT OR REPLACE INTO run_setups VALUES (?, ?, ?)", version.schedule, setup, json.dumps(parameters)
        )
        return parameters, setup

    def _require_own_datasets(self, definition: Definition, setup: str) -> None:
        """A new setup's datasets are named after its key."""
        if len(setup_dataset("", setup).rpartition("/")[2]) > MAX_NAME_LENGTH:
            raise Refused(
                f"{setup[:40]!r}… is too long to name a run setup's dataset. Use a shorter key, such as an id."
            )
        holders = "SELECT rid FROM schedules JOIN run_setups ON schedule = rid WHERE key = ?"
        for (rid,) in self.catalog.rows(holders, setup):
            other = self.schedules.current(rid).definition
            if shared := set(self.datasets_of(other)) & set(self.datasets_of(definition)):
                raise Conflict(
                    f"The schedule {other.name!r} already builds {setup_dataset(min(shared), setup)}. "
                    f"Run that schedule, or first call its delete_setup({setup!r})."
                )

    def datasets_of(self, definition: Definition) -> list[str]:
        try:
            return self.builds.covered(definition.request)
        except Refused:
            return definition.request.targets

    def setups(self, schedule: str) -> dict[str, dict[str, Any]]:
        rows = self.catalog.rows("SELECT key, parameters FROM run_setups WHERE schedule = ? ORDER BY key", schedule)
        return {key: json.loads(parameters) for key, parameters in rows}

    def dispatch(self) -> bool:
        """Closes the runs whose builds have ended, and starts those that waited for them."""
        ended = "NOT settled AND (SELECT status FROM builds WHERE rid = runs.build) != 'RUNNING'"
        if not self.schedules.runs(ended):
            return False
        with self.catalog.atomic():
            for run in reversed(self.schedules.runs(ended)):
                self._settle(run)
            self._start_pending()
        return True

    def _settle(self, run: Run) -> None:
        self.catalog.update("runs", run.rid, settled=1)
        build = self.builds.get(str(run.build))
        if build.status is BuildStatus.FAILED:
            self.catalog.announce("scheduleFailed", run.schedule)
        if build.status is not BuildStatus.SUCCEEDED:
            return
        self.catalog.announce("scheduleSucceeded", run.schedule)
        definition = self.schedules.current(run.schedule).definition
        moved_on = any(job.rows_written for job in build.jobs)
        if definition.retrigger and moved_on and not self.schedules.row(run.schedule)["paused"]:
            try:
                backlog = self.has_limit(definition) and self.builds.needed(_request(definition, run))
            except Refused:
                return  # the next run will meet the same trouble, and report it
            if backlog:
                kept = {name: run.parameters[name] for name in run.parameters.keys() & definition.request.parameters}
                self.request_run(run.schedule, "re-trigger", given=kept)

    def has_limit(self, definition: Definition) -> bool:
        """Re-trigger has no effect without one."""
        return any(spec.limits for spec in map(self.builds.specs.producer, definition.request.targets) if spec)

    def _start_pending(self) -> None:
        unsettled = self.schedules.runs("NOT settled")
        busy = {(run.schedule, run.setup): run.build for run in unsettled if run.build}
        for run in (run for run in reversed(unsettled) if not run.build):
            ahead = busy.get((run.schedule, run.setup))
            overlap = self.schedules.current(run.schedule).definition.overlap
            if ahead is None or overlap == "allow":
                if build := self._start(run):
                    busy[run.schedule, run.setup] = build
            elif overlap == "skip" and not self.builds.get(ahead).finished:
                self.catalog.update("runs", run.rid, result=RunResult.IGNORED, error_name="Overlap", settled=1)

    def _start(self, run: Run) -> str | None:
        version = self.schedules.current(run.schedule)
        outcome: dict[str, object]
        build = None
        try:
            self._authorize(version)
            build = self.builds.submit(_request(version.definition, run), version.editor, run.schedule)
            outcome = {"result": RunResult.SUCCEEDED if build else RunResult.IGNORED, "build": build}
        except Refused as error:
            name = RUN_ERRORS.get(error.name, "TargetResolutionFailure")
            outcome = {"result": RunResult.FAILED, "error_name": name, "error": str(error)}
            self.catalog.announce("scheduleFailed", run.schedule)
        self.catalog.update("runs", run.rid, version=version.rid, time=self.catalog.now(), settled=not build, **outcome)
        return build

    def _authorize(self, version: Version) -> None:
        definition, users = version.definition, self.schedules.resources.users
        specs = self.builds.resolve(definition.request)
        written = {project_of(name) for spec in specs for name in spec.outputs.values()}
        if definition.projects is not None:
            if outside := sorted(written - set(definition.projects)):
                raise Denied(f"The project {outside[0]!r} is outside the schedule's scope.", "PermissionDenied")
        elif not users.get(version.editor).active:
            raise Denied(f"It runs as {version.editor}, who has been deactivated.", "ScheduleOwnerNotFound")
        else:
            read = {project_of(name) for spec in specs for name in spec.inputs.values()}
            users.require_editor(version.editor, written | read, "PermissionDenied")


def _request(definition: Definition, run: Run) -> BuildRequest:
    # A parameter left without a value takes the transform's default.
    parameters = {name: value for name, value in run.parameters.items() if value is not None}
    return replace(definition.request, parameters=parameters, setup=run.setup)


def _satisfied(latched: set[Event], instant: datetime | None, leaf: Trigger) -> bool:
    if isinstance(leaf, Time):
        return instant is not None and leaf.next_match(moment(instant.timestamp() - 1)) == instant
    return leaf in latched
