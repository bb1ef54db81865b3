import json
import random
import shutil
import zipfile

import pytest

from labkit.checks.verdict import failed, not_started, of_parts, passed
from labkit.errors import LabkitError
from labkit.grading.gradebook.insight import insight
from labkit.grading.gradebook.marks import Marks
from labkit.grading.gradebook.records import Learner, Outcome
from labkit.grading.gradebook.results import remove_result
from labkit.grading.gradebook.scores import score_folder
from labkit.review import open_review, widgets
from tests import released
from tests.grading.handing_in import grades, rows
from tests.review.classes import FAN_OUT, RUBRIC, graded, handed_in, reviewing, written
from tests.review.clicking import shown

MARKUP = "=1+1<img src=x onerror=alert(1)>"


def work(review, learner, step):
    return next(each for each in review.work(learner) if each.step == step)


def standing(folder, learner="ann"):
    row = grades(graded(folder))[learner]
    return row["score"], row["pending"]


def test_a_mark_reaches_the_reports_by_itself(tmp_path):
    review = open_review(graded(tmp_path, handed_in("ann"), handed_in("bo")))
    review.mark(work(review, "ann", "2.1"), RUBRIC[:2], "Say what would be dropped.")
    review.reports.wait()
    assert [(row["score"], row["pending"]) for row in grades(tmp_path).values()] == [("19", "0"), ("17", "3")]
    step = rows(tmp_path / "steps.csv")[0]
    assert (step["points"], step["message"]) == ("2", f"Marked. Not met: {RUBRIC[2]} Say what would be dropped.")
    with zipfile.ZipFile(tmp_path / "feedback.zip") as archive:
        page = archive.read("ann-unit-02.ipynb.html").decode()
    assert "19 of 20 points" in page
    assert "Say what would be dropped." in page
    assert "await review" not in page


def test_a_report_that_cannot_be_written_loses_no_mark(tmp_path):
    review = open_review(graded(tmp_path, handed_in("ann")))
    (tmp_path / "grades.csv").unlink()
    (tmp_path / "grades.csv").mkdir()
    review.mark(work(review, "ann", "2.1"), RUBRIC)
    with pytest.raises(LabkitError, match=r"grades\.csv"):
        review.reports.wait()
    (tmp_path / "grades.csv").rmdir()
    assert standing(tmp_path) == ("20", "0")


def test_a_mark_follows_the_same_answer_into_a_new_file(tmp_path):
    first = handed_in("ann", {"2.5": FAN_OUT})
    review = reviewing(graded(tmp_path, first))
    review.mark(work(review, "ann", "2.1"), RUBRIC[:1])
    remove_result(tmp_path, first)
    graded(tmp_path, handed_in("ann", {"2.1": written("Left joins keep\n   every shipment line.")}, file="again.ipynb"))
    assert standing(tmp_path) == ("18", "0")


@pytest.mark.parametrize("changed", [written("Inner joins, because they are the default."), written(key="po_id")])
def test_a_changed_answer_is_flagged_and_awaits_review_again(tmp_path, changed):
    review = reviewing(graded(tmp_path, handed_in("ann")))
    review.mark(work(review, "ann", "2.1"), RUBRIC, "Good.")
    graded(tmp_path, handed_in("ann", {"2.1": changed}))
    assert standing(tmp_path) == ("17", "3")
    assert "The answer to step 2.1 has changed since it was marked." in grades(tmp_path)["ann"]["note"]
    review.reload()
    assert review.answers("2.1")[0].scored.outdated.comment == "Good."


def test_a_withdrawn_answer_loses_its_mark_and_awaits_nothing(tmp_path):
    review = reviewing(graded(tmp_path, handed_in("ann")))
    review.mark(work(review, "ann", "2.1"), RUBRIC)
    (score,) = score_folder(graded(tmp_path, handed_in("ann", {"2.1": not_started("No answer.")})))
    assert (score.points, score.awaits_review) == (17, [])


@pytest.mark.parametrize("name", ["a.ipynb", "z.ipynb"])
def test_full_marks_stand_when_another_answer_is_handed_in(tmp_path, name):
    review = reviewing(graded(tmp_path, handed_in("ann", file="m.ipynb")))
    review.mark(work(review, "ann", "2.1"), RUBRIC)
    graded(tmp_path, handed_in("ann", {"2.1": written("Another answer altogether.")}, file=name))
    assert [(each.result.file, each.points) for each in score_folder(tmp_path) if each.counts] == [("m.ipynb", 20)]


