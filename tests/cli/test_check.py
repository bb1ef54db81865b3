import json
import subprocess
import sys

from tests.grading.handing_in import labkit, run, solution, untouched, write, zipped

USES_FILES = (
    "import helpers\nassert open('data/sales.csv').read() == helpers.SALES\nopen('data/sales.csv', 'w').close()"
)
FILES = {"data/sales.csv": "a,b", "helpers.py": "SALES = 'a,b'"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_finished_work_sees_its_files_and_leaves_them_alone(tmp_path):
    before = contents(write(tmp_path, FILES | {"mine.ipynb": solution(before=[USES_FILES])}))
    *progress, result = map(json.loads, labkit("check", "mine.ipynb", "--json", cwd=tmp_path).splitlines())
    assert [progress[0]["done"], progress[-1]["text"]] == [0, "Checking the steps"]
    assert (result["ready"], result["conclusion"]) == (True, "Ready to hand in.")
    assert result["files"] == sorted(FILES)
    (score,) = result["scores"]
    assert score["errors"] == []
    assert score["points"] + score["pending"] == score["max_points"] == sum(s["max_points"] for s in score["steps"])
    assert contents(tmp_path) == before


def test_a_zip_is_checked_with_its_files_and_input_is_named(tmp_path):
    write(tmp_path, {"mine.zip": zipped(FILES | {"mine.ipynb": solution(before=[USES_FILES, "input()"])})})
    said = run("check", tmp_path / "mine.zip")
    assert "Cell 2 (input()): StdinNotImplementedError" in said
    assert "Cell 1" not in said
    assert "Ready to hand in" not in said
    assert "but cell 2 crashed" in said.splitlines()[-1]


def test_unfinished_work_is_not_ready(tmp_path):
    said = run("check", write(tmp_path, {"mine.ipynb": untouched()}) / "mine.ipynb", expect=1)
    assert "2.2 not started" in said


def test_another_kind_of_file_is_named(tmp_path):
    assert "a PDF" in run("check", write(tmp_path, {"mine.pdf": "%PDF"}) / "mine.pdf", expect=1)


def test_the_commands_and_the_results_load_nothing_heavy():
    modules = "labkit.cli, labkit.grading.batch, labkit.grading.intake.choosing, labkit.grading.gradebook.reports"
    code = f"import sys, {modules}; print({{'polars', 'papermill', 'nbformat'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
