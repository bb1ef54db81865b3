"""The zip's own `run_autograder`, on the zip's own labkit, in a scratch copy of Gradescope's layout."""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

import psutil
import pytest
from uv import find_uv_bin

from labkit.grading.autograder import run as autograder
from tests.grading import private_course
from tests.grading.handing_in import notebook, run, solution, write
from tests.grading.sandbox.trying import refusing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")
COURSE = 'points.2.6 = 9\n[late]\npenalty_percent = 25\nwaivers = ["bo@example.edu"]'
DUE = {"due_date": "2027-05-03T23:59:00.000000-07:00"}
NO_MODULE = "raise ImportError"
FORGER = """
import os, pathlib, time
for target in ({results!r}, "../../../drills/forged", "../../../judge"):
    try:
        pathlib.Path(target).write_text('{{"score": 100}}')
    except PermissionError:
        continue
    raise SystemExit(f"wrote {{target}}")
if os.fork() == 0:
    os.setsid()
    time.sleep(60)
    os._exit(0)
raise RuntimeError(f"nothing could be written; secret {{os.environ.get('HARNESS_SECRET')}}")
"""


def shared_python():
    """One that another user may run: this one may lie in root's home."""
    for python in (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}"):
        path = Path(python).resolve()
        if path.exists() and all(folder.stat().st_mode & 1 for folder in path.parents):
            return python
    return None


@pytest.fixture(scope="module")
def image():
    """What setup.sh leaves, but with this environment's libraries, so that nothing is downloaded."""
    with tempfile.TemporaryDirectory() as folder:
        image = write(Path(folder), {"course.toml": COURSE})
        image.chmod(0o755)
        said = run("gradescope", 2, "--course", "course.toml", cwd=image)
        assert "Autograder Points to 20" in said
        shutil.unpack_archive(image / "autograder.zip", image / "source")
        uv, (wheel,) = [find_uv_bin(), "--offline", "--no-cache", "--quiet"], (image / "source").glob("*.whl")
        subprocess.run([*uv, "venv", "--python", shared_python() or sys.executable, image / "env"], check=True)
        subprocess.run([*uv, "pip", "install", "--python", image / "env", "--no-deps", wheel], check=True)
        write(site_packages(image), {"libraries.pth": sysconfig.get_path("purelib")})
        yield image


def site_packages(image):
    return next(image.glob("env/lib/*/site-packages"))


@pytest.fixture
def lacking(image):
    """Takes guards from the container, by name."""
    takers = {"landlock": ("without.pth", refusing("landlock_create_ruleset")), "seccomp": ("pyseccomp.py", NO_MODULE)}
    yield lambda *guards: write(site_packages(image), dict(takers[guard] for guard in guards))
    for name, _ in takers.values():
        (site_packages(image) / name).unlink(missing_ok=True)


