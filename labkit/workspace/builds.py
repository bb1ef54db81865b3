"""Builds and their jobs, as the catalog records them."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import StrEnum
from sqlite3 import Row
from typing import Any

from labkit.errors import NotFound, Refused
from labkit.workspace.catalog import Catalog
from labkit.workspace.clock import moment, optional_moment
from labkit.workspace.datasets import Datasets, Draft
from labkit.workspace.execution import Report
from labkit.workspace.progress import Plan, Progress
from labkit.workspace.specs import Spec, Specs

MAX_RETRIES = 20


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
class Build:
    rid: str
    request: BuildRequest
    user: str
    schedule: str | None
    status: BuildStatus
    created: datetime
    finished: datetime | None
    covers: list[str]  # for a run setup, the datasets of which it has its own copies
    jobs: list[Job]

    @property
    def error(self) -> str | None:
        return "\n".join(f"{job.name}: {job.report.error}" for job in self.jobs if job.report.error) or None

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.jobs))


class Builds:
    def __init__(self, catalog: Catalog, datasets: Datasets, specs: Specs) -> None:
        self.catalog, self.datasets, self.specs = catalog, datasets, specs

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
        covered = self.covered(request) if request.setup is not None else []
        for spec in (published.for_setup(request.setup, covered) for published in self.resolve(request)):
            spec.values(request.parameters)
            for dataset in spec.inputs.values():
                if dataset not in changing and not self.datasets.resources.find(dataset):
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
            self.catalog.insert(
                "jobs",
                rid=job,
                build=build,
                spec=spec.rid or None,
                name=spec.name,
                outputs=json.dumps([*spec.outputs.values()]),
                waits_for=json.dumps([makers[dataset] for dataset in spec.inputs.values() if dataset in makers]),
                status=JobStatus.WAITING,
            )
            makers |= dict.fromkeys(spec.outputs.values(), job)
        return build

    def get(self, rid: str) -> Build:
        if (row := self.catalog.row("SELECT * FROM builds WHERE rid = ?", rid)) is None:
            raise NotFound(f"There is no build {rid}.", "BuildNotFound", buildRid=rid)
        request, status = BuildRequest(**json.loads(row["request"])), BuildStatus(row["status"])
        times = moment(row["created"]), optional_moment(row["finished"])
        jobs = self._jobs("build = ?", rid)
        return Build(rid, request, row["user"], row["schedule"], status, *times, json.loads(row["covers"]), jobs)

    def job(self, rid: str) -> Job:
        for job in self._jobs("rid = ?", rid):
            return job
        raise NotFound(f"There is no job {rid}.", "JobNotFound", jobRid=rid)

    def jobs_on(self, dataset: str) -> list[Job]:
        """Newest first."""
        name = self.datasets.resources.dataset(dataset).name
        return self._jobs("EXISTS (SELECT 1 FROM json_each(outputs) WHERE value = ?)", name)[::-1]

    def unfinished_jobs(self) -> list[Job]:
        return self._jobs("finished IS NULL")

    def _jobs(self, condition: str, *values: str) -> list[Job]:
        rows = self.catalog.rows(f"SELECT * FROM jobs WHERE {condition} ORDER BY id", *values)
        return [Job.from_row(row) for row in rows]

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
            self._close(job, status, report)
            build = self.get(job.build)
            stopped = {job.rid} if status in (JobStatus.FAILED, JobStatus.CANCELED) else set()
            left = [other for other in build.jobs if not other.finished]
            for other in left.copy() if stopped else ():
                if build.request.abort_on_failure or status is JobStatus.CANCELED or stopped & set(other.waits_for):
                    self._close(other, JobStatus.CANCELED, Report(note=f"Stopped because {job.name} was {status}."))
                    stopped.add(other.rid)
                    left.remove(other)
            if not left:
                statuses = {one.status.value for one in build.jobs}
                outcome = next((bad for bad in ("FAILED", "CANCELED") if bad in statuses), BuildStatus.SUCCEEDED)
                self.catalog.update("builds", build.rid, status=outcome, finished=self.catalog.now())

    def _close(self, job: Job, status: JobStatus, report: Report) -> None:
        for draft in self.drafts(job).values():
            draft.abort()
        self.catalog.update(
            "jobs", job.rid, status=status, finished=self.catalog.now(), report=json.dumps(asdict(report))
        )
        for output in job.outputs if status is JobStatus.SUCCEEDED else ():
            self.catalog.announce("jobSucceeded", output)

    def cancel(self, rid: str) -> None:
        """Jobs that have finished keep their commits; a finished build stays as it is."""
        with self.catalog.atomic():
            for job in self.get(rid).jobs:
                self.finish(job, JobStatus.CANCELED, Report(note="The build was canceled."))
