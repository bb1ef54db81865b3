"""Unit 5's instance checks: the findings from a run history, a pause that was caught up, and three searches."""

from datetime import datetime
from urllib.parse import parse_qs

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.datasets import Column, require_table
from labkit.checks.rows import same_rows
from labkit.checks.verdict import Halt, Verdict, failed, not_started, of_parts, passed, plural, unknown
from labkit.client import Client, Json
from labkit.errors import LabkitError
from labkit.supply_chain.feeds import ORDERS, SHIPMENTS
from labkit.supply_chain.unit05_schedules.world import BOTH_FEEDS, OPEN_ORDERS, SUPPLIER_SPEND, WEEK_ENDS, unshipped
from labkit.workspace.schedules.search import Search

FINDINGS, SEARCHES = "ops/run_findings", "ops/searches"
IGNORED, NOT_STARTED, BUILD_FAILED = "nothing stale", "no build started", "build failed"
MEANINGS = {  # of a run that should have each finding, with the name of getting it wrong
    BUILD_FAILED: ("trusted Succeeded", "Succeeded says only that a build started. Look up that build's own status."),
    NOT_STARTED: ("misread Failed", "A Failed run started no build at all; its error says why."),
    IGNORED: ("misread Ignored", "An Ignored run found nothing stale, so it had nothing to build."),
    None: ("listed a healthy run", "A run whose build succeeded is no finding: leave it out."),
}
QUESTIONS = {
    "builders": Search(dataset=(SUPPLIER_SPEND,)),
    "handover": Search(editor=("planner",), paused=False, sort="last_run"),
    "closing": Search(project=("Finance",), name="month", sort="last_update"),
}
GET_IT_BACK = "Run the cell with open_unit again to get it back."


def _named(client: Client, name: str) -> Json:
    for schedule in client.pages("/lab/schedules", name=name):
        if schedule["name"] == name:
            return dict(schedule)
    raise Halt(failed(f"The schedule {name} is gone.", GET_IT_BACK, mistake="removed the schedule"))


def _finding(client: Client, result: Json) -> str | None:
    if result["type"] == "submitted":
        return BUILD_FAILED if client.build(result["buildRid"])["status"] == "FAILED" else None
    return IGNORED if result["type"] == "ignored" else NOT_STARTED


def findings_are_right(client: Client, attempt: Attempt) -> Verdict:
    contract = {"run_rid": Column("text", "a run's rid"), "finding": Column("text", "your function")}
    table = require_table(client, FINDINGS, contract).drop_nulls("finding").sort(pl.all())
    runs = {run["rid"]: run for run in client.runs(_named(client, "port-queues")["rid"])}
    times = {rid: datetime.fromisoformat(run["createdTime"]) for rid, run in runs.items()}
    right = {rid: _finding(client, run["result"]) for rid, run in runs.items() if times[rid] <= WEEK_ENDS}
    if not right:
        return failed("The history of port-queues is gone.", GET_IT_BACK, mistake="removed the schedule")
    if (strange := table.filter(~pl.col("run_rid").is_in(list(runs)).fill_null(False))).height:
        cause = "Take each rid from the runs of port-queues, in code: grading uses a week that you have not seen."
        seen = f"{plural(strange.height, 'row')} of {table.height:,} name no run of port-queues."
        return failed(seen, cause, strange, mistake="not its runs")
    if (repeats := table.filter(pl.col("run_rid").is_duplicated())).height:
        cause = "Each run has one finding at most. Write the whole table again, as lab.deploy does."
        return failed("A run is listed more than once.", cause, repeats, mistake="a run listed twice")
    if (odd := table.filter(~pl.col("finding").is_in([IGNORED, NOT_STARTED, BUILD_FAILED]))).height:
        cause = f"Use exactly {IGNORED!r}, {NOT_STARTED!r} or {BUILD_FAILED!r}, and leave healthy runs out."
        return failed(f"{odd['finding'][0][:60]!r} is not one of the findings.", cause, odd, mistake="other words")
    found = dict(table.iter_rows())
    for finding, (mistake, cause) in MEANINGS.items():
        if wrong := [rid for rid in right if right[rid] == finding != found.get(rid)]:
            rows = [(f"{times[rid]:%a %H:%M}", found.get(rid, "left out"), finding or "left out") for rid in wrong]
            shown = pl.DataFrame(rows, ["run at (UTC)", "your finding", "should be"], orient="row")
            return failed(f"The finding is wrong for {plural(len(wrong), 'run')}.", cause, shown, mistake=mistake)
    ignored, refused = ([*right.values()].count(finding) for finding in (IGNORED, NOT_STARTED))
    return passed(
        f"Of {len(right)} runs, {ignored} had nothing to do, {refused} could not start, and one hid a failed build."
    )