def test_each_of_two_files_is_marked_if_it_could_be_the_better(tmp_path):
    other = handed_in("ann", {"2.1": written("Another answer altogether.")}, file="b.ipynb")
    review = reviewing(graded(tmp_path, handed_in("ann", file="a.ipynb"), other))
    for met in (RUBRIC[:2], RUBRIC[:1]):
        (answer,) = review.answers("2.1")
        assert answer.scored.pending
        review.mark(answer, met)
    assert [(each.points, each.pending) for each in score_folder(tmp_path) if each.counts] == [(19, 0)]


def test_the_order_is_shuffled_and_stays_when_more_is_handed_in(tmp_path):
    names = [f"learner{number:02}" for number in range(20)]
    before = [each.result.learner.name for each in reviewing(graded(tmp_path, *map(handed_in, names))).answers("2.1")]
    after = [each.result.learner.name for each in reviewing(graded(tmp_path, handed_in("new"))).answers("2.1")]
    assert names == sorted(before) != before
    assert [name for name in after if name != "new"] == before


def test_two_reviewers_keep_each_others_marks(tmp_path):
    graded(tmp_path, handed_in("ann"), handed_in("bo"))
    for review, learner in [(reviewing(tmp_path), "ann"), (reviewing(tmp_path), "bo")]:
        review.mark(work(review, learner, "2.1"), RUBRIC)
    assert [each.points for each in score_folder(tmp_path)] == [20, 20]


def test_an_override_holds_until_the_result_changes(tmp_path):
    review = reviewing(graded(tmp_path, handed_in("ann", {"2.5": FAN_OUT})))
    review.override(work(review, "ann", "2.5"), 4.5, "One slip.")
    graded(tmp_path, handed_in("ann", {"2.5": failed("Another seed's 87 shipments.", mistake=FAN_OUT.mistake)}))
    assert standing(tmp_path) == ("15.5", "3")
    assert rows(tmp_path / "steps.csv")[4]["message"] == "Overridden: One slip."
    graded(tmp_path, handed_in("ann"))
    assert standing(tmp_path) == ("17", "3")
    assert "has changed since it was overridden" in grades(tmp_path)["ann"]["note"]
    review.clear(work(review, "ann", "2.5"))
    assert grades(graded(tmp_path))["ann"]["note"] == ""


@pytest.mark.parametrize(("points", "reason"), [(7, "Why."), (-1, "Why."), (float("nan"), "Why."), (3, " ")])
def test_an_override_needs_possible_points_and_a_reason(tmp_path, points, reason):
    review = reviewing(graded(tmp_path, handed_in("ann")))
    with pytest.raises(LabkitError, match=r"from 0 to 6|Give a reason"):
        review.override(work(review, "ann", "2.5"), points, reason)
    assert standing(tmp_path) == ("17", "3")


def test_an_override_lies_over_the_mark_and_neither_erases_the_other(tmp_path):
    review = reviewing(graded(tmp_path, handed_in("ann")))
    review.mark(work(review, "ann", "2.1"), RUBRIC[:1])
    review.override(work(review, "ann", "2.1"), 0.5, "Copied.")
    review.mark(work(review, "ann", "2.1"), RUBRIC[:2])
    assert standing(tmp_path) == ("17.5", "0")
    for _ in range(2):
        review.clear(work(review, "ann", "2.1"))
        assert standing(tmp_path) == ("19", "0")
    review.unmark(work(review, "ann", "2.1"))
    assert standing(tmp_path) == ("17", "3")
    assert len(Marks.load(tmp_path).history("ann", "2.1")) == 5


@pytest.mark.parametrize(
    "change",
    [
        lambda review, seen: review.mark(seen, []),
        lambda review, seen: review.override(seen, 0, "Why."),
        lambda review, seen: review.unmark(seen),
    ],
)
def test_a_mark_that_was_not_seen_is_not_replaced(tmp_path, change):
    kim = reviewing(graded(tmp_path, handed_in("ann")), reviewer="Kim")
    kim.mark(work(kim, "ann", "2.1"), RUBRIC[:1])
    lee = reviewing(tmp_path, reviewer="Lee")
    kim.mark(work(kim, "ann", "2.1"), RUBRIC[:2])
    with pytest.raises(LabkitError, match="Kim changed this score"):
        change(lee, work(lee, "ann", "2.1"))
    assert standing(tmp_path) == ("19", "0")
    change(lee, work(lee, "ann", "2.1"))
    assert standing(tmp_path)[0] == "17"
    assert [entry.reviewer for entry in work(lee, "ann", "2.1").history] == ["Kim", "Kim", "Lee"]


