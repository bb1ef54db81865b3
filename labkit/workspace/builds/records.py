"""Builds and their jobs, as the catalog records them."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from itertools import count
from sqlite3 import Row
from typing import Any

from labkit.errors import NotFound, Refused
from labkit.workspace.builds.execution import Report
from labkit.workspace.builds.progress import Plan, Progress
from labkit.workspace.builds.specs import Spec, Specs
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.clock import moment, optional_moment
from labkit.workspace.datasets.history import History
from labkit.workspace.datasets.writing import Datasets, Draft

MAX_RETRIES = 20
UNCOLLECTED = "schedule NOT NULL AND finished NOT NULL AND NOT collected"


class BuildStatus(StrEnum):
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELED = "CANCELED"


class JobStatus(StrEnum):
    WAITING = "WAITING"
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELED = "CANCELED"
    DID_NOT_RUN = "DID_NOT_RUN"


@dataclass(frozen=True)
class BuildRequest:
    """Just the targets; with `upstream`, their ancestors too; with `inputs`, what lies between the two."""

    targets: list[str]
    upstream: bool = False
    inputs: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    force: bool = False
    retries: int = 0
    backoff_seconds: float = 0
    abort_on_failure: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)
    setup: str | None = None

    def __post_init__(self) -> None:
        if not self.targets:
            raise Refused("Name at least one dataset to build.", "MissingBuildTargets")
        if not 0 <= self.retries <= MAX_RETRIES or not 0 <= self.backoff_seconds <= 86_400:
            raise Refused(f"A job is retried from 0 to {MAX_RETRIES} times, at most a day apart.")


@dataclass(frozen=True)
class Job:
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
        return self.plan is not None and self.plan.snapshot_reason is None

    @property
    def snapshot_reason(self) -> str | None:
        return self.plan.snapshot_reason if self.plan else None

    @property
    def rows_read(self) -> dict[str, int]:
        """By dataset: the rows of the files that the function opened."""
        return self.report.rows_read

    @property
    def rows_written(self) -> dict[str, int]:
        return self.report.rows_written

    def __repr__(self) -> str:
        lines = [f"{', '.join(self.outputs)}: {self.status}"]
        if self.rows_written and self.spec:
            lines[0] += ", incrementally" if self.incremental else f", as a snapshot ({self.snapshot_reason})"
            lines.append(
                "read " + (", ".join(f"{name} {rows:,}" for name, rows in self.rows_read.items()) or "nothing")
            )
        if self.rows_written:
            written = sum(self.rows_written.values())
            lines.append(f"wrote {written:,} row{'s' * (written != 1)}")
        lines += filter(None, [self.report.error, self.report.note, *self.report.warnings])
        return "\n".join(lines).replace("\n", "\n  ")


@dataclass(frozen=True)
class BuildOutline:
    """A build without its jobs, which may be many."""

    rid: str
    request: BuildRequest
    user: str
    schedule: str | None
    status: BuildStatus
    created: datetime
    finished: datetime | None
    covers: frozenset[str]  # for a run setup, the datasets of which it has its own copies


@dataclass(frozen=True)
class Build(BuildOutline):
    jobs: list[Job]

    @property
    def error(self) -> str | None:
        return "\n".join(f"{job.name}: {job.report.error}" for job in self.jobs if job.report.error) or None

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.jobs))


@lru_cache(256)
def _parse(request: str, covers: str) -> tuple[BuildRequest, frozenset[str]]:
    return BuildRequest(**json.loads(request)), frozenset(json.loads(covers))


def _outline(catalog: Catalog, rid: str) -> BuildOutline:
    if (row := catalog.row("SELECT * FROM builds WHERE rid = ?", rid)) is None:
        raise NotFound(f"There is no build {rid}.", "BuildNotFound", buildRid=rid)
    request, covers = _parse(row["request"], row["covers"])
    return BuildOutline(
        rid=rid,
        request=request,
        user=row["user"],
        schedule=row["schedule"],
        status=BuildStatus(row["status"]),
        created=moment(row["created"]),
        finished=optional_moment(row["finished"]),
        covers=covers,
    )


def job_holding(history: History) -> tuple[Job, BuildOutline] | None:
    """The job whose transaction is open on a dataset, and its build."""
    transaction = history.unfinished()
    row = history.catalog.row("SELECT * FROM jobs WHERE rid = ?", transaction.job) if transaction else None
    return (Job.from_row(row), _outline(history.catalog, row["build"])) if row else None


class Builds:
    def __init__(self, catalog: Catalog, datasets: Datasets, specs: Specs) -> None:
        self.catalog = catalog
        self.datasets = datasets
        self.resources = datasets.resources
        self.specs = specs

    def resolve(self, request: BuildRequest) -> list[Spec]:
        """Every job that the request covers, stale or not."""
        return self.specs.resolve(
            request.targets, upstream=request.upstream, inputs=request.inputs, ignored=request.ignored
        )

    def covered(self, request: BuildRequest) -> list[str]:
        return [output for spec in self.resolve(request) for output in spec.outputs.values()]

    def needed(self, request: BuildRequest) -> list[Spec]:
        needed: list[Spec] = []
        changing: set[str] = set()
        covered = set(self.covered(request) if request.setup is not None else ())
        for spec in (published.for_setup(request.setup, covered) for published in self.resolve(request)):
            spec.values(request.parameters)
            for dataset in spec.inputs.values():
                if dataset not in changing and not self.resources.find(dataset):
                    message = f"{spec.name} reads {dataset}, which does not exist."
                    raise NotFound(message, "BuildInputsNotFound", resourceRids=[dataset])
            after_change = changing & set(spec.inputs.values())
            if request.force or after_change or Progress(self.datasets, spec).staleness(request.parameters):
                needed.append(spec)
                changing |= set(spec.outputs.values())
        return needed

    def submit(self, request: BuildRequest, user: str, schedule: str | None = None) -> str | None:
        """Queues the stale jobs and returns the build's RID, or None if all is up to date."""
        with self.catalog.atomic():
            specs = self.needed(request)
            return self.record(request, specs, user, schedule) if specs else None

    def record(self, request: BuildRequest, specs: list[Spec], user: str, schedule: str | None = None) -> str:
        build = self.catalog.new_rid("build")
        self.catalog.insert(
            "builds",
            rid=build,
            request=json.dumps(asdict(request)),
            covers=json.dumps(self.covered(request) if request.setup is not None else []),
            user=user,
            schedule=schedule,
            status=BuildStatus.RUNNING,
            created=self.catalog.now(),
        )
        makers: dict[str, str] = {}
        for spec in specs:
            job = self.catalog.new_rid("job")
            waits_for = [makers[dataset] for dataset in spec.inputs.values() if dataset in makers]
            self.catalog.insert(
                "jobs",
                rid=job,
                build=build,
                spec=spec.rid or None,
                name=spec.name,
                outputs=json.dumps([*spec.outputs.values()]),
                waits_for=json.dumps(waits_for),
                status=JobStatus.WAITING,
            )
            self.catalog.execute(
                "INSERT INTO job_outputs SELECT value, jobs.id FROM jobs, json_each(outputs) WHERE rid = ?", job
            )
            self._wait(job, set(waits_for))
            makers |= dict.fromkeys(spec.outputs.values(), job)
        return build

    def outline(self, rid: str) -> BuildOutline:
        return _outline(self.catalog, rid)

    def get(self, rid: str) -> Build:
        outline = self.outline(rid)
        return Build(**vars(outline), jobs=self._jobs("SELECT * FROM jobs WHERE build = ? ORDER BY id", rid))

    def summaries(self) -> list[Row]:
        """Every build's RID, the UUID of its user, its status and its times, newest first."""
        query = "SELECT rid, uuid, status, created, finished FROM builds JOIN users ON name = user ORDER BY id DESC"
        return self.catalog.rows(query)

    def collect_ended(self) -> list[BuildOutline]:
        """The schedules' builds that have ended, oldest first. Each is given out once, so call it within `atomic`."""
        rows = self.catalog.rows(f"UPDATE builds SET collected = 1 WHERE {UNCOLLECTED} RETURNING id, rid")
        return [self.outline(rid) for _, rid in sorted(map(tuple, rows))]

    def any_to_collect(self) -> bool:
        return bool(self.catalog.row(f"SELECT 1 FROM builds WHERE {UNCOLLECTED} LIMIT 1"))

    def job(self, rid: str) -> Job:
        for job in self._jobs("SELECT * FROM jobs WHERE rid = ?", rid):
            return job
        raise NotFound(f"There is no job {rid}.", "JobNotFound", jobRid=rid)

    def jobs_on(self, dataset: str, limit: int = -1) -> list[Job]:
        """The jobs that build the dataset, newest first."""
        query = "SELECT jobs.* FROM job_outputs JOIN jobs ON id = job WHERE dataset = ? ORDER BY job DESC LIMIT ?"
        return self._jobs(query, self.resources.dataset(dataset).name, limit)

    def builds_by_job(self, dataset: str) -> dict[str, str]:
        """The RID of the build of each job on the dataset, by the job's RID."""
        query = "SELECT rid, build FROM job_outputs JOIN jobs ON id = job WHERE dataset = ?"
        return dict(map(tuple, self.catalog.rows(query, dataset)))

    def unfinished_jobs(self) -> list[Job]:
        return self._jobs("SELECT * FROM jobs WHERE finished IS NULL ORDER BY id")

    def newest_job_id(self) -> int:
        return int(self.catalog.value("SELECT max(id) FROM jobs") or 0)

    def unfinished_job_ids(self) -> set[int]:
        return set(json.loads(self.catalog.value("SELECT json_group_array(id) FROM jobs WHERE finished IS NULL")))

    def jobs_with_ids(self, ids: set[int]) -> list[Job]:
        query = "SELECT * FROM jobs WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        return self._jobs(query, json.dumps(list(ids)))

    def any_running(self) -> bool:
        return bool(self.catalog.row("SELECT 1 FROM jobs WHERE status = 'RUNNING' LIMIT 1"))

    def jobs_running_elsewhere(self, owner: str) -> list[Job]:
        return self._jobs("SELECT * FROM jobs WHERE status = 'RUNNING' AND owner != ?", owner)

    def next_due(self, owner: str) -> datetime | None:
        query = "SELECT due FROM jobs WHERE status = 'RUNNING' AND owner = ? ORDER BY due LIMIT 1"
        return optional_moment(self.catalog.value(query, owner))

    def due_jobs(self) -> Iterator[Job]:
        """The running jobs whose time to compute has come, read one at a time."""
        query = "SELECT * FROM jobs WHERE status = 'RUNNING' AND due <= ? ORDER BY due, id LIMIT 1 OFFSET ?"
        for passed in count():
            if not (found := self._jobs(query, self.catalog.now(), passed)):
                return
            yield found[0]

    def ready_jobs(self, other_than: str | None = None) -> Iterator[Job]:
        """The waiting jobs that wait for no other, read one at a time, less those of one schedule or build."""
        query = (
            "SELECT * FROM jobs WHERE status = 'WAITING' AND blockers = 0 AND id > ?"
            " AND (SELECT coalesce(schedule, rid) FROM builds WHERE rid = build) IS NOT ? ORDER BY id LIMIT 1"
        )
        after = 0
        while found := self._jobs(query, after, other_than):
            yield found[0]
            after = found[0].id

    def _jobs(self, query: str, *values: object) -> list[Job]:
        return [Job.from_row(row) for row in self.catalog.rows(query, *values)]

    def take_outputs(self, job: Job) -> bool:
        """Puts the job in line for its outputs. Unless it is first for all, it waits for the jobs just ahead."""
        for dataset in job.outputs:
            self.catalog.execute("INSERT OR IGNORE INTO output_lines (job, dataset) VALUES (?, ?)", job.rid, dataset)
        rows = self.catalog.rows(
            "SELECT (SELECT job FROM output_lines WHERE dataset = own.dataset AND place < own.place"
            " ORDER BY place DESC LIMIT 1) FROM output_lines AS own WHERE job = ?",
            job.rid,
        )
        ahead = {other for (other,) in rows if other}
        self._wait(job.rid, ahead)
        return not ahead

    def _wait(self, job: str, awaited: set[str]) -> None:
        for other in awaited:
            if self.catalog.row("INSERT OR IGNORE INTO job_waits VALUES (?, ?) RETURNING 1", other, job):
                self.catalog.execute("UPDATE jobs SET blockers = blockers + 1 WHERE rid = ?", job)

    def transactions(self, job: Job) -> dict[str, str]:
        """The RID of what it opened on each output, by the output's RID."""
        return dict(map(tuple, self.catalog.rows("SELECT dataset, rid FROM transactions WHERE job = ?", job.rid)))

    def drafts(self, job: Job) -> dict[str, Draft]:
        """The open transactions by which a running job holds its outputs."""
        rows = self.catalog.rows("SELECT dataset, rid FROM transactions WHERE status = 'OPEN' AND job = ?", job.rid)
        histories = ((self.datasets.history(dataset, trashed_too=True), rid) for dataset, rid in rows)
        return {history.dataset.name: Draft(history, rid) for history, rid in histories}

    def finish(self, job: Job, status: JobStatus, report: Report) -> None:
        """Ends the job, then whatever can no longer run, then the build if nothing is left."""
        with self.catalog.atomic():
            if self.job(job.rid).finished:
                return
            released = self._close(job, status, report)
            if status in (JobStatus.FAILED, JobStatus.CANCELED):
                self._stop_after(job, status, released)
            if not self.catalog.row("SELECT 1 FROM jobs WHERE build = ? AND finished IS NULL LIMIT 1", job.build):
                statuses = {one for (one,) in self.catalog.rows("SELECT status FROM jobs WHERE build = ?", job.build)}
                outcome = next((bad for bad in ("FAILED", "CANCELED") if bad in statuses), BuildStatus.SUCCEEDED)
                self.catalog.update("builds", job.build, status=outcome, finished=self.catalog.now())

    def _stop_after(self, job: Job, status: JobStatus, dependents: list[str]) -> None:
        """Cancels the jobs of its build that needed the job, or all of them if the build is to stop."""
        if status is JobStatus.CANCELED or self.outline(job.build).request.abort_on_failure:
            dependents = [other.rid for other in self.get(job.build).jobs]
        while dependents:
            other = self.job(dependents.pop())
            if other.build == job.build and not other.finished:  # one of another build only stood in line
                report = Report(note=f"Stopped because {job.name} was {status}.")
                dependents += self._close(other, JobStatus.CANCELED, report)

    def _close(self, job: Job, status: JobStatus, report: Report) -> list[str]:
        """Ends one job, and returns the RIDs of those that waited for it."""
        for draft in self.drafts(job).values():
            draft.abort()
        self.catalog.update(
            "jobs", job.rid, status=status, finished=self.catalog.now(), report=json.dumps(asdict(report))
        )
        for output in job.outputs if status is JobStatus.SUCCEEDED else ():
            self.catalog.announce("jobSucceeded", output)
        self.catalog.execute("DELETE FROM output_lines WHERE job = ?", job.rid)
        waiting = self.catalog.rows("DELETE FROM job_waits WHERE awaited = ? RETURNING job", job.rid)
        for (other,) in waiting:
            self.catalog.execute("UPDATE jobs SET blockers = blockers - 1 WHERE rid = ?", other)
        return [other for (other,) in waiting]

    def cancel(self, rid: str) -> None:
        """Jobs that have finished keep their commits; a finished build stays as it is."""
        with self.catalog.atomic():
            for job in self.get(rid).jobs:
                self.finish(job, JobStatus.CANCELED, Report(note="The build was canceled."))
