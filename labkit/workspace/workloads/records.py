"""Workloads, their published tasks and their migrations, as the catalog records them."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from labkit.errors import NotFound
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.clock import moment


class WorkloadRecord(NamedTuple):
    """A row of `workloads`, whose columns `workloads.sql` explains. The configuration and both terms are JSON."""

    rid: str
    name: str
    config: str
    seconds: float
    terms: str
    accepted: str
    generation: int
    may_replace: str | None


class PublishedTask(NamedTuple):
    spec: str
    workload: str
    sql: str
    source: str | None


@dataclass(frozen=True)
class Migration:
    time: datetime
    choice: str  # "keep" or "reset"
    changes: list[str]


class WorkloadRecords:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def get(self, rid: str) -> WorkloadRecord:
        if row := self.catalog.row("SELECT * FROM workloads WHERE rid = ?", rid):
            return WorkloadRecord(**row)
        raise NotFound("This workload has been deleted. Save it again.", "WorkloadNotFound", workload=rid)

    def rid_named(self, name: str) -> str | None:
        rid: str | None = self.catalog.value("SELECT rid FROM workloads WHERE name = ?", name)
        return rid

    def rid_of(self, name_or_rid: str) -> str | None:
        rid: str | None = self.catalog.value("SELECT rid FROM workloads WHERE ? IN (rid, name)", name_or_rid)
        return rid

    def rids(self) -> list[str]:
        """Returns the RID of every workload, by name."""
        return [rid for (rid,) in self.catalog.rows("SELECT rid FROM workloads ORDER BY name")]

    def add(self, rid: str, *, name: str, terms: str) -> None:
        """Adds a workload, which `configure` completes."""
        generation = self.catalog.sequence()
        self.catalog.insert(
            "workloads", rid=rid, name=name, config="", seconds=0, terms=terms, accepted=terms, generation=generation
        )

    def configure(self, rid: str, *, config: str, takes: timedelta) -> None:
        self.catalog.update("workloads", rid, config=config, seconds=takes.total_seconds())

    def set_terms(self, rid: str, terms: str) -> None:
        self.catalog.update("workloads", rid, terms=terms)

    def accept_terms(self, rid: str) -> None:
        """Leaves no change to decide."""
        self.catalog.execute("UPDATE workloads SET accepted = terms WHERE rid = ?", rid)

    def start_over(self, rid: str, *, may_replace: str | None) -> None:
        """Begins a new generation, for which no earlier cursor counts."""
        self.catalog.update("workloads", rid, generation=self.catalog.sequence(), may_replace=may_replace)

    def delete(self, rid: str) -> None:
        self.catalog.execute("DELETE FROM workloads WHERE rid = ?", rid)

    def add_task(self, task: PublishedTask) -> None:
        self.catalog.insert("workload_tasks", **task._asdict())

    def task(self, spec: str | None) -> PublishedTask | None:
        """Returns the task that was published as this spec, or None if the spec is no workload's."""
        row = self.catalog.row("SELECT * FROM workload_tasks WHERE spec = ?", spec)
        return PublishedTask(**row) if row else None

    def add_migration(self, rid: str, *, choice: str, changes: list[str]) -> None:
        now = self.catalog.now()
        self.catalog.insert("workload_migrations", workload=rid, time=now, choice=choice, changes=json.dumps(changes))

    def migrations(self, rid: str) -> list[Migration]:
        """Returns a workload's migrations, newest first."""
        rows = self.catalog.rows("SELECT * FROM workload_migrations WHERE workload = ? ORDER BY id DESC", rid)
        return [Migration(moment(row["time"]), row["choice"], json.loads(row["changes"])) for row in rows]
