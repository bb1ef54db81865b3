"""Computing a server's jobs in other processes, several at once, so that a cancel can end one that hangs."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

from labkit.workspace.builds.execution import Report
from labkit.workspace.builds.records import Job, JobStatus
from labkit.workspace.builds.runner import Runner

MAX_LOG_LINE = 10_000
log = logging.getLogger("labkit.serve")


def kill_tree(pid: int) -> None:
    """Ends a process and all that it has started."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [*root.children(recursive=True), root]:
            with suppress(psutil.Error):
                process.kill()


class JobProcess:
    """One process, which is given one job after another. `job` is None while it is idle."""

    def __init__(self, runner: Runner, changed: threading.Event) -> None:
        self.job: Job | None = None
        self.origin: str | None = None  # the schedule of its job, or else the build
        self._changed = changed
        arguments = [str(runner.catalog.folder), runner.owner, str(os.getpid())]
        # Published code must find the modules that the server finds, and no others.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "labkit.workspace.serving.job_process", *arguments],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            # Ctrl+C in the terminal is for the server, which gives its jobs time to finish.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        threading.Thread(target=self._listen, name="worker", daemon=True).start()

    def give(self, job: Job, origin: str) -> None:
        assert self.process.stdin
        self.job = job
        self.origin = origin
        with suppress(OSError):  # it has died, which the next look finds
            self.process.stdin.write(f"{job.rid}\n".encode())

    def _listen(self) -> None:
        assert self.process.stdout
        with (
            self.process.stdout as pipe,
            open(pipe.fileno(), encoding="utf-8", errors="replace", closefd=False) as lines,
        ):
            while line := lines.readline(MAX_LOG_LINE):
                job = self.job
                if job and line.strip() == job.rid:
                    self.job = None
                    self._changed.set()
                elif line.strip():
                    log.info("%s | %s", ", ".join(job.outputs) if job else "between jobs", line.rstrip())

    def end(self) -> None:
        assert self.process.stdin
        if self.process.poll() is None:
            kill_tree(self.process.pid)
        self.process.wait()
        self.process.stdin.close()


class JobPool:
    """At most `limit` processes, started as they are needed. `changed` is set whenever one falls idle."""

    def __init__(self, runner: Runner, limit: int) -> None:
        self.changed = threading.Event()
        self._runner = runner
        self._builds = runner.builds
        self._limit = limit
        self._workers: list[JobProcess] = []

    def step(self) -> bool:
        """Stands in for `Runner.step`, and never waits for a job. Returns whether it failed any."""
        self.clear_away()
        while len(self.jobs()) < self._limit and (job := self._next_job()):
            worker = next((one for one in self._workers if one.job is None), None)
            if worker is None:
                worker = JobProcess(self._runner, self.changed)
                self._workers.append(worker)
            log.info("%s: started, job %s", ", ".join(job.outputs), job.rid)
            worker.give(job, self._builds.outline(job.build).schedule or job.build)
        return self._runner.fail_abandoned()

    def jobs(self) -> list[Job]:
        """The jobs in progress."""
        return [job for worker in self._workers if (job := worker.job)]

    def _next_job(self) -> Job | None:
        given = {job.rid for job in self.jobs()}
        origins = {worker.origin for worker in self._workers if worker.job}
        # The last process is kept from a schedule that has all the others, since its jobs may all hang.
        greedy = origins.pop() if len(origins) == 1 and len(given) == self._limit - 1 else None
        for job in self._runner.movable_jobs(other_than=greedy):
            if job.rid not in given and self._runner.is_free(job):
                return job
        return None

    def clear_away(self) -> None:
        """Ends the processes whose jobs were canceled, and fails the jobs whose processes have died."""
        for worker in self._workers.copy():
            job = worker.job
            code = worker.process.poll()
            if job and code is not None:
                error = f"The process that ran this job ended with exit code {code}. Nothing was committed."
                self._builds.finish(job, JobStatus.FAILED, Report(error=error))
            if code is not None or (job and self._builds.job(job.rid).status is JobStatus.CANCELED):
                self._dismiss(worker)

    def close(self) -> None:
        """Ends every process, and fails the jobs that they had begun."""
        jobs = self.jobs()
        for worker in self._workers.copy():
            self._dismiss(worker)
        for job in jobs:
            if self._builds.job(job.rid).owner == self._runner.owner:
                error = "The server stopped during this job. Nothing was committed; build it again."
                self._builds.finish(job, JobStatus.FAILED, Report(error=error))

    def _dismiss(self, worker: JobProcess) -> None:
        job = worker.job
        worker.end()
        self._workers.remove(worker)
        if job:
            self._runner.catalog.remove_lock(job.rid)
