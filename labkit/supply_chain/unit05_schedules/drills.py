"""Unit 5's drills. They try the learner's schedules, so small stand-ins do the building."""

from collections.abc import Callable
from datetime import timedelta

import polars as pl

from labkit.checks.verdict import Halt, failed, not_started
from labkit.course.drill import Drill
from labkit.errors import NotFound
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import BACKBONE, FEEDS
from labkit.supply_chain.feeds import ORDERS, SUPPLIER_MAP
from labkit.supply_chain.unit05_schedules import world
from labkit.supply_chain.unit05_schedules.world import FORECAST, MORNINGS, OVERLAP, TOP_SUPPLIERS, Timeline
from labkit.transforms import Input, Output, transform_polars
from labkit.triggers import Event
from labkit.workspace.schedules.handle import Schedule

BACKBONE_TAKES = timedelta(minutes=5)


def _learners_schedule(drill: Drill, name: str, target: str) -> Schedule:
    try:
        schedule = drill.learner.schedule(name)
    except NotFound:
        raise Halt(
            not_started(f"There is no schedule {name!r} yet.", "The card looks for exactly that name.")
        ) from None
    targets = schedule.targets
    if target not in targets:
        seen = f"{name} builds {', '.join(targets)}."
        raise Halt(failed(seen, f"Its target should be {target}.", mistake="the wrong target"))
    if schedule.paused:
        cause = "A paused schedule ignores every trigger, and saving it again does not resume it. Call its resume()."
        raise Halt(failed(f"{name} is paused.", cause, mistake="left paused"))
    return schedule


def _adopt(drill: Drill, schedule: Schedule) -> Schedule:
    """Copies a schedule to the drill's workspace. Other schedules that it watches exist there, but never run."""
    events = (leaf for leaf in schedule.trigger.leaves() if isinstance(leaf, Event) and leaf.watches_schedule)
    target = schedule.targets[0]
    drill.workspace.create_dataset(target)
    idle = {event.subject: drill.workspace.create_schedule(event.subject, target) for event in events}
    copy = drill.adopt_schedule(schedule)
    if schedule.name in idle:  # it watches itself
        idle[schedule.name].delete()
        copy.edit(trigger=schedule.trigger)
    drill.note(schedule=copy.rid, trigger=repr(schedule.trigger))
    return copy


def _replay(drill: Drill, timeline: Timeline, after_arrival: Callable[[], object] = lambda: None) -> None:
    schedule = _learners_schedule(drill, timeline.schedule, timeline.target)
    workspace = drill.workspace
    row = pl.DataFrame({"late_flag": [False]})
    names = (*FEEDS, SUPPLIER_MAP)
    drill.land(dict.fromkeys(names, row))
    inputs = {feed.rpartition("/")[2]: Input(feed) for feed in names}
    stand_in = transform_polars(Output(BACKBONE), **inputs)
    workspace.publish(
        stand_in(lambda orders, shipments, suppliers, inventory, supplier_map: orders), takes=BACKBONE_TAKES
    )
    world.publish_forecast(workspace)
    workspace.build(FORECAST)
    workspace.clock.advance_to(min(timeline.arrivals) - timedelta(minutes=20))
    copy = _adopt(drill, schedule)
    for time in sorted({*timeline.arrivals, *timeline.due, timeline.ends}):
        workspace.clock.advance_to(time)
        if time in timeline.arrivals:
            workspace.write(timeline.arrivals[time], row)
            after_arrival()
            workspace.clock.advance(timedelta())
        # Only the first slip is explained, and a trigger that fires every minute would take long to play out.
        if {run.time for run in copy.runs()} != {due for due in timeline.due if due <= time}:
            return


def play_mornings(drill: Drill) -> None:
    _replay(drill, MORNINGS)


def play_overlap(drill: Drill) -> None:
    _replay(drill, OVERLAP, lambda: drill.workspace.build(BACKBONE, wait=False))


def play_departure(drill: Drill) -> None:
    schedule = _learners_schedule(drill, "top-suppliers", TOP_SUPPLIERS)
    workspace = drill.workspace
    if len(schedule.versions()) == 1 and schedule.version.editor == "finance-ops":
        raise Halt(not_started("top-suppliers has not been edited yet."))
    drill.land({ORDERS: feeds.orders(drill.scenario, count=20)})
    world.publish_spend(workspace)
    workspace.build(TOP_SUPPLIERS)
    editor = _adopt(drill, schedule).version.editor
    for project in workspace.users.projects_of(editor):
        workspace.users.revoke(editor, project)
    workspace.write(ORDERS, feeds.orders(drill.scenario, 20, 20), "APPEND")
    workspace.clock.advance(timedelta(days=1))
