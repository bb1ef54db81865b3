import pytest

from labkit.course import load_course
from tests.course.taking import code_cells, solution_cells, take, unfinished

LOOKUPS = '["orders", "suppliers", "inventory", "supplier_map"]'
READ_NEW = "new = shipments.polars(lazy=True).unique()"
READ_ALL = 'new = shipments.polars(lazy=True, mode="current").unique()'
ANTI_JOIN = 'new = new.join(output.polars(lazy=True, mode="previous"), on="shipment_id", how="anti")'
SCORED = "score_lines(orders.polars(lazy=True), new, *lookups)"
WRITE = f"output.write_table({SCORED})"
TRIGGER = 'trigger=updated("raw/shipments"), retrigger=True'
SLOW_WATCH = 'updated("raw/shipments") & cron("0 */6 * * *", "UTC")'
STRICT = "strict_append=True,\n    v2"
NO_LIMIT = {", transaction_limit=3": ""}
UNCHECKED = {", checks=checks": ""}

# The limit is on a first transform, which the schedule builds on the way to its target.
IN_TWO_STAGES = {
    'Input("raw/shipments", transaction_limit=3)': 'Input("clean/shipments")',
    "lab.publish(backbone)": """
@incremental(v2_semantics=True, strict_append=True)
@transform.using(output=Output("clean/shipments"), raw=Input("raw/shipments", transaction_limit=3))
def clean(output, raw):
    output.write_table(raw.polars().unique())
lab.publish(clean)
lab.publish(backbone)""",
    TRIGGER: f"{TRIGGER}, upstream=True",
}


def on_an_empty_batch(statement):
    return {WRITE: f"if new.collect().is_empty():\n        {statement}\n    {WRITE}"}


RIGHT = {
    "in two stages, each with a limit": IN_TWO_STAGES
    | {'shipments=Input("clean/shipments")': 'shipments=Input("clean/shipments", transaction_limit=3)'},
    "UPDATEs, hourly, one transaction a build": {
        STRICT: "v2",
        "transaction_limit=3": "transaction_limit=1",
        TRIGGER: 'trigger=cron("0 * * * *", "UTC") & updated("raw/shipments"), retrigger=True',
    },
    "eager, with orders read as current": {
        LOOKUPS: '["suppliers", "inventory", "supplier_map"]',
        "orders.polars(lazy=True)": 'orders.polars(mode="current").lazy()',
        ANTI_JOIN: 'new = new.filter(~pl.col("shipment_id").is_in(output.pandas("previous").shipment_id.tolist()))',
    },
}
REPLACE = """scored = score_lines(orders.polars(lazy=True), new, *lookups)
    output.set_mode("replace")
    old = [output.polars(lazy=True, mode="previous")] if ctx.is_incremental else []
    output.write_table(pl.concat([*old, scored]))"""
