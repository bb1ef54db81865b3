"""The drill that proves a transform incremental: five things that feeds do, each from the same clean start."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.datasets import require_table
from labkit.checks.verdict import Halt, Status, Verdict, failed, of_parts, passed, plural
from labkit.client import Client, Json
from labkit.course.drill import Drill, drill_log
from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import BACKBONE, SCORED_CONTRACT
from labkit.supply_chain.backbone.scores import check_scored
from labkit.supply_chain.feeds import INVENTORY, ORDERS, SHIPMENTS, SUPPLIER_MAP, SUPPLIERS
from labkit.supply_chain.unit04_incremental.busy_week import MOST_TRANSACTIONS

FURTHER_PART = "-B"  # ends the id of a shipment for an order that already has one


@dataclass(frozen=True)
class Write:
    dataset: str
    rows: pl.DataFrame
    type: str = "APPEND"


Rounds = list[list[Write]]  # the backbone is built after each


def _batch(scenario: Scenario, number: int, generation: int = 0) -> list[Write]:
    batch = feeds.batch(scenario, number, generation=generation)
    return [Write(ORDERS, batch.orders), Write(SHIPMENTS, batch.shipments)]


def _for_earlier_orders(scenario: Scenario) -> Rounds:
    """Some of the orders had no shipment yet, and others now get a further part."""
    further = feeds.shipments(scenario).head(3).with_columns(pl.col("shipment_id") + FURTHER_PART)
    return [[Write(SHIPMENTS, pl.concat([feeds.stragglers(scenario, 0), further]))]]


def _sent_twice(scenario: Scenario) -> Rounds:
    """One batch comes again after it was built, and another before."""
    first, second = _batch(scenario, 1), _batch(scenario, 2)
    return [first, [first[1], *second, second[1]]]


def _corrected(scenario: Scenario) -> Rounds:
    """The feed as a whole, so it holds the rows that were sent twice as well."""
    delayed = pl.col("arrival_date").str.to_date().dt.offset_by("9d").cast(pl.String)
    arrival = pl.when(pl.int_range(pl.len()) % 50 == 0).then(delayed).otherwise("arrival_date")
    corrected = feeds.shipments(scenario).slice(3).with_columns(arrival_date=arrival)
    return [[Write(SHIPMENTS, pl.concat([corrected, corrected.tail(5)]), "SNAPSHOT")]]


STRAGGLERS, RESENT, CORRECTION = (
    "A shipment for an earlier order",
    "A batch sent twice",
    "The shipments corrected by a SNAPSHOT",
)
EVENTS: dict[str, Callable[[Scenario], Rounds]] = {
    "New shipments": lambda scenario: [_batch(scenario, 0)],
    STRAGGLERS: _for_earlier_orders,
    RESENT: _sent_twice,
    "The mapping table replaced": lambda scenario: [
        [Write(SUPPLIER_MAP, feeds.supplier_map(scenario, 1), "SNAPSHOT"), *_batch(scenario, 3, generation=1)]
    ],
    CORRECTION: _corrected,
}


def replay_five_events(drill: Drill) -> None:
    drill.adopt_transforms(BACKBONE)
    stage, tables = drill.stage, feeds.with_old_ids(drill.scenario)
    outputs = [name for spec in stage.specs.all() for name in spec.outputs.values()]
    changed = set(tables)
    for event, story in EVENTS.items():
        # One event's damage must not cost the next its points.
        drill.land({name: rows for name, rows in tables.items() if name in changed})
        drill.forget_progress()
        if error := drill.build(BACKBONE):
            raise Halt(failed("The first build, on clean feeds, failed.", error, mistake="the build failed"))
        before, start = {job.rid for name in outputs for job in stage.jobs(name)}, drill.head(BACKBONE)
        changed = set()
        for writes in story(drill.scenario):
            for write in writes:
                stage.write(write.dataset, write.rows, write.type)
                changed.add(write.dataset)
            error = error or drill.build(BACKBONE)
        jobs = [job.rid for name in outputs for job in stage.jobs(name) if job.rid not in before]
        end = drill.head(BACKBONE)
        idle_error = _fill_a_job_with_repeats(drill) if event == RESENT and not error else None
        has_failed = any(job.report.error for name in outputs for job in stage.jobs(name)[:1])
        stalled = bool(error or idle_error) and not has_failed
        drill.note(start=start, end=end, jobs=jobs, error=error, idle_error=idle_error, stalled=stalled)


def _fill_a_job_with_repeats(drill: Drill) -> str | None:
    """Sends a built batch as often as a job may take, then a new one. Returns the error if the builds end in one."""
    resent = _batch(drill.scenario, 1)[1]
    for write in [*[resent] * MOST_TRANSACTIONS, *_batch(drill.scenario, 4)]:
        drill.stage.write(write.dataset, write.rows, write.type)
    return drill.build(BACKBONE)


def five_events_hold(client: Client, attempt: Attempt) -> Verdict:
    scenario = Scenario(attempt.seed, attempt.scale)
    require_table(client, BACKBONE, SCORED_CONTRACT)
    tables, parts = feeds.with_old_ids(scenario), {}
    for (event, story), entry in zip(EVENTS.items(), drill_log(client), strict=True):
        after, new = dict(tables), 0
        for write in (write for writes in story(scenario) for write in writes):
            after[write.dataset] = (
                pl.concat([after[write.dataset], write.rows]) if write.type == "APPEND" else write.rows
            )
            new += write.rows.height * (write.dataset == SHIPMENTS)
        parts[event] = Aftermath(client, event, entry, after, new).verdict()
    return of_parts(parts, "events")


class Aftermath:
    """What one event left behind."""

    def __init__(self, client: Client, event: str, entry: Json, tables: dict[str, pl.DataFrame], new: int) -> None:
        self.client, self.event, self.entry, self.feeds, self.new = client, event, entry, tables, new
        self.jobs: list[Json] = [client.get(f"/lab/jobs/{rid}") for rid in entry["jobs"]]
        reads = (job["rowsRead"].get(SHIPMENTS, 0) for job in self.jobs)
        self.shipments_read = max(reads, default=0)

    def verdict(self) -> Verdict:
        if self.entry["stalled"] and self.event == RESENT:
            return failed(
                "Once a job had only re-sent rows, no build ever reached the next batch.",
                "A job that aborts, or writes nothing, is given the same transactions again. Write the empty frame.",
                mistake="a job with nothing to add commits nothing",
            )
        if self.entry["error"]:
            rows = failed("The build failed.", self.entry["error"], mistake="the build failed")
        else:
            rows = self._rows()
        if rows.status is not Status.PASSED:
            mistake, cause = self._why_wrong(rows) or (rows.mistake, "")
            cause = f"{self.entry['error']}\n{cause}".strip() if self.entry["error"] else cause or rows.cause
            return replace(rows, cause=cause, mistake=mistake)
        if self.event == CORRECTION:
            return passed("The job started again from the corrected feed, and the output is right.")
        if waste := self._why_costly():
            return failed("The output is right, but its cost did not follow the new data.", waste[1], mistake=waste[0])
        seen = f"The output is right, and no job read more than the {plural(self.new, 'new shipment')}."
        # Code that is right on pandas 2 raises there on pandas 3, so an error, which is seen at once, costs nothing.
        if error := self.entry["idle_error"]:
            cure = "In pandas 3, .map() leaves an empty column as text: follow it with .astype(float)."
            return passed(seen, f"But a job whose rows had all been sent before failed. {cure}\n{error}")
        return passed(seen)

    def _rows(self) -> Verdict:
        table = self.client.table(BACKBONE, end=self.entry["end"])
        # The last event ends in a snapshot run, and an incremental one may have written other columns.
        for column, dtype in require_table(self.client, BACKBONE, SCORED_CONTRACT).schema.items():
            found = table.schema.get(column, pl.Null())
            if found != dtype and not (found.is_numeric() and dtype.is_numeric()):
                cause = "Write the same columns in an incremental run as in a snapshot run."
                return failed(f"{column} is missing, or is not {dtype}.", cause, mistake="the columns change")
        return check_scored(table.select(*SCORED_CONTRACT), self.feeds)

    def _read_in_part(self, feed: str) -> bool:
        reads = [job["rowsRead"][feed] for job in self.jobs if job["incremental"] and feed in job["rowsRead"]]
        return bool(reads) and max(reads) < self.feeds[feed].height

    def _why_wrong(self, rows: Verdict) -> tuple[str, str] | None:
        repeats = rows.mistake == "rows repeated" or any(job.get("failedCheck") for job in self.jobs)
        if "require_incremental" in (self.entry["error"] or "") and self.event == CORRECTION:
            return "require_incremental blocks a correction", "This feed may be corrected, so let the job fall back."
        if repeats and self.event == CORRECTION:
            cause = "A snapshot run reads re-sent rows too. Use unique() in every run, not only if ctx.is_incremental."
            return "re-sent rows kept in a snapshot run", cause
        if repeats and self.shipments_read > self.new:
            return "whole input appended", "Each job read every shipment and added them all again. Read mode 'added'."
        if repeats and self.event == RESENT:
            cause = "Drop repeats within the new rows with unique(), and anti-join the output's previous rows."
            return "re-sent rows counted twice", cause
        if self.entry["error"]:
            return self._why_costly() if "require_incremental" in self.entry["error"] else None
        if self._read_in_part(ORDERS) and rows.mistake != "rows repeated" and self.event == STRAGGLERS:
            cause = "The job saw only new orders, but these shipments are for old ones. Make orders a snapshot input."
            return "new orders joined only to new shipments", cause
        for feed in filter(self._read_in_part, (SUPPLIER_MAP, SUPPLIERS, INVENTORY)):
            return _not_a_snapshot_input(feed, f"The job saw only what was new in {feed}, but a lookup needs it all.")
        if self.event == STRAGGLERS and rows.seen.startswith("The table lacks"):
            if all(row["shipment_id"].endswith(FURTHER_PART) for row in rows.rows):
                cause = "These are further parts of orders that the output already has. Anti-join on shipment_id."
                return "repeats matched by order", cause
            cause = "These were reported late, so a filter on dates or ids skips them. Mode 'added' needs no watermark."
            return "a watermark loses late rows", cause
        return None

    def _why_costly(self) -> tuple[str, str] | None:
        reasons = [job.get("snapshotReason") or job.get("error") or "" for job in self.jobs]
        if any(f"{SUPPLIER_MAP} was replaced" in reason for reason in reasons):
            return _not_a_snapshot_input(SUPPLIER_MAP, f"Replacing {SUPPLIER_MAP} forced a full rebuild.")
        if reason := next((job["snapshotReason"] for job in self.jobs if job.get("snapshotReason")), None):
            return "not incremental", f"A job ran as a snapshot, because {reason}."
        if self.shipments_read > self.new:
            cause = (
                f"A job read {self.shipments_read:,} shipments when {self.new:,} were new. Read them in mode 'added'."
            )
            return "everything recomputed", cause
        commits = [*self.client.commits(BACKBONE)]
        rids = [commit["rid"] for commit in commits]
        during = commits[rids.index(self.entry["end"]) : rids.index(self.entry["start"])]
        if any(commit["transactionType"] == "SNAPSHOT" for commit in during):
            return (
                "always replace",
                "set_mode('replace') rewrites the whole output, and all that reads it must rebuild.",
            )
        return None


def _not_a_snapshot_input(feed: str, seen: str) -> tuple[str, str]:
    name = "mapping table" if feed == SUPPLIER_MAP else "lookup table"
    return f"{name} not a snapshot input", f"{seen} Name its argument in snapshot_inputs."
