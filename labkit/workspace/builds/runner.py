"""Taking jobs from waiting to finished.

A job starts by opening a transaction on each output, which is its lock, and fixing what it will read.
It computes when it falls due: at once on the real clock, after its stated time on a simulated one.
On the real clock any process may compute a job that is due, so that none waits for an owner who is idle.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from labkit import faults
from labkit.errors import Conflict, LabkitError, NotFound
from labkit.transforms import Output, Transform, transform_polars
from labkit.workspace.builds.execution import JobAborted, JobExecution, Report
from labkit.workspace.builds.failures import explain
from labkit.workspace.builds.ports import JobOutput
from labkit.workspace.builds.progress import Progress, SnapshotRefused
from labkit.workspace.builds.records import BuildRequest, Builds, Job, JobStatus
from labkit.workspace.builds.specs import Spec
from labkit.workspace.datasets.frames import Frame

SERVER_LOCK = "server"  # held while `labkit serve` runs


class Runner:
    """A process that computes jobs for a server gives that as `owner`, so that its jobs are the server's."""

    def __init__(self, builds: Builds, owner: str | None = None) -> None:
        self.builds = builds
        self.jobs = builds.jobs
        self.catalog = builds.catalog
        self.datasets = builds.datasets
        self._owner = owner

    @property
    def owner(self) -> str:
        return self._owner or self.catalog.owner

    def step(self) -> bool:
        """Moves one job along, if any can move now."""
        return any(map(self.attempt, self.movable_jobs())) or self.fail_abandoned()

    def step_while_waiting(self) -> bool:
        """Like `step`, but leaves the schedules' jobs to a server if one runs, since it can end one that hangs."""
        if self.catalog.clock.is_simulated or self.catalog.is_gone(SERVER_LOCK):
            return self.step()
        by_hand = (job for job in self.movable_jobs() if self.builds.outline(job.build).schedule is None)
        return any(map(self.attempt, by_hand)) or self.fail_abandoned()

    def movable_jobs(self, other_than: str | None = None) -> Iterator[Job]:
        """The jobs to compute now, then those to start, less those to start for one schedule or build."""
        yield from (job for job in self.jobs.due() if job.spec and self._is_due(job))
        yield from self.jobs.ready(other_than)

    def is_free(self, job: Job) -> bool:
        """Whether no thread or process is starting or computing the job."""
        with self.catalog.try_lock(job.rid) as is_free:
            return is_free

    def next_due(self) -> datetime | None:
        return self.jobs.next_due(self.owner)

    def fail_abandoned(self) -> bool:
        """Fails the running jobs whose process has ended, and returns whether there were any."""
        # Asking for `owner` takes a lock that a process which only reads has no need of.
        return self.jobs.any_running() and self._fail_if_abandoned(self.jobs.running_elsewhere(self.owner))

    def _fail_if_abandoned(self, jobs: list[Job]) -> bool:
        gone = {owner for owner in {job.owner for job in jobs} if owner and self.catalog.is_gone(owner)}
        abandoned = [job for job in jobs if job.owner in gone]
        for job in abandoned:
            error = "The process that ran this job ended first. Nothing was committed; build it again."
            with self.catalog.atomic():
                if self.jobs.get(job.rid).owner == job.owner:  # or another has taken it over
                    self.builds.finish(job, JobStatus.FAILED, Report(error=error))
                    self.catalog.remove_lock(job.rid)
        return bool(abandoned)

    def deploy(self, frame: Frame, dataset: str, user: str) -> str:
        """A one-off build with no published code, as Pipeline Builder's deploy looks from outside."""
        spec = Spec(name="deploy", outputs={"output": dataset})
        job = None
        try:
            with self.catalog.atomic():
                self.builds.resources.ensure_dataset(dataset, user)
                build = self.builds.record(BuildRequest([dataset], force=True), [spec], user)
                (job,) = self.jobs.of_build(build)
                if not self._start(job, spec):
                    raise Conflict(f"Another job is building {dataset}. Deploy again when it has finished.")
            job = self.jobs.get(job.rid)
            if job.status is JobStatus.RUNNING:
                self._compute(job, spec, transform_polars(Output(dataset))(lambda: frame))
        except KeyboardInterrupt:  # nothing else has the frame, so nothing else could finish the job
            if job:
                with suppress(NotFound):
                    self.builds.cancel(job.build)
            raise
        return build

    def _is_due(self, job: Job) -> bool:
        clock = self.catalog.clock
        may_compute = not clock.is_simulated or job.owner == self.owner
        return may_compute and job.due is not None and job.due <= clock.now

    def attempt(self, job: Job) -> bool:
        """Starts it if it waits, and computes it if it is due, unless another thread or process is doing so.

        One lock covers both, or a process could start a job, see another take the lock, and exit as its owner.
        """
        if job.status is JobStatus.WAITING and self.catalog.clock.is_simulated:
            return self._start(job)  # it cannot be due yet
        with self.catalog.try_lock(job.rid) as is_free:
            if not is_free or (job.status is JobStatus.WAITING and not self._start(job)):
                return False
            job = self.jobs.get(job.rid)
            if self._claim(job):
                self._compute(job, self.builds.spec_of(job), None)
        if self.jobs.get(job.rid).finished:
            self.catalog.remove_lock(job.rid)
        return True

    def _claim(self, job: Job) -> bool:
        """Whether it is this process's to compute now. One that is due is taken over from a living owner."""
        if job.finished or not self._is_due(job):
            return False
        if job.owner == self.owner:
            return True
        with self.catalog.atomic():
            if self.jobs.get(job.rid).finished or self._fail_if_abandoned([job]):
                return False
            self.jobs.hand_over(job, self.owner)
            self.datasets.hand_over(job.rid, self.owner)
            return True

    def _start(self, job: Job, unpublished: Spec | None = None) -> bool:
        with self.catalog.atomic():
            if self.jobs.get(job.rid).status is not JobStatus.WAITING:
                return True  # another process was quicker
            if not self.jobs.take_outputs(job):
                return False
            build = self.builds.outline(job.build)
            try:
                spec = unpublished or self.builds.spec_of(job)
                progress = Progress(self.datasets, spec)
                if newer := self._overtaken_by(spec, progress):
                    self.jobs.set_spec(job, newer)
                    spec = self.builds.spec_of(self.jobs.get(job.rid))
                    progress = Progress(self.datasets, spec)
                if not build.request.force and not progress.staleness(build.request.parameters):
                    self.builds.finish(job, JobStatus.DID_NOT_RUN, Report(note="It was up to date."))
                    return True
                self.jobs.set_started(job)
                plan = progress.plan(build.request.parameters)
                for output in job.outputs:
                    self.builds.resources.ensure_dataset(output, build.user)
                    expected = JobOutput(self.datasets.history(output), spec.incremental, not plan.snapshot_reason).type
                    self.datasets.begin(output, expected, build.user, owner=self.owner, job=job.rid)
            except sqlite3.OperationalError:
                raise  # a full disk is not this job's fault, and may pass
            except SnapshotRefused as refusal:
                report = Report(error=str(refusal), error_type=type(refusal).__name__, snapshot_cause=refusal.cause)
                self.builds.finish(job, JobStatus.FAILED, report)
                return True
            except Exception as error:
                faults.note(error)
                self.builds.finish(job, JobStatus.FAILED, Report(error=explain(error, [])))
                return True
            self.jobs.set_running(job, self.owner, plan)
            self._begin_attempt(job, spec, after=0)
            return True

    def _overtaken_by(self, spec: Spec, progress: Progress) -> Spec | None:
        """Code that was published while the job waited, and has built its outputs since. The job must not undo that."""
        if not (spec.rid and progress.record) or progress.record["logic"] == spec.fingerprint:
            return None
        outputs = set(self.builds.specs.get(spec.rid).outputs.values())
        newer = self.builds.specs.producer(min(outputs))
        if newer and newer.fingerprint == progress.record["logic"] and set(newer.outputs.values()) == outputs:
            return newer
        return None

    def _begin_attempt(self, job: Job, spec: Spec, after: float) -> None:
        takes = spec.seconds if self.catalog.clock.is_simulated else 0
        self.jobs.begin_attempt(job, due_in_seconds=after + takes)

    def _compute(self, job: Job, spec: Spec, unpublished: Transform | None) -> None:
        assert job.plan
        report = Report()
        execution = None
        try:
            execution = JobExecution(self.datasets, spec, job.plan, report)
            execution.run(unpublished or self.builds.specs.load(spec))
            with faults.labkits_own(), self.catalog.atomic():
                drafts = self.datasets.drafts_of(job.rid)
                if drafts.keys() != set(job.outputs):
                    raise LabkitError("Its output transaction was closed while it ran. Nothing was committed.")
                execution.commit(job.rid, drafts)
                self.builds.finish(job, JobStatus.SUCCEEDED, report)
        except JobAborted:
            report.note = "It wrote nothing, so nothing was committed and the next job reads the same input."
            self.builds.finish(job, JobStatus.SUCCEEDED, report)
        except KeyboardInterrupt:
            self.builds.cancel(job.build)
            raise
        except BaseException as error:  # a panic in polars, or sys.exit(), is the job's failure too
            faults.note(error)
            request = self.builds.outline(job.build).request
            # The platform's own refusals would only happen again.
            if job.attempts <= request.retries and not isinstance(error, LabkitError):
                self._begin_attempt(job, spec, after=request.backoff_seconds)
            else:
                report.error = explain(error, spec.sources)
                report.error_type = type(error).__name__
                report.rows_written = {}
                self.builds.finish(job, JobStatus.FAILED, report)
        finally:
            if execution and not self.jobs.get(job.rid).rows_written:
                execution.discard()
