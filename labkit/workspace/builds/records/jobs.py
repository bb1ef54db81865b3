"""Jobs: each is one transform's part in a build."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum
from itertools import count
from sqlite3 import Row
from typing import Any

from labkit.errors import NotFound
from labkit.workspace.builds.execution import Report
from labkit.workspace.builds.progress import Plan, SnapshotCause
from labkit.workspace.builds.records.queue import JobQueue
from labkit.workspace.builds.specs import Spec
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.clock import optional_moment


class JobStatus(StrEnum):
    WAITING = "WAITING"
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELED = "CANCELED"
    DID_NOT_RUN = "DID_NOT_RUN"


@dataclass(frozen=True)
class Job:
    """One transform's part in a build: its `status`, how it ran, the rows that it read and wrote, and its `report`."""

    id: int
    rid: str
    build: str
    spec: str | None  # None for a deployed frame
    name: str
    outputs: list[str]
    waits_for: list[str]
    status: JobStatus
    owner: str | None
    started: datetime | None
    due: datetime | None
    finished: datetime | None
    attempts: int
    plan: Plan | None
    report: Report
    blockers: int  # how many unfinished jobs it waits for

    @classmethod
    def from_row(cls, row: Row) -> "Job":
        values: dict[str, Any] = dict(row, status=JobStatus(row["status"]))
        values |= {key: optional_moment(row[key]) for key in ("started", "due", "finished")}
        values |= {key: json.loads(row[key]) for key in ("outputs", "waits_for")}
        values["plan"] = row["plan"] and Plan(**json.loads(row["plan"]))
        values["report"] = Report(**json.loads(row["report"] or "{}"))
        return cls(**values)

    @property
    def incremental(self) -> bool:
        """Whether it read only what its inputs had gained."""
        return self.plan is not None and self.plan.snapshot_reason is None

    @property
    def snapshot_cause(self) -> SnapshotCause | None:
        """Why it ran as a snapshot, or why `require_incremental` refused it, as a value."""
        return self.plan.snapshot_cause if self.plan else self.report.snapshot_cause

    @property
    def snapshot_reason(self) -> str | None:
        """Why it ran as a snapshot, in words. It is None for an incremental job, or one that has not started."""
        return self.plan.snapshot_reason if self.plan else None

    @property
    def rows_read(self) -> dict[str, int]:
        """How many rows of each dataset were in the files that the function opened."""
        return self.report.rows_read

    @property
    def rows_written(self) -> dict[str, int]:
        """How many rows it committed to each output."""
        return self.report.rows_written

    def __repr__(self) -> str:
        lines = [f"{', '.join(self.outputs)}: {self.status}"]
        if self.rows_written and self.spec:
            lines[0] += ", incrementally" if self.incremental else f", as a snapshot ({self.snapshot_reason})"
            read = ", ".join(f"{name} {rows:,}" for name, rows in self.rows_read.items())
            lines.append(f"read {read or 'nothing'}")
        if self.rows_written:
            written = sum(self.rows_written.values())
            lines.append("wrote 1 row" if written == 1 else f"wrote {written:,} rows")
        lines += filter(None, [self.report.error, self.report.note, *self.report.warnings])
        return "\n".join(lines).replace("\n", "\n  ")


