"""A workload as it is saved: its configuration, what that publishes, and how a change is migrated."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from sqlite3 import Row
from typing import TYPE_CHECKING, Any

from labkit.errors import Conflict, NotFound, Refused
from labkit.workspace.builds.progress import last_commit_on
from labkit.workspace.core.clock import moment
from labkit.workspace.core.resources import project_of
from labkit.workspace.datasets.history import Transaction
from labkit.workspace.workloads.config import Config
from labkit.workspace.workloads.job import FrozenWorkload, as_transform
from labkit.workspace.workloads.rules import Blueprint

if TYPE_CHECKING:
    from labkit.workspace import Workspace


@dataclass(frozen=True)
class Migration:
    time: datetime
    choice: str  # "keep" or "reset"
    changes: list[str]


class SavedWorkload:
    def __init__(self, workspace: "Workspace", rid: str) -> None:
        self.workspace, self.rid, self._catalog = workspace, rid, workspace.catalog

    @property
    def _row(self) -> Row:
        if row := self._catalog.row("SELECT * FROM workloads WHERE rid = ?", self.rid):
            return row
        raise NotFound("This workload has been deleted. Save it again.", "WorkloadNotFound", workload=self.rid)

    @property
    def _config(self) -> Config:
        return Config.parse(json.loads(self._row["config"]))

    @property
    def name(self) -> str:
        return str(self._row["name"])

    @property
    def config(self) -> dict[str, Any]:
        """A copy, to change and save again."""
        return self._config.model_dump(exclude_unset=True)

    @property
    def model(self) -> str:
        return self._config.model

    @property
    def overlap(self) -> str:
        return self._config.overlap

    @property
    def takes(self) -> timedelta:
        return timedelta(seconds=self._row["seconds"])

    @property
    def source(self) -> str | None:
        source: str | None = json.loads(self._row["terms"])["source"]
        return source

    @property
    def destinations(self) -> list[str]:
        return list(json.loads(self._row["terms"])["destination"])

    def _last_commit(self, dataset: str) -> Transaction | None:
        return last_commit_on(self.workspace.datasets, dataset)

    def migrations(self) -> list[Migration]:
        """Newest first."""
        rows = self._catalog.rows("SELECT * FROM workload_migrations WHERE workload = ? ORDER BY id DESC", self.rid)
        return [Migration(moment(row["time"]), row["choice"], json.loads(row["changes"])) for row in rows]

    @property
    def changes(self) -> list[str]:
        """What has changed since progress was made, and waits for `migrate`."""
        terms, accepted = (json.loads(self._row[column]) for column in ("terms", "accepted"))
        return [name for name in terms if json.dumps(terms[name]) != json.dumps(accepted[name])]

    @property
    def refusal(self) -> str | None:
        """Why runs are refused, while a migration is undecided."""
        if not (changes := self.changes):
            return None
        return (
            f"{self.name} has a migration to decide: its {' and '.join(changes)} changed after it had published rows. "
            'Call migrate("keep") to leave those rows and go on from the cursor, or migrate("reset") to read the whole '
            "source again and replace them."
        )

    def migrate(self, choice: str) -> None:
        """With "keep", a change applies to new rows only. With "reset", the next run starts over, changed or not."""
        if choice not in ("keep", "reset"):
            raise Refused(f'A migration is "keep" or "reset", not {choice!r}.', "InvalidWorkloadMigration")
        with self._catalog.atomic():
            if not (changes := self.changes) and (choice == "keep" or not self.source):
                return
            self._require_idle()
            if choice == "keep" and (moved := [name for name in changes if name in ("source", "destination")]):
                raise Refused(
                    f"The cursor belongs to the old {moved[0]}, so progress cannot be kept. "
                    f'Call migrate("reset"), or save the old {moved[0]} again.',
                    "InvalidWorkloadMigration",
                )
            if choice == "reset":
                commit = self._last_commit(self.destinations[0])
                self._catalog.update(
                    "workloads", self.rid, generation=self._catalog.sequence(), may_replace=commit and commit.rid
                )
            self._catalog.update("workloads", self.rid, accepted=self._row["terms"])
            self._catalog.insert(
                "workload_migrations",
                workload=self.rid,
                time=self._catalog.now(),
                choice=choice,
                changes=json.dumps(changes),
            )
            self._publish(Blueprint(self.workspace.resources, self._config))

    def redefine(self, blueprint: Blueprint, takes: timedelta) -> None:
        """The second half of `Workloads.save`."""
        row, terms = self._row, json.dumps(blueprint.terms, sort_keys=True)
        self._catalog.update(
            "workloads",
            self.rid,
            config=blueprint.config.model_dump_json(exclude_unset=True),
            seconds=takes.total_seconds(),
        )
        if terms != row["terms"]:
            self._require_idle()
            accepted = json.loads(row["accepted"])
            commit = self._last_commit(accepted["destination"][0])
            is_binding = (accepted["source"] or blueprint.source) and commit and commit.rid != row["may_replace"]
            self._catalog.update("workloads", self.rid, terms=terms, accepted=row["accepted"] if is_binding else terms)
        self._publish(blueprint)

    def _require_idle(self) -> None:
        """A job in progress would commit under the old terms."""
        self.workspace.users.require_editor(self.workspace.user, map(project_of, self.destinations), "PermissionDenied")
        builds = self.workspace.builds
        self.workspace.scheduler.runner.fail_abandoned()
        if any(name in self.destinations for job in builds.unfinished_jobs() for name in job.outputs):
            raise Conflict(f"A run of {self.name} is in progress. Let it end, then try again.", "WorkloadIsRunning")

    def _publish(self, blueprint: Blueprint) -> None:
        row, config = self._row, blueprint.config
        self._unpublish(but=blueprint.destinations)
        for task, query, inputs, destination in zip(
            config.tasks, blueprint.queries, blueprint.inputs, blueprint.destinations, strict=True
        ):
            work = FrozenWorkload(
                query=query,
                defaults=config.parameters,
                rule=config.rule(task),
                key=task.key,
                window=config.window.model_dump() if config.window else None,
                source=blueprint.source,
                generation=row["generation"],
                may_replace=row["may_replace"],
                refusal=self.refusal,
            )
            spec = self.workspace.publish(as_transform(self.name, work, inputs, destination), takes=self.takes)
            self._catalog.insert(
                "workload_tasks", spec=spec.rid, workload=self.rid, sql=task.sql, source=work["source"]
            )

    def _unpublish(self, but: list[str]) -> None:
        self._catalog.execute(
            "DELETE FROM producers WHERE spec IN (SELECT spec FROM workload_tasks WHERE workload = ?)"
            " AND dataset NOT IN (SELECT value FROM json_each(?))",
            self.rid,
            json.dumps(but),
        )

    def delete(self) -> None:
        """Its destinations stay as they are."""
        with self._catalog.atomic():
            self._require_idle()
            self._unpublish(but=[])
            self.workspace.scheduler.schedules.delete(self.rid)
            self._catalog.execute("DELETE FROM workloads WHERE rid = ?", self.rid)


def owner_of(workspace: "Workspace", dataset: str) -> str | None:
    """The RID of the workload that builds a dataset."""
    owner: str | None = workspace.catalog.value(
        "SELECT workload FROM producers JOIN workload_tasks USING (spec) WHERE dataset = ?", dataset
    )
    return owner
