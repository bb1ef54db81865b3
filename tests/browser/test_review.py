import time

import pytest
from playwright.sync_api import expect

from tests.browser.jupyterlab import JupyterLab, running_jupyterlab
from tests.grading.handing_in import grades, labkit, solution, write

ANSWERS = {
    "annika": "Left joins keep every line.",
    "boris": "Inventory is summed first.",
    "chiara": "Whatever runs fastest.",
}


def grade(tmp_path, answers, *options):
    files = {f"{name}.ipynb": solution(after=[f"lab.attest('2.1', why={why!r})"]) for name, why in answers.items()}
    labkit("grade", write(tmp_path / "class", files), "--out", tmp_path / "grades", *options)


@pytest.fixture
def review(chromium, tmp_path):
    grade(tmp_path, ANSWERS)
    with running_jupyterlab(tmp_path, arguments=["review", tmp_path / "grades"]) as server:
        lab = JupyterLab(chromium.new_page(viewport={"width": 1200, "height": 1000}), server)
        lab.open("review.ipynb")
        lab.run_all()
        yield lab
        lab.close()


def author(panel, place):
    expect(panel).to_contain_text(f"Answer {place} of 3")
    text = panel.inner_text()
    assert not any(name in text for name in ANSWERS)
    return next(name for name, why in ANSWERS.items() if why in text)


def scores(tmp_path, *names):
    found = grades(tmp_path / "grades")
    return [found[name]["score"] for name in names]


def test_marks_are_kept_when_the_class_is_graded_again(review, tmp_path):
    marking = review.panel("The learner wrote")
    expect(marking).to_contain_text("po_id, shipment_id")
    first = author(marking, 1)
    marking.get_by_role("button", name="Give 3 of 3").click()
    second = author(marking, 2)
    marking.get_by_label("The reasons say").uncheck()
    marking.get_by_placeholder("A comment").fill("Say what would be lost.")
    marking.get_by_role("button", name="Give 2 of 3").click()
    third = author(marking, 3)

    overrides = review.panel("Choose a learner")
    overrides.get_by_label("Learner").select_option(third)
    overrides.get_by_label("Step").select_option("2.6 The values are right")
    expect(overrides).to_contain_text("6 of 6 points")
    overrides.get_by_label("Points").fill("1.5")
    overrides.get_by_placeholder("The reason").fill("Copied from the solution.")
    overrides.get_by_role("button", name="Override").click()
    deadline = time.monotonic() + 60
    while scores(tmp_path, first, second, third) != ["20", "19", "12.5"]:
        assert time.monotonic() < deadline
        review.page.wait_for_timeout(100)

    grade(tmp_path, ANSWERS, "--seed", 5)
    assert scores(tmp_path, first, second, third) == ["20", "19", "12.5"]
    grade(tmp_path, {first: "I have changed my mind entirely."})
    review.run_all()
    expect(marking).to_contain_text("Changed since it was marked")
    expect(marking).to_contain_text("1 marked, 2 to go")
    marking.get_by_role("button", name="Next", exact=True).click()
    expect(marking).to_contain_text("Marked: 2 of 3")
    expect(marking.get_by_label("The reasons say")).not_to_be_checked()
    expect(marking.get_by_placeholder("A comment")).to_have_value("Say what would be lost.")
    expect(review.panel("Pass rate by step")).to_contain_text("2.1 Not met: The reasons say")
