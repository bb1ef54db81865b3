"""When a schedule runs. Combine triggers with `&` and `|`."""

import ast
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from labkit.errors import Refused

__all__ = ["cron", "job_succeeded", "manual", "new_logic", "schedule_failed", "schedule_succeeded", "updated"]

MAX_DEPTH = 32
TOO_DEEP = f"Triggers nest at most {MAX_DEPTH} deep."
MAX_CODE_LENGTH = 10_000
EVENTS = {  # by Foundry's name: the function that makes one, and its words
    "datasetUpdated": ("updated", "{} is updated"),
    "jobSucceeded": ("job_succeeded", "a job on {} succeeds"),
    "newLogic": ("new_logic", "{} gets new logic"),
    "scheduleSucceeded": ("schedule_succeeded", "schedule {} succeeds"),
    "scheduleFailed": ("schedule_failed", "schedule {} fails"),
}


def _call(function: str, *arguments: str) -> str:
    return f"{function}({json.dumps(arguments, ensure_ascii=False, default=str)[1:-1]})"


class Trigger:
    """When a schedule runs. `str` gives it in plain words, and `repr` as the code that makes it."""

    def __and__(self, other: "Trigger") -> "Trigger":
        return Compound.of("and", self, other)

    def __or__(self, other: "Trigger") -> "Trigger":
        return Compound.of("or", self, other)

    def __bool__(self) -> bool:
        raise Refused("Combine triggers with & and |. Python's `and` and `or` would keep only one of them.")

    @property
    def depth(self) -> int:
        return 0

    def leaves(self) -> Iterator["Trigger"]:
        yield self

    def holds(self, satisfied: Callable[["Trigger"], bool]) -> bool:
        return satisfied(self)

    def with_subjects(self, rename: Callable[["Event"], str]) -> Self:
        return self

    def to_json(self) -> dict[str, Any]:
        raise NotImplementedError

    def next_time(self, after: datetime) -> datetime | None:
        """The first later moment at which any of its crons matches."""
        times = (leaf.next_match(after) for leaf in self.leaves() if isinstance(leaf, Time))
        return min(filter(None, times), default=None)

    def next_times(self, after: datetime, count: int = 5) -> list[datetime]:
        """Returns the next moments at which any of its crons matches, in UTC. An `after` with no zone is in UTC."""
        after = after.replace(tzinfo=after.tzinfo or UTC)
        times: list[datetime] = []
        while len(times) < count and (time := self.next_time(after)):
            times.append(time)
            after = time
        return times


@dataclass(frozen=True, repr=False)
class Manual(Trigger):
    def __str__(self) -> str:
        return "only when run by hand"

    def __repr__(self) -> str:
        return _call("manual")

    def to_json(self) -> dict[str, Any]:
        return {"type": "manual"}


@dataclass(frozen=True, repr=False)
class Event(Trigger):
    """A trigger that stays satisfied from when it happens until the schedule is triggered."""

    type: str
    subject: str

    @property
    def watches_schedule(self) -> bool:
        return self.type.startswith("schedule")

    def __str__(self) -> str:
        return EVENTS[self.type][1].format(self.subject)

    def __repr__(self) -> str:
        return _call(EVENTS[self.type][0], self.subject)

    def with_subjects(self, rename: Callable[["Event"], str]) -> Self:
        return replace(self, subject=rename(self))

    def to_json(self) -> dict[str, Any]:
        return {"type": self.type, "subject": self.subject}


