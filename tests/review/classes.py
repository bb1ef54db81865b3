"""Grading folders of unit 2, made without running a notebook."""

import re

from labkit.checks.attempt import Attempt, written_answer
from labkit.checks.verdict import failed, passed
from labkit.course import load_course
from labkit.grading.gradebook.records import Learner, Outcome, Result, StepResult
from labkit.grading.gradebook.reports import write_reports
from labkit.grading.gradebook.results import CourseRecord, Index, save_index, save_result
from labkit.review import open_review

COURSE = load_course()
UNIT = COURSE.unit(2)
RUBRIC = UNIT.step("2.1").rubric
FAN_OUT = failed("212 shipments are repeated.", "Inventory has several rows a SKU.", mistake="inventory not aggregated")


def written(why="Left joins keep every shipment line.", key="po_id, shipment_id"):
    return written_answer(Attempt(1, answers={"2.1": {"why": why}}), "2.1", {"declared key": key})


def handed_in(learner, verdicts=(), *, file="unit-02.ipynb", **fields):
    """Right in every step but for `verdicts`: 17 points, and 3 that await review."""
    learner = Learner(learner) if isinstance(learner, str) else learner
    verdicts = {"2.1": written(), **dict(verdicts)}
    steps = [
        StepResult(
            step.number,
            step.title,
            step.points,
            step.evidence,
            verdicts.get(step.number, passed("Right.")),
            step.rubric,
        )
        for step in UNIT.steps
    ]
    fields = {
        "outcome": Outcome.GRADED,
        "course": COURSE.name,
        "unit": 2,
        "unit_title": UNIT.title,
        "steps": steps,
    } | fields
    file_name = re.sub(r'[<>:"/|?*]', "-", f"{learner.name}{learner.lms_id}-{file}")  # as Windows can write it
    return Result(file_name, learner, file, **fields)


def stored(folder, *results, course_toml=None):
    """A grading folder with these results, and no reports."""
    save_index(folder, Index(1, rows=[], replaces={}, course=CourseRecord(COURSE.name, COURSE.location)))
    if course_toml is not None:
        (folder / "course.toml").write_text(course_toml, encoding="utf-8")
    for result in results:
        save_result(folder, result)
    return folder


def graded(folder, *results, course_toml=None):
    """As `labkit grade` ends."""
    write_reports(stored(folder, *results, course_toml=course_toml))
    return folder


def reviewing(folder, **options):
    """As `open_review`, but the reports follow only at `reports.wait()`, which spares a process for each mark."""
    review = open_review(folder, **options)
    review.reports.request = lambda: None
    review.reports.wait = lambda: write_reports(folder)
    return review
