"""The runs of schedules, from the request to the end of the build."""

import json
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from sqlite3 import Row
from typing import Any

from labkit.errors import NotFound
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.clock import moment


class RunResult(StrEnum):
    SUCCEEDED = "Succeeded"  # a build started; it may yet fail
    IGNORED = "Ignored"  # nothing was stale
    FAILED = "Failed"  # no build could start


@dataclass(frozen=True, repr=False)
class ScheduleRun:
    """One time that a schedule was triggered or run. Its `result` says whether a build started, not how it ended."""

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
        error = f": {self.error}" if self.error else ""
        return f"<{self.time:%Y-%m-%d %H:%M} {self.result or 'Pending'}{error}>"


class Runs:
    """A run is pending until it starts, and settled once it has no build or its build has ended."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def _all(self, query: str, *values: object) -> list[ScheduleRun]:
        return [ScheduleRun.from_row(row) for row in self.catalog.rows(query, *values)]

    def _first(self, query: str, *values: object) -> ScheduleRun | None:
        row = self.catalog.row(query, *values)
        return ScheduleRun.from_row(row) if row else None

    def get(self, rid: str) -> ScheduleRun:
        if run := self._first("SELECT * FROM runs WHERE rid = ?", rid):
            return run
        raise NotFound(f"There is no schedule run {rid}.", "ScheduleRunNotFound", runRid=rid)

    def started(self, schedule: str, limit: int = -1) -> list[ScheduleRun]:
        """Returns the schedule's runs that are not pending, newest first."""
        query = "SELECT * FROM runs WHERE schedule = ? AND result NOT NULL ORDER BY id DESC LIMIT ?"
        return self._all(query, schedule, limit)

    def pending(self, schedule: str) -> list[ScheduleRun]:
        """Returns the schedule's runs that wait for one in progress, newest first."""
        query = "SELECT * FROM runs INDEXED BY pending_runs WHERE schedule = ? AND result IS NULL ORDER BY id DESC"
        return self._all(query, schedule)

    def up_to(self, schedule: str, number: int, *, limit: int) -> list[ScheduleRun]:
        """Returns the newest `limit` of the schedule's runs 1 to `number`, pending ones included, newest first."""
        query = "SELECT * FROM (SELECT * FROM runs WHERE schedule = ? ORDER BY id LIMIT ?) ORDER BY id DESC LIMIT ?"
        return self._all(query, schedule, number, limit)

    def page(self, schedule: str, *, before: int, limit: int) -> list[tuple[int, ScheduleRun]]:
        """Returns the schedule's runs before an id, each with its own id, pending ones included, newest first."""
        query = "SELECT * FROM runs WHERE schedule = ? AND id < ? ORDER BY id DESC LIMIT ?"
        return [(row["id"], ScheduleRun.from_row(row)) for row in self.catalog.rows(query, schedule, before, limit)]

    def number(self, run: ScheduleRun) -> int:
        """Returns the run's place among those of its schedule, which count from 1."""
        query = "SELECT count(*) FROM runs WHERE schedule = ? AND id <= (SELECT id FROM runs WHERE rid = ?)"
        return int(self.catalog.value(query, run.schedule, run.rid))

    def by_build(self, schedule: str) -> dict[str, tuple[str, int]]:
        """Returns the RID and number of the run that started each of the schedule's builds."""
        rows = self.catalog.rows("SELECT build, rid FROM runs WHERE schedule = ? ORDER BY id", schedule)
        return {build: (rid, number) for number, (build, rid) in enumerate(rows, 1) if build}

    def waiting_on(self, build: str) -> ScheduleRun | None:
        """Returns the run that started the build, until it is settled."""
        return self._first("SELECT * FROM runs WHERE build = ? AND NOT settled", build)

    def next_pending(self, schedule: str, setup: str | None) -> ScheduleRun | None:
        query = "SELECT * FROM runs WHERE schedule = ? AND setup IS ? AND result IS NULL ORDER BY id LIMIT 1"
        return self._first(query, schedule, setup)

    def build_in_progress(self, schedule: str, setup: str | None) -> str | None:
        """Returns the newest build of the schedule and setup whose run is not settled."""
        query = "SELECT build FROM runs WHERE schedule = ? AND setup IS ? AND NOT settled AND build NOT NULL"
        build: str | None = self.catalog.value(f"{query} ORDER BY id DESC LIMIT 1", schedule, setup)
        return build

    def is_settled(self, rid: str) -> bool:
        return bool(self.catalog.value("SELECT settled FROM runs WHERE rid = ?", rid))

    def all_settled(self, schedule: str) -> bool:
        query = "SELECT 1 FROM runs INDEXED BY building_runs WHERE schedule = ? AND NOT settled AND build NOT NULL"
        return not self.catalog.row(f"{query} LIMIT 1", schedule) and not self.pending(schedule)

    def queue(
        self,
        schedule: str,
        *,
        version: str,
        cause: str,
        user: str | None,
        parameters: dict[str, Any],
        setup: str | None,
    ) -> str:
        """Adds a pending run and returns its RID. Requests that wait for the same thing collapse into one."""
        stored = json.dumps(parameters, sort_keys=True)
        same = "SELECT rid FROM runs WHERE result IS NULL AND schedule = ? AND setup IS ? AND parameters = ?"
        rid: str | None = self.catalog.value(same, schedule, setup, stored)
        if rid is None:
            return self._add(schedule=schedule, version=version, cause=cause, user=user, parameters=stored, setup=setup)
        if user:  # a pause drops only the runs that nobody asked for
            self.catalog.update("runs", rid, user=user, cause=cause)
        return rid

    def add_failed(self, schedule: str, *, version: str, cause: str, error_name: str, error: str) -> None:
        """Records a run that failed before it could be queued."""
        self._add(
            schedule=schedule,
            version=version,
            cause=cause,
            parameters="{}",
            result=RunResult.FAILED,
            error_name=error_name,
            error=error,
            settled=True,
        )

    def _add(self, **columns: object) -> str:
        rid = self.catalog.new_rid("run")
        self.catalog.insert("runs", rid=rid, time=self.catalog.now(), **columns)
        return rid

    def record_start(
        self,
        run: ScheduleRun,
        result: RunResult,
        *,
        version: str,
        build: str | None = None,
        error_name: str | None = None,
        error: str | None = None,
    ) -> None:
        """Ends a run's wait. One without a build is settled at once."""
        self.catalog.update(
            "runs",
            run.rid,
            version=version,
            time=self.catalog.now(),
            result=result,
            build=build,
            error_name=error_name,
            error=error,
            settled=build is None,
        )

    def settle(self, build: str) -> ScheduleRun | None:
        """Closes and returns the run that started the build, unless its schedule has been deleted."""
        return self._first("UPDATE runs SET settled = 1 WHERE build = ? AND NOT settled RETURNING *", build)

    def drop_triggered(self, schedule: str) -> None:
        """Drops the pending runs that no user asked for."""
        self.catalog.execute("DELETE FROM runs WHERE schedule = ? AND result IS NULL AND user IS NULL", schedule)

    def abandon(self, schedule: str) -> None:
        """Drops the schedule's pending runs, and settles the rest."""
        self.catalog.execute("DELETE FROM runs WHERE schedule = ? AND result IS NULL", schedule)
        self.catalog.execute("UPDATE runs SET settled = 1 WHERE schedule = ?", schedule)
