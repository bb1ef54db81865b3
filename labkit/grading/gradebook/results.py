"""What grading found for each submitted file, as it is kept in the output folder.

    grading.json         the seed, and a row for each submission
    results/ID.json      one submission's `Result`s
    results/ID.log       the traceback, after a fault of the grader's
    notebooks/ID.ipynb   the executed notebook

Scores and reports are derived from these alone, so this module imports neither polars nor papermill.
"""

import functools
import json
import os
import re
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from labkit.checks.verdict import Verdict
from labkit.errors import LabkitError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Record = TypeVar("Record")

FORMAT = 2
WRITTEN = ("kept", "results", "notebooks", "feedback", "feedback.zip", "grades.csv", "steps.csv", "class.html")
SUBMISSION_ID = re.compile(r"-[0-9a-f]{6}-[0-9a-f]{12}\b")  # the ending that no id of format 1 has
WAITING_NOTE = "This file is not graded yet. Run `labkit grade` again."
OTHER_SEED_NOTE = "This score is from before the folder's seed changed. Give the file to `labkit grade` again."


class Damaged(LabkitError):
    """A stored record cannot be read."""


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
    known_as: str = ""  # the key, where it is not the one that the name or the id would give

    @property
    def key(self) -> str:
        """The same for all of one learner's files, and from one run to the next."""
        return self.known_as or (f"{self.lms}:{self.lms_id}" if self.lms else self.name)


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
    fingerprint: str = ""  # of all that the outcome depends on, but the seed
    seed: int | None = None  # None in format 1, where it is the folder's
    submission: str = ""  # the id that the results of one run of a notebook share; "" if the folder lacks the file
    digest: str = ""  # of the file, which is kept under this name

    @property
    def awaits_grading(self) -> bool:
        """Whether the file still lacks its score, which the next `labkit grade` would give it."""
        return self.outcome in (Outcome.WAITING, Outcome.GRADER_ERROR)


@dataclass(frozen=True)
class Index:
    """What a folder is to hold. It is replaced in one step, before any notebook runs."""

    seed: int
    rows: list[Result]  # a submission each, as it is before grading
    replaces: dict[str, str]  # the submission that is an earlier result's file, by ids


@dataclass(frozen=True)
class _Stored:
    results: list[Result]


def load_results(out: Path) -> list[Result]:
    """A result for every submission in a grading folder, graded or not, ordered by learner, unit and file."""
    index = load_index(out)
    if index is None:
        raise LabkitError(f"{out} holds no grades. Give the folder that `labkit grade --out` wrote.")
    stored = load_stored(out)
    results = []
    for row in index.rows:
        graded = [each for each in stored.get(row.id, ()) if each.seed == index.seed]
        waiting = replace(row, outcome=Outcome.WAITING, notes=[WAITING_NOTE])
        results += [replace(each, learner=row.learner, file=row.file) for each in graded] or [waiting]
    done = {each.submission for each in results if not each.awaits_grading}
    for each in without_files(stored):
        if index.replaces.get(each.id) not in done:
            other_seed = each.steps and each.seed not in (None, index.seed)
            results.append(replace(each, notes=[OTHER_SEED_NOTE, *each.notes]) if other_seed else each)
    return sorted(results, key=lambda r: (r.learner.name.casefold(), r.learner.name, r.learner.lms_id, *_order(r)))


def load_stored(out: Path) -> dict[str, list[Result]]:
    """What results/ holds, by the id that it is saved under. A damaged one is left out if grading can make it again."""
    stored: dict[str, list[Result]] = {}
    # The shortest name first: a synced folder's conflicted copy has a longer one, and stands in only for a lost file.
    for path in sorted((out / "results").glob("[!.]*.json"), key=lambda path: (len(path.name), path.name)):
        try:
            results = read_record(path, _Stored).results
            stored.setdefault(_saved_as(results[0]), results)
        except (Damaged, IndexError):
            if not SUBMISSION_ID.search(path.name) and not path.name.startswith(tuple(stored)):
                raise Damaged(f"{path} is damaged. Restore it, or delete it and grade that file again.") from None
    return stored


def without_files(stored: dict[str, list[Result]]) -> list[Result]:
    """The results from before the folder kept its files."""
    return [each for results in stored.values() for each in results if not each.submission]


