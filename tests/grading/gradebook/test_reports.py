import zipfile
from pathlib import Path

import pytest

from labkit.checks.verdict import Status, Verdict, failed, not_started, of_parts, passed
from labkit.cli.preflight import Preflight
from labkit.course.policy import Policy
from labkit.errors import LabkitError
from labkit.grading.gradebook.feedback import feedback_path
from labkit.grading.gradebook.records import CellError, Learner, Outcome, Result, StepResult
from labkit.grading.gradebook.results import load_results
from labkit.grading.gradebook.scores import score, score_folder
from tests.grading.handing_in import grades, rows
from tests.review.classes import graded

ANN = Learner("ann")
ATTACK = '=HYPERLINK("x")<img src=x onerror=alert(1)>'


def result(name, *verdicts, learner=ANN, outcome=Outcome.GRADED, **fields):
    steps = [StepResult(f"2.{n}", "A step", 4, "instance", verdict) for n, verdict in enumerate(verdicts, 1)]
    return Result(name, learner, fields.pop("file", f"{name}.ipynb"), outcome, unit=2, steps=steps, **fields)


def report(out, *results):
    return score_folder(graded(out, *results))


def test_results_come_back_as_they_were_saved(tmp_path):
    verdict = Verdict(Status.FAILED, "seen", "cause", [{"po_id": "é"}], parts={"a": Verdict(Status.PASSED, "Seen.")})
    saved = result("a", verdict, errors=[CellError(3, "x", "NameError", "x")], late=True, notes=["note"])
    report(tmp_path, saved)
    assert load_results(tmp_path) == [saved]


def test_another_format_is_refused(tmp_path):
    (tmp_path / "grading.json").write_text('{"format": 99}', encoding="utf-8")
    with pytest.raises(LabkitError, match="another version"):
        load_results(tmp_path)


def test_attested_points_are_pending(tmp_path):
    report(
        tmp_path,
        result(
            "a", Verdict(Status.PASSED, "Seen."), Verdict(Status.ATTESTED, "Seen."), Verdict(Status.FAILED, "Wrong.")
        ),
    )
    row = grades(tmp_path)["ann"]
    assert list(row) == ["learner", "unit", "file", "status", "score", "max_score", "pending", "note"]
    assert (row["score"], row["max_score"], row["pending"]) == ("4", "12", "4")
    steps = rows(tmp_path / "steps.csv")
    assert list(steps[0]) == ["learner", "unit", "file", "step", "status", "points", "max_points", "message"]
    assert [(step["status"], step["points"]) for step in steps] == [("passed", "4"), ("attested", "0"), ("failed", "0")]


def test_the_best_file_counts_and_namesakes_stay_apart(tmp_path):
    right, wrong = passed("Seen."), failed("Seen.")
    namesake = Learner("ann", "canvas", "7")
    files = (
        result("a", right),
        result("b", wrong),
        result("c", right, late=True),
        result("d", wrong, learner=namesake),
    )
    assert {each.result.id for each in report(tmp_path, *files) if each.counts} == {"a", "d"}


def test_a_fault_of_the_graders_has_no_score_and_is_not_sent_back(tmp_path):
    report(tmp_path, result("a", outcome=Outcome.GRADER_ERROR, notes=["It broke."]))
    assert grades(tmp_path)["ann"]["score"] == ""
    with zipfile.ZipFile(tmp_path / "feedback.zip") as archive:
        assert archive.namelist() == []


def test_learners_words_stay_text(tmp_path):
    verdict = Verdict(Status.FAILED, ATTACK, ATTACK, [{ATTACK: ATTACK}], facts={ATTACK: ATTACK})
    errors = [CellError(1, ATTACK, ATTACK, ATTACK)]
    saved = result("a", verdict, learner=Learner(ATTACK), file=ATTACK, notes=[ATTACK], errors=errors)
    report(tmp_path, saved)
    cells = [cell for name in ("grades.csv", "steps.csv") for row in rows(tmp_path / name) for cell in row.values()]
    assert sum(cell.startswith(f"'{ATTACK}") for cell in cells) == 6
    assert not any(cell.startswith("=") for cell in cells)
    page = feedback_path(tmp_path, saved).read_text(encoding="utf-8")
    assert "<img" not in page
    assert "&lt;img src=x" in page


def test_steps_are_rounded_only_once_they_are_added_up(tmp_path):
    third = of_parts({"a": passed("Seen."), "b": failed("Wrong."), "c": failed("Wrong.")}, "parts")
    (scored,) = report(tmp_path, result("a", third, third, third))
    assert (scored.points, scored.share) == (4, pytest.approx(1 / 3))


def test_a_step_worth_nothing_may_be_left_out():
    work = [result("a", passed("Seen."), not_started("Nothing yet."))]
    assert not Preflight(Path(), score(work), seed=1).is_ready
    assert Preflight(Path(), score(work, Policy(points={"2.2": 0})), seed=1).is_ready
