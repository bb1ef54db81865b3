"""The schedule timeline: runs and builds over time, a clock to move, and a cron in plain words."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from labkit.checks.verdict import plural
from labkit.errors import NotFound, Refused
from labkit.triggers import Event, Time
from labkit.widgets.html import render
from labkit.widgets.rehearsal import NOTE, Rehearsal, quoted
from labkit.widgets.view import Panel, View
from labkit.workspace import Workspace
from labkit.workspace.builds.records import Build
from labkit.workspace.core.clock import moment
from labkit.workspace.schedules.handle import Schedule
from labkit.workspace.schedules.runs import RunResult, ScheduleRun

MAX_MARKS = 400  # in a lane
MAX_LANES = 4  # of datasets
LATEST_LISTED = 4
MOST_ERRORS_LISTED = 8
CAUSES = {"trigger": "Its trigger fired.", "re-trigger": "Re-triggered.", "action": "An action ran it."}
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
WINDOWS = {"Everything": None, "Last week": 7 * DAY, "Last day": DAY, "Last 6 hours": 6 * HOUR, "Last hour": HOUR}
TICK_SECONDS = (900, 1800, 3600, 7200, 21_600, 43_200, 86_400, 172_800, 604_800)


@dataclass(frozen=True)
class RunRow:
    run: ScheduleRun
    build: Build | None

    @property
    def result(self) -> str:
        return self.run.result or "Pending"

    @property
    def error(self) -> str | None:
        """Why no build started, or why the build failed."""
        return self.run.error or (self.build.error if self.build else None)

    @property
    def reason(self) -> str:
        """What went wrong, or else why it ran and what it found."""
        cause = CAUSES.get(self.run.cause, "Run by hand.")
        if self.run.result is None:
            return f"{cause} It waits for the run before it."
        if self.run.result is RunResult.IGNORED:
            return f"{cause} Nothing was stale."
        return self.error or cause


def run_rows(workspace: Workspace, schedule: Schedule, limit: int) -> list[RunRow]:
    """Returns the pending runs, then the newest `limit` that have started, each with its build."""
    runs = schedule.pending() + schedule.runs(limit)
    return [RunRow(run, workspace.builds.get(run.build) if run.build else None) for run in runs]


def schedule_timeline(workspace: Workspace, schedule: str | Schedule) -> View:
    """Returns a timeline of a schedule's runs, their builds, and the commits on what it watches or reads.

    Its buttons work on a scratch copy. For a schedule that does not exist yet, it says so and raises nothing.
    """
    try:
        found = workspace.schedule(schedule.rid if isinstance(schedule, Schedule) else schedule)
    except NotFound:
        return View(f"There is no schedule {schedule!r} yet, so there are no runs to draw.")
    results = Counter(run.result or "Pending" for run in found.pending() + found.runs())
    counts = ", ".join(f"{count:,} {result}" for result, count in sorted(results.items()))
    text = f"{found!r}\n  {plural(results.total(), 'run')}"
    if counts:
        text += f": {counts}"
    return View(text, lambda: _TimelinePanel(workspace, found.name).frame)


def _feeds(workspace: Workspace, schedule: Schedule) -> list[str]:
    """The datasets that its trigger watches; failing those, the ones that its builds read."""
    events = (leaf for leaf in schedule.trigger.leaves() if isinstance(leaf, Event) and not leaf.watches_schedule)
    names = [event.subject for event in events]
    built = schedule.builds()
    specs = filter(None, map(workspace.published, built))
    names = names or [name for spec in specs for name in spec.inputs.values() if name not in built]
    existing = [name for name in dict.fromkeys(names) if workspace.exists(name)]
    return sorted(existing, key=lambda name: -len(workspace.transactions(name)))[:MAX_LANES]


def _ticks(start: datetime, end: datetime) -> list[tuple[datetime, str]]:
    span = (end - start).total_seconds()
    step = next((step for step in TICK_SECONDS if span / step <= 7), int(span / 7 // 86_400 + 1) * 86_400)
    times = map(moment, range(int(start.timestamp() // step + 1) * step, int(end.timestamp()), step))
    day = "%a %d" if step < TICK_SECONDS[-1] else "%d %b"
    return [(time, time.strftime("%H:%M" if time.hour or time.minute else day)) for time in times]


def _timeline(workspace: Workspace, schedule: Schedule, window: timedelta | None) -> str:
    now = workspace.clock.now
    rows = run_rows(workspace, schedule, MAX_MARKS)
    first = rows[-1].run.time if len(rows) >= MAX_MARKS else schedule.created
    span = window or max(now - first, HOUR)
    start = now - span * 1.03
    end = now + span * 0.15
    commits = {
        name: [one.closed for one in workspace.transactions(name) if one.status == "COMMITTED"][:MAX_MARKS]
        for name in _feeds(workspace, schedule)
    }
    earlier_errors = [row for row in rows[LATEST_LISTED:] if row.error and row.run.time >= start]
    return render(
        "schedule_timeline.html",
        x=lambda time: round(100 * ((time - start) / (end - start)), 2),
        now=now,
        start=start,
        ticks=_ticks(start, end),
        commits=commits,
        rows=rows,
        listed=rows[:LATEST_LISTED] + earlier_errors[:MOST_ERRORS_LISTED],
        coming=[time for time in schedule.trigger.next_times(now, 30) if time < end and not schedule.paused],
    )


class _TimelinePanel:
    def __init__(self, workspace: Workspace, name: str) -> None:
        panel = Panel()
        self.name = name
        rehearsal = self.rehearsal = Rehearsal(panel, workspace, self.draw)
        schedule = rehearsal.copy.schedule(name)
        self.title = panel.html()
        self.picture = panel.html()
        self.words = panel.html()
        self.window = panel.ui.Dropdown(options=WINDOWS.keys(), description="Show")
        self.pause = panel.button("Pause", partial(rehearsal.pause_or_resume, name))
        shown = next((leaf for leaf in schedule.trigger.leaves() if isinstance(leaf, Time)), Time("0 9 * * 1-5", "UTC"))
        self.cron = panel.ui.Text(shown.expression, description="Try a cron").add_class("lk-code")
        self.zone = panel.ui.Text(shown.zone, description="Zone").add_class("lk-code")
        clock = panel.row(
            self.window,
            rehearsal.clock_button("+10 min", minutes=10),
            rehearsal.clock_button("+1 hour", hours=1),
            rehearsal.clock_button("+1 day", days=1),
            panel.button("Run now", partial(rehearsal.run, name)),
            self.pause,
            rehearsal.refresh_button,
        )
        feeds = [feed for feed in _feeds(rehearsal.copy, schedule) if rehearsal.copy.head(feed)]
        updates = panel.row(*(panel.button(f"Update {feed}", partial(self.update, feed)) for feed in feeds))
        self.draw()
        panel.on_change(self.draw, self.window)
        panel.on_change(self.explain, self.cron, self.zone)
        explorer = panel.ui.VBox([panel.row(self.cron, self.zone), self.words]).add_class("lk-section")
        self.frame: Any = panel.frame(self.title, clock, updates, self.picture, rehearsal.code, explorer)

    def draw(self) -> None:
        copy = self.rehearsal.copy
        schedule = copy.schedule(self.name)
        heading = render("title.html", title=f"Schedule {self.name}", note=NOTE)
        self.title.value = heading + render("schedule.html", schedule=schedule, runs=[])
        self.picture.value = _timeline(copy, schedule, WINDOWS[self.window.value])
        self.pause.description = "Resume" if schedule.paused else "Pause"
        self.explain()

    def explain(self) -> None:
        try:
            trigger = Time(self.cron.value, self.zone.value.strip())
        except Refused as error:
            self.words.value = render("cron.html", words=str(error), times=None)
            return
        times = [
            (time.astimezone(ZoneInfo(trigger.zone)), time)
            for time in trigger.next_times(self.rehearsal.copy.clock.now)
        ]
        self.words.value = render("cron.html", words=f"Matches {trigger}.", times=times)

    def update(self, feed: str) -> None:
        """Commits no rows, which is enough to satisfy a trigger and to make what reads the feed stale."""
        copy = self.rehearsal.copy
        copy.write(feed, copy.scan(feed).head(0), "APPEND")
        self.rehearsal.did(f'ws.write({quoted(feed)}, ws.scan({quoted(feed)}).head(0), "APPEND")')
        self.rehearsal.advance(minutes=0)
