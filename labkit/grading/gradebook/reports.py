"""Everything that is derived from a grading folder's results: the CSV files, the feedback and the class page."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from labkit.course import policy
from labkit.course.points import figure
from labkit.disk import write_atomically
from labkit.grading.gradebook import storage
from labkit.grading.gradebook.feedback import write_feedback
from labkit.grading.gradebook.insight import across_units, insight
from labkit.grading.gradebook.marks import Marks
from labkit.grading.gradebook.pages import render
from labkit.grading.gradebook.records import Result
from labkit.grading.gradebook.scores import Score, Term
from labkit.grading.gradebook.totals import Total, totals, units_in

GRADES = ("learner", "unit", "file", "status", "score", "max_score", "pending", "note")
STEPS = ("learner", "unit", "file", "step", "status", "points", "max_points", "message")
ERRORS_IN_A_NOTE = 3
IF_OPEN = "If it is open in another program, close it and try again."


def write_reports(out: Path) -> list[Score]:
    """Write every report of a grading folder anew from its stored results, its marks and its course.toml."""
    # Read under the lock too, or a slower writer could put older marks over newer ones.
    with storage.writing(out, remedy=IF_OPEN), filelock.FileLock(out / ".reports.lock"):
        term = Term.load(out)
        scores = term.scores(Marks.load(out))
        everybody = totals(term.people, scores)
        write_csv(out / "grades.csv", GRADES, map(_grade_row, scores))
        write_csv(out / "steps.csv", STEPS, (row for each in scores for row in _step_rows(each)))
        _write_totals(out / "totals.csv", everybody, units_in(scores))
        write_feedback(out, scores)
        units = insight(scores)
        notes = policy_notes(out, scores)
        page = render("class.html", units=units, term=across_units(everybody, units), policy_notes=notes)
        write_atomically(out / "class.html", page.encode())
    return scores


def policy_notes(out: Path, scores: list[Score]) -> list[str]:
    """Which course.toml is in force, and what in it has no effect. They name nobody."""
    term = scores[0].term if scores else Term.load(out)
    found = term.policy
    rates = [f"{found.penalty_percent:g}%"] if found.penalty_percent else []
    if found.percent_per_day:
        rates.append(f"{found.percent_per_day:g}% a day")
    penalty = f"with a late penalty of {' and '.join(rates) or '0%'}"
    if (out / policy.FILE_NAME).exists():
        notes = [f"Points follow the grading folder's course.toml, {penalty}."]
    elif found.points or found.has_penalty:
        when = "" if found.path else " as it was at the last `labkit grade`"
        notes = [f"Points follow the course's own course.toml{when}, {penalty}."]
    else:
        notes = ["The grading folder has no course.toml: default points, and no late penalty."]
    beside = out.resolve().parent / policy.FILE_NAME
    if beside.exists() and found.path not in (beside, out / policy.FILE_NAME):
        notes.append("The course.toml beside the grading folder is not read. To use it, copy it into that folder.")
    if found.latest_counts:
        notes.append("Of a learner's files for a unit, the latest counts.")
    return notes + without_effect(term, scores)


def without_effect(term: Term, scores: list[Score]) -> list[str]:
    """What course.toml says of lateness that could not be applied. It names nobody."""
    notes = [
        f"These entries of {setting}, counted from 1, name nobody who handed in: {', '.join(map(str, places))}."
        for setting, places in term.unused.items()
        if places
    ]
    unknown = defaultdict(set)
    for each in scores:
        if term.policy.has_penalty and each.counts and (reason := _why_lateness_is_unknown(each)):
            unknown[reason].add(each.result.unit or 0)
    for reason, units in sorted(unknown.items()):
        notes.append(f"In unit {', '.join(map(str, sorted(units)))}, {reason}.")
    return notes


def _why_lateness_is_unknown(score: Score) -> str:
    hand_in = score.result.hand_in
    lms = score.result.learner.lms
    if lms == "moodle":
        return "a file is late only once an export has read its worksheet" if not hand_in.on_a_worksheet else ""
    if hand_in.time:
        return "" if score.lateness.deadline else "nobody is late, since course.toml gives no due date"
    is_due = lms != "canvas" and score.lateness.deadline
    return "some files are taken to be on time, since nothing says when they were handed in" if is_due else ""


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a learner's words as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def _write_totals(path: Path, everybody: list[Total], units: list[int]) -> None:
    def row(total: Total) -> list[str]:
        points = {unit: each.points for unit, each in total.by_unit.items()}
        return [total.label, *(figure(points.get(unit)) for unit in units), figure(total.points), figure(total.pending)]

    write_csv(path, ["learner", *(f"unit_{unit}" for unit in units), "total", "pending"], map(row, everybody))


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


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_as_text, row) for row in rows)
    write_atomically(path, text.getvalue().encode("utf-8", "replace"))
