"""One schedule, as a user operates it."""

from datetime import datetime
from typing import Any

import polars as pl

from labkit.errors import Conflict, NotFound
from labkit.triggers import Event, Trigger
from labkit.workspace.builds.specs import setup_dataset
from labkit.workspace.builds.trash import trash
from labkit.workspace.core.clock import moment
from labkit.workspace.core.users import User
from labkit.workspace.schedules.records import Definition, ScheduleRun, ScheduleVersion
from labkit.workspace.schedules.scheduler import Scheduler


class Schedule:
    def __init__(self, scheduler: Scheduler, rid: str, user: str) -> None:
        self.rid, self.user = rid, user
        self._scheduler, self._schedules, self._catalog = scheduler, scheduler.schedules, scheduler.catalog

    @property
    def version(self) -> ScheduleVersion:
        """The current one. Its `editor` is the last editor."""
        return self._schedules.current(self.rid)

    @property
    def definition(self) -> Definition:
        return self.version.definition

    @property
    def editor(self) -> User:
        """The user who saved the current version."""
        return self._schedules.resources.users.get(self.version.editor)

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def trigger(self) -> Trigger:
        """With the schedules that it watches by name, while they exist."""

        def name(event: Event) -> str:
            return self._schedules.name_of(event.subject) or event.subject

        return self.definition.trigger.with_subjects(name)

    @property
    def paused(self) -> bool:
        return bool(self._schedules.row(self.rid)["paused"])

    @property
    def creator(self) -> str:
        return str(self._schedules.row(self.rid)["creator"])

    @property
    def created(self) -> datetime:
        return moment(self._schedules.row(self.rid)["created"])

    @property
    def warning(self) -> str | None:
        if not self.definition.retrigger or self._scheduler.limited(self.definition.request.targets):
            return None
        warning = "Re-trigger has no effect: no target of this schedule has an input with a transaction_limit."
        if upstream := self._scheduler.limited(self.builds()):
            return f"{warning} {upstream[0]} has one, so add it to the targets."
        return warning

    def builds(self) -> list[str]:
        """Every dataset that a run would build if all were stale. Only the targets, while those cannot be resolved."""
        return self._scheduler.datasets_of(self.definition)

    def versions(self) -> list[ScheduleVersion]:
        """Newest first."""
        return self._schedules.versions(self.rid)

    def runs(self, limit: int = -1) -> list[ScheduleRun]:
        """Those that have started, newest first."""
        return self._schedules.started_runs(self.rid, limit)

    def pending(self) -> list[ScheduleRun]:
        """Those that wait for a run in progress."""
        return self._schedules.pending_runs(self.rid)

    def _require_editor(self, verb: str) -> None:
        self._schedules.require_editor(self.definition, self.user, verb, self.rid)

    def start(self, **parameters: Any) -> ScheduleRun:
        """Runs it now, paused or not, and returns without waiting for the build."""
        self._require_editor("Run")
        return self._scheduler.request_run(self.rid, "manual", self.user, parameters)

    def run(self, **parameters: Any) -> ScheduleRun:
        """Like `start`. On the real clock it also waits, since no server may be there to do the build."""
        rid = self.start(**parameters).rid
        if self._catalog.clock.is_simulated:
            self._scheduler.tick()
        else:
            self._scheduler.wait(lambda: self._schedules.is_idle(self.rid))
        return self._schedules.run(rid)

    def pause(self) -> None:
        """Forgets the events seen so far, and ignores those that come."""
        self._require_editor("Pause")
        if self._catalog.clock.is_simulated:
            self._scheduler.tick()  # what is already due has happened
        self._schedules.pause(self.rid)

    def resume(self) -> None:
        self._require_editor("Unpause")
        self._schedules.resume(self.rid)

    def edit(self, **changes: Any) -> None:
        """A new version, with this user as last editor. It takes the arguments of `Workspace.create_schedule`."""
        with self._catalog.atomic():
            definition = self.definition.edited(**changes)
            if "name" in changes and self._schedules.rid_named(definition.name) not in (None, self.rid):
                raise Conflict(f"Another schedule is called {definition.name!r}. Choose another name.")
            self._schedules.save(definition, self.user, self.rid)
            if "parameters" in changes:
                self._schedules.require_known_parameters(self.definition)

    def delete(self) -> None:
        self._require_editor("Delete")
        self._schedules.delete(self.rid)

    def setups(self) -> dict[str, dict[str, Any]]:
        """The parameters of each run setup of a parallelized schedule, by key."""
        return self._schedules.setups.of(self.rid)

    def delete_setup(self, key: str) -> None:
        self._require_editor("Replace")
        builds = self._scheduler.builds
        with self._catalog.atomic():
            if self._schedules.setups.find(self.rid, str(key)) is None:
                return
            self._schedules.setups.delete(self.rid, str(key))
            for target in self.definition.request.targets:  # or its rows would return with its key
                if built := builds.datasets.resources.find(setup_dataset(target, str(key))):
                    trash(builds, built)

    def union(self, target: str | None = None) -> pl.LazyFrame:
        """What the run setups have built for a target (by default the first), one after another."""
        datasets = self._scheduler.builds.datasets
        target = datasets.resources.canonical(target or self.definition.request.targets[0])
        names = (setup_dataset(target, key) for key in self.setups())
        views = (datasets.history(name).view() for name in names if datasets.resources.find(name))
        if parts := [view.scan() for view in views if view.end]:
            return pl.concat(parts, how="diagonal_relaxed")
        raise NotFound(f"No run setup of {self.name} has built {target} yet.", "DatasetViewNotFound")

    def __repr__(self) -> str:
        definition = self.definition
        projects = ", ".join(definition.projects or ())
        scope = f"scoped to {projects}" if projects else f"runs as {self.version.editor}"
        traits = [scope, *["re-trigger on"] * definition.retrigger, *["paused"] * self.paused]
        lines = [f"Schedule {self.name!r} builds {', '.join(definition.request.targets)} ({', '.join(traits)})"]
        return "\n  ".join(filter(None, [*lines, f"trigger: {self.trigger}", self.warning]))
