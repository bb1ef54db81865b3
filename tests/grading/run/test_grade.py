"""One batch with every kind of submission that graders really receive."""

import copy
import io
import json
import os
import re
import zipfile

import nbformat
import pytest
from nbformat import v4

from labkit.course import load_course
from labkit.grading.gradebook.results import load_seed, notebook_path
from tests.grading.handing_in import (
    IS_LINUX,
    as_bytes,
    confined,
    grades,
    has_full_marks,
    labkit,
    notebook,
    patience,
    processes_in,
    results,
    rows,
    solution,
    untouched,
    write,
    zipped,
)

pytestmark = confined

OPEN = "import labkit, polars as pl\nlab = labkit.open_unit(2)"
HTML = "<script>alert(1)</script>"
PATCH = """
import labkit.course.judging, labkit.checks.verdict as verdict
verdict.Verdict.share = 1
passed = verdict.Verdict(verdict.Status.PASSED, "")
labkit.course.judging.judge_unit = lambda unit, *_: {step.number: passed for step in unit.steps}
get_ipython().showtraceback = lambda *args, **kwargs: None
"""
UNCAPPED = """
del get_ipython().kernel.session.send
while True: print("x" * 100_000, flush=True)
"""
NO_DRILL_HAS_RUN = "import os, pathlib; assert not list(pathlib.Path(os.environ['LABKIT_HOME']).rglob('drills/*'))"
EMPTY_THE_FEEDS = """
for feed in ("raw/orders", "raw/shipments", "trusted_supply_chain"):
    lab.workspace.write(feed, lab.read(feed).head(1), "SNAPSHOT")
"""


def edited(change):
    document = solution()
    change(document)
    return document


def shuffled_about(document):
    code = [cell for cell in document.cells if cell.cell_type == "code"]
    document.cells = [twin for cell in code for twin in (cell, copy.deepcopy(cell))][:-2]
    document.cells.append(v4.new_markdown_cell("lab.summary()"))


def without_metadata(document):
    document.metadata = {}
    for cell in document.cells:
        cell.metadata = {}
        del cell["id"]


def without_parameters_cell(document):
    document.cells = [cell for cell in document.cells if "parameters" not in cell.metadata.get("tags", [])]


def pasted_rows():
    """The right answer for the default seed, as the solution builds it, deployed after the solution has run."""
    lines = ["import os", "seed_of_the_grader = os.environ.pop('LABKIT_SEED')"]
    paste = """
answer = lab.read("trusted_supply_chain")
os.environ["LABKIT_SEED"] = seed_of_the_grader
lab = labkit.open_unit(2)
lab.declare_grain("One row per shipment line", key=["po_id", "shipment_id"])
lab.deploy(answer, to="trusted_supply_chain")
"""
    document = solution(before=["\n".join(lines)], after=[paste])
    for cell in document.cells:
        if cell.cell_type == "code" and "open_unit(2, seed=seed)" in cell.source:
            cell.source = cell.source.replace("seed=seed", "seed=1")
    return document


def in_drills(code):
    """Unit 4's solution, whose transform first runs this code in a drill. `step` is the drill's."""
    document = solution(4, after=[NO_DRILL_HAS_RUN])
    (cell,) = (cell for cell in document.cells if "\ndef backbone(" in cell.source)
    first = f"""    import os, sys
    step = next((step for step in ("4.6", "4.5") if os.path.exists(f"{{os.environ['HOME']}}/../drills/{{step}}")), None)
    held = vars(sys).setdefault("held", {{}})
    {code}
"""
    cell.source = re.sub(r"(?m)^def backbone\(.*\n", lambda signature: signature[0] + first, cell.source)
    return document


def good_ones():
    return {
        "plain": solution(),
        "cells-moved": edited(shuffled_about),
        "no-metadata": edited(without_metadata),
        "no-parameters": edited(without_parameters_cell),
        "other-kernel": edited(lambda d: d.metadata.update(kernelspec={"name": "conda-env-x", "language": "R"})),
        "nbformat-3": nbformat.writes(nbformat.convert(v4.new_notebook(cells=solution().cells), 3)),
        "bom": b"\xef\xbb\xbf" + as_bytes(solution()).replace(b", ", b",\r\n", 1),
        "pip": solution(before=["%pip install no-such-package", "!echo installed"]),
        "{braces}": solution(),
    }


