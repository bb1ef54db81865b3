"""Checking the settings that a user gives a schedule, before any is stored."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from numbers import Integral
from typing import Any

from labkit import triggers
from labkit.errors import Refused


def parameter_values(value: object) -> dict[str, Any]:
    """A copy of the parameters as they will be stored. None stands for no parameters."""
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise Refused('A schedule\'s parameters are a dict of names and defaults: parameters={"name": 1}.')
    stored = {}
    for name, one in value.items():
        try:
            stored[name] = json.loads(json.dumps(one))
        except (TypeError, ValueError):
            raise Refused(
                f"The parameter {name!r} cannot be a {type(one).__name__}. Give a str, int, float or bool; "
                "write a date as text, such as '2027-05-03'."
            ) from None
    return stored


def _wrong(setting: str, expected: str, value: object) -> Refused:
    return Refused(f"A schedule's {setting} is {expected}, not {repr(value)[:80]}.")


def _flag(setting: str, value: object) -> bool:
    if value not in (True, False, None):
        raise _wrong(setting, "True or False", value)
    return bool(value)


def _text(setting: str, value: object) -> str | None:
    if not isinstance(value, str | None):
        raise _wrong(setting, "text", value)
    return value


def _names(setting: str, value: Any) -> list[str]:
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(name, str) for name in names):
        raise _wrong(setting, "a name or a list of names", value)
    return names


def _count(setting: str, value: object) -> int:
    if not isinstance(value, Integral):
        raise _wrong(setting, "a whole number", value)
    return int(value)


def _seconds(setting: str, value: object) -> float:
    if not isinstance(value, timedelta):
        raise _wrong(setting, "a timedelta, such as timedelta(minutes=1)", value)
    return value.total_seconds()


READERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("retrigger", "upstream", "force", "abort_on_failure"), _flag),
    **dict.fromkeys(("targets", "inputs", "ignored"), _names),
    "name": _text,
    "parallel_by": _text,
    "description": lambda setting, value: _text(setting, value) or "",
    "projects": lambda setting, value: None if value is None else _names(setting, value),
    "trigger": lambda _, value: triggers.manual() if value is None else value,
    "parameters": lambda _, value: parameter_values(value),
    "retries": _count,
    "backoff": _seconds,
}


def read_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Turns arguments of `create_schedule` into fields of a definition and its build request, or raises Refused."""
    if unknown := sorted(given.keys() - READERS.keys()):
        raise Refused(f"A schedule has no setting {unknown[0]!r}. Use an argument of create_schedule.")
    fields = {setting: READERS[setting](setting, value) for setting, value in given.items()}
    if "backoff" in fields:
        fields["backoff_seconds"] = fields.pop("backoff")
    return fields
