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
ONLY_THE_WORK = {"answer(read(backbone_name)) if": "None if", "widgets.inspect_join(ws, *landed) if": "None if"}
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
    "lazy, with only a sum and a count joined, and feeds read as current": {
        SNAPSHOTS: "snapshot_inputs=[]",
        WRITE: WRITE.replace("lines.polars()", "lines.polars(True)").replace("polars()", 'polars(True, "current")'),
        TRIGGER: f'{TRIGGER} & cron("0 * * * *", "UTC")',
    }
    | {CONTRACTS: 'carriers.group_by("carrier_code").agg(contracts=pl.len())'},
    "a total after a filter, a list as text, and the time of loading": {
        LANES: 'legs.filter(mode="sea").group_by("lane").agg(at_sea=pl.col("km").sum())',
        CONTRACTS: 'carriers.group_by("carrier_code").agg(terms=pl.col("payment_days").cast(str).str.join(", "))',
        "import labkit\n": "import labkit\nfrom datetime import datetime\n",
    }
    | then('with_columns(loaded_at=datetime.now(), second=pl.lit(f"{datetime.now():%X}"))'),
    "money as an expression, kept under a new name": {'money="Net EUR"': 'money="Net EUR * 1.2"'}
    | then('with_columns(gross=(pl.col("Net EUR") * 1.2).round(2)).drop("Net EUR")'),
    "in pandas, through the notebook's own cells": {
        "read = lab.read": "read = lab.pandas",
        ".polars()": ".pandas()",
    }
    | instead(
        'lines.merge(legs.groupby("lane").km.sum(), how="left", left_on="Lane", right_index=True)'
        ".assign(known=lambda rows: rows.Carrier.isin(carriers.carrier_code))"
    ),
    "values that the driving table has too, by code that needs rows in a feed": {
        CONTRACTS: 'carriers.select("carrier_code", listed_as="carrier_code").unique()',
        "    contracts = ": "    assert legs.height\n    contracts = ",
    },
}

ALL = "8.2 8.3 8.4 8.5"
CARRIERS_MATCH_NOTHING = {'right_on="carrier_code"': 'right_on="carrier_name"'}
# The steps that fail, then the first one's mistake and words of its message.
WRONG = {
    "a copy": (instead("lines"), "8.2 8.3 8.4", "nothing was joined", "Join another"),
    "a copy with made-up columns": (
        instead('lines.with_columns(km=1, payment_days=pl.col("Line") * 15, lane=pl.col("Lane").str.strip_chars())'),
        "8.4",
        "nothing was joined",
        "nothing in it comes from that feed",
    ),
    "a flag, and no other input": (
        {
            '    carriers=Input("raw/carriers"),\n    legs=Input("raw/lane_legs"),\n': "",
            "backbone(output, lines, carriers, legs)": "backbone(output, lines)",
            SNAPSHOTS: "snapshot_inputs=[]",
            WRITE: 'output.write_table(lines.polars().with_columns(is_credit=pl.col("Net EUR") < 0))',
        },
        "8.4",
        "nothing was joined",
        "reads only raw/invoice_lines",
    ),
    "keys that match nothing": (
        CARRIERS_MATCH_NOTHING,
        "8.4",
        "nothing was joined",
        "carrier_code is null in every row",
    ),
    "keys that match almost nothing": (
        {".str.strip_chars().str.to_uppercase()": '.str.to_lowercase().str.replace("^anr-hph $", "ANR-HPH")'},
        "8.4",
        "a feed matches almost nothing",
        "raw/lane_legs has",
    ),
    "the same total for every row": (
        instead('lines.with_columns(km=legs["km"].sum(), contracts=carriers.height)'),
        "8.4",
        "nothing was joined",
        "the same values",
    ),
    "a fan-out hidden by unique()": (
        {LANES: "legs"} | then('unique(["Invoice", "Line"])'),
        "8.4",
        "a row was picked at random",
        "which row of raw/lane_legs",
    ),
    "a contract drawn by lot": (
        {'sort("valid_from")': "sample(fraction=1, shuffle=True)"},
        "8.4",
        "a row was picked at random",
        "to chance",
    ),
    "an empty table": (then("clear()"), "8.2 8.3 8.4", "empty output", "no rows"),
    "the backbone as its own yardstick": (
        {'driving="raw/invoice_lines"': 'driving="freight_costs"'},
        ALL,
        "the driving table was built",
        "yardstick",
    ),
    "half of the key": ({'key="Invoice, Line"': 'key="Invoice"'}, "8.3", "not the driving table's key", "rows apart"),
    "the total landed": ({"footer=1": "footer=0"}, "8.2 8.3", "not the driving table's key", "totals"),
    "a key as money": ({'money="Net EUR"': 'money="Line"'}, "8.3", "not a money column", "Net EUR"),
    "a token table": (
        {"    land_feeds()": "    land_feeds(); ws.write(feeds[0], ws.read(feeds[0]).head(9))"},
        "8.4",
        "too few rows",
        "20 rows",
    ),
    "every contract joined": ({CONTRACTS: "carriers"}, "8.2 8.3", "repeated key", "raw/carriers"),
    "a fan-out declared as the grain": (
        {LANES: "legs", GRAIN: 'key=["Invoice", "Line", "leg"]'} | then("fill_null(0)"),
        "8.2 8.3",
        "repeated key",
        "raw/lane_legs",
    ),
    "a coarser grain declared": ({GRAIN: 'key=["Invoice"]'}, "8.2", "repeated key", "(Invoice, Line)"),
    "an inner join": (
        {'right_on="carrier_code", how="left"': 'right_on="carrier_code"'},
        "8.3",
        "no match in raw/carriers",
        "left",
    ),
    "one row dropped": (then("slice(1)"), "8.3 8.4", "missing rows", "each row"),
    "credits made positive": (
        then('with_columns(pl.col("Net EUR").abs())'),
        "8.3",
        "wrong sign",
        "Net EUR has the wrong sign",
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
    assert unfinished(take(8, edits | ONLY_THE_WORK)) == {}


def test_a_share_of_the_batch_is_found_however_small_it_is():
    share = then('with_columns(share=pl.col("Net EUR") / pl.col("Net EUR").sum())')
    verdict = take(8, share | ONLY_THE_WORK | {"seed=seed": "seed=seed, scale=3"}, steps=["8.4"])["8.4"]
    assert (verdict.share, verdict.mistake) == (0, "a row depends on its batch")


def test_each_feeds_match_rate_is_shown():
    seen = take(8, ONLY_THE_WORK, seed=1, steps=["8.4"])["8.4"].seen
    assert "raw/carriers reaches 1,071 of 1,200 rows (89.2%)" in seen


def test_the_learners_own_files_pass_in_pandas():
    assert unfinished(take(8, cells=[OWN_FILES])) == {}


@pytest.mark.parametrize(("edits", "steps", "mistake", "words"), WRONG.values(), ids=WRONG)
def test_a_wrong_answer_fails_the_right_steps_with_its_own_cause(edits, steps, mistake, words):
    # The drill is the slow part, and it never looks at a schedule.
    verdicts = take(8, edits | ONLY_THE_WORK, steps=["8.2", "8.3", "8.5"] if steps == "8.5" else None)
    first = verdicts[steps.split()[0]]
    assert (first.mistake, words in first.message) == (mistake, True), first.message
    assert {step: verdicts[step].status for step in unfinished(verdicts)} == dict.fromkeys(steps.split(), "failed")