@dataclass(frozen=True, repr=False)
class Time(Trigger):
    """A cron, which is satisfied only at the matching instant."""

    expression: str
    zone: str

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.zone)
        except (ZoneInfoNotFoundError, ValueError, OSError, TypeError):
            message = f"{self.zone!r} is not a time zone. Use a name such as 'UTC' or 'Europe/London'."
            raise Refused(message, "InvalidTimeZone", timeZone=self.zone) from None
        try:
            self._wall_times(datetime.now(UTC))
        except (CronSimError, ValueError) as error:
            fault = f"{str(self.expression)[:80]!r} is not a cron expression: {error}."
            message = f"{fault} Write minute hour day month weekday, as in '30 9 * * 1-5'."
            raise Refused(message, "InvalidTimeTrigger", cronExpression=self.expression) from None

    def _wall_times(self, after: datetime) -> CronSim:
        fields = str(self.expression).upper().split()
        if len(fields) != 5:
            raise CronSimError(f"it has {len(fields)} fields, not five")
        # cronsim follows Debian: no bare L weekday, and a field such as */2 counts as unrestricted. It also has LW.
        if "W" in fields[2]:
            raise CronSimError("Foundry's cron has no W")
        fields[4] = ",".join("6" if term == "L" else term for term in fields[4].split(","))
        if "*" not in (fields[2], fields[4]):
            fields[2] = fields[2].replace("*", "1-31")
            fields[4] = fields[4].replace("*", "0-6")
        return CronSim(" ".join(fields), after.replace(tzinfo=None))

    def next_match(self, after: datetime) -> datetime | None:
        """Returns the next match on the zone's wall clock. A skipped time never matches, and a repeated one twice."""
        zone = ZoneInfo(self.zone)
        local = after.astimezone(zone)
        first_offset, second_offset = (local.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
        repeated = first_offset - second_offset
        matches = []
        for wall in self._wall_times(local - repeated):
            first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
            if first > second:  # zoneinfo's sign of a time that the clocks skipped
                continue
            matches += [instant for instant in (first, second) if instant > after]
            if first > after:
                break
        return min(matches, default=None)

    def __str__(self) -> str:
        words = self._wall_times(datetime.now(UTC)).explain()
        return f"{words[0].lower()}{words[1:]} ({self.zone})"

    def __repr__(self) -> str:
        return _call("cron", self.expression, self.zone)

    def to_json(self) -> dict[str, Any]:
        return {"type": "time", "cronExpression": self.expression, "timeZone": self.zone}


@dataclass(frozen=True, repr=False)
class Compound(Trigger):
    type: str
    triggers: tuple[Trigger, ...]

    @classmethod
    def of(cls, type: str, *triggers: Trigger) -> "Compound":
        flat: list[Trigger] = []
        for trigger in triggers:
            require_trigger(trigger)
            flat += trigger.triggers if isinstance(trigger, cls) and trigger.type == type else [trigger]
        if not flat:
            raise Refused(f"An '{type}' trigger needs at least one trigger inside it.", f"Invalid{type.title()}Trigger")
        compound = cls(type, tuple(flat))
        if compound.depth > MAX_DEPTH:
            raise Refused(TOO_DEEP)
        return compound

    @cached_property
    def depth(self) -> int:
        return 1 + max(trigger.depth for trigger in self.triggers)

    def leaves(self) -> Iterator[Trigger]:
        for trigger in self.triggers:
            yield from trigger.leaves()

    def holds(self, satisfied: Callable[[Trigger], bool]) -> bool:
        automatic = [part for part in self.triggers if any(leaf != Manual() for leaf in part.leaves())]
        combine = all if self.type == "and" else any
        return bool(automatic) and combine(part.holds(satisfied) for part in automatic)

    def with_subjects(self, rename: Callable[[Event], str]) -> Self:
        return replace(self, triggers=tuple(trigger.with_subjects(rename) for trigger in self.triggers))

    def __str__(self) -> str:
        parts = (f"({part})" if isinstance(part, Compound) else str(part) for part in self.triggers)
        return f" {self.type.upper()} ".join(parts)

    def __repr__(self) -> str:
        parts = (f"({part!r})" if isinstance(part, Compound) else repr(part) for part in self.triggers)
        return (" & " if self.type == "and" else " | ").join(parts)

    def to_json(self) -> dict[str, Any]:
        return {"type": self.type, "triggers": [trigger.to_json() for trigger in self.triggers]}


@dataclass(frozen=True, repr=False)
class Unreadable(Trigger):
    """Stands for a stored trigger that this machine refuses, such as one in a time zone that it lacks."""

    tree: dict[str, Any]
    fault: str

    def holds(self, satisfied: Callable[[Trigger], bool]) -> bool:
        raise Refused(f"The schedule's trigger cannot be read, so give it a new one. {self.fault}")

    def __repr__(self) -> str:
        return f"<unreadable: {self.fault}>"

    def to_json(self) -> dict[str, Any]:
        return self.tree


def require_trigger(value: object) -> None:
    if not isinstance(value, Trigger):
        raise Refused(f"{value!r} is not a trigger. Use cron(...), updated(...) or another of labkit.triggers.")


def from_json(tree: dict[str, Any], depth: int = 0) -> Trigger:
    if depth > MAX_DEPTH:
        raise Refused(TOO_DEEP)
    match tree["type"]:
        case "manual":
            return Manual()
        case "time":
            return Time(tree["cronExpression"], tree["timeZone"])
        case "and" | "or":
            return Compound.of(tree["type"], *(from_json(part, depth + 1) for part in tree["triggers"]))
        case _:
            return Event(tree["type"], tree["subject"])


def from_code(code: str) -> Trigger:
    """Reads a trigger as `repr` writes it, without running the text."""

    def read(node: ast.expr) -> Trigger:
        match node:
            case ast.BinOp(left, ast.BitAnd(), right):
                return read(left) & read(right)
            case ast.BinOp(left, ast.BitOr(), right):
                return read(left) | read(right)
            case ast.Call(ast.Name(name), arguments, keywords) if name in __all__:
                named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
                trigger: Trigger = globals()[name](*map(ast.literal_eval, arguments), **named)
                return trigger
        raise ValueError(node)

    if len(code) > MAX_CODE_LENGTH:
        raise Refused(f"A trigger's code has at most {MAX_CODE_LENGTH:,} characters.")
    try:
        return read(ast.parse(f"({code}\n)", mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        example = 'cron("0 9 * * *", "UTC") & updated("raw/orders")'
        raise Refused(f"That is not a trigger. Join any of {', '.join(__all__)} with & and |: {example}.") from None


def cron(expression: str, zone: str = "UTC") -> Trigger:
    """A trigger for each wall-clock time in the zone that matches `minute hour day month weekday`.

    `cron("30 9 * * 1-5", "Europe/London")` is half past nine on weekdays. Raises Refused for a bad expression or zone.
    """
    return Time(expression, zone)


def updated(dataset: str) -> Trigger:
    """A trigger that holds once a transaction has committed on the dataset."""
    return Event("datasetUpdated", dataset)


def job_succeeded(dataset: str) -> Trigger:
    """A trigger that holds once a job on the dataset has succeeded, whether or not it committed."""
    return Event("jobSucceeded", dataset)


def new_logic(dataset: str) -> Trigger:
    """A trigger that holds once changed code has been published for the dataset."""
    return Event("newLogic", dataset)


def schedule_succeeded(schedule: str) -> Trigger:
    """A trigger that holds once a build of the schedule with this name has succeeded."""
    return Event("scheduleSucceeded", schedule)


def schedule_failed(schedule: str) -> Trigger:
    """A trigger that holds once a run of the schedule with this name, or its build, has failed."""
    return Event("scheduleFailed", schedule)


def manual() -> Trigger:
    """A trigger that never holds, so the schedule runs only when a person or an action runs it."""
    return Manual()
