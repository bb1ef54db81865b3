"""Unit 5's drills. They try the learner's schedules, so small stand-ins do the building."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.verdict import Halt, Verdict, failed, not_started, passed
from labkit.client import Client
from labkit.course.drill import Drill, drill_log
from labkit.errors import NotFound
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import BACKBONE, FEEDS
from labkit.supply_chain.feeds import INVENTORY, ORDERS, SHIPMENTS, SUPPLIER_MAP, SUPPLIERS
from labkit.supply_chain.unit05_schedules import world
from labkit.supply_chain.unit05_schedules.world import FORECAST, SUPPLIER_SPEND, TOP_SUPPLIERS
from labkit.transforms import Input, Output, transform_polars
from labkit.triggers import Event, Trigger, from_code
from labkit.workspace.core.resources import HOME_PROJECT, project_of
from labkit.workspace.schedules.handle import Schedule

ROTTERDAM = ZoneInfo("Europe/Amsterdam")
BACKBONE_TAKES = timedelta(minutes=5)


def _at(day_and_time: str) -> datetime:
    """From 'MM-DD hh:mm' on Rotterdam's wall clock."""
    return datetime.fromisoformat(f"2027-{day_and_time}").replace(tzinfo=ROTTERDAM).astimezone(UTC)


def _said(time: datetime) -> str:
    return f"{time.astimezone(ROTTERDAM):%a %d %b %H:%M %Z}"


@dataclass(frozen=True)
class Story:
    schedule: str
    target: str
    arrivals: Mapping[datetime, str]  # the feed that gets a commit
    due: Mapping[datetime, str]  # each moment at which the schedule should run, and why
    ends: datetime


MORNINGS = Story(
    "morning",
    BACKBONE,
    arrivals={
        _at("10-25 03:00"): SHIPMENTS,
        _at("10-25 06:40"): ORDERS,
        _at("10-26 14:00"): INVENTORY,
        _at("10-26 14:10"): SUPPLIERS,
        _at("10-27 11:15"): SUPPLIER_MAP,
        _at("10-27 20:00"): SHIPMENTS,
        _at("10-27 21:00"): ORDERS,
        _at("10-28 18:00"): SHIPMENTS,
        _at("10-29 22:00"): ORDERS,
        _at("10-30 12:00"): SUPPLIER_MAP,
        _at("10-30 15:00"): SHIPMENTS,
        _at("11-02 19:00"): ORDERS,
    },
    due={
        _at("10-25 06:30"): "shipments had landed, and no orders",
        _at("10-26 06:30"): "orders had landed, and no shipments",
        _at("10-27 11:15"): "the supplier map was replaced",
        _at("10-28 06:30"): "both feeds had landed",
        _at("10-29 06:30"): "shipments had landed",
        _at("10-30 12:00"): "the supplier map was replaced",
        _at("11-01 06:30"): "shipments had landed at the weekend",
        _at("11-03 06:30"): "orders had landed",
    },
    ends=_at("11-04 12:00"),
)
OVERLAP = Story(
    "forecast",
    FORECAST,
    arrivals=dict.fromkeys(map(_at, ("10-25 08:55", "10-25 09:05", "10-25 09:20", "10-25 12:58")), SHIPMENTS),
    due={
        _at("10-25 09:00"): "the backbone was rebuilt",
        _at("10-25 09:45"): "the backbone was rebuilt at 09:10 and 09:25, during the first run",
        _at("10-25 13:03"): "the backbone was rebuilt",
    },
    ends=_at("11-01 12:00"),
)


def _learners(drill: Drill, name: str, target: str) -> Schedule:
    try:
        schedule = drill.learner.schedule(name)
    except NotFound:
        raise Halt(
            not_started(f"There is no schedule {name!r} yet.", "The card looks for exactly that name.")
        ) from None
    if target not in (targets := schedule.definition.request.targets):
        seen = f"{name} builds {', '.join(targets)}."
        raise Halt(failed(seen, f"Its target should be {target}.", mistake="the wrong target"))
    if schedule.paused:
        cause = "A paused schedule ignores every trigger, and saving it again does not resume it. Call its resume()."
        raise Halt(failed(f"{name} is paused.", cause, mistake="left paused"))
    return schedule


def _adopt(drill: Drill, schedule: Schedule) -> Schedule:
    """Other schedules that it watches exist on the stage, but never run."""
    events = (leaf for leaf in schedule.trigger.leaves() if isinstance(leaf, Event) and leaf.watches_schedule)
    target = schedule.definition.request.targets[0]
    drill.stage.resources.ensure_dataset(target, drill.stage.user)
    idle = {event.subject: drill.stage.create_schedule(event.subject, target) for event in events}
    copy = drill.adopt_schedule(schedule)
    if schedule.name in idle:  # it watches itself
        idle[schedule.name].delete()
        copy.edit(trigger=schedule.trigger)
    drill.note(schedule=copy.rid, trigger=repr(schedule.trigger))
    return copy


