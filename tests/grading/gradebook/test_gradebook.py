"""The gradebook follows from the set of files. A stand-in reads each notebook's score from its cells."""

import contextlib
import json
import os
import random
import shutil
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest

from labkit.checks.verdict import failed, passed
from labkit.course import Course, load_course
from labkit.errors import LabkitError
from labkit.grading import batch
from labkit.grading.gradebook.records import Outcome, StepResult
from labkit.grading.gradebook.reports import write_reports
from labkit.grading.gradebook.results import CourseRecord, handed_in_path, load_results, load_seed, recorded_course
from labkit.grading.gradebook.scores import score_folder
from labkit.grading.intake import submissions as intake
from labkit.grading.intake.taking_in import take_in
from labkit.grading.run.tasks import Graded
from labkit.grading.sandbox.limits import Limits
from tests import released
from tests.grading.handing_in import as_bytes, confined, notebook, rows, run, solution, write, zipped
from tests.review.classes import COURSE, reviewing

SEEDS = int(os.environ.get("LABKIT_TEST_SEEDS", "6"))


def work(points, *, units=(2,), reads=None):
    """Earns this many points of 4 in each unit, if the file that it reads is beside it."""
    return as_bytes(notebook(json.dumps({"points": points, "units": units, "reads": reads})))


def stand_in(jobs):
    for job in jobs:
        says = json.loads(json.loads(job.notebook)["cells"][0]["source"])
        points = says["points"] if says["reads"] in (None, *job.beside) else 0
        verdicts = [passed("Right.") if step < points else failed("Wrong.") for step in range(4)]
        graded = [
            replace(job.row, unit=unit, steps=[StepResult(f"{unit}.{n}", "", 1, "", v) for n, v in enumerate(verdicts)])
            for unit in says["units"]
        ]
        yield Graded(graded or [replace(job.row, outcome=Outcome.NO_SUBMISSION)], job.notebook)


def grade(out, *paths, seed=None, stop_after=None):
    """How many files it had to grade."""
    scratch = out.parent / "scratch"
    scratch.mkdir(exist_ok=True)
    batch.require_usable(out, list(paths))
    grading = batch.Batch(out, intake.deliveries(paths, scratch), course=COURSE, seed=seed, limits=Limits())
    list(islice(grading.run(stand_in), stop_after))
    if stop_after is None:
        write_reports(out)
    return len(grading.todo)


def counted(out):
    return {(s.result.learner.name, s.result.unit): s.points for s in score_folder(out) if s.counts}


@pytest.fixture
def hand_in(tmp_path):
    def hand_in(name, files, **options):
        if name.endswith(".zip"):
            write(tmp_path, {name: zipped(files)})
        else:
            write(tmp_path / name, files)
        grade(tmp_path / "out", tmp_path / name, **options)
        return counted(tmp_path / "out")

    return hand_in


def some_files(draw):
    names = [
        *(f"{who}_{n}_unit-2.ipynb" for who in ("ann_1", "ann_LATE_1", "bo_2", "cy_2") for n in (5, 6)),
        *(f"{who}_assignsubmission_file/{name}.ipynb" for who in ("Di_3", "Ed_4") for name in "ab"),
        *(f"{folder}{name}.ipynb" for folder in ("", "late/", "a/", "sam/") for name in ("sam", "flo", "final")),
    ]
    files = {}
    for name in draw.sample(names, 12):
        content = work(
            draw.randrange(5), units=draw.choice([(2,), (2,), (2, 3), ()]), reads=draw.choice([None, "d.csv"])
        )
        files[name] = content
    others = ["ann_1_7_d-1.csv", "Di_3_assignsubmission_file/d.csv", "bo_2_8_essay.txt", "late/gil.pdf", "sam/d.csv"]
    return files | dict.fromkeys(draw.sample(others, 4), "text") | {"bo_2_9_data.zip": zipped({"d.csv": ""})}


class Killed(BaseException):
    pass


