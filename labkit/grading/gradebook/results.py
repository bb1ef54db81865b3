"""The results in a grading folder, and the index that says which of them count.

    grading.json         the course, the seed, and a row for each submission
    results/ID.json      one submission's `Result`s
    results/ID.log       the traceback, after a fault of the grader's
    notebooks/ID.ipynb   the executed notebook

Scores and reports are derived from these alone, so this module imports neither polars nor papermill.
"""

import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from labkit.course import FORMAT_1_COURSE, Course, load_course, policy
from labkit.course.course import DEFAULT_LOCATION
from labkit.course.policy import Policy
from labkit.disk import write_atomically
from labkit.errors import LabkitError
from labkit.grading.gradebook import storage, worksheets
from labkit.grading.gradebook.assignments import with_assignments
from labkit.grading.gradebook.records import Outcome, Result
from labkit.grading.gradebook.storage import Damaged

WRITTEN = (
    "kept",
    "results",
    "notebooks",
    "feedback",
    "feedback.zip",
    "grades.csv",
    "steps.csv",
    "totals.csv",
    "class.html",
    "similar.csv",
    "similar.html",
    "similar.json",
)
SUBMISSION_ID = re.compile(r"-[0-9a-f]{6}-[0-9a-f]{12}\b")  # the ending that no id of format 1 has
WAITING_NOTE = "This file is not graded yet. Run `labkit grade` again."
OTHER_SEED_NOTE = "This score is from before the folder's seed changed. Give the file to `labkit grade` again."


@dataclass(frozen=True)
class CourseRecord:
    """The course that a folder's files are graded by."""

    name: str
    location: str  # where it was last loaded from; "" if the index is lost
    choices: Policy = policy.DEFAULTS  # its own at the last run, for a reviewer's machine that lacks the course

    @classmethod
    def of(cls, course: Course) -> "CourseRecord":
        return cls(course.name, course.location, replace(policy.of_course(course), path=None))

    def find(self) -> Course | None:
        """The course, or None if it is not where it was."""
        is_folder = "/" in self.location or "\\" in self.location
        if not self.location or (is_folder and not os.path.isfile(Path(self.location, policy.FILE_NAME))):  # noqa: PTH113
            return None  # also if the folder is another user's, where Path.is_file would raise
        course = load_course(self.location)
        return course if course.name == self.name else None


@dataclass(frozen=True)
class Index:
    """What a folder is to hold. It is replaced in one step, before any notebook runs."""

    seed: int
    rows: list[Result]  # a submission each, as it is before grading
    replaces: dict[str, str]  # the submission that is an earlier result's file, by ids
    course: CourseRecord


def load_results(out: Path) -> list[Result]:
    """A result for every submission in a grading folder, graded or not, ordered by learner, unit and file."""
    index = load_index(out)
    if index is None:
        raise LabkitError(f"{out} holds no grades. Give the folder that `labkit grade --out` wrote.")
    stored = load_stored(out)
    results = []
    for row in index.rows:
        graded = [each for each in stored.get(row.id, ()) if each.seed == index.seed]
        for each in graded:
            results.append(replace(each, learner=row.learner, file=row.file, hand_in=row.hand_in))
        if not graded:
            results.append(replace(row, outcome=Outcome.WAITING, notes=[WAITING_NOTE]))
    done = {each.submission for each in results if not each.awaits_grading}
    for each in without_files(stored):
        if index.replaces.get(each.id) not in done:
            other_seed = each.steps and each.seed not in (None, index.seed)
            results.append(replace(each, notes=[OTHER_SEED_NOTE, *each.notes]) if other_seed else each)
    return sorted(worksheets.applied(worksheets.load(out), with_assignments(results)), key=_order)


def load_stored(out: Path) -> dict[str, list[Result]]:
    """What results/ holds, by the id that it is saved under. A damaged one is left out if grading can make it again."""
    stored: dict[str, list[Result]] = {}
    # The shortest name first: a synced folder's conflicted copy has a longer one, and stands in only for a lost file.
    for path in sorted((out / "results").glob("[!.]*.json"), key=lambda path: (len(path.name), path.name)):
        try:
            results = _read_results(path)
            stored.setdefault(_saved_as(results[0]), results)
        except Damaged:
            if not SUBMISSION_ID.search(path.name) and not path.name.startswith(tuple(stored)):
                raise
    return stored


def without_files(stored: dict[str, list[Result]]) -> list[Result]:
    """The results from before the folder kept its files."""
    return [each for results in stored.values() for each in results if not each.submission]


def save_result(out: Path, *results: Result, executed: bytes = b"", log: str = "") -> None:
    """Save the results of one submission, all or none."""
    beside = {notebook_path(out, results[0]): executed, _log_path(out, results[0]): log.encode("utf-8", "replace")}
    for path, content in beside.items():
        if content:
            write_atomically(path, content)
        else:
            path.unlink(missing_ok=True)
    rewrite_result(out, *results)


