"""The launcher that forks each stage from a template: a process that has imported everything. Linux only.

The template never reads a submission or a sealed course, so no stage inherits what is not its own. It never computes
with polars, whose threads would not survive a fork.
"""

import os
import signal
import socket
import sys
import traceback
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import psutil

from labkit.course import Course
from labkit.faults import Fault
from labkit.grading.run.folders import remove_tree
from labkit.grading.run.stages import Stage
from labkit.grading.run.watch import TICK
from labkit.grading.sandbox import guards
from labkit.grading.workers import processes
from labkit.grading.workers.warmup import warm_up


class ForkedLauncher:
    """A `Launcher` that can confine. Make it before this process has a thread or has seen a submission."""

    def __init__(self, scratch: Path, course: Course | None) -> None:
        warm_up(course)
        self._line, theirs = Pipe()
        self._template = os.fork()
        if self._template == 0:
            self._line.close()
            _serve(theirs, scratch)
        theirs.close()
        self._group = 0

    def start(self, stage: Stage) -> None:
        self._line.send(stage)
        self._group, fault = self._line.recv()
        if fault:
            self.kill()
            self._line.recv()
            raise Fault(f"it could not confine the {stage.name}: {fault}")

    def wait(self, seconds: float) -> int | None:
        return int(self._line.recv()) if self._line.poll(seconds) else None

    def tree(self) -> list[psutil.Process]:
        # By group, which confined code cannot leave: on a busy server, tracing parents takes a hundred times as long.
        members = []
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if os.getpgid(pid) == self._group:
                    members.append(psutil.Process(pid))
        return members

    def interrupt(self) -> None:
        processes.signal_group(self._group, signal.SIGINT)

    def kill(self) -> None:
        processes.signal_group(self._group, signal.SIGKILL)

    def close(self) -> None:
        """Returns once the template has ended whatever was running, and itself."""
        with socket.socket(fileno=os.dup(self._line.fileno())) as line:
            line.shutdown(socket.SHUT_WR)
        os.waitpid(self._template, 0)


def _serve(line: Connection, scratch: Path) -> NoReturn:
    """Run stages until the worker goes away, however it does."""
    try:
        _redirect(os.devnull, outputs=(1,))
        processes.adopt_orphans()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        while True:
            _run(line.recv(), line)
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        remove_tree(scratch)
        os._exit(0)


def _run(stage: Stage, line: Connection) -> None:
    """Sends two answers: the stage's pid with any fault in confining it, and later its exit code."""
    faults, report = os.pipe()
    pid = os.fork()
    if pid == 0:
        _become(stage, report)
    os.close(report)
    try:
        with open(faults, encoding="utf-8") as fault:  # noqa: PTH123
            line.send((pid, fault.read()))
        while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) and not line.poll():
            signal.sigtimedwait([signal.SIGCHLD], TICK)  # not a pidfd, which conda's Python cannot open
    finally:
        code = _reap(pid)
    line.send(code)


def _become(stage: Stage, report: int) -> NoReturn:
    """Turns a new fork into the stage. If it cannot be confined, it writes why to `report` and runs nothing."""
    code = 1
    try:
        try:
            os.setsid()
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            guards.prctl(guards.PR_SET_PDEATHSIG, signal.SIGKILL)
            _redirect(str(stage.log), outputs=(1, 2))
            os.closerange(3, report)
            os.closerange(report + 1, os.sysconf("SC_OPEN_MAX"))
            if stage.settings.confined:
                guards.confine(stage.writable, stage.settings.limits)
        except Exception as error:
            os.write(report, repr(error).encode())
            raise
        os.close(report)
        sys.modules["numpy"].random.seed()
        stage.run()
        code = 0
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
    finally:
        os._exit(code)


def _redirect(path: str, outputs: tuple[int, ...]) -> None:
    source = os.open(os.devnull, os.O_RDONLY)
    sink = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(source, 0)
    for output in outputs:
        os.dup2(sink, output)
    os.close(source)
    os.close(sink)


def _reap(leader: int) -> int:
    """Kills a stage and all that it started, and returns the stage's exit code."""
    processes.signal_group(leader, signal.SIGKILL)
    _, status = os.waitpid(leader, 0)
    processes.end_orphans()  # only unconfined code can have left the group, and be still alive
    return os.waitstatus_to_exitcode(status)