def killed_after(writes, monkeypatch):
    left = iter(range(writes))

    def replace_or_die(part, path):
        if next(left, None) is None:
            raise Killed
        os.replace(part, path)  # noqa: PTH105

    monkeypatch.setattr("pathlib.Path.replace", replace_or_die)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_runs_in_any_order_give_one_gradebook(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    files = some_files(draw)
    versions = [files, {name: work(draw.randrange(5)) for name in list(files)[:3]}]
    for version in versions:
        shutil.rmtree(tmp_path / "class", ignore_errors=True)
        grade(tmp_path / "whole", write(tmp_path / "class", version), seed=1)

    runs = [dict(list(version.items())[start::3]) for version in versions for start in range(3)]
    runs += [dict(draw.sample(list(files.items()), 4)), *draw.sample(runs, 2)]
    for given in draw.sample(runs, len(runs)):
        shutil.rmtree(tmp_path / "class")
        write(tmp_path / "class", given)
        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            killed_after(draw.randrange(20), patch)
            grade(tmp_path / "split", tmp_path / "class", seed=draw.choice([1, 2]))
        grade(tmp_path / "split", tmp_path / "class", stop_after=draw.choice([None, 0, 2]))
    grade(tmp_path / "split", seed=1)
    for report in ("grades.csv", "steps.csv"):
        assert rows(tmp_path / "split" / report) == rows(tmp_path / "whole" / report)
    assert len(list((tmp_path / "split").glob("results/*.json"))) == len(
        list((tmp_path / "whole").glob("results/*.json"))
    )


def test_a_blank_late_file_displaces_nothing(hand_in):
    hand_in("first.zip", {"ann_1_2_a.ipynb": work(4)})
    assert hand_in("second.zip", {"ann_LATE_1_3_a-1.ipynb": work(0)}) == {("ann", 2): 4}


@pytest.mark.parametrize("name", ["ann_1_2_a.ipynb", "ann_1_assignsubmission_file/a.ipynb", "ann.ipynb"])
def test_the_first_download_does_not_undo_a_resubmission(hand_in, tmp_path, name):
    first, second = work(1), work(4)
    for content in (first, second, first):
        scores = hand_in("submissions.zip", {name: content})
    assert scores == {("ann", 2): 4}
    out = tmp_path / "out"
    assert sorted(handed_in_path(out, each).read_bytes() for each in load_results(out)) == sorted([first, second])


def test_a_resubmission_runs_with_the_versions_that_came_with_it(hand_in, tmp_path):
    reads = work(4, reads="d.csv")
    hand_in("first.zip", {"ann_1_2_a.ipynb": reads, "ann_1_3_d.csv": "old"})
    write(tmp_path, {"second.zip": zipped({"ann_1_5_a-1.ipynb": reads, "ann_1_6_d-1.csv": "new"})})
    grading = batch.Batch(
        tmp_path / "out",
        intake.deliveries([tmp_path / "second.zip"], tmp_path),
        course=COURSE,
        seed=None,
        limits=Limits(),
    )
    assert [batch.task_for(each, grading.course, grading.settings).beside for each in grading.todo] == [
        {"d.csv": b"new", "d-1.csv": b"new"}
    ]


def test_data_that_comes_later_reaches_its_notebook(hand_in, tmp_path):
    assert hand_in("first.zip", {"ann_1_2_a.ipynb": work(4, reads="d.csv")}) == {("ann", 2): 0}
    assert hand_in("second.zip", {"ann_1_3_data.zip": zipped({"d.csv": ""})}) == {("ann", 2): 4}
    assert len(load_results(tmp_path / "out")) == 1


def test_namesakes_stay_apart_and_the_first_keeps_their_marks(hand_in, tmp_path):
    hand_in("b", {"sam.ipynb": work(1)})
    review = reviewing(tmp_path / "out")
    review.override(review.work("sam")[3], 1, "It is right.")
    review.reports.wait()
    assert hand_in("a", {"sam.ipynb": work(1)}) == {("a/sam", 2): 1, ("b/sam", 2): 2}


def test_names_that_only_look_like_one_canvas_user_stay_apart(hand_in):
    hand_in("class", {"ann_101_2_a.ipynb": work(1)})
    assert hand_in("class", {"bo_101_2_a.ipynb": work(4)}) == {("ann", 2): 1, ("bo", 2): 4}


def test_a_file_is_the_same_however_it_is_given_and_after_the_course_moves(tmp_path):
    course = write(tmp_path / "course", {"class/ann/mine.ipynb": work(4), "class/bo.ipynb": work(1)})
    grade(course / "out", course / "class")
    course = course.rename(tmp_path / "moved")
    assert grade(course / "out", course / "class/ann", course / "class/bo.ipynb") == 0
    assert counted(course / "out") == {("ann", 2): 4, ("bo", 2): 1}


def override(out, learner):
    """Adds a point to the learner with this key."""
    review = reviewing(out)
    review.override(review.work(learner)[3], 1, "It is right.")
    review.reports.wait()


@pytest.mark.parametrize("name", ["adams", "smith"])
@pytest.mark.parametrize("attachment", [991207, 991300])
def test_a_canvas_user_who_is_renamed_stays_one_learner_with_their_marks(hand_in, tmp_path, name, attachment):
    content = work(1)
    hand_in("first.zip", {"doe_4821_991207_a.ipynb": content})
    override(tmp_path / "out", "canvas:4821")
    assert list(hand_in("second.zip", {f"{name}_4821_{attachment}_a.ipynb": content}).values()) == [2]


def test_a_number_that_one_download_gives_to_two_names_is_no_canvas_id(hand_in, tmp_path):
    files = {"ann_101_123456_a.ipynb": work(1), "bo_101_654321_a.ipynb": work(4)}
    apart = {("ann", 2): 1, ("bo", 2): 4}
    assert hand_in("class", files) == apart
    grade(tmp_path / "one by one", *(tmp_path / "class" / name for name in files))
    assert counted(tmp_path / "one by one") == apart


@pytest.mark.parametrize("moves", ["out", "out course", "course out", "course course"])
def test_moving_the_grading_folder_alone_or_with_the_course_doubles_nobody(tmp_path, moves):
    course = write(tmp_path / "course", {"class/ann/mine.ipynb": work(1), "class/bo.ipynb": work(2)})
    out = Path("out")
    grade(course / out, course / "class")
    override(course / out, "ann")
    for number, moved in enumerate(moves.split()):
        if moved == "out":
            (course / "done").mkdir()
            out = (course / out).rename(course / "done/grades").relative_to(course)
        else:
            course = course.rename(tmp_path / f"moved {number}")
        assert grade(course / out, course / "class/bo.ipynb") == 0
        assert grade(course / out, course / "class") == 0
        assert counted(course / out) == {("ann", 2): 2, ("bo", 2): 2}
    grade(course / out, write(course / "tuesday", {"bo.ipynb": work(2)}))
    assert len(counted(course / out)) == 3


@pytest.mark.parametrize("again", ["class (1).zip", "elsewhere/copy.zip", "class"])
def test_a_class_that_is_downloaded_again_is_the_same_class(hand_in, tmp_path, again):
    files = {"ann.ipynb": work(1), "bo/unit-2.ipynb": work(2), "cy.ipynb": work(3), "di.ipynb": work(0)}
    hand_in("class.zip", files)
    override(tmp_path / "out", "ann")
    scores = {("ann", 2): 2, ("bo", 2): 2, ("cy", 2): 3, ("di", 2): 0}
    assert hand_in(again, files) == scores
    assert len(load_results(tmp_path / "out")) == len(files)
    later = files | {"di.ipynb": work(4), "ed.ipynb": work(1)}
    assert hand_in("class (2).zip", later) == scores | {("di", 2): 4, ("ed", 2): 1}


@pytest.mark.parametrize(
    ("first", "second", "inside"),
    [
        ("ann.zip", "bo.zip", "mine.ipynb"),
        ("ann/capstone.zip", "bo/capstone.zip", "mine.ipynb"),
        ("project.zip", "project (1).zip", "02-join-the-backbone.ipynb"),
    ],
)
def test_two_learners_who_hand_in_the_same_zip_stay_two(hand_in, first, second, inside):
    hand_in(first, {inside: work(4)})
    assert len(hand_in(second, {inside: work(4)})) == 2


def test_a_folder_keeps_to_its_course(hand_in, tmp_path):
    out = tmp_path / "out"
    scores = hand_in("class", {"ann.ipynb": work(4)})
    assert recorded_course(out) == CourseRecord("supply-chain", "labkit.supply_chain")
    bikes = load_course(write(tmp_path / "bikes", {"course.toml": 'name = "bikes"\n[units]\n2 = "trips"'}))
    for _ in ("with the index", "without it"):
        with pytest.raises(LabkitError, match="grades of the course supply-chain, and this one is bikes"):
            take_in(out, [], course=bikes, seed=1)
        (out / "grading.json").unlink(missing_ok=True)
    assert (grade(out), counted(out)) == (0, scores)


def test_two_units_get_two_rows_and_practice_counts_as_nothing(hand_in, tmp_path):
    files = {"ann/unit-2.ipynb": work(4, units=(2, 3)), "ann/00-start-here.ipynb": work(0, units=())}
    assert hand_in("class", files) == {("ann", 2): 4, ("ann", 3): 4}
    practice = rows(tmp_path / "out/grades.csv")[0]
    assert (practice["status"], practice["score"]) == ("no submission", "")
    assert len({each.id for each in load_results(tmp_path / "out")}) == 3
    assert grade(tmp_path / "out") == 0


def test_a_stopped_run_leaves_rows_with_no_score_and_mixes_no_seeds(hand_in, tmp_path):
    hand_in("class", {"ann.ipynb": work(4), "bo.ipynb": work(3)}, seed=1)
    hand_in("late", {"cy.ipynb": work(2)}, seed=2, stop_after=1)
    assert [(s.status, s.points) for s in score_folder(tmp_path / "out")] == [("graded", 4)] + [
        ("not graded yet", None)
    ] * 2
    assert grade(tmp_path / "out") == 2
    assert {each.seed for each in load_results(tmp_path / "out")} == {2}


def test_another_labkit_grades_everything_again(hand_in, tmp_path, monkeypatch):
    hand_in("class", {"ann.ipynb": work(4), "bo.ipynb": work(3)})
    shutil.rmtree(tmp_path / "class")
    monkeypatch.setattr(Course, "digest", property(lambda _: "edited"))
    assert grade(tmp_path / "out") == 2


@pytest.mark.parametrize("damage", [None, b"", b"[]", b'{"format": 2}', b'{"format": 2, "seed": 5}'])
def test_a_lost_index_is_written_again(hand_in, tmp_path, damage):
    out = tmp_path / "out"
    scores = hand_in("class", {"ann.ipynb": work(4)}, seed=5)
    (out / "grading.json").unlink()
    if damage is not None:
        (out / "grading.json").write_bytes(damage)
    with pytest.raises(LabkitError, match="writes it again"):
        load_results(out)
    assert (grade(out), counted(out), load_seed(out)) == (0, scores, 5)


def without_each_key(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value[:1]):
        if isinstance(value, dict):
            yield {other: kept for other, kept in value.items() if other != key}
        for changed in without_each_key(inner) if isinstance(inner, dict | list) else ():
            yield value | {key: changed} if isinstance(value, dict) else [changed, *value[1:]]


def test_a_result_that_lacks_a_key_is_right_or_graded_again(hand_in, tmp_path):
    out = tmp_path / "out"
    scores = hand_in("class", {"ann_LATE_1_2_a.ipynb": work(3)})
    (path,) = out.glob("results/*.json")
    for damaged in without_each_key(json.loads(path.read_bytes())):
        write(path.parent, {path.name: damaged})
        (score,) = score_folder(out)
        assert (score.result.learner.key, score.late, score.points) in [("canvas:1", True, 3), ("canvas:1", True, None)]
        grade(out)
        assert counted(out) == scores


def test_conflicted_copies_change_nothing(hand_in, tmp_path):
    out = tmp_path / "out"
    hand_in("class", {"ann.ipynb": work(4), "bo.ipynb": work(1)})
    before = rows(out / "grades.csv")
    for path in list(out.rglob("*.json")):
        shutil.copy(path, path.with_stem(f"{path.stem} (conflicted copy)"))
    assert (grade(out), rows(out / "grades.csv")) == (0, before)


def test_a_lost_copy_is_named_and_comes_back_with_its_file(hand_in, tmp_path):
    out = tmp_path / "out"
    scores = hand_in("class", {"ann.ipynb": work(4)})
    handed_in_path(out, *load_results(out)).write_bytes(b"")
    with pytest.raises(LabkitError, match=r"class/ann\.ipynb, is missing or damaged"):
        grade(out)
    assert hand_in("class", {}) == scores


def test_a_grading_folder_among_the_submissions_is_not_taken_for_one(tmp_path):
    folder = write(tmp_path / "class", {"ann.ipynb": work(4), "out/course.toml": ""})
    grade(folder / "out", folder)
    (folder / "out/grading.json").unlink()
    grade(folder / "out", folder)
    assert [each.file for each in load_results(folder / "out")] == ["ann.ipynb"]


def test_a_path_given_by_mistake_can_be_taken_back(hand_in, tmp_path):
    scores = hand_in("class", {"ann.ipynb": work(4)})
    hand_in("wrong", {"bo.ipynb": work(4)})
    next(tmp_path.glob("out/kept/wrong-*.json")).unlink()
    grade(tmp_path / "out")
    assert counted(tmp_path / "out") == scores


MARK = """
from labkit.review import open_review
review = open_review("out")
for answer in review.answers("2.1"):
    review.mark(answer, answer.rubric[:2], "Nearly.")
review.override(review.work("bo")[-1], 1, "Shown in class.")
review.reports.wait()
"""


@confined
def test_a_folder_of_the_released_labkit_opens_whole_and_is_graded_on(tmp_path):
    out = tmp_path / "out"
    blank = notebook("import labkit; lab = labkit.open_unit(2)")
    files = {
        "ann_LATE_1_2_a.ipynb": solution(),
        "bo/anything.ipynb": blank,
        "cy/one.ipynb": blank,
        "cy/two.ipynb": solution(),
        "di.pdf": "%PDF",
    }
    write(tmp_path / "class", files)
    released.python("-m", "labkit", "grade", "class", "--out", "out", "--jobs", 1, cwd=tmp_path)
    released.python("-c", MARK, cwd=tmp_path)
    before = [rows(out / report) for report in ("grades.csv", "steps.csv")]
    assert [row["score"] for row in before[0]] == ["19", "1", "0", "19", "0"]
    write_reports(out)
    assert [rows(out / report) for report in ("grades.csv", "steps.csv")] == before

    # A blank file under the same name is another file, and displaces nothing.
    write(tmp_path, {"blank.zip": zipped({"ann_LATE_1_2_a.ipynb": blank})})
    said = run("grade", tmp_path / "blank.zip", "--out", out, "--seed", 7)
    assert "Still on an earlier seed, since the folder has no copy: 4 files" in said
    assert counted(out) == {("ann", 2): 19, ("bo", 2): 1, ("cy", 2): 19}

    assert "earlier" not in run("grade", tmp_path / "class", "--out", out)
    assert counted(out) == {("ann", 2): 19, ("bo", 2): 1, ("one", 2): 0, ("two", 2): 19}
    assert len(load_results(out)) == len(files) + 1
