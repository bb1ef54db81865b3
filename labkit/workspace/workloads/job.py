"""A task as an ordinary transform.

What is published is a reference to `run_task` and the task as JSON, so keep that function's name and arguments.
"""

import json
from datetime import datetime
from enum import StrEnum
from functools import partial
from typing import Any, TypedDict

import polars as pl

from labkit.errors import LabkitError
from labkit.transforms import Input, Output, Transform
from labkit.transforms.definition import Incremental
from labkit.workspace.builds.execution import Context
from labkit.workspace.builds.ports import JobInput, JobOutput
from labkit.workspace.builds.progress import last_commit
from labkit.workspace.builds.records import job_holding
from labkit.workspace.datasets.frames import Frame, extend_schema
from labkit.workspace.datasets.scanning import is_small
from labkit.workspace.schedules.runs import Runs
from labkit.workspace.workloads.config import WINDOW_VALUES, Window, instant
from labkit.workspace.workloads.engine import Query, evaluate
from labkit.workspace.workloads.statement import parse

FAULT = "(fault)"  # travels with a run's parameters, under a name that none of them can have


# A job's report keeps the name of its error's class, which the ledger gives as the run's `error_name`.
class LostRequest(LabkitError):
    """The commit never arrived, so the run is uncertain."""


class UnreadableChange(LabkitError):
    """The source was rewritten, so the cursor cannot go on."""


class ForeignRows(LabkitError):
    """The destination holds rows that no cursor accounts for."""


class SimulatedFault(StrEnum):
    """A publication that goes wrong on purpose."""

    REJECTED = "rejected"  # the commit fails, and says so
    LOST_REQUEST = "lost request"  # the commit never arrives, and no answer comes
    LOST_REPLY = "lost reply"  # the commit is made, and no answer comes


class FrozenWorkload(TypedDict):
    query: Query
    defaults: dict[str, Any]
    rule: str
    key: list[str]
    window: dict[str, Any] | None
    source: str | None
    generation: int
    may_replace: str | None
    refusal: str | None  # while a migration is undecided, however the job was started


def as_transform(name: str, work: FrozenWorkload, *, inputs: list[str], destination: str) -> Transform:
    compute = partial(run_task, json.dumps(work))
    compute.__name__ = name  # type: ignore[attr-defined]
    ports = {f"table_{number}": Input(dataset) for number, dataset in enumerate(inputs)}
    settings = Incremental(
        semantic_version=work["generation"],
        snapshot_inputs=[argument for argument, port in ports.items() if port.alias != work["source"]],
        strict_append=work["rule"] == "append",
    )
    return Transform(
        compute=compute,
        inputs=ports,
        outputs={"destination": Output(destination)},
        parameters={},
        incremental=settings if work["source"] else None,
    )


def run_task(stored: str, ctx: Context, destination: JobOutput, **inputs: JobInput) -> None:
    work: FrozenWorkload = json.loads(stored)
    if work["refusal"]:
        raise LabkitError(work["refusal"])
    held = job_holding(destination.history)
    if held is None:
        raise LabkitError("The destination's transaction was closed while the run went on. Nothing was published.")
    job, build = held
    starts_over = bool(work["source"]) and not ctx.is_incremental
    if starts_over:
        _require_fresh_start(work, destination, job.snapshot_reason)
    run = Runs(destination.history.catalog).waiting_on(build.rid)
    given = build.request.parameters
    values = _values(work, given, run=run.rid if run else build.rid, time=build.created)
    tables = {port.history.dataset.name: port for port in inputs.values()}

    def result(source_mode: str) -> pl.DataFrame:
        modes = {work["source"]: source_mode}
        return evaluate(work["query"], lambda dataset: _scan(tables[dataset], modes.get(dataset)), values)

    rows = result("added")
    _require_key(work, rows)
    keys = rows[work["key"]]
    if ctx.is_incremental and _compares_rows(work):
        rows, keys = _revise(keys, before=result("previous"), now=result("current"))
    _publish(work, rows, to=destination, keys=keys, values=values, starts_over=starts_over)
    if given.get(FAULT) == SimulatedFault.REJECTED:
        raise LabkitError("The destination rejected the commit (a simulated fault). Nothing was published; run again.")
    if given.get(FAULT) == SimulatedFault.LOST_REQUEST:
        raise LostRequest("The commit never reached the destination (a simulated fault).")


def _scan(table: JobInput, mode: str | None) -> Frame:
    rows = table.polars(lazy=True, mode=mode).lazy()
    if mode == "previous":  # the SQL may use a column that came with the newest rows
        rows = pl.concat([table.polars(lazy=True).lazy().clear(), rows], how="diagonal_relaxed")
    # DuckDB runs a lazy frame twice, once for its schema, which is worth it only if that spares it many rows.
    return rows.collect(engine="in-memory") if is_small([*table.opened.values()]) else rows


