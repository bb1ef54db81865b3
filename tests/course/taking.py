"""Takes a unit as a learner might, by editing its solution, and judges it as the grader does.

The cells run in this process, which keeps the blank / right / wrong tables quick. nbval and the grading
tests run the same notebooks on real kernels.
"""

import contextlib
import functools
import io
import linecache
import os
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path
from unittest import mock

import labkit.lab
from labkit.course import load_course, notebooks
from labkit.course.attempts import last_attempt, save_start
from labkit.course.judging import judge_unit, run_drill
from labkit.course.scenario import Scenario

SEED = 11


def code_cells(path):
    return ["".join(cell["source"]) for cell in notebooks.read(path)["cells"] if cell["cell_type"] == "code"]


def solution_cells(number, edits=None):
    """`edits` maps text of the solution to what the learner wrote instead."""
    course = load_course()
    cells = [notebooks.solved(cell) for cell in code_cells(course.solutions / course.unit(number).notebook)]
    for old, new in (edits or {}).items():
        assert any(old in cell for cell in cells), f"the solution no longer has {old!r}"
        cells = [cell.replace(old, new) for cell in cells]
    return [cell for cell in cells if "plt." not in cell]


def run_cells(cells, namespace, *, errors_allowed=False):
    for cell in cells:
        name = f"<cell {uuid.uuid4()}>"
        linecache.cache[name] = (len(cell), None, cell.splitlines(True), name)
        with contextlib.suppress(*[Exception] * errors_allowed):
            exec(compile(cell, name, "exec"), namespace)


@functools.cache
def saved_start(location, number):
    """A folder with the unit's starting state, as the grader makes one for a class. It lasts as long as the process."""
    home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    save_start(Path(home.name), load_course(location).unit(number), Scenario(SEED))
    return home


def take(number, edits=None, *, seed=SEED, then="", cells=None, steps=None, errors_allowed=False):
    """The verdicts after the (edited) solution, or `cells`, and `then`. With `steps`, only those are judged."""
    course = load_course()
    unit = course.unit(number)
    unit = replace(unit, steps=tuple(step for step in unit.steps if steps is None or step.number in steps))
    cells = solution_cells(number, edits) if cells is None else cells
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        home, drills = Path(folder, "home"), Path(folder, "drills")
        environment = {"LABKIT_HOME": str(home), "LABKIT_SEED": str(seed), "LABKIT_GRADING": "1", "MPLBACKEND": "agg"}
        if seed == SEED:  # any other is used too seldom
            environment["LABKIT_START"] = saved_start(course.location, number).name
        with mock.patch.dict(os.environ, environment), contextlib.redirect_stdout(io.StringIO()):
            run_cells([*cells, then], {"__name__": "__main__", "display": print}, errors_allowed=errors_allowed)
        labkit.lab._newest.pop((unit.course, number, False)).close()
        attempt = last_attempt(home, unit)
        for step in unit.steps:
            if step.drill:
                run_drill(unit, step, attempt, drills, seed)
        return judge_unit(unit, attempt, drills, seed)


def unfinished(verdicts):
    """The steps that are neither passed nor attested, with their messages."""
    return {step: one.message for step, one in verdicts.items() if one.status not in ("passed", "attested")}
