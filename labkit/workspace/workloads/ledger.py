"""A workload's record in its own terms, read from the transactions, runs and jobs that the platform keeps anyway."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from labkit.workspace.builds.records import Build, BuildStatus, Job
from labkit.workspace.core.resources import Kind
from labkit.workspace.datasets.history import History, Transaction, TransactionType
from labkit.workspace.schedules.records import Schedules
from labkit.workspace.schedules.runs import RunResult, ScheduleRun
from labkit.workspace.workloads.job import FAULT, LostRequest, SimulatedFault
from labkit.workspace.workloads.records import WorkloadRecords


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
    """One run as it stood when it was read: how it ended, what it read and what it committed."""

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
        """What it read, in words, such as "40 rows of versions 2 to 3"."""
        parts = []
        if self.rows_read is not None:
            parts.append("1 row" if self.rows_read == 1 else f"{self.rows_read:,} rows")
        if self.versions:
            first, last = self.versions
            parts.append(f"version {last}" if first == last else f"versions {first} to {last}")
        return " of ".join(parts)

    def __repr__(self) -> str:
        wrote = f", wrote {self.rows_written:,}" if self.rows_written is not None else ""
        read = f" Read {self.reading}{wrote}." if self.rows_read is not None else ""
        return f"Run {self.number}: {self.status}.{read} {self.note or ''}".rstrip()


class Ledger:
    """One look at a workload's record. Make another to see what has happened since."""

    def __init__(self, schedules: Schedules, workload: str) -> None:
        self._workload = workload
        self._runs = schedules.runs
        self._builds = schedules.builds
        self._resources = schedules.resources
        self._records = WorkloadRecords(schedules.catalog)
        self._numbers: dict[str, dict[str, int]] = {}

    def _history(self, dataset: str | None) -> History | None:
        found = self._resources.find(dataset) if dataset else None
        return self._builds.datasets.history(found.rid) if found and found.kind is Kind.DATASET else None

    def number(self, dataset: str | None, transaction: str | None) -> int | None:
        """Returns a transaction's place among the dataset's commits, or None if it is not one of them."""
        if dataset is None or transaction is None:
            return None
        if dataset not in self._numbers:
            history = self._history(dataset)
            rids = history.commit_rids() if history else []
            self._numbers[dataset] = {rid: number for number, rid in enumerate(rids, 1)}
        return self._numbers[dataset].get(transaction)

    def _committed(self, dataset: str | None) -> list[tuple[SourceVersion, Transaction]]:
        """Returns each commit of the dataset both as a version and as it is stored, newest first."""
        history = self._history(dataset)
        if history is None:
            return []
        commits = history.committed_from(0)
        added = history.rows_added()
        found = []
        for number, commit in enumerate(commits, 1):
            assert commit.closed
            rows = int(added.get(commit.id, 0))
            found.append((SourceVersion(number, commit.rid, type=commit.type, time=commit.closed, rows=rows), commit))
        return found[::-1]

    def versions(self, dataset: str | None) -> list[SourceVersion]:
        return [version for version, _ in self._committed(dataset)]

    def commits(self, destination: str, source: str | None) -> list[Commit]:
        committed = self._committed(destination)
        if not committed:
            return []
        builds = self._builds.builds_by_job(destination)
        runs = self._runs.by_build(self._workload)
        makers = {job: runs[build] for job, build in builds.items() if build in runs}
        commits = []
        for version, transaction in committed:
            run, run_number = makers.get(transaction.job or "", (None, None))
            read = transaction.progress["inputs"].get(source) if transaction.progress else None
            cursor = self.number(source, read)
            commits.append(
                Commit(**vars(version), destination=destination, run=run, run_number=run_number, cursor=cursor)
            )
        return commits

    def runs(self, limit: int, *, before: int = 2**62) -> list[WorkloadRun]:
        """Returns the runs whose numbers are below `before`, newest first."""
        runs = self._runs.up_to(self._workload, before - 1, limit=limit)
        newest = self._runs.number(runs[0]) if runs else 0
        return [self._described(run, newest - index) for index, run in enumerate(runs)]

    def run(self, rid: str) -> WorkloadRun:
        run = self._runs.get(rid)
        return self._described(run, self._runs.number(run))

    def _described(self, run: ScheduleRun, number: int) -> WorkloadRun:
        build = self._builds.get(run.build) if run.build else None
        status = _status(run, build)
        error = run.error
        error_name = run.error_name
        details = {}
        if build:
            reports = [job.report for job in build.jobs if job.report.error]
            error = " ".join(str(report.error) for report in reports)
            error_name = reports[0].error_type if reports else None
            details = self._details(build, is_confirmed=status is not WorkloadStatus.UNCERTAIN)
        return WorkloadRun(
            number=number,
            rid=run.rid,
            time=run.time,
            cause=run.cause,
            status=status,
            parameters={name: value for name, value in run.parameters.items() if name != FAULT and value is not None},
            note=NOTES.get(status, error) or None,
            error_name=error_name,
            **details,
        )

    def _details(self, build: Build, *, is_confirmed: bool) -> dict[str, Any]:
        """Returns the fields of a run that tell what its build read and wrote."""
        tasks = [self._records.task(job.spec) for job in build.jobs]
        source = tasks[0].source if tasks[0] else None
        read = [rows for job in build.jobs for name, rows in job.rows_read.items() if source in (None, name)]
        details: dict[str, Any] = {"sql": [task.sql for task in tasks if task]}
        was_stopped = build.status is not BuildStatus.SUCCEEDED and not any(read)
        if not was_stopped:
            details["rows_read"] = sum(read)
        if source and (build.status is BuildStatus.RUNNING or not was_stopped):
            details["versions"] = self._versions_read(build.jobs[0], source)
        done = [job for job in build.jobs if job.rows_written]
        if is_confirmed and done:
            details["rows_written"] = sum(sum(job.rows_written.values()) for job in done)
            details["commits"] = [rid for job in done for rid in self._builds.transactions(job).values()]
        return details

    def _versions_read(self, job: Job, source: str) -> tuple[int, int] | None:
        """Returns the first and last version of the source that a job takes, if it takes any."""
        history = self._history(source)
        if job.plan is None or history is None:
            return None
        inputs = self._builds.specs.get(str(job.spec)).inputs
        argument = next(argument for argument, dataset in inputs.items() if dataset == source)
        end = job.plan.current[argument]
        last = self.number(source, end)
        if last is None:
            return None
        skipped = self.number(source, job.plan.previous.get(argument))
        if skipped is None:  # a run from the start does not read what a SNAPSHOT had replaced
            replaced = history.head(before=history.transaction(end).view_start)
            skipped = self.number(source, replaced.rid if replaced else None) or 0
        return (skipped + 1, last) if skipped < last else None


def _status(run: ScheduleRun, build: Build | None) -> WorkloadStatus:
    if build is None:
        if run.result is None:
            return WorkloadStatus.WAITING
        if run.result is RunResult.IGNORED:
            return WorkloadStatus.SKIPPED if run.error_name else WorkloadStatus.UP_TO_DATE
        return WorkloadStatus.FAILED
    if build.status is BuildStatus.SUCCEEDED:
        if not any(job.rows_written for job in build.jobs):
            return WorkloadStatus.UP_TO_DATE
        if run.parameters.get(FAULT) == SimulatedFault.LOST_REPLY:
            return WorkloadStatus.UNCERTAIN
    if any(job.report.error_type == LostRequest.__name__ for job in build.jobs):
        return WorkloadStatus.UNCERTAIN
    return WorkloadStatus[build.status]