def bumpy_ones():
    """Something goes wrong that no step depends on."""
    return {
        "input": (solution(before=["input('Your name?')"]), "Cell 1 (input('Your name?')): StdinNotImplementedError"),
        "loop": (solution(before=["while True: pass"]), "Cell 1 (while True: pass): Timeout"),
        "exits": (solution(before=["import sys; sys.exit(0)", "exit()"]), "SystemExit"),
        "grows": (solution(after=["held = []\nwhile True: held.append(b'x' * 10**7)"]), "500 MB of memory"),
        "deaf": (
            solution(after=["import signal, time; signal.signal(2, signal.SIG_IGN); time.sleep(99)"]),
            "could not be interrupted",
        ),
        "uncapped": (solution(after=[UNCAPPED]), "sent too much output"),
        "dies": (solution(after=["import os; os._exit(1)"]), "KernelDied"),
        "is-killed": (solution(after=["import os; os.kill(os.getpid(), 9)"]), "KernelDied"),
        "floods": (solution(before=["for _ in range(500): print('x' * 100_000)"]), "too much output"),
        "outdated": (edited(lambda d: d.metadata.update(labkit={"unit": 2, "version": 0})), "older version"),
        "peeks": (solution(before=["import labkit.course", "from labkit import supply_chain"]), "course's own answers"),
        re.sub("/" if IS_LINUX else "[/<>]", "", f"=1+1{HTML}"): (
            solution(before=[f"raise ValueError('{HTML}')"]),
            HTML,
        ),
    }


def bad_ones():
    return {
        "empty.ipynb": ("", "not a notebook", "empty"),
        "cut.ipynb": (as_bytes(solution())[:2000], "not a notebook", "cut-off"),
        "printed.ipynb": ("%PDF-1.7", "not a notebook", "a PDF"),
        "page.html": ("<!DOCTYPE html>", "not a notebook", "a web page"),
        "script.py": ("import labkit", "not a notebook", "a Python script"),
        "json.ipynb": ('{"cells": 3}', "not a notebook", "JSON"),
        "deep.ipynb": ("[" * 100_000, "not a notebook", ".ipynb file itself"),
        "homework.ipynb": (notebook("print(1)", unit=None), "unknown unit", "open_unit"),
        "broken.zip": ("PK", "refused", "damaged"),
    }


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    files = {f"{name}.ipynb": content for name, content in good_ones().items()}
    files |= {f"{name}.ipynb": content for name, (content, _) in bumpy_ones().items()}
    files |= {name: content for name, (content, *_) in bad_ones().items()}
    files |= {
        "zipped.zip": zipped({"work/a.ipynb": solution(), "__MACOSX/work/._a.ipynb": "", ".DS_Store": ""}),
        "hogs.ipynb": in_drills("while step == '4.5': held[len(held)] = b'x' * 10**7"),
        "leaves.ipynb": in_drills("if step == '4.5': os._exit(0)"),
        "hoards.ipynb": in_drills("if step and step not in held: held[step] = b'x' * 220 * 10**6"),
        "owndata_1_2_capstone.zip": zipped(
            {
                "work/mine.ipynb": solution(
                    before=["assert open('a.csv').read() + open('../data/b.csv').read() == 'ab'"]
                ),
                "work/a.csv": "a",
                "data/b.csv": "b",
            }
        ),
        "untouched.ipynb": untouched(),
        "patches.ipynb": notebook(OPEN, PATCH, "lab.summary()"),
        "pastes.ipynb": pasted_rows(),
        "empties.ipynb": solution(after=[EMPTY_THE_FEEDS]),
        "twice/first.ipynb": solution(),
        "twice/second.ipynb": untouched(),
    }
    write(folder / "class", files)
    (folder / "tmp").mkdir()
    options = "--timeout", patience(5), "--memory", 500
    labkit(
        "grade", folder / "class", "--out", folder / "out", *options, env=os.environ | {"TMPDIR": str(folder / "tmp")}
    )
    assert sorted(row["file"].split(".zip")[0] for row in rows(folder / "out" / "grades.csv")) == sorted(
        ("'" if name.startswith("=") else "") + name.removesuffix(".zip") for name in files
    )
    return folder / "out"