WATERMARK = 'new = new.filter(pl.col("ship_date") > "2027-03-01")\n        '
NEWEST = 'output.polars(mode="previous")["{0}"].max()'
BY_DATE = {ANTI_JOIN: f'new = new.filter(pl.col("ship_date") > {NEWEST.format("ship_date")})'}
BY_ID = {ANTI_JOIN: f'new = new.filter(pl.col("shipment_id") > {NEWEST.format("shipment_id")})'}
ON_EVERY_COLUMN = {
    ANTI_JOIN: "pass",
    WRITE: f"""scored = {SCORED}.collect()
    old = output.polars(mode="previous", schema=scored.schema)
    output.write_table(scored.join(old, on=scored.columns, how="anti"))""",
}
# The five events in order: 1 where the wrong answer survives it.
WRONG_TRANSFORMS = [
    ({LOOKUPS: '["suppliers", "inventory", "supplier_map"]'}, "new orders joined only to new shipments", "10111"),
    (
        {LOOKUPS: '["orders", "suppliers", "inventory"]', "feed.polars(lazy=True)": 'feed.polars(True, "current")'},
        "mapping table not a snapshot input",
        "11101",
    ),
    ({LOOKUPS: '["orders", "suppliers", "inventory"]'}, "mapping table not a snapshot input", "00001"),
    ({READ_NEW: READ_ALL, ANTI_JOIN: "pass"}, "whole input appended", "00001"),
    ({READ_NEW: READ_ALL, ANTI_JOIN: "pass"} | UNCHECKED, "whole input appended", "00001"),
    ({READ_NEW: READ_ALL}, "everything recomputed", "00001"),
    ({STRICT: "v2", WRITE: REPLACE}, "always replace", "00001"),
    (
        UNCHECKED
        | {
            STRICT: "v2",
            WRITE: f'output.set_mode("replace"); output.write_table(new if ctx.is_incremental else {SCORED})',
        },
        "the columns change",
        "00001",
    ),
    (ON_EVERY_COLUMN, "an anti join on columns with nulls", "11011"),
    (ON_EVERY_COLUMN | UNCHECKED, "an anti join on columns with nulls", "11011"),
    ({ANTI_JOIN: "pass"}, "re-sent rows counted twice", "11011"),
    ({READ_NEW: READ_NEW.removesuffix(".unique()")} | UNCHECKED, "re-sent rows counted twice", "11010"),
    (
        {READ_NEW: READ_NEW.removesuffix(".unique()"), "new = new.join": "new = new.unique().join"},
        "re-sent rows kept in a snapshot run",
        "11110",
    ),
    (on_an_empty_batch("ctx.abort_job()"), "a job with nothing to add commits nothing", "11011"),
    (on_an_empty_batch("return") | {"limit=3": "limit=1"}, "a job with nothing to add commits nothing", "11011"),
    ({ANTI_JOIN: ANTI_JOIN.replace("shipment_id", "po_number")}, "repeats matched by order", "10111"),
    ({ANTI_JOIN: WATERMARK + ANTI_JOIN}, "a watermark loses late rows", "10111"),
    ({"semantic_version=1,\n)": "require_incremental=True,\n)"}, "require_incremental blocks a correction", "11110"),
]
WRONG_SCHEDULES = [
    ({TRIGGER: 'trigger=cron("* * * * *", "UTC"), retrigger=True'}, "too many runs"),
    ({TRIGGER: "retrigger=True"}, "manual trigger"),
    (NO_LIMIT, "re-trigger with no limit"),
    (NO_LIMIT | {", retrigger=True": ""}, "no transaction limit"),
    ({"transaction_limit=3": "transaction_limit=4"}, "no transaction limit"),
    ({", retrigger=True": ""}, "no re-trigger"),
    (IN_TWO_STAGES | {TRIGGER: TRIGGER}, "a stage is left out"),
    (IN_TWO_STAGES, "the limit is not on a target"),
    ({TRIGGER: 'trigger=cron("0 */6 * * *", "UTC"), retrigger=True'}, "trigger too slow"),
    ({f"{TRIGGER})": f"{TRIGGER}).pause()"}, "paused"),
    ({ANTI_JOIN: "new = new.slice(1)"}, "rows lost"),
    ({ANTI_JOIN: "new = pl.concat([new, new.head(1)])"} | UNCHECKED, "rows repeated"),
]
NO_BATCH = {'lab.play("batch 1")': ""}


@pytest.mark.parametrize("answer", RIGHT)
def test_right_answers_pass(answer):
    assert unfinished(take(4, RIGHT[answer])) == {}


@pytest.mark.parametrize(("edits", "mistake", "survives"), WRONG_TRANSFORMS, ids=[case[1] for case in WRONG_TRANSFORMS])
def test_a_wrong_transform_loses_just_the_events_that_it_gets_wrong(edits, mistake, survives):
    verdict = take(4, edits, steps=["4.5"])["4.5"]
    assert (verdict.status, verdict.mistake) == ("failed", mistake)
    assert "".join(str(int(part.share)) for part in verdict.parts.values()) == survives


@pytest.mark.parametrize(("edits", "words"), [(BY_DATE, "later dates"), (BY_ID, "later ids")], ids=["date", "id"])
def test_every_event_that_a_watermark_fails_names_it(edits, words):
    parts = take(4, edits, steps=["4.5"])["4.5"].parts.values()
    faults = {(part.mistake, words in part.cause) for part in parts if not part.share}
    assert faults == {("a watermark loses late rows", True)}


def test_rows_that_are_lost_in_another_way_are_not_blamed_on_a_watermark():
    parts = take(4, {ANTI_JOIN: f"{ANTI_JOIN}.filter(pl.col('shipped_qty') % 2 == 0)"}, steps=["4.5"])["4.5"].parts
    assert {part.mistake for part in parts.values() if not part.share} == {"rows dropped"}


