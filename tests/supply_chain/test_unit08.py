import pytest

from tests.course.taking import take, unfinished

CONTRACTS = 'carriers.sort("valid_from").group_by("carrier_code").last()'
LANES = 'legs.group_by("lane").agg(pl.col("km").sum())'
LAST_JOIN = '.join(lanes, left_on="Lane", right_on="lane", how="left")'
SNAPSHOTS = 'snapshot_inputs=["carriers", "legs"]'
WRITE = "output.write_table(join_feeds(lines.polars(), carriers.polars(), legs.polars()))"
NEW = "rows = join_feeds(lines.polars(), carriers.polars(), legs.polars())"
OLD = 'output.polars(mode="previous", schema=rows.schema)'
TRIGGER = 'trigger=updated("raw/invoice_lines")'
GRAIN = 'key=["Invoice", "Line"]'
NO_QUESTION = {"answer(lab.read(backbone_name)) if": "None if"}
IN_TWO_STAGES = {
    'lines=Input("raw/invoice_lines")': 'lines=Input("clean/lines")',
    "lab.publish(backbone)": """
@incremental()
@transform.using(output=Output("clean/lines"), lines=Input("raw/invoice_lines"))
def clean(output, lines):
    output.write_table(lines.polars().drop("Billed on"))
lab.publish(clean)
lab.publish(backbone)""",
}
OWN_FILES = """
from pathlib import Path
import polars as pl
import labkit
from labkit.transforms import Input, Output, incremental, transform
from labkit.triggers import cron

sales = "".join(f'{n},0{n % 4},"${n},100.50",{"" if n % 9 else "gift"}\\n' for n in range(1, 31))
Path("sales.csv").write_text(f"Receipt,Shop,Amount,Note\\n{sales}", encoding="utf-8")
Path("shops.csv").write_text("code;town\\n00;Leeds\\n01;Ghent\\n02;Graz\\n", encoding="utf-8")
lab = labkit.open_unit(8)
lab.workspace.land("sales", "sales.csv")
lab.workspace.land("shops", "shops.csv")
lab.declare(driving="sales", key="Receipt", money="Amount", output="out/takings")
lab.declare_grain("One row per receipt", key="Receipt")
lab.attest("8.1", why="Shops are joined on the left, since one is not listed.")

@incremental(snapshot_inputs=["shops"], require_incremental=True, strict_append=True)
@transform.using(output=Output("out/takings"), sales=Input("sales"), shops=Input("shops"))
def takings(output, sales, shops):
    rows = sales.pandas().merge(shops.pandas().rename(columns={"code": "Shop", "town": "place"}), how="left")
    output.write_table(rows.fillna({"place": "unknown", "Note": ""}))

lab.publish(takings)
lab.build("out/takings")
lab.create_schedule("nightly", "out/takings", trigger=cron("30 3 * * *", "Europe/London"))
"""


def then(change):
    return {LAST_JOIN: f"{LAST_JOIN}.{change}"}


def instead(frame):
    return {"    contracts = ": f"    return {frame}\n    contracts = "}


RIGHT = {
    "in two stages": IN_TWO_STAGES | {TRIGGER: f'upstream=True, {TRIGGER} | updated("raw/carriers")'},
    "lazy, with only a sum joined, and feeds read as current": {
        SNAPSHOTS: "snapshot_inputs=[]",
        WRITE: WRITE.replace("lines.polars()", "lines.polars(True)").replace("polars()", 'polars(True, "current")'),
        TRIGGER: f'{TRIGGER} & cron("0 * * * *", "UTC")',
    }
    | then('drop("carrier_name", "valid_from", "payment_days")'),
}

