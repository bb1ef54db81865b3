"""A workspace's workloads, as one user saves and finds them."""

import json
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from labkit.errors import Conflict, NotFound, Refused
from labkit.triggers import Trigger, manual
from labkit.workspace.builds.records import BuildRequest
from labkit.workspace.schedules.definition import Definition
from labkit.workspace.schedules.scheduler import Scheduler
from labkit.workspace.workloads.config import WINDOW_VALUES, Config
from labkit.workspace.workloads.job import FAULT
from labkit.workspace.workloads.records import WorkloadRecords
from labkit.workspace.workloads.rules import Blueprint, bind
from labkit.workspace.workloads.saved import owner_of
from labkit.workspace.workloads.views import store_view
from labkit.workspace.workloads.workload import Workload

MAX_NAME_LENGTH = 200


class Workloads:
    """The SQL workloads of a workspace, from `ws.workloads`."""

    def __init__(self, scheduler: Scheduler, user: str, *, workspace: object) -> None:
        self._scheduler = scheduler
        self._user = user
        self._workspace = workspace
        self._catalog = scheduler.catalog
        self._resources = scheduler.schedules.resources
        self._specs = scheduler.builds.specs
        self._records = WorkloadRecords(scheduler.catalog)

    def _workload(self, rid: str) -> Workload:
        return Workload(self._scheduler, rid, self._user, workspace=self._workspace)

    def save(
        self,
        name: str,
        config: Mapping[str, Any],
        *,
        trigger: Trigger | None = None,
        takes: timedelta = timedelta(minutes=1),
    ) -> Workload:
        """Makes a workload, or changes the one with this name, and returns it. Nothing runs yet.

        `config` is a dict such as {"tasks": [{"sql": …, "tables": […], "destination": …}]}. Each task `takes` that long
        on a simulated clock. Raises Refused, with the rule, for a configuration that cannot work, and Conflict if
        something else builds a destination.
        """
        if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH or "/" in name or not name.isprintable():
            raise Refused(f"A workload's name has 1 to {MAX_NAME_LENGTH} characters, and no '/'.", "InvalidWorkload")
        blueprint = Blueprint(self._resources, Config.parse(config))
        with self._catalog.atomic():
            known = self._records.rid_named(name)
            for destination in blueprint.destinations:
                producer = self._specs.producer(destination)
                if producer and (known is None or owner_of(self._specs, destination) != known):
                    raise Conflict(f"{producer.name} already builds {destination}. Choose another destination.")
                self._resources.ensure_dataset(destination, self._user)
            definition = _schedule(name, blueprint, manual() if trigger is None else trigger)
            rid = self._scheduler.schedules.save(definition, self._user, known)
            if known is None:
                self._records.add(rid, name=name, terms=json.dumps(blueprint.terms, sort_keys=True))
            workload = self._workload(rid)
            workload.redefine(blueprint, takes)
        return workload

    def get(self, name: str) -> Workload:
        """Returns the workload with this name or RID, or raises NotFound."""
        if rid := self._records.rid_of(name):
            return self._workload(rid)
        known = ", ".join(workload.name for workload in self.all()) or "none"
        raise NotFound(f"There is no workload {name!r}. The workloads are: {known}.", "WorkloadNotFound", workload=name)

    def all(self) -> list[Workload]:
        """Returns every workload, by name."""
        return [self._workload(rid) for rid in self._records.rids()]

    def save_view(self, name: str, sql: str, tables: Iterable[str]) -> None:
        """Stores a query over datasets, which tasks may list among their `tables`. It holds no rows and no versions.

        The workloads that read it are saved again. Raises Refused if it has parameters or reads another view.
        """
        name = self._resources.canonical(name)
        query = bind(self._resources, sql, tables)
        if self._resources.find(name):
            raise Conflict(f"{name} is a dataset or a folder. Give the view another name.")
        if query["parameters"] or not all(isinstance(table, str) for _, table in query["tables"]):
            raise Refused("A view reads datasets only. Keep parameters and other views in the task's SQL.")
        with self._catalog.atomic():
            store_view(self._catalog, name, query)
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
