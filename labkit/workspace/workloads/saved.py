"""A workload as it is saved: its configuration, what that publishes, and how a change is migrated."""

import json
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from labkit.errors import Conflict, Refused
from labkit.workspace.builds.progress import last_commit_on
from labkit.workspace.builds.specs import Specs
from labkit.workspace.datasets.history import Transaction
from labkit.workspace.schedules.scheduler import Scheduler
from labkit.workspace.workloads.config import Config, stored_config
from labkit.workspace.workloads.job import FrozenWorkload, as_transform
from labkit.workspace.workloads.records import Migration, PublishedTask, WorkloadRecord, WorkloadRecords
from labkit.workspace.workloads.rules import Blueprint


class SavedWorkload:
    def __init__(self, scheduler: Scheduler, rid: str, user: str) -> None:
        self.rid = rid
        self._user = user
        self._scheduler = scheduler
        self._catalog = scheduler.catalog
        self._resources = scheduler.schedules.resources
        self._builds = scheduler.builds
        self._records = WorkloadRecords(scheduler.catalog)

    @property
    def _record(self) -> WorkloadRecord:
        return self._records.get(self.rid)

    @property
    def _config(self) -> Config:
        return stored_config(self._record.config)

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def config(self) -> dict[str, Any]:
        """A copy of its configuration, to change and save again."""
        return self._config.model_dump(exclude_unset=True)

    @property
    def model(self) -> str:
        """How it makes progress: "batch", "windowed" or "incremental"."""
        return self._config.model

    @property
    def overlap(self) -> str:
        """What a run does that meets one in progress: "wait", "skip" or "allow"."""
        return self._config.overlap

    @property
    def takes(self) -> timedelta:
        """How long each task takes on a simulated clock."""
        return timedelta(seconds=self._record.seconds)

    @property
    def source(self) -> str | None:
        """The dataset that the cursor follows, if the workload is incremental."""
        source: str | None = json.loads(self._record.terms)["source"]
        return source

    @property
    def destinations(self) -> list[str]:
        return list(json.loads(self._record.terms)["destination"])

    def _last_commit(self, dataset: str) -> Transaction | None:
        return last_commit_on(self._builds.datasets, dataset)

    def migrations(self) -> list[Migration]:
        """Returns the choices made with `migrate`, newest first."""
        return self._records.migrations(self.rid)

    @property
    def changes(self) -> list[str]:
        """What has changed since progress was made, and waits for `migrate`."""
        record = self._record
        terms = json.loads(record.terms)
        accepted = json.loads(record.accepted)
        return [name for name in terms if json.dumps(terms[name]) != json.dumps(accepted[name])]

    @property
    def refusal(self) -> str | None:
        """Why runs are refused, while a migration is undecided."""
        changes = self.changes
        if not changes:
            return None
        return (
            f"{self.name} has a migration to decide: its {' and '.join(changes)} changed after it had published rows. "
            'Call migrate("keep") to leave those rows and go on from the cursor, or migrate("reset") to read the whole '
            "source again and replace them."
        )

    def migrate(self, choice: str) -> None:
        """Decides what a saved change does to the rows already published. Nothing runs yet.

        With "keep", the change applies to new rows only. With "reset", the next run starts over, changed or not.
        Raises Conflict during a run, and Refused for "keep" after a change of source or destination.
        """
        if choice not in ("keep", "reset"):
            raise Refused(f'A migration is "keep" or "reset", not {choice!r}.', "InvalidWorkloadMigration")
        with self._catalog.atomic():
            changes = self.changes
            if not changes and (choice == "keep" or not self.source):
                return
            self._require_idle()
            moved = [name for name in changes if name in ("source", "destination")]
            if choice == "keep" and moved:
                raise Refused(
                    f"The cursor belongs to the old {moved[0]}, so progress cannot be kept. "
                    f'Call migrate("reset"), or save the old {moved[0]} again.',
                    "InvalidWorkloadMigration",
                )
            if choice == "reset":
                commit = self._last_commit(self.destinations[0])
                self._records.start_over(self.rid, may_replace=commit.rid if commit else None)
            self._records.accept_terms(self.rid)
            self._records.add_migration(self.rid, choice=choice, changes=changes)
            self._publish(Blueprint(self._resources, self._config))

    def redefine(self, blueprint: Blueprint, takes: timedelta) -> None:
        """Stores and publishes a configuration, once `Workloads.save` has saved its schedule."""
        old = self._record
        terms = json.dumps(blueprint.terms, sort_keys=True)
        self._records.configure(self.rid, config=blueprint.config.model_dump_json(exclude_unset=True), takes=takes)
        if terms != old.terms:
            self._require_idle()
            self._unpublish(set(self.destinations) - set(blueprint.destinations))
            self._records.set_terms(self.rid, terms)
            accepted = json.loads(old.accepted)
            commit = self._last_commit(accepted["destination"][0])
            has_published = commit is not None and commit.rid != old.may_replace
            has_cursor = accepted["source"] or blueprint.source
            if not (has_published and has_cursor):  # so there is no migration to decide
                self._records.accept_terms(self.rid)
        self._publish(blueprint)

    def _require_idle(self) -> None:
        """Refuses a change by a user without access, or while a job could still commit under the old terms."""
        projects = map(self._resources.project_of, self.destinations)
        self._resources.users.require_editor(self._user, projects, "PermissionDenied")
        self._scheduler.runner.fail_abandoned()
        if any(name in self.destinations for job in self._builds.unfinished_jobs() for name in job.outputs):
            raise Conflict(f"A run of {self.name} is in progress. Let it end, then try again.", "WorkloadIsRunning")

    def _publish(self, blueprint: Blueprint) -> None:
        record = self._record
        config = blueprint.config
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
                generation=record.generation,
                may_replace=record.may_replace,
                refusal=self.refusal,
            )
            transform = as_transform(self.name, work, inputs=inputs, destination=destination)
            spec = self._builds.specs.publish(transform, self._user, self.takes)
            self._records.add_task(PublishedTask(spec=spec.rid, workload=self.rid, sql=task.sql, source=work["source"]))

    def _unpublish(self, datasets: Iterable[str]) -> None:
        """Stops building these datasets, unless something else has taken them over."""
        specs = self._builds.specs
        for dataset in datasets:
            if owner_of(specs, dataset) == self.rid:
                specs.withdraw(dataset)

    def delete(self) -> None:
        """Deletes the workload and its schedule, or raises Conflict during a run. Its destinations keep their rows."""
        with self._catalog.atomic():
            self._require_idle()
            self._unpublish(self.destinations)
            self._scheduler.schedules.delete(self.rid)
            self._records.delete(self.rid)


def owner_of(specs: Specs, dataset: str) -> str | None:
    """Returns the RID of the workload that builds a dataset, if one does."""
    spec = specs.producer(dataset)
    task = WorkloadRecords(specs.catalog).task(spec.rid) if spec else None
    return task.workload if task else None