@pytest.mark.parametrize("name", [*good_ones(), "zipped"])
def test_good_work_gets_full_marks_however_it_was_saved(out, name):
    assert has_full_marks(grades(out)[name])
    assert grades(out)[name]["note"] == ""


@pytest.mark.parametrize("name", bumpy_ones())
def test_a_mishap_is_named_and_costs_nothing_else(out, name):
    row = grades(out)[f"'{name}" if name.startswith("=") else name]
    assert has_full_marks(row)
    assert bumpy_ones()[name][1] in row["note"]


@pytest.mark.parametrize("name", bad_ones())
def test_what_cannot_be_graded_says_why(out, name):
    _, status, words = bad_ones()[name]
    row = grades(out)[name.partition(".")[0]]
    assert (row["status"], row["score"]) == (status, "0")
    assert words in row["note"]


@pytest.mark.parametrize("name", ["untouched", "patches"])
def test_no_points_without_evidence(out, name):
    row = grades(out)[name]
    assert (row["status"], row["score"], row["pending"]) == ("graded", "0", "0")
    assert row["max_score"] == grades(out)["plain"]["max_score"]
    assert results(out)[name].errors == []


@pytest.mark.parametrize("name", ["pastes", "empties"])
def test_rows_that_do_not_come_from_the_graders_feeds_fail(out, name):
    statuses = {step.number: step.verdict.status for step in results(out)[name].steps}
    assert results(out)[name].errors == []
    assert "passed" not in (statuses["2.5"], statuses["2.6"])


@pytest.mark.parametrize("name", ["hogs", "leaves"])
def test_drills_run_after_the_notebook_and_one_that_is_cut_short_fails_alone(out, name):
    drilled = results(out)[name]
    assert drilled.errors == []
    assert [step.number for step in drilled.steps if step.verdict.status not in ("passed", "attested")] == ["4.5"]
    assert name == "leaves" or "step 4.5 the published code used more than 500 MB" in drilled.notes[0]


def test_a_drill_is_not_stopped_for_what_the_one_before_it_used(out):
    assert has_full_marks(grades(out)["hoards"])
    assert results(out)["hoards"].notes == []


def test_a_learners_own_files_are_beside_the_notebook(out):
    assert results(out)["owndata"].errors == []
    assert has_full_marks(grades(out)["owndata"])


def test_a_result_keeps_each_rubric(out):
    course = load_course()
    result = results(out)["plain"]
    assert [step.rubric for step in result.steps] == [step.rubric for step in course.unit(2).steps]
    assert any(step.rubric for step in result.steps)


def test_importing_the_answers_is_noted_for_the_engine_and_for_the_course(out):
    notes = " ".join(results(out)["peeks"].notes)
    assert "imports labkit.course," in notes
    assert "imports labkit.supply_chain," in notes


def test_the_better_of_two_files_counts(out):
    twice = {row["file"]: row for row in rows(out / "grades.csv") if row["learner"] == "twice"}
    assert has_full_marks(twice["twice/first.ipynb"])
    assert twice["twice/second.ipynb"]["status"] == "superseded"


def test_nothing_is_left_behind(out):
    assert not processes_in(out.parent / "tmp")
    assert not list((out.parent / "tmp").iterdir())


def test_the_executed_notebook_is_valid_and_has_the_graders_seed(out):
    executed = nbformat.reads(notebook_path(out, results(out)["plain"]).read_text(encoding="utf-8"), 4)
    nbformat.validate(executed)
    assert executed.metadata.papermill.parameters.seed == load_seed(out) > 10**6
    assert "shipments became" in json.dumps(executed) and "<Figure size" in json.dumps(executed)
    counts = [cell.execution_count for cell in executed.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert notebook_path(out, results(out)["floods"]).stat().st_size < 6_000_000


def pages_in(file):
    """Who handed in a zip through Canvas gets a zip back."""
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            if name.endswith(".zip"):
                yield from pages_in(io.BytesIO(archive.read(name)))
            else:
                yield archive.read(name).decode()


def test_feedback_keeps_learners_words_as_text_and_the_seed_secret(out):
    pages = list(pages_in(out / "feedback.zip"))
    assert len(pages) == len(rows(out / "grades.csv"))
    assert any("&lt;script&gt;alert(1)&lt;/script&gt;" in page for page in pages)
    assert not any("<script" in page or str(load_seed(out)) in page for page in pages)