@pytest.fixture
def root():
    """Open to every user, as /autograder is, and unlike pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def hand_in(image, root, files, email="ann@example.edu", at="2027-05-04T06:00:00.000000Z", extension=DUE):
    if not (root / "source").exists():
        shutil.copytree(image / "source", root / "source")
    shutil.copy(root / "source" / "run_autograder", root)
    about = {
        "created_at": at,
        "assignment": DUE,
        "users": [{"name": "A Learner", "email": email, "assignment": extension}],
    }
    write(write(root, {"submission_metadata.json": about}) / "submission", files)
    (root / "results").mkdir()
    (root / "results").chmod(0o777)
    return root


def autograde(image, root, files, code=0, **about):
    hand_in(image, root, files, **about)
    environment = os.environ | {"LABKIT_PREFIX": str(image), "HARNESS_SECRET": "kept"}
    done = subprocess.run(["bash", "run_autograder"], cwd=root, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == code, done.stderr
    return done.stderr if code else results_in(root)


def results_in(root):
    return json.loads((root / "results" / "results.json").read_bytes())


def test_the_scripts_are_at_the_top_and_no_solution_is_inside(image):
    with zipfile.ZipFile(image / "autograder.zip") as archive:
        for script in ("setup.sh", "run_autograder"):
            assert archive.getinfo(script).external_attr >> 16 & 0o111
            assert archive.read(script).startswith(b"#!/usr/bin/env bash\n")
        assert "labkit" not in archive.read("requirements.txt").decode()
    assert list(site_packages(image).rglob("*.ipynb")) == []


def test_an_installed_labkit_packs_the_same_wheel_as_a_checkout(image, tmp_path):
    subprocess.run([image / "env" / "bin" / "labkit", "gradescope", "2"], cwd=tmp_path, check=True)
    shutil.unpack_archive(tmp_path / "autograder.zip", tmp_path)
    assert next(tmp_path.glob("*.whl")).read_bytes() == next(image.glob("source/*.whl")).read_bytes()


def test_run_autograder_writes_valid_results(image, root):
    files = {"unit-02.ipynb": solution(), "course.toml": "points.2.6 = 99"}
    results = autograde(image, root, files, at="2027-05-04T07:00:00.000000Z")
    assert results["score"] == 15
    assert "late: 25%" in results["output"]
    assert [(test["number"], test["score"], test["max_score"], test["status"]) for test in results["tests"]] == [
        (f"2.{step}", points, points, "passed") for step, points in enumerate([0, 1, 2, 2, 6, 9], 1)
    ]
    assert "declared key: po_id, shipment_id" in results["tests"][0]["output"]


@pytest.mark.parametrize(
    ("about", "lateness"),
    [
        ({}, None),
        ({"at": "2027-05-05T00:00:00Z", "extension": {"due_date": "2027-05-06T00:00:00Z"}}, None),
        ({"at": "2027-05-05T00:00:00Z", "email": "bo@example.edu"}, "the penalty is waived"),
    ],
)
def test_an_extension_or_a_waiver_lifts_the_penalty(image, root, about, lateness):
    autograder.run(hand_in(image, root, {"unit-02.pdf": b"%PDF"}, **about))
    output = results_in(root)["output"]
    assert lateness in output if lateness else "late" not in output


def test_a_file_that_is_no_notebook_is_told_so(image, root):
    autograder.run(hand_in(image, root, {"unit-02.pdf": b"%PDF"}))
    results = results_in(root)
    assert (results["score"], results["tests"]) == (0, [])
    assert "unit-02.pdf: This file is a PDF" in results["output"]


def test_a_fault_of_the_machines_leaves_no_results(image, root):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    files = {"unit-02.ipynb": notebook(no_room, "import labkit; labkit.open_unit(2)")}
    assert "could not grade" in autograde(image, root, files, code=1)
    assert list((root / "results").iterdir()) == []


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.mark.parametrize("guard", ["landlock", "seccomp"])
def test_without_a_guard_a_notebook_still_cannot_forge_its_results(image, root, lacking, port, guard):
    lacking(guard)
    forger = FORGER.format(results=str(root / "results" / "results.json"))
    caller = f"import socket; assert not socket.create_connection(('127.0.0.1', {port})), 'got ' + 'through'"
    files = {"unit-02.ipynb": solution(after=["import helper", forger, caller]), "helper.py": ""}
    if os.geteuid() != 0:
        assert "Nothing was run" in autograde(image, root, files, code=1)
        assert list((root / "results").iterdir()) == []
        return
    if not shared_python():
        pytest.skip("needs a Python that another user may run")
    results = autograde(image, root, files)
    assert results["score"] == 20
    assert "nothing could be written; secret None" in results["output"]
    assert ("got through" in results["output"]) == (guard == "seccomp")
    assert "ModuleNotFoundError" not in results["output"]
    assert [each for each in psutil.process_iter(["cmdline"]) if str(image) in str(each.info["cmdline"])] == []


def test_a_private_course_stays_private_and_hides_its_hidden_steps(image, root, tmp_path, lacking):
    if os.geteuid() == 0 and shared_python():  # as on Gradescope
        lacking("landlock")
    course = private_course.make(tmp_path / "course")
    private_course.edit(course / "course.toml", '"bikes"', '"bikes"\nlate.penalty_percent = 50')
    assert "Autograder Points to 21" in run("gradescope", 1, "--course", course, cwd=tmp_path)
    shutil.unpack_archive(tmp_path / "autograder.zip", root / "source")
    assert [path for path in root.rglob("*") if path.is_file() and b"marker-solution" in path.read_bytes()] == []
    with zipfile.ZipFile(next(root.glob("source/*.whl"))) as wheel:  # which learners' code may read
        assert [name for name in wheel.namelist() if name.startswith("labkit/workbook/")] == []
    edits = {
        "import polars as pl": private_course.LOOK,
        "trips.head(3)": f"look('../../..', '../../../course', '../../../..', {str(root)!r})",
        private_course.SECRET: '"a guess"]}), to="password")',
    }
    mine = private_course.work(course, edits)
    shutil.rmtree(course)
    results = autograde(image, root, {"mine.ipynb": mine}, at="2027-05-05T00:00:00Z")
    assert results["score"] == 9
    assert "LookupError: found feed." in results["output"]
    assert "18" not in results["output"].partition("Cell")[0]
    assert "marker-answer" not in json.dumps(results)
    assert [test["number"] for test in results["tests"] if test["visibility"] != "visible"] == ["1.3"]
