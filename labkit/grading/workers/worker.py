"""A worker: a process that is started by exec with a clean environment, and grades one notebook at a time."""

import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import IO

import psutil

from labkit.course import Course
from labkit.errors import LabkitError
from labkit.grading.run.folders import remove_tree
from labkit.grading.run.tasks import Graded, Listener, Task, last_line
from labkit.grading.sandbox import users
from labkit.grading.workers.environment import clean_environment

FORK = sys.platform == "linux"


class Launch(StrEnum):
    """How a worker starts its stages."""

    FORKED = "forked"
    SPAWNED = "spawned"


class Worker:
    """The grader's end of a worker. The other end is `worker_process`, which is replaced if it dies."""

    _ready: bool
    _tasks: IO[bytes]
    _replies: IO[bytes]

    def __init__(self, course: Course | None, *, unprivileged: bool = False) -> None:
        """Every stage inherits the `course`. Give None for tasks whose course is sealed."""
        self._course = course
        self._launch = Launch.FORKED if FORK else Launch.SPAWNED
        self._unprivileged = unprivileged
        self._closed = False
        self._replacing = threading.Lock()
        self._start()

    def grade(self, task: Task, tell: Listener | None = None) -> Graded:
        """Tries twice if the process dies. Raises `LabkitError` if it cannot start at all."""
        for _ in range(2):
            try:
                if not self._ready:
                    pickle.load(self._replies)
                    self._ready = True
                pickle.dump(task, self._tasks)
                self._tasks.flush()
                while not isinstance(reply := pickle.load(self._replies), Graded):
                    if tell:
                        tell(reply)
                return reply
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                with self._replacing:
                    if self._closed:
                        raise
                    was_ready = self._ready
                    log = self._stop()
                    self._start()
        if not was_ready:
            raise LabkitError(f"The grader could not start. Install labkit again, in a new environment.\n{log}")
        return task.failed(f"its worker ended ({last_line(log) or 'it was killed'})", log)

    def hang_up(self) -> None:
        """Tells it to end. `close` waits for that."""
        with self._replacing:
            self._closed = True
            self._dismiss()

    def close(self) -> None:
        self.hang_up()
        self._stop()

    def keep_to(self, cores: list[int]) -> None:
        """Has it and its templates run only on these cores."""
        if self._launch is Launch.FORKED:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(self._process.pid)
                if process.cpu_affinity() != cores:
                    process.cpu_affinity(cores)  # first, since it may be forking a template
                    for child in process.children(recursive=True):
                        child.cpu_affinity(cores)

    def _start(self) -> None:
        self._ready = False
        try:
            self._scratch = Path(tempfile.mkdtemp(prefix="labkit-")).resolve()
            self._log = tempfile.TemporaryFile()  # noqa: SIM115
        except OSError as error:
            problem = f"The grader cannot write its temporary files: {error.strerror}."
            raise LabkitError(f"{problem} Make room, or set TMPDIR to another folder, and run it again.") from None
        if self._unprivileged:
            users.reserve(self._scratch)
        arguments = [str(self._scratch), self._launch]
        if self._course:
            arguments.append(self._course.location)
        self._process = subprocess.Popen(
            [sys.executable, "-m", "labkit.grading.workers.worker_process", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=self._scratch,
            env=clean_environment(self._scratch),
            start_new_session=True,  # Ctrl-C is for the grader, which then closes its workers in order
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
        )
        assert self._process.stdin and self._process.stdout
        self._tasks = self._process.stdin
        self._replies = self._process.stdout

    def _dismiss(self) -> None:
        if not self._ready:
            self._process.kill()
        with suppress(OSError):
            self._tasks.close()

    def _stop(self) -> str:
        """Ends the process, and returns what it wrote to its log."""
        self._dismiss()
        self._process.wait()
        self._replies.close()
        remove_tree(self._scratch)
        with self._log:
            self._log.seek(0)
            return self._log.read().decode("utf-8", "replace")
