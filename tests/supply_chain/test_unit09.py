import os
import random

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from labkit.course.scenario import Scenario
from labkit.supply_chain.unit09_changes import world
from tests.course.taking import run_cells, solution_cells, take, unfinished

LATEST = 'records.sort("sequence").unique("shipment_id", keep="last")'
LIVE = '.filter(pl.col("change") != "cancelled")'
CURRENT = f"latest(log){LIVE}"
PREVIOUS = 'output.polars(mode="previous")'
STACK = f"records = pl.concat([{PREVIOUS}, records])"
REPLACE = 'output.set_mode("replace")'
WRITE = "output.write_table(latest(records))"
INCREMENTAL = "@incremental(v2_semantics=True, semantic_version=1)"
JOIN = '.join(orders.polars(), on="po_id", how="left")'
TOTALS = '@transform.using(output=Output("exposure_by_supplier"), source=Input("trusted_supply_chain"))'
LATE = 'late = source.polars().filter("late_flag")'
SUM = 'late.group_by("supplier_id").agg(pl.col("exposure_usd").sum(), late_shipments=pl.len())'
NEXT_START = 'pl.col("valid_from").shift(-1).over("supplier_id")'
AS_OF = 'return lines.sort("ship_date").join_asof('
NO_TRIALS = {"display(pl.concat(measure(*trial) for trial in trials))": "pass"}
UNCHECKED = {", checks=checks": ""}


DEMONSTRATIONS = ("scratch/", "tiny_", "monday", "widgets.")


def judged(step, edits):
    """One step's verdict, from the cells above its card, less the demonstrations."""
    cells = solution_cells(9, edits)
    cells = [cell for cell in cells[: cells.index(f'lab.step("{step}")')] if not any(map(cell.count, DEMONSTRATIONS))]
    if step in ("9.2", "9.3"):  # their drills need only what is published
        cells = [cell.replace("lab.build(", "print(") for cell in cells]
    return take(9, cells=cells, steps=[step])[step]


def by_period(test, *, keeps_all=True):
    """Edits that join each line to all of its supplier's periods, and keep those that pass a test."""
    found = f'lines.join(periods, on="supplier_id").filter(pl.sql_expr("{test}"))'
    if keeps_all:
        found = f'lines.join({found}.select("shipment_id", "risk_tier"), on="shipment_id", how="left")'
    return {AS_OF: f"return {found}\n    print("}


def from_previous_totals(statement):
    """Edits that make the totals incremental, with `new` as the backbone's and `old` as those written before."""
    return {
        TOTALS: f'@incremental(snapshot_inputs=["source"])\n{TOTALS}',
        f"output.write_table({SUM})": f"""new = {SUM}
    old = output.polars(mode="previous", schema=new.schema)
    {REPLACE}
    output.write_table({statement})""",
    }


OTHER_RIGHT_ANSWER = {
    LATEST: """records.filter(pl.col("sequence") == pl.col("sequence").max().over("shipment_id")).unique()""",
    CURRENT: 'latest(log).join(log.filter(change="cancelled"), on="shipment_id", how="anti")',
    # The state only gains the records that outrank its own, and the backbone chooses among them.
    STACK: f"""stored = {PREVIOUS}.group_by("shipment_id").agg(stored=pl.col("sequence").max())
        records = records.join(stored, on="shipment_id", how="left")
        records = records.filter(pl.col("sequence") > pl.col("stored").fill_null(0)).drop("stored")""",
    REPLACE: "pass",
    "with_po_id(state.polars())": "with_po_id(latest(state.polars()))",
    NEXT_START: f"{NEXT_START}.fill_null(date(9999, 12, 31))",
    **by_period("ship_date >= valid_from and ship_date < valid_to"),
    **from_previous_totals(
        'pl.concat([old.join(new, on="supplier_id", how="semi"), new]).unique("supplier_id", keep="last")'
    ),
}


def test_a_quite_different_right_answer_passes():
    """The one in pandas is in pandas_answers.py."""
    assert unfinished(take(9, OTHER_RIGHT_ANSWER | NO_TRIALS)) == {}


def test_tables_made_after_the_days_changes_pass_too():
    edits = NO_TRIALS | {"ws = lab.workspace": 'ws = lab.workspace; lab.play("changes arrive")'}
    verdicts = take(9, edits, steps=["9.1", "9.4"])
    assert unfinished(verdicts) == {}