def test_a_person_has_one_history_under_all_their_keys(tmp_path):
    review = reviewing(graded(tmp_path, handed_in("ann")))
    review.mark(work(review, "ann", "2.1"), RUBRIC[:1])
    review.override(work(review, "ann", "2.1"), 0, "Copied.")
    (tmp_path / "roster.csv").write_text("name,also\nAnn Lee,ann; alee\n", encoding="utf-8")
    review = reviewing(graded(tmp_path, handed_in("alee", file="zz.ipynb")))
    review.mark(work(review, "alee", "2.1"), RUBRIC)
    assert [each.points for each in score_folder(tmp_path)] == [17, 17]
    review.clear(work(review, "alee", "2.1"))
    assert [each.points for each in score_folder(tmp_path)] == [20, 20]


def sync(source, target):
    for path in (source / "marks").glob("*.json"):
        shutil.copy(path, target / "marks")


@pytest.mark.parametrize(("met", "expected"), [(RUBRIC[:2], ("19", "0")), (RUBRIC[:1], ("17", "3"))])
def test_marks_given_on_two_machines_count_only_if_they_agree(tmp_path, met, expected):
    kim, lee = (reviewing(graded(tmp_path / name, handed_in("ann")), reviewer=name) for name in ("Kim", "Lee"))
    kim.mark(work(kim, "ann", "2.1"), RUBRIC[:2], "Good.")
    lee.mark(work(lee, "ann", "2.1"), met, "Say more.")
    sync(lee.folder, kim.folder)
    assert standing(kim.folder) == expected
    kim.catch_up()
    if met == RUBRIC[:2]:
        assert work(kim, "ann", "2.1").scored.mark.comment == "Good.\nSay more."
    kim.mark(work(kim, "ann", "2.1"), RUBRIC)
    sync(kim.folder, lee.folder)
    assert standing(kim.folder) == standing(lee.folder) == ("20", "0")


def test_the_last_word_counts_whatever_the_clocks_copies_and_order_of_arrival(tmp_path, monkeypatch):
    review = reviewing(graded(tmp_path / "here", handed_in("ann")))
    clock = iter(range(10**9, 0, -1))
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: next(clock))
        for lines in (3, 0, 1, 2):
            review.mark(work(review, "ann", "2.1"), RUBRIC[:lines])
    paths = sorted((review.folder / "marks").glob("*.json"))
    anns = work(review, "ann", "2.1")
    for seed in range(10):
        (folder := tmp_path / str(seed) / "marks").mkdir(parents=True)
        (folder / "._2.1-finder.json").write_bytes(b"\0\5\26\7")
        marks = Marks()
        for number, path in enumerate(random.Random(seed).sample(paths * 2, 8)):
            shutil.copy(path, folder / f"{path.stem} (conflicted copy {number}).json")
            marks.read_new(folder.parent)
            assert marks.find(anns.result, anns.scored.step, ["ann"]).mark
        assert marks.find(anns.result, anns.scored.step, ["ann"]).mark.share == 2 / 3
        assert len(marks.history("ann", "2.1")) == 4


def test_nothing_for_learners_says_who_marked(tmp_path):
    review = reviewing(graded(tmp_path, handed_in("ann")), reviewer="Quillon")
    review.mark(work(review, "ann", "2.1"), RUBRIC, "Good.")
    review.override(work(review, "ann", "2.5"), 1, "Copied.")
    review.reports.wait()
    naming = [path for path in tmp_path.rglob("*") if path.is_file() and b"Quillon" in path.read_bytes()]
    assert [path.parent.name for path in naming] == ["marks", "marks"]
    assert "Quillon" not in repr(score_folder(tmp_path))


