"""What grading found for each submitted file, as it is kept in the output folder.

    grading.json         the format's version and the seed
    results/ID.json      one `Result`
    results/ID.log       the traceback, after a fault of the grader's
    notebooks/ID.ipynb   the executed notebook

Scores and reports are derived from these alone, so this module imports neither polars nor papermill.
"""

import json
import os
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from labkit.checks.verdict import Verdict
from labkit.errors import LabkitError

FORMAT = 1
WRITTEN = ("kept", "results", "notebooks", "feedback", "feedback.zip", "grades.csv", "steps.csv", "class.html")


class Outcome(StrEnum):
    GRADED = "graded"
    NOT_A_NOTEBOOK = "not a notebook"
    UNKNOWN_UNIT = "unknown unit"
    NO_SUBMISSION = "no submission"  # it opens units only to practise, as the first page does
    REFUSED = "refused"  # too large, or an archive that cannot be unpacked
    GRADER_ERROR = "grader error"  # no score, and tried again by the next run
    WAITING = "not graded yet"  # the run that took it in has not come to it, or was stopped


@dataclass(frozen=True)
class Learner:
    name: str  # unique in a class unless the LMS gave two learners the same one
    lms: str = ""  # "canvas" or "moodle"
    lms_id: str = ""  # Canvas's user id (or anonymous id), or Moodle's participant id

    @property
    def key(self) -> str:
        """The same for all of one learner's files, and from one run to the next."""
        return f"{self.lms}:{self.lms_id}" if self.lms else self.name


@dataclass(frozen=True)
class CellError:
    cell: int  # counted from 1 at the top of the submitted notebook, text cells included
    first_line: str
    name: str
    message: str

    def __str__(self) -> str:
        return f"Cell {self.cell} ({self.first_line}): {self.name}" + (f": {self.message}" if self.message else "")


@dataclass(frozen=True)
class StepResult:
    number: str
    title: str
    points: float  # the most it is worth, as the course had it
    evidence: str
    verdict: Verdict


@dataclass(frozen=True)
class Result:
    id: str  # safe as a file name, and the same from one run to the next
    learner: Learner
    file: str  # its path below the folder or archive that was graded
    outcome: Outcome
    late: bool = False  # the LMS's own flag
    lms_prefix: str = ""  # how a file's name must begin for the LMS to hand it back to this learner
    unit: int | None = None
    unit_title: str = ""
    notes: list[str] = field(default_factory=list)
    errors: list[CellError] = field(default_factory=list)
    steps: list[StepResult] = field(default_factory=list)
    fingerprint: str = ""  # of all that the outcome depends on
    submission: str = ""  # the id that the results of one run of a notebook share; "" if the folder lacks the file
    digest: str = ""  # of the file, which is kept under this name

    @property
    def awaits_grading(self) -> bool:
        """Whether the file still lacks its score, which the next `labkit grade` would give it."""
        return self.outcome in (Outcome.WAITING, Outcome.GRADER_ERROR)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "format": FORMAT,
            "learner": asdict(self.learner),
            "errors": [asdict(error) for error in self.errors],
            "steps": [vars(step) | {"verdict": step.verdict.to_json()} for step in self.steps],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        fields: dict[str, Any] = stored | {
            "learner": Learner(**stored["learner"]),
            "outcome": Outcome(stored["outcome"]),
            "errors": [CellError(**error) for error in stored["errors"]],
            "steps": [StepResult(**step | {"verdict": Verdict.from_json(step["verdict"])}) for step in stored["steps"]],
        }
        del fields["format"]
        return cls(**fields)


def load_results(out: Path) -> list[Result]:
    """Every result in a grading folder, ordered by learner, unit and file."""
    if load_seed(out) is None:
        raise LabkitError(f"{out} holds no grades. Give the folder that `labkit grade --out` wrote.")
    results = [Result.from_json(_read(path)) for path in (out / "results").glob("*.json")]
    return sorted(results, key=lambda r: (r.learner.name.casefold(), r.learner.key, r.unit or 0, r.file))


def save_result(out: Path, result: Result, executed: bytes = b"", log: str = "") -> None:
    contents = executed, log.encode(), json.dumps(result.to_json()).encode()
    for path, content in zip(_paths(out, result), contents, strict=True):
        if content:
            write_atomically(path, content)
        else:
            path.unlink(missing_ok=True)


def remove_result(out: Path, result: Result) -> None:
    for path in _paths(out, result):
        path.unlink(missing_ok=True)


def notebook_path(out: Path, result: Result) -> Path:
    return out / "notebooks" / f"{result.id}.ipynb"


def handed_in_path(out: Path, result: Result) -> Path | None:
    """The folder's copy of the file, out of any zip. None if it was unreadable, or graded before files were kept."""
    return out / "kept" / "files" / result.digest if result.digest else None


def is_own(out: Path, path: Path) -> bool:
    """Whether this path is a grading folder itself, or something in it that labkit writes or reads."""
    names = (*WRITTEN, "grading.json", "marks", "late.json", "course.toml", "review.ipynb")
    path = path.resolve()
    return path == out.resolve() or any(path.is_relative_to(out.resolve() / name) for name in names)


def load_seed(out: Path) -> int | None:
    path = out / "grading.json"
    return int(_read(path)["seed"]) if path.is_file() else None


def save_seed(out: Path, seed: int) -> None:
    write_atomically(out / "grading.json", json.dumps({"format": FORMAT, "seed": seed}).encode())


def write_atomically(path: Path, content: bytes) -> None:
    """An interrupted run leaves the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    part.write_bytes(content)
    part.replace(path)


def _paths(out: Path, result: Result) -> tuple[Path, Path, Path]:
    return notebook_path(out, result), out / "results" / f"{result.id}.log", out / "results" / f"{result.id}.json"


def _read(path: Path) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        version = stored["format"]
    except (ValueError, LookupError, TypeError):
        raise LabkitError(f"{path} is damaged. Delete it and grade again.") from None
    if version != FORMAT:
        raise LabkitError(f"{path} was written by another version of labkit. Grade again into a new folder.")
    return stored
