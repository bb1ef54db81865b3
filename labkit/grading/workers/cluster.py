"""The same grading on Dask distributed. Each of its threads drives a worker of labkit's own."""

import atexit
import uuid
from collections.abc import Iterable, Iterator
from queue import Empty, SimpleQueue
from typing import Any, Self

from labkit.errors import LabkitError
from labkit.grading.run.tasks import Graded, Task, course_digest
from labkit.grading.sandbox import confinement
from labkit.grading.workers.pool import Worker

_idle: SimpleQueue[Worker] = SimpleQueue()  # in each of the cluster's processes


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise LabkitError("--cluster needs Dask. In labkit's folder, run: pip install '.[cluster]'") from None
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError):
            raise LabkitError(f"No Dask scheduler answers at {address}. Give it as tcp://HOST:PORT.") from None
        try:
            self._client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            self._client.close()
            raise LabkitError(f"The cluster has no workers. Start some with: dask worker {address}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._client.status == "running":
            self._client.run(_close_idle, on_error="ignore")
        self._client.close()

    def grade(self, jobs: Iterable[Task]) -> Iterator[Graded]:
        """As they finish. The scheduler keeps each job until then, and sends those of a lost worker to another."""
        import distributed

        jobs = iter(jobs)
        pending: dict[Any, Task] = {}
        finished = distributed.as_completed(loop=self._client.loop)
        try:
            while True:
                room = 2 * max(1, sum(self._client.nthreads().values()))  # workers may join and leave
                while len(pending) < room and (job := next(jobs, None)):
                    future = self._client.submit(_grade, job, course_digest(), key=f"labkit-{uuid.uuid4().hex}")
                    pending[future] = job
                    finished.add(future)
                if not pending:
                    return
                future = next(finished)
                job = pending.pop(future)
                try:
                    yield future.result()
                except distributed.KilledWorker:
                    yield job.failed("each of the cluster's workers that tried it was lost")
        except (OSError, distributed.CancelledError) as error:
            raise LabkitError(f"The cluster failed ({error}). What is graded is kept; run again to go on.") from None


def _grade(job: Task, digest: str) -> Graded:
    if digest != course_digest():
        raise LabkitError("A worker of the cluster has another version of labkit or polars. Install the same on all.")
    if job.settings.confined:
        confinement.require([], machine="A worker of the cluster")
    try:
        worker = _idle.get_nowait()
    except Empty:
        worker = Worker()
    try:
        return worker.grade(job)
    finally:
        _idle.put(worker)


@atexit.register
def _close_idle() -> None:
    while not _idle.empty():
        _idle.get().close()
