"""Real or simulated time. The same scheduler serves both."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Protocol

from labkit.errors import Refused

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Driver(Protocol):
    def tick(self) -> None:
        """Do everything that is due now."""

    def next_due(self) -> datetime | None: ...


@lru_cache(1024)  # a job reads the same few rows many times
def moment(timestamp: float) -> datetime:
    return EPOCH + timedelta(seconds=timestamp)  # on Windows, fromtimestamp refuses times before 1970


def optional_moment(timestamp: float | None) -> datetime | None:
    return None if timestamp is None else moment(timestamp)


def in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


class Clock:
    """A workspace's time: the real one, or a simulated one that stands still until it is advanced."""

    driver: Driver

    def __init__(self, start: datetime | None) -> None:
        self._simulated = in_utc(start) if start else None

    @property
    def is_simulated(self) -> bool:
        return self._simulated is not None

    @property
    def now(self) -> datetime:
        """The time on this clock, in UTC."""
        return self._simulated or datetime.now(UTC)

    def advance(self, by: timedelta) -> None:
        """Moves a simulated clock; everything due on the way runs, in order. Raises Refused on the real one."""
        if not self.is_simulated:
            raise Refused("The real clock cannot be moved. Open the workspace with now=datetime(...) to simulate one.")
        if not isinstance(by, timedelta):
            raise Refused(f"Move the clock by a timedelta, such as timedelta(hours=2), not by {by!r}.")
        if by < timedelta():
            raise Refused("The clock only moves forward.")
        until = self.now + by
        self.driver.tick()
        while self.now < until:
            self._simulated = min(self.driver.next_due() or until, until)
            self.driver.tick()

    def advance_to(self, time: datetime) -> None:
        """Like `advance`, and does nothing to the clock if that time has passed."""
        self.advance(max(in_utc(time) - self.now, timedelta()))
