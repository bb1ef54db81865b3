"""`labkit init`, and the package as users install it."""

import csv
import os
import subprocess
import sys

import httpx
import pytest

from labkit import LabkitError
from labkit.course import install
from labkit.course.notebooks import FIRST_PAGE, SOLUTIONS, WORKBOOK
from tests.browser.jupyterlab import TOKEN, running_jupyterlab


def test_an_upgrade_refreshes_untouched_notebooks_and_keeps_edited_ones(tmp_path, monkeypatch):
    shipped, folder = tmp_path / "shipped", tmp_path / "workbook"
    shipped.mkdir()
    monkeypatch.setattr(install, "NOTEBOOKS", shipped)

    def release(version):
        for name in ("untouched", "edited"):
            (shipped / f"{name}.ipynb").write_bytes(version)
        install.install(folder)
        return {path.name: path.read_bytes() for path in folder.glob("*.ipynb")}

    release(b"1")
    (folder / "edited.ipynb").write_bytes(b"mine")
    assert release(b"1") == {"untouched.ipynb": b"1", "edited.ipynb": b"mine"}
    assert release(b"2") == {"untouched.ipynb": b"2", "edited.ipynb": b"mine", "edited.new.ipynb": b"2"}
    (folder / "edited.new.ipynb").write_bytes(b"mine too")
    (folder / install.MANIFEST).write_bytes(b"damaged")
    assert (
        release(b"3").items()
        >= {"edited.ipynb": b"mine", "edited.new.ipynb": b"mine too", "edited.new2.ipynb": b"3"}.items()
    )


def test_a_file_in_the_way_gets_a_clear_error(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(LabkitError, match="Cannot put the workbook"):
        install.install(tmp_path / "taken")


@pytest.mark.skipif(not os.environ.get("LABKIT_TEST_INSTALL"), reason="downloads packages; set LABKIT_TEST_INSTALL=1")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_starts_and_grades(tmp_path, source):
    def run(*command):
        subprocess.run(command, check=True, cwd=tmp_path)

    uv = (sys.executable, "-m", "uv", "--quiet")
    package = f"git+{WORKBOOK.as_uri()}"
    if source == "wheel":
        run(*uv, "build", "--out-dir", "dist", WORKBOOK)
        [package] = (tmp_path / "dist").glob("*.whl")
    run(*uv, "venv", "--python", sys.executable, "env")
    run(*uv, "pip", "install", "--python", "env", package)
    labkit = tmp_path / "env" / "bin" / "labkit"
    with running_jupyterlab(tmp_path, [labkit]) as server:
        assert FIRST_PAGE in httpx.get(server.url).headers["location"]
        assert httpx.get(f"{server.url}/api/contents/data/orders.csv?token={TOKEN}").is_success
    unit = "02-join-the-backbone.ipynb"
    (tmp_path / "solved.ipynb").write_bytes((SOLUTIONS / unit).read_bytes())
    run(labkit, "grade", "solved.ipynb", server.folder / unit, "--out", "out")
    with (tmp_path / "out" / "grades.csv").open(encoding="utf-8-sig") as grades:
        assert sorted(float(row["score"]) for row in csv.DictReader(grades)) == [0, 17]
