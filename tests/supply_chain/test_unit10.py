import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labkit.checks.rows import same_rows
from labkit.course import load_course, notebooks
from labkit.supply_chain.backbone import CONTRACT, MONEY
from labkit.supply_chain.unit10_testing import specimens
from labkit.supply_chain.unit10_testing.specimens.bugs import PLANTED
from tests.course.taking import run_cells, solution_cells, take

SETUP = ("import labkit", "lab = labkit.open_unit", "def join_feeds", "def tiny")


def cells_with(*texts, edits=None):
    return [cell for cell in solution_cells(10, edits) if any(text in cell for text in texts)]


def judged(step, cells, then=""):
    return take(10, cells=["seed = 1", *cells], then=then, steps=[step])[step]


def verdict_on(step, code):
    """The verdict on every test that the code defines, with none of the solution's."""
    publish = f'lab.publish_tests("{step}", [one for name, one in globals().items() if name.startswith("test_")])'
    return judged(step, [*cells_with(*SETUP), code, publish])


def three_tests(body):
    return "\n".join(f"def test_{name}(pipeline):\n    {body}" for name in "abc")


# One call that brings out every planted bug.
EVERY_EDGE = """
FEEDS = tiny(
    orders=[ORDER, ORDER | {"po_id": "PO-2", "supplier_id": "S-9", "sku": "NUT", "unit_price_usd": 0.1}],
    shipments=[
        SHIPMENT | {"arrival_date": "2027-05-10", "po_number": "po-1"},
        *[SHIPMENT | {"shipment_id": "SH-2", "po_number": "PO-2", "arrival_date": "2027-05-11", "shipped_qty": 3}] * 2,
    ],
    inventory=[SHELF, SHELF | {"warehouse": "South"}],
)
"""
AS_A_TABLE = """
from polars.testing import assert_frame_equal
RIGHT = pl.DataFrame({"shipment_id": ["SH-1", "SH-2"], "units_on_hand": [10, 0], "exposure_usd": [0.0, 0.3]})
""" + three_tests(
    "assert_frame_equal(pipeline(**FEEDS).select(RIGHT.columns), RIGHT, check_dtypes=False, check_row_order=False)"
)
IN_PANDAS = """
import pytest

def lines_of(pipeline):
    return pipeline(*(frame.to_pandas() for frame in FEEDS.values())).to_pandas().sort_values("shipment_id")

def test_money(pipeline):
    assert list(lines_of(pipeline).exposure_usd) == pytest.approx([0, 0.3])

def test_stock(pipeline):
    if list(lines_of(pipeline).units_on_hand) != [10, 0]:
        pytest.fail("wrong stock")

def test_rows(pipeline):
    assert len(lines_of(pipeline)) == 2
"""


@pytest.mark.parametrize("step", ["10.1", "10.2"])
@pytest.mark.parametrize("code", [AS_A_TABLE, IN_PANDAS], ids=["as a table", "in pandas"])
def test_other_right_tests_pass(step, code):
    verdict = verdict_on(step, EVERY_EDGE + code)
    assert verdict.status == "passed", verdict.message


OPEN = "a test of what the contract leaves open"
FAILS = "a test that always fails"
WRONG_TESTS = [
    ("10.1", "assert False", FAILS, "In test_a, line"),
    ("10.2", "pipeline(**FEEDS); assert False", FAILS, "The pipeline had returned"),
    ("10.1", "assert True", "a test that never calls the pipeline", "test_a never calls"),
    ("10.2", "assert len(join_feeds(**FEEDS)) == 2", "a test that never calls the pipeline", "test_a never calls"),
    ("10.1", "pipeline(**FEEDS); assert True", "a test that always passes", "returns no rows"),
    ("10.2", "return len(pipeline(**FEEDS)) == 2", "a value is not asserted", "caught 0 of 7"),
    ("10.2", "assert len(pipeline(**FEEDS)) == 2", "a value is not asserted", "caught 3 of 7"),
    ("10.2", "assert len(pipeline(**tiny())) == 1", "a case is not tested", "Write one with the same shipment twice"),
    ("10.1", 'assert pipeline(**FEEDS)["shipment_id"].to_list() == ["SH-1", "SH-2"]', OPEN, "written in SQL"),
    ("10.1", 'assert pipeline(**FEEDS)["exposure_usd"].max() == 0.3', OPEN, "written with joins"),
    ("10.1", 'assert pipeline(**FEEDS)["sku"].len() == 2', OPEN, "ColumnNotFoundError"),
    ("10.2", "pipeline(**tiny(orders=[]))['late_flag'][0]", FAILS, "no shipment of the test names one of its orders"),
    ("10.1", "pipeline(tiny())", FAILS, "Is the ** before tiny missing?"),
    ("10.1", "pipeline(**tiny(shipments=[SHIPMENT] * 51))", FAILS, "has 51 rows"),
    ("10.1", "pipeline(**tiny(orders=[ORDER, ORDER]))", FAILS, "each po_id comes once"),
    ("10.1", 'pipeline(**tiny(shipments=[SHIPMENT, SHIPMENT | {"shipped_qty": 1}]))', FAILS, "only unchanged"),
    ("10.1", 'pipeline(**tiny(shipments=[SHIPMENT | {"arrival_date": None}]))', FAILS, "cannot give it None"),
    ("10.1", 'pipeline(**tiny(shipments=[{"shipped_qty": 1}]))', FAILS, "needs the column shipment_id"),
]


