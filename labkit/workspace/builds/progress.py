"""The progress record, and what follows from it: whether a job is due, and which transactions it reads.

A job commits its record with its output, so the two cannot disagree. The record holds the job's RID, the
fingerprint of its logic, its parameters, its semantic version, the last transaction read from each input,
and the expectations that its datasets were seen to meet.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypedDict

from labkit.errors import LabkitError
from labkit.transforms.definition import Incremental
from labkit.workspace.builds.specs import Spec
from labkit.workspace.datasets.history import History, Transaction, TransactionType
from labkit.workspace.datasets.writing import Datasets

Record = dict[str, Any]


class SnapshotKind(StrEnum):
    NOT_INCREMENTAL = "notIncremental"
    FIRST_BUILD = "firstBuild"
    NEW_SEMANTICS = "newSemantics"
    OUTPUT_WRITTEN = "outputWritten"
    PARAMETER_CHANGED = "parameterChanged"
    OTHER_INPUTS = "otherInputs"
    INPUT_REPLACED = "inputReplaced"
    INPUT_OVERWRITTEN = "inputOverwritten"
    INPUT_DELETED = "inputDeleted"


class SnapshotCause(TypedDict):
    """Why a job cannot run incrementally."""

    kind: SnapshotKind
    dataset: str | None  # the input at fault, if one is


@dataclass(frozen=True)
class Snapshot:
    """The need for a snapshot run, as a value and in words."""

    kind: SnapshotKind
    reason: str
    dataset: str | None = None

    @property
    def cause(self) -> SnapshotCause:
        return SnapshotCause(kind=self.kind, dataset=self.dataset)


class SnapshotRefused(LabkitError):
    """A transform under `require_incremental` would have had to run as a snapshot."""

    def __init__(self, transform: str, snapshot: Snapshot) -> None:
        super().__init__(
            f"{transform} must run incrementally (require_incremental=True), but {snapshot.reason}. "
            "To rebuild it whole once, change its semantic_version."
        )
        self.cause = snapshot.cause


REWRITES = {
    TransactionType.SNAPSHOT: (SnapshotKind.INPUT_REPLACED, "was replaced by a SNAPSHOT"),
    TransactionType.UPDATE: (SnapshotKind.INPUT_OVERWRITTEN, "had a file overwritten"),
    TransactionType.DELETE: (SnapshotKind.INPUT_DELETED, "had files deleted"),
}


@dataclass(frozen=True)
class Plan:
    """What a job will read, fixed when it starts. Transactions are RIDs, by the input's argument name."""

    snapshot_reason: str | None  # None for an incremental run
    previous: dict[str, str]  # what the last job read up to
    current: dict[str, str]  # what this one reads up to
    parameters: dict[str, Any]
    sound: list[str]  # expectations known to hold of what the last job read and wrote
    snapshot_cause: SnapshotCause | None = None


def last_commit(history: History) -> Transaction | None:
    """The newest commit that is not retention's, which trims an output without undoing the job that built it."""
    head = history.head()
    while head and head.retention:
        head = history.head(before=head.id)
    return head


def last_commit_on(datasets: Datasets, name: str) -> Transaction | None:
    """The `last_commit` of a dataset, which need not exist."""
    return last_commit(datasets.history(name)) if datasets.resources.find(name) else None


