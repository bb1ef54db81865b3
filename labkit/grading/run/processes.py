"""Start a stage's process, and watch it and all that it starts until they are gone."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Protocol, Self

import psutil
from jupyter_client.launcher import launch_kernel

from labkit.grading.run.stages import Stage
from labkit.grading.run.stopwatch import Stopwatch
from labkit.grading.run.tasks import last_line
from labkit.grading.sandbox.limits import shortage

LOG_BYTES = 20_000
LONGEST_WAIT = 600  # seconds for which the machine may hold a stage up
TICK = 0.1  # seconds between two looks at what a stage uses


class GraderFault(Exception):
    """Grading failed through no fault of the learner's, so there is no score."""

    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(cause)
        self.log = log


class Launcher(Protocol):
    def start(self, stage: Stage) -> None: ...
    def wait(self, seconds: float) -> int | None: ...
    def tree(self) -> list[psutil.Process]: ...
    def interrupt(self) -> None: ...
    def kill(self) -> None: ...
    def close(self) -> None: ...


class Spawner:
    """Starts each stage as an ordinary process, where there is no safe fork. It cannot confine."""

    def __init__(self) -> None:
        self._seen: set[psutil.Process] = set()

    def start(self, stage: Stage) -> None:
        if stage.confined:
            raise GraderFault("only a forked process can be confined")

        command = [sys.executable, "-m", "labkit.grading.run.stages", pickle.dumps(stage).hex()]
        with stage.log.open("ab") as log:
            self._child = launch_kernel(command, stdout=log.fileno(), stderr=log.fileno())
        self._seen = {psutil.Process(self._child.pid)}

    def wait(self, seconds: float) -> int | None:
        try:
            code: int = self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        self.kill()
        self._seen = set()
        return code

    def tree(self) -> list[psutil.Process]:
        # Remembered, because a process whose parent has ended is no longer found below it.
        alive = {process for process in self._seen if process.is_running()}
        self._seen = alive.union(*map(descendants, alive))
        return list(self._seen)

    def interrupt(self) -> None:
        if sys.platform == "win32":
            from jupyter_client.win_interrupt import send_interrupt

            send_interrupt(self._child.win32_interrupt_event)
        else:
            self._signal_group(signal.SIGINT)

    def kill(self) -> None:
        for process in self.tree():
            with suppress(psutil.Error):
                process.kill()
        if sys.platform != "win32":
            self._signal_group(signal.SIGKILL)

    def close(self) -> None:
        if self._seen:
            self.kill()

    def _signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)


class Running:
    """A stage under way, held to its limits. When the `with` block ends, nothing of it is left."""

    def __init__(self, launcher: Launcher, stage: Stage, seconds: int) -> None:
        self.stage = stage
        self.stopped_for = ""  # the limit that it broke
        self.timed_out = False
        self.clock = Stopwatch()
        self.ended: Future[int] = Future()
        self.ended.set_running_or_notify_cancel()
        self._launcher = launcher
        self._seconds = seconds
        self._machines_fault = ""

    def __enter__(self) -> Self:
        self.stage.prepare()
        self._launcher.start(self.stage)
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop("")
        self.ended.result()
        self._look_at_the_disk()
        if self._machines_fault:  # whatever failed may have failed for that
            raise GraderFault(self._machines_fault)

    def interrupt(self) -> None:
        self._launcher.interrupt()

    def stop(self, reason: str) -> None:
        if not self.ended.done():
            self.stopped_for = self.stopped_for or reason
            self._launcher.kill()

    def log(self) -> str:
        """The end of what the process wrote, once it has ended."""
        with self.stage.log.open("rb") as log:
            log.seek(max(0, self.stage.log.stat().st_size - LOG_BYTES))
            return log.read(LOG_BYTES).decode("utf-8", "replace")

    def last_words(self) -> str:
        return last_line(self.log()) or f"exit code {self.ended.result()}"

    def _look_at_the_disk(self) -> None:
        self._machines_fault = self._machines_fault or shortage(self.stage.root)

    def _watch(self) -> None:
        try:
            grader = psutil.Process()
            before = grader.memory_info().rss
            while (code := self._launcher.wait(TICK)) is None:
                self._look_at_the_disk()
                held = max(0, grader.memory_info().rss - before)
                self.clock.look_at(tree := self._launcher.tree())
                if self.clock.waited > LONGEST_WAIT:
                    self._machines_fault = f"the machine kept it waiting for more than {LONGEST_WAIT} s"
                    self.stop("")
                elif self.clock.seconds > self._seconds:
                    self.timed_out = True
                    self.stop(f"ran for more than {self._seconds} s")
                elif breach := self.stage.limits.breach(tree, self.stage.measured, held_for_it=held):
                    self.stop(breach)
            self.ended.set_result(code)
        except Exception as error:
            self._launcher.kill()
            self.ended.set_exception(error)


def descendants(process: psutil.Process) -> list[psutil.Process]:
    try:
        return list(process.children(recursive=True))
    except psutil.Error:
        return []
