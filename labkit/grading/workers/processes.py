"""What both launchers do to a stage's processes: find them, signal them, and be sure that they are gone."""

import os
from collections.abc import Iterable
from contextlib import suppress

import psutil

from labkit.grading.sandbox import guards


def descendants(process: psutil.Process) -> list[psutil.Process]:
    try:
        return list(process.children(recursive=True))
    except psutil.Error:
        return []


def kill_each(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS raises the second for a group that has ended
        os.killpg(group, number)


def adopt_orphans() -> None:
    """From now on, whatever a stage leaves running becomes this process's child. Linux only."""
    guards.prctl(guards.PR_SET_CHILD_SUBREAPER, 1)


def end_orphans() -> None:
    """Kills and reaps every process below this one, and returns only when it has no child left."""
    with suppress(ChildProcessError):
        while True:
            reaped, _ = os.waitpid(-1, os.WNOHANG)
            if not reaped:
                kill_each(descendants(psutil.Process()))
                os.wait()
