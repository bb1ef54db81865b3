"""The same grading on Dask distributed. Each of its threads drives a worker of labkit's own."""

import atexit
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, Self

from labkit.course import Course
from labkit.course.digests import engine_digest
from labkit.errors import LabkitError
from labkit.grading.run.tasks import Graded, Task
from labkit.grading.sandbox import confinement
from labkit.grading.workers.worker import Worker

_idle: dict[Course | None, SimpleQueue[Worker]] = defaultdict(SimpleQueue)  # in each of the cluster's processes


class Cluster:
    """A connection to the Dask scheduler at `address`. Raises `LabkitError` if it is not there or has no workers."""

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

    def grade(self, tasks: Iterable[Task]) -> Iterator[Graded]:
        """Yields results as they finish. The scheduler sends the tasks of a lost worker to another."""
        import distributed

        tasks = iter(tasks)
        pending: dict[Any, Task] = {}
        finished = distributed.as_completed(loop=self._client.loop)
        try:
            while True:
                room = 2 * max(1, sum(self._client.nthreads().values()))  # workers may join and leave
                for task in islice(tasks, max(0, room - len(pending))):
                    future = self._client.submit(_grade, task, _installed(task), key=f"labkit-{uuid.uuid4().hex}")
                    pending[future] = task
                    finished.add(future)
                if not pending:
                    return
                future = next(finished)
                task = pending.pop(future)
                try:
                    yield future.result()
                except distributed.KilledWorker:
                    yield task.failed("each of the cluster's workers that tried it was lost")
        except (OSError, distributed.CancelledError) as error:
            raise LabkitError(f"The cluster failed ({error}). What is graded is kept; run again to go on.") from None


def _installed(task: Task) -> str:
    """A digest of what a task needs and does not carry, as this machine has it."""
    return task.course.digest if isinstance(task.course, Course) else engine_digest()


def _grade(task: Task, digest: str) -> Graded:
    """Runs on the cluster. `digest` is of what the grader has installed."""
    course = task.course if isinstance(task.course, Course) else None
    if digest != _installed(task):
        raise LabkitError(
            "A worker of the cluster has another version of labkit, polars or the course. Install the same on all."
        )
    if task.settings.confined:
        confinement.require([], machine="A worker of the cluster")
    try:
        worker = _idle[course].get_nowait()
    except Empty:
        worker = Worker(course)
    try:
        return worker.grade(task)
    finally:
        _idle[course].put(worker)


@atexit.register
def _close_idle() -> None:
    for workers in list(_idle.values()):
        while not workers.empty():
            workers.get().close()
