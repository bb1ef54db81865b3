"""A workspace on a loopback port, with its scheduler on the real clock."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from waitress import create_server

from labkit.api import create_app
from labkit.errors import LabkitError
from labkit.workspace import Workspace
from labkit.workspace.builds.activity import follow_jobs
from labkit.workspace.builds.job_pool import Workers
from labkit.workspace.builds.records import Job
from labkit.workspace.builds.runner import SERVER_LOCK

HOST = "127.0.0.1"
TICK_SECONDS = 0.1
GRACE_SECONDS = 5
MAX_UPLOAD_BYTES = 2 * 2**30
WAITRESS = {
    "threads": 32,
    "connection_limit": 400,
    "asyncore_use_poll": True,
    "max_request_body_size": MAX_UPLOAD_BYTES + 1,
    "max_request_header_size": 64 * 2**10,
    "recv_bytes": 256 * 2**10,
}
log = logging.getLogger("labkit.serve")
log.setLevel(logging.INFO)
logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of every request that has to wait


class Server:
    def __init__(self, workspace: Workspace, token: str, port: int, *, lab_routes: bool, jobs: int) -> None:
        self.workspace = workspace
        self._stopping = threading.Event()
        self._workers = Workers(workspace.scheduler.runner, limit=jobs)
        self._finished_jobs: Iterator[list[Job]] | None = None
        self._last_error: str | None = None
        app = create_app(workspace, token, lab_routes=lab_routes)
        try:
            self._http = create_server(app, host=HOST, port=port, **WAITRESS)
        except OSError as error:
            raise LabkitError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
        self.url = f"http://{HOST}:{self._http.effective_port}"

    def run(self) -> None:
        """Until it is interrupted. Jobs in progress then have a few seconds to finish."""
        scheduler = threading.Thread(target=self._keep_time, name="scheduler", daemon=True)
        scheduler.start()
        self._http.run()
        self._stopping.set()
        scheduler.join()
        deadline = time.monotonic() + GRACE_SECONDS
        with suppress(KeyboardInterrupt):
            while self._workers.jobs() and time.monotonic() < deadline:
                time.sleep(TICK_SECONDS)
                self._workers.clear_away()
        if self._workers.jobs():
            log.warning("Stopped during a job. It committed nothing, and the next build reads the same input.")
        self._workers.close()

    def _keep_time(self) -> None:
        while not self._stopping.is_set():
            with self.workspace.catalog.try_lock(SERVER_LOCK) as is_held:
                self._look()  # even without the lock, which another server may have
                while is_held and not self._stopping.is_set():
                    self._look()

    def _look(self) -> None:
        """Does what is due, then waits for a job to end or a moment to pass."""
        self._workers.changed.clear()
        try:
            self._finished_jobs = self._finished_jobs or follow_jobs(self.workspace.builds)
            for job in next(self._finished_jobs):
                log.info("%r", job)
            self.workspace.scheduler.tick(self._workers.step)
            self._last_error = None
        except BaseException as error:  # a full disk or a locked catalog may pass
            if repr(error) != self._last_error:
                log.exception("The scheduler met an error, and will keep trying.")
            self._finished_jobs = None
            self._last_error = repr(error)
        self._workers.changed.wait(TICK_SECONDS)
