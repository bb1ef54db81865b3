"""SQL workloads. Each is a transform for every task and one schedule, so its runs are builds like any other."""

import json
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from labkit.errors import Conflict, NotFound, Refused
from labkit.triggers import Trigger, manual
from labkit.workspace.builds.records import BuildRequest
from labkit.workspace.schedules.records import Definition
from labkit.workspace.workloads.config import WINDOW_VALUES, Config
from labkit.workspace.workloads.job import FAULT
from labkit.workspace.workloads.rules import Blueprint, bind
from labkit.workspace.workloads.saved import owner_of
from labkit.workspace.workloads.workload import Workload

if TYPE_CHECKING:
    from labkit.workspace import Workspace

__all__ = ["Workload", "Workloads"]

MAX_NAME_LENGTH = 200


class Workloads:
    def __init__(self, workspace: "Workspace") -> None:
        self.workspace, self._catalog, self._resources = workspace, workspace.catalog, workspace.resources

    def save(
        self,
        name: str,
        config: Mapping[str, Any],
        *,
        trigger: Trigger | None = None,
        takes: timedelta = timedelta(minutes=1),
    ) -> Workload:
        """Makes a workload, or changes the one with this name. Each task `takes` that long on a simulated clock."""
        if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH or "/" in name or not name.isprintable():
            raise Refused(f"A workload's name has 1 to {MAX_NAME_LENGTH} characters, and no '/'.", "InvalidWorkload")
        blueprint = Blueprint(self._resources, Config.parse(config))
        with self._catalog.atomic():
            known = self._catalog.value("SELECT rid FROM workloads WHERE name = ?", name)
            for destination in blueprint.destinations:
                producer = self.workspace.specs.producer(destination)
                if producer and (known is None or owner_of(self.workspace, destination) != known):
                    raise Conflict(f"{producer.name} already builds {destination}. Choose another destination.")
                self._resources.ensure_dataset(destination, self.workspace.user)
            definition = _schedule(name, blueprint, manual() if trigger is None else trigger)
            rid = self.workspace.scheduler.schedules.save(definition, self.workspace.user, known)
            if known is None:
                terms, generation = json.dumps(blueprint.terms, sort_keys=True), self._catalog.sequence()
                self._catalog.insert(
                    "workloads",
                    rid=rid,
                    name=name,
                    config="",
                    seconds=0,
                    terms=terms,
                    accepted=terms,
                    generation=generation,
                )
            (workload := Workload(self.workspace, rid)).redefine(blueprint, takes)
        return workload

    def get(self, name: str) -> Workload:
        """By name or RID."""
        if rid := self._catalog.value("SELECT rid FROM workloads WHERE ? IN (rid, name)", name):
            return Workload(self.workspace, rid)
        known = ", ".join(workload.name for workload in self.all()) or "none"
        raise NotFound(f"There is no workload {name!r}. The workloads are: {known}.", "WorkloadNotFound", workload=name)

    def all(self) -> list[Workload]:
        return [
            Workload(self.workspace, rid) for (rid,) in self._catalog.rows("SELECT rid FROM workloads ORDER BY name")
        ]

    def save_view(self, name: str, sql: str, tables: Iterable[str]) -> None:
        """A stored query over datasets, which tasks may list among their `tables`. It holds no rows and no versions."""
        name, query = self._resources.canonical(name), bind(self._resources, sql, tables)
        if self._resources.find(name):
            raise Conflict(f"{name} is a dataset or a folder. Give the view another name.")
        if query["parameters"] or not all(isinstance(table, str) for _, table in query["tables"]):
            raise Refused("A view reads datasets only. Keep parameters and other views in the task's SQL.")
        with self._catalog.atomic():
            self._catalog.execute("INSERT OR REPLACE INTO sql_views VALUES (?, ?)", name, json.dumps(query))
            for workload in self.all():
                declared = (table for task in workload.config["tasks"] for table in task.get("tables", ()))
                if name in map(self._resources.canonical, declared):
                    self.save(workload.name, workload.config, trigger=workload.schedule.trigger, takes=workload.takes)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.all())) or "There are no workloads yet."


def _schedule(name: str, blueprint: Blueprint, trigger: Trigger) -> Definition:
    config = blueprint.config
    # An incremental task carries its fixed parameters, so that no way of starting it can override them.
    overridable = {} if blueprint.source else config.parameters | dict.fromkeys(WINDOW_VALUES if config.window else ())
    request = BuildRequest(blueprint.destinations, force=not blueprint.source, parameters=overridable | {FAULT: None})
    return Definition(f"Workload {name}", request, trigger, overlap=config.overlap)
