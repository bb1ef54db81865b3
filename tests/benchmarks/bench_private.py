"""One exercise, graded by labkit from a private course and by nbgrader from hidden tests.

    python -m tests.benchmarks.bench_private [--count 100] [--sample 25]

The exercise is the one that `labkit new` writes. labkit's time is the whole command's, with the run of the solution.
nbgrader runs a sample, from which its time for the class is worked out with its start-up counted once. Its notebook
does not import labkit, and it grades one notebook at a time, so the CPU column compares the two core for core.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import nbformat
from nbformat import v4

from labkit.course import load_course, notebooks
from labkit.course.authoring.new import write_example
from labkit.grading.gradebook.scores import score_folder
from tests.benchmarks.bench_grading import Cost, peer, run, show, timed

POINTS = 16
READING = """import polars as pl

stations = pl.read_csv("stations.csv")
trips = pl.read_csv("trips.csv")

trips.head(3)"""
# As short as a test can be that accepts any order, extra columns and other widths. It names no cause.
HIDDEN_TESTS = """from polars.testing import assert_frame_equal

_ridden = pl.read_csv("trips.csv").filter(pl.col("minutes") >= 3)
_totals = _ridden.group_by("station_id").agg(trips=pl.len(), minutes=pl.col("minutes").sum())
_right = pl.read_csv("stations.csv").select("station_id", "name").join(_totals, on="station_id", how="left")
assert_frame_equal(counts.select(_right.columns), _right.fill_null(0), check_row_order=False, check_dtypes=False)"""


def copies(notebook, folder, count):
    folder.mkdir(parents=True)
    for number in range(count):
        notebook["metadata"]["copy"] = number
        nbformat.write(notebook, folder / f"learner{number:04}.ipynb")
    return sorted(folder.iterdir())


def labkit_grade(folder, course, count):
    solution = nbformat.read(course.solutions / course.unit(1).notebook, as_version=4)
    copies(solution, folder / "class", count)
    wall, cpu = timed(lambda: run(folder, "labkit", "grade", "class", "--course", course.folder, "--out", "out"))
    assert [each.points for each in score_folder(folder / "out")] == [POINTS] * count
    return Cost(wall / count, cpu / count)


def for_nbgrader(course):
    """The same exercise as nbgrader's source, with the solution's own code."""
    cells = notebooks.read(course.solutions / course.unit(1).notebook)["cells"]
    exercise = next(filter(None, (notebooks.EXERCISE.search("".join(cell["source"])) for cell in cells)))

    def cell(name, source, **kind):
        flags = {"grade": False, "solution": False, "locked": False, "task": False} | kind
        return v4.new_code_cell(source, metadata={"nbgrader": {"grade_id": name, "schema_version": 3, **flags}})

    answer = f"### BEGIN SOLUTION\n{exercise['solution']}### END SOLUTION"
    tests = f"### BEGIN HIDDEN TESTS\n{HIDDEN_TESTS}\n### END HIDDEN TESTS"
    return v4.new_notebook(
        cells=[
            v4.new_code_cell(READING),
            cell("answer", answer, solution=True),
            cell("tests", tests, grade=True, locked=True, points=POINTS),
        ],
        metadata={"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
    )


def nbgrader_autograde(folder, course, count, sample):
    def prepare(place, handed_in):
        homes = ["source", *(f"submitted/{path.stem}" for path in handed_in)]
        for home, path in zip(homes, [handed_in[0], *handed_in], strict=True):
            shutil.copytree(course.folder / "data", place / home / "unit")
            shutil.copy(path, place / home / "unit" / "unit.ipynb")
        run(place, "nbgrader", "generate_assignment", "unit")
        return lambda: run(place, "nbgrader", "autograde", "unit")

    cost = peer(prepare, folder, copies(for_nbgrader(course), folder / "class", count), sample)
    graded = [nbformat.read(path, as_version=4) for path in folder.glob(f"{sample}/autograded/*/unit/unit.ipynb")]
    assert [(HIDDEN_TESTS in each.cells[2].source, each.cells[2].outputs) for each in graded] == [(True, [])] * sample
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--sample", type=int, default=25, help="how many submissions nbgrader runs; at least 2")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_example(scratch / "course")
        course = load_course(scratch / "course")
        costs = {
            "labkit grade": labkit_grade(scratch / "labkit", course, options.count),
            "nbgrader autograde": nbgrader_autograde(scratch / "nbgrader", course, options.count, options.sample),
        }
        modules = [path for path in course.sources if path.suffix == ".py"]
        ours = sum(lines(path.read_text(encoding="utf-8")) for path in modules)
        settings = course.plan(1).step[0].model_fields_set - {"number", "title", "points", "hints"}
    show(f"A private unit, {options.count} submissions", costs)
    print("\n| Grader | The author's lines of checking code | Settings that say what to check |\n|---|--:|--:|")
    print(f"| labkit | {ours} | {len(settings)} |\n| nbgrader | {lines(HIDDEN_TESTS)} | 0 |")


def lines(code):
    return sum(bool(line.strip()) for line in code.splitlines())


if __name__ == "__main__":
    main()