class Progress:
    def __init__(self, datasets: Datasets, spec: Spec) -> None:
        self.datasets = datasets
        self.spec = spec
        self.settings = spec.incremental or Incremental()
        self.commits = {output: last_commit_on(datasets, output) for output in spec.outputs.values()}
        records = [commit.progress for commit in self.commits.values() if commit]
        self.record: Record | None = records[0] if records and records.count(records[0]) == len(records) else None

    def staleness(self, parameters: dict[str, Any] | None = None) -> str | None:
        """Why a build would run this job, or None if it is up to date. By default, with the parameters last used."""
        if not all(self.commits.values()):
            return "it has never been built"
        if self.record is None:
            return "it was last written by something else"
        if self.record["logic"] != self.spec.fingerprint:
            return "its logic changed"
        if parameters is not None and self.record["parameters"] != self.spec.values(parameters):
            return "a parameter changed"
        for dataset in self.spec.inputs.values():
            head = self.datasets.head(dataset)
            if head is None or head.rid != self.record["inputs"].get(dataset):
                return f"{dataset} has new data"
        return None

    def plan(self, parameters: dict[str, Any]) -> Plan:
        inputs = {argument: self.datasets.history(dataset) for argument, dataset in self.spec.inputs.items()}
        values = self.spec.values(parameters)
        snapshot = self._intended_snapshot()
        if snapshot is None:
            snapshot = self._forced_snapshot(inputs, values)
            if snapshot and self.settings.require_incremental:
                raise SnapshotRefused(self.spec.name, snapshot)
        record = self.record if snapshot is None and self.record else {"inputs": {}, "sound": []}
        previous = {
            argument: record["inputs"][dataset]
            for argument, dataset in self.spec.inputs.items()
            if dataset in record["inputs"] and argument not in self.settings.snapshot_inputs
        }
        current = {name: self._end(name, history, previous.get(name)).rid for name, history in inputs.items()}
        return Plan(
            snapshot_reason=snapshot.reason if snapshot else None,
            snapshot_cause=snapshot.cause if snapshot else None,
            previous=previous,
            current=current,
            parameters=values,
            sound=record["sound"],
        )

    def _intended_snapshot(self) -> Snapshot | None:
        if self.spec.incremental is None:
            return Snapshot(SnapshotKind.NOT_INCREMENTAL, "the transform is not incremental")
        # An output that was written by hand since has still been built, and may hold rows that exist nowhere else.
        built = (self.datasets.history(output).last_progress() for output, commit in self.commits.items() if commit)
        if (record := self.record or next(filter(None, built), None)) is None:
            return Snapshot(SnapshotKind.FIRST_BUILD, "this transform has not built the output before")
        if (before := record["semantic_version"]) != self.settings.semantic_version:
            reason = f"semantic_version changed from {before} to {self.settings.semantic_version}"
            return Snapshot(SnapshotKind.NEW_SEMANTICS, reason)
        if self.settings.v2_semantics and not record["v2_semantics"]:
            return Snapshot(SnapshotKind.NEW_SEMANTICS, "v2_semantics was switched on")
        return None

    def _forced_snapshot(self, inputs: dict[str, History], values: dict[str, Any]) -> Snapshot | None:
        if self.record is None:
            return Snapshot(SnapshotKind.OUTPUT_WRITTEN, "something else has written to its output since")
        for name, value in values.items():
            if value != (before := self.record["parameters"].get(name, self.spec.parameters[name]["default"])):
                reason = f"the parameter {name} changed from {before!r} to {value!r}"
                return Snapshot(SnapshotKind.PARAMETER_CHANGED, reason)
        read = self.record["inputs"]
        if (read or inputs) and not read.keys() & set(self.spec.inputs.values()):
            return Snapshot(SnapshotKind.OTHER_INPUTS, "none of its earlier inputs remains")
        for argument, history in inputs.items():
            name = history.dataset.name
            if argument in self.settings.snapshot_inputs or name not in read:
                continue
            if (last := history.find(read[name])) is None:
                return Snapshot(SnapshotKind.OTHER_INPUTS, f"{name} is not the dataset that it read before", name)
            if rewrite := history.first_rewrite(last.id + 1, allow_retention=self.settings.allow_retention):
                kind, change = REWRITES[rewrite.type]
                return Snapshot(kind, f"{name} {change}", name)
        return None

    def _end(self, argument: str, history: History, previous: str | None) -> Transaction:
        if (head := history.head()) is None:
            raise LabkitError(f"The input {history.dataset.name} has no data yet: write or build it first.")
        if (limit := self.spec.limits.get(argument)) is None:
            return head
        first = history.committed_from(head.view_start, 1)[0]
        appends_start = first.id + 1 if first.type is TransactionType.SNAPSHOT else first.id
        if other := history.first_non_append(appends_start):
            raise LabkitError(
                "Build2:InvalidTransactionTypeForBatchInputResolution: a transaction_limit needs APPENDs only, but "
                f"{history.dataset.name} has a transaction of type {other.type}. Write it with strict_append=True."
            )
        batch = history.committed_from(history.transaction(previous).id + 1 if previous else first.id, limit)
        return batch[-1] if batch else head

    @staticmethod
    def record_of(job: str, spec: Spec, plan: Plan, sound: list[str]) -> Record:
        settings = spec.incremental or Incremental()
        return {
            "job": job,
            "logic": spec.fingerprint,
            "parameters": plan.parameters,
            "semantic_version": settings.semantic_version,
            "v2_semantics": settings.v2_semantics,
            "inputs": {dataset: plan.current[argument] for argument, dataset in spec.inputs.items()},
            "sound": sound,
        }
