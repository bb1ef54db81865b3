"""One schedule, as a user operates it."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from labkit.errors import Conflict, NotFound
from labkit.triggers import Event, Trigger
from labkit.workspace.builds.specs import setup_dataset
from labkit.workspace.builds.trash import trash
from labkit.workspace.core.clock import moment
from labkit.workspace.core.users import User
from labkit.workspace.schedules.definition import Definition
from labkit.workspace.schedules.records import ScheduleVersion
from labkit.workspace.schedules.runs import ScheduleRun
from labkit.workspace.schedules.scheduler import Scheduler


class Schedule:
    """A schedule, from `ws.create_schedule` or `ws.schedule`. It always shows what the workspace holds now.

    Whatever runs or changes it raises Denied unless the user can edit its projects.
    """

    def __init__(self, scheduler: Scheduler, rid: str, user: str) -> None:
        self.rid = rid
        self.user = user
        self._scheduler = scheduler
        self._schedules = scheduler.schedules
        self._runs = scheduler.runs
        self._catalog = scheduler.catalog

    @property
    def version(self) -> ScheduleVersion:
        """The current version, whose `editor` is the last editor's name."""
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
    def targets(self) -> list[str]:
        return list(self.definition.request.targets)

    @property
    def parallel_by(self) -> str | None:
        """The parameter whose value keys a run setup, if it is parallelized."""
        return self.definition.parallel_by

    @property
    def trigger(self) -> Trigger:
        """When it runs. The schedules that it watches go by name, while they exist."""

        def name(event: Event) -> str:
            return self._schedules.name_of(event.subject) or event.subject

        return self.definition.trigger.with_subjects(name)

    @property
    def paused(self) -> bool:
        return bool(self._schedules.get(self.rid).paused)

    @property
    def creator(self) -> str:
        return self._schedules.get(self.rid).creator

    @property
    def created(self) -> datetime:
        return moment(self._schedules.get(self.rid).created)

    @property
    def warning(self) -> str | None:
        """Why re-trigger has no effect, if it is on and has none."""
        if not self.definition.retrigger or self._scheduler.limited(self.targets):
            return None
        warning = "Re-trigger has no effect: no target of this schedule has an input with a transaction_limit."
        if upstream := self._scheduler.limited(self.builds()):
            return f"{warning} {upstream[0]} has one, so add it to the targets."
        return warning

    def builds(self) -> list[str]:
        """Returns every dataset that a run would build if all were stale, or just the targets if it would fail."""
        return self._scheduler.datasets_of(self.definition)

    def sources(self) -> list[str]:
        """Returns the datasets that a run reads and does not build, sorted. Raises Refused if no run could start."""
        specs = self._scheduler.builds.resolve(self.definition.request)
        read = {name for spec in specs for name in spec.inputs.values()}
        built = {name for spec in specs for name in spec.outputs.values()}
        return sorted(read - built)

    def affected(self) -> list[str]:
        """Returns what a run would build for those targets that have a transform, as Foundry's API lists it."""
        builds = self._scheduler.builds
        request = self.definition.request
        published = [target for target in request.targets if builds.specs.producer(target)]
        return builds.covered(replace(request, targets=published)) if published else []

    def versions(self) -> list[ScheduleVersion]:
        """Returns every version that has been saved, newest first."""
        return self._schedules.versions(self.rid)

    def runs(self, limit: int = -1) -> list[ScheduleRun]:
        """Returns the runs that have started, newest first."""
        return self._runs.started(self.rid, limit)

    def pending(self) -> list[ScheduleRun]:
        """Returns the runs that wait for one in progress, newest first."""
        return self._runs.pending(self.rid)

    def page_of_runs(self, before: int, limit: int) -> list[tuple[int, ScheduleRun]]:
        """Returns the runs before an id, each with its own id, pending ones included, newest first."""
        return self._runs.page(self.rid, before=before, limit=limit)

    def _require_editor(self, verb: str) -> None:
        self._schedules.require_editor(self.definition, self.user, verb, self.rid)

    def start(self, **parameters: Any) -> ScheduleRun:
        """Runs it now, paused or not, and returns the run without waiting for its build.

        The `parameters` override the schedule's own for this run. Raises Refused for one that it does not have.
        """
        self._require_editor("Run")
        return self._scheduler.request_run(self.rid, "manual", self.user, parameters)

    def run(self, **parameters: Any) -> ScheduleRun:
        """Runs it now, as `start` does, and returns the run.

        On the real clock it waits for the build, since no server may be there to do it. On a simulated clock the
        build ends as the clock is advanced.
        """
        rid = self.start(**parameters).rid
        if self._catalog.clock.is_simulated:
            self._scheduler.tick()
        else:
            self._scheduler.wait(lambda: self._runs.all_settled(self.rid))
        return self._runs.get(rid)

    def pause(self) -> None:
        """Stops its trigger, which forgets the events seen so far and ignores those that come."""
        self._require_editor("Pause")
        if self._catalog.clock.is_simulated:
            self._scheduler.tick()  # what is already due has happened
        self._schedules.pause(self.rid)

    def resume(self) -> None:
        """Starts its trigger afresh. Nothing that happened during the pause is caught up."""
        self._require_editor("Unpause")
        self._schedules.resume(self.rid)

    def edit(self, **changes: Any) -> None:
        """Saves a new version with these arguments of `create_schedule` changed, and this user as last editor.

        Raises Refused for a bad setting, and Conflict for another schedule's name.
        """
        with self._catalog.atomic():
            definition = self.definition.edited(**changes)
            if "name" in changes and self._schedules.rid_named(definition.name) not in (None, self.rid):
                raise Conflict(f"Another schedule is called {definition.name!r}. Choose another name.")
            self._schedules.save(definition, self.user, self.rid)
            if "parameters" in changes:
                self._schedules.require_known_parameters(self.definition)

    def redefine(self, change: Callable[[Definition], Definition]) -> None:
        """Saves as a new version what `change` makes of the definition, with no other writer in between."""
        with self._catalog.atomic():
            self._schedules.save(change(self.definition), self.user, self.rid)

    def delete(self) -> None:
        """Deletes the schedule and its pending runs. What it built stays."""
        self._require_editor("Delete")
        self._schedules.delete(self.rid)

    def setups(self) -> dict[str, dict[str, Any]]:
        """Returns the parameters of each run setup of a parallelized schedule, by key."""
        return self._schedules.setups.of(self.rid)

    def delete_setup(self, key: str) -> None:
        """Forgets a run setup, if there is one with this key, and trashes what it built for the targets."""
        self._require_editor("Replace")
        builds = self._scheduler.builds
        with self._catalog.atomic():
            if self._schedules.setups.find(self.rid, str(key)) is None:
                return
            self._schedules.setups.delete(self.rid, str(key))
            for target in self.targets:  # or its rows would return with its key
                if built := builds.datasets.resources.find(setup_dataset(target, str(key))):
                    trash(builds, built)

    def union(self, target: str | None = None) -> pl.LazyFrame:
        """Returns what the run setups have built for a target (by default the first), one after another.

        Raises NotFound if none has built it yet.
        """
        datasets = self._scheduler.builds.datasets
        target = datasets.resources.canonical(target or self.targets[0])
        names = (setup_dataset(target, key) for key in self.setups())
        views = (datasets.history(name).view() for name in names if datasets.resources.find(name))
        if parts := [view.scan() for view in views if view.end]:
            return pl.concat(parts, how="diagonal_relaxed")
        raise NotFound(f"No run setup of {self.name} has built {target} yet.", "DatasetViewNotFound")

    def __repr__(self) -> str:
        definition = self.definition
        projects = ", ".join(definition.projects or ())
        scope = f"scoped to {projects}" if projects else f"runs as {self.version.editor}"
        traits = [scope]
        if definition.retrigger:
            traits.append("re-trigger on")
        if self.paused:
            traits.append("paused")
        lines = [f"Schedule {self.name!r} builds {', '.join(definition.request.targets)} ({', '.join(traits)})"]
        return "\n  ".join(filter(None, [*lines, f"trigger: {self.trigger}", self.warning]))
