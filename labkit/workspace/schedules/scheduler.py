"""Turning triggers into runs and runs into builds, on either clock."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from labkit import faults
from labkit.errors import Conflict, Denied, Refused
from labkit.triggers import Event, Time, Trigger
from labkit.workspace.builds.failures import explain
from labkit.workspace.builds.records import BuildOutline, BuildRequest, BuildStatus
from labkit.workspace.builds.runner import Runner
from labkit.workspace.builds.specs import setup_dataset
from labkit.workspace.core.clock import moment
from labkit.workspace.core.interrupts import block
from labkit.workspace.core.resources import MAX_NAME_LENGTH
from labkit.workspace.schedules.definition import Definition
from labkit.workspace.schedules.records import ScheduleRecord, Schedules, ScheduleVersion
from labkit.workspace.schedules.runs import RunResult, ScheduleRun
from labkit.workspace.schedules.settings import parameter_values

MAX_SETUPS = 1000
POLL_SECONDS = 0.01
RUN_ERRORS = {
    "BuildTargetsMissingJobSpecs": "JobSpecNotFound",
    "BuildTargetsResolutionError": "CyclicDependency",
    "PermissionDenied": "PermissionDenied",
    "ScheduleOwnerNotFound": "ScheduleOwnerNotFound",
}
log = logging.getLogger("labkit.serve")


class Scheduler:
    def __init__(self, schedules: Schedules, runner: Runner) -> None:
        self.schedules = schedules
        self.runner = runner
        self.catalog = schedules.catalog
        self.builds = schedules.builds
        self.runs = schedules.runs
        self.watches = schedules.watches
        self.clock = schedules.catalog.clock
        self._examined = 0  # the last event that this process has held against the triggers that watch it
        self._passed_over: set[str] = set()  # schedules that had fired in the tick in which their event came

    def tick(self, step: Callable[[], bool] | None = None) -> None:
        """Does everything that is due now. `step` moves jobs along; by default they compute in this process."""
        step = step or self.runner.step
        # A job that ends at this instant comes before the instant's triggers, each of which is looked at only once.
        while self.clock.is_simulated and step() | self.dispatch():
            pass
        fired: set[str] = set()  # once a tick, or two schedules that watch each other fail would never end
        while self._fire_triggers(fired) | self.dispatch() | step():
            pass

    def next_due(self) -> datetime | None:
        return min(filter(None, (self.watches.next_time(), self.runner.next_due())), default=None)

    def wait(self, done: Callable[[], bool]) -> None:
        """Works through the queue until `done`. A simulated clock moves on as far as that takes."""
        while not done():
            if self.dispatch() | self.runner.step_while_waiting():
                continue
            if not self.clock.is_simulated:
                time.sleep(POLL_SECONDS)
            elif due := self.runner.next_due():
                self.clock.advance_to(due)
            else:
                raise Conflict("A job of another open Workspace holds the output. Let it finish, or cancel its build.")

    def _fire_triggers(self, fired: set[str]) -> bool:
        """Adds the schedules that it triggers to `fired`, and passes over those already there."""
        before = len(fired)
        newest = self.watches.newest_event()
        stirred = self._passed_over | self.watches.with_time_to_renew()
        if newest != self._examined:
            stirred |= self.watches.with_event_after(self._examined)
        passed_over = stirred & fired
        if stirred == passed_over and newest == self._examined:
            return False
        with self.catalog.atomic():
            for schedule in self.schedules.unpaused(stirred - passed_over):
                if self._fire(schedule):
                    fired.add(schedule.rid)
            self.catalog.after_commit(partial(self._mark, newest, passed_over))  # a rollback frees the numbers again
        return len(fired) > before

    def _mark(self, examined: int, passed_over: set[str]) -> None:
        self._passed_over = passed_over
        self._examined = examined

    def _fire(self, schedule: ScheduleRecord) -> bool:
        """Gives the schedule a run if its trigger holds, or a failed one if that cannot be told."""
        rid = schedule.rid
        trigger = self.schedules.version(schedule.version).definition.trigger
        instant = self.watches.expected(rid)
        if instant is None or instant <= self.clock.now:
            self.watches.expect(rid, trigger.next_time(self.clock.now))
        with self._failing_alone(rid, "trigger"):
            if not self._holds(trigger, self.watches.events_after(rid, schedule.seen), instant):
                return False
            self.schedules.use_up_events(rid)
            self.request_run(rid, "trigger")
            return True
        self.schedules.use_up_events(rid)
        return True

    @block
    def _failing_alone(self, schedule: str, cause: str) -> Iterator[None]:
        """An error in the block undoes it and becomes a failed run of this schedule, so that the others go on."""
        try:
            with self.catalog.atomic():
                yield
        except Exception as error:
            version = self.schedules.get(schedule).version
            self.runs.add_failed(schedule, version=version, cause=cause, **self._failure(schedule, error))

    def _failure(self, schedule: str, error: Exception) -> dict[str, str]:
        """Announces that a run has failed, and returns what to record of its error."""
        if isinstance(error, sqlite3.OperationalError):
            raise error  # a full disk is not this schedule's fault, and may pass
        faults.note(error)
        name = RUN_ERRORS.get(error.name, "TargetResolutionFailure") if isinstance(error, Refused) else "Internal"
        message = explain(error, [])
        log.info("A run of the schedule %r failed: %s", self.schedules.name_of(schedule), message)
        self.catalog.announce("scheduleFailed", schedule)
        return {"error_name": name, "error": message}

    def _holds(self, trigger: Trigger, latched: set[Event], instant: datetime | None) -> bool:
        """Whether the trigger holds now, or held at `instant` (the first of its times not yet looked at) or since."""
        now = self.clock.now
        # The real clock may have passed several instants since the last look; they give one run at most.
        could_hold = trigger.holds(lambda leaf: isinstance(leaf, Time) or leaf in latched)
        while could_hold and instant and instant <= now:
            if trigger.holds(partial(_satisfied, latched, instant)):
                return True
            instant = trigger.next_time(instant)
        return trigger.holds(partial(_satisfied, latched, None))

    def request_run(
        self, schedule: str, cause: str, user: str | None = None, given: dict[str, Any] | None = None
    ) -> ScheduleRun:
        """Starts a run, or leaves it pending behind one in progress. It does not wait, nor check permission."""
        with self.catalog.atomic():
            version = self.schedules.current(schedule)
            parameters, setup = self._parameters(version, parameter_values(given))
            rid = self.runs.queue(
                version.schedule, version=version.rid, cause=cause, user=user, parameters=parameters, setup=setup
            )
            self._start_pending(version.schedule, setup)
            return self.runs.get(rid)

    def _parameters(self, version: ScheduleVersion, given: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
        """Returns a run's parameters and the key of its setup, which remembers them."""
        definition = version.definition
        declared = parameter_values(definition.request.parameters)
        key = definition.parallel_by
        if unknown := given.keys() - declared.keys():
            raise Refused(
                f"{definition.name} has no parameter {unknown.pop()!r}. It has: {', '.join(declared) or 'none'}."
            )
        if key is None:
            return declared | given, None
        if given.get(key) is None or not str(given[key]).strip():
            raise Refused(f"{definition.name} is parallelized by {key!r}, so a run needs a value for it.")
        setups = self.schedules.setups
        setup = str(given[key])
        if (kept := setups.find(version.schedule, setup)) is None:
            if setups.count(version.schedule) >= MAX_SETUPS:
                raise Refused(f"A parallelized schedule keeps at most {MAX_SETUPS:,} run setups. Delete one first.")
            self._require_own_datasets(definition, setup)
        parameters = declared | (kept or {}) | given
        setups.save(version.schedule, setup, parameters)
        return parameters, setup

    def _require_own_datasets(self, definition: Definition, setup: str) -> None:
        """Refuses a new setup whose datasets, named after its key, cannot exist or are another schedule's."""
        if len(setup_dataset("", setup).rpartition("/")[2]) > MAX_NAME_LENGTH:
            raise Refused(
                f"{setup[:40]!r}… is too long to name a run setup's dataset. Use a shorter key, such as an id."
            )
        for rid in filter(self.schedules.exists, self.schedules.setups.schedules_with(setup)):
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

    def limited(self, datasets: list[str]) -> list[str]:
        """Returns the datasets whose transform has a transaction limit. Re-trigger acts only if a target is one."""
        return [dataset for dataset in datasets if (spec := self.builds.specs.producer(dataset)) and spec.limits]

    def dispatch(self) -> bool:
        """Closes the runs whose builds have ended, and starts those that waited for them."""
        if not self.builds.any_to_collect():
            return False
        with self.catalog.atomic():
            for build in self.builds.collect_ended():
                if run := self.runs.settle(build.rid):
                    self._follow(run, build)
                    self._start_pending(run.schedule, run.setup)
        return True

    def _follow(self, run: ScheduleRun, build: BuildOutline) -> None:
        """Announces how the run's build ended, and re-triggers if a backlog is left."""
        if build.status is BuildStatus.FAILED:
            self.catalog.announce("scheduleFailed", run.schedule)
        if build.status is not BuildStatus.SUCCEEDED:
            return
        self.catalog.announce("scheduleSucceeded", run.schedule)
        definition = self.schedules.current(run.schedule).definition
        if not definition.retrigger or self.schedules.get(run.schedule).paused:
            return
        with self._failing_alone(run.schedule, "re-trigger"):
            moved_on = any(job.rows_written for job in self.builds.get(build.rid).jobs)
            if moved_on and self.limited(definition.request.targets) and self.builds.needed(_request(definition, run)):
                kept = {name: run.parameters[name] for name in run.parameters.keys() & definition.request.parameters}
                self.request_run(run.schedule, "re-trigger", given=kept)

    def _start_pending(self, schedule: str, setup: str | None) -> None:
        while run := self.runs.next_pending(schedule, setup):
            version = self.schedules.current(schedule)
            ahead = self.runs.build_in_progress(schedule, setup)
            if ahead is None or version.definition.overlap == "allow":
                self._start(run, version)
            elif version.definition.overlap == "skip" and not self.builds.outline(ahead).finished:
                self.runs.record_start(run, RunResult.IGNORED, version=version.rid, error_name="Overlap")
            else:
                return

    def _start(self, run: ScheduleRun, version: ScheduleVersion) -> None:
        try:
            self._authorize(version)
            build = self.builds.submit(_request(version.definition, run), version.editor, run.schedule)
        except Exception as error:
            self.runs.record_start(run, RunResult.FAILED, version=version.rid, **self._failure(run.schedule, error))
        else:
            result = RunResult.SUCCEEDED if build else RunResult.IGNORED
            self.runs.record_start(run, result, version=version.rid, build=build)

    def _authorize(self, version: ScheduleVersion) -> None:
        definition = version.definition
        resources = self.schedules.resources
        users = resources.users
        specs = self.builds.resolve(definition.request)
        written = {resources.project_of(name) for spec in specs for name in spec.outputs.values()}
        if definition.projects is not None:
            if outside := sorted(written - set(definition.projects)):
                raise Denied(f"The project {outside[0]!r} is outside the schedule's scope.", "PermissionDenied")
        elif not users.get(version.editor).active:
            raise Denied(f"It runs as {version.editor}, who has been deactivated.", "ScheduleOwnerNotFound")
        else:
            read = {resources.project_of(name) for spec in specs for name in spec.inputs.values()}
            users.require_editor(version.editor, written | read, "PermissionDenied")


def _request(definition: Definition, run: ScheduleRun) -> BuildRequest:
    # A parameter left without a value takes the transform's default.
    parameters = {name: value for name, value in run.parameters.items() if value is not None}
    return replace(definition.request, parameters=parameters, setup=run.setup)


def _satisfied(latched: set[Event], instant: datetime | None, leaf: Trigger) -> bool:
    if isinstance(leaf, Time):
        return instant is not None and leaf.next_match(moment(instant.timestamp() - 1)) == instant
    return leaf in latched
