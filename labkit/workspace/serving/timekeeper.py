"""The thread that does what is due while a workspace is served."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from labkit.workspace.builds.records import Job
from labkit.workspace.builds.runner import SERVER_LOCK
from labkit.workspace.serving.activity import follow_jobs
from labkit.workspace.serving.job_pool import JobPool
from labkit.workspace.workspace import Workspace

TICK_SECONDS = 0.1
GRACE_SECONDS = 5
log = logging.getLogger("labkit.serve")


class Timekeeper:
    """Between `start` and `stop` it runs the schedules, and computes at most `jobs` jobs at once."""

    def __init__(self, workspace: Workspace, jobs: int) -> None:
        self._workspace = workspace
        self._pool = JobPool(workspace.scheduler.runner, limit=jobs)
        self._thread = threading.Thread(target=self._keep_time, name="scheduler", daemon=True)
        self._stopping = threading.Event()
        self._finished_jobs: Iterator[list[Job]] | None = None
        self._last_error: str | None = None

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Gives the jobs in progress a few seconds to finish, and fails those that do not."""
        self._stopping.set()
        self._thread.join()
        deadline = time.monotonic() + GRACE_SECONDS
        with suppress(KeyboardInterrupt):
            while self._pool.jobs() and time.monotonic() < deadline:
                time.sleep(TICK_SECONDS)
                self._pool.clear_away()
        if self._pool.jobs():
            log.warning("Stopped during a job. It committed nothing, and the next build reads the same input.")
        self._pool.close()

    def _keep_time(self) -> None:
        while not self._stopping.is_set():
            with self._workspace.catalog.try_lock(SERVER_LOCK) as is_held:
                self._look()  # even without the lock, which another server may have
                while is_held and not self._stopping.is_set():
                    self._look()

    def _look(self) -> None:
        """Does what is due, then waits for a job to end or a moment to pass."""
        self._pool.changed.clear()
        try:
            self._finished_jobs = self._finished_jobs or follow_jobs(self._workspace.builds.jobs)
            for job in next(self._finished_jobs):
                log.info("%r", job)
            self._workspace.scheduler.tick(self._pool.step)
            self._last_error = None
        except BaseException as error:  # a full disk or a locked catalog may pass
            if repr(error) != self._last_error:
                log.exception("The scheduler met an error, and will keep trying.")
            self._finished_jobs = None
            self._last_error = repr(error)
        self._pool.changed.wait(TICK_SECONDS)
