"""The record of applied actions, and what has become of the runs that they started."""

import json
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from sqlite3 import Row
from typing import Any

from labkit.workspace.builds.records import Build, BuildStatus
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.clock import moment
from labkit.workspace.ontology.objects import Edit, EditKind
from labkit.workspace.ontology.values import dumps
from labkit.workspace.schedules.runs import RunResult, ScheduleRun

RUN_PREFIX = "ri.scheduler.main.run."


class LinkStatus(StrEnum):
    RUNNING = "Running"
    IGNORED = "Ignored"
    FAILED = "Failed"
    SUCCEEDED = "Succeeded"


@dataclass(frozen=True, repr=False)
class RunLink:
    """A run with its build: what a run's RID is shown as."""

    run: ScheduleRun
    build: Build | None

    @property
    def status(self) -> LinkStatus:
        """The run's result until a build starts, and the build's status from then on."""
        if self.build is None:
            return LinkStatus.RUNNING if self.run.result is None else LinkStatus(RunResult(self.run.result))
        if self.build.status is BuildStatus.RUNNING:
            return LinkStatus.RUNNING
        return LinkStatus.SUCCEEDED if self.build.status is BuildStatus.SUCCEEDED else LinkStatus.FAILED

    @property
    def reason(self) -> str | None:
        if self.status is LinkStatus.FAILED:
            return self.run.error or (self.build and self.build.error) or "The build was canceled."
        if self.status is LinkStatus.IGNORED:
            return "Nothing was stale, so no build started."
        return None if self.build else "It waits for the run before it."

    def __repr__(self) -> str:
        return ": ".join(filter(None, (self.status, self.reason)))


@dataclass(frozen=True, repr=False)
class Applied:
    """One use of an action type, with its edits. Its values are as JSON holds them: a date is text."""

    rid: str
    action_type: str  # its RID
    user: str
    time: datetime
    parameters: dict[str, Any]
    run_rid: str | None
    edits: list[Edit]

    def __repr__(self) -> str:
        done = [f"{edit.kind} {edit.object_type} {edit.key}" for edit in self.edits[:3]]
        if len(self.edits) > 3:
            done.append(f"{len(self.edits) - 3:,} more edits")
        if self.run_rid:
            done.append("start a run")
        return f"<Applied by {self.user} at {self.time:%Y-%m-%d %H:%M}: {', '.join(done) or 'no edits'}>"


@dataclass(frozen=True)
class LoggedEdit:
    """An edit, with the action that made it."""

    edit: Edit
    action: str
    action_type: str
    user: str
    time: datetime


def _edit(row: Row) -> Edit:
    return Edit(
        object_type=row["object_type"],
        key=json.loads(row["key"]),
        kind=EditKind(row["kind"]),
        properties=json.loads(row["properties"]),
        previous=json.loads(row["previous"]),
    )


class Log:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def add(
        self, action_type: str, *, user: str, parameters: dict[str, Any], run: str | None, edits: list[Edit]
    ) -> str:
        rid = self.catalog.new_rid("action")
        self.catalog.insert(
            "applied_actions",
            rid=rid,
            action_type=action_type,
            user=user,
            time=self.catalog.now(),
            parameters=dumps(parameters),
            run=run,
        )
        for edit in edits:
            stored = {name: dumps(getattr(edit, name)) for name in ("key", "properties", "previous")}
            self.catalog.insert("edit_history", action=rid, object_type=edit.object_type, kind=edit.kind, **stored)
        return rid

    def rids(self, action_type: str) -> list[str]:
        """Returns the RIDs of the actions of one type, newest first."""
        rows = self.catalog.rows("SELECT rid FROM applied_actions WHERE action_type = ? ORDER BY id DESC", action_type)
        return [rid for (rid,) in rows]

    def get(self, rid: str) -> Applied:
        [row] = self.catalog.rows("SELECT * FROM applied_actions WHERE rid = ?", rid)
        edits = [*map(_edit, self.catalog.rows("SELECT * FROM edit_history WHERE action = ? ORDER BY id", rid))]
        return Applied(
            rid=rid,
            action_type=row["action_type"],
            user=row["user"],
            time=moment(row["time"]),
            parameters=json.loads(row["parameters"]),
            run_rid=row["run"],
            edits=edits,
        )

    def edit_ids(self, object_type: str, key: Any = None) -> list[int]:
        """Returns the ids of an object type's edits, or with `key` of one object's, oldest first."""
        if key is None:
            rows = self.catalog.rows("SELECT id FROM edit_history WHERE object_type = ? ORDER BY id", object_type)
        else:
            query = "SELECT id FROM edit_history WHERE object_type = ? AND key = ? ORDER BY id"
            rows = self.catalog.rows(query, object_type, dumps(key))
        return [id for (id,) in rows]

    def newest_edit_id(self) -> int:
        return int(self.catalog.value("SELECT max(id) FROM edit_history") or 0)

    def edit(self, id: int) -> LoggedEdit:
        query = "SELECT * FROM edit_history JOIN applied_actions ON rid = action WHERE edit_history.id = ?"
        [row] = self.catalog.rows(query, id)
        return LoggedEdit(
            _edit(row), action=row["rid"], action_type=row["action_type"], user=row["user"], time=moment(row["time"])
        )
