"""`labkit init`, and the package as users install it."""

import functools
import os
import subprocess
import sys

import httpx
import pytest

from labkit import LabkitError
from labkit.course import install, load_course
from labkit.disk import read_files
from tests.browser.jupyterlab import TOKEN, running_jupyterlab
from tests.grading import private_course
from tests.grading.handing_in import REPOSITORY, rows, solution, write

COURSE = load_course()


def test_an_upgrade_refreshes_untouched_notebooks_and_keeps_edited_ones(tmp_path):
    shipped, folder = tmp_path / "shipped", tmp_path / "workbook"
    shipped.mkdir()
    (tmp_path / "course.toml").write_bytes(b'name = "tiny"\nnotebooks = "shipped"\nunits = {1 = "one"}')

    def release(version):
        for name in ("untouched", "edited"):
            (shipped / f"{name}.ipynb").write_bytes(version)
        install.install(folder, load_course(tmp_path))
        return {path.name: path.read_bytes() for path in folder.glob("*.ipynb")}

    release(b"1")
    (folder / "edited.ipynb").write_bytes(b"mine")
    assert release(b"1") == {"untouched.ipynb": b"1", "edited.ipynb": b"mine"}
    assert release(b"2") == {"untouched.ipynb": b"2", "edited.ipynb": b"mine", "edited.new.ipynb": b"2"}
    (folder / "edited.new.ipynb").write_bytes(b"mine too")
    (folder / install.RECORD).write_bytes(b"damaged")
    assert (
        release(b"3").items()
        >= {"edited.ipynb": b"mine", "edited.new.ipynb": b"mine too", "edited.new2.ipynb": b"3"}.items()
    )


def test_a_file_in_the_way_gets_a_clear_error(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(LabkitError, match="Cannot put the workbook"):
        install.install(tmp_path / "taken", COURSE)


def contents(folder):
    return read_files(folder, folder.rglob("*"))


def succeeds(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def install_from(tmp_path_factory):
    """Installs labkit from a wheel or Git, and gives its command. Both share libraries, which are slow to compile."""
    if not os.environ.get("LABKIT_TEST_INSTALL"):
        pytest.skip("downloads packages; set LABKIT_TEST_INSTALL=1")
    folder = tmp_path_factory.mktemp("installed")
    uv = functools.partial(succeeds, sys.executable, "-m", "uv", cwd=folder)
    uv("build", "--out-dir", "dist", REPOSITORY)
    uv("venv", "--python", sys.executable, "env")
    packages = {"wheel": next(folder.glob("dist/*.whl")), "git": f"git+{REPOSITORY.as_uri()}"}

    def install_from(source):
        uv("pip", "install", "--python", "env", "--exact", packages[source])
        return folder / "env" / "bin" / "labkit"

    return install_from


def test_installed_outside_the_checkout_from_git_it_starts_and_grades(tmp_path, install_from):
    labkit = install_from("git")
    with running_jupyterlab(tmp_path, [labkit]) as server:
        assert COURSE.first_page in httpx.get(server.url).headers["location"]
        assert httpx.get(f"{server.url}/api/contents/data/orders.csv?token={TOKEN}").is_success
    blank = server.folder / COURSE.unit(2).notebook
    write(tmp_path, {"solved.ipynb": solution()})
    succeeds(labkit, "grade", "solved.ipynb", blank, "--out", "out", "--jobs", 1, cwd=tmp_path)
    assert sorted(float(row["score"]) for row in rows(tmp_path / "out" / "grades.csv")) == [0, 17]


def test_installed_outside_the_checkout_from_a_wheel_it_has_the_workbook_and_takes_a_new_course(tmp_path, install_from):
    program = install_from("wheel")
    labkit = functools.partial(succeeds, program, cwd=tmp_path)
    labkit("init", "installed")
    install.install(tmp_path / "checkout", COURSE)
    assert contents(tmp_path / "installed") == contents(tmp_path / "checkout")
    labkit("new", "course")
    book = "Student,ID,SIS Login ID,Unit 1 (5)\nPoints Possible,,,25\nAnn,1,ann,\n"
    write(tmp_path, {"class/ann.ipynb": private_course.work(tmp_path / "course"), "book.csv": book})
    labkit("grade", "class", "--course", "course", "--out", "grades", "--jobs", 1)
    with running_jupyterlab(tmp_path, [program], ["review", "grades"]) as server:
        assert "review.ipynb" in httpx.get(server.url).headers["location"]
    labkit("export", "grades", "--canvas", "book.csv", "--out", "up.csv")
    assert rows(tmp_path / "up.csv")[-1]["Unit 1 (5)"] == "20.00"


def test_a_folder_of_some_units_keeps_to_them_until_it_is_given_all(tmp_path):
    def numbers():
        return sorted(int(path.name[:2]) for path in tmp_path.glob("*.ipynb"))

    install.install(tmp_path, COURSE, [2])
    install.install(tmp_path, COURSE, [4])
    assert (numbers(), install.chosen_units(tmp_path, COURSE)) == ([0, 2, 4], [2, 4])
    with pytest.raises(LabkitError, match="There is no unit 77"):
        install.install(tmp_path, COURSE, [77])
    install.install(tmp_path, COURSE)
    install.install(tmp_path, COURSE, [2])
    assert (numbers(), install.chosen_units(tmp_path, COURSE)) == ([0, *COURSE.numbers], [])
