"""The grader on a course in a folder, which confined code cannot read."""

import pytest

from tests.grading.handing_in import IS_LINUX, confined, grades, notebook, results, run, write

MANIFEST = 'name = "bikes"\ndata = "rides:files"\n[units]\n1 = "counting"'
RIDES = "def files(scenario): return {'stations.txt': b'Quay'}"
COUNTING = """
import polars as pl
from labkit.checks.verdict import failed, passed
from labkit.course.unit import Step, Unit

def check(client, attempt):
    return passed("Right.") if client.table("copy").equals(client.table("raw/trips")) else failed("Wrong.")

UNIT = Unit(
    number=1, title="Count", summary="", minutes=1, version=1,
    steps=(Step("1.1", "Copy the trips", 7, check, hints=()),),
    handout=lambda scenario: {"raw/trips": pl.DataFrame({"trip": [scenario.seed]})},
)
"""
WORK = """
import labkit
lab = labkit.open_unit(1)
lab.deploy(lab.read("raw/trips"), to="copy")
assert open("data/stations.txt").read() == "Quay"
"""


@pytest.fixture
def environment(tmp_path):
    course = write(tmp_path / "bikes", {"course.toml": MANIFEST, "counting.py": COUNTING, "rides.py": RIDES})
    return {"LABKIT_COURSE": str(course)}


@confined
def test_each_stage_has_the_course_and_its_folder_stays_closed(tmp_path, environment):
    peek = f"open({str(tmp_path / 'bikes' / 'counting.py')!r})"
    folder = write(tmp_path / "class", {"ann.ipynb": notebook(WORK, peek, unit=None)})
    run("grade", folder, "--out", tmp_path / "out", "--jobs", 1, env=environment)
    assert grades(tmp_path / "out")["ann"]["score"] == "7"
    result = results(tmp_path / "out")["ann"]
    assert result.course == "bikes"
    assert [(error.cell, error.name) for error in result.errors] == [(2, "PermissionError")] * IS_LINUX


def test_no_autograder_is_built_that_would_lack_its_course(tmp_path, environment):
    assert "comes with labkit" in run("gradescope", 1, cwd=tmp_path, env=environment, expect=2)
    assert not (tmp_path / "autograder.zip").exists()
