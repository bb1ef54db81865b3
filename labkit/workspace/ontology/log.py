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
from labkit.workspace.schedules.records import RunResult, ScheduleRun

RUN_PREFIX = "ri.scheduler.main.run."


class LinkStatus(StrEnum):
    RUNNING = "Running"
    IGNORED = "Ignored"
    FAILED = "Failed"
    SUCCEEDED = "Succeeded"


@dataclass(frozen=True, repr=False)
class RunLink:
    """What a run's RID is shown as."""

    run: ScheduleRun
    build: Build | None

    @property
    def status(self) -> LinkStatus:
        """The run has Succeeded as soon as a build starts, so from then on this is the build's status."""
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
    """Its values are as JSON holds them: a date is text."""

    rid: str
    action_type: str  # its RID
    user: str
    time: datetime
    parameters: dict[str, Any]
    run_rid: str | None
    edits: list[Edit]

    def __repr__(self) -> str:
        done = [f"{edit.kind} {edit.object_type} {edit.key}" for edit in self.edits[:3]]
        done += [f"{len(self.edits) - 3:,} more edits"] * (len(self.edits) > 3) + ["start a run"] * bool(self.run_rid)
        return f"<Applied by {self.user} at {self.time:%Y-%m-%d %H:%M}: {', '.join(done) or 'no edits'}>"


def _edit(row: Row) -> Edit:
    key, properties, previous = (json.loads(row[name]) for name in ("key", "properties", "previous"))
    return Edit(row["object_type"], key, EditKind(row["kind"]), properties, previous)


class Log:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def add(self, action_type: str, user: str, parameters: dict[str, Any], run: str | None, edits: list[Edit]) -> str:
        rid, about = self.catalog.new_rid("action"), {"action_type": action_type, "user": user, "run": run}
        self.catalog.insert("applied_actions", rid=rid, time=self.catalog.now(), parameters=dumps(parameters), **about)
        for edit in edits:
            stored = {name: dumps(getattr(edit, name)) for name in ("key", "properties", "previous")}
            self.catalog.insert("edit_history", action=rid, object_type=edit.object_type, kind=edit.kind, **stored)
        return rid

    def rids(self, action_type: str) -> list[str]:
        """Newest first."""
        rows = self.catalog.rows("SELECT rid FROM applied_actions WHERE action_type = ? ORDER BY id DESC", action_type)
        return [rid for (rid,) in rows]

    def get(self, rid: str) -> Applied:
        [row] = self.catalog.rows("SELECT * FROM applied_actions WHERE rid = ?", rid)
        edits = [*map(_edit, self.catalog.rows("SELECT * FROM edit_history WHERE action = ? ORDER BY id", rid))]
        parameters = json.loads(row["parameters"])
        return Applied(rid, row["action_type"], row["user"], moment(row["time"]), parameters, row["run"], edits)

    def edit_ids(self, object_type: str, key: Any = None) -> list[int]:
        """Oldest first; with `key`, those of one object."""
        rows = self.catalog.rows(
            f"SELECT id FROM edit_history WHERE object_type = ? AND {'? NOT NULL' if key is None else 'key = ?'}"
            " ORDER BY id",
            object_type,
            dumps(key),
        )
        return [id for (id,) in rows]

    def edit(self, id: int) -> tuple[Edit, Row]:
        """With the `rid`, `action_type`, `user` and `time` of its action."""
        joined = "edit_history JOIN applied_actions ON rid = action"
        [row] = self.catalog.rows(f"SELECT * FROM {joined} WHERE edit_history.id = ?", id)
        return _edit(row), row
