"""Finding schedules. A search is also a URL query string, to share and paste back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any
from urllib.parse import parse_qs, urlencode

from labkit.errors import Refused
from labkit.workspace.core.resources import Resources
from labkit.workspace.datasets.history import BRANCH
from labkit.workspace.schedules.handle import Schedule

MAX_QUERY_LENGTH = 20_000
SEVERAL = ("dataset", "editor", "project")
TIMES: dict[str, Callable[[Schedule], datetime | None]] = {
    "created": lambda schedule: schedule.created,
    "last_run": lambda schedule: next((run.time for run in schedule.runs(1)), None),
    "last_update": lambda schedule: schedule.version.created,
}
SORTS = ("name", *TIMES)


@dataclass(frozen=True)
class Search:
    """A schedule must pass every filter. Where a filter has several values, any one of them will do."""

    dataset: tuple[str, ...] = ()  # that it builds, as a target or on the way to one
    branch: str = BRANCH
    editor: tuple[str, ...] = ()  # the last one
    project: tuple[str, ...] = ()  # in its scope, so no user-scoped schedule matches
    name: str = ""  # any part of it, in any case
    paused: bool | None = None
    sort: str = "name"  # from A to Z; by a time, the newest first

    @classmethod
    def of(cls, query: str = "", **filters: Any) -> "Search":
        """Reads a query string or a whole URL, whose own filters the keywords replace. Raises Refused for a bad one."""
        if not isinstance(query, str) or len(query) > MAX_QUERY_LENGTH:
            raise Refused(f"A query is text such as 'editor=planner', of at most {MAX_QUERY_LENGTH:,} characters.")
        query = query.strip()
        if "?" in query.partition("=")[0]:
            query = query.partition("?")[2]
        given: dict[str, Any] = parse_qs(query, keep_blank_values=True) | filters
        known = [field.name for field in fields(cls)]
        if unknown := sorted(given.keys() - known):
            raise Refused(f"A search has no filter {unknown[0][:80]!r}. It has: {', '.join(known)}, as in name=daily.")
        settings = {key: values for key, value in given.items() if (values := _texts(value))}
        return cls(**{key: values if key in SEVERAL else _only(key, values) for key, values in settings.items()})  # type: ignore[arg-type]

    @property
    def filters(self) -> dict[str, Any]:
        """The filters that are set, as `find_schedules` takes them."""
        changed = {key: value for key, value in vars(self).items() if value != getattr(Search, key)}
        return {key: value[0] if key in SEVERAL and len(value) == 1 else value for key, value in changed.items()}

    @property
    def query(self) -> str:
        spelled = {key: str(value).lower() if key == "paused" else value for key, value in self.filters.items()}
        return urlencode(spelled, doseq=True, safe="/")


def _texts(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(str(one) for one in values if one not in (None, "")))


def _only(key: str, values: tuple[str, ...]) -> str | bool:
    if len(values) > 1:
        raise Refused(f"A search takes one {key}. Only {', '.join(SEVERAL)} can have several values.")
    choices = {"paused": ("true", "false"), "sort": SORTS}.get(key)
    if choices is None:
        return values[0]
    if (value := values[0].lower()) not in choices:
        raise Refused(f"{key} is one of {', '.join(choices)}, not {values[0][:80]!r}.")
    return value == "true" if key == "paused" else value


class Found(list[Schedule]):
    """The schedules in order, and the `query` that finds them again."""

    def __init__(self, schedules: Iterable[Schedule], query: str) -> None:
        super().__init__(schedules)
        self.query = query

    def __repr__(self) -> str:
        return "\n  ".join([f"{len(self):,} found by {self.query or 'no filter'}", *(one.name for one in self)])


def find(search: Search, schedules: Iterable[Schedule], resources: Resources) -> Found:
    """Filters and sorts schedules. A misspelled dataset, user or project is refused, lest none look like an answer."""
    datasets = {resources.dataset(name).name for name in search.dataset}
    editors = {resources.users.get(name).name for name in search.editor}
    projects = set(map(resources.project, search.project))

    def matches(schedule: Schedule) -> bool:
        version = schedule.version
        return (
            search.branch == BRANCH
            and search.name.casefold() in version.definition.name.casefold()
            and (not editors or version.editor in editors)
            and (not projects or not projects.isdisjoint(version.definition.projects or ()))
            and (search.paused is None or search.paused == schedule.paused)
            and (not datasets or not datasets.isdisjoint(schedule.builds()))
        )

    found = sorted(filter(matches, schedules), key=lambda schedule: schedule.name.casefold())
    if time_of := TIMES.get(search.sort):
        found.sort(key=lambda schedule: -time.timestamp() if (time := time_of(schedule)) else float("inf"))
    return Found(found, search.query)
