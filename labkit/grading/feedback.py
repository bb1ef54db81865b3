"""A feedback page for each submission, and the zip that returns them through the LMS."""

import zipfile
from pathlib import Path, PurePosixPath

from labkit.grading.pages import render
from labkit.grading.results import Outcome, Result
from labkit.grading.scores import Score


def feedback_page(score: Score) -> str:
    return render("feedback.html", score=score, result=score.result)


def feedback_path(out: Path, result: Result) -> Path:
    return out / "feedback" / f"{result.id}.html"


def write_feedback(out: Path, scores: list[Score]) -> None:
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
