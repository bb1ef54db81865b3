"""A workload's record in its own terms, read from the transactions, runs and jobs that the platform keeps anyway."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from labkit.workspace.builds.records import Build, BuildStatus
from labkit.workspace.core.clock import moment
from labkit.workspace.datasets.history import TransactionType
from labkit.workspace.schedules.records import RunResult, ScheduleRun, Schedules
from labkit.workspace.workloads.job import FAULT, LostRequest, SimulatedFault


class WorkloadStatus(StrEnum):
    WAITING = "Waiting"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    UNCERTAIN = "Uncertain"  # the commit's outcome was never reported
    CANCELED = "Canceled"
    SKIPPED = "Skipped"  # it met a run in progress
    UP_TO_DATE = "Up to date"


NOTES = {
    WorkloadStatus.WAITING: "It starts when the run in progress ends.",
    WorkloadStatus.UNCERTAIN: "The commit's outcome was never reported. Look at the destination, then run again.",
    WorkloadStatus.SKIPPED: "Another run was in progress.",
    WorkloadStatus.UP_TO_DATE: "The source has nothing after the cursor.",
}


@dataclass(frozen=True)
class SourceVersion:
    """A committed transaction of the source. They count from 1."""

    number: int
    rid: str
    type: TransactionType
    time: datetime
    rows: int


@dataclass(frozen=True)
class Commit:
    """A committed transaction of a destination."""

    number: int
    rid: str
    type: TransactionType
    time: datetime
    rows: int
    destination: str
    run: str | None  # None if no run of the workload made it
    run_number: int | None
    cursor: int | None  # the source version that it saved


@dataclass(frozen=True, repr=False)
class WorkloadRun:
    number: int
    rid: str
    time: datetime
    cause: str
    status: WorkloadStatus
    parameters: dict[str, Any]
    note: str | None = None
    error_name: str | None = None  # why it failed, as a value, such as "UnreadableChange"
    sql: list[str] = field(default_factory=list)
    versions: tuple[int, int] | None = None  # the first and last that it took from the source
    rows_read: int | None = None  # from the source; in a batch workload, from every table
    rows_written: int | None = None
    commits: list[str] = field(default_factory=list)  # those that it knows it made

    @property
    def reading(self) -> str:
        first, last = self.versions or (0, 0)
        versions = f"version {last}" if first == last else f"versions {first} to {last}"
        rows = [f"{self.rows_read:,} row{'s' * (self.rows_read != 1)}"] if self.rows_read is not None else []
        return " of ".join(rows + [versions] * bool(self.versions))

    def __repr__(self) -> str:
        wrote = f", wrote {self.rows_written:,}" if self.rows_written is not None else ""
        read = f" Read {self.reading}{wrote}." if self.rows_read is not None else ""
        return f"Run {self.number}: {self.status}.{read} {self.note or ''}".rstrip()


class Ledger:
    """One look: make another to see what has happened since."""

    def __init__(self, schedules: Schedules, workload: str) -> None:
        self.schedules, self.workload = schedules, workload
        self.builds, self.catalog = schedules.builds, schedules.catalog
        self._numbers: dict[str, dict[str, int]] = {}

    def _dataset(self, name: str | None) -> str | None:
        found = self.schedules.resources.find(name) if name else None
        return found.rid if found else None

    def number(self, dataset: str | None, transaction: str | None) -> int | None:
        if dataset is None or transaction is None:
            return None
        if dataset not in self._numbers:
            committed = "SELECT rid FROM transactions WHERE dataset = ? AND status = 'COMMITTED' ORDER BY id"
            rows = self.catalog.rows(committed, self._dataset(dataset))
            self._numbers[dataset] = {rid: number for number, (rid,) in enumerate(rows, 1)}
        return self._numbers[dataset].get(transaction)

    def versions(self, dataset: str | None) -> list[SourceVersion]:
        rows = self.catalog.rows(
            "SELECT rid, type, closed,"
            " (SELECT total(rows) FROM files WHERE files.dataset = transactions.dataset AND added = id)"
            " FROM transactions WHERE dataset = ? AND status = 'COMMITTED' ORDER BY id",
            self._dataset(dataset),
        )
        return [
            SourceVersion(number, rid, TransactionType(type), moment(closed), int(added))
            for number, (rid, type, closed, added) in enumerate(rows, 1)
        ][::-1]

    def commits(self, destination: str, source: str | None) -> list[Commit]:
        rows = self.catalog.rows(
            "SELECT transactions.rid, build, (SELECT value FROM json_each(progress, '$.inputs') WHERE key = ?)"
            " FROM transactions LEFT JOIN jobs ON jobs.rid = job WHERE dataset = ?",
            source,
            self._dataset(destination),
        )
        runs = self.catalog.rows("SELECT build, rid FROM runs WHERE schedule = ? ORDER BY id", self.workload)
        makers = {build: (rid, number) for number, (build, rid) in enumerate(runs, 1) if build}
        made: dict[str, tuple[Any, Any, Any]] = {
            rid: (*makers.get(build, (None, None)), self.number(source, read)) for rid, build, read in rows
        }
        return [
            Commit(one.number, one.rid, one.type, one.time, one.rows, destination, *made[one.rid])
            for one in self.versions(destination)
            if one.rid in made  # or it was committed between the two looks
        ]

    def runs(self, limit: int, *, before: int = 2**62) -> list[WorkloadRun]:
        """Newest first, from the one before that number."""
        runs = self.schedules.first_runs(self.workload, before - 1, limit)
        newest = self._ordinal(runs[0].rid) if runs else 0
        return [self._described(run, newest - index) for index, run in enumerate(runs)]

    def run(self, rid: str) -> WorkloadRun:
        return self._described(self.schedules.run(rid), self._ordinal(rid))

    def _ordinal(self, rid: str) -> int:
        earlier = "SELECT count(*) FROM runs WHERE schedule = ? AND id <= (SELECT id FROM runs WHERE rid = ?)"
        return int(self.catalog.value(earlier, self.workload, rid))

    def _described(self, run: ScheduleRun, number: int) -> WorkloadRun:
        build = self.builds.get(run.build) if run.build else None
        status = _status(run, build)
        parameters = {name: value for name, value in run.parameters.items() if name != FAULT and value is not None}
        errors = " ".join(job.report.error for job in build.jobs if job.report.error) if build else run.error
        details = self._details(build, is_confirmed=status is not WorkloadStatus.UNCERTAIN) if build else {}
        if build:
            details["error_name"] = next(filter(None, (job.report.error_type for job in build.jobs)), None)
        else:
            details["error_name"] = run.error_name
        return WorkloadRun(
            number, run.rid, run.time, run.cause, status, parameters, NOTES.get(status, errors) or None, **details
        )

    def _details(self, build: Build, *, is_confirmed: bool) -> dict[str, Any]:
        tasks = [self.catalog.row("SELECT * FROM workload_tasks WHERE spec = ?", job.spec) for job in build.jobs]
        source, plan = tasks[0]["source"] if tasks[0] else None, build.jobs[0].plan
        read = [rows for job in build.jobs for name, rows in job.rows_read.items() if source in (None, name)]
        details: dict[str, Any] = {"sql": [task["sql"] for task in tasks if task]}
        was_stopped = build.status is not BuildStatus.SUCCEEDED and not any(read)
        if not was_stopped:
            details["rows_read"] = sum(read)
        if source and plan and (build.status is BuildStatus.RUNNING or not was_stopped):
            inputs = self.builds.specs.get(str(build.jobs[0].spec)).inputs
            argument = next(argument for argument, dataset in inputs.items() if dataset == source)
            last = self.number(source, plan.current[argument]) or 0
            first = (self.number(source, plan.previous.get(argument)) or self._before_view(plan.current[argument])) + 1
            details["versions"] = (first, last) if first <= last else None
        if is_confirmed and (done := [job for job in build.jobs if job.rows_written]):
            details["rows_written"] = sum(sum(job.rows_written.values()) for job in done)
            details["commits"] = [rid for job in done for rid in self.builds.transactions(job).values()]
        return details

    def _before_view(self, transaction: str) -> int:
        """How many versions a SNAPSHOT had already replaced, which a run from the start does not read."""
        return int(
            self.catalog.value(
                "SELECT count(*) FROM transactions AS last JOIN transactions AS old USING (dataset)"
                " WHERE last.rid = ? AND old.id < last.view_start AND old.status = 'COMMITTED'",
                transaction,
            )
        )


def _status(run: ScheduleRun, build: Build | None) -> WorkloadStatus:
    if build is None:
        ignored = WorkloadStatus.SKIPPED if run.error_name else WorkloadStatus.UP_TO_DATE
        return {None: WorkloadStatus.WAITING, RunResult.IGNORED: ignored}.get(run.result, WorkloadStatus.FAILED)
    if build.status is BuildStatus.SUCCEEDED:
        if not any(job.rows_written for job in build.jobs):
            return WorkloadStatus.UP_TO_DATE
        if run.parameters.get(FAULT) == SimulatedFault.LOST_REPLY:
            return WorkloadStatus.UNCERTAIN
    if any(job.report.error_type == LostRequest.__name__ for job in build.jobs):
        return WorkloadStatus.UNCERTAIN
    return WorkloadStatus[build.status]
