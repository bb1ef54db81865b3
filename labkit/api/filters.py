"""The `where` and `orderBy` of the searches for builds and jobs."""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from labkit.api.routing import Body
from labkit.errors import Refused

Record = Mapping[str, Any]  # by field; a field named …_TIME holds seconds since the epoch, or None
MAX_CONDITIONS = 500


@dataclass
class Filter(Body):
    type: Literal["and", "or", "not", "eq", "gte", "lt", "timeFilter"]
    items: "list[Filter]" = field(default_factory=list)
    field: str = ""
    comparison_type: Literal["GTE", "LT"] | None = None
    value: "Filter | str | None" = None

    def size(self) -> int:
        return 1 + sum(part.size() for part in (*self.items, self.value) if isinstance(part, Filter))

    def test(self, fields: Collection[str]) -> Callable[[Record], bool]:
        if self.type in ("and", "or"):
            combine = all if self.type == "and" else any
            parts = [item.test(fields) for item in self.items]
            return lambda record: combine(part(record) for part in parts)
        if self.type == "not" and isinstance(self.value, Filter):
            inner = self.value.test(fields)
            return lambda record: not inner(record)
        comparison = (self.comparison_type or self.type).lower()
        compare = {"eq": operator.eq, "gte": operator.ge, "lt": operator.lt}.get(comparison)
        if compare is None or self.field not in fields or not isinstance(self.value, str):
            raise Refused(f"A filter compares a value with one of these fields: {', '.join(fields)}.")
        value = _seconds(self.value) if self.field.endswith("_TIME") else self.value
        return lambda record: record[self.field] is not None and compare(record[self.field], value)


def _seconds(text: str) -> float:
    try:
        if (time := datetime.fromisoformat(text)).tzinfo:
            return time.timestamp()
    except ValueError:
        pass
    raise Refused(f"{text[:80]!r} is not a time with a zone, such as 2027-05-03T08:00:00Z.")


def search(records: list[Record], where: Filter | None, order: Iterable[tuple[str, bool]]) -> list[Record]:
    """Filters and sorts. `order` has time fields, each with whether it descends; a missing time is the latest."""
    if where and where.size() > MAX_CONDITIONS:
        raise Refused(f"A filter has at most {MAX_CONDITIONS} conditions.")
    found = list(filter(where.test(records[0]), records)) if where and records else records
    for name, descending in reversed(dict(order).items()):
        found = sorted(found, key=lambda record: record[name] or float("inf"), reverse=descending)
    return found
