"""Schedules, their versions and their runs, as the catalog records them."""

import json
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from sqlite3 import Row
from typing import Any

from labkit import triggers
from labkit.errors import NotFound, Refused
from labkit.triggers import Event, Trigger
from labkit.workspace.builds.parameters import require_known
from labkit.workspace.builds.records import BuildRequest, Builds
from labkit.workspace.core.clock import moment
from labkit.workspace.core.resources import MAX_NAME_LENGTH, project_of
from labkit.workspace.schedules.settings import parameter_values, read_settings
from labkit.workspace.schedules.setups import Setups
from labkit.workspace.schedules.watches import Watches


class RunResult(StrEnum):
    SUCCEEDED = "Succeeded"  # a build started; it may yet fail
    IGNORED = "Ignored"  # nothing was stale
    FAILED = "Failed"  # no build could start


@dataclass(frozen=True)
class Definition:
    name: str
    request: BuildRequest
    trigger: Trigger = field(default_factory=triggers.manual)
    retrigger: bool = False
    projects: list[str] | None = None  # None for user scope: it runs as its last editor
    parallel_by: str | None = None  # the parameter whose value keys a run setup
    description: str = ""
    overlap: str = "wait"  # a SQL workload may instead "skip" or "allow" a run that meets one in progress

    @classmethod
    def of(cls, name: object, targets: object, **settings: Any) -> "Definition":
        """From the arguments of `Workspace.create_schedule`. Raises Refused for a bad one."""
        needed = read_settings({"name": name, "targets": targets})
        return cls(needed["name"], BuildRequest(needed["targets"])).edited(**settings)

    def edited(self, **settings: Any) -> "Definition":
        """A copy with these arguments of `Workspace.create_schedule` changed. Raises Refused for a bad one."""
        fields = read_settings(settings)
        of_request = {name: fields.pop(name) for name in fields.keys() & vars(self.request).keys()}
        return replace(self, request=replace(self.request, **of_request), **fields)

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"request": asdict(self.request), "trigger": self.trigger.to_json()})


@lru_cache(8192)
def _parse(text: str) -> Definition:
    """Reads even a definition that cannot run, so that it can still be listed, edited and deleted."""
    fields = json.loads(text)
    try:
        trigger = triggers.from_json(fields["trigger"])
    except Refused as error:
        trigger = triggers.Unreadable(fields["trigger"], str(error))
    request = fields["request"] | {"parameters": fields["request"]["parameters"] or {}}
    return Definition(**fields | {"request": BuildRequest(**request), "trigger": trigger})


@dataclass(frozen=True)
class ScheduleVersion:
    rid: str
    schedule: str
    definition: Definition
    editor: str
    created: datetime

    @classmethod
    def from_row(cls, row: Row) -> "ScheduleVersion":
        return cls(row["rid"], row["schedule"], _parse(row["definition"]), row["editor"], moment(row["created"]))


@dataclass(frozen=True, repr=False)
class ScheduleRun:
    rid: str
    schedule: str
    version: str
    time: datetime
    cause: str  # "trigger", "re-trigger", or what asked for it by hand
    user: str | None
    parameters: dict[str, Any]
    setup: str | None
    result: RunResult | None  # None while it waits for the run before it
    build: str | None
    error_name: str | None
    error: str | None

    @classmethod
    def from_row(cls, row: Row) -> "ScheduleRun":
        values = {key: value for key, value in dict(row).items() if key not in ("id", "settled")}
        values |= {"time": moment(row["time"]), "parameters": json.loads(row["parameters"])}
        values["result"] = row["result"] and RunResult(row["result"])
        return cls(**values)

    def __repr__(self) -> str:
        return f"<{self.time:%Y-%m-%d %H:%M} {self.result or 'Pending'}{f': {self.error}' if self.error else ''}>"


