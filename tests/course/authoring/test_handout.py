"""A private course's handout, as learners and the grader's stages get it. Unit 2 has the manual's drill and check."""

import shutil

import polars as pl
import pytest

import labkit
from labkit.course import Form, load_course, notebooks
from labkit.course.authoring.answer_key import prepare
from labkit.course.authoring.audit import release_handout
from labkit.course.install import install
from labkit.errors import LabkitError
from tests.course.authoring.writing import STEM, blocks, edit, example
from tests.course.taking import code_cells, run_cells, take
from tests.grading.handing_in import write

NOTEBOOK = f"{STEM}.ipynb"
# An edit that saw the variables of the one before could be given that one's table. With this, it would give none.
AFRESH = {"# SOLUTION 1.1\n": '# SOLUTION 1.1\nassert "ridden" not in globals()\n'}
PUBLISHED = {
    "import labkit\n": "import labkit\nfrom labkit.transforms import Input, Output, transform_polars\n",
    "# SOLUTION 1.1\n": (
        "# SOLUTION 1.1\n"
        '@transform_polars(Output("trips_by_station"), trips=Input("raw/trips"), stations=Input("raw/stations"))\n'
        "def counts(trips, stations):\n    "
    ),
    "totals = ": "    totals = ",
    "counts = stations": "    return stations",
    'lab.deploy(counts, to="trips_by_station")': 'lab.publish(counts)\nlab.build("trips_by_station")',
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    exam = {
        "# hidden = true": "hidden = true",
        "minutes = 15": 'show_hints = false\nshow_solutions = true\nhand_out = ["drills"]',
        'no longer answer."]\n': f'no longer answer."]\n{blocks("toml")[1]}',
    }
    folder = example(tmp_path_factory.mktemp("author") / "my-course", ({}, AFRESH), (exam, PUBLISHED))
    _, drills, checks, _ = blocks("python")
    files = {f"solutions/{STEM}.toml": blocks("toml")[0], "drills.py": drills, "checks.py": checks}
    return write(folder, files | {"solutions/Untitled.ipynb": (folder / "solutions" / NOTEBOOK).read_bytes()})


@pytest.fixture(scope="module")
def released(course):
    return release_handout(load_course(course), course.parent / "handout")


@pytest.fixture
def handout(course, released, tmp_path, monkeypatch):
    """A learner's own copy, which is their working folder."""
    monkeypatch.chdir(shutil.copytree(course.parent / "handout", tmp_path / "handout"))
    return tmp_path / "handout"


def cards(course, number, edits=None):
    cells = [notebooks.solved(cell) for cell in code_cells(next(course.glob(f"solutions/{number:02}*.ipynb")))]
    for old, new in (edits or {}).items():
        cells = [cell.replace(old, new) for cell in cells]
    namespace = {"__name__": "__main__"}
    run_cells(cells, namespace)
    return namespace["lab"].verdicts()


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_it_holds_no_solution_rubric_or_private_module(handout, released):
    for secret in (
        b"ridden",
        b"at what hour",
        b"kept trip_id",
        b"no_trip_is_named",
        b"Count the trips first",
    ):
        assert secret not in everything_in(handout)
    assert b"It names the new grain" not in (handout / "labkit-course/01.json").read_bytes()
    assert b"def a_quiet_day" in everything_in(handout)
    assert "Untitled.ipynb has no TOML file beside it, so it is not handed out." in released.remarks


def test_in_its_folder_the_cards_judge_and_name_a_slip(course, handout):
    assert load_course().form is Form.HANDOUT
    assert [verdict.status for verdict in cards(course, 1).values()] == ["passed", "attested"]
    wrong = cards(course, 1, {'how="left"': 'how="inner"'})["1.1"]
    assert wrong.status == "failed"
    assert "This gives exactly your table: dropping the rows with no match in the join" in wrong.cause


def test_hidden_steps_and_private_checks_wait_for_the_grader(course, handout):
    verdicts = cards(course, 2)
    assert [verdict.status for verdict in verdicts.values()] == ["unknown", "attested", "passed", "unknown"]
    assert verdicts["2.1"].seen == "This step is judged at hand-in."
    assert cards(course, 2, {'how="left"': 'how="inner"'})["2.3"].status == "failed"


def test_hints_and_solutions_follow_the_switches(handout):
    course = load_course()
    lesson, exam = course.units.values()
    assert lesson.steps[0].hints
    assert not exam.steps[0].hints
    shown = [step.number for unit in (lesson, exam) for step in unit.steps if notebooks.has_solution(course, step)]
    assert shown == ["2.2"]
    assert notebooks.solution_of(course, exam, exam.step("2.2")).splitlines() == [
        "It names the new grain.",
        "It gives a question that the table can no longer answer.",
    ]


def test_it_has_two_seeds_in_one_size(handout):
    first, second = (labkit.open_unit(1, seed=seed).read("raw/trips") for seed in (1, 2))
    assert first.height == second.height == 150
    assert not first.equals(second)
    assert pl.read_csv("data/trips.csv")["trip_id"].equals(first["trip_id"])
    assert (labkit.open_unit(1).data / "trips.csv").read_bytes() == (handout / "data/trips.csv").read_bytes()
    with pytest.raises(LabkitError, match="It has seed 1 and seed 2"):
        labkit.open_unit(1, seed=3)
    with pytest.raises(LabkitError, match="one size"):
        labkit.open_unit(1, scale=2)


def test_the_authors_own_cards_never_pass(course, monkeypatch):
    monkeypatch.chdir(course / "solutions")
    verdict = cards(course, 1)["1.1"]
    assert verdict.status == "unknown"
    assert "12 rows of station_id, name, trips, minutes" in verdict.seen


def test_a_new_release_keeps_the_learners_work(course, handout, tmp_path):
    edit(handout / NOTEBOOK, {"counts = ...": "counts = my_work"})
    mended = example(tmp_path / "mended", ({"points = 16": "points = 10"}, {"A town": "A city", ">= 3": ">= 4"}))
    release_handout(load_course(mended), handout)
    assert "my_work" in (handout / NOTEBOOK).read_text()
    assert "A city" in (handout / f"{STEM}.new.ipynb").read_text()
    assert [unit.steps[0].points for unit in load_course().units.values()] == [10]
    assert cards(course, 1)["1.1"].status == "failed"
    assert b"def a_quiet_day" not in everything_in(handout)

    install(tmp_path / "mine", load_course())
    assert load_course(tmp_path / "mine").unit(1).steps[0].points == 10


def test_each_stage_of_the_grader_gets_only_what_it_needs(course, tmp_path, monkeypatch):
    folders = prepare(load_course(course), 11, tmp_path, [2])
    for folder in (folders.notebook, folders.drill):
        widths = sorted(pl.read_parquet(path).shape for path in folder.rglob("*.parquet"))
        assert widths == [(12, 3), (150, 4)]  # the feeds
        assert b"no_trip_is_named" not in everything_in(folder)
    assert b"a_quiet_day" not in everything_in(folders.notebook)
    assert b"ridden" not in everything_in(tmp_path)

    monkeypatch.setenv("LABKIT_COURSE", str(folders.judge))
    cells = [notebooks.solved(cell) for cell in code_cells(course / "solutions" / "02-count-the-trips.ipynb")]
    assert all(verdict.is_done for verdict in take(2, cells=cells).values())
    wrong = take(2, cells=[cell.replace(">= 3", ">= 9") for cell in cells])["2.1"]
    assert wrong.status == "failed"
    assert not any("should be" in row for row in wrong.rows)
    with pytest.raises(LabkitError, match="holds the answers for seed 2"):
        prepare(load_course(course), 2, tmp_path / "other")


@pytest.mark.parametrize(
    ("file", "edits", "changed"),
    [
        (f"solutions/{NOTEBOOK}", {">= 3": ">= 4"}, [1]),
        (f"solutions/{NOTEBOOK}", {"A town": "A city"}, []),
        (f"solutions/{STEM}.toml", {"16": "10"}, [1]),
        ("checks.py", {"trip_id": "started_at"}, [2]),
        ("data/stations.csv", {"Alder": "Elder"}, [1, 2]),
    ],
)
def test_mending_a_unit_changes_only_its_own_digest(course, tmp_path, file, edits, changed):
    mended = write(shutil.copytree(course, tmp_path / "mended"), {"submissions/helper.py": ""})
    edit(mended / file, edits)
    before, after = load_course(course), load_course(mended)
    assert [number for number in (1, 2) if before.unit_digest(number) != after.unit_digest(number)] == changed
