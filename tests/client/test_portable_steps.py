"""A portable step gives the same verdict over a troubled network, with no /api/lab, as in process."""

import os
from unittest import mock

import polars as pl
import pytest

from labkit.client import Client
from labkit.client.remote import connect
from labkit.course import load_course
from labkit.course.judging import Judge, local_client
from tests.client.gateway import Troubles, gateway, without_lab_routes
from tests.course.taking import run_cells, solution_cells, unfinished

PORTABLE = {unit.number: unit for unit in load_course().units.values() if any(step.portable for step in unit.steps)}


def test_the_steps_that_must_be_portable_are():
    portable = {step.number for unit in PORTABLE.values() for step in unit.steps if step.portable}
    assert portable >= {"2.2", "2.3", "2.4", "2.5", "2.6", "4.2", "4.3"}


def states(number):
    """The attempt before any work, when solved, and with a row repeated by hand in all that was not handed out."""
    cells, notebook = solution_cells(number), {"__name__": "__main__", "display": print}
    opened = 1 + next(place for place, cell in enumerate(cells) if "open_unit(" in cell)
    with mock.patch.dict(os.environ, {"LABKIT_GRADING": "1", "MPLBACKEND": "agg"}):
        run_cells(cells[:opened], notebook)
        yield "blank", (lab := notebook["lab"])
        run_cells(cells[opened:], notebook)
    yield "solved", lab
    for dataset in lab.workspace.resources.datasets():
        history = lab.workspace.datasets.history(dataset.rid)
        if dataset.name not in lab._handout and history.head() and not history.unfinished():
            rows = lab.read(dataset.name)
            lab.workspace.write(dataset.name, pl.concat([rows, rows.head(1)]))
    yield "spoiled", lab


@pytest.mark.parametrize("number", PORTABLE)
def test_the_verdicts_agree(number, tmp_path):
    unit, troubles, statuses = PORTABLE[number], Troubles(), {}

    def verdicts(lab, client):
        judge = Judge(unit, lab._attempt, client, tmp_path)
        found = {step.number: judge.verdict(step) for step in unit.steps if step.portable}
        return {step: (verdict.status, verdict.mistake) for step, verdict in found.items()}

    for state, lab in states(number):
        with without_lab_routes(lab.workspace) as served, gateway(served, troubles) as foundry:
            expected = verdicts(lab, local_client(lab.workspace))
            assert verdicts(lab, connect(foundry.url, lab.workspace.home)()) == expected, state
            assert all(path.startswith("/api/v2/") for path in foundry.requests)
        statuses[state] = {status for status, _ in expected.values()}
    assert statuses["solved"] == {"passed"} != statuses["blank"]
    assert troubles.met.keys() >= {429, 503, 308, "cut off"}


def remote_verdicts(lab, tmp_path):
    """Of the portable steps, read as on Foundry: without /api/lab, and taking the feeds as they were uploaded."""
    client = Client(local_client(lab.workspace).http, lab.workspace.home, lab_routes=False)
    judge = Judge(lab._unit, lab._attempt, client, tmp_path)
    return {step.number: judge.verdict(step) for step in lab._unit.steps if step.portable}


@pytest.mark.parametrize("number", [2, 3])
def test_an_upload_may_have_typed_the_dates(number, tmp_path, monkeypatch):
    monkeypatch.setenv("LABKIT_GRADING", "1")
    opening = f"labkit.open_unit({number}, seed=seed)"
    upload = 'lab.workspace.land("raw/shipments", lab.data / "shipments.csv")'
    cells = [cell for cell in solution_cells(number, {opening: f"{opening}\n{upload}"}) if "lab.play" not in cell]
    run_cells(cells, notebook := {"__name__": "__main__", "display": print})
    assert notebook["lab"].read("raw/shipments").schema["arrival_date"] == pl.Date
    assert unfinished(remote_verdicts(notebook["lab"], tmp_path)) == {}


def test_a_dataset_of_plain_files_does_not_block_the_capstone(tmp_path, monkeypatch):
    monkeypatch.setenv("LABKIT_GRADING", "1")
    run_cells(solution_cells(8), notebook := {"__name__": "__main__", "display": print})
    with notebook["ws"].transaction("contracts", "SNAPSHOT") as tx:
        tx.write("terms.pdf", b"%PDF-1.7")
    assert unfinished(remote_verdicts(notebook["lab"], tmp_path)) == {}
