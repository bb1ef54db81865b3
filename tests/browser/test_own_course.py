"""An instructor's own course, from a wheel outside the checkout: written, released, taken in Chromium and graded."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from playwright.sync_api import expect

from labkit.course import notebooks
from tests.browser.jupyterlab import JupyterLab, running_jupyterlab
from tests.course.authoring.writing import STEM, edit
from tests.course.taking import code_cells
from tests.grading.handing_in import REPOSITORY, grades

NOTEBOOK = f"{STEM}.ipynb"


@pytest.mark.skipif(not os.environ.get("LABKIT_TEST_INSTALL"), reason="downloads packages; set LABKIT_TEST_INSTALL=1")
def test_from_new_to_grades(tmp_path, chromium):
    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    uv = (sys.executable, "-m", "uv", "--quiet")
    run(*uv, "build", "--wheel", "--out-dir", "dist", REPOSITORY)
    run(*uv, "venv", "--python", sys.executable, "env")
    run(*uv, "pip", "install", "--no-deps", "--python", "env", *(tmp_path / "dist").glob("*.whl"))
    # Other tests install the dependencies afresh. These are compiled already, and do not bring the checkout with them.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    for shared in ("etc", "share"):
        (tmp_path / "env" / shared).symlink_to(Path(sys.prefix, shared))
    labkit = tmp_path / "env" / "bin" / "labkit"
    run(labkit, "new", "copy", "--from", "3")
    run(labkit, "new", "course")
    edit(tmp_path / "course" / "solutions" / f"{STEM}.toml", {"points = 4": "points = 4\nhidden = true"})
    run(labkit, "release", "course", "--out", "workbook")
    table, written = (
        notebooks.solved(cell) for cell in code_cells(tmp_path / "course/solutions" / NOTEBOOK) if "SOLUTION" in cell
    )

    with running_jupyterlab(tmp_path, [labkit]) as server:
        jupyterlab = JupyterLab(chromium.new_page(), server)
        jupyterlab.open(NOTEBOOK)
        jupyterlab.run_all()
        card = jupyterlab.card("1.1")
        expect(card).to_contain_text("Not started")
        expect(jupyterlab.card("1.2")).to_contain_text("judged at hand-in")
        jupyterlab.rewrite_cell("counts = ", table.replace('"left"', '"inner"'))
        for button in ("Run check", "Hint 1", "Hint 2"):
            card.get_by_role("button", name=button).click()
        expect(card).to_contain_text("Failed")
        expect(card).to_contain_text("Hint 2.")
        expect(card.get_by_role("button", name="Show solution")).to_have_count(0)
        jupyterlab.rewrite_cell("counts = ", table)
        jupyterlab.rewrite_cell("lab.attest", written)
        card.get_by_role("button", name="Run check").click()
        expect(card).to_contain_text("Passed")
        jupyterlab.command("docmanager:save")
        jupyterlab.rewrite_cell("lab.summary()", "labkit.course_map()")
        expect(jupyterlab.panel("Your progress")).to_contain_text("✓ 1.1")
        jupyterlab.page.close()

    run(labkit.with_name("python"), "-m", "papermill", NOTEBOOK, tmp_path / "ran.ipynb", cwd=server.folder)
    assert "One row a station: passed" in (tmp_path / "ran.ipynb").read_text(encoding="utf-8")
    assert "16 of " in run(labkit, "check", NOTEBOOK, cwd=server.folder)
    run(labkit, "grade", server.folder / NOTEBOOK, "--course", "course", "--out", "grades")
    assert [(row["score"], row["pending"]) for row in grades(tmp_path / "grades").values()] == [("16", "4")]
