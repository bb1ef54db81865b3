"""Unit 5's checks: findings from a run history, a pause that was caught up, searches, and when schedules ran."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from urllib.parse import parse_qs

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.datasets import Column, require_table
from labkit.checks.rows import same_rows
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, of_parts, passed, plural, unknown
from labkit.client import Client, Json
from labkit.course.drill import drill_log
from labkit.errors import LabkitError
from labkit.supply_chain.backbone import BACKBONE
from labkit.supply_chain.feeds import ORDERS, PROJECT, SHIPMENTS
from labkit.supply_chain.unit05_schedules.world import (
    BOTH_FEEDS,
    MORNINGS,
    OPEN_ORDERS,
    OVERLAP,
    ROTTERDAM,
    SPEND_PROJECTS,
    SUPPLIER_SPEND,
    TOP_SUPPLIERS,
    WEEK_ENDS,
    Timeline,
    in_rotterdam,
    unshipped,
)
from labkit.triggers import Trigger, from_code
from labkit.workspace.schedules.search import Search

FINDINGS = "ops/run_findings"
SEARCHES = "ops/searches"
IGNORED = "nothing stale"
NOT_STARTED = "no build started"
BUILD_FAILED = "build failed"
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
    schedule = _named(client, "open-orders")
    stale = (client.transform(OPEN_ORDERS) or {}).get("staleness")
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
    verdict = same_rows(client.table(OPEN_ORDERS), right, ["po_id"], "open order")
    if verdict.status is not Status.PASSED:
        return failed(verdict.seen, f"Its transform was replaced. {GET_IT_BACK}", mistake="replaced the transform")
    return passed(f"open-orders is running again, and {OPEN_ORDERS} holds the {right.height:,} orders not yet shipped.")


def _names(client: Client, search: Search) -> list[str]:
    return [schedule["name"] for schedule in client.pages("/lab/schedules", **parse_qs(search.query))]


def _answers(client: Client, wanted: Search, queries: list[str | None]) -> Verdict:
    if len(queries) != 1 or queries[0] is None:
        return failed(f"It has {len([*filter(None, queries)])} queries.", "Give it one.", mistake="not one query each")
    try:
        search = Search.of(queries[0])
        found = _names(client, search)
    except LabkitError as error:
        return failed("The query cannot be used.", str(error), mistake="not a query")
    if not (right := _names(client, wanted)):
        return failed("The schedules that it asks about are gone.", GET_IT_BACK, mistake="removed the schedule")
    if faults := sorted({*found} ^ {*right}):
        rows = pl.DataFrame({"schedule": faults, "is": ["extra" if name in found else "missing" for name in faults]})
        key = next(key for key in vars(wanted) if getattr(search, key) != getattr(wanted, key))
        if key not in wanted.filters:
            need = "needs no"
        elif key in search.filters:
            need = "needs another"
        else:
            need = "needs the"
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


def _said(time: datetime) -> str:
    return f"{time.astimezone(ROTTERDAM):%a %d %b %H:%M %Z}"


def _run_times(client: Client) -> list[datetime]:
    """When each run of the schedule started. Halts at a run that could start no build."""
    runs = [run for run in client.runs(drill_log(client)[0]["schedule"]) if "result" in run]
    if error := next((run["result"] for run in runs if run["result"]["type"] == "error"), None):
        cause = f"{error['description']} Give the schedule just the one target, and a scope that covers it."
        raise Halt(failed("A run Failed: no build could start.", cause, mistake="a run failed"))
    return [datetime.fromisoformat(run["createdTime"]) for run in runs]


def _first_slip(timeline: Timeline, times: Sequence[datetime]) -> datetime | None:
    """The first moment at which the schedule ran but was not due, or was due but did not run once."""
    return min((time for time in {*times, *timeline.due} if times.count(time) != (time in timeline.due)), default=None)


def _slipped(timeline: Timeline, times: Sequence[datetime], slip: datetime, mistake: str, cause: str) -> Verdict:
    """The failed verdict for a slip, with the last things that happened up to it."""
    happened = [(time, f"{feed} got a commit") for time, feed in timeline.arrivals.items()]
    happened += [(time, "it ran") for time in times]
    happened += [(time, "it should have run") for time in timeline.due if time not in times]
    recent = sorted((one for one in happened if one[0] <= slip), key=lambda one: one[0])[-5:]
    rows = pl.DataFrame([(_said(time), what) for time, what in recent], ["in Rotterdam", "what happened"], orient="row")
    if slip in times:
        return failed(
            f"{timeline.schedule} ran on {_said(slip)}, when it should not have.", cause, rows, mistake=mistake
        )
    seen = f"{timeline.schedule} did not run on {_said(slip)}, although {timeline.due[slip]}."
    return failed(seen, cause, rows, mistake=mistake)


def fires_on_time(client: Client, attempt: Attempt) -> Verdict:
    times = _run_times(client)
    if (slip := _first_slip(MORNINGS, times)) is None:
        return passed(f"Over ten days and a clock change, it ran at the {len(times)} stated moments and at no other.")
    trigger = from_code(drill_log(client)[0]["trigger"])
    mistake, cause = _morning_mistake(trigger, slip, ran=slip in times)
    return _slipped(MORNINGS, times, slip, mistake, cause)


def _morning_mistake(trigger: Trigger, slip: datetime, *, ran: bool) -> tuple[str, str]:
    if feed := MORNINGS.arrivals.get(slip):
        if not ran:
            return (
                "the map waits",
                f"A commit on {feed} must start a run by itself: join it with |, outside the brackets.",
            )
        cause = "Either side of a | is enough, and & binds tighter. Use brackets: time & (one feed | the other)."
        return "ran as soon as a feed landed", cause
    midnight = slip.astimezone(ROTTERDAM).replace(hour=0, minute=0)
    if midnight.weekday() >= 5:
        return "ran at the weekend", "The cron's fifth field is the weekday: 1 is Monday and 5 is Friday."
    that_day = [
        time for time in trigger.next_times(midnight - timedelta(seconds=1), 2) if time < midnight + timedelta(days=1)
    ]
    hours_out = [abs(time - midnight.replace(hour=6, minute=30)) / timedelta(hours=1) for time in that_day]
    if not that_day:
        return "a weekday is missing", "No cron of its trigger matches on that day. One should, Monday to Friday."
    if hours_out in ([1], [2]) and slip > in_rotterdam("10-31 03:00"):
        cause = "It was right until the clocks went back. Give cron the local time and the zone's name."
        return "a fixed offset from UTC", cause
    if hours_out in ([1], [2]):
        return (
            "the wrong hour or zone",
            f"Its cron matches on {_said(that_day[0])}. It is in UTC unless you name its zone.",
        )
    if hours_out != [0]:
        return "the wrong time of day", "A cron reads minute, hour, day, month, weekday, and * means every one."
    if ran:
        return "ran with nothing new", "No orders or shipments had landed since its last run. Join just those with &."
    return "one feed was not enough", "Its cron is right. Either feed is enough, so join the two with |."


def follows_the_backbone(client: Client, attempt: Attempt) -> Verdict:
    times = _run_times(client)
    if (slip := _first_slip(OVERLAP, times)) is None:
        note = (
            "The commits at 09:10 and 09:25 came during the first run. They left one run pending, which began at 09:45."
        )
        return passed("Four commits on the backbone gave three runs, none of them wasted.", note)
    if slip in OVERLAP.arrivals:
        cause = "The feed had landed, but the backbone was not rebuilt yet. Watch the dataset that the forecast reads."
        return _slipped(OVERLAP, times, slip, "watches the feed", cause)
    if slip in times:
        cause = (
            "The backbone had not just changed. A trigger during a run is kept, so no cron or second watch is needed."
        )
        return _slipped(OVERLAP, times, slip, "runs that nothing called for", cause)
    cause = f"Here the backbone is built by hand. A commit on {BACKBONE} should be enough, with nothing to wait for."
    return _slipped(OVERLAP, times, slip, "does not follow the backbone", cause)


def outlives_its_editor(client: Client, attempt: Attempt) -> Verdict:
    rid = drill_log(client)[0]["schedule"]
    schedule = client.get(f"/lab/schedules/{rid}")
    results = [run.get("result", {}) for run in client.runs(rid)]
    error = next((result["description"] for result in results if result.get("type") == "error"), None)
    if "projects" not in schedule:
        outcome = f"its run Failed: {error}" if error else "it did not run."
        seen = f"Once {schedule['editor']} had lost access, {outcome}"
        cause = "It is still user-scoped. Editing it only changes whom it depends on. Give it projects=[...]."
        return failed(seen, cause, mistake="still user-scoped")
    if error:
        cause = "The scope must hold every project that it builds in, on the way to its target too. See its builds()."
        return failed(f"Its run Failed: {error}", cause, mistake="scope too narrow")
    if any((client.transform(name) or {}).get("staleness") for name in (SUPPLIER_SPEND, TOP_SUPPLIERS)):
        cause = "Change only the scope: it must still run each day, and build what its target is made from."
        return failed(
            f"A day after new orders, they had not reached {TOP_SUPPLIERS}.", cause, mistake="no longer builds"
        )
    # The project that it only reads from is not needed here, but is no mistake.
    if spare := sorted({*schedule["projects"]} - {*SPEND_PROJECTS, PROJECT}):
        cause = "Whoever edits a schedule needs access to all of its scope. Keep it to the projects that it builds in."
        return failed(f"It went on, but it has nothing to do in {spare[0]}.", cause, mistake="scope too wide")
    return passed(f"{schedule['editor']} lost access to every project, and the next run still built both datasets.")
