import re
import shutil
from dataclasses import replace

import pytest

from labkit.grading.gradebook.scores import score_folder
from labkit.review import claims, panels, widgets
from tests.review.classes import RUBRIC, graded, handed_in, reviewing, written
from tests.review.clicking import control, shown


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(panels, "TIME_TO_LOOK", 0)


def class_of(folder, size):
    return graded(folder, *(handed_in(f"l{n}", {"2.1": written(f"This is answer #{n} here.")}) for n in range(size)))


def marking(folder, reviewer):
    return widgets.marking(reviewing(folder, reviewer=reviewer)).widget


def answer(panel):
    return re.search(r"answer #(\d+)", shown(panel))[1]


def points(folder):
    return sorted(each.steps[0].points for each in score_folder(folder))


@pytest.mark.parametrize("names", [("Kim", "Lee", "Max"), ("Kim", "Kim")])
def test_reviewers_in_one_folder_never_meet(tmp_path, names):
    class_of(tmp_path, 12)
    reviewers = [marking(tmp_path, name) for name in names]
    seen = []
    for panel in reviewers * (12 // len(names)):
        seen.append(answer(panel))
        control(panel, "Give").click()
        assert "did not work" not in shown(panel)
    assert len(set(seen)) == 12
    assert points(tmp_path) == [3] * 12


def test_each_answer_is_marked_by_the_rubric_that_its_result_holds(tmp_path):
    bo = handed_in("bo")
    bo = replace(bo, steps=[replace(step, rubric=("It is short.",)) for step in bo.steps])
    panel = marking(graded(tmp_path, handed_in("ann"), bo), "Kim")
    for _ in range(2):
        control(panel, "Give").click()
    assert [each.steps[0].mark.rubric for each in score_folder(tmp_path)] == [
        dict.fromkeys(RUBRIC, True),
        {"It is short.": True},
    ]


def test_a_mark_counts_only_in_its_own_course(tmp_path):
    control(marking(graded(tmp_path, handed_in("ann", course="bikes")), "Kim"), "Give").click()
    assert points(tmp_path) == [3]
    assert points(graded(tmp_path, handed_in("ann"))) == [0]


def test_reviewers_whose_folders_have_not_synced_start_apart(tmp_path):
    here = class_of(tmp_path / "here", 40)
    assert answer(marking(shutil.copytree(here, tmp_path / "there"), "Lee")) != answer(marking(here, "Kim"))


def test_an_answer_that_was_left_open_can_be_reached_and_is_freed_in_time(tmp_path, monkeypatch):
    gone = marking(class_of(tmp_path, 2), "Kim")
    panel = marking(tmp_path, "Lee")
    control(panel, "Give").click()
    assert "1 to go, 1 open elsewhere" in shown(panel)
    control(panel, "Next unmarked").click()
    assert answer(panel) == answer(gone)
    assert "Kim has this answer open" in shown(panel)
    monkeypatch.setattr(claims, "LASTS", 0)
    control(panel, "Next unmarked").click()
    assert "Kim" not in shown(panel)


def test_a_refused_mark_is_kept_as_a_draft_and_can_be_given_again(tmp_path):
    kim, lee = marking(class_of(tmp_path, 1), "Kim"), marking(tmp_path, "Lee")
    control(kim, "A comment").value = "Good."
    control(kim, "Give").click()
    control(lee, "A comment").value = "Thin."
    control(lee, "Only this").click()
    assert points(tmp_path) == [3]
    assert "Good." in shown(lee)
    control(lee, "Give 1 of 3").click()
    assert score_folder(tmp_path)[0].steps[0].mark.comment == "Thin."
    assert points(tmp_path) == [1]


@pytest.mark.parametrize("move", ["Next", "Previous", "Next unmarked"])
def test_moving_on_keeps_the_ticks_and_the_comment(tmp_path, move):
    panel = marking(class_of(tmp_path, 2), "Kim")
    control(panel, "A comment").value = "Thin."
    control(panel, RUBRIC[0].replace("`", "")).value = False
    control(panel, move).click()
    assert control(panel, "A comment").value == ""
    assert "Drafts that you have not given yet: 1" in shown(panel)
    control(panel, "Give 3 of 3").click()
    assert control(panel, "A comment").value == "Thin."
    control(panel, "Give 2 of 3").click()
    assert points(tmp_path) == [2, 3]
    assert "draft" not in shown(panel).lower()


@pytest.mark.parametrize("second", ["Give", "No points", "Only this"])
def test_a_second_click_marks_no_answer_unseen(tmp_path, monkeypatch, second):
    panel = marking(class_of(tmp_path, 2), "Kim")
    monkeypatch.setattr(panels, "TIME_TO_LOOK", 600)
    control(panel, "Give").click()
    control(panel, second).click()
    assert sorted(each.pending for each in score_folder(tmp_path)) == [0, 3]


def test_the_panels_show_one_state(tmp_path):
    review = reviewing(class_of(tmp_path, 1), reviewer="Kim")
    marks, overrides = widgets.marking(review).widget, widgets.overrides(review).widget
    control(overrides, "Learner").value = "l0"
    control(overrides, "Points").value = 0.5
    control(overrides, "The reason").value = "Copied."
    control(marks, "Only this").click()
    assert "Marked:" in shown(overrides)
    control(overrides, "Override").click()
    assert "Overridden: 0.5 of 3" in shown(marks)
    control(marks, "Give 1 of 3").click()
    assert points(tmp_path) == [0.5]
    control(overrides, "Remove override").click()
    assert points(tmp_path) == [1]
    assert "Marked: 1 of 3" in shown(marks)
    assert "No score is overridden" in shown(overrides)
    control(marks, "Remove mark").click()
    assert "3 points await review" in shown(overrides)