WRONG_STATES = [
    ({LATEST: 'records.unique("shipment_id", keep="last")'}, "last to arrive wins"),
    ({LATEST: 'records.unique("shipment_id", keep="first")'}, "the first version is kept"),
    ({LATEST: LATEST.replace("last", "first")}, "the first version is kept"),
    ({CURRENT: f"latest(log{LIVE})"}, "cancellations dropped too early"),
    ({CURRENT: "latest(log)"}, "rows not filtered out"),  # from here on, by the general diagnosis
    ({CURRENT: f"{CURRENT}.drop_nulls()"}, "null rows dropped"),
    ({LATEST: OTHER_RIGHT_ANSWER[LATEST].removesuffix(".unique()")}, "repeats kept"),
]


@pytest.mark.parametrize(("edits", "mistake"), WRONG_STATES, ids=[mistake for _, mistake in WRONG_STATES])
def test_a_wrong_current_state_is_named(edits, mistake):
    verdict = judged("9.1", edits)
    assert (verdict.status, verdict.mistake) == ("failed", mistake), verdict.message
    assert verdict.cause.count("\n") == 0
    assert all("(sequence " in row["its records, as they arrived"] for row in verdict.rows or [{}])


ON_BOTH_COLUMNS = f"""old = {PREVIOUS}
        key = ["po_number", "shipment_id"]
        kept = old.join(records, on=key, how="anti")
        records = pl.concat([kept, latest(pl.concat([old.join(records, on=key, how="semi"), records]))])
    else:
        records = latest(records)"""
# The six events in order: 1 where the wrong answer survives it.
# There are none if the first build is wrong, or one slip fails them all.
WRONG_PIPELINES = [
    (
        {STACK: f'records = records.join({PREVIOUS}, on="shipment_id", how="anti")', REPLACE: "pass"},
        "the first version is kept",
        "000010",
    ),
    (
        {STACK: f'records = pl.concat([{PREVIOUS}.join(records, on="shipment_id", how="anti"), records])'},
        "last to arrive wins",
        "110011",
    ),
    ({WRITE: f"output.write_table(latest(records){LIVE})"}, "a cancelled shipment comes back", "111011"),
    ({STACK: ON_BOTH_COLUMNS, WRITE: "output.write_table(records)"}, "null keys appended again", "111110"),
    ({STACK: ON_BOTH_COLUMNS, WRITE: "output.write_table(records)"} | UNCHECKED, "null keys appended again", "111110"),
    ({REPLACE: "pass"}, "added, not replaced", ""),
    ({STACK: "pass"}, "replaced by the new records alone", ""),
    ({"changes.polars()": 'changes.polars(mode="current")'}, "the whole log is read", ""),
    ({INCREMENTAL: ""}, "not incremental", ""),
    (
        {
            STACK: "pass",
            REPLACE: "pass",
            WRITE: "output.write_table(records)",
            "(state.polars())": "(latest(state.polars()))",
        },
        "a copy of the log is read",
        "",
    ),
    ({JOIN: JOIN.replace('"left"', '"left", nulls_equal=True')}, "null keys matched to each other", ""),
    ({JOIN: '.to_pandas().merge(orders.pandas(), on="po_id", how="left")'}, "null keys matched to each other", ""),
    ({JOIN: JOIN.replace("left", "inner")}, "null rows dropped", ""),
    ({f"shipments{LIVE}": "shipments"}, "rows not filtered out", ""),
    ({'"arrival_date") > pl': '"arrival_date") >= pl'}, "boundary", ""),
    (WRONG_STATES[0][0], "last to arrive wins", ""),
    (WRONG_STATES[-1][0], "re-sent records both kept", ""),
]


def survived(verdict):
    return "".join(str(int(part.share)) for part in verdict.parts.values())


def mistakes(verdict):
    return {part.mistake for part in verdict.parts.values() or [verdict] if part.status == "failed"}


@pytest.mark.parametrize(("edits", "mistake", "events"), WRONG_PIPELINES, ids=[one[1] for one in WRONG_PIPELINES])
def test_a_wrong_pipeline_fails_just_its_events_with_its_own_cause(edits, mistake, events):
    verdict = judged("9.2", edits)
    assert (mistakes(verdict), survived(verdict)) == ({mistake}, events), verdict.message


def test_of_two_slips_the_cause_begins_with_the_one_that_the_card_shows():
    verdict = judged("9.2", {f"shipments{LIVE}": "shipments", JOIN: JOIN.replace('"left"', '"left", nulls_equal=True')})
    assert "too many" in verdict.seen
    assert "change is 'cancelled'" in verdict.cause.splitlines()[0]
    assert "po_number is null" in verdict.cause


