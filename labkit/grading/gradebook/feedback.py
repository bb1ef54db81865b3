"""A feedback page for each submission, and the zips that return them through the LMS."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from labkit.course.points import figure
from labkit.disk import write_atomically
from labkit.grading.gradebook.pages import encodable, render
from labkit.grading.gradebook.records import Result
from labkit.grading.gradebook.scores import Score
from labkit.lms import FEEDBACK
from labkit.lms.packing import zipped
from labkit.lms.records import Page


def feedback_path(out: Path, result: Result) -> Path:
    return out / "feedback" / f"{result.id}.html"


def write_feedback(out: Path, scores: list[Score]) -> None:
    (out / "feedback").mkdir(exist_ok=True)
    for stale in set((out / "feedback").glob("*.html")) - {feedback_path(out, each.result) for each in scores}:
        stale.unlink()
    pages = {each.result.id: _page(each) for each in scores}
    for each in scores:
        feedback_path(out, each.result).write_bytes(pages[each.result.id].html.encode())
    write_atomically(out / "feedback.zip", zipped(_returned(scores, pages)))
    by_unit = _by_assignment(scores)
    zips = {out / "feedback" / f"unit-{unit}.zip": theirs for unit, theirs in by_unit.items() if len(by_unit) > 1}
    for stale in set((out / "feedback").glob("unit-*.zip")) - zips.keys():
        stale.unlink()
    for path, theirs in zips.items():
        write_atomically(path, zipped(_returned(theirs, pages)))


def _by_assignment(scores: list[Score]) -> dict[int, list[Score]]:
    """The scores that an LMS takes feedback on, by unit. A file that nothing places goes with the nearest in time."""
    uploads = [each for each in scores if each.result.learner.lms in FEEDBACK]
    downloaded = {date: each.result.unit for each in uploads if each.result.unit for date in each.result.hand_in.dates}
    by_unit = defaultdict(list)
    for each in uploads:
        dates = each.result.hand_in.dates
        nearest = ((abs(date - own), unit) for own in dates[:1] for date, unit in downloaded.items())
        if unit := each.result.handed_in_for or min(nearest, default=(None, None))[1]:
            by_unit[unit].append(each)
    return by_unit


def _returned(scores: list[Score], pages: dict[str, Page]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file that goes back to a learner."""
    counted = {(each.person, each.result.unit): each.result for each in scores if each.counts}
    uploads: dict[tuple[str, str], dict[str, Page]] = defaultdict(dict)
    for each in scores:
        result = each.result
        if result.awaits_grading:
            continue  # it is for staff to finish, not for the learner to read
        if not result.lms_prefix or result.learner.lms not in FEEDBACK:
            yield f"{result.id}.html", pages[result.id].html.encode()
            continue
        # Canvas takes feedback only on the latest attempt, which need not be the one that counts.
        for shown in (result, counted.get((each.person, result.unit), result)):
            uploads[result.learner.lms, result.lms_prefix][shown.id] = pages[shown.id]
    for (lms, prefix), theirs in uploads.items():
        yield from FEEDBACK[lms](prefix, list(theirs.values())).items()


def _page(score: Score) -> Page:
    lines = [f"Feedback on {score.result.file}", *score.notes, *map(str, score.result.errors)]
    if score.steps:
        lines.append(f"{figure(score.points)} of {figure(score.max_points)} points")
    for each in score.steps:
        lines.append(f"{each.step.number} ({figure(each.points)} of {figure(each.max_points)}): {each.message}")
    return Page(
        id=score.result.id,
        file=score.result.file,
        html=render("feedback.html", score=score, result=score.result),
        text=encodable("\n".join(lines)),
    )
