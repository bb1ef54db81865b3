"""Which answer each reviewer has open, so that the others are led elsewhere.

A claim is only advice. One that cannot be written or read, or that arrives late, can cost double work but no mark.
"""

import hashlib
import json
import sys
import time
import uuid
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from labkit.disk import write_atomically

LASTS = 15 * 60  # seconds, after which its reviewer is taken to have left


class Claims:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "marks" / "open"
        self._own = self._folder / f"{hashlib.sha256(_window().encode()).hexdigest()[:24]}.claim"
        weakref.finalize(self, _discard, self._own)

    @contextmanager
    def choosing(self) -> Iterator[None]:
        """Keeps two kernels from claiming the same answer in the same instant."""
        with ExitStack() as stack:
            with suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(self._folder / ".lock", timeout=1))
            yield

    def claim(self, step: str, learner: str, reviewer: str) -> None:
        """Claims an answer, and gives up the one claimed before."""
        with suppress(OSError):
            write_atomically(self._own, json.dumps([step, learner, reviewer, time.time()]).encode())

    def of_others(self, step: str) -> dict[str, str]:
        """The reviewer who has each answer to the step open, by the learner's key."""
        found = {}
        for path in set(self._folder.glob("*.claim")) - {self._own}:
            with suppress(OSError, ValueError, TypeError):
                their_step, learner, reviewer, since = json.loads(path.read_bytes())
                if time.time() - since > LASTS:
                    path.unlink()
                elif their_step == step:
                    found[learner] = reviewer
        return found


def _window() -> str:
    """The browser tab that runs the cell, so that running it again takes over the claim. Outside a kernel, a new id."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    kernel = getattr(shell, "kernel", None)
    session = kernel.get_parent().get("header", {}).get("session") if kernel else None
    return session or uuid.uuid4().hex


def _discard(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