def save_result(out: Path, *results: Result, executed: bytes = b"", log: str = "") -> None:
    """Save the results of one submission, all or none."""
    notebook, log_path, _ = _paths(out, results[0])
    for path, content in ((notebook, executed), (log_path, log.encode("utf-8", "replace"))):
        if content:
            write_atomically(path, content)
        else:
            path.unlink(missing_ok=True)
    rewrite_result(out, *results)


def rewrite_result(out: Path, *results: Result) -> None:
    """As `save_result`, but the notebook and the log stay as they are."""
    record = {"format": FORMAT, "results": [asdict(each) for each in results]}
    write_atomically(_paths(out, results[0])[-1], json.dumps(record).encode())


def remove_result(out: Path, result: Result) -> None:
    for path in _paths(out, result):
        path.unlink(missing_ok=True)


def notebook_path(out: Path, result: Result) -> Path:
    return out / "notebooks" / f"{_saved_as(result)}.ipynb"


def handed_in_path(out: Path, result: Result) -> Path | None:
    """The folder's copy of the file, out of any zip. None if it was unreadable, or graded before files were kept."""
    return out / "kept" / "files" / result.digest if result.digest else None


def is_own(out: Path, path: Path) -> bool:
    """Whether this path is a grading folder itself, or something in it that labkit writes or reads."""
    names = (*WRITTEN, "grading.json", "marks", "late.json", "course.toml", "review.ipynb")
    path = path.resolve()
    return path == out.resolve() or any(path.is_relative_to(out.resolve() / name) for name in names)


def load_index(out: Path) -> Index | None:
    """None if labkit has not graded into this folder. Raises `Damaged` if it has, and the index is lost."""
    path = out / "grading.json"
    if path.exists():
        with suppress(Damaged):
            return read_record(path, Index)
    elif not (out / "kept" / "keys.txt").exists() and not _readable_results(out):
        return None
    raise Damaged(f"{path} is missing or damaged. `labkit grade --out {out}` writes it again, and loses nothing.")


def save_index(out: Path, index: Index) -> None:
    write_atomically(out / "grading.json", json.dumps({"format": FORMAT, **asdict(index)}).encode())


def load_seed(out: Path) -> int | None:
    """The folder's seed. If the index is lost, that of most results."""
    try:
        index = load_index(out)
    except Damaged:
        seeds = Counter(each.seed for each in _readable_results(out) if each.submission)
        return max(seeds, key=lambda seed: seeds[seed], default=None)
    return index.seed if index else None


def write_atomically(path: Path, content: bytes) -> None:
    """An interrupted run leaves the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    part.write_bytes(content)
    part.replace(path)


def read_record(path: Path, kind: type[Record]) -> Record:
    """Raises `Damaged` unless the file holds a whole record of this kind."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise LabkitError(f"{path} was written by another version of labkit. Upgrade labkit to open it.")
        if stored["format"] == 1:
            stored = _from_format_1(stored)
        record: Record = _adapter(cast(Hashable, kind)).validate_python(stored)
        _require_keys([*stored.get("results", ()), *stored.get("rows", ())])
        return record
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Damaged(f"{path} is damaged.") from None
    except OSError as error:
        raise LabkitError(f"Cannot read {path}: {error.strerror}.") from None


@functools.cache
def _adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter  # which a worker has no use for

    return TypeAdapter(kind)


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    if "learner" not in stored:
        return stored | {"rows": [], "replaces": {}}
    return {"results": [stored | {"submission": "", "learner": stored["learner"] | {"known_as": ""}}]}


def _require_keys(results: list[dict[str, Any]]) -> None:
    """Raise KeyError where a default would stand in for something that a score depends on."""
    verdicts = [step["verdict"] for result in results for step in result["steps"]]
    for verdict in verdicts:  # which grows by their parts
        verdicts += verdict["parts"].values()
        itemgetter("mistake", "facts")(verdict)
    for result in results:
        itemgetter("late", "lms_prefix", "unit", "submission")(result)
        itemgetter("lms", "lms_id", "known_as")(result["learner"])


def _readable_results(out: Path) -> list[Result]:
    results = []
    for path in (out / "results").glob("*.json"):
        with suppress(Damaged):
            results += read_record(path, _Stored).results
    return results


def _order(result: Result) -> tuple[int, str, str]:
    return result.unit or 0, result.file, result.id


def _saved_as(result: Result) -> str:
    return result.submission or result.id


def _paths(out: Path, result: Result) -> tuple[Path, Path, Path]:
    name = _saved_as(result)
    return notebook_path(out, result), out / "results" / f"{name}.log", out / "results" / f"{name}.json"
