"""What passes between the grader and a worker. Submissions go as bytes, so the two need no shared disk."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from labkit.course import Course
from labkit.grading.gradebook.records import Outcome, Result
from labkit.grading.run.sealed import Sealed
from labkit.grading.sandbox.limits import Limits

ERROR_LINE = re.compile(r"^[\w.]*(?:Error|Exception|Fault)\b.*", re.MULTILINE)


@dataclass(frozen=True)
class Settings:
    """What all the notebooks of one run are graded by, besides the course."""

    seed: int
    limits: Limits = field(default_factory=Limits)
    confined: bool = True


@dataclass(frozen=True)
class Activity:
    """How far a worker is with a notebook. Its cells and then its checks make up the `total`."""

    text: str
    done: int
    total: int


Listener = Callable[[Activity], None]


@dataclass(frozen=True)
class Graded:
    """What came of a task."""

    results: list[Result]  # one for each unit that the notebook has work on, and never none
    executed: bytes = b""  # the notebook with its outputs
    hit_a_limit: bool = False  # so other limits might give another score
    log: str = ""  # after a fault of the grader's


@dataclass(frozen=True)
class Task:
    """One notebook to grade."""

    row: Result  # whose it is; its results are this, filled in
    notebook: bytes
    beside: dict[str, bytes]  # by their paths from the notebook's folder
    course: Course | Sealed  # a course of modules travels as its location
    settings: Settings

    def failed(self, cause: str, log: str = "") -> Graded:
        """What comes of this task after a fault: a note, and no score."""
        note = f"The grader could not grade this: {cause}. There is no score, and the next run tries again."
        return Graded([replace(self.row, outcome=Outcome.GRADER_ERROR, notes=[note])], log=log)


def last_line(log: str) -> str:
    """The line that names the error of a crash, which polars follows with others; or else the log's last."""
    lines: list[str] = ERROR_LINE.findall(log) or [log.strip().rpartition("\n")[2]]
    return lines[-1][:300]