MARKED_BY_THE_RELEASE = """
import shutil
from pathlib import Path
from labkit.course.notebooks import NOTEBOOKS
from labkit.grading.marks import Marks
from labkit.review import open_review
from tests.review.classes import *

def work(learner, step):
    return next(each for each in review.work(learner) if each.step == step)

here = Path()
names = "ann", "bo", "cy", "dee", "eve"
review = open_review(graded(here, *(handed_in(name, {"2.5": FAN_OUT}) for name in names)))
review.mark(work("ann", "2.1"), RUBRIC[:1], "At first.")
shutil.copy(next(here.glob("marks/*.json")), "earlier.txt")
review.mark(work("ann", "2.1"), RUBRIC[:2], "Größer.")
review.mark(work("bo", "2.1"), RUBRIC)
review.override(work("bo", "2.1"), 0.5, "Copied.")
review.override(work("cy", "2.5"), 4.5, "One slip.")
review.mark(work("dee", "2.1"), RUBRIC)
review.override(work("eve", "2.5"), 2, "Close.")
review.reports.wait()
Marks.load(here).save_lateness(here, 2, {"cy": True})
changed = handed_in("dee", {"2.1": written("Another answer altogether.")}), handed_in("eve")
graded(here, *changed, course_toml="late.penalty_percent = 10")
shutil.copy(NOTEBOOKS / "instructor" / "review.ipynb", here)
"""


@pytest.fixture(scope="module")
def marked_by_the_release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    released.python("-c", MARKED_BY_THE_RELEASE, cwd=folder)
    return folder


@pytest.fixture
def old(marked_by_the_release, tmp_path):
    return shutil.copytree(marked_by_the_release, tmp_path / "grades")


def test_the_releases_marks_mean_what_they_did_and_can_be_changed(old):
    def steps():
        return [(row["learner"], row["step"], row["points"], row["message"]) for row in rows(old / "steps.csv")]

    before, files = steps(), {path: path.read_bytes() for path in (old / "marks").iterdir()}
    assert [(each.points, each.awaits_review) for each in score_folder(old)] == [
        (13, []),
        (11.5, []),
        (13.95, ["2.1"]),
        (17, ["2.1"]),
        (17, ["2.1", "2.5"]),
    ]
    review = reviewing(old)
    review.reports.wait()
    assert steps() == before
    review.mark(work(review, "ann", "2.1"), RUBRIC)
    review.clear(work(review, "bo", "2.1"))
    assert [(each.points, each.pending) for each in score_folder(old)[:2]] == [(14, 0), (11, 3)]
    assert files == {path: path.read_bytes() for path in files}


def test_the_releases_notebook_still_runs(old, monkeypatch):
    monkeypatch.chdir(old)
    cells = json.loads((old / "review.ipynb").read_bytes())["cells"]
    first, *others = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    exec(first, names := {})
    marking, overrides, whole_class = (shown(eval(source, names).widget) for source in others)
    assert "2 marked, 3 to go" in marking
    assert "One slip." in overrides
    assert FAN_OUT.mistake in whole_class


@pytest.mark.parametrize("name", ["2.1-0 (conflicted copy 2026-03-01).json", "2.1-z.sync-conflict-20260301-ABC.json"])
def test_a_conflicted_copy_that_disagrees_awaits_review(old, name):
    (old / "earlier.txt").rename(old / "marks" / name)
    review = reviewing(old)
    assert review.scores()[0].awaits_review == ["2.1"]
    assert [entry.mark.comment for entry in work(review, "ann", "2.1").standing] == ["At first.", "Größer."]
    review.mark(work(review, "ann", "2.1"), RUBRIC[:2])
    assert (score_folder(old)[0].points, score_folder(old)[0].awaits_review) == (13, [])


def damaged(stored):
    """With each key missing in turn, and with each value of the wrong type, at every depth but the rubric's."""
    for key, value in stored.items():
        yield {other: stored[other] for other in stored if other != key}
        yield stored | {key: None}
        if key == "share":
            yield from (stored | {key: share} for share in (-1, 1.5, float("nan")))
        if key == "mark":
            yield from (stored | {key: mark} for mark in damaged(value))


def test_a_damaged_file_is_named_not_skipped(old):
    review = reviewing(old)
    review.mark(work(review, "cy", "2.1"), RUBRIC)
    review.reports.wait()
    by_format = {json.loads(path.read_bytes())["format"]: path for path in (old / "marks").glob("*.json")}
    for path in (by_format[1], by_format[2], old / "late.json"):
        whole = path.read_bytes()
        for text in ("", "{", "[]", "7", *map(json.dumps, damaged(json.loads(whole)))):
            path.write_text(text, encoding="utf-8")
            with pytest.raises(LabkitError, match=f"{path.name} (is damaged|was written by another version)"):
                score_folder(old)
        path.write_bytes(whole)


