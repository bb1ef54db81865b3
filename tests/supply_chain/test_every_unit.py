"""What holds for every unit: the blank and solution rows of its table, and its notebook's shape."""

import os

import pytest

from labkit.course import load_course, notebooks
from labkit.course.authoring.release import generated_files
from tests import released
from tests.course.taking import code_cells, run_cells, solution_cells, take, unfinished

COURSE = load_course()
every_unit = pytest.mark.parametrize("unit", COURSE.units.values(), ids=lambda unit: f"unit{unit.number}")
MORE_SEEDS = int(os.environ.get("LABKIT_TEST_SEEDS", "0"))


@every_unit
def test_the_solution_earns_every_automatic_point_on_unseen_seeds(unit):
    for seed in range(1000, 1000 + max(MORE_SEEDS, 50 if unit.number == 2 else 1)):
        assert unfinished(take(unit.number, seed=seed)) == {}, f"seed {seed}"


@every_unit
def test_the_untouched_copy_runs_and_every_step_is_not_started(unit):
    verdicts = take(unit.number, cells=code_cells(COURSE.notebooks / unit.notebook))
    assert {step: one.message for step, one in verdicts.items() if one.status != "not started"} == {}


@pytest.mark.parametrize(
    ("unit", "step"),
    [pytest.param(unit, step, id=step.number) for unit in COURSE.units.values() for step in unit.steps],
)
def test_a_step_whose_exercise_alone_is_blank_earns_nothing(unit, step):
    def written(exercise):
        is_left_blank = step.number in exercise["steps"].split()
        return (notebooks.blanked if is_left_blank else notebooks.solved)(exercise[0]) + "\n"

    solution = code_cells(COURSE.solutions / unit.notebook)
    cells = [notebooks.EXERCISE.sub(written, cell) for cell in solution if "plt." not in cell]
    verdict = take(unit.number, cells=cells, steps=[step.number], errors_allowed=True)[step.number]
    assert (verdict.share, verdict.status == "attested") == (0, False), verdict.message


@pytest.mark.parametrize("number", range(1, 9))
def test_the_released_solution_still_earns_every_automatic_point(number):
    [notebook] = (released.checkout() / "notebooks/solutions").glob(f"{number:02}-*.ipynb")
    assert unfinished(take(number, cells=[cell for cell in code_cells(notebook) if "plt." not in cell])) == {}


@every_unit
def test_each_cell_can_be_run_twice(unit):
    assert unfinished(take(unit.number, cells=[cell for cell in solution_cells(unit.number) for _ in range(2)])) == {}


@every_unit
def test_each_step_has_hints_a_solution_and_a_card(unit):
    code = "\n".join(code_cells(COURSE.notebooks / unit.notebook))
    assert "# SOLUTION" not in code
    for step in unit.steps:
        assert 2 <= len(step.hints) <= 3
        assert notebooks.solution_of(COURSE, unit, step), step.number
        assert f'lab.step("{step.number}")' in code


@every_unit
def test_a_unit_has_the_four_files_and_each_step_is_made_of_them(unit):
    [folder] = COURSE.folder.glob(f"unit{unit.number:02}_*")
    assert {path.name for path in folder.glob("*.py")} == {"__init__.py", "world.py", "checks.py", "drills.py"}
    package = f"{COURSE.package}.{folder.name}"
    assert {step.check.__module__ for step in unit.steps} == {f"{package}.checks"}
    assert {step.drill.__module__ for step in unit.steps if step.drill} <= {f"{package}.drills"}


def test_the_learners_copies_and_the_data_are_up_to_date():
    generated = generated_files(COURSE)
    stale = [path.name for path, new in generated.items() if not path.exists() or path.read_bytes() != new]
    assert stale == [], "run `labkit release`"


def test_each_of_unit_1s_days_has_its_own_date():
    days = 'sorted({one.created.isoweekday() for one in ws.transactions("raw/shipments")})'
    take(1, then=f"assert {days} == [1, 2, 3]", steps=[])


def test_doing_as_the_first_page_says_turns_both_of_its_cards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tour = "\n".join(code_cells(COURSE.notebooks / "00-start-here.ipynb"))
    statuses = []
    mended = tour.replace("suply", "supply").replace("why=...", 'why="Each row is one purchase order."')
    for code in (tour, mended):
        names = {}
        run_cells([code], names)
        statuses.append([verdict.status for verdict in names["lab"].verdicts(["2.2", "2.1"]).values()])
    assert statuses == [["failed", "not started"], ["passed", "attested"]]


@pytest.mark.parametrize("seed", [1, 8])  # whose feeds have no such tie by chance
def test_stock_that_just_covers_a_line_is_not_short_on_any_seed(seed):
    edits = {'< pl.col("shipped_qty")': '<= pl.col("shipped_qty")'}
    assert take(3, edits, seed=seed, steps=["3.2"])["3.2"].status == "failed"
