"""Unit 5's right and wrong answers. Each is a cell that is run after the solution."""

import pytest

import labkit.lab
from labkit.supply_chain.unit05_schedules.checks import QUESTIONS
from tests.course.taking import run_cells, solution_cells, take, unfinished

ATTEMPT = ("supply-chain", 5, False)  # its course, its unit, and that it is no practice
MORNING = 'cron("30 6 * * 1-5", "Europe/Amsterdam")'
ORDERS, SHIPMENTS, MAP = (f'updated("{name}")' for name in ("raw/orders", "raw/shipments", "ref/supplier_map"))
BACKBONE = 'updated("trusted_supply_chain")'


def findings(frame):
    return f'rows = findings.drop_nulls().sort("finding", "run_rid"); lab.deploy({frame}, to="ops/run_findings")'


def morning(time=MORNING, feeds=f"({ORDERS} | {SHIPMENTS})", shape="(TIME & FEEDS) | MAP", options=""):
    trigger = shape.replace("TIME", time).replace("FEEDS", feeds).replace("MAP", MAP)
    return f'ws.create_schedule("morning", "trusted_supply_chain", {trigger}, {options})'


def forecast(trigger, options=""):
    return f'ws.create_schedule("forecast", "arrival_forecast", {trigger}, {options})'


def searches(**changes):
    rows = f'pl.DataFrame(list((queries | {changes}).items()), ["question", "query"], orient="row")'
    return f'lab.deploy({rows}, to="ops/searches")'


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    """What the solution leaves, to try each answer on a copy of it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("unit05"))
        patch.setenv("LABKIT_SEED", "11")
        names = {"__name__": "__main__"}
        run_cells([cell for cell in solution_cells(5) if not cell.startswith(("lab.step", "lab.summary"))], names)
        lab = labkit.lab._newest.pop(ATTEMPT)  # or the next attempt would close it
        yield names
        lab.close()


def verdict_after(solved, step, cell):
    lab, original = solved["lab"], solved["ws"]
    with original.scratch_copy() as lab.workspace:
        run_cells(["from labkit.triggers import *", cell], solved | {"ws": lab.workspace})
        verdict = lab.verdicts([step])[step]
    lab.workspace = original
    return verdict


RIGHT = [
    ("5.1", 'lab.deploy(findings.with_columns(extra=1).reverse().to_pandas(), to="ops/run_findings")'),
    ("5.1", 'ws.schedule("port-queues").resume(); ws.clock.advance(timedelta(days=1))'),
    ("5.2", morning('cron("30 6 * * MON-FRI", "Europe/Paris")', options='projects="Supply Chain", upstream=True')),
    ("5.2", morning(shape=f"MAP | TIME & {ORDERS} | {SHIPMENTS} & TIME")),
    ("5.3", forecast('job_succeeded("trusted_supply_chain")')),
    ("5.3", forecast(f"{BACKBONE} | manual()", 'projects="Supply Chain", retries=3')),
    ("5.5", 'ws.schedule("top-suppliers").edit(projects=["/Lab/Procurement", "Finance", "Supply Chain"])'),
    ("5.5", 'ws.as_user("finance-ops").schedule("top-suppliers").edit(description="Scoped by its owner.")'),
    ("5.6", searches(handover="https://example.org/schedules?sort=last_run&paused=False&editor=planner")),
    ("5.6", searches(closing="name=MONTH&project=/Lab/Finance&sort=last_update&branch=master")),
    ("5.6", 'ws.create_schedule("later", "/Lab/Finance/top_suppliers", upstream=True)'),
]


@pytest.mark.parametrize(("step", "cell"), RIGHT)
def test_another_right_answer_passes(solved, step, cell):
    verdict = verdict_after(solved, step, cell)
    assert verdict.status == "passed", verdict.message


NEW_ORDERS = 'ws.write("raw/orders", ws.read("raw/orders").head(0), "APPEND")'
OTHER_LOGIC = """
@transform.using(output=Output("open_orders"), orders=Input("raw/orders"))
def every_order(output, orders):
    output.write_table(orders.polars())
