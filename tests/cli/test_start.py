from pathlib import Path
from unittest import mock

import pytest
from typer.testing import CliRunner

from labkit import LabkitError
from labkit.cli import commands
from labkit.course import load_course


def start(*arguments):
    """The folder that `labkit start` opens, and the options that JupyterLab is given."""
    with mock.patch("labkit.cli.jupyterlab.open_in_jupyterlab") as opened:
        CliRunner().invoke(commands, ["start", *arguments], catch_exceptions=False)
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
    with pytest.raises(LabkitError, match="not my and course"):
        start("my", "course")
    assert not list(Path.cwd().iterdir())


def test_an_instructors_course_and_its_handout_open_where_they_are(tmp_path, monkeypatch):
    for line in ("new bikes", "release bikes --out handout"):
        CliRunner().invoke(commands, line.split(), catch_exceptions=False)
    before = set(tmp_path.rglob("*.ipynb"))
    assert start("bikes")[0] == tmp_path / "bikes" / "solutions"
    assert start("handout")[0] == tmp_path / "handout"
    with pytest.raises(LabkitError, match="labkit release"):
        CliRunner().invoke(commands, ["init", "bikes"], catch_exceptions=False)
    monkeypatch.chdir("handout")
    assert start()[0] == tmp_path / "handout"
    assert set(tmp_path.rglob("*.ipynb")) == before
    assert start("../mine")[0] == tmp_path / "mine"
    assert load_course(near=tmp_path / "mine").name == load_course().name != "supply-chain"
