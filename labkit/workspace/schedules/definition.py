"""What a schedule builds, when and as whom, and the JSON in which a version stores that."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from typing import Any

from labkit import triggers
from labkit.errors import Refused
from labkit.triggers import Trigger
from labkit.workspace.builds.records import BuildRequest
from labkit.workspace.schedules.settings import read_settings


@dataclass(frozen=True)
class Definition:
    name: str
    request: BuildRequest
    trigger: Trigger = field(default_factory=triggers.manual)
    retrigger: bool = False
    projects: list[str] | None = None  # None for user scope: it runs as its last editor
    parallel_by: str | None = None  # the parameter whose value keys a run setup
    description: str = ""
    overlap: str = "wait"  # a SQL workload may instead "skip" or "allow" a run that meets one in progress

    @classmethod
    def of(cls, name: object, targets: object, **settings: Any) -> "Definition":
        """Makes one from the arguments of `Workspace.create_schedule`. Raises Refused for a bad one."""
        needed = read_settings({"name": name, "targets": targets})
        return cls(needed["name"], BuildRequest(needed["targets"])).edited(**settings)

    def edited(self, **settings: Any) -> "Definition":
        """Returns a copy with these arguments of `Workspace.create_schedule` changed, or raises Refused."""
        fields = read_settings(settings)
        of_request = {name: fields.pop(name) for name in fields.keys() & vars(self.request).keys()}
        return replace(self, request=replace(self.request, **of_request), **fields)

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"request": asdict(self.request), "trigger": self.trigger.to_json()})


@lru_cache(8192)
def parse_definition(text: str) -> Definition:
    """Reads even a definition that cannot run, so that it can still be listed, edited and deleted."""
    fields = json.loads(text)
    try:
        trigger = triggers.from_json(fields["trigger"])
    except Refused as error:
        trigger = triggers.Unreadable(fields["trigger"], str(error))
    request = fields["request"] | {"parameters": fields["request"]["parameters"] or {}}
    return Definition(**fields | {"request": BuildRequest(**request), "trigger": trigger})
