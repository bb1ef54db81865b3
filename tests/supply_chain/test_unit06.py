"""Unit 6's table of right and wrong answers."""

import pytest

from tests.course.taking import solution_cells, take, unfinished

ORDER_TYPE = 'backed_by="order_risk", primary_key="po_id", edit_only=notes'
WRITE_ORDERS = 'output.write_table(orders.sort("po_id"))'
FILTER = 'lines.filter(pl.col("region") == region.value, pl.col("risk_score") >= min_score.value)'
SCOPE = ', "min_score": 100}, projects=["Supply Chain"]'
REGION, SCORE = 'region=param("order", "region")', 'min_score=param("min_score")'
MARK = 'modify("order", status="Escalated", escalated_by=current_user, watchlist_run=run_rid)'
GROUP, AMOUNT = 'user_groups.includes("buyers")', 'param("order", "exposure_usd").at_least(10_000)'
PARALLEL = 'parallel_by="region",'
FORM, REFRESH = 'form = {"order": ', "refresh = run_schedule("


def declaring(output, score):
    """Code that publishes a transform with these parameters, since a schedule can have no others."""
    ports = f'output=Output("{output}"), region=StringParam(""), {score}=IntegerParam(0)'
    return f"lab.publish(transform.using({ports})(lambda output, region, {score}: None))\n"


RIGHT = {
    "other names, extra columns and other operators": {
        '"order_risk"': '"ontology/orders"',
        'pl.col("region").first(),': 'pl.col("region", "sku").max(), pl.len().cast(pl.Int16),',
        'pl.col("exposure_usd").sum()': 'pl.col("exposure_usd").sum().round(2)',
        '"watchlist refresh"': '"lists"',
        "region=StringParam": "area=StringParam",
        "backbone, region, min_score": "backbone, area, min_score",
        FILTER: 'lines.filter(region=area.value).filter(pl.col("risk_score") > min_score.value - 1).drop("sku")',
        '{"region": "EMEA"': '{"area": None',
        REGION: 'area=param("order", "region")',
        PARALLEL: 'parallel_by="area", force=True,',
        "rules=[refresh, mark]": "rules=[mark, refresh]",
        'form = {"order": Parameter("Order"), "min_score": Parameter("integer", at_least=0)}': (
            'form = {"min_score": Parameter("long"), "order": Parameter("Order")}'
        ),
        GROUP: 'user_groups.includes_any(["buyers"]) & current_user.is_not("intern")',
        AMOUNT: '~param("order", "exposure_usd").less_than(10_000)',
    },
    "a deployed pandas frame, and a Create rule that holds the run": {
        'lab.publish(order_risk)\nlab.build("order_risk")': (
            'rules = {"region": "first", "exposure_usd": "sum", "risk_score": "max"}\n'
            'lab.deploy(lab.read("trusted_supply_chain").to_pandas().groupby("po_id").agg(rules), to="order_risk")\n'
            'lab.workspace.write("tickets", pl.DataFrame(schema={"id": pl.String, "run": pl.String}))\n'
            'ontology.create_object_type("Ticket", "tickets", "id")\n'
            "from labkit.actions import create_or_modify"
        ),
        ", watchlist_run=run_rid": "",
        "rules=[refresh, mark]": 'rules=[refresh, mark, create_or_modify("Ticket", id=param("order"), run=run_rid)]',
    },
}