RUNNING_TOTALS = {
    TOTALS: """@incremental(snapshot_inputs=list(lookups))
@transform.using(output=Output("exposure_by_supplier"), source=Input("raw/shipment_log"), **lookups)""",
    "(output, source)": "(output, source, orders, **others)",
    LATE: f"""lines = with_po_id(latest(source.polars()){LIVE}){JOIN}
    late = score_lines(lines, **{{name: feed.polars() for name, feed in others.items()}}).filter("late_flag")""",
}
ADDED = 'pl.concat([old, new]).group_by("supplier_id").sum()'
WRONG_TOTALS = [
    (from_previous_totals(ADDED) | RUNNING_TOTALS, {"sums only ever added", "an empty group keeps its total"}, "00"),
    (
        from_previous_totals('pl.concat([old, new]).unique("supplier_id", keep="last")'),
        {"an empty group keeps its total"},
        "10",
    ),
    (
        from_previous_totals(
            'old.select("supplier_id").join(new, on="supplier_id", how="full", coalesce=True).fill_null(0)'
        ),
        {"an empty group keeps a row"},
        "10",
    ),
    ({LATE: "late = source.polars()", "=pl.len()": '=pl.col("late_flag").sum()'}, {"an empty group keeps a row"}, ""),
    ({LATE: "late = source.polars()"}, {"every shipment counted"}, ""),
    (
        {'source=Input("trusted_supply_chain")': 'source=Input("current_shipments")'},
        {"reads a table that nothing builds"},
        "",
    ),
    (WRONG_PIPELINES[0][0], {"the backbone is wrong"}, "00"),
]


@pytest.mark.parametrize(("edits", "named", "events"), WRONG_TOTALS, ids=[max(one[1]) for one in WRONG_TOTALS])
def test_wrong_totals_fail_just_their_events_with_their_own_cause(edits, named, events):
    verdict = judged("9.3", edits)
    assert (mistakes(verdict), survived(verdict)) == (named, events), verdict.message


NO_END = "coalesce(valid_to, date '2100-01-01')"
# The periods, then the scores.
WRONG_TIERS = [
    (
        {AS_OF: 'return lines.join(lab.read("raw/suppliers"), on="supplier_id", how="left")\n    print('},
        "today's tier on old shipments",
        "10",
    ),
    (by_period(f"ship_date between valid_from and {NO_END}"), "both ends of a period included", "10"),
    (by_period("ship_date between valid_from and valid_to", keeps_all=False), "both ends of a period included", "10"),
    (by_period("ship_date >= valid_from and ship_date < valid_to"), "the open period matches nothing", "10"),
    (by_period(f"ship_date > valid_from and ship_date <= {NO_END}"), "a period's first day left out", "10"),
    (
        by_period(f"ship_date >= valid_from and ship_date < {NO_END}", keeps_all=False),
        "no match in tier_periods",
        "10",
    ),
    (
        {'"ship_date").join_asof': '"arrival_date").join_asof', '_on="ship_date"': '_on="arrival_date"'},
        "the tier of the arrival date",
        "10",
    ),
    ({'"risk_tier"))).with_columns(risk_score=risk_score)': '"risk_tier")))'}, "wrong column used", "10"),
    ({', by="supplier_id"': ""}, "tiers matched across suppliers", "10"),
    ({AS_OF: AS_OF.replace('"ship_date"', '"shipment_id"')}, "wrong row of several", "10"),
    ({"tier_changes.unique()": "tier_changes"}, "repeats kept", "01"),
    ({'.unique()\n    .sort("valid_from")': ".unique(maintain_order=True)"}, "periods in order of arrival", "01"),
    ({NEXT_START: 'pl.col("valid_from").shift(-1)'}, "periods run across suppliers", "01"),
    ({"shift(-1)": "shift(1)"}, "periods end before they begin", "01"),
    ({NEXT_START: f'{NEXT_START}.dt.offset_by("-1d")'}, "wrong offset", "01"),
    ({STACK: "pass"}, "the backbone is wrong", "10"),
]


@pytest.mark.parametrize(("edits", "mistake", "tables"), WRONG_TIERS, ids=[one[1] for one in WRONG_TIERS])
def test_wrong_periods_or_tiers_are_named(edits, mistake, tables):
    verdict = judged("9.4", edits)
    assert (mistakes(verdict), survived(verdict)) == ({mistake}, tables), verdict.message
    assert all({"supplier_id", "ship_date"} <= set(row) for row in verdict.parts["The scores"].rows)


