import errno
import json
from unittest import mock

import nbformat
import pandas as pd
import papermill
import pytest

import labkit
from labkit.course import attempts, checklist, load_course
from labkit.transforms import Input, Output, transform, transform_polars
from labkit.transforms import expectations as E
from labkit.widgets.view import RESULTS_TYPE
from tests.course.taking import run_cells, solution_cells

COURSE = load_course()
ANSWER = "Left joins, because some suppliers are missing."


def copy(orders):
    return orders


COPY = transform_polars(Output("x"), orders=Input("raw/orders"))(copy)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return labkit.open_unit(2)


def test_the_package_exports_only_its_public_names():
    assert all(callable(getattr(labkit, name)) for name in labkit.__all__)
    assert not hasattr(labkit, "Lab")


def test_a_new_attempt_starts_afresh_and_the_checklist_follows_each_check(lab, tmp_path):
    lab.deploy(lab.read("raw/orders"), to="trusted_supply_chain")
    lab.step("2.2")
    again = labkit.open_unit(2)
    assert checklist.load(tmp_path, COURSE.name) == {"2.2": "passed"}
    assert again.verdicts()["2.2"].status == "not started"
    assert checklist.load(tmp_path, COURSE.name) == {}


def test_practice_leaves_the_checklist_alone(lab, tmp_path):
    practice = labkit.open_unit(2, practice=True)
    practice.deploy(practice.read("raw/orders"), to="trusted_supply_chain")
    card = practice.step("2.2")
    assert "passed" in repr(card)
    assert "Show solution" not in [button.description for button in card.widget.children[2].children]
    assert checklist.load(tmp_path, COURSE.name) == {}


@pytest.mark.parametrize("blank", [..., "", "…", "ok"])
def test_a_blank_withdraws_an_earlier_answer(lab, blank):
    lab.declare_grain("One row per shipment", key="shipment_id")
    lab.attest("2.1", why=ANSWER)
    assert lab.verdicts()["2.1"].facts["answer: why"] == ANSWER
    lab.attest("2.1", why=blank)
    assert lab.verdicts()["2.1"].status == "not started"


def test_the_graders_seed_overrides_the_notebooks(lab, monkeypatch):
    default = lab.read("raw/orders")
    monkeypatch.setenv("LABKIT_SEED", "5")
    assert not labkit.open_unit(2, seed=1).read("raw/orders").equals(default)


def test_this_seeds_files_match_the_shipped_data(lab):
    assert (lab.data / "orders.csv").read_bytes() == (COURSE.workbook / "data" / "orders.csv").read_bytes()


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda lab: lab.step("2.9"), "Its steps are"),
        (lambda lab: lab.play("monday"), "no story"),
        (lambda lab: lab.declare_grain("One row", key=[1]), "column names"),
        (lambda lab: lab.declare_grain("One row", key="po_id, shipment_id"), "is a list"),
        (lambda lab: lab.deploy("orders", to="x"), "DataFrame comes first"),
        (lambda lab: lab.deploy(pd.DataFrame({"tier": ["low", 0]}), to="x"), "one type"),
        (lambda lab: lab.build(COPY), "copy builds 'x'"),
        (lambda lab: lab.create_schedule("daily", targets=COPY), "copy builds 'x'"),
        (lambda lab: Output("x", checks=[E.primary_key("id")]), "is a Check"),
        (lambda lab: transform.using(output=Output("x"))(copy), r"passes \(output\), but copy takes \(orders\)"),
        (lambda lab: labkit.open_unit(2, seed="seven"), "whole number"),
    ],
)
def test_a_slip_gets_one_line_and_no_traceback(lab, slip, words):
    with pytest.raises(labkit.LabkitError, match=words) as raised:
        slip(lab)
    assert len(raised.value._render_traceback_()) == 1


def test_two_files_in_one_landing_are_refused(lab):
    with pytest.raises(labkit.LabkitError, match="one file"), lab.workspace.transaction("x", "APPEND") as tx:
        tx.land(lab.data / "orders.csv", lab.data / "shipments.csv")


def test_plain_papermill_takes_a_seed_and_leaves_results_and_pictures_in_the_notebook(tmp_path):
    solution = COURSE.solutions / "02-join-the-backbone.ipynb"
    papermill.execute_notebook(solution, tmp_path / "out.ipynb", {"seed": 7}, cwd=tmp_path, progress_bar=False)
    ran = nbformat.read(tmp_path / "out.ipynb", 4)
    outputs = [output for cell in ran.cells for output in cell.get("outputs", [])]
    assert "with seed 7" in json.dumps(outputs)
    *cards, summary = [output.data for output in outputs if RESULTS_TYPE in output.get("data", {})]
    assert sum(step["points"] for step in summary[RESULTS_TYPE]["steps"].values()) == 17
    assert "<b>17 of 20 points" in summary["text/html"]
    assert 'data-step="2.5" data-status="passed"' in "".join(card["text/html"] for card in cards)
    assert "widgets" not in ran.metadata


@pytest.mark.parametrize(
    "broken",
    ["labkit.client.client.Client.table", "labkit.workspace.datasets.history.DatasetView.scan"],
    ids=["check", "API"],
)
def test_a_card_says_that_labkit_failed_and_keeps_the_traceback(lab, tmp_path, broken):
    lab.deploy(lab.read("raw/orders"), to="trusted_supply_chain")
    with mock.patch(broken, side_effect=KeyError("<injected>")):
        card = lab.step("2.2")
    assert all(words in repr(card) for words in ("unknown", "labkit itself failed", "Traceback", "<injected>"))
    assert "&lt;injected&gt;" in card.widget.children[1].value
    assert checklist.load(tmp_path, COURSE.name) == {"2.2": "unknown"}


def test_a_failed_write_in_a_cards_drill_is_not_the_learners_failure(lab):
    names = {"__name__": "__main__", "display": print}
    run_cells([cell for cell in solution_cells(3) if not cell.startswith(("lab.step", "lab.summary"))], names)
    with mock.patch(
        "labkit.workspace.datasets.blobs.encode_schema", side_effect=OSError(errno.ENOSPC, "No space left")
    ):
        assert "labkit itself failed" in repr(names["lab"].step("3.3"))
    assert names["lab"].verdicts(["3.3"])["3.3"].status == "passed"


def test_a_dataset_reads_as_pandas_and_any_frame_comes_back_as_polars(lab):
    orders = lab.read("raw/orders")
    in_pandas = lab.pandas("raw/orders")
    assert isinstance(in_pandas, pd.DataFrame)
    for frame in (in_pandas, orders, orders.lazy()):
        assert lab.to_polars(frame).select("po_id", "ordered_qty").equals(orders.select("po_id", "ordered_qty"))


def test_the_attempt_records_the_library_of_the_learners_own_work(lab):
    def library():
        return attempts.load(lab.workspace.catalog.folder.parent, seed=1).library

    lab.deploy(lab.pandas("raw/orders"), to="mine")
    lab.deploy(lab.read("raw/orders"), to="scratch/example")
    assert library() == "pandas"
    lab.publish(COPY)
    assert library() == "polars"
