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
from labkit.workspace.builds import BuildRequest, Builds
from labkit.workspace.clock import moment
from labkit.workspace.resources import MAX_NAME_LENGTH, SPACE, Kind, project_of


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

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"request": asdict(self.request), "trigger": self.trigger.to_json()})


@lru_cache(1024)
def _parse(text: str) -> Definition:
    fields = json.loads(text)
    fields |= {"request": BuildRequest(**fields["request"]), "trigger": triggers.from_json(fields["trigger"])}
    return Definition(**fields)


@dataclass(frozen=True)
class Version:
    rid: str
    schedule: str
    definition: Definition
    editor: str
    created: datetime

    @classmethod
    def from_row(cls, row: Row) -> "Version":
        return cls(row["rid"], row["schedule"], _parse(row["definition"]), row["editor"], moment(row["created"]))


@dataclass(frozen=True, repr=False)
class Run:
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
    def from_row(cls, row: Row) -> "Run":
        values = {key: value for key, value in dict(row).items() if key not in ("id", "settled")}
        values |= {"time": moment(row["time"]), "parameters": json.loads(row["parameters"])}
        values["result"] = row["result"] and RunResult(row["result"])
        return cls(**values)

    def __repr__(self) -> str:
        return f"<{self.time:%Y-%m-%d %H:%M} {self.result or 'Pending'}{f': {self.error}' if self.error else ''}>"


class Schedules:
    def __init__(self, builds: Builds) -> None:
        self.builds, self.catalog, self.resources = builds, builds.catalog, builds.datasets.resources

    def row(self, name: str) -> Row:
        """By RID or name."""
        if row := self.catalog.row("SELECT * FROM schedules WHERE ? IN (rid, name) ORDER BY created", name):
            return row
        raise NotFound(f"There is no schedule {name!r}.", "ScheduleNotFound", scheduleRid=name)

    def rid_named(self, name: str) -> str | None:
        rid: str | None = self.catalog.value("SELECT rid FROM schedules WHERE name = ? ORDER BY created", name)
        return rid

    def rids(self) -> list[str]:
        return [rid for (rid,) in self.catalog.rows("SELECT rid FROM schedules ORDER BY rowid")]

    def version(self, rid: str) -> Version:
        if row := self.catalog.row("SELECT * FROM schedule_versions WHERE rid = ?", rid):
            return Version.from_row(row)
        raise NotFound(f"There is no schedule version {rid}.", "ScheduleVersionNotFound", scheduleVersionRid=rid)

    def versions(self, schedule: str) -> list[Version]:
        rows = self.catalog.rows("SELECT * FROM schedule_versions WHERE schedule = ? ORDER BY id DESC", schedule)
        return [Version.from_row(row) for row in rows]

    def current(self, schedule: str) -> Version:
        return self.version(self.row(schedule)["version"])

    def run(self, rid: str) -> Run:
        for run in self.runs("rid = ?", rid):
            return run
        raise NotFound(f"There is no schedule run {rid}.", "ScheduleRunNotFound", runRid=rid)

    def runs(self, condition: str, *values: object, limit: int = -1) -> list[Run]:
        """Newest first."""
        rows = self.catalog.rows(f"SELECT * FROM runs WHERE {condition} ORDER BY id DESC LIMIT ?", *values, limit)
        return [Run.from_row(row) for row in rows]

    def require_editor(self, definition: Definition, user: str, verb: str, rid: str | None) -> None:
        projects = [*map(project_of, definition.request.targets), *(definition.projects or ())]
        about = {"scheduleRid": rid} if rid else {}
        self.resources.users.require_editor(user, projects, f"{verb}SchedulePermissionDenied", **about)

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
                    self.catalog.execute("DELETE FROM run_setups WHERE schedule = ?", rid)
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
                self.watch_from_now(rid, definition.trigger)
            return rid

    def watch_from_now(self, rid: str, trigger: Trigger) -> None:
        """No earlier event or time counts."""
        self.catalog.update("schedules", rid, seen=self.catalog.sequence())
        self.look_ahead(rid, trigger)

    def look_ahead(self, rid: str, trigger: Trigger) -> None:
        time = trigger.next_time(self.catalog.clock.now)
        self.catalog.update("schedules", rid, next_time=time and time.timestamp())

    def _checked(self, definition: Definition) -> Definition:
        request, trigger = definition.request, definition.trigger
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
        projects = definition.projects and sorted({self.project(name) for name in definition.projects})
        named = {
            role: [self.resources.dataset(name).name for name in getattr(request, role)]
            for role in ("targets", "inputs", "ignored")
        }
        trigger = triggers.from_json(trigger.with_subjects(self._subject).to_json())
        return replace(definition, request=replace(request, **named), trigger=trigger, projects=projects)  # type: ignore[arg-type]

    def project(self, name: str) -> str:
        """The name of the project with this name, path or RID."""
        found = self.resources.find(name if str(name).startswith(("/", "ri.")) else f"{SPACE}/{name}")
        if found and found.kind is Kind.PROJECT:
            return project_of(found.path)
        space = self.resources.find(SPACE)
        known = ", ".join(project_of(project.path) for project in self.resources.children(space)) if space else ""
        raise NotFound(f"There is no project {name!r}. The projects are: {known}.", "ProjectNotFound", projectRid=name)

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
            self.catalog.execute("DELETE FROM runs WHERE schedule = ? AND result IS NULL", rid)
            self.catalog.execute("UPDATE runs SET settled = 1 WHERE schedule = ?", rid)
