"""What passes between the grader and a worker. It holds bytes, not paths, so the two need no shared disk."""

import functools
import hashlib
import re
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

import labkit
from labkit.grading.gradebook.results import Outcome, Result
from labkit.grading.sandbox.limits import Limits

ERROR_LINE = re.compile(r"^[\w.]*(?:Error|Exception|Fault)\b.*", re.MULTILINE)


@dataclass(frozen=True)
class Settings:
    seed: int
    limits: Limits = field(default_factory=Limits)
    confined: bool = True


@dataclass(frozen=True)
class Graded:
    results: list[Result]  # one for each unit that the notebook has work on, and never none
    executed: bytes = b""
    hit_a_limit: bool = False  # so other limits might give another score
    log: str = ""  # after a fault of the grader's


@dataclass(frozen=True)
class Task:
    row: Result
    notebook: bytes
    beside: dict[str, bytes]
    settings: Settings

    def failed(self, cause: str, log: str = "") -> Graded:
        note = f"The grader could not grade this: {cause}. There is no score, and the next run tries again."
        return Graded([replace(self.row, outcome=Outcome.GRADER_ERROR, notes=[note])], log=log)


def last_line(log: str) -> str:
    """The line that names the error of a crash, which polars follows with others; or else the log's last."""
    lines: list[str] = ERROR_LINE.findall(log) or [log.strip().rpartition("\n")[2]]
    return lines[-1][:300]


@functools.cache
def course_digest() -> str:
    """Changes with any code that could change a verdict."""
    digest = hashlib.sha256(version("polars").encode())
    package = Path(labkit.__file__).parent
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py")):
        digest.update(f"{name}\0{(package / name).read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()
