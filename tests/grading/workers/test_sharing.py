"""What a worker does once for the whole class changes no learner's result."""

import os

import pytest

from tests.grading.handing_in import IS_LINUX, confined, labkit, notebook, results, write

pytestmark = confined

COUNTING = """
import os
import polars as pl
from labkit.checks.verdict import passed
from labkit.course.unit import Step, Unit

held = []

def check(client, attempt):
    if attempt.declared.get("size") == "large":
        held.append(b"x" * 300_000_000)
    return passed(f"{os.getpid()} {client.table('made')['by'].to_list()}")

UNIT = Unit(
    number=1, title="Count", summary="", minutes=1, version=1,
    steps=(Step("1.1", "Open it", 7, check, hints=()),),
    handout=lambda scenario: {},
    prepare=lambda workspace, scenario: workspace.write("made", pl.DataFrame({"by": [os.getpid()]})),
)
"""
OPEN = "import labkit, os, pathlib; lab = labkit.open_unit(1)"
SPOIL = """
lab.workspace.write("made", lab.read("made"), "APPEND")
for path in pathlib.Path(os.environ["LABKIT_START"]).rglob("*"):
    if path.is_file():
        path.write_text("spoilt")
"""
MAGICS = ("kept = 1\n%store kept", "%cd ..", "%cd -", "%cd", "assert os.getcwd() == os.environ['HOME']")
CORES = "raise ValueError(os.sched_getaffinity(0))"


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharing")
    course = write(
        folder / "bikes", {"course.toml": 'name = "bikes"\n[units]\n1 = "counting"', "counting.py": COUNTING}
    )
    work = {"a": [SPOIL], "b": MAGICS, "c": ["lab.declare(size='large')"], "d": [CORES]}
    write(folder / "class", {f"{name}.ipynb": notebook(OPEN, *cells, unit=None) for name, cells in work.items()})
    environment = os.environ | {"LABKIT_COURSE": str(course)}
    labkit("grade", folder / "class", "--out", folder / "out", "--jobs", 1, env=environment)
    return results(folder / "out")


def seen(graded, learner):
    judge, _, makers = graded[learner].steps[0].verdict.seen.partition(" ")
    return judge, makers


def test_one_judge_serves_the_class_until_a_submission_makes_it_grow(graded):
    a, b, c, d = (seen(graded, learner)[0] for learner in "abcd")
    assert a == b == c != d


def test_the_starting_state_is_made_once_and_no_learner_can_change_the_next_ones(graded):
    judge = seen(graded, "a")[0]
    assert [seen(graded, learner)[1] for learner in "abcd"] == [f"[{judge}, {judge}]", *[f"[{judge}]"] * 3]


def test_a_shell_that_was_made_beforehand_has_the_learners_home(graded):
    assert [graded[learner].errors for learner in "abc"] == [[]] * 3


@pytest.mark.skipif(not IS_LINUX or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores")
def test_workers_keep_to_a_core_each_only_when_they_fill_the_machine(graded, tmp_path):
    assert graded["d"].errors[0].message == str(os.sched_getaffinity(0))
    two = sorted(os.sched_getaffinity(0))[:2]
    write(tmp_path / "class", {f"{name}.ipynb": notebook(f"import os  # {name}", CORES) for name in "ab"})
    labkit("grade", tmp_path / "class", "--out", tmp_path / "out", first=f"import os; os.sched_setaffinity(0, {two})")
    seen = {result.errors[0].message for result in results(tmp_path / "out").values()}
    assert seen == {str({core}) for core in two}