ws.publish(every_order); ws.build("open_orders")
"""
WRONG = [
    ("5.1", findings('rows.filter(pl.col("finding") != "build failed")'), "trusted Succeeded", "only that a build"),
    (
        "5.1",
        findings('rows.with_columns(pl.col("finding").replace("no build started", "build failed"))'),
        "misread Failed",
        "no build at all",
    ),
    ("5.1", findings("rows.head(-1)"), "misread Ignored", "nothing stale"),
    ("5.1", findings('findings.fill_null("build failed")'), "listed a healthy run", "leave it out"),
    ("5.1", findings('rows.with_columns(finding=pl.lit("nothing stale"))'), "trusted Succeeded", "own status"),
    ("5.1", findings("rows.clear()"), "trusted Succeeded", "own status"),
    ("5.1", findings("pl.concat([rows, rows.head(1)])"), "a run listed twice", "one finding at most"),
    ("5.1", findings('findings.fill_null("fine")'), "other words", "Use exactly"),
    ("5.1", findings('rows.with_columns(run_rid=pl.col("run_rid").str.reverse())'), "not its runs", "in code"),
    (
        "5.1",
        'ws.schedule("port-queues").delete(); ws.create_schedule("port-queues", "open_orders")',
        "removed the schedule",
        "open_unit",
    ),
    ("5.2", morning('cron("30 6 * * 1-5")'), "the wrong hour or zone", "name its zone"),
    ("5.2", morning('cron("30 6 * * 1-5", "Europe/London")'), "the wrong hour or zone", "name its zone"),
    ("5.2", morning('cron("30 5 * * 1-5")'), "the wrong hour or zone", "name its zone"),
    ("5.2", morning('cron("30 4 * * 1-5")'), "a fixed offset from UTC", "clocks went back"),
    ("5.2", morning('cron("30 6 * * *", "Europe/Amsterdam")'), "ran at the weekend", "weekday"),
    ("5.2", morning('cron("30 6 * * 0-5", "Europe/Amsterdam")'), "ran at the weekend", "weekday"),
    ("5.2", morning('cron("30 6 * * 1-4", "Europe/Amsterdam")'), "a weekday is missing", "Monday to Friday"),
    ("5.2", morning('cron("30 6 * * 1,2,4,5", "Europe/Amsterdam")'), "a weekday is missing", "Monday to Friday"),
    ("5.2", morning('cron("0 6 * * 1-5", "Europe/Amsterdam")'), "the wrong time of day", "minute, hour"),
    ("5.2", morning('cron("30 18 * * 1-5", "Europe/Amsterdam")'), "the wrong time of day", "minute, hour"),
    ("5.2", morning(shape='cron("* * * * *")'), "the wrong time of day", "every one"),
    ("5.2", morning(shape="TIME | MAP"), "ran with nothing new", "No orders or shipments"),
    (
        "5.2",
        morning(feeds=f'({ORDERS} | {SHIPMENTS} | updated("raw/inventory"))'),
        "ran with nothing new",
        "just those",
    ),
    ("5.2", morning(feeds=f"{ORDERS} | {SHIPMENTS}"), "ran as soon as a feed landed", "brackets"),
    ("5.2", morning(feeds=f"{ORDERS} & {SHIPMENTS}"), "one feed was not enough", "Either feed"),
    ("5.2", morning(feeds=SHIPMENTS), "one feed was not enough", "Either feed"),
    ("5.2", morning(shape="TIME & (FEEDS | MAP)"), "the map waits", "by itself"),
    ("5.2", morning(shape="manual()"), "a weekday is missing", "No cron"),
    ("5.2", morning(options='projects="Finance"'), "a run failed", "outside the schedule's scope"),
    ("5.2", 'ws.schedule("morning").edit(targets="open_orders")', "the wrong target", "trusted_supply_chain"),
    ("5.2", 'ws.schedule("morning").pause()', "left paused", "resume()"),
    ("5.3", forecast(f'{BACKBONE} | cron("*/15 * * * *")'), "runs that nothing called for", "no cron"),
    ("5.3", forecast(f'{BACKBONE} | cron("0 3 * * 0")'), "runs that nothing called for", "no cron"),
    ("5.3", forecast(f'{BACKBONE} | schedule_succeeded("forecast")'), "runs that nothing called for", "is kept"),
    ("5.3", forecast(f'{BACKBONE} | updated("arrival_forecast")'), "runs that nothing called for", "is kept"),
    ("5.3", forecast(SHIPMENTS), "watches the feed", "not rebuilt yet"),
    ("5.3", forecast(f'{BACKBONE} & cron("0 * * * *")'), "does not follow the backbone", "nothing to wait for"),
    ("5.3", forecast('schedule_succeeded("morning")'), "does not follow the backbone", "by hand"),
    ("5.4", 'ws.schedule("open-orders").pause()', "left paused", "Resume it"),
    ("5.4", f'ws.schedule("open-orders").edit(trigger={ORDERS})', "changed the schedule", "Put it back"),
    ("5.4", 'ws.write("open_orders", ws.read("open_orders"))', "resumed, not caught up", "Run it once"),
    ("5.4", OTHER_LOGIC, "replaced the transform", "open_unit"),
    ("5.5", 'ws.schedule("top-suppliers").edit(projects=None)', "still user-scoped", "whom it depends on"),
    ("5.5", 'ws.schedule("top-suppliers").edit(projects="Finance")', "scope too narrow", "on the way"),
    (
        "5.5",
        'ws.schedule("top-suppliers").edit(projects="Finance", upstream=False)',
        "no longer builds",
        "only the scope",
    ),
    ("5.5", 'ws.schedule("top-suppliers").edit(trigger=None)', "no longer builds", "each day"),
    (
        "5.5",
        'ws.schedule("top-suppliers").edit(projects=["Finance", "Procurement", "Logistics"])',
        "scope too wide",
        "Keep it to",
    ),
    ("5.6", searches(builders="name=spend-by-supplier"), "wrong dataset filter", "needs the filter dataset"),
    (
        "5.6",
        searches(builders="dataset=/Lab/Procurement/spend_by_supplier&editor=learner"),
        "wrong editor filter",
        "needs no",
    ),
    ("5.6", searches(handover="editor=planner&sort=last_run"), "wrong paused filter", "filter paused"),
    ("5.6", searches(handover="editor=planner&paused=false"), "wrong order", "sorts by name"),
    ("5.6", searches(closing="editor=finance-ops&name=month&sort=last_update"), "wrong editor filter", "needs no"),
    ("5.6", searches(closing="owner=finance-ops"), "not a query", "no filter 'owner'"),
    ("5.6", searches(closing=None), "not one query each", "Give it one"),
]


@pytest.mark.parametrize(("step", "cell", "mistake", "words"), WRONG, ids=[f"{row[0]} {row[2]}" for row in WRONG])
def test_a_wrong_answer_fails_with_its_cause(solved, step, cell, mistake, words):
    verdict = verdict_after(solved, step, cell)
    assert (verdict.status, verdict.mistake) == ("failed", mistake), verdict.message
    assert words in verdict.message


def test_each_search_earns_its_share(solved):
    assert verdict_after(solved, "5.6", searches(closing="")).share == pytest.approx(2 / 3)


def test_a_build_in_progress_is_no_verdict(solved):
    assert verdict_after(solved, "5.4", f'{NEW_ORDERS}; ws.schedule("open-orders").run()').status == "unknown"


def test_resuming_alone_fails_only_its_step():
    verdicts = take(5, {"open_orders.run()": ""})
    assert (list(unfinished(verdicts)), verdicts["5.4"].mistake) == (["5.4"], "resumed, not caught up")


def test_catching_up_with_a_build_by_hand_passes():
    assert unfinished(take(5, {"open_orders.run()": 'ws.build("open_orders")'}, steps=["5.4"])) == {}


@pytest.mark.parametrize("seed", range(3))
def test_every_week_holds_every_finding_and_every_filter_matters(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("LABKIT_HOME", str(tmp_path))
    ws = labkit.open_unit(5, seed).workspace
    runs = ws.schedule("port-queues").runs()
    assert {run.result for run in runs} == {"Succeeded", "Ignored", "Failed"}
    assert [ws.builds.get(run.build).status for run in runs if run.build].count("FAILED") == 1
    for search in QUESTIONS.values():
        right = len(ws.find_schedules(search.query))
        for key in search.filters.keys() - {"sort"}:
            assert 1 < right < len(ws.find_schedules(search.query, **{key: None})), (search, key)
    labkit.lab._newest.pop(ATTEMPT).close()
