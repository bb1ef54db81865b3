"""The progress record, and what follows from it: whether a job is due, and which transactions it reads.

A job commits its record with its output, so the two cannot disagree. The record holds the job's RID, the
fingerprint of its logic, its parameters, its semantic version, the last transaction read from each input,
and the expectations that its datasets were seen to meet.
"""

from dataclasses import dataclass
from typing import Any

from labkit.errors import LabkitError
from labkit.transforms.definition import Incremental
from labkit.workspace.builds.specs import Spec
from labkit.workspace.datasets.history import History, Transaction, TransactionType
from labkit.workspace.datasets.writing import Datasets

Record = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """Fixed when a job starts. Transactions are RIDs, by the input's argument name."""

    snapshot_reason: str | None  # None for an incremental run
    previous: dict[str, str]  # what the last job read up to
    current: dict[str, str]  # what this one reads up to
    parameters: dict[str, Any]
    sound: list[str]  # expectations known to hold of what the last job read and wrote


def last_commit(history: History) -> Transaction | None:
    """Retention trims an output without undoing the job that built it."""
    head = history.head()
    while head and head.retention:
        head = history.head(before=head.id)
    return head


def last_commit_on(datasets: Datasets, name: str) -> Transaction | None:
    """The dataset need not exist."""
    return last_commit(datasets.history(name)) if datasets.resources.find(name) else None


class Progress:
    def __init__(self, datasets: Datasets, spec: Spec) -> None:
        self.datasets, self.spec, self.settings = datasets, spec, spec.incremental or Incremental()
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
            head = self.datasets.history(dataset).head() if self.datasets.resources.find(dataset) else None
            if head is None or head.rid != self.record["inputs"].get(dataset):
                return f"{dataset} has new data"
        return None

    def plan(self, parameters: dict[str, Any]) -> Plan:
        inputs = {argument: self.datasets.history(dataset) for argument, dataset in self.spec.inputs.items()}
        values = self.spec.values(parameters)
        reason = self._intended_snapshot()
        if reason is None and (reason := self._forced_snapshot(inputs, values)) and self.settings.require_incremental:
            raise LabkitError(
                f"{self.spec.name} must run incrementally (require_incremental=True), but {reason}. "
                "To rebuild it whole once, change its semantic_version."
            )
        record = self.record if reason is None and self.record else {"inputs": {}, "sound": []}
        previous = {
            argument: record["inputs"][dataset]
            for argument, dataset in self.spec.inputs.items()
            if dataset in record["inputs"] and argument not in self.settings.snapshot_inputs
        }
        current = {name: self._end(name, history, previous.get(name)).rid for name, history in inputs.items()}
        return Plan(reason, previous, current, values, record["sound"])

    def _intended_snapshot(self) -> str | None:
        if self.spec.incremental is None:
            return "the transform is not incremental"
        # An output that was written by hand since has still been built, and may hold rows that exist nowhere else.
        built = (self.datasets.history(output).last_progress() for output, commit in self.commits.items() if commit)
        if (record := self.record or next(filter(None, built), None)) is None:
            return "this transform has not built the output before"
        if (before := record["semantic_version"]) != self.settings.semantic_version:
            return f"semantic_version changed from {before} to {self.settings.semantic_version}"
        if self.settings.v2_semantics and not record["v2_semantics"]:
            return "v2_semantics was switched on"
        return None

    def _forced_snapshot(self, inputs: dict[str, History], values: dict[str, Any]) -> str | None:
        if self.record is None:
            return "something else has written to its output since"
        for name, value in values.items():
            if value != (before := self.record["parameters"].get(name, self.spec.parameters[name]["default"])):
                return f"the parameter {name} changed from {before!r} to {value!r}"
        read = self.record["inputs"]
        if (read or inputs) and not read.keys() & set(self.spec.inputs.values()):
            return "none of its earlier inputs remains"
        for argument, history in inputs.items():
            name = history.dataset.name
            if argument in self.settings.snapshot_inputs or name not in read:
                continue
            if (last := history.find(read[name])) is None:
                return f"{name} is not the dataset that it read before"
            if rewrite := history.first_rewrite(last.id + 1, allow_retention=self.settings.allow_retention):
                change = {"SNAPSHOT": "was replaced by a SNAPSHOT", "UPDATE": "had a file overwritten"}
                return f"{name} {change.get(rewrite.type, 'had files deleted')}"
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