# The step, its `mistake`, some words of its message, and what the learner wrote.
WRONG = [
    (
        "6.1",
        "wrong key",
        "one row per po_id",
        {ORDER_TYPE: 'backed_by="trusted_supply_chain", primary_key="shipment_id"'},
    ),
    ("6.1", "wrong exposure_usd", "sum over its lines", {'("exposure_usd").sum(),': '("exposure_usd").first(),'}),
    ("6.1", "wrong risk_score", "highest", {'pl.col("risk_score").max()': 'pl.col("risk_score").mean()'}),
    ("6.1", "wrong region", "same region", {'pl.col("region").first()': 'pl.lit("EMEA").alias("region")'}),
    ("6.1", "missing rows", "1 of", {WRITE_ORDERS: "output.write_table(orders.slice(1))"}),
    ("6.1", "missing column", "risk_score", {'pl.col("risk_score").max(),': ""}),
    ("6.1", "missing property", '"status": "string"', {", edit_only=notes": ""}),
    ("6.1", "created under another name", "Orders", {'("Order", backed_by="order_risk"': '("Orders", "order_risk"'}),
    (
        "6.1",
        "not made from the backbone",
        "drift",
        {
            '@transform.using(output=Output("order_risk"), backbone=Input("trusted_supply_chain"))': (
                'lab.workspace.write("copy", lab.read("trusted_supply_chain"))\n'
                '@transform.using(output=Output("order_risk"), backbone=Input("copy"))'
            )
        },
    ),
    ("6.2", "user-scoped schedule", "projects=", {SCOPE: ', "min_score": 100}'}),
    ("6.2", "no schedule rule", "run_schedule", {"rules=[refresh]": 'rules=[modify("order", status="x")]'}),
    ("6.2", "a value is not passed on", '"order", "region"', {REGION: 'region="EMEA"'}),
    ("6.2", "a value is not passed on", "min_score", {f", {SCORE}": "", ', "min_score": 100': ""}),
    (
        "6.2",
        "wrong target",
        "order_risk",
        {FORM: declaring("order_risk", "min_score") + FORM, '"watchlist", parameters': '"order_risk", parameters'},
    ),
    (
        "6.2",
        "a value does not reach the transform",
        "no parameter score",
        {
            SCORE: 'score=param("min_score")',
            '"min_score": 100': '"score": 100',
            "IntegerParam(100)": "IntegerParam(0)",
            FORM: declaring("watchlist", "score") + FORM,
            REFRESH: "lab.publish(watchlist)\n" + REFRESH,
        },
    ),
    ("6.2", "the transform ignores a parameter", ".value", {"== region.value": '== "EMEA"'}),
    ("6.2", "the transform ignores a parameter", ".value", {">= min_score.value": ">= 50"}),
    ("6.2", "> for at least", ">=", {">= min_score.value": "> min_score.value"}),
    ("6.2", "the build failed", "In watchlist, line", {"== region.value": "== region"}),
    ("6.2", "repeated rows", "each once", {FILTER: f"pl.concat([{FILTER}, {FILTER}.head(1)])"}),
    ("6.2", "wrong risk_score", "only filter", {FILTER: f"{FILTER}.with_columns(risk_score=100)"}),
    ("6.3", "status not set", "'escalated'", {'status="Escalated"': 'status="escalated"'}),
    ("6.3", "user not recorded", "current_user", {"escalated_by=current_user": 'escalated_by="buyer"'}),
    ("6.3", "run RID not written", "no quotes", {"watchlist_run=run_rid": 'watchlist_run="run_rid"'}),
    (
        "6.3",
        "overwrites a backed property",
        "no rebuild",
        {"watchlist_run=run_rid": "watchlist_run=run_rid, risk_score=100"},
    ),
    ("6.3", "wrong object edited", "modify(", {MARK: 'labkit.actions.delete("order")'}),
    ("6.4", "someone who is no buyer gets through", "The engineer", {GROUP: 'current_user.is_not("intern")'}),
    ("6.4", "someone who is no buyer gets through", "The intern", {GROUP: f"{GROUP} | {AMOUNT}"}),
    ("6.4", "a buyer is refused", "The senior buyer", {GROUP: 'current_user.is_("buyer")'}),
    ("6.4", "a buyer is refused", "limit itself", {"at_least(10_000)": "at_least(10_000.01)"}),
    ("6.4", "a small order gets through", "$9,999.99", {"at_least(10_000)": "at_least(9_999)"}),
    ("6.5", "setups not keyed by region", "50, 55, 70, 80", {PARALLEL: 'parallel_by="min_score",'}),
    ("6.5", "the transform ignores a parameter", "Americas", {"== region.value": '!= "Mars"'}),
]


def verdict_at(step, edits):
    """On the step's own card."""
    cells = solution_cells(6, edits)
    return take(6, cells=cells[: cells.index(f'lab.step("{step}")')], steps=[step], errors_allowed=True)[step]


@pytest.mark.parametrize("edits", RIGHT.values(), ids=RIGHT)
def test_other_right_answers_pass(edits):
    assert unfinished(take(6, edits)) == {}


@pytest.mark.parametrize(("step", "mistake", "words", "edits"), WRONG, ids=[f"{row[0]} {row[1]}" for row in WRONG])
def test_a_wrong_answer_fails_its_step_with_its_cause(step, mistake, words, edits):
    verdict = verdict_at(step, edits)
    assert (verdict.status, verdict.mistake) == ("failed", mistake), verdict.message
    assert words in verdict.message


@pytest.mark.parametrize(
    ("step", "words", "edits"),
    [
        ("6.2", "its message says what is missing", {f", {SCORE}": ""}),
        ("6.2", "two different scores", {'("APAC", 80), ("EMEA", 50)': '("EMEA", 50)'}),
        ("6.3", "edits no object", {MARK: "..."}),
        ("6.4", "anyone can apply it", {", criteria=criteria": ""}),
        ("6.5", "not parallelized", {PARALLEL: ""}),
    ],
)
def test_a_step_left_undone_earns_nothing_and_says_what_is_next(step, words, edits):
    verdict = verdict_at(step, edits)
    assert verdict.status == "not started", verdict.message
    assert words in verdict.message


def test_a_slip_in_one_step_costs_only_that_step():
    edits = {'pl.col("exposure_usd").sum(),': 'pl.col("exposure_usd").max(),', GROUP: 'current_user.is_("buyer")'}
    assert list(unfinished(take(6, edits))) == ["6.1", "6.4"]


def test_the_failure_that_the_unit_invites_spoils_no_step():
    failing = 'ontology.wait(as_buyer.apply("escalate-order", order=worst_order("EMEA"), min_score=101).run_rid)'
    assert unfinished(take(6, then=f'assert {failing}.status == "Failed"', steps=["6.2"])) == {}


def test_after_the_last_step_an_earlier_cell_prints_each_regions_own_list():
    [escalate] = (cell for cell in solution_cells(6) if "def worst_order" in cell)
    listen = "said = []; print = lambda *words: said.append(words[-1])"
    regions = 'assert [[region for region, _ in held] for held in said[1::2]] == [["APAC"], ["EMEA"]], said'
    take(6, then="\n".join([listen, escalate, regions]), steps=[])
