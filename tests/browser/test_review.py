import shutil
import time

import pytest
from playwright.sync_api import expect

from labkit.grading.gradebook.marks import Marks
from labkit.grading.gradebook.scores import score_folder
from labkit.review.panels import TIME_TO_LOOK
from tests.grading.copies.authors import HONEST, compared, reworded
from tests.grading.handing_in import REPOSITORY, grades, labkit, solution, write
from tests.review.classes import graded, handed_in, written

NOTEBOOK = REPOSITORY / "notebooks" / "instructor" / "review.ipynb"
ANSWERS = {
    "annika": "Left joins keep every line.",
    "boris": "Inventory is summed first.",
    "chiara": "Whatever runs fastest.",
}


@pytest.fixture
def folder(jupyterlab, tmp_path):
    """A place for grades that the shared JupyterLab can open."""
    return jupyterlab.server.folder / tmp_path.name


def grade(folder, answers, *options):
    files = {f"{name}.ipynb": solution(after=[f"lab.attest('2.1', why={why!r})"]) for name, why in answers.items()}
    labkit("grade", write(folder.with_name("class"), files), "--out", folder, *options)


def open_review(jupyterlab, folder):
    shutil.copy(NOTEBOOK, folder)
    jupyterlab.open(f"{folder.name}/review.ipynb")
    jupyterlab.run_all()
    return jupyterlab.panel("The learner wrote")


def author(panel, place):
    expect(panel).to_contain_text(f"Answer {place} of 3")
    text = panel.inner_text()
    assert not any(name in text for name in ANSWERS)
    return next(name for name, why in ANSWERS.items() if why in text)


def scores(folder, *names):
    found = grades(folder)
    return [found[name]["score"] for name in names]


def test_marks_are_kept_when_the_class_is_graded_again(jupyterlab, folder):
    grade(folder, ANSWERS)
    marking = open_review(jupyterlab, folder)
    expect(marking).to_contain_text("po_id, shipment_id")
    first = author(marking, 1)
    marking.get_by_label("The sentence names").uncheck()
    marking.get_by_role("button", name="Give 2 of 3").click()
    second = author(marking, 2)
    marking.get_by_label("The reasons say").uncheck()
    marking.get_by_placeholder("A comment").fill("Say what would be lost.")
    marking.get_by_role("button", name="Give 2 of 3").click()
    third = author(marking, 3)

    overrides = jupyterlab.panel("Choose a learner")
    overrides.get_by_label("Learner").select_option(third)
    overrides.get_by_label("Step").select_option("2.6 The values are right")
    expect(overrides).to_contain_text("6 of 6 points")
    overrides.get_by_label("Points").fill("1.5")
    overrides.get_by_placeholder("The reason").fill("Copied from the solution.")
    overrides.get_by_role("button", name="Override").click()
    deadline = time.monotonic() + 60
    while scores(folder, first, second, third) != ["19", "19", "12.5"]:
        assert time.monotonic() < deadline
        jupyterlab.page.wait_for_timeout(100)

    grade(folder, {first: "I have changed my mind entirely."}, "--seed", 5)
    assert scores(folder, second, third) == ["19", "12.5"]
    jupyterlab.run_all()
    expect(marking).to_contain_text("Changed since it was marked")
    expect(marking).to_contain_text("1 marked, 2 to go")
    expect(marking).not_to_contain_text("open elsewhere")
    marking.get_by_role("button", name="Next", exact=True).click()
    expect(marking).to_contain_text("Marked: 2 of 3")
    expect(marking.get_by_label("The reasons say")).not_to_be_checked()
    expect(marking.get_by_placeholder("A comment")).to_have_value("Say what would be lost.")
    expect(jupyterlab.panel("Pass rate by step")).to_contain_text("2.1 Not met: The reasons say")


def test_two_reviewers_at_once_lose_no_mark(jupyterlab, folder):
    graded(folder, *(handed_in(name, {"2.1": written(why)}) for name, why in ANSWERS.items()))
    open_review(jupyterlab, folder).get_by_label("Reviewer").fill("Kim")
    shutil.copy(NOTEBOOK, folder / "second.ipynb")  # for a kernel of its own
    jupyterlab.open_beside(f"{folder.name}/second.ipynb")
    jupyterlab.run_all()
    panels = jupyterlab.page.locator(".lk-live").filter(has_text="The learner wrote")
    kim, lee = panels.nth(0), panels.nth(1)
    lee.get_by_label("Reviewer").fill("Lee")
    first, second = author(kim, 1), author(lee, 2)

    # Of two clicks 400 ms apart, the second reaches the kernel even though its button is greyed.
    kim.get_by_placeholder("A comment").press_sequentially("Well put.")
    give = kim.get_by_role("button", name="Give 3 of 3")
    give.click(trial=True)
    give.evaluate("button => { button.focus(); button.click(); setTimeout(() => button.click(), 400) }")
    expect(kim).to_contain_text("too soon")
    third = author(kim, 3)
    expect(kim).to_contain_text("1 marked, 2 to go, 1 open elsewhere")

    lee.get_by_placeholder("A comment").fill("Say what would be lost.")
    lee.get_by_role("button", name="Next", exact=True).click()
    expect(lee).to_contain_text("Kim has this answer open")
    jupyterlab.page.wait_for_timeout(1000 * TIME_TO_LOOK)
    give.click()
    expect(kim).to_contain_text("2 marked, 1 to go")
    lee.get_by_role("button", name="No points").click()
    expect(lee).to_contain_text("Kim changed this score")
    expect(lee).to_contain_text("Marked by Kim: 3 of 3")
    lee.get_by_role("button", name="Discard draft").click()
    lee.get_by_role("button", name="Next unmarked").click()
    assert author(lee, 2) == second
    expect(lee.get_by_placeholder("A comment")).to_have_value("Say what would be lost.")
    lee.get_by_role("button", name="Only this").first.click()
    expect(lee).to_contain_text("Every answer to this step is marked")
    assert {each.result.learner.name: each.points for each in score_folder(folder)} == {
        first: 20,
        second: 18,
        third: 20,
    }
    marks = Marks.load(folder)
    entries = [entry for name in (first, second, third) for entry in marks.history(name, "2.1")]
    assert [(entry.reviewer, entry.mark.comment) for entry in entries] == [
        ("Kim", "Well put."),
        ("Lee", "Say what would be lost."),
        ("Kim", ""),
    ]


def test_a_match_is_beside_the_answer_and_the_code_a_click_away(jupyterlab, folder):
    compared(folder, {"annika": HONEST["a2"], "boris": reworded(HONEST["a2"])})
    marking = open_review(jupyterlab, folder)
    expect(marking.locator(".lk-matching mark").first).to_be_visible()
    code = marking.locator(".lk-own-code pre")
    expect(code).to_be_hidden()
    marking.get_by_text("The learner’s code").click()
    expect(code).to_be_visible()
    expect(code).to_contain_text("keep the mystery suppliers")