def test_points_and_the_penalty_apply_to_marks_too(tmp_path):
    review = reviewing(graded(tmp_path, handed_in("ann", late=True), handed_in("bo", late=True), handed_in("cy")))
    review.mark(work(review, "ann", "2.1"), RUBRIC[:2])
    graded(tmp_path, course_toml='[points]\n"2.1" = 9\n[late]\npenalty_percent = 10\nwaivers = ["Bo", "Dee"]')
    found = grades(tmp_path)
    assert [(row["score"], row["max_score"]) for row in found.values()] == [("20.7", "26"), ("17", "26"), ("17", "26")]
    assert found["ann"]["note"] == "Handed in late: 10% is taken off the 23 points earned."
    assert "waived" in found["bo"]["note"]
    assert "name nobody who handed in: 2." in (tmp_path / "class.html").read_text(encoding="utf-8")


def test_a_worse_file_on_time_can_beat_a_late_one(tmp_path):
    files = handed_in("ann", {"2.2": FAN_OUT}, file="a.ipynb"), handed_in("ann", file="b.ipynb", late=True)
    scores = score_folder(graded(tmp_path, *files, course_toml="late.penalty_percent = 10"))
    assert [each.result.file for each in scores if each.counts] == ["a.ipynb"]


def test_a_waiver_for_one_of_two_namesakes_needs_the_id(tmp_path):
    twins = [handed_in(Learner("doejane", "canvas", number), late=True) for number in ("7", "8")]
    with pytest.raises(LabkitError, match=r"late\.waivers.*Write 7 or 8"):
        graded(tmp_path, *twins, course_toml='late = {penalty_percent = 50, waivers = ["Jane Doe"]}')
    review = reviewing(graded(tmp_path, course_toml="late = {penalty_percent = 50, waivers = [8]}"))
    for answer in review.answers("2.1"):
        review.mark(answer, RUBRIC)
    assert [each.points for each in review.scores()] == [each.points for each in score_folder(tmp_path)] == [10, 20]


def test_the_class_view_counts_each_learner_once(tmp_path):
    twice = of_parts(
        {"a": FAN_OUT, "b": FAN_OUT, "c": failed("No.", mistake="lost rows"), "d": passed("Yes.")}, "events"
    )
    graded(
        tmp_path,
        handed_in("ann"),
        handed_in("ann", {"2.5": FAN_OUT}, file="draft.ipynb"),
        handed_in("bob", {"2.5": FAN_OUT, "2.6": not_started("Nothing.")}),
        handed_in("cyd", {"2.5": twice}),
        handed_in("dee", outcome=Outcome.NOT_A_NOTEBOOK, steps=[], unit=None),
    )
    review = reviewing(tmp_path)
    review.mark(work(review, "ann", "2.1"), RUBRIC)
    review.mark(work(review, "bob", "2.1"), RUBRIC[1:])
    (unit,) = insight(review.scores())
    assert (unit.learners, unit.awaiting_review, unit.median) == (3, 1, 12.5)
    assert unit.bands == [0, 0, 0, 1, 0, 0, 1, 0, 0, 1]
    assert [step.outcomes["passed"] for step in unit.steps] == [1, 3, 3, 3, 1, 2]
    assert [(each.name, each.learners) for each in unit.mistakes] == [
        (FAN_OUT.mistake, 2),
        (f"Not met: {RUBRIC[0]}", 1),
        ("lost rows", 1),
    ]
    page = (tmp_path / "class.html").read_text(encoding="utf-8")
    assert FAN_OUT.mistake in page
    assert "cyd" not in page


def test_marking_shows_no_name_and_words_stay_text(tmp_path):
    verdicts = {"2.1": written(MARKUP, MARKUP), "2.5": failed("No.", mistake=MARKUP)}
    review = reviewing(graded(tmp_path, handed_in("Zelda", verdicts, file="zelda.ipynb")), reviewer=MARKUP)
    review.mark(work(review, "Zelda", "2.1"), RUBRIC, MARKUP)
    review.override(work(review, "Zelda", "2.1"), 1, "Zelda, see me.")
    review.override(work(review, "Zelda", "2.5"), 1, MARKUP)
    assert "zelda" not in shown(widgets.marking(review).widget).lower()
    pages = [shown(view(review).widget) for view in (widgets.marking, widgets.overrides, widgets.class_view)]
    for page in [*pages, *(path.read_text(encoding="utf-8") for path in graded(tmp_path).rglob("*.html"))]:
        assert "&lt;img src=x" in page
        assert "<img" not in page