def rewrite_result(out: Path, *results: Result) -> None:
    """Save the results of one submission, and leave its executed notebook and its log as they are."""
    storage.write_record(_record_path(out, results[0]), {"results": [asdict(each) for each in results]})


def remove_result(out: Path, result: Result) -> None:
    for path in (notebook_path(out, result), _log_path(out, result), _record_path(out, result)):
        path.unlink(missing_ok=True)


def notebook_path(out: Path, result: Result) -> Path:
    return out / "notebooks" / f"{_saved_as(result)}.ipynb"


def handed_in_path(out: Path, result: Result) -> Path | None:
    """The folder's copy of the file, out of any zip. None if it was unreadable, or graded before files were kept."""
    return out / "kept" / "files" / result.digest if result.digest else None


def is_own(out: Path, path: Path) -> bool:
    """Whether this path is a grading folder itself, or something in it that labkit writes or reads."""
    names = (*WRITTEN, "grading.json", "marks", "late.json", "course.toml", "roster.csv", "appeals", "review.ipynb")
    path = path.resolve()
    return path == out.resolve() or any(path.is_relative_to(out.resolve() / name) for name in names)


def load_index(out: Path) -> Index | None:
    """The folder's index, or None if labkit has not graded into it. Raises `Damaged` if the index is lost."""
    path = out / "grading.json"
    if path.exists():
        with suppress(Damaged):
            return _read_index(path)
    elif not (out / "kept" / "keys.txt").exists() and not _readable_results(out):
        return None
    raise Damaged(f"{path} is missing or damaged. `labkit grade --out {out}` writes it again, and loses nothing.")


def save_index(out: Path, index: Index) -> None:
    storage.write_record(out / "grading.json", asdict(index))


def recorded_course(out: Path) -> CourseRecord | None:
    """The folder's course, or None for a new folder. If the index is lost, the one that its results name."""
    try:
        index = load_index(out)
    except Damaged:
        return next((CourseRecord(each.course, location="") for each in _readable_results(out)), None)
    return index.course if index else None


def load_policy(out: Path) -> Policy:
    """The choices in the folder's course.toml, on top of those in its course's own."""
    recorded = recorded_course(out)
    if recorded is None:
        return policy.load(out, load_course())
    course = recorded.find()
    return policy.load(out, course, policy.of_course(course) if course else recorded.choices)


def load_seed(out: Path) -> int | None:
    """The folder's seed. If the index is lost, that of most results."""
    try:
        index = load_index(out)
    except Damaged:
        seeds = Counter(each.seed for each in _readable_results(out) if each.submission)
        return max(seeds, key=lambda seed: seeds[seed], default=None)
    return index.seed if index else None


def _read_index(path: Path) -> Index:
    with storage.reading(path, remedy="Grade again."):
        stored = storage.read_fields(path)
        if stored["format"] == 1:
            stored |= {"rows": [], "replaces": {}, "course": CourseRecord(FORMAT_1_COURSE, DEFAULT_LOCATION)}
        _require_keys(stored["rows"])
        return storage.validated(Index, stored)


def _read_results(path: Path) -> list[Result]:
    with storage.reading(path, remedy="Restore it, or delete it and grade that file again."):
        stored = storage.read_fields(path)
        results = [_from_format_1(stored)] if stored["format"] == 1 else stored["results"]
        if not results:
            raise ValueError("every submission has a result")
        _require_keys(results)
        return storage.validated(list[Result], results)


def _from_format_1(result: dict[str, Any]) -> dict[str, Any]:
    return result | {"course": FORMAT_1_COURSE, "submission": "", "learner": result["learner"] | {"known_as": ""}}


def _require_keys(results: list[dict[str, Any]]) -> None:
    """Raise KeyError where a default would stand in for something that a score depends on."""
    verdicts = [step["verdict"] for result in results for step in result["steps"]]
    for verdict in verdicts:  # which grows by their parts
        verdicts += verdict["parts"].values()
        itemgetter("mistake", "facts")(verdict)
    for result in results:
        itemgetter("late", "lms_prefix", "course", "unit", "submission")(result)
        itemgetter("lms", "lms_id", "known_as")(result["learner"])


def _readable_results(out: Path) -> list[Result]:
    results = []
    for path in (out / "results").glob("*.json"):
        with suppress(Damaged):
            results += _read_results(path)
    return results


def _order(result: Result) -> tuple[str, str, str, int, str, str]:
    learner = result.learner
    return learner.name.casefold(), learner.name, learner.lms_id, result.unit or 0, result.file, result.id


def _saved_as(result: Result) -> str:
    return result.submission or result.id


def _record_path(out: Path, result: Result) -> Path:
    return out / "results" / f"{_saved_as(result)}.json"


def _log_path(out: Path, result: Result) -> Path:
    return out / "results" / f"{_saved_as(result)}.log"
