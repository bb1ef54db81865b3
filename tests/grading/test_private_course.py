"""Grading by an instructor's own course, whose key no submission may reach."""

import shutil

import pytest

from labkit.course import load_course
from labkit.grading import batch
from labkit.grading.gradebook.scores import score_folder
from labkit.grading.sandbox import guards
from labkit.grading.sandbox.limits import Limits
from labkit.grading.workers.cluster import Cluster
from tests.grading import private_course
from tests.grading.handing_in import confined, grades, results, rows, run, write
from tests.grading.private_course import LOOK, NAME, edit, work
from tests.review.classes import reviewing

pytestmark = confined

BOOK = "Student,ID,SIS Login ID,Unit 1 (5)\nPoints Possible,,,25\nAnn,1,ann,\nBo,2,bo,\n"
WRONG = {">= 3": ">= 0", '"marker-" + "answer"': '"a guess"', "return trips": "return trips.with_columns(minutes=-1)"}


def export(folder, **options):
    arguments = "--canvas", write(folder, {"book.csv": BOOK}) / "book.csv", "--column", "Unit 1"
    return run("export", folder / "grades", *arguments, "--out", folder / "up.csv", **options)


def exported(folder):
    export(folder)
    return {row["Student"]: row["Unit 1 (5)"] for row in rows(folder / "up.csv") if row["ID"]}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    """A course, and its class graded. Bo is wrong and late, and Cy looks around, in a cell and in a drill."""
    folder = tmp_path_factory.mktemp("private")
    course = private_course.make(folder / "course")
    edit(course / "course.toml", '"bikes"', '"bikes"\npoints."1.1" = 16\nlate.penalty_percent = 50')
    look = f"look('../../..', '../../../course', '../../../judge', '../../../..', {str(course)!r})"
    looks = {
        "import polars as pl": LOOK,
        "trips.head(3)": look,
        private_course.SECRET: '""]}), to="password")',
        "return trips": look,
    }
    files = {"ann.ipynb": work(course), "bo_LATE_2_70001_a.ipynb": work(course, WRONG), "cy.ipynb": work(course, looks)}
    run("grade", write(folder / "class", files), "--course", course, "--out", folder / "grades")
    return folder


@pytest.fixture
def copy(graded, tmp_path):
    """The same, to be changed."""
    shutil.copytree(graded, tmp_path, dirs_exist_ok=True)
    edit(tmp_path / "grades" / "grading.json", str(graded), str(tmp_path))
    return tmp_path


def test_right_work_passes_tables_drills_and_hidden_steps(graded):
    ann = grades(graded / "grades")["ann"]
    assert (ann["score"], ann["pending"], ann["note"]) == ("21", "4", "")


def test_a_notebook_finds_only_its_feeds_and_a_drill_only_itself(graded):
    cy = results(graded / "grades")["cy"]
    assert [error.message for error in cy.errors] == ["found feed."]
    assert "found drill feed." in cy.steps[2].verdict.seen


def test_feedback_has_the_learners_own_rows_and_no_right_value(graded):
    verdicts = {step.number: step.verdict for step in results(graded / "grades")["bo"].steps}
    assert verdicts["1.1"].cause
    assert verdicts["1.3"].rows == [{"id": "1", "your word": "a guess"}]
    assert [list(row) for row in verdicts["1.4"].rows] == [["trip_id", "your minutes"]] * 3
    out = graded / "grades"
    written = [out / "steps.csv", *out.glob("feedback/*"), *out.glob("notebooks/bo*"), *out.glob("results/*")]
    assert [path.name for path in written if b"marker-answer" in path.read_bytes()] == []


def grade_on_a_cluster(out, course):
    """The course is out of the way from the moment that its solutions have run, as it is on another machine."""
    distributed = pytest.importorskip("distributed")

    def without_the_course(tasks):
        away = course.rename(course.with_name("away"))
        graded = list(cluster.grade(tasks))
        away.rename(course)
        return graded

    grading = batch.Batch(out, [], course=load_course(course), seed=None, limits=Limits())
    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp"}
    with (
        distributed.LocalCluster(**options, dashboard_address=None) as local,
        Cluster(local.scheduler_address) as cluster,
    ):
        assert len(list(grading.run(without_the_course))) == 3


def test_a_mended_unit_is_graded_again_and_keeps_its_marks(copy):
    out = copy / "grades"
    review = reviewing(out)
    for answer in review.answers("1.2"):
        review.mark(answer, answer.rubric[:1])
    assert exported(copy) == {"Ann": "23.00", "Bo": "1.00"}  # the course's own penalty takes half of Bo's 2 points

    unit = copy / "course" / f"{NAME}.toml"
    shutil.copy(unit.with_suffix(".ipynb"), unit.with_name("02-next.ipynb"))
    unit.with_name("02-next.toml").write_text(unit.read_text(encoding="utf-8").replace('"1.', '"2.'), encoding="utf-8")
    assert "for 0 files; 3 unchanged" in run("grade", "--out", out)

    edit(unit.with_suffix(".ipynb"), ">= 3", ">= 0")
    edit(unit, "points = 4", "points = 2")
    added = (
        '[[step]]\nnumber = "1.5"\ntitle = "Built"\npoints = 2\ndataset = "password"\nkey = ["id"]\nproves = "build"'
    )
    edit(unit, '[[step]]\nnumber = "1.2"', f'{added}\n[[step]]\nnumber = "1.2"')
    assert "has changed since" in export(copy, expect=2)
    grade_on_a_cluster(out, copy / "course")
    assert exported(copy) == {"Ann": "8.00", "Bo": "9.50"}


def test_reviewers_need_no_course_but_grading_does(copy, monkeypatch):
    (copy / "course").rename(copy / "moved")
    monkeypatch.setattr("labkit.cli.jupyterlab.open_in_jupyterlab", lambda *arguments: None)
    write(copy / "grades", {"course.toml": 'points."1.3" = 5'})
    run("review", copy / "grades")
    assert (copy / "grades" / "review.ipynb").exists()
    assert [(each.max_points, each.penalty_percent) for each in score_folder(copy / "grades")][:2] == [
        (27, 0),
        (27, 50),
    ]
    assert "no longer at" in run("grade", "--out", copy / "grades", expect=2)
    assert "3 unchanged" in run("grade", "--out", copy / "grades", "--course", copy / "moved")


def test_grading_refuses_what_would_give_the_key_away_or_give_all_zero(graded, tmp_path, monkeypatch):
    def refusal(*arguments):
        said = run("grade", *arguments, "--out", tmp_path / "out", expect=2)
        assert not (tmp_path / "out").exists()
        return said

    course = graded / "course"
    assert "from the course 'bikes'" in refusal(graded / "class")
    assert "among the submissions" in refusal(graded, "--course", course)
    assert "answers for seed 2" in refusal(graded / "class", "--course", course, "--seed", 2)
    monkeypatch.setattr(guards, "readable", lambda: [course / "solutions"])
    assert "could read" in refusal(graded / "class", "--course", course)
