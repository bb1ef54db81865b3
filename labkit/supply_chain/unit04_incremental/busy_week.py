"""The drill that proves a schedule: a week of arrivals and one backlog, with nobody pressing build."""

from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.datasets import require_table, upstream_of
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, passed, plural
from labkit.client import Client, Json
from labkit.course.drill import Drill, drill_log
from labkit.course.scenario import Scenario
from labkit.course.unit import FIRST_MONDAY
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import BACKBONE, SCORED_CONTRACT, SCORED_FEEDS, read_feeds
from labkit.supply_chain.backbone.scores import check_scored
from labkit.supply_chain.feeds import BATCH_ORDERS, ORDERS, SHIPMENTS

STALEST = timedelta(hours=2)
MOST_TRANSACTIONS = 3
RUN_BUDGET = 50
JOB_TIME = timedelta(minutes=5)
ARRIVALS, BACKLOG, BACKLOG_AFTER = 20, 12, 11
END = FIRST_MONDAY + timedelta(days=7)


def _arrivals(scenario: Scenario) -> list[tuple[datetime, pl.DataFrame]]:
    """Each is one transaction of shipments. The backlog's all land at once."""
    times = [
        FIRST_MONDAY + timedelta(hours=1 + 8 * n, minutes=scenario.number(f"arrival {n}", 240)) for n in range(ARRIVALS)
    ]
    times[BACKLOG_AFTER:BACKLOG_AFTER] = [(times[BACKLOG_AFTER] - timedelta(hours=2)).replace(minute=20)] * BACKLOG
    shipments = feeds.shipments(scenario, feeds.order_count(scenario), len(times) * BATCH_ORDERS)
    return list(zip(times, shipments.iter_slices(shipments.height // len(times)), strict=False))


def live_a_busy_week(drill: Drill) -> None:
    drill.adopt_transforms(BACKBONE, takes=JOB_TIME)
    stage, scenario = drill.stage, drill.scenario
    built = {name for spec in stage.specs.all() for name in spec.outputs.values()}
    if not (own := [one for one in drill.learner.schedules() if built & set(one.definition.request.targets)]):
        raise Halt(not_started(f"No schedule builds {BACKBONE} yet."))
    drill.land(feeds.with_old_ids(scenario))
    if error := drill.build(BACKBONE):
        raise Halt(failed("The first build, on clean feeds, failed.", error, mistake="the build failed"))
    schedules = [drill.adopt_schedule(schedule) for schedule in own]
    orders = feeds.orders(scenario, feeds.order_count(scenario), (ARRIVALS + BACKLOG) * BATCH_ORDERS, generation=0)
    stage.write(ORDERS, orders, "APPEND")
    for time, shipments in [*_arrivals(scenario), (END, None)]:
        if time > stage.clock.now:  # a backlog lands before anything can react to it
            stage.clock.advance_to(time)
        if shipments is None or sum(len(schedule.runs()) for schedule in schedules) > RUN_BUDGET:
            break
        stage.write(SHIPMENTS, shipments, "APPEND")
    drill.note(until=f"{stage.clock.now:%A %H:%M}")


def week_stays_fresh(client: Client, attempt: Attempt) -> Verdict:
    schedules = list(client.pages("/lab/schedules"))
    runs = sum(len(client.runs(schedule["rid"])) for schedule in schedules)
    if runs > RUN_BUDGET:
        seen = f"By {drill_log(client)[0]['until']} it had made {runs:,} runs; the week's budget is {RUN_BUDGET}."
        cause = (
            "It runs whether or not there is news. Let it wait for updated('raw/shipments'), alone or with & a cron."
        )
        return failed(seen, cause, mistake="too many runs")
    table = require_table(client, BACKBONE, SCORED_CONTRACT)
    waits = _waits(client, _arrivals(Scenario(attempt.seed, attempt.scale)))
    stale = waits.filter(pl.col("built").is_null() | (pl.col("built") - pl.col("landed") > STALEST))
    published = client.transform(BACKBONE) or {}
    if stale.height:
        mistake, cause = _why_stale(client, schedules, runs, stale)
        shown = stale.select(pl.col("landed", "built").dt.strftime("%a %H:%M").fill_null("never"))
        return failed(
            f"{stale.height} of {waits.height} batches waited more than two hours.", cause, shown, mistake=mistake
        )
    if (most := waits["built"].value_counts()["count"].max()) > MOST_TRANSACTIONS:  # type: ignore[operator]
        seen = f"One build took in {most!r} transactions of shipments; the cap is {MOST_TRANSACTIONS}."
        cause = f"Give the shipments Input transaction_limit={MOST_TRANSACTIONS}; it needs v2_semantics=True."
        if not published.get("transactionLimits") and any(schedule["retrigger"] for schedule in schedules):
            return failed(seen, f"Re-trigger does nothing without a limit. {cause}", mistake="re-trigger with no limit")
        return failed(seen, cause, mistake="no transaction limit")
    if (rows := check_scored(table, read_feeds(client, SCORED_FEEDS))).status is not Status.PASSED:
        return replace(rows, seen=f"The schedule kept up, but the week's table is wrong. {rows.seen}")
    longest = waits.select((pl.col("built") - pl.col("landed")).max().dt.total_minutes()).item()
    return passed(f"The longest wait was {longest} minutes. It took {plural(runs, 'run')}, none over the cap.")


def _waits(client: Client, arrivals: list[tuple[datetime, pl.DataFrame]]) -> pl.DataFrame:
    """When each batch landed, and when the last of its shipments reached the backbone."""
    landed = pl.concat(
        rows.lazy().select("shipment_id", batch=number, landed=time) for number, (time, rows) in enumerate(arrivals)
    ).collect()
    written = pl.concat(
        client.table(BACKBONE, "shipment_id", start=commit["rid"], end=commit["rid"])
        .lazy()
        .with_columns(built=datetime.fromisoformat(commit["closedTime"]))
        for commit in client.commits(BACKBONE)
    ).collect()
    kept = written.join(client.table(BACKBONE), on="shipment_id", how="semi").group_by("shipment_id").min()
    last = pl.when(~pl.col("built").has_nulls()).then(pl.col("built").max())
    return (
        landed.join(kept, on="shipment_id", how="left")
        .group_by("batch")
        .agg(pl.col("landed").first(), last)
        .sort("batch")
    )


def _why_stale(client: Client, schedules: list[Json], runs: int, stale: pl.DataFrame) -> tuple[str, str]:
    if all(schedule["paused"] for schedule in schedules):
        return "paused", "The schedule is paused. Resume it."
    if not runs:
        return "manual trigger", "The schedule never ran: nobody presses build this week. Give it a trigger that fires."
    if error := next((job["error"] for job in client.jobs(BACKBONE) if job.get("error")), None):
        return "the build failed", error
    transforms = {name: client.transform(name) or {} for name in upstream_of(client, BACKBONE)}
    if stale["built"].has_nulls() and not any(one.get("staleness") for one in transforms.values()):
        return "rows lost", "The schedule kept up, but the transform left shipments out. Pass step 4.5 first."
    from_backlog = stale["batch"].is_between(BACKLOG_AFTER, BACKLOG_AFTER + BACKLOG - 1).first()
    limited = [name for name, one in transforms.items() if one.get("transactionLimits")]
    retriggering = [schedule for schedule in schedules if schedule["retrigger"]]
    if from_backlog and limited and not retriggering:
        return (
            "no re-trigger",
            "With a limit, one run takes only part of a backlog, and nothing triggers the next. Set retrigger=True.",
        )
    if from_backlog and limited and not any(set(limited) & set(schedule["targets"]) for schedule in retriggering):
        return "the limit is not on a target", (
            f"Re-trigger acts only when a target of the schedule has a transaction limit. Yours is on {limited[0]}, "
            f"which is no such target. Give the Input of {BACKBONE} a limit as well."
        )
    cause = "The trigger did not fire soon enough after shipments landed."
    if not any(SHIPMENTS in schedule["trigger"] for schedule in schedules):
        cause += f" It does not watch {SHIPMENTS}."
    return "trigger too slow", cause