def caught_up(client: Client, attempt: Attempt) -> Verdict:
    schedule, stale = _named(client, "open-orders"), (client.transform(OPEN_ORDERS) or {}).get("staleness")
    if schedule["paused"] and stale:
        return not_started(f"open-orders is still paused, and {OPEN_ORDERS} is stale.")
    if schedule["paused"]:
        cause = "A paused schedule can be run by hand, but it will miss the next arrivals too. Resume it."
        return failed(f"{OPEN_ORDERS} is up to date, but open-orders is still paused.", cause, mistake="left paused")
    if (schedule["trigger"], schedule["targets"]) != (str(BOTH_FEEDS), [OPEN_ORDERS]):
        cause = f"Catching up takes one run. Put it back: edit(targets={OPEN_ORDERS!r}, trigger={BOTH_FEEDS!r})."
        return failed("open-orders has another trigger or target now.", cause, mistake="changed the schedule")
    if any(job["status"] in ("WAITING", "RUNNING") for job in client.jobs(OPEN_ORDERS)):
        return unknown(f"{OPEN_ORDERS} is still being built.", "Move the clock on a few minutes, then check again.")
    if stale:
        cause = "The pause forgot the orders and ignored the shipments, and resuming replays neither. Run it once."
        return failed(f"It is resumed, but {OPEN_ORDERS} is stale: {stale}.", cause, mistake="resumed, not caught up")
    right = unshipped(client.table(ORDERS), client.table(SHIPMENTS)).unique("po_id")
    if (verdict := same_rows(client.table(OPEN_ORDERS), right, ["po_id"], "open order")).mistake:
        return failed(verdict.seen, f"Its transform was replaced. {GET_IT_BACK}", mistake="replaced the transform")
    return passed(f"open-orders is running again, and {OPEN_ORDERS} holds the {right.height:,} orders not yet shipped.")


def _names(client: Client, search: Search) -> list[str]:
    return [schedule["name"] for schedule in client.pages("/lab/schedules", **parse_qs(search.query))]


def _answers(client: Client, wanted: Search, queries: list[str | None]) -> Verdict:
    if len(queries) != 1 or queries[0] is None:
        return failed(f"It has {len([*filter(None, queries)])} queries.", "Give it one.", mistake="not one query each")
    try:
        found = _names(client, search := Search.of(queries[0]))
    except LabkitError as error:
        return failed("The query cannot be used.", str(error), mistake="not a query")
    if not (right := _names(client, wanted)):
        return failed("The schedules that it asks about are gone.", GET_IT_BACK, mistake="removed the schedule")
    if faults := sorted({*found} ^ {*right}):
        rows = pl.DataFrame({"schedule": faults, "is": ["extra" if name in found else "missing" for name in faults]})
        key = next(key for key in vars(wanted) if getattr(search, key) != getattr(wanted, key))
        need = "needs no" if key not in wanted.filters else "needs another" if key in search.filters else "needs the"
        seen = f"It finds {plural(len(found), 'schedule')}, and {len(right):,} answer the question."
        return failed(seen, f"The search {need} filter {key}.", rows, mistake=f"wrong {key} filter")
    if search.sort != wanted.sort:
        cause = f"It sorts by {search.sort}. Read again which should come first."
        return failed("It finds the right schedules, but not in the order asked for.", cause, mistake="wrong order")
    return passed(f"{search.query} finds the right {len(right):,}, in order.")


def searches_are_right(client: Client, attempt: Attempt) -> Verdict:
    contract = {"question": Column("text", "the task's table"), "query": Column("text", "a search's .query")}
    table = require_table(client, SEARCHES, contract)
    parts = {
        question: _answers(client, wanted, table.filter(question=question)["query"].to_list())
        for question, wanted in QUESTIONS.items()
    }
    return of_parts(parts, "searches")
