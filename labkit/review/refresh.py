"""Rewrite a grading folder's reports after a mark, in another process, so that the reviewer never waits for them."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from labkit.errors import LabkitError

PAUSE = 0.5  # seconds, so that a burst of marks costs one rewrite


class Refresher:
    def __init__(self, folder: Path) -> None:
        self.listeners: list[Callable[[str], object]] = []  # told after each rewrite what went wrong, or ""
        self._folder = folder
        self._queued = threading.Event()
        self._thread = ThreadPoolExecutor(1)  # Python waits for it at exit
        self._last: Future[str] | None = None

    def request(self) -> None:
        if not self._queued.is_set():
            self._queued.set()
            self._last = self._thread.submit(self._rewrite)

    def wait(self) -> None:
        """Waits until the reports hold every change so far. Raises `LabkitError` if they could not be written."""
        if self._last and (problem := self._last.result()):
            raise LabkitError(problem)

    def _rewrite(self) -> str:
        time.sleep(PAUSE)
        self._queued.clear()
        command = [sys.executable, "-P", "-X", "utf8", "-m", __name__, str(self._folder)]
        run = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
        problem = (run.stderr.strip() or "Writing them was interrupted.") if run.returncode else ""
        for listener in self.listeners:
            listener(problem)
        return problem


if __name__ == "__main__":
    from labkit.grading.gradebook.reports import write_reports

    try:
        write_reports(Path(sys.argv[1]))
    except LabkitError as error:
        sys.exit(str(error))