def _require_fresh_start(work: FrozenWorkload, destination: JobOutput, reason: str | None) -> None:
    """Stops a job that cannot go on from the cursor, unless a reset asked it to replace the destination."""
    commit = last_commit(destination.history)
    if commit is None or commit.rid == work["may_replace"]:
        return
    reset = 'To read the whole source again and replace the destination, call migrate("reset").'
    if commit.progress and commit.progress["semantic_version"] == work["generation"]:
        raise UnreadableChange(f"The cursor cannot read this change: {reason}. Nothing was published. {reset}")
    if any(file.rows != 0 for file in destination.before.files()):
        name = destination.history.dataset.name
        raise ForeignRows(f"{name} was written by something else, so no cursor accounts for its rows. {reset}")


def _values(work: FrozenWorkload, given: dict[str, Any], *, run: str, time: datetime) -> dict[str, Any]:
    values = {name: given.get(name, default) for name, default in work["defaults"].items()}
    if unset := [name for name, value in values.items() if value is None]:
        raise LabkitError(f"The parameter {unset[0]} has no default. Give the run a value for it.")
    if work["window"]:
        for name, usual in zip(WINDOW_VALUES, Window(**work["window"]).before(time), strict=True):
            values[name] = instant(given.get(name, usual))
    return values | {"run_id": run, "run_date": time.date(), "run_time": instant(time)}


def _require_key(work: FrozenWorkload, rows: pl.DataFrame) -> None:
    if absent := [name for name in work["key"] if name not in rows.columns]:
        raise LabkitError(f"The SQL gives no column {absent[0]}, which `key` names. Select it.")


def _compares_rows(work: FrozenWorkload) -> bool:
    """Whether a QUALIFY chooses among the source's rows, so that the new ones alone cannot give the answer."""
    query = work["query"]
    source = {tuple(path) for path, table in query["tables"] if table == work["source"]}
    return work["rule"] == "merge" and parse(query["sql"]).across_rows(source, may_qualify=False) is not None


def _revise(arrived: pl.DataFrame, *, before: pl.DataFrame, now: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows to merge and the keys to replace, from the results for the whole source without and with the batch.

    `arrived` holds the keys that the batch gives by itself. Other keys whose result is the same keep their rows.
    """
    both = pl.concat([before.unique(), now.unique()], how="vertical_relaxed")
    keys = pl.concat([arrived, both.unique(keep="none").select(arrived.columns)], how="vertical_relaxed")
    return now.join(keys, on=keys.columns, how="semi", nulls_equal=True, maintain_order="left"), keys


def _publish(
    work: FrozenWorkload,
    rows: pl.DataFrame,
    *,
    to: JobOutput,
    keys: pl.DataFrame,
    values: dict[str, Any],
    starts_over: bool,
) -> None:
    """Writes the rows by the task's rule. A merge first takes out the destination's rows with these `keys`."""
    in_window = _window_test(rows, work["window"]["column"], values) if work["window"] else None
    if work["rule"] == "append":
        if not starts_over:
            to.set_mode("append")
        to.write_table(rows)
        return
    if work["rule"] == "merge":
        rows = rows.unique(maintain_order=True)
        if rows.select(work["key"]).is_duplicated().any():
            raise LabkitError(
                f"The SQL gives different rows for one key ({', '.join(work['key'])}), so the merge cannot tell which "
                "is right. Choose with QUALIFY row_number() OVER (PARTITION BY the key ORDER BY …) = 1."
            )
    kept = []
    if to.before.end and not starts_over:
        if work["rule"] == "merge":
            kept = [to.before.scan().join(keys.lazy(), on=work["key"], how="anti", nulls_equal=True)]
        elif in_window is not None:
            kept = [to.before.scan().filter(~in_window)]
    for old in kept:
        extend_schema(old.collect_schema(), rows.schema, to.history.dataset.name)
    to.set_mode("replace")
    to.write_table(pl.concat([*kept, rows.lazy()], how="diagonal_relaxed"))


def _window_test(rows: pl.DataFrame, column: str, values: dict[str, Any]) -> pl.Expr:
    if rows.schema.get(column) not in (pl.Date, pl.Datetime):
        raise LabkitError(
            f"The SQL must give the window's column, {column}, as a DATE or a TIMESTAMP. Select or cast it."
        )
    time = pl.col(column).cast(pl.Datetime("us"))
    inside = time.is_between(values["window_start"], values["window_end"], closed="left").fill_null(False)
    if not rows.select(inside.all()).item():
        raise LabkitError(
            "The SQL gives rows outside the run's window, which another run would publish too. "
            f"Add WHERE {column} >= $window_start AND {column} < $window_end."
        )
    return inside