@pytest.mark.parametrize(("step", "body", "mistake", "words"), WRONG_TESTS, ids=lambda text: text[:40])
def test_wrong_tests_fail_with_their_own_cause(step, body, mistake, words):
    verdict = verdict_on(step, EVERY_EDGE + three_tests(body))
    assert (verdict.status, verdict.mistake) == ("failed", mistake), verdict.message
    assert words in verdict.message
    assert verdict.share == (3 / 7 if "3 of 7" in words else 0)


def test_the_last_day_of_the_calendar_is_a_date_like_any():
    feeds = 'orders=[ORDER | {"promised_date": date.max}], shipments=[SHIPMENT | {"arrival_date": "9999-12-31"}]'
    assert "caught 0 of 7" in verdict_on("10.2", f"def test_a(pipeline): pipeline(**tiny({feeds}))").seen


def test_the_example_alone_is_too_few():
    assert verdict_on("10.1", "def test_a(pipeline): assert len(pipeline(**tiny())) == 1").mistake == "too few tests"


def test_the_card_names_each_bug_once_and_says_which_got_through():
    edits = {"    test_no_stock_is_zero,\n": "", "run(basics, join_feeds)": "", "run(edges, join_feeds)": ""}
    verdict = judged("10.2", cells_with(*SETUP, "lab.publish_tests", edits=edits))
    missed = "No stock gives null, not 0"
    assert [row["planted bug"] for row in verdict.rows] == [bug for bug in PLANTED if bug != missed]
    assert list(verdict.parts_to_show) == [missed]
    assert verdict.share == 6 / 7


def test_a_test_that_knows_a_bug_by_name_earns_nothing_without_feeds_that_show_it():
    by_name = """
import sys
def test_a(pipeline):
    pipeline(**tiny())
    drill = sys._getframe(2).f_locals
    assert any(bug is None for _, bug in drill["lineup"].following(drill["script"]))
"""
    assert verdict_on("10.2", by_name).seen == "Your tests caught 0 of 7 planted bugs."


def rows_of(**columns):
    return st.fixed_dictionaries({name: st.sampled_from(values) for name, values in columns.items()})


@pytest.fixture(scope="module")
def notebook():
    names = {"__name__": "__main__"}
    run_cells(cells_with("import labkit", "def join_feeds", "def tiny"), names)
    return names


@settings(max_examples=30)
@given(
    orders=st.lists(
        rows_of(po_id=["PO-1", "PO-2"], supplier_id=["S-1", "S-2"], sku=["BOLT", "NUT"], unit_price_usd=[0.1, 19.99]),
        unique_by=lambda row: row["po_id"],
    ),
    shipments=st.lists(
        rows_of(
            shipment_id=["SH-1", "SH-2", "SH-3"],
            po_number=["PO-1", " po-2 ", "PO-3"],
            shipped_qty=[0, 3],
            arrival_date=["2027-05-09", "2027-05-10", "2027-05-11"],
        ),
        unique_by=lambda row: row["shipment_id"],
    ),
    inventory=st.lists(rows_of(sku=["BOLT", "NUT"], units_on_hand=[0, 5]), max_size=3),
)
def test_the_right_pipelines_agree_with_the_notebooks_own(notebook, orders, shipments, inventory):
    orders = [notebook["ORDER"] | order for order in orders]
    feeds = notebook["tiny"](orders=orders, shipments=shipments + shipments[:1], inventory=inventory)
    right = notebook["join_feeds"](**feeds)
    lineup = specimens.lineup({})
    for call in lineup.answers(lineup.case_of(**feeds)).values():
        table = lineup.output(call).select(*CONTRACT)
        assert same_rows(table, right, ["shipment_id"], money=MONEY).status == "passed"


