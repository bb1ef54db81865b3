"""Tells a fault of labkit's, or of the machine's, from a mistake in a learner's work. A fault is never a score.

Code that turns every error into a result, as a failed build does, calls `note`. Whoever judges that result looks with
`watching` first.
"""

import errno
import re
import sqlite3
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labkit.errors import LabkitError

MACHINE_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ENFILE}
MACHINE_SQLITE_CODES = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}
RUST_ERRNO = re.compile(r"\(os error (\d+)\)")  # polars gives the number in no other way
# On Windows that number is the system's own: a full disk twice, a file too large, a failing device, a spent quota.
MACHINE_RUST_ERRNOS = {39, 112, 223, 1117, 1295} if sys.platform == "win32" else MACHINE_ERRNOS
# A wrong argument can make labkit raise a TypeError or a KeyError, but none of these.
BUGS = (AssertionError, NameError, RuntimeError, UnboundLocalError, ZeroDivisionError)

_watchers: list[list[BaseException]] = []


class Fault(Exception):
    """labkit or the machine failed, so the work could not be judged. `log` is a traceback or a process's output."""

    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(cause)
        self.log = log


@contextmanager
def watching() -> Iterator[list[BaseException]]:
    """Gives a list, which collects the faults that are noted during the block."""
    noted: list[BaseException] = []
    _watchers.append(noted)
    try:
        yield noted
    finally:
        _watchers[:] = [watcher for watcher in _watchers if watcher is not noted]


def note(error: BaseException) -> None:
    """Reports an error that learners' code may have caused, if it is clear that it did not."""
    if _is_a_bug(error) or any(map(_is_the_machines, _with_causes(error))):
        _report(error)


@contextmanager
def labkits_own() -> Iterator[None]:
    """Marks code that runs nothing of a learner's, so that any error in it but a refusal is a fault."""
    try:
        yield
    except LabkitError:
        raise
    except Exception as error:
        _report(error)
        raise


def _report(error: BaseException) -> None:
    for noted in _watchers:
        noted.append(error)


def _is_a_bug(error: BaseException) -> bool:
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    return type(error) in BUGS and bool(files) and Path(files[-1]).is_relative_to(Path(__file__).parent)


def _is_the_machines(error: BaseException) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in MACHINE_SQLITE_CODES
    if isinstance(error, OSError) and error.errno:
        return error.errno in MACHINE_ERRNOS
    is_from_polars = isinstance(error, OSError) or type(error).__module__.startswith("polars")
    return is_from_polars and not MACHINE_RUST_ERRNOS.isdisjoint(map(int, RUST_ERRNO.findall(str(error))))


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__
