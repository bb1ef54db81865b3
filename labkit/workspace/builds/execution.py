"""One attempt at a job: call the function, test the expectations, commit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn

import polars as pl

from labkit.errors import LabkitError
from labkit.transforms import Check, LightweightContext, Transform
from labkit.workspace.builds.ports import JobInput, JobOutput, Readable
from labkit.workspace.builds.progress import Plan, Progress, SnapshotCause
from labkit.workspace.builds.specs import Spec
from labkit.workspace.datasets.writing import Datasets, Draft

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class JobAborted(BaseException):
    """Not an Exception, so that a transform's own `except Exception` does not swallow it."""


class ExpectationFailed(LabkitError):
    pass


@dataclass(frozen=True)
class DuckDB:
    conn: "DuckDBPyConnection"


@dataclass(frozen=True)
class Context(LightweightContext):
    is_incremental: bool
    _inputs: dict[str, JobInput] = field(repr=False)
    auth_header: str = ""

    def abort_job(self) -> NoReturn:
        """Ends the job as a success, with nothing committed: the next job reads the same input again."""
        raise JobAborted

    def duckdb(self, read_modes: Mapping[JobInput, str] | None = None) -> DuckDB:
        """Its `conn` has a table for each input, under the argument's name."""
        import duckdb

        modes = read_modes or {}
        if not modes.keys() <= {*self._inputs.values()}:
            raise LabkitError(f"The keys of read_modes are inputs, without quotes: {', '.join(self._inputs)}.")
        connection = duckdb.connect()
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        for argument, source in self._inputs.items():
            connection.register(argument, source.polars(lazy=True, mode=modes.get(source)))
        return DuckDB(connection)


@dataclass(frozen=True, eq=False, repr=False)
class ParameterValue:
    value: object

    def __repr__(self) -> str:
        return "<a parameter: read it with .value>"  # which is how it shows in polars' error


@dataclass
class Report:
    """What a job has to say when it has ended."""

    rows_read: dict[str, int] = field(default_factory=dict)
    rows_written: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    failed_check: str | None = None
    error: str | None = None
    error_type: str | None = None
    note: str | None = None
    snapshot_cause: SnapshotCause | None = None  # of the snapshot that require_incremental refused


class JobExecution:
    def __init__(self, datasets: Datasets, spec: Spec, plan: Plan, report: Report) -> None:
        self.spec = spec
        self.plan = plan
        self.report = report
        self.now = datasets.catalog.clock.now
        self.sound: list[str] = []
        self.inputs: dict[str, JobInput] = {}
        for argument, dataset in spec.inputs.items():
            history = datasets.history(dataset)
            previous = history.transaction(plan.previous[argument]) if argument in plan.previous else None
            current = history.transaction(plan.current[argument])
            self.inputs[argument] = JobInput(history, spec.incremental, previous, current)
        self.context = Context(plan.snapshot_reason is None, self.inputs)
        inputs = self.inputs.values()
        self.outputs = {
            argument: JobOutput(datasets.history(dataset), spec.incremental, self.context.is_incremental, inputs)
            for argument, dataset in spec.outputs.items()
        }

    def run(self, transform: Transform) -> None:
        """Calls the function between its checks, and leaves the outputs' files on disk for `commit` or `discard`."""
        for argument, source in self.inputs.items():
            if checks := transform.inputs[argument].all_checks():
                self._test(checks, source, source.views["previous"].scan(), source.views["added"].scan())
        try:
            self._call(transform)
        finally:
            for port in (*self.inputs.values(), *self.outputs.values()):
                if port.opened or isinstance(port, JobInput):
                    name = port.history.dataset.name
                    rows = port.history.view().count([*port.opened.values()])
                    self.report.rows_read[name] = self.report.rows_read.get(name, 0) + rows
        if not self._has_written():
            raise JobAborted  # to record progress now could lose the rows that it was given
        for argument, output in self.outputs.items():
            if not (output.written or output.adds):
                raise LabkitError(f"{transform.name} wrote nothing to `{argument}`. Call {argument}.write_table(...).")
            if checks := transform.outputs[argument].all_checks():
                self._test(checks, output, output.before.scan() if output.adds else None, output.new_rows())

    def _has_written(self) -> bool:
        return any(output.written for output in self.outputs.values())

    def _call(self, transform: Transform) -> None:
        arguments: dict[str, object] = {"ctx": self.context} if transform.takes_context else {}
        arguments |= {name: ParameterValue(value) for name, value in self.plan.parameters.items()}
        if transform.frames:
            frames = {argument: getattr(source, transform.frames)() for argument, source in self.inputs.items()}
            self.outputs["output"].write_table(transform.compute(**arguments, **frames))
            return
        returned = transform.compute(**arguments, **self.inputs, **self.outputs)
        if returned is not None and not self._has_written():
            raise LabkitError(
                f"{transform.name} returned a {type(returned).__name__}, but under @transform.using a result is "
                f"written: {next(iter(self.outputs))}.write_table(...)."
            )

    def _test(self, checks: list[Check], port: Readable, old: pl.LazyFrame | None, new: pl.LazyFrame) -> None:
        """Every check is of the whole dataset. Old rows that are known to meet it are not tested again."""
        dataset = port.history.dataset.name
        for check in checks:
            claim = f"{dataset}: {check.expectation.text}"
            if old is not None and claim in self.plan.sound:
                breach = check.expectation.breach_after(old, new, self.now)
            else:
                whole = new if old is None else pl.concat([old, new], how="diagonal_relaxed")
                breach = check.expectation.breach(whole, self.now)
            message = f"The check {check.name!r} on {dataset} expects {check.expectation.text}: {breach}."
            if breach is None:
                self.sound.append(claim)
            elif check.on_error == "WARN":
                self.report.warnings.append(message)
            else:
                self.report.failed_check = check.name
                raise ExpectationFailed(f"{message} Nothing was committed.")

    def commit(self, job: str, drafts: dict[str, Draft]) -> None:
        # A deployed frame read nothing that a later job could carry on from.
        record = Progress.record_of(job, self.spec, self.plan, self.sound) if self.spec.rid else None
        for output in self.outputs.values():
            name = output.history.dataset.name
            blob = output.written
            drafts[name].retype(output.type)
            if blob and (blob.rows or not output.adds):
                drafts[name].add(blob)
            elif blob:
                output.history.blobs.discard(blob.name)
            drafts[name].commit(record)
            self.report.rows_written[name] = (blob.rows or 0) if blob else 0

    def discard(self) -> None:
        for output in self.outputs.values():
            if output.written:
                output.history.blobs.discard(output.written.name)