class Jobs:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._queue = JobQueue(catalog)

    def _all(self, query: str, *values: object) -> list[Job]:
        return [Job.from_row(row) for row in self.catalog.rows(query, *values)]

    def get(self, rid: str) -> Job:
        if found := self._all("SELECT * FROM jobs WHERE rid = ?", rid):
            return found[0]
        raise NotFound(f"There is no job {rid}.", "JobNotFound", jobRid=rid)

    def of_build(self, build: str) -> list[Job]:
        return self._all("SELECT * FROM jobs WHERE build = ? ORDER BY id", build)

    def final_statuses(self, build: str) -> set[JobStatus] | None:
        """How the build's jobs ended, or None while any is unfinished."""
        if self.catalog.row("SELECT 1 FROM jobs WHERE build = ? AND finished IS NULL LIMIT 1", build):
            return None
        return {JobStatus(status) for (status,) in self.catalog.rows("SELECT status FROM jobs WHERE build = ?", build)}

    def on_dataset(self, dataset: str, limit: int) -> list[Job]:
        query = "SELECT jobs.* FROM job_outputs JOIN jobs ON id = job WHERE dataset = ? ORDER BY job DESC LIMIT ?"
        return self._all(query, dataset, limit)

    def builds_by_job(self, dataset: str) -> dict[str, str]:
        query = "SELECT rid, build FROM job_outputs JOIN jobs ON id = job WHERE dataset = ?"
        return dict(map(tuple, self.catalog.rows(query, dataset)))

    def unfinished(self) -> list[Job]:
        return self._all("SELECT * FROM jobs WHERE finished IS NULL ORDER BY id")

    def newest_id(self) -> int:
        return int(self.catalog.value("SELECT max(id) FROM jobs") or 0)

    def unfinished_ids(self) -> set[int]:
        return set(json.loads(self.catalog.value("SELECT json_group_array(id) FROM jobs WHERE finished IS NULL")))

    def with_ids(self, ids: set[int]) -> list[Job]:
        query = "SELECT * FROM jobs WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        return self._all(query, json.dumps(list(ids)))

    def any_running(self) -> bool:
        return bool(self.catalog.row("SELECT 1 FROM jobs WHERE status = 'RUNNING' LIMIT 1"))

    def running_elsewhere(self, owner: str) -> list[Job]:
        return self._all("SELECT * FROM jobs WHERE status = 'RUNNING' AND owner != ?", owner)

    def next_due(self, owner: str) -> datetime | None:
        query = "SELECT due FROM jobs WHERE status = 'RUNNING' AND owner = ? ORDER BY due LIMIT 1"
        return optional_moment(self.catalog.value(query, owner))

    def due(self) -> Iterator[Job]:
        """The running jobs whose time to compute has come, read one at a time."""
        query = "SELECT * FROM jobs WHERE status = 'RUNNING' AND due <= ? ORDER BY due, id LIMIT 1 OFFSET ?"
        for passed in count():
            if not (found := self._all(query, self.catalog.now(), passed)):
                return
            yield found[0]

    def ready(self, other_than: str | None = None) -> Iterator[Job]:
        """The waiting jobs that wait for no other, read one at a time, less those of one schedule or build."""
        query = (
            "SELECT * FROM jobs WHERE status = 'WAITING' AND blockers = 0 AND id > ?"
            " AND (SELECT coalesce(schedule, rid) FROM builds WHERE rid = build) IS NOT ? ORDER BY id LIMIT 1"
        )
        after = 0
        while found := self._all(query, after, other_than):
            yield found[0]
            after = found[0].id

    def add(self, build: str, spec: Spec, waits_for: list[str]) -> str:
        """Queues a job behind others of its build, and returns its RID."""
        rid = self.catalog.new_rid("job")
        self.catalog.insert(
            "jobs",
            rid=rid,
            build=build,
            spec=spec.rid or None,
            name=spec.name,
            outputs=json.dumps([*spec.outputs.values()]),
            waits_for=json.dumps(waits_for),
            status=JobStatus.WAITING,
            blockers=self._queue.wait(rid, waits_for),
        )
        self.catalog.execute(
            "INSERT INTO job_outputs SELECT value, jobs.id FROM jobs, json_each(outputs) WHERE rid = ?", rid
        )
        return rid

    def take_outputs(self, job: Job) -> bool:
        """Puts the job in line for its outputs, and returns whether it is first. If not, it waits for those ahead."""
        if ahead := self._queue.line_up(job.rid, job.outputs):
            self._add_blockers(job.rid, self._queue.wait(job.rid, ahead))
        return not ahead

    def _add_blockers(self, rid: str, more: int) -> None:
        self.catalog.execute("UPDATE jobs SET blockers = blockers + ? WHERE rid = ?", more, rid)

    def set_spec(self, job: Job, spec: Spec) -> None:
        self.catalog.update("jobs", job.rid, spec=spec.rid, name=spec.name)

    def set_started(self, job: Job) -> None:
        self.catalog.update("jobs", job.rid, started=self.catalog.now())

    def set_running(self, job: Job, owner: str, plan: Plan) -> None:
        self.catalog.update("jobs", job.rid, status=JobStatus.RUNNING, owner=owner, plan=json.dumps(asdict(plan)))

    def begin_attempt(self, job: Job, due_in_seconds: float) -> None:
        self.catalog.update("jobs", job.rid, due=self.catalog.now() + due_in_seconds, attempts=job.attempts + 1)

    def hand_over(self, job: Job, owner: str) -> None:
        self.catalog.update("jobs", job.rid, owner=owner)

    def hand_over_all(self, owner: str) -> None:
        self.catalog.execute("UPDATE jobs SET owner = ? WHERE owner NOT NULL", owner)

    def close(self, job: Job, status: JobStatus, report: Report) -> list[str]:
        """Ends the job, and returns the RIDs of those that waited for it."""
        self.catalog.update(
            "jobs", job.rid, status=status, finished=self.catalog.now(), report=json.dumps(asdict(report))
        )
        if status is JobStatus.SUCCEEDED:
            for output in job.outputs:
                self.catalog.announce("jobSucceeded", output)
        released = self._queue.leave(job.rid)
        for other in released:
            self._add_blockers(other, -1)
        return released