def test_the_same_tests_run_under_pytest_as_the_notebook_says(tmp_path):
    course = load_course()
    cells = notebooks.read(course.solutions / course.unit(10).notebook)["cells"]
    [conftest] = re.findall(r"(?s)```python\n(.*?)```", "".join("".join(cell["source"]) for cell in cells))
    (tmp_path / "conftest.py").write_text(conftest, encoding="utf-8")
    bug = {"inventory = inventory.polars(lazy=True)": 'inventory = inventory.polars(lazy=True).unique("sku")'}
    for name, parts in {
        "backbone.py": cells_with("import labkit", "def join_feeds", "def backbone", edits=bug),
        "test_backbone.py": cells_with("import labkit", "def tiny", "lab.publish_tests"),
    }.items():
        (tmp_path / name).write_text(re.sub(r"(?m)^(lab\.|run\().*", "", "\n".join(parts)), encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 9 passed" in ran.stdout, ran.stdout
    assert "FAILED test_backbone.py::test_stock_is_summed_over_warehouses" in ran.stdout


def watching(edits):
    cells = cells_with("import labkit", "lab = labkit.open_unit", "def accept", edits=edits)
    return judged("10.3", cells)


ON_THE_OUTPUT_IN_PANDAS = {
    'Output("accepted/orders"), delivery=Input("inbox/orders", checks=checks)': (
        'Output("accepted/orders", checks=checks), delivery=Input("inbox/orders")'
    ),
    "delivery.polars(lazy=True)": "delivery.pandas()",
    "E.schema().contains(columns)": "E.all(*(E.col(name).exists() for name in columns))",
}
AT_THE_ARCHIVES_LIMITS = {
    "E.schema().contains(columns)": "E.all(*(E.col(name).non_null() for name in columns))",
    "gte(115)": "gt(129)",
    '("unit_price_usd").lte(3000)': '("unit_price_usd").max_value().lte(950)',
    "to_current_time().lte(timedelta(hours=18))": "from_current_time().gte(timedelta(hours=-9))",
}


@pytest.mark.parametrize("edits", [ON_THE_OUTPUT_IN_PANDAS, AT_THE_ARCHIVES_LIMITS])
def test_other_right_expectations_pass(edits):
    assert (verdict := watching(edits)).status == "passed", verdict.message


TOO_TIGHT = "a check stops a good day"
WRITE = "output.write_table(delivery.polars(lazy=True))"
WRONG_CHECKS = [
    ({"gte(115)": "gte(150)"}, TOO_TIGHT, "a quiet Sunday", 0),
    ({"lte(3000)": "lte(200)"}, TOO_TIGHT, "one very dear order", 0),
    ({"hours=18": "hours=6"}, TOO_TIGHT, "came slowly", 0),
    ({'on_error="FAIL"': 'on_error="WARN"'}, "only a warning", "Use 'FAIL'", 0),
    ({'dollars", on_error="FAIL"': 'dollars", on_error="WARN"'}, "only a warning", "Prices in cents", 0.75),
    ({"gte(115)": "gt(0)"}, "not stopped: half the usual rows", "Only 100 rows", 0.75),
    ({"hours=18": "days=2"}, "not stopped: a stale feed", "Yesterday's file", 0.75),
    ({"lte(3000)": "gt(0)"}, "not stopped: prices in cents", "ceiling", 0.75),
    ({"schema().contains(columns)": 'col("sku").exists()'}, "not stopped: a renamed column", "due_date", 0.75),
    ({WRITE: WRITE.replace("True)", "True).head(5)")}, "rows changed", "5 rows were written", 0),
    (
        {"gte(115)": "gt(0)", WRITE: f"assert delivery.polars().height > 115; {WRITE}"},
        "stopped without a check",
        "no check failed",
        0.75,
    ),
]


@pytest.mark.parametrize(("edits", "mistake", "words", "share"), WRONG_CHECKS, ids=lambda one: str(one)[:30])
def test_wrong_expectations_fail_with_their_own_cause(edits, mistake, words, share):
    verdict = watching(edits)
    assert (verdict.status, verdict.mistake, verdict.share) == ("failed", mistake, share), verdict.message
    assert words in verdict.message
    assert len(verdict.rows) == 14


def test_a_check_on_a_column_that_is_not_there_lists_just_those_that_are():
    cause = watching({'E.col("exported_at")': 'E.col("landed_at")'}).cause
    assert '"landed_at"; valid columns: ["po_id"' in cause
    assert '"exported_at"]' in cause


def repairing(edits, then=""):
    cells = cells_with(*SETUP, "noticed = ", "affected = ", "def backbone", edits=edits)
    return judged("10.4", cells, then)


ANTI_JOIN = 'after.join(before, on="shipment_id", how="anti")'
JOINED = "output.write_table(join_feeds(orders, new, suppliers, inventory))"
FROM_TRANSACTIONS_IN_PANDAS = {
    "at=released": 'at=ws.transactions("trusted_supply_chain")[3]',
    ANTI_JOIN: "after.to_pandas().set_index('shipment_id').drop(before['shipment_id'].to_list())",
    "semantic_version=2": "semantic_version=7",
    JOINED: JOINED.replace("inventory))", "inventory).collect().to_pandas())"),
}
ONLY_THE_WRONG_ROWS = """
now = lab.read("trusted_supply_chain")
lab.deploy(after.join(now, on=["shipment_id", "units_on_hand"], how="anti").select("shipment_id"), "incident/affected")
"""


@pytest.mark.parametrize(("edits", "then"), [(FROM_TRANSACTIONS_IN_PANDAS, ""), ({}, ONLY_THE_WRONG_ROWS)])
def test_other_right_repairs_pass(edits, then):
    assert (verdict := repairing(edits, then)).status == "passed", verdict.message


def test_finding_the_rows_before_the_repair_is_no_failure():
    verdict = judged("10.4", cells_with(*SETUP, "noticed = ", "affected = "))
    assert (verdict.status, verdict.share) == ("not started", 1 / 3)


RE_READ = f"""lab.play("more shipments"); lab.build("trusted_supply_chain")
after = lab.read("trusted_supply_chain"); lab.deploy({ANTI_JOIN}, "incident/affected")"""
NO_DECORATOR = {"@incremental(": "dict(", "if ctx.is_incremental:": "if False:"}
REPLACING = {
    "strict_append=True, ": "",
    JOINED: """rows = join_feeds(orders, new, suppliers, inventory); output.set_mode("replace")
    output.write_table(pl.concat([output.polars(lazy=True, mode="previous"), rows]) if ctx.is_incremental else rows)""",
}
WRONG_REPAIRS = [
    ({ANTI_JOIN: "after"}, "", "rows from before the release", 2),
    ({"at=released)": "at=monday_noon)"}, "", "rows from before the release", 2),
    ({"at=noticed)": "at=noticed - timedelta(days=1))"}, "", "affected rows missed", 2),
    ({}, RE_READ, "rows from after the incident", 2),
    ({"semantic_version=2": "semantic_version=1"}, 'lab.build("trusted_supply_chain", True)', "old rows not redone", 1),
    (
        {"inventory.polars(lazy=True)": 'inventory.polars(lazy=True).unique("sku", keep="first")'},
        "",
        "rebuilt with the bug",
        1,
    ),
    (NO_DECORATOR, "", "no longer incremental", 2),
    ({"shipments.polars(lazy=True)": 'shipments.polars(lazy=True, mode="current")'}, "", "everything recomputed", 2),
    (REPLACING, "", "always replace", 2),
]


@pytest.mark.parametrize(("edits", "then", "mistake", "parts"), WRONG_REPAIRS, ids=lambda one: str(one)[:30])
def test_wrong_repairs_fail_with_their_own_cause(edits, then, mistake, parts):
    verdict = repairing(edits, then)
    assert (verdict.status, verdict.mistake, verdict.share) == ("failed", mistake, parts / 3), verdict.message
