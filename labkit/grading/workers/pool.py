"""A pool of workers on this machine."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from typing import Self

import psutil

from labkit.course import Course, Form
from labkit.grading.run.tasks import Graded, Listener, Task
from labkit.grading.workers.worker import Worker


class Pool:
    """Up to `size` workers for a course, by default one a core. They start when needed, and end with the `with`."""

    def __init__(
        self,
        course: Course | None,
        size: int | None = None,
        *,
        unprivileged: bool = False,
        tell: Listener | None = None,
    ) -> None:
        # Any other course comes sealed, with each task.
        self._course = course if course and course.form is Form.MODULES else None
        self._size = size or _room()
        self._unprivileged = unprivileged
        self._tell = tell
        self._workers: list[Worker] = []
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        self._threads = ThreadPoolExecutor(self._size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.hang_up()  # so that they all end at once
        for worker in self._workers:
            worker.close()

    def warm(self, workers: int) -> None:
        """Have up to this many workers, so that they can warm up while the grader does something else."""
        while len(self._workers) < min(workers, self._size):
            worker = Worker(self._course, unprivileged=self._unprivileged)
            worker.keep_to(_cores()[1:] or _cores())  # the first core is for what the grader must do before any task
            self._workers.append(worker)
            self._idle.put(worker)

    def grade(self, tasks: Iterable[Task]) -> Iterator[Graded]:
        """Yields results as they finish. Tasks are drawn as workers come free, so memory stays level."""
        tasks = iter(tasks)
        pending: set[Future[Graded]] = set()
        while True:
            for task in islice(tasks, 2 * self._size - len(pending)):
                self.warm(len(pending) + 1)
                pending.add(self._threads.submit(self._grade, task))
            if not pending:
                return
            done, pending = wait(pending, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)

    def _grade(self, task: Task) -> Graded:
        worker = self._idle.get()
        cores = _cores()
        try:
            # A worker's processes take turns, and waking each on another core costs a tenth of the time.
            # With a core to spare, though, the system chooses better.
            worker.keep_to([cores[self._workers.index(worker)]] if len(self._workers) == len(cores) else cores)
            return worker.grade(task, self._tell)
        finally:
            self._idle.put(worker)


def _cores() -> list[int]:
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def _room() -> int:
    """A worker a core, as far as a container's share and the memory go. More would make honest cells time out."""
    cores = len(_cores())
    with suppress(OSError, ValueError):
        share, period = Path("/sys/fs/cgroup/cpu.max").read_text(encoding="utf-8").split()
        cores = min(cores, round(int(share) / int(period)))
    return max(1, min(cores, int(psutil.virtual_memory().available >> 30)))
