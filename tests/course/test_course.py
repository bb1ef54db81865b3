"""A course is a value: the engine loads, releases, opens and judges one that it has never met."""

import os
import pickle
import shutil
import subprocess
import sys

import pytest

import labkit
from labkit import LabkitError
from labkit.course import attempts, checklist, digests, load_course, notebooks, policy
from labkit.course.authoring.release import release
from labkit.course.install import install
from tests.course import bikes
from tests.course.taking import code_cells, run_cells, take
from tests.grading import handing_in
from tests.grading.handing_in import write


@pytest.fixture
def course(tmp_path, monkeypatch):
    folder = bikes.make(tmp_path / "my course")
    monkeypatch.setenv("LABKIT_COURSE", str(folder))
    monkeypatch.chdir(tmp_path)
    return load_course()


def statuses(verdicts):
    return [verdict.status for verdict in verdicts.values()]


def python(code, **environment):
    run = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_a_course_in_a_folder_is_released_installed_and_taken(course, tmp_path):
    release(course)
    assert install(tmp_path / "workbook", course) == [f"Added {bikes.NOTEBOOK}", "Added data/trips.csv"]
    copy = tmp_path / "workbook" / course.first_page
    assert notebooks.stamp_of(notebooks.read(copy)["metadata"]) == notebooks.Stamp("bikes", unit=2, version=1)
    assert (
        (tmp_path / "workbook/data/trips.csv").read_bytes()
        == course.data(1)["trips.csv"]
        != course.data(2)["trips.csv"]
    )
    assert statuses(take(2, cells=code_cells(copy))) == ["not started"] * 2
    assert statuses(take(2)) == ["passed"] * 2
    assert statuses(take(2, {"trips.group_by": "trips.tail(-1).group_by"})) == ["failed"] * 2
    assert bikes.NOTEBOOK in repr(labkit.course_map())


def test_its_cards_show_its_own_hints_and_solutions(course):
    _, _, buttons, help, _ = labkit.open_unit(2).step("2.1").widget.children
    for button in buttons.children:
        button.click()
    assert "Group." in help.value
    assert "trips.group_by" in help.value


def test_the_grader_grades_it(course, tmp_path):
    release(course)
    files = {"ann.ipynb": course.solutions / bikes.NOTEBOOK, "bo.ipynb": course.notebooks / bikes.NOTEBOOK}
    write(tmp_path / "class", {name: path.read_bytes() for name, path in files.items()})
    handing_in.labkit("grade", "class", "--out", "grades")
    assert [row["score"] for row in handing_in.grades(tmp_path / "grades").values()] == ["10", "0"]


def test_only_the_unit_that_is_asked_for_is_imported(course):
    code = "import labkit, sys; labkit.open_unit(2).verdicts(); print(*sys.modules)"
    assert "supply_chain" not in python(code)
    built_in = python(code, LABKIT_COURSE="")
    assert "unit02_backbone" in built_in
    assert "unit05" not in built_in


def test_a_course_travels_to_another_process(course):
    code = f"import pickle; course = pickle.loads({pickle.dumps(course)!r}); print(course.unit(2).title, course.digest)"
    assert python(code, LABKIT_COURSE="") == f"Count the trips {course.digest}\n"


def test_units_of_one_number_in_two_courses_are_kept_apart(course, tmp_path, monkeypatch):
    monkeypatch.setenv("LABKIT_HOME", str(tmp_path / "home"))
    run_cells([bikes.OPENING, notebooks.solved(bikes.EXERCISE)], names := {})
    monkeypatch.delenv("LABKIT_COURSE")
    other = labkit.open_unit(2)
    other.deploy(other.read("raw/orders"), to="trusted_supply_chain")
    other.step("2.3")
    assert "10 of 10 points" in repr(names["lab"].summary())
    assert checklist.load(tmp_path, "bikes") == {"2.1": "passed", "2.2": "passed"}
    assert checklist.load(tmp_path, "supply-chain") == {"2.3": "failed"}
    [ours], [theirs] = (attempts.opened(tmp_path / "home", each.unit(2)) for each in (course, load_course()))
    assert ours != theirs


