from pathlib import Path
from unittest import mock

import pytest

from labkit.course import load_course
from tests.grading import private_course
from tests.grading.handing_in import run, write


def start(*arguments):
    """The folder that `labkit start` opens, and the options that JupyterLab is given."""
    with mock.patch("labkit.cli.jupyterlab.open_in_jupyterlab") as opened:
        run("start", *arguments)
    folder, _, options = opened.call_args.args
    return folder.resolve(), options


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("--no-browser --port 8899 mine", "mine"),
        ("--port 8899 --no-browser mine", "mine"),
        ("--port=8899 mine -y", "mine"),
        ("mine --port 8899", "mine"),
        ("--port 8899", "workbook"),
    ],
)
def test_the_folder_may_stand_anywhere_among_the_options(tmp_path, line, folder):
    assert start(*line.split()) == (tmp_path / folder, [word for word in line.split() if word != folder])


@pytest.mark.parametrize("inside", ["mine", "mine/data"])
@pytest.mark.parametrize("named", [[], ["mine"]])
def test_inside_a_workbook_it_opens_that_one(tmp_path, monkeypatch, inside, named):
    start("mine")
    before = set(tmp_path.rglob("*"))
    monkeypatch.chdir(inside)
    assert start(*named) == (tmp_path / "mine", [])
    assert set(tmp_path.rglob("*")) == before


def test_two_folders_are_refused():
    assert "not my and course" in run("start", "my", "course", expect=2)
    assert not list(Path.cwd().iterdir())


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder with a private course and its handout."""
    folder = tmp_path_factory.mktemp("released")
    run("release", private_course.make(folder / "bikes"), "--out", folder / "handout")
    return folder


def test_an_instructors_course_and_its_handout_open_where_they_are(released, tmp_path, monkeypatch):
    monkeypatch.chdir(released)
    before = set(released.rglob("*.ipynb"))
    assert start("bikes")[0] == released / "bikes" / "solutions"
    assert start("handout")[0] == released / "handout"
    assert "labkit release" in run("init", "bikes", expect=2)
    monkeypatch.chdir("handout")
    assert start()[0] == released / "handout"
    assert set(released.rglob("*.ipynb")) == before
    assert start(tmp_path / "mine")[0] == tmp_path / "mine"
    assert load_course(near=tmp_path / "mine").name == load_course().name != "supply-chain"


def test_a_handout_checks_work_but_for_hidden_steps_and_does_not_grade(released):
    mine = private_course.work(released / "bikes", {'"marker-" + "answer"': '"a guess"'})
    handout = write(released / "handout", {"mine.ipynb": mine})
    said = run("check", handout / "mine.ipynb")
    assert "1.3 hidden" in said
    assert "16 of 20 points" in said
    assert said.splitlines()[-1] == "Ready to hand in. Hidden steps are judged only after you hand in: 1.3, 1.4."
    assert "is a handout" in run("grade", handout / "mine.ipynb", "--course", handout, "--out", "out", expect=2)
