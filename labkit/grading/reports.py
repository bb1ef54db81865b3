"""The gradebook's CSV files, a feedback page for each submission, and the zip that returns the pages."""

import csv
import functools
import io
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

import jinja2

from labkit.errors import LabkitError
from labkit.grading.results import Outcome, Result, load_results, write_atomically
from labkit.grading.scores import Score, figure, score
from labkit.widgets import html

GRADES = ("learner", "unit", "file", "status", "score", "max_score", "pending", "note")
STEPS = ("learner", "unit", "file", "step", "status", "points", "max_points", "message")
ERRORS_IN_A_NOTE = 3


def write_reports(out: Path) -> list[Score]:
    """Write every report of a grading folder anew from its stored results."""
    scores = score(load_results(out))
    _write_csv(out / "grades.csv", GRADES, map(_grade_row, scores))
    _write_csv(out / "steps.csv", STEPS, (row for each in scores for row in _step_rows(each)))
    _write_feedback(out, scores)
    return scores


def feedback_page(score: Score) -> str:
    return _templates().get_template("feedback.html").render(score=score, result=score.result, style=html.STYLE)


def feedback_path(out: Path, result: Result) -> Path:
    return out / "feedback" / f"{result.id}.html"


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a learner's words as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def _grade_row(score: Score) -> list[str]:
    errors = [str(error).partition("\n")[0][:300] for error in score.result.errors]
    more = [f"{len(errors) - ERRORS_IN_A_NOTE} more cells failed."] if len(errors) > ERRORS_IN_A_NOTE else []
    late = ["Handed in late."] if score.result.late else []
    note = " | ".join(late + score.notes + errors[:ERRORS_IN_A_NOTE] + more)
    return [*_who(score.result), score.status, *map(figure, (score.points, score.max_points, score.pending)), note]


def _step_rows(score: Score) -> Iterator[list[str]]:
    for each in score.steps:
        verdict = each.step.verdict
        points = map(figure, (each.points, each.max_points))
        yield [*_who(score.result), each.step.number, verdict.status, *points, verdict.message]


def _who(result: Result) -> list[str]:
    return [result.learner.name, figure(result.unit), result.file]


def _write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(as_text, row) for row in rows)
    try:
        write_atomically(path, text.getvalue().encode("utf-8", "replace"))
    except PermissionError:
        raise LabkitError(
            f"{path} cannot be replaced. If it is open in a spreadsheet, close it and run again."
        ) from None


def _write_feedback(out: Path, scores: list[Score]) -> None:
    (out / "feedback").mkdir(exist_ok=True)
    for stale in set((out / "feedback").glob("*.html")) - {feedback_path(out, each.result) for each in scores}:
        stale.unlink()
    part = out / ".feedback.zip.part"
    with zipfile.ZipFile(part, "w", zipfile.ZIP_DEFLATED) as archive:
        names: set[str] = set()
        for each in scores:
            page = feedback_page(each).encode("utf-8", "replace")
            feedback_path(out, each.result).write_bytes(page)
            # A fault of the grader's is for staff to mend, not for the learner to read.
            if each.result.outcome != Outcome.GRADER_ERROR:
                archive.writestr(_name_in_zip(each.result, names), page)
    part.replace(out / "feedback.zip")


def _name_in_zip(result: Result, taken: set[str]) -> str:
    stem = PurePosixPath(result.file).stem.removeprefix(result.lms_prefix)
    name = f"{result.lms_prefix}{stem}-feedback.html" if result.lms_prefix else f"{result.id}.html"
    if name in taken:
        name = f"{result.lms_prefix}{result.id}.html"
    taken.add(name)
    return name


@functools.cache
def _templates() -> jinja2.Environment:
    """Those of grading, and the cards' own, so that a verdict looks as it does in JupyterLab."""
    templates = html.environment.overlay(
        loader=jinja2.FileSystemLoader([Path(__file__).parent / "templates", html.TEMPLATES]), auto_reload=False
    )
    templates.filters = templates.filters | {"figure": figure}
    return templates