def test_points_are_checked_against_the_course_and_may_stand_in_its_manifest(tmp_path):
    course = load_course(bikes.make(tmp_path, **{"course.toml": bikes.MANIFEST + '[points]\n"2.1" = 1'}))
    assert policy.load(tmp_path, course).points == {"2.1": 1}
    with pytest.raises(LabkitError, match=r"Its steps are: 2\.1, 2\.2\.$"):
        policy.load(write(tmp_path / "grades", {"course.toml": '[points]\n"2.5" = 1'}), course)


def test_an_installed_package_is_a_course_too(tmp_path, monkeypatch):
    bikes.make(tmp_path / "city_bikes", **{"__init__.py": ""})
    monkeypatch.syspath_prepend(tmp_path)
    assert load_course("city_bikes").location == "city_bikes"
    assert load_course("city_bikes").unit(2).course == "bikes"
    monkeypatch.chdir(tmp_path)
    assert load_course("city_bikes").location == str(tmp_path / "city_bikes")


@pytest.mark.parametrize(
    ("name", "content", "matters"),
    [
        ("trips.py", bikes.UNIT + "# mended", True),
        ("helpers/more.py", "", True),
        ("data/docks.xlsx", "new", True),
        ("course.toml", bikes.MANIFEST.replace("City", "Town"), True),
        ("course.toml", bikes.MANIFEST + "[late]\npenalty_percent = 10", False),
        ("trips.py", bikes.UNIT.replace("\n", "\r\n"), False),
        ("trips.py.orig", "<<<<<<<", False),
        (".ipynb_checkpoints/trips-checkpoint.py", "", False),
        ("README.md", "", False),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_the_digest_follows_the_courses_files_that_can_change_a_verdict(course, tmp_path, name, content, matters):
    edited = load_course(bikes.make(tmp_path / "edited", **{name: content}))
    assert (edited.digest != course.digest) is matters


def test_the_digest_follows_the_engine_but_not_what_only_shows_verdicts(course, tmp_path, monkeypatch):
    engine = shutil.copytree(digests.ENGINE, tmp_path / "labkit", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(digests, "ENGINE", engine)

    def matters(folder):
        before = digests.digest_of(course.folder, course.manifest)
        (engine / folder / "added.py").touch()
        return digests.digest_of(course.folder, course.manifest) != before

    assert all(map(matters, [".", "api", "checks", "course", "grading/run", "workspace/builds"]))
    assert not any(map(matters, ["cli", "grading/gradebook", "review", "supply_chain", "widgets"]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name = "bikes"', "", "needs a name"),
        ('"bikes"', '"../bikes"', "`name` must be"),
        ('"bikes"', "bikes", "`name = bikes` is not valid TOML"),
        ("project", "projekt", "`projekt` is not a setting"),
        ('"City Bikes"', '"City/Bikes"', "`project` must be"),
        ("project = ", "workbook = ", "a list of folders"),
        ('2 = "trips"', "", "has no unit"),
        ('2 = "trips"', 'two = "trips"', "a number from 1 to 99"),
        ('"trips"', '"trips.py"', "names trips.py, which is not beside it"),
        ('"trips"', '"rides"', "names rides, which is not beside it"),
        ('"trips"', '"feeds"', "must define `UNIT`"),
        ('2 = "trips"', '3 = "trips"', "is no Unit.number=3"),
        ("feeds:files", "feeds:file", "must define `file`"),
    ],
)
def test_a_mistake_in_the_manifest_is_named(tmp_path, old, new, message):
    with pytest.raises(LabkitError, match=message):
        load_course(bikes.make(tmp_path, **{"course.toml": bikes.MANIFEST.replace(old, new)})).import_all()


@pytest.mark.parametrize("location", ["nowhere", "no.such.package", "./no.where", "json", "."])
def test_a_place_with_no_course_is_named(location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LabkitError, match="There is no course at"):
        load_course(location)