def _replay(drill: Drill, story: Story, after_arrival: Callable[[], object] = lambda: None) -> None:
    schedule, stage = _learners(drill, story.schedule, story.target), drill.stage
    row, tables = pl.DataFrame({"late_flag": [False]}), (*FEEDS, SUPPLIER_MAP)
    drill.land(dict.fromkeys(tables, row))
    inputs = {feed.rpartition("/")[2]: Input(feed) for feed in tables}
    stand_in = transform_polars(Output(BACKBONE), **inputs)
    stage.publish(stand_in(lambda orders, shipments, suppliers, inventory, supplier_map: orders), takes=BACKBONE_TAKES)
    world.publish_forecast(stage)
    stage.build(FORECAST)
    stage.clock.advance_to(min(story.arrivals) - timedelta(minutes=20))
    copy = _adopt(drill, schedule)
    for time in sorted({*story.arrivals, *story.due, story.ends}):
        stage.clock.advance_to(time)
        if time in story.arrivals:
            stage.write(story.arrivals[time], row)
            after_arrival()
            stage.clock.advance(timedelta())
        # Only the first slip is explained, and a trigger that fires every minute would take long to play out.
        if {run.time for run in copy.runs()} != {due for due in story.due if due <= time}:
            return


def play_mornings(drill: Drill) -> None:
    _replay(drill, MORNINGS)


def play_overlap(drill: Drill) -> None:
    _replay(drill, OVERLAP, lambda: drill.stage.build(BACKBONE, wait=False))


def _run_times(client: Client) -> list[datetime]:
    """Of the runs that started; or halts at one that could not."""
    runs = [run for run in client.runs(drill_log(client)[0]["schedule"]) if "result" in run]
    if error := next((run["result"] for run in runs if run["result"]["type"] == "error"), None):
        cause = f"{error['description']} Give the schedule just the one target, and a scope that covers it."
        raise Halt(failed("A run Failed: no build could start.", cause, mistake="a run failed"))
    return [datetime.fromisoformat(run["createdTime"]) for run in runs]


def _first_slip(story: Story, times: Sequence[datetime]) -> datetime | None:
    return min((time for time in {*times, *story.due} if times.count(time) != (time in story.due)), default=None)


def _slipped(story: Story, times: Sequence[datetime], slip: datetime, mistake: str, cause: str) -> Verdict:
    """With what happened up to the slip."""
    happened = [(time, f"{feed} got a commit") for time, feed in story.arrivals.items()]
    happened += [(time, "it ran") for time in times]
    happened += [(time, "it should have run") for time in story.due if time not in times]
    recent = sorted((one for one in happened if one[0] <= slip), key=lambda one: one[0])[-5:]
    rows = pl.DataFrame([(_said(time), what) for time, what in recent], ["in Rotterdam", "what happened"], orient="row")
    if slip in times:
        return failed(f"{story.schedule} ran on {_said(slip)}, when it should not have.", cause, rows, mistake=mistake)
    seen = f"{story.schedule} did not run on {_said(slip)}, although {story.due[slip]}."
    return failed(seen, cause, rows, mistake=mistake)


def fires_on_time(client: Client, attempt: Attempt) -> Verdict:
    times = _run_times(client)
    if (slip := _first_slip(MORNINGS, times)) is None:
        return passed(f"Over ten days and a clock change, it ran at the {len(times)} stated moments and at no other.")
    trigger = from_code(drill_log(client)[0]["trigger"])
    return _slipped(MORNINGS, times, slip, *_morning_mistake(trigger, slip, slip in times))


def _morning_mistake(trigger: Trigger, slip: datetime, ran: bool) -> tuple[str, str]:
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
    if hours_out in ([1], [2]) and slip > _at("10-31 03:00"):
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


def play_departure(drill: Drill) -> None:
    schedule, stage = _learners(drill, "top-suppliers", TOP_SUPPLIERS), drill.stage
    if len(schedule.versions()) == 1 and schedule.version.editor == "finance-ops":
        raise Halt(not_started("top-suppliers has not been edited yet."))
    drill.land({ORDERS: feeds.orders(drill.scenario, count=20)})
    world.publish_spend(stage)
    stage.build(TOP_SUPPLIERS)
    editor = _adopt(drill, schedule).version.editor
    for project in stage.users.projects_of(editor):
        stage.users.revoke(editor, project)
    stage.write(ORDERS, feeds.orders(drill.scenario, 20, 20), "APPEND")
    stage.clock.advance(timedelta(days=1))


def outlives_its_editor(client: Client, attempt: Attempt) -> Verdict:
    rid = drill_log(client)[0]["schedule"]
    schedule, results = client.get(f"/lab/schedules/{rid}"), [run.get("result", {}) for run in client.runs(rid)]
    error = next((result["description"] for result in results if result.get("type") == "error"), None)
    if "projects" not in schedule:
        seen = (
            f"Once {schedule['editor']} had lost access, {f'its run Failed: {error}' if error else 'it did not run.'}"
        )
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
    if spare := sorted({*schedule["projects"]} - {project_of(SUPPLIER_SPEND), project_of(TOP_SUPPLIERS), HOME_PROJECT}):
        cause = "Whoever edits a schedule needs access to all of its scope. Keep it to the projects that it builds in."
        return failed(f"It went on, but it has nothing to do in {spare[0]}.", cause, mistake="scope too wide")
    return passed(f"{schedule['editor']} lost access to every project, and the next run still built both datasets.")
