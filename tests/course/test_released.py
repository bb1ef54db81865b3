"""What the released labkit left in a learner's folder names no course. It is the built-in course's, and goes on."""

import shutil

import pytest

import labkit
from labkit.course import attempts, checklist, load_course, notebooks
from labkit.course.install import install
from labkit.course.judging import judge_unit
from tests import released
from tests.course.taking import unfinished

COURSE = load_course()
UNIT = COURSE.unit(2)
TAKE_THE_UNIT = """
import json, os, sys
os.environ.update(LABKIT_HOME="home", MPLBACKEND="agg")
display = print
for cell in json.load(open(sys.argv[1], encoding='utf-8'))["cells"]:
    if cell["cell_type"] == "code" and "plt." not in (source := "".join(cell["source"])):
        exec(source)
"""


@pytest.fixture(scope="module")
def left_behind(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    released.python("-m", "labkit", "init", ".", cwd=folder)
    released.python("-c", TAKE_THE_UNIT, released.checkout() / "notebooks/solutions" / UNIT.notebook, cwd=folder)
    return folder


@pytest.fixture
def folder(left_behind, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(left_behind, tmp_path, dirs_exist_ok=True))
    return tmp_path


def test_an_attempt_is_judged_whole_and_the_next_follows_it(folder, monkeypatch):
    [attempt] = attempts.opened(folder / "home", UNIT)
    assert unfinished(judge_unit(UNIT, attempt, folder / "drills", seed=1)) == {}
    monkeypatch.setenv("LABKIT_HOME", "home")
    labkit.open_unit(2)
    assert attempts.opened(folder / "home", UNIT) == [attempt, attempt.with_name("attempt-000002")]


def test_the_checklist_keeps_every_step_when_it_is_next_written(folder):
    before = checklist.load(folder, COURSE.name)
    assert before.keys() == {step.number for step in UNIT.steps}
    assert checklist.load(folder, "bikes") == {}
    lab = labkit.open_unit(2)
    lab.deploy(lab.read("raw/orders"), to="trusted_supply_chain")
    lab.step("2.3")
    assert checklist.load(folder, COURSE.name) == before | {"2.3": "failed"} != before


def test_init_knows_which_notebooks_are_untouched_and_whose_they_are(folder):
    stamp = notebooks.stamp_of(notebooks.read(folder / UNIT.notebook)["metadata"])
    assert (stamp.course, stamp.unit) == (COURSE.name, 2)
    edited = COURSE.unit(3).notebook
    (folder / edited).write_bytes(b"mine")
    report = install(folder, COURSE)
    assert f"Refreshed {UNIT.notebook}" in report
    assert [line.partition(";")[0] for line in report if "Kept" in line] == [f"Kept your {edited}"]
    assert (folder / edited).read_bytes() == b"mine"
