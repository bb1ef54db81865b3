"""Unit 4's drills: five events prove the transform incremental, and a busy week proves the schedule."""

from datetime import timedelta

from labkit.checks.verdict import Halt, failed, not_started
from labkit.course.drill import Drill
from labkit.course.unit import FIRST_MONDAY
from labkit.supply_chain import feeds, pipelines
from labkit.supply_chain.backbone import BACKBONE
from labkit.supply_chain.feeds import BATCH_ORDERS, ORDERS, SHIPMENTS
from labkit.supply_chain.unit04_incremental.world import (
    ARRIVALS,
    BACKLOG,
    EVENTS,
    MOST_TRANSACTIONS,
    RESENT,
    RUN_BUDGET,
    arrivals,
    batch_writes,
)


def replay_five_events(drill: Drill) -> None:
    drill.adopt_transforms(BACKBONE)
    workspace = drill.workspace
    tables = feeds.with_old_ids(drill.scenario)
    outputs = pipelines.outputs(workspace)
    changed = set(tables)
    for event, story in EVENTS.items():
        # One event's damage must not cost the next its points.
        drill.land({name: rows for name, rows in tables.items() if name in changed})
        workspace.force_snapshots()
        if error := drill.build(BACKBONE):
            raise Halt(failed("The first build, on clean feeds, failed.", error, mistake="the build failed"))
        before = {job.rid for name in outputs for job in workspace.jobs(name)}
        start = drill.head(BACKBONE)
        changed = set()
        for writes in story(drill.scenario):
            for write in writes:
                workspace.write(write.dataset, write.rows, write.type)
                changed.add(write.dataset)
            error = error or drill.build(BACKBONE)
        jobs = [job.rid for name in outputs for job in workspace.jobs(name) if job.rid not in before]
        end = drill.head(BACKBONE)
        idle_error = None
        if event == RESENT and not error:
            idle_error = _fill_a_job_with_repeats(drill)
        has_failed = any(job.report.error for job in pipelines.newest_jobs(workspace))
        stalled = bool(error or idle_error) and not has_failed
        drill.note(start=start, end=end, jobs=jobs, error=error, idle_error=idle_error, stalled=stalled)


def _fill_a_job_with_repeats(drill: Drill) -> str | None:
    """Sends a built batch as often as a job may take, then a new one. Returns the error if the builds end in one."""
    resent = batch_writes(drill.scenario, 1)[1]
    for write in [*[resent] * MOST_TRANSACTIONS, *batch_writes(drill.scenario, 4)]:
        drill.workspace.write(write.dataset, write.rows, write.type)
    return drill.build(BACKBONE)


JOB_TIME = timedelta(minutes=5)
END = FIRST_MONDAY + timedelta(days=7)


def live_a_busy_week(drill: Drill) -> None:
    drill.adopt_transforms(BACKBONE, takes=JOB_TIME)
    workspace = drill.workspace
    scenario = drill.scenario
    built = set(pipelines.outputs(workspace))
    own = [one for one in drill.learner.schedules() if built & set(one.targets)]
    if not own:
        raise Halt(not_started(f"No schedule builds {BACKBONE} yet."))
    drill.land(feeds.with_old_ids(scenario))
    if error := drill.build(BACKBONE):
        raise Halt(failed("The first build, on clean feeds, failed.", error, mistake="the build failed"))
    schedules = [drill.adopt_schedule(schedule) for schedule in own]
    orders = feeds.orders(scenario, feeds.order_count(scenario), (ARRIVALS + BACKLOG) * BATCH_ORDERS, generation=0)
    workspace.write(ORDERS, orders, "APPEND")
    for time, shipments in [*arrivals(scenario), (END, None)]:
        if time > workspace.clock.now:  # a backlog lands before anything can react to it
            workspace.clock.advance_to(time)
        if shipments is None or sum(len(schedule.runs()) for schedule in schedules) > RUN_BUDGET:
            break
        workspace.write(SHIPMENTS, shipments, "APPEND")
    drill.note(until=f"{workspace.clock.now:%A %H:%M}")
