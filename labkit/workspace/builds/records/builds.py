"""Builds: which jobs a request needs, and what follows when one of them ends."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from sqlite3 import Row
from typing import Any

from labkit.errors import NotFound, Refused
from labkit.workspace.builds.execution import Report
from labkit.workspace.builds.progress import Progress
from labkit.workspace.builds.records.jobs import Job, Jobs, JobStatus
from labkit.workspace.builds.specs import Spec, Specs
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.clock import moment, optional_moment
from labkit.workspace.datasets.history import History
from labkit.workspace.datasets.writing import Datasets

MAX_RETRIES = 20
MAX_BACKOFF_SECONDS = 86_400
UNCOLLECTED = "schedule NOT NULL AND finished NOT NULL AND NOT collected"


class BuildStatus(StrEnum):
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELED = "CANCELED"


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
        if not 0 <= self.retries <= MAX_RETRIES or not 0 <= self.backoff_seconds <= MAX_BACKOFF_SECONDS:
            raise Refused(f"A job is retried from 0 to {MAX_RETRIES} times, at most a day apart.")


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
    """A build as it stood when it was read: its `status`, its times, and its `jobs` in order."""

    jobs: list[Job]

    @property
    def error(self) -> str | None:
        """The errors of its failed jobs, one after another, or None if none failed."""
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


def _outcome(statuses: set[JobStatus]) -> BuildStatus:
    if JobStatus.FAILED in statuses:
        return BuildStatus.FAILED
    return BuildStatus.CANCELED if JobStatus.CANCELED in statuses else BuildStatus.SUCCEEDED


def job_holding(history: History) -> tuple[Job, BuildOutline] | None:
    """The job whose transaction is open on a dataset, and its build."""
    transaction = history.unfinished()
    if transaction is None or transaction.job is None:
        return None
    job = Jobs(history.catalog).get(transaction.job)
    return job, _outline(history.catalog, job.build)


class Builds:
    def __init__(self, catalog: Catalog, datasets: Datasets, specs: Specs) -> None:
        self.catalog = catalog
        self.datasets = datasets
        self.resources = datasets.resources
        self.specs = specs
        self.jobs = Jobs(catalog)

    def resolve(self, request: BuildRequest) -> list[Spec]:
        """Every job that the request covers, stale or not."""
        return self.specs.resolve(
            request.targets, upstream=request.upstream, inputs=request.inputs, ignored=request.ignored
        )

    def covered(self, request: BuildRequest) -> list[str]:
        """Every dataset that the request covers, stale or not."""
        return [output for spec in self.resolve(request) for output in spec.outputs.values()]

    def needed(self, request: BuildRequest) -> list[Spec]:
        """The jobs that are stale, or will be once those before them have run."""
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
        """Queues a build of just these jobs, and returns its RID."""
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
            waits_for = [makers[dataset] for dataset in spec.inputs.values() if dataset in makers]
            job = self.jobs.add(build, spec, waits_for)
            makers |= dict.fromkeys(spec.outputs.values(), job)
        return build

    def outline(self, rid: str) -> BuildOutline:
        return _outline(self.catalog, rid)

    def get(self, rid: str) -> Build:
        """The build with this RID, and its jobs. Raises NotFound if there is none."""
        return Build(**vars(self.outline(rid)), jobs=self.jobs.of_build(rid))

    def summaries(self) -> list[Row]:
        """Every build's `rid`, `user`, `status`, and `created` and `finished` timestamps, newest first."""
        return self.catalog.rows("SELECT rid, user, status, created, finished FROM builds ORDER BY id DESC")

    def collect_ended(self) -> list[BuildOutline]:
        """The schedules' builds that have ended, oldest first. Each is given out once, so call it within `atomic`."""
        rows = self.catalog.rows(f"UPDATE builds SET collected = 1 WHERE {UNCOLLECTED} RETURNING id, rid")
        return [self.outline(rid) for _, rid in sorted(map(tuple, rows))]

    def any_to_collect(self) -> bool:
        return bool(self.catalog.row(f"SELECT 1 FROM builds WHERE {UNCOLLECTED} LIMIT 1"))

    def job(self, rid: str) -> Job:
        """The job with this RID. Raises NotFound if there is none."""
        return self.jobs.get(rid)

    def spec_of(self, job: Job) -> Spec:
        """What the job's transform declared, as the job's run setup sees it. A deployed frame has none."""
        build = self.outline(job.build)
        return self.specs.get(str(job.spec)).for_setup(build.request.setup, build.covers)

    def jobs_on(self, dataset: str, limit: int = -1) -> list[Job]:
        """The jobs that build the dataset, newest first."""
        return self.jobs.on_dataset(self.resources.dataset(dataset).name, limit)

    def builds_by_job(self, dataset: str) -> dict[str, str]:
        """The RID of the build of each job on the dataset, by the job's RID."""
        return self.jobs.builds_by_job(dataset)

    def unfinished_jobs(self) -> list[Job]:
        """The jobs that are waiting or running, oldest first."""
        return self.jobs.unfinished()

    def transactions(self, job: Job) -> dict[str, str]:
        """The RID of the transaction that the job opened on each output, by the output's RID."""
        return self.datasets.opened_by(job.rid)

    def finish(self, job: Job, status: JobStatus, report: Report) -> None:
        """Ends the job, then whatever can no longer run, then the build if nothing is left."""
        with self.catalog.atomic():
            if self.job(job.rid).finished:
                return
            released = self._close(job, status, report)
            if status in (JobStatus.FAILED, JobStatus.CANCELED):
                self._stop_after(job, status, released)
            if statuses := self.jobs.final_statuses(job.build):
                self.catalog.update("builds", job.build, status=_outcome(statuses), finished=self.catalog.now())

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
        for draft in self.datasets.drafts_of(job.rid).values():
            draft.abort()
        return self.jobs.close(job, status, report)

    def cancel(self, rid: str) -> None:
        """Cancels the build's unfinished jobs. Those that have finished keep their commits."""
        with self.catalog.atomic():
            for job in self.get(rid).jobs:
                self.finish(job, JobStatus.CANCELED, Report(note="The build was canceled."))