@pytest.mark.parametrize(("edits", "mistake"), WRONG_SCHEDULES, ids=[case[1] for case in WRONG_SCHEDULES])
def test_a_wrong_schedule_fails_the_week_with_its_own_cause(edits, mistake):
    verdict = take(4, edits, steps=["4.6"])["4.6"]
    assert (verdict.status, verdict.mistake) == ("failed", mistake)


@pytest.mark.parametrize(
    ("edits", "then", "status", "words"),
    [
        ({}, "", "passed", "proxy"),
        ({STRICT: "v2"}, "", "passed", "UPDATE"),
        (NO_BATCH, "", "unknown", "SNAPSHOT"),
        ({ANTI_JOIN: "1 / 0"}, "", "failed", "ZeroDivisionError"),
        ({STRICT: "v2", WRITE: REPLACE}, "", "unknown", "replaced its output"),
        (NO_BATCH, 'lab.build("trusted_supply_chain", force=True)', "unknown", "nothing to append"),
        (
            NO_BATCH,
            'ws.write("trusted_supply_chain", lab.read("trusted_supply_chain"), "APPEND")',
            "failed",
            "not by a build",
        ),
    ],
)
def test_what_transactions_can_and_cannot_show(edits, then, status, words):
    verdict = take(4, edits, then=then, steps=["4.2"])["4.2"]
    assert verdict.status == status
    assert words in verdict.message


NOT_INCREMENTAL = NO_LIMIT | {
    "@incremental(\n": "dict(\n",
    READ_NEW: f'output.set_mode("modify")\n    {READ_NEW}',
}
LESS_THE_OUTPUT = 'if output.adds:\n        new = new.join(output.polars(lazy=True), on="shipment_id", how="anti")'


@pytest.mark.parametrize(
    ("edits", "mistake"),
    [
        (NOT_INCREMENTAL, "old rows added again"),
        ({READ_NEW: READ_ALL, ANTI_JOIN: "pass"}, "old rows added again"),
        (NOT_INCREMENTAL | {f"if ctx.is_incremental:\n        {ANTI_JOIN}": LESS_THE_OUTPUT}, "not incremental"),
    ],
)
def test_an_append_that_is_not_incremental_earns_nothing(edits, mistake):
    verdict = take(4, edits | UNCHECKED, steps=["4.2"])["4.2"]
    assert (verdict.share, verdict.mistake) == (0, mistake)


def test_an_error_on_an_empty_batch_is_shown():
    resent = take(4, on_an_empty_batch("1 / 0"), steps=["4.5"])["4.5"].parts["A batch sent twice"]
    assert (resent.share, "ZeroDivisionError" in resent.cause) == (1, True)


def test_aborting_on_an_empty_batch_is_right_without_a_limit():
    assert take(4, on_an_empty_batch("ctx.abort_job()") | NO_LIMIT, steps=["4.5"])["4.5"].status == "passed"


@pytest.mark.parametrize(("trigger", "blamed"), [('updated("raw/orders")', True), (SLOW_WATCH, False)])
def test_a_slow_trigger_is_said_to_miss_the_shipments_only_if_it_does(trigger, blamed):
    verdict = take(4, {TRIGGER: f"trigger={trigger}, retrigger=True"}, steps=["4.6"])["4.6"]
    assert (verdict.mistake, "raw/shipments" in verdict.cause) == ("trigger too slow", blamed)


@pytest.mark.parametrize(
    ("targets", "status"), [('"trusted_supply_chain", "scratch/heavy"', "failed"), ('"scratch/heavy"', "not started")]
)
def test_the_target_is_exactly_the_backbone(targets, status):
    assert take(4, {'targets=["trusted_supply_chain"]': f"targets=[{targets}]"}, steps=["4.3"])["4.3"].status == status


def test_running_the_untouched_notebook_first_does_not_use_up_the_batch():
    course = load_course()
    untouched = code_cells(course.notebooks / course.unit(4).notebook)
    cells = untouched[:2] + [cell for cell in untouched if "lab.play" in cell]
    cells += [cell for cell in solution_cells(4) if "score_lines" in cell or "lab.play" in cell]
    assert take(4, cells=cells, steps=["4.2"])["4.2"].status == "passed"


def test_the_reviewer_sees_what_was_published_beside_the_answers():
    verdicts = take(4, steps=["4.1", "4.4"])
    assert "strict_append=True" in verdicts["4.1"].facts["published @incremental"]
    assert verdicts["4.4"].facts["trigger of backbone"] == "datasetUpdated(shipments)"
    assert verdicts["4.4"].facts["re-trigger of backbone"] == "on"
