"""Times a stage, leaving out the time for which the machine kept it waiting."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

LONGEST_GAP = 1  # seconds; after a longer one between two looks, the grader was held up too, or the machine slept
NOT_ITS_CHOICE = b"RDTt"  # Linux's states for a thread that wants a core, waits for the disk, or is stopped


class Stopwatch:
    def __init__(self) -> None:
        self.seconds = 0.0  # in which the stage computed, or slept of its own accord
        self.waited = 0.0  # for the machine
        self._looked = time.monotonic()
        self._computed = 0.0

    def look_at(self, tree: list[psutil.Process]) -> None:
        """Counts the time since the last look, by what these processes are doing now."""
        now = time.monotonic()
        computed = 0.0
        held_up = False
        for process in tree:
            with suppress(psutil.Error, OSError):
                computed += sum(process.cpu_times()[:4])  # with that of its finished children
                held_up = held_up or _may_be_held_up(process)
        passed = min(now - self._looked, LONGEST_GAP)
        counted = min(passed, max(0, computed - self._computed)) if held_up else passed
        self.seconds += counted
        self.waited += passed - counted
        self._looked = now
        self._computed = computed


def _may_be_held_up(process: psutil.Process) -> bool:
    if sys.platform != "linux":  # where a process that sleeps is reported as running
        return bool(process.status() == psutil.STATUS_STOPPED)
    threads = Path(f"/proc/{process.pid}/task").iterdir()
    return any((thread / "stat").read_bytes().rpartition(b") ")[2][0] in NOT_ITS_CHOICE for thread in threads)
