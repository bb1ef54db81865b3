"""Schedules and their versions, as the catalog records them."""

import json
from dataclasses import dataclass, replace
from datetime import datetime
from sqlite3 import Row
from typing import NamedTuple

from labkit import triggers
from labkit.errors import NotFound, Refused
from labkit.triggers import Event
from labkit.workspace.builds.parameters import require_known
from labkit.workspace.builds.records import Builds
from labkit.workspace.core.clock import moment
from labkit.workspace.core.resources import MAX_NAME_LENGTH
from labkit.workspace.schedules.definition import Definition, parse_definition
from labkit.workspace.schedules.runs import Runs
from labkit.workspace.schedules.settings import parameter_values
from labkit.workspace.schedules.setups import Setups
from labkit.workspace.schedules.watches import Watches


class ScheduleRecord(NamedTuple):
    """What a schedule has apart from its definition."""

    rid: str
    name: str
    version: str  # the RID of the current one
    creator: str
    created: float
    paused: int
    seen: int  # events up to this sequence number are used up


@dataclass(frozen=True)
class ScheduleVersion:
    rid: str
    schedule: str
    definition: Definition
    editor: str
    created: datetime

    @classmethod
    def from_row(cls, row: Row) -> "ScheduleVersion":
        return cls(
            rid=row["rid"],
            schedule=row["schedule"],
            definition=parse_definition(row["definition"]),
            editor=row["editor"],
            created=moment(row["created"]),
        )


class Schedules:
    def __init__(self, builds: Builds) -> None:
        self.builds = builds
        self.catalog = builds.catalog
        self.resources = builds.datasets.resources
        self.runs = Runs(self.catalog)
        self.watches = Watches(self.catalog)
        self.setups = Setups(self.catalog)

    def get(self, name: str) -> ScheduleRecord:
        """Returns the schedule with this RID, or the oldest with this name."""
        for column in ("rid", "name"):
            if row := self.catalog.row(f"SELECT * FROM schedules WHERE {column} = ? ORDER BY rowid", name):
                return ScheduleRecord(*row)
        raise NotFound(f"There is no schedule {name!r}.", "ScheduleNotFound", scheduleRid=name)

    def exists(self, rid: str | None) -> bool:
        return bool(self.catalog.row("SELECT 1 FROM schedules WHERE rid = ?", rid))

    def rid_named(self, name: str) -> str | None:
        rid: str | None = self.catalog.value("SELECT rid FROM schedules WHERE name = ? ORDER BY rowid", name)
        return rid

    def name_of(self, rid: str) -> str | None:
        name: str | None = self.catalog.value("SELECT name FROM schedules WHERE rid = ?", rid)
        return name

    def unpaused(self, rids: set[str]) -> list[ScheduleRecord]:
        """Returns those of the schedules that still exist and are not paused, oldest first."""
        query = "SELECT * FROM schedules WHERE rid IN (SELECT value FROM json_each(?)) AND NOT paused ORDER BY rowid"
        return [ScheduleRecord(*row) for row in self.catalog.rows(query, json.dumps(list(rids)))] if rids else []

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
        return self.version(self.get(schedule).version)

    def require_editor(self, definition: Definition, user: str, verb: str, rid: str | None) -> None:
        projects = [*map(self.resources.project_of, definition.request.targets), *(definition.projects or ())]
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
        """Makes a schedule, or a new version of the one with this RID, and returns the schedule's RID."""
        with self.catalog.atomic():
            definition = self._checked(definition)
            if rid is not None and self.exists(rid):
                self._replace(rid, definition, user)
                return rid
            return self._create(rid, definition, user)

    def _create(self, rid: str | None, definition: Definition, user: str) -> str:
        self.require_editor(definition, user, "Create", rid)
        rid = rid or self.catalog.new_rid("schedule")
        version = self._add_version(rid, definition, user)
        now = self.catalog.now()
        self.catalog.insert(
            "schedules", rid=rid, name=definition.name, version=version, creator=user, created=now, seen=0
        )
        self._watch_from_now(rid)
        return rid

    def _replace(self, rid: str, definition: Definition, user: str) -> None:
        old = self.current(rid)
        self.require_editor(definition, user, "Replace", rid)
        self.require_editor(old.definition, user, "Replace", rid)
        if old.definition == definition and old.editor == user:
            return
        if old.definition.parallel_by != definition.parallel_by:  # or the union would mix two keys
            self.setups.delete_all(rid)
        version = self._add_version(rid, definition, user)
        self.catalog.update("schedules", rid, name=definition.name, version=version)
        if old.definition.trigger != definition.trigger:
            self._watch_from_now(rid)

    def _add_version(self, schedule: str, definition: Definition, editor: str) -> str:
        rid = self.catalog.new_rid("schedule-version")
        self.catalog.insert(
            "schedule_versions",
            rid=rid,
            schedule=schedule,
            definition=definition.to_json(),
            editor=editor,
            created=self.catalog.now(),
        )
        return rid

    def _watch_from_now(self, rid: str) -> None:
        """Starts the trigger afresh, so that no earlier event or time counts."""
        self.use_up_events(rid)
        if not self.get(rid).paused:
            self.watches.start(rid, self.current(rid).definition.trigger)

    def use_up_events(self, rid: str) -> None:
        self.catalog.update("schedules", rid, seen=self.catalog.sequence())

    def pause(self, rid: str) -> None:
        with self.catalog.atomic():
            self.catalog.update("schedules", rid, paused=1)
            self.watches.stop(rid)
            self.runs.drop_triggered(rid)

    def resume(self, rid: str) -> None:
        with self.catalog.atomic():
            if self.get(rid).paused:
                self.catalog.update("schedules", rid, paused=0)
                self._watch_from_now(rid)

    def _checked(self, definition: Definition) -> Definition:
        """Returns the definition with every name as it is stored, or raises Refused if it could not run."""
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
        request = replace(
            request,
            targets=self._datasets(request.targets),
            inputs=self._datasets(request.inputs),
            ignored=self._datasets(request.ignored),
        )
        trigger = triggers.from_json(trigger.with_subjects(self._subject).to_json())
        return replace(definition, request=request, trigger=trigger, projects=projects)

    def _datasets(self, names: list[str]) -> list[str]:
        return [self.resources.dataset(name).name for name in names]

    def _subject(self, event: Event) -> str:
        if event.watches_schedule:
            return self.get(event.subject).rid
        return self.resources.dataset(event.subject).name

    def delete(self, rid: str) -> None:
        """Deletes the schedule. Its runs stay in the history, less any that was still waiting."""
        with self.catalog.atomic():
            self.catalog.execute("DELETE FROM schedules WHERE rid = ?", rid)
            self.watches.stop(rid)
            self.runs.abandon(rid)
