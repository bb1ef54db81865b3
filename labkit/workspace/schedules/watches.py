"""What each schedule's trigger waits for, indexed so that a look costs only as much as has happened.

The real clock and simulated ones keep separate places in a cron, so a simulation never uses up the real clock's times.
"""

from datetime import datetime

from labkit.triggers import Event, Trigger
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.clock import optional_moment


class Watches:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.simulated = catalog.clock.is_simulated

    def start(self, schedule: str, trigger: Trigger) -> None:
        """Watches for the trigger's events, and for its times from now on."""
        self.stop(schedule)
        for event in {leaf for leaf in trigger.leaves() if isinstance(leaf, Event)}:
            self.catalog.insert("watched_events", type=event.type, subject=event.subject, schedule=schedule)
        time = trigger.next_time(self.catalog.clock.now)
        for simulated in (False, True):
            self._expect(schedule, time, simulated=simulated)

    def stop(self, schedule: str) -> None:
        self.catalog.execute("DELETE FROM watched_events WHERE schedule = ?", schedule)
        self.catalog.execute("DELETE FROM watched_times WHERE schedule = ?", schedule)

    def expect(self, schedule: str, time: datetime | None) -> None:
        """Sets the schedule's next time on this kind of clock."""
        self._expect(schedule, time, simulated=self.simulated)

    def _expect(self, schedule: str, time: datetime | None, *, simulated: bool) -> None:
        # The real clock does not go back on itself, or a small correction of it could fire a time twice.
        since = self.catalog.now() if simulated or self.simulated else None
        query = "INSERT OR REPLACE INTO watched_times VALUES (?, ?, ?, ?)"
        self.catalog.execute(query, schedule, simulated, time and time.timestamp(), since)

    def expected(self, schedule: str) -> datetime | None:
        """The schedule's next time, or None if it has none or this clock stands before the one that worked it out."""
        query = "SELECT next_time FROM watched_times WHERE schedule = ? AND simulated = ? AND coalesce(since <= ?, 1)"
        return optional_moment(self.catalog.value(query, schedule, self.simulated, self.catalog.now()))

    def next_time(self) -> datetime | None:
        query = "SELECT min(next_time) FROM watched_times WHERE simulated = ?"
        return optional_moment(self.catalog.value(query, self.simulated))

    def with_time_to_renew(self) -> set[str]:
        """The schedules whose next time has come, or was worked out by a clock that was ahead of this one."""
        rows = self.catalog.rows(
            "SELECT schedule FROM watched_times WHERE simulated = ?1 AND next_time <= ?2"
            " UNION ALL SELECT schedule FROM watched_times WHERE simulated = ?1 AND since > ?2",
            self.simulated,
            self.catalog.now(),
        )
        return {schedule for (schedule,) in rows}

    def newest_event(self) -> int:
        return int(self.catalog.value("SELECT max(sequence) FROM events") or 0)

    def with_event_after(self, sequence: int) -> set[str]:
        query = "SELECT schedule FROM events CROSS JOIN watched_events USING (type, subject) WHERE sequence > ?"
        return {schedule for (schedule,) in self.catalog.rows(query, sequence)}

    def events_after(self, schedule: str, sequence: int) -> set[Event]:
        """Returns the events that the schedule watches and that have happened since that sequence number."""
        rows = self.catalog.rows(
            "SELECT type, subject FROM watched_events CROSS JOIN events USING (type, subject)"
            " WHERE schedule = ? AND sequence > ?",
            schedule,
            sequence,
        )
        return {Event(*row) for row in rows}
