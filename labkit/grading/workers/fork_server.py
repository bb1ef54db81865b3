"""The warm template: a process that has imported everything, and forks each stage. Linux only.

It never reads a submission, so no stage inherits another's data, and it never computes with polars, whose threads
would not survive a fork.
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

from labkit.grading.run.processes import TICK, GraderFault, descendants
from labkit.grading.run.stages import Stage
from labkit.grading.sandbox import guards as sandbox
from labkit.grading.workers.pool import remove_tree
from labkit.grading.workers.warmup import warm_up


class Template:
    """The handle that a worker holds. It runs one stage at a time."""

    def __init__(self, scratch: Path) -> None:
        warm_up()
        self._line, theirs = Pipe()
        if (pid := os.fork()) == 0:
            self._line.close()
            _serve(theirs, scratch)
        theirs.close()
        self._process = psutil.Process(pid)
        self._group = 0

    def start(self, stage: Stage) -> None:
        self._line.send(stage)
        self._group, fault = self._line.recv()
        if fault:
            self.kill()
            self._line.recv()
            raise GraderFault(f"it could not confine the {stage.name}: {fault}")

    def wait(self, seconds: float) -> int | None:
        """The stage's exit code, once it and all that it started are gone."""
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
        _signal_group(self._group, signal.SIGINT)

    def kill(self) -> None:
        _signal_group(self._group, signal.SIGKILL)

    def close(self) -> None:
        """Returns once the template has ended whatever was running, and itself."""
        with socket.socket(fileno=os.dup(self._line.fileno())) as line:
            line.shutdown(socket.SHUT_WR)
        os.waitpid(self._process.pid, 0)


def _serve(line: Connection, scratch: Path) -> NoReturn:
    """Run stages until the worker goes away, however it does."""
    try:
        _redirect(os.devnull, outputs=(1,))
        sandbox.prctl(sandbox.PR_SET_CHILD_SUBREAPER, 1)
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
    faults, report = os.pipe()
    if (pid := os.fork()) == 0:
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
    code = 1
    try:
        try:
            os.setsid()
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            sandbox.prctl(sandbox.PR_SET_PDEATHSIG, signal.SIGKILL)
            _redirect(str(stage.log), outputs=(1, 2))
            os.closerange(3, report)
            os.closerange(report + 1, os.sysconf("SC_OPEN_MAX"))
            if stage.confined:
                sandbox.confine(stage.writable, stage.limits)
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
    source, sink = os.open(os.devnull, os.O_RDONLY), os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(source, 0)
    for output in outputs:
        os.dup2(sink, output)
    os.close(source)
    os.close(sink)


def _reap(leader: int) -> int:
    """Kill the stage and all that it started, which come to this process as orphans. Gives the stage's exit code."""
    _signal_group(leader, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(leader, 0)[1])
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                # Only unconfined code can have left the group.
                for orphan in descendants(psutil.Process()):
                    with suppress(psutil.Error):
                        orphan.kill()
                os.wait()
    return code


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, number)
