"""Copies among notebooks that were really graded, and in every unit."""

import zipfile

import pytest
from nbformat import v4

from labkit.course import load_course, notebooks
from labkit.grading.copies import likeness
from labkit.grading.copies.passages import CODE, COMMENTS, Given, workbook_phrases
from tests.course.authoring.writing import STEM, example
from tests.grading.handing_in import confined, grades, notebook, rows, run, solution, untouched, write

COURSE = load_course()


def found_in(out):
    return {(row["learner"], row["other"], row["kind"]) for row in rows(out / "similar.csv")}


def answered(why):
    """The code that the cards offer, with an answer of one's own."""
    cells = [notebooks.solved(cell.source) for cell in solution().cells if cell.cell_type == "code"]
    own = f"lab.declare_grain('One row a shipment', key=['shipment_id'])\nlab.attest('2.1', why={why!r})"
    return notebook(*(own if "attest" in cell else cell for cell in cells))


@confined
def test_grade_reports_copies_to_the_staff_alone(tmp_path):
    shared = answered("Summing the stock first keeps one line a shipment.")
    files = {"ann": solution(), "bo": shared, "cy": shared, "di": untouched(), "ed": untouched()}
    files["flo"] = answered("A left join loses nothing, and an inner one would.")
    write(tmp_path / "class", {f"{name}.ipynb": content for name, content in files.items()})
    out = tmp_path / "grades"
    assert "2 pairs, shown in" in run("grade", tmp_path / "class", "--out", out)
    assert found_in(out) == {
        ("ann", "solution", "answer"),
        ("ann", "solution", "code"),
        ("bo", "cy", "answer"),
        ("bo", "cy", "code"),
    }
    scored = {name: (row["score"], row["pending"], row["note"]) for name, row in grades(out).items()}
    assert scored["ann"] == ("17", "3", "")
    assert scored["bo"] == scored["cy"] == scored["flo"]
    with zipfile.ZipFile(out / "feedback.zip") as feedback:
        public = [feedback.read(name) for name in feedback.namelist()]
    public += [(out / name).read_bytes() for name in ("class.html", "steps.csv")]
    assert not any(word in page for page in public for word in (b"identical", b"rare phrase", b"markers"))


@confined
def test_a_private_course_is_compared_with_its_own_solution(tmp_path):
    course = example(tmp_path / "course", ({}, {}))
    shipped = v4.reads((course / "solutions" / f"{STEM}.ipynb").read_text(encoding="utf-8"))
    solved = [notebooks.solved(cell.source) for cell in shipped.cells if cell.cell_type == "code"]
    files = {"ann.ipynb": shipped, "bo.ipynb": notebook(*solved, unit=1)}
    for name, why in (("cy", "One row a station hides each single trip."), ("di", "Stations have no time of day.")):
        code = (cell for cell in solved if "attest" not in cell)
        files[f"{name}.ipynb"] = notebook(*code, f"lab.attest('1.2', why={why!r})", unit=1)
    run("grade", write(tmp_path / "class", files), "--course", course, "--out", tmp_path / "grades")
    assert {found[:2] for found in found_in(tmp_path / "grades")} == {("ann", "solution"), ("bo", "solution")}


@pytest.fixture(scope="module")
def workbook():
    return workbook_phrases(COURSE)


@pytest.mark.parametrize("unit", COURSE.units.values(), ids=lambda unit: f"unit{unit.number}")
def test_the_solutions_answers_are_its_own_and_what_its_buttons_show_is_not(unit, workbook):
    given = Given(COURSE, unit.number, workbook, offers_solutions=True)
    model = given.solution()
    for step in (step.number for step in unit.steps if step.rubric):
        [(_, found)] = likeness.with_the_solution(step, [model[step]], model[step])
        assert found.weight > 2
    buttons = dict.fromkeys(notebooks.solution_of(COURSE, unit, step) for step in unit.steps if not step.rubric)
    pasted = given.own_work(buttons, {})
    for part in (CODE, COMMENTS):
        assert sum(found.weight for _, found in likeness.with_the_solution(part, [pasted[part]], model[part])) < 0.5
        assert sum(found.weight for *_, found in likeness.with_each_other(part, [pasted[part]] * 2, "ab")) < 1


def test_long_code_that_no_button_offers_is_the_solutions_own(workbook):
    given = Given(COURSE, 10, workbook, offers_solutions=False)
    unit = COURSE.unit(10)
    buttons = dict.fromkeys(notebooks.solution_of(COURSE, unit, step) for step in unit.steps if not step.rubric)
    [(_, found)] = likeness.with_the_solution(CODE, [given.own_work(buttons, {})[CODE]], given.solution()[CODE])
    assert likeness.weight_of({CODE: found}) >= 1
