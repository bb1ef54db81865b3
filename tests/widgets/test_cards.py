from dataclasses import replace

import pytest

from labkit import widgets
from labkit.checks.verdict import unknown
from labkit.course import load_course, notebooks
from labkit.widgets.cards import step_card, unit_summary
from labkit.widgets.view import Panel, outdate_panels

COURSE = load_course()
UNIT = COURSE.unit(2)
UNJUDGED = unknown("This step is judged at hand-in.")


def with_one_step(**changes):
    return replace(UNIT, steps=(replace(UNIT.step("2.5"), **changes),))


@pytest.mark.parametrize(
    ("changes", "buttons"),
    [({"hints": ()}, ["Run check", "Show solution"]), ({"hidden": True, "hints": ()}, ["Show solution"])],
)
def test_a_card_has_only_the_buttons_that_do_something(tmp_path, changes, buttons):
    unit = with_one_step(**changes)
    card = step_card(COURSE, unit, unit.steps[0], lambda: UNJUDGED, tmp_path, practice=False)
    assert [each.description for each in card.widget.children[2].children if each.layout.display != "none"] == buttons


def test_the_grader_works_out_no_view(monkeypatch):
    monkeypatch.setenv("LABKIT_GRADING", "1")
    assert widgets.lineage("not a workspace").text == "widgets.lineage is not drawn while a notebook is graded."


def test_a_hidden_steps_points_wait_for_the_hand_in(tmp_path):
    summary = unit_summary(COURSE, with_one_step(hidden=True), lambda: {"2.5": UNJUDGED}, tmp_path, practice=False)
    assert "6 more are judged at hand-in" in summary.text
    assert "Judged at hand-in" in summary.widget.children[1].value


def test_only_a_panel_that_outlives_its_attempt_takes_clicks_after_it():
    clicks = []
    buttons = [
        Panel().button("Old", lambda: clicks.append("old")),
        Panel(outlives_attempt=True).button("Card", lambda: clicks.append("card")),
    ]
    outdate_panels()
    for button in buttons:
        button.click()
    assert clicks == ["card"]


@pytest.mark.parametrize("unit", COURSE.units.values(), ids=lambda unit: f"unit{unit.number}")
def test_no_button_gives_a_written_answer(unit):
    for step in unit.steps:
        shown = notebooks.solution_of(COURSE, unit, step)
        assert "why=" not in shown.replace("why=...", "")
        assert not step.rubric or shown.splitlines() == list(step.rubric)


@pytest.mark.parametrize(
    "exercise",
    ['# SOLUTION 2.1\nwhy = "The secret."', '# SOLUTION 2.5\nlab.attest("2.1", why="The secret.")'],
)
def test_an_answer_in_the_cell_of_a_coding_step_stays_blank(exercise):
    cell = f"# SOLUTION 2.5\nstock = 1\n# STARTER\n# stock = ...\n# END\n{exercise}\n# STARTER\n# why = ...\n# END"
    assert notebooks.solutions_to_show({"cells": [{"source": cell}]}, UNIT.steps)["2.5"] == "stock = 1\nwhy = ..."
