"""Everything that is derived from a grading folder's results: the CSV files, the feedback and the class page."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from labkit.course import policy
from labkit.course.points import figure
from labkit.disk import write_atomically
from labkit.errors import LabkitError
from labkit.grading.gradebook.feedback import write_feedback
from labkit.grading.gradebook.insight import insight
from labkit.grading.gradebook.pages import render
from labkit.grading.gradebook.records import Result
from labkit.grading.gradebook.results import load_policy
from labkit.grading.gradebook.scores import Score, score_folder, waivers

GRADES = ("learner", "unit", "file", "status", "score", "max_score", "pending", "note")
STEPS = ("learner", "unit", "file", "step", "status", "points", "max_points", "message")
ERRORS_IN_A_NOTE = 3


def write_reports(out: Path) -> list[Score]:
    """Write every report of a grading folder anew from its stored results, its marks and its course.toml."""
    try:
        # Read under the lock too, or a slower writer could put older marks over newer ones.
        with filelock.FileLock(out / ".reports.lock"):
            scores = score_folder(out)
            _write_csv(out / "grades.csv", GRADES, map(_grade_row, scores))
            _write_csv(out / "steps.csv", STEPS, (row for each in scores for row in _step_rows(each)))
            write_feedback(out, scores)
            page = render("class.html", units=insight(scores), policy_notes=policy_notes(out, scores))
            write_atomically(out / "class.html", page.encode("utf-8", "replace"))
    except OSError as error:
        raise LabkitError(
            f"Cannot write {error.filename2 or error.filename or out}: {error.strerror}. "
            "If it is open in another program, close it and try again."
        ) from None
    return scores


def policy_notes(out: Path, scores: list[Score]) -> list[str]:
    """Which course.toml is in force, and what in it has no effect. They name nobody."""
    found = load_policy(out)
    penalty = f"with a late penalty of {found.penalty_percent:g}%"
    if (out / policy.FILE_NAME).exists():
        notes = [f"Points follow the grading folder's course.toml, {penalty}."]
    elif found.points or found.penalty_percent:
        when = "" if found.path else " as it was at the last `labkit grade`"
        notes = [f"Points follow the course's own course.toml{when}, {penalty}."]
    else:
        notes = ["The grading folder has no course.toml: default points, and no late penalty."]
    beside = out.resolve().parent / policy.FILE_NAME
    if beside.exists() and found.path not in (beside, out / policy.FILE_NAME):
        notes.append("The course.toml beside the grading folder is not read. To use it, copy it into that folder.")
    matched = waivers(found, (each.result for each in scores))
    if unused := [str(place) for place, waiver in enumerate(found.waivers, 1) if waiver not in matched]:
        notes.append(f"These entries of late.waivers, counted from 1, name nobody who handed in: {', '.join(unused)}.")
    return notes


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a learner's words as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def _grade_row(score: Score) -> list[str]:
    errors = [str(error).partition("\n")[0][:300] for error in score.result.errors]
    notes = score.notes + errors[:ERRORS_IN_A_NOTE]
    if len(errors) > ERRORS_IN_A_NOTE:
        notes.append(f"{len(errors) - ERRORS_IN_A_NOTE} more cells failed.")
    points = [figure(score.points), figure(score.max_points), figure(score.pending)]
    return [*_who(score.result), score.status, *points, " | ".join(notes)]


def _step_rows(score: Score) -> Iterator[list[str]]:
    for each in score.steps:
        points = [figure(each.points), figure(each.max_points)]
        yield [*_who(score.result), each.step.number, each.step.verdict.status, *points, each.message]


def _who(result: Result) -> list[str]:
    return [result.learner.name, figure(result.unit), result.file]


def _write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(as_text, row) for row in rows)
    write_atomically(path, text.getvalue().encode("utf-8", "replace"))