ALL = "8.2 8.3 8.4 8.5"
# The steps that fail, then the first one's mistake and words of its cause.
WRONG = {
    "a copy": (instead("lines"), ALL, "nothing was joined", "Join another"),
    "a copy with made-up columns": (
        instead(
            'lines.with_columns(km=1, gross=pl.col("Net EUR") * 1.2, lane=pl.col("Lane").str.strip_chars(), leg="Line")'
        ),
        ALL,
        "nothing was joined",
        "Join another",
    ),
    "keys that match nothing": (
        {'right_on="carrier_code"': 'right_on="carrier_name"', "to_uppercase()": "reverse()"}
        | then('drop("carrier_code")'),
        ALL,
        "nothing was joined",
        "did not match",
    ),
    "an empty table": (then("clear()"), ALL, "empty output", "removed every row"),
    "the backbone as its own yardstick": (
        {'driving="raw/invoice_lines"': 'driving="freight_costs"'},
        ALL,
        "the driving table was built",
        "yardstick",
    ),
    "half of the key": ({'key="Invoice, Line"': 'key="Invoice"'}, ALL, "not the driving table's key", "rows apart"),
    "the total landed": ({"footer=1": "footer=0"}, ALL, "not the driving table's key", "totals"),
    "a key as money": ({'money="Net EUR"': 'money="Line"'}, ALL, "not a money column", "Net EUR"),
    "a token table": (
        {"    land_feeds()": "    land_feeds(); ws.write(feeds[0], ws.read(feeds[0]).head(9))"},
        ALL,
        "too few rows",
        "20 rows",
    ),
    "every contract joined": ({CONTRACTS: "carriers"}, "8.2 8.3 8.4", "repeated key", "raw/carriers"),
    "a fan-out declared as the grain": (
        {LANES: "legs", GRAIN: 'key=["Invoice", "Line", "leg"]'} | then("fill_null(0)"),
        "8.2 8.3 8.4",
        "repeated key",
        "raw/lane_legs",
    ),
    "a coarser grain declared": ({GRAIN: 'key=["Invoice"]'}, "8.2", "repeated key", "(Invoice, Line)"),
    "an inner join": (
        {'right_on="carrier_code", how="left"': 'right_on="carrier_code"'},
        "8.3 8.4",
        "missing rows",
        "left",
    ),
    "one row dropped": (then("slice(1)"), "8.3 8.4", "missing rows", "filter"),
    "credits made positive": (
        then('with_columns(pl.col("Net EUR").abs())'),
        "8.3 8.4",
        "the money changed",
        "as they are",
    ),
    "the right total on the wrong rows": (
        then('with_columns(pl.col("Net EUR").reverse())'),
        "8.3 8.4",
        "the money changed",
        "as they are",
    ),
    "not incremental": (
        {f"@incremental({SNAPSHOTS}, v2_semantics=True)": ""},
        "8.4",
        "not incremental",
        "not incremental",
    ),
    "recomputed and replaced": (
        {WRITE: f'output.set_mode("replace"); {WRITE}', SNAPSHOTS: SNAPSHOTS.replace("[", '["lines", ')},
        "8.4",
        "everything is recomputed",
        "new rows",
    ),
    "recomputed and anti-joined": (
        {
            WRITE: f'{NEW}; output.write_table(rows.join({OLD}, on=["Invoice", "Line"], how="anti"))',
            "lines.polars()": 'lines.polars(mode="current")',
        },
        "8.4",
        "everything is recomputed",
        "new rows",
    ),
    "old rows written again": (
        {WRITE: f'output.set_mode("replace"); {NEW}; output.write_table(pl.concat([{OLD}, rows]))'},
        "8.4",
        "the output is replaced",
        "only the new",
    ),
    "a feed that is no snapshot input": (
        {SNAPSHOTS: 'snapshot_inputs=["carriers"]'},
        "8.4",
        "a still feed is not a snapshot input",
        "['legs']",
    ),
    "a share of the invoice": (
        then('with_columns(share=pl.col("Net EUR") / pl.col("Net EUR").sum().over("Invoice"))'),
        "8.4",
        "a row depends on its batch",
        "its own driving row",
    ),
    "a join in name only": (instead('lines.with_columns(km=pl.col("Line") * 2)'), ALL, "nothing was joined", "a total"),
    "a feed's values, made up": (
        instead('lines.with_columns(payment_days=pl.col("Line") * 15)'),
        "8.4",
        "nothing was joined",
        "Input",
    ),
    "no trigger": ({f", {TRIGGER}": ""}, "8.5", "the trigger misses new rows", "updated("),
    "a trigger on a still feed": (
        {TRIGGER: 'trigger=updated("raw/carriers")'},
        "8.5",
        "the trigger misses new rows",
        "raw/invoice_lines",
    ),
    "waiting for a still feed too": (
        {TRIGGER: f'{TRIGGER} & updated("raw/carriers")'},
        "8.5",
        "the trigger misses new rows",
        "both sides",
    ),
    "weekly": ({TRIGGER: 'trigger=cron("0 6 * * 1", "UTC")'}, "8.5", "the trigger misses new rows", "every day"),
    "paused": ({"lab.summary()": "schedule.pause()"}, "8.5", "paused", "Resume"),
    "a stage left out": (IN_TWO_STAGES, "8.5", "a step is left out", "upstream=True"),
}


@pytest.mark.parametrize("edits", RIGHT.values(), ids=RIGHT)
def test_other_right_answers_pass(edits):
    assert unfinished(take(8, edits | NO_QUESTION)) == {}


def test_a_share_of_the_batch_is_found_however_small_it_is():
    share = then('with_columns(share=pl.col("Net EUR") / pl.col("Net EUR").sum())')
    verdict = take(8, share | {"seed=seed": "seed=seed, scale=3"}, steps=["8.4"])["8.4"]
    assert (verdict.share, verdict.mistake) == (0, "a row depends on its batch")


def test_the_learners_own_files_pass_in_pandas():
    assert unfinished(take(8, cells=[OWN_FILES])) == {}


@pytest.mark.parametrize(("edits", "steps", "mistake", "words"), WRONG.values(), ids=WRONG)
def test_a_wrong_answer_fails_the_right_steps_with_its_own_cause(edits, steps, mistake, words):
    verdicts = take(8, edits | NO_QUESTION)
    first = verdicts[steps.split()[0]]
    assert (first.mistake, words in first.cause) == (mistake, True), first.message
    assert {step: verdicts[step].status for step in unfinished(verdicts)} == dict.fromkeys(steps.split(), "failed")
