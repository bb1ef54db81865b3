"""Workers on this machine. Each is started by exec with a clean environment, and grades one notebook at a time."""

import os
import pickle
import shutil
import site
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Self

import psutil

from labkit.errors import LabkitError
from labkit.grading.run.tasks import Graded, Task, last_line

FORK = sys.platform == "linux"
PASSED_ON = ("LD_LIBRARY_PATH", "SYSTEMROOT", "WINDIR", "COMSPEC", "PATHEXT")  # what Python itself may need


class Worker:
    """The grader's handle on a worker process, which is replaced if it dies."""

    _ready: bool
    _jobs: IO[bytes]
    _replies: IO[bytes]

    def __init__(self) -> None:
        self._closed = False
        self._replacing = threading.Lock()
        self._start()

    def grade(self, job: Task) -> Graded:
        for _ in range(2):
            try:
                if not self._ready:
                    pickle.load(self._replies)
                    self._ready = True
                pickle.dump(job, self._jobs)
                self._jobs.flush()
                graded: Graded = pickle.load(self._replies)
                return graded
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                with self._replacing:
                    if self._closed:
                        raise
                    was_ready, log = self._ready, self._stop()
                    self._start()
        if not was_ready:
            raise LabkitError(f"The grader could not start. Install labkit again, in a new environment.\n{log}")
        return job.failed(f"its worker ended ({last_line(log) or 'it was killed'})", log)

    def close(self) -> None:
        with self._replacing:
            self._closed = True
            self._stop()

    def _start(self) -> None:
        self._ready = False
        try:
            self._scratch = Path(tempfile.mkdtemp(prefix="labkit-")).resolve()
            self._log = tempfile.TemporaryFile()  # noqa: SIM115
        except OSError as error:
            problem = f"The grader cannot write its temporary files: {error.strerror}."
            raise LabkitError(f"{problem} Make room, or set TMPDIR to another folder, and run it again.") from None
        self._process = subprocess.Popen(
            [sys.executable, "-m", "labkit.grading.workers.worker", self._scratch, "fork" if FORK else "spawn"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=self._scratch,
            env=clean_environment(self._scratch),
            start_new_session=True,  # Ctrl-C is for the grader, which then closes its workers in order
        )
        assert self._process.stdin and self._process.stdout
        self._jobs, self._replies = self._process.stdin, self._process.stdout

    def _stop(self) -> str:
        """Gives what the worker wrote to its log."""
        if not self._ready:
            self._process.kill()
        with suppress(OSError):
            self._jobs.close()
        self._process.wait()
        self._replies.close()
        remove_tree(self._scratch)
        with self._log:
            self._log.seek(0)
            return self._log.read().decode("utf-8", "replace")


class Pool:
    def __init__(self, size: int | None = None) -> None:
        self._size = size = size or _room()
        self._workers: list[Worker] = []
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        self._threads = ThreadPoolExecutor(size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def warm(self, workers: int) -> None:
        """Have up to this many workers, so that they can warm up while the grader does something else."""
        while len(self._workers) < min(workers, self._size):
            self._workers.append(Worker())
            self._idle.put(self._workers[-1])

    def grade(self, jobs: Iterable[Task]) -> Iterator[Graded]:
        """As they finish. Jobs are drawn only as workers come free, so memory does not grow with the class."""
        jobs = iter(jobs)
        pending: set[Future[Graded]] = set()
        while True:
            for job in islice(jobs, 2 * self._size - len(pending)):
                self.warm(len(pending) + 1)
                pending.add(self._threads.submit(self._grade, job))
            if not pending:
                return
            done, pending = wait(pending, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)

    def _grade(self, job: Task) -> Graded:
        worker = self._idle.get()
        try:
            return worker.grade(job)
        finally:
            self._idle.put(worker)


def remove_tree(folder: Path) -> None:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and sys.platform != "win32":
        # A notebook can leave folders that are closed to their owner, or deeper than Python can recurse.
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, folder], check=False, capture_output=True)


def _room() -> int:
    """A worker a core, as far as a container's share and the memory go. More would make honest cells time out."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        share, period = Path("/sys/fs/cgroup/cpu.max").read_text(encoding="utf-8").split()
        cores = min(cores, round(int(share) / int(period)))
    return max(1, min(cores, int(psutil.virtual_memory().available >> 30)))


def clean_environment(scratch: Path) -> dict[str, str]:
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    if python_path := os.environ.get("PYTHONPATH"):
        entries = (str(Path(entry).resolve()) for entry in python_path.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(entries)
    programs = os.environ["PATH"] if sys.platform == "win32" else os.defpath  # Windows finds libraries by it
    return environment | {
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(scratch)),
        "PATH": os.pathsep.join((str(Path(sys.executable).parent), programs)),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONUTF8": "1",
        # Sets, and with one thread polars' rows, come in the same order on every run, so scores repeat.
        "PYTHONHASHSEED": "0",
        **dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
        # For `!pip install`, where there is no confinement to stop it.
        **dict.fromkeys(("PIP_NO_INDEX", "PIP_DRY_RUN", "UV_OFFLINE", "CONDA_DRY_RUN"), "1"),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",  # a kernel's own, set before the template's import
        # Kept from run to run, because listing a machine's fonts can take seconds.
        "MPLCONFIGDIR": os.path.expanduser("~/.cache/labkit/matplotlib"),  # noqa: PTH111 (there may be no home)
    }