def test_right_periods_before_the_scores_are_no_failure():
    verdict = judged("9.4", {'lab.deploy(as_shipped, to="risk_as_shipped")': ""})
    assert (verdict.status, verdict.share) == ("not started", 0.5)


@pytest.mark.parametrize(
    ("step", "edits"),
    [
        ("9.1", {CURRENT: f"{CURRENT}.sort('shipment_id').slice(1)"}),
        ("9.2", {WRITE: "output.write_table(latest(records).sort('shipment_id').slice(int(ctx.is_incremental)))"}),
        ("9.4", {AS_OF: AS_OF.replace("lines", "lines.slice(1)")}),
    ],
)
def test_a_slip_that_the_rows_do_not_prove_gets_no_cause(step, edits):
    verdict = judged(step, edits)
    assert verdict.status == "failed"
    assert {one.cause for one in [verdict, *verdict.parts.values()]} == {""}


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    """The names of the solution notebook, once it has run."""
    names = {"__name__": "__main__", "display": print}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABKIT_GRADING", "1")
        patch.chdir(tmp_path_factory.mktemp("unit09"))
        run_cells(solution_cells(9, NO_TRIALS), names)
    yield names
    names["lab"].close()


THE_RULE = """
with shipments as (
    select distinct * from log as record
    where change <> 'cancelled'
      and not exists (from log where shipment_id = record.shipment_id and sequence > record.sequence)
)
select shipment_id, sequence, po_id, coalesce(arrival_date::date > promised_date, false) as late_flag,
       case when late_flag then shipped_qty * unit_price_usd else 0 end as exposure_usd
from shipments left join orders on po_id = upper(trim(po_number))
"""


def random_log(draw, orders):
    """Records of a few shipments, with gaps, cancellations, changes of order, null keys and repeats, in any order."""
    records = []
    for shipment in range(12):
        sequences = sorted(draw.sample(range(1, 13), draw.randint(1, 5)))
        for sequence in sequences:
            is_cancelled = sequence == sequences[-1] and draw.random() < 0.4
            change = "cancelled" if is_cancelled else "new" if sequence == 1 else "corrected"
            po_number = draw.choice([None, *orders["po_id"].head(3), f" {orders['po_id'][3].lower()}"])
            arrival = f"2027-0{draw.randint(1, 4)}-15"
            record = (f"SH-{shipment}", sequence, change, po_number, draw.randint(1, 99), "2027-01-01", arrival)
            records += [record] * draw.choice([1, 1, 2, 3])
    draw.shuffle(records)
    return pl.DataFrame(records, world.LOG_COLUMNS, orient="row")


@pytest.mark.parametrize("seed", range(max(int(os.environ.get("LABKIT_TEST_SEEDS", "0")), 4)))
def test_any_order_and_batching_of_a_log_gives_what_the_rule_in_sql_gives(solved, seed):
    draw = random.Random(seed)
    with solved["ws"].scratch_copy() as ws, duckdb.connect() as sql:
        orders = ws.read("raw/orders")
        log = random_log(draw, orders)
        sql.register("orders", orders)
        start = 0
        for end in [*sorted(draw.choices(range(1, log.height), k=draw.randint(1, 7))), log.height]:
            ws.write(world.LOG, log[start:end], "APPEND" if start else "SNAPSHOT")
            start = end
            if end == log.height or draw.random() < 0.8:  # or else the next build takes two deliveries
                ws.build(world.EXPOSURE)
                sql.register("log", log[:end])
                lines = sql.sql(THE_RULE)
                [totals] = lines.filter("late_flag").aggregate("coalesce(sum(exposure_usd), 0), count(*)").fetchall()
                found = ws.read("trusted_supply_chain").select(lines.columns)
                assert_frame_equal(found, lines.pl(), check_row_order=False, check_dtypes=False)
                assert ws.read(world.EXPOSURE).drop("supplier_id").sum().row(0) == pytest.approx(totals)


def test_the_measurement_shows_what_the_lesson_says(solved):
    append, merge, rebuild = solved["measure"](1000, 10).to_dicts()
    assert (append["rows written"], merge["rows written"], rebuild["rows written"]) == (40, 2 * 1040, 2 * 1040)
    assert rebuild["rows read"] - merge["rows read"] == 9 * 1000


def test_the_log_follows_the_scale():
    small, large = (world.delivery(Scenario(3, scale), 0).height for scale in (1, 5))
    assert large / small == pytest.approx(5, rel=0.05)