class Schedules:
    def __init__(self, builds: Builds) -> None:
        self.builds, self.catalog, self.resources = builds, builds.catalog, builds.datasets.resources
        self.watches = Watches(self.catalog)
        self.setups = Setups(self.catalog)

    def row(self, name: str) -> Row:
        """By RID or name."""
        if row := self.catalog.row("SELECT * FROM schedules WHERE rid = ?1 OR name = ?1 ORDER BY rowid", name):
            return row
        raise NotFound(f"There is no schedule {name!r}.", "ScheduleNotFound", scheduleRid=name)

    def rid_named(self, name: str) -> str | None:
        rid: str | None = self.catalog.value("SELECT rid FROM schedules WHERE name = ? ORDER BY rowid", name)
        return rid

    def name_of(self, rid: str) -> str | None:
        name: str | None = self.catalog.value("SELECT name FROM schedules WHERE rid = ?", rid)
        return name

    def in_order(self, rids: set[str]) -> list[Row]:
        """The rows of those that still exist and are not paused, oldest first."""
        query = "SELECT * FROM schedules WHERE rid IN (SELECT value FROM json_each(?)) AND NOT paused ORDER BY rowid"
        return self.catalog.rows(query, json.dumps(list(rids)))

    def rids(self) -> list[str]:
        return [rid for (rid,) in self.catalog.rows("SELECT rid FROM schedules ORDER BY rowid")]

    def version(self, rid: str) -> ScheduleVersion:
        if row := self.catalog.row("SELECT * FROM schedule_versions WHERE rid = ?", rid):
            return ScheduleVersion.from_row(row)
        raise NotFound(f"There is no schedule version {rid}.", "ScheduleVersionNotFound", scheduleVersionRid=rid)

    def versions(self, schedule: str) -> list[ScheduleVersion]:
        rows = self.catalog.rows("SELECT * FROM schedule_versions WHERE schedule = ? ORDER BY id DESC", schedule)
        return [ScheduleVersion.from_row(row) for row in rows]

    def current(self, schedule: str) -> ScheduleVersion:
        return self.version(self.row(schedule)["version"])

    def run(self, rid: str) -> ScheduleRun:
        for run in self._runs("SELECT * FROM runs WHERE rid = ?", rid):
            return run
        raise NotFound(f"There is no schedule run {rid}.", "ScheduleRunNotFound", runRid=rid)

    def started_runs(self, schedule: str, limit: int = -1) -> list[ScheduleRun]:
        """Newest first."""
        query = "SELECT * FROM runs WHERE schedule = ? AND result NOT NULL ORDER BY id DESC LIMIT ?"
        return self._runs(query, schedule, limit)

    def pending_runs(self, schedule: str) -> list[ScheduleRun]:
        """Those that wait for a run in progress, newest first."""
        query = "SELECT * FROM runs INDEXED BY pending_runs WHERE schedule = ? AND result IS NULL ORDER BY id DESC"
        return self._runs(query, schedule)

    def first_runs(self, schedule: str, count: int, limit: int) -> list[ScheduleRun]:
        """The newest `limit` among the schedule's first `count` runs, pending ones included, newest first."""
        query = "SELECT * FROM (SELECT * FROM runs WHERE schedule = ? ORDER BY id LIMIT ?) ORDER BY id DESC LIMIT ?"
        return self._runs(query, schedule, count, limit)

    def numbered_runs(self, schedule: str, before: int, limit: int) -> list[tuple[int, ScheduleRun]]:
        """A page of runs with their ids, pending ones included, newest first."""
        query = "SELECT * FROM runs WHERE schedule = ? AND id < ? ORDER BY id DESC LIMIT ?"
        return [(row["id"], ScheduleRun.from_row(row)) for row in self.catalog.rows(query, schedule, before, limit)]

    def next_pending(self, schedule: str, setup: str | None) -> ScheduleRun | None:
        query = "SELECT * FROM runs WHERE schedule = ? AND setup IS ? AND result IS NULL ORDER BY id LIMIT 1"
        return next(iter(self._runs(query, schedule, setup)), None)

    def build_in_progress(self, schedule: str, setup: str | None) -> str | None:
        """The newest build of the schedule and setup whose run is not settled."""
        query = "SELECT build FROM runs WHERE schedule = ? AND setup IS ? AND NOT settled AND build NOT NULL"
        build: str | None = self.catalog.value(f"{query} ORDER BY id DESC LIMIT 1", schedule, setup)
        return build

    def is_idle(self, schedule: str) -> bool:
        query = "SELECT 1 FROM runs INDEXED BY building_runs WHERE schedule = ? AND NOT settled AND build NOT NULL"
        return not self.catalog.row(f"{query} LIMIT 1", schedule) and not self.pending_runs(schedule)

    def _runs(self, query: str, *values: object) -> list[ScheduleRun]:
        return [ScheduleRun.from_row(row) for row in self.catalog.rows(query, *values)]

    def queue_run(
        self, schedule: str, cause: str, *, user: str | None, parameters: dict[str, Any], setup: str | None
    ) -> str:
        """The RID of a pending run. Requests that wait for the same thing collapse into one."""
        stored = json.dumps(parameters, sort_keys=True)
        same = "SELECT rid FROM runs WHERE result IS NULL AND schedule = ? AND setup IS ? AND parameters = ?"
        rid: str | None = self.catalog.value(same, schedule, setup, stored)
        if rid is None:
            return self._add_run(schedule, cause, user=user, parameters=stored, setup=setup)
        if user:  # a pause drops only the runs that nobody asked for
            self.catalog.update("runs", rid, user=user, cause=cause)
        return rid

    def add_failed_run(self, schedule: str, cause: str, *, error_name: str, error: str) -> None:
        outcome = {"result": RunResult.FAILED, "error_name": error_name, "error": error}
        self._add_run(schedule, cause, parameters="{}", settled=True, **outcome)

    def _add_run(self, schedule: str, cause: str, **columns: object) -> str:
        rid = self.catalog.new_rid("run")
        version = self.row(schedule)["version"]
        now = self.catalog.now()
        self.catalog.insert("runs", rid=rid, schedule=schedule, version=version, time=now, cause=cause, **columns)
        return rid

    def record_start(
        self,
        run: ScheduleRun,
        result: RunResult,
        *,
        build: str | None = None,
        error_name: str | None = None,
        error: str | None = None,
    ) -> None:
        """Ends a run's wait. One without a build is settled at once."""
        self.catalog.update(
            "runs",
            run.rid,
            version=self.row(run.schedule)["version"],
            time=self.catalog.now(),
            result=result,
            build=build,
            error_name=error_name,
            error=error,
            settled=build is None,
        )

    def settle(self, build: str) -> ScheduleRun | None:
        """Closes and returns the run that started the build, unless its schedule has been deleted."""
        query = "UPDATE runs SET settled = 1 WHERE build = ? AND NOT settled RETURNING *"
        return next(iter(self._runs(query, build)), None)

    def require_editor(self, definition: Definition, user: str, verb: str, rid: str | None) -> None:
        projects = [*map(project_of, definition.request.targets), *(definition.projects or ())]
        about = {"scheduleRid": rid} if rid else {}
        self.resources.users.require_editor(user, projects, f"{verb}SchedulePermissionDenied", **about)

    def require_known_parameters(self, definition: Definition) -> None:
        """Refuses a parameter that would be ignored. That shows only once the targets' transforms are published."""
        try:
            specs = self.builds.resolve(definition.request)
        except Refused:
            return
        require_known((name for name in definition.request.parameters if name != definition.parallel_by), specs)

    def save(self, definition: Definition, user: str, rid: str | None = None) -> str:
        """Makes a schedule, or a new version of the one with this RID."""
        with self.catalog.atomic():
            definition = self._checked(definition)
            exists = rid is not None and bool(self.catalog.row("SELECT 1 FROM schedules WHERE rid = ?", rid))
            self.require_editor(definition, user, "Replace" if exists else "Create", rid)
            rid = rid or self.catalog.new_rid("schedule")
            if exists:
                current = self.current(rid)
                self.require_editor(current.definition, user, "Replace", rid)
                if (current.definition, current.editor) == (definition, user):
                    return rid
                if current.definition.parallel_by != definition.parallel_by:  # or the union would mix two keys
                    self.setups.delete_all(rid)
            version, now = self.catalog.new_rid("schedule-version"), self.catalog.now()
            self.catalog.insert(
                "schedule_versions",
                rid=version,
                schedule=rid,
                definition=definition.to_json(),
                editor=user,
                created=now,
            )
            if exists:
                self.catalog.update("schedules", rid, name=definition.name, version=version)
            else:
                self.catalog.insert(
                    "schedules", rid=rid, name=definition.name, version=version, creator=user, created=now, seen=0
                )
            if not exists or current.definition.trigger != definition.trigger:
                self._watch_from_now(rid)
            return rid

    def _watch_from_now(self, rid: str) -> None:
        """No earlier event or time counts."""
        self.use_up_events(rid)
        if not self.row(rid)["paused"]:
            self.watches.start(rid, self.current(rid).definition.trigger)

    def use_up_events(self, rid: str) -> None:
        self.catalog.update("schedules", rid, seen=self.catalog.sequence())

    def pause(self, rid: str) -> None:
        with self.catalog.atomic():
            self.catalog.update("schedules", rid, paused=1)
            self.watches.stop(rid)
            self.catalog.execute("DELETE FROM runs WHERE schedule = ? AND result IS NULL AND user IS NULL", rid)

    def resume(self, rid: str) -> None:
        with self.catalog.atomic():
            if self.row(rid)["paused"]:
                self.catalog.update("schedules", rid, paused=0)
                self._watch_from_now(rid)

    def _checked(self, definition: Definition) -> Definition:
        request = replace(definition.request, parameters=parameter_values(definition.request.parameters))
        trigger = definition.trigger
        if not isinstance(definition.name, str) or not 0 < len(definition.name) <= MAX_NAME_LENGTH:
            raise Refused(f"A schedule's name has 1 to {MAX_NAME_LENGTH} characters.", "InvalidScheduleName")
        triggers.require_trigger(trigger)
        if definition.retrigger and request.force:
            raise Refused("Re-trigger repeats until nothing is stale, so it cannot be combined with force.")
        if definition.parallel_by is not None:
            if definition.parallel_by not in request.parameters:
                raise Refused(
                    f"parallel_by names one of the schedule's parameters; {definition.parallel_by!r} is none."
                )
            if trigger != triggers.manual():
                raise Refused("A parallelized schedule has no automatic trigger: an action or a person runs it.")
        if definition.projects == []:
            raise Refused("Scope a schedule to at least one project, or give projects=None to run it as its editor.")
        projects = definition.projects and sorted({self.resources.project(name) for name in definition.projects})
        named = {
            role: [self.resources.dataset(name).name for name in getattr(request, role)]
            for role in ("targets", "inputs", "ignored")
        }
        trigger = triggers.from_json(trigger.with_subjects(self._subject).to_json())
        return replace(definition, request=replace(request, **named), trigger=trigger, projects=projects)  # type: ignore[arg-type]

    def _subject(self, event: Event) -> str:
        return (
            str(self.row(event.subject)["rid"])
            if event.watches_schedule
            else self.resources.dataset(event.subject).name
        )

    def delete(self, rid: str) -> None:
        """Its runs stay in the history, less any that was still waiting."""
        with self.catalog.atomic():
            self.catalog.execute("DELETE FROM schedules WHERE rid = ?", rid)
            self.watches.stop(rid)
            self.catalog.execute("DELETE FROM runs WHERE schedule = ? AND result IS NULL", rid)
            self.catalog.execute("UPDATE runs SET settled = 1 WHERE schedule = ?", rid)
