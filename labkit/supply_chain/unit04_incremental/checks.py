"""Unit 4's checks: the learner's builds and schedule, and what the five events and the busy week left behind."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import polars as pl

from labkit.checks import history
from labkit.checks.attempt import Attempt, written_answer
from labkit.checks.datasets import lineage_of, require_table
from labkit.checks.verdict import Status, Verdict, failed, of_parts, passed, plural
from labkit.client import Client, Json
from labkit.course.drill import drill_log
from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import BACKBONE, SCORED_CONTRACT, SCORED_FEEDS, Feeds, read_feeds
from labkit.supply_chain.backbone.grain import Backbone, lacks_rows
from labkit.supply_chain.backbone.scores import check_scored
from labkit.supply_chain.feeds import INVENTORY, ORDERS, SHIPMENTS, SUPPLIER_MAP, SUPPLIERS
from labkit.supply_chain.unit04_incremental.world import (
    BACKLOG,
    BACKLOG_AFTER,
    CORRECTION,
    EVENTS,
    FURTHER_PART,
    MOST_TRANSACTIONS,
    RESENT,
    RUN_BUDGET,
    STALEST,
    STRAGGLERS,
    Write,
    arrivals,
)


def parameters_are_explained(client: Client, attempt: Attempt) -> Verdict:
    published = (client.dataset(BACKBONE) and client.transform(BACKBONE)) or {}
    settings = published.get("incremental") or {}
    shown = ", ".join(f"{name}={value}" for name, value in settings.items()) or "none to be seen"
    limits = ", ".join(f"{name}: {limit}" for name, limit in published.get("transactionLimits", {}).items())
    return written_answer(attempt, "4.1", {"published @incremental": shown, "transaction limits": limits or "none"})


def a_build_appended(client: Client, attempt: Attempt) -> Verdict:
    next_step = 'Let a batch land that has not yet, such as lab.play("batch 2"), then build again.'
    return history.was_appended_to(client, BACKBONE, "shipment_id", next_step)


def a_schedule_is_attached(client: Client, attempt: Attempt) -> Verdict:
    return history.has_own_schedule(client, BACKBONE)


def trigger_is_explained(client: Client, attempt: Attempt) -> Verdict:
    facts = {}
    for schedule in client.schedules_of(BACKBONE) if client.dataset(BACKBONE) else ():
        name = schedule.get("displayName", schedule["rid"])
        facts[f"trigger of {name}"] = history.trigger_in_words(client, schedule.get("trigger"))
        if client.lab_routes:
            retriggers = client.get(f"/lab/schedules/{schedule['rid']}")["retrigger"]
            facts[f"re-trigger of {name}"] = "on" if retriggers else "off"
    return written_answer(attempt, "4.4", facts or {"trigger": "no schedule targets the backbone"})


def five_events_hold(client: Client, attempt: Attempt) -> Verdict:
    scenario = Scenario.of(attempt)
    require_table(client, BACKBONE, SCORED_CONTRACT)
    initial = feeds.with_old_ids(scenario)
    parts = {}
    for (event, story), entry in zip(EVENTS.items(), drill_log(client), strict=True):
        writes = [write for writes in story(scenario) for write in writes]
        aftermath = Aftermath(
            client=client,
            library=attempt.library,
            event=event,
            entry=entry,
            jobs=[client.get(f"/lab/jobs/{rid}") for rid in entry["jobs"]],
            initial=initial,
            feeds=_after(writes, initial),
            new=sum(write.rows.height for write in writes if write.dataset == SHIPMENTS),
        )
        parts[event] = aftermath.verdict()
    return of_parts(parts, "events")


def _after(writes: list[Write], before: Feeds) -> Feeds:
    tables = dict(before)
    for write in writes:
        if write.type == "APPEND":
            tables[write.dataset] = pl.concat([tables[write.dataset], write.rows])
        else:
            tables[write.dataset] = write.rows
    return tables


@dataclass(frozen=True)
class Aftermath:
    """What one event left behind."""

    client: Client
    library: str
    event: str
    entry: Json  # the drill's note of it
    jobs: list[Json]
    initial: Feeds  # as they stood before it
    feeds: Feeds  # as they stood after it
    new: int  # how many rows of shipments it wrote

    @property
    def refused_a_snapshot(self) -> bool:
        """Whether `require_incremental` failed a job."""
        return any(job.get("errorType") == "SnapshotRefused" for job in self.jobs)

    @cached_property
    def table(self) -> pl.DataFrame:
        return self.client.table(BACKBONE, end=self.entry["end"])

    def verdict(self) -> Verdict:
        if self.entry["stalled"] and self.event == RESENT:
            return failed(
                "Once a job had only re-sent rows, no build ever reached the next batch.",
                "A job that aborts, or writes nothing, is given the same transactions again. Write the empty frame.",
                mistake="a job with nothing to add commits nothing",
            )
        if error := self.entry["error"]:
            rows = failed("The build failed.", error, mistake="the build failed")
            mistake, cause = self._why_wrong() or (rows.mistake, "")
            return replace(rows, cause=f"{error}\n{cause}".strip(), mistake=mistake)
        rows = self._changed_column() or check_scored(self.table.select(*SCORED_CONTRACT), self.feeds, self.library)
        if rows.status is not Status.PASSED:
            mistake, cause = self._why_wrong() or (rows.mistake, rows.cause)
            return replace(rows, cause=cause, mistake=mistake)
        if self.event == CORRECTION:
            return passed("The job started again from the corrected feed, and the output is right.")
        if waste := self._why_costly():
            mistake, cause = waste
            return failed("The output is right, but its cost did not follow the new data.", cause, mistake=mistake)
        seen = f"The output is right, and no job read more than the {plural(self.new, 'new shipment')}."
        # Code that is right on pandas 2 raises there on pandas 3, so an error, which is seen at once, costs nothing.
        if error := self.entry["idle_error"]:
            cure = "Try your code on an empty frame. In pandas 3, for one, .map() of no rows needs .astype(float)."
            return passed(seen, f"But a job whose rows had all been sent before failed. {cure}\n{error}")
        return passed(seen)

    def _changed_column(self) -> Verdict | None:
        # The last event ends in a snapshot run, and an incremental one may have written other columns.
        for column, dtype in require_table(self.client, BACKBONE, SCORED_CONTRACT).schema.items():
            found = self.table.schema.get(column, pl.Null())
            if found != dtype and not (found.is_numeric() and dtype.is_numeric()):
                cause = "Write the same columns in an incremental run as in a snapshot run."
                return failed(f"{column} is missing, or is not {dtype}.", cause, mistake="the columns change")
        return None

    def _lost_shipments(self) -> list[str]:
        """The ids of the shipments that the output lacks, unless it has a fault that comes before that."""
        if self._changed_column():
            return []
        backbone = Backbone(self.table.select(*SCORED_CONTRACT), self.feeds, by_order=False)
        return backbone.lost_lines["shipment_id"].to_list() if lacks_rows(backbone) else []

    def _read_too_much(self) -> str | None:
        """The cause, if one job read more shipments than were new."""
        read = max((job["rowsRead"].get(SHIPMENTS, 0) for job in self.jobs), default=0)
        cause = f"A job read {read:,} shipments when {self.new:,} were new. Read them in mode 'added'."
        return cause if read > self.new else None

    def _read_in_part(self, feed: str) -> bool:
        reads = [job["rowsRead"][feed] for job in self.jobs if job["incremental"] and feed in job["rowsRead"]]
        return bool(reads) and max(reads) < self.feeds[feed].height

    def _why_wrong(self) -> tuple[str, str] | None:
        """The name and the cause of the mistake behind a failed build or wrong rows, if the drill shows it."""
        if self.refused_a_snapshot and self.event == CORRECTION:
            return "require_incremental blocks a correction", "This feed may be corrected, so let the job fall back."
        if self.refused_a_snapshot:
            return self._why_costly()
        if not self._started_right():  # then the fault is in the joins, and the event only shows it again
            return None
        if self.entry["repeats"]:
            return self._why_repeated()
        if self.entry["error"]:
            return None
        if cure := self.entry["cured_by"]:
            return "a watermark loses late rows", (
                f"Sent again with later {cure}, they all arrive. So a filter on {cure} skips rows that are reported "
                "late. Mode 'added' needs no watermark."
            )
        lost = self._lost_shipments()
        if lost and self._read_in_part(ORDERS) and self.event == STRAGGLERS:
            cause = "The job saw only new orders, but these shipments are for old ones. Make orders a snapshot input."
            return "new orders joined only to new shipments", cause
        if feed := next(filter(self._read_in_part, (SUPPLIER_MAP, SUPPLIERS, INVENTORY)), None):
            return _not_a_snapshot_input(feed, f"The job saw only what was new in {feed}, but a lookup needs it all.")
        if lost and set(lost) == {one for one in self.feeds[SHIPMENTS]["shipment_id"] if one.endswith(FURTHER_PART)}:
            cause = "These are just the further parts of orders that the output already has. Anti-join on shipment_id."
            return "repeats matched by order", cause
        return None

    def _started_right(self) -> bool:
        """Whether the full build before the event was right."""
        start = self.client.table(BACKBONE, end=self.entry["start"])
        return SCORED_CONTRACT.keys() <= set(start.columns) and (
            check_scored(start.select(*SCORED_CONTRACT), self.initial).status is Status.PASSED
        )

    def _why_repeated(self) -> tuple[str, str] | None:
        """The name and the cause of the mistake that repeats shipments, from the ways of sending them that do."""
        repeated = self.entry["repeated"]
        if self.event == CORRECTION:
            cause = "A snapshot run reads re-sent rows too. Use unique() in every run, not only if ctx.is_incremental."
            return "re-sent rows kept in a snapshot run", cause
        if excess := self._read_too_much():
            return "whole input appended", excess
        if self.event != RESENT:
            return None
        if repeated["built, with nulls"] and not repeated["built, without nulls"]:
            return "an anti join on columns with nulls", (
                "Of the shipments that were built before, just those with a null in their row are added again. "
                "A null equals nothing, not even a null, so compare on shipment_id alone."
            )
        causes = []
        if repeated["twice in one job"]:
            causes.append("A new shipment that comes twice is added twice: use unique(), or pandas' drop_duplicates().")
        if repeated["built, without nulls"]:
            causes.append("A shipment that was built before is added again: anti-join the output's previous rows.")
        return ("re-sent rows counted twice", " ".join(causes)) if causes else None

    def _why_costly(self) -> tuple[str, str] | None:
        """The name and the cause of the mistake, if the jobs did more work than the new data called for."""
        map_replaced = {"kind": "inputReplaced", "dataset": SUPPLIER_MAP}
        if any(job.get("snapshotCause") == map_replaced for job in self.jobs):
            return _not_a_snapshot_input(SUPPLIER_MAP, f"Replacing {SUPPLIER_MAP} forced a full rebuild.")
        if reason := next((job["snapshotReason"] for job in self.jobs if job.get("snapshotReason")), None):
            return "not incremental", f"A job ran as a snapshot, because {reason}."
        if excess := self._read_too_much():
            return "everything recomputed", excess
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


def week_stays_fresh(client: Client, attempt: Attempt) -> Verdict:
    schedules = list(client.pages("/lab/schedules"))
    runs = sum(len(client.runs(schedule["rid"])) for schedule in schedules)
    if runs > RUN_BUDGET:
        seen = f"By {drill_log(client)[0]['until']} it had made {runs:,} runs; the week's budget is {RUN_BUDGET}."
        cause = "One run for each arrival is enough. Let it wait for updated('raw/shipments'), alone or with & a cron."
        return failed(seen, cause, mistake="too many runs")
    table = require_table(client, BACKBONE, SCORED_CONTRACT)
    waits = _waits(client, arrivals(Scenario.of(attempt)))
    stale = waits.filter(pl.col("built").is_null() | (pl.col("built") - pl.col("landed") > STALEST))
    published = client.transform(BACKBONE) or {}
    if stale.height:
        mistake, cause = _why_stale(client, schedules, runs, stale)
        shown = stale.select(pl.col("landed", "built").dt.strftime("%a %H:%M").fill_null("never"))
        return failed(
            f"{stale.height} of {waits.height} batches waited more than two hours.", cause, shown, mistake=mistake
        )
    most = max(waits["built"].value_counts()["count"])
    if most > MOST_TRANSACTIONS:
        seen = f"One build took in {most} transactions of shipments; the cap is {MOST_TRANSACTIONS}."
        cause = f"Give the shipments Input transaction_limit={MOST_TRANSACTIONS}; it needs v2_semantics=True."
        if not published.get("transactionLimits") and any(schedule["retrigger"] for schedule in schedules):
            return failed(seen, f"Re-trigger does nothing without a limit. {cause}", mistake="re-trigger with no limit")
        return failed(seen, cause, mistake="no transaction limit")
    if (rows := check_scored(table, read_feeds(client, SCORED_FEEDS), attempt.library)).status is not Status.PASSED:
        return replace(rows, seen=f"The schedule kept up, but the week's table is wrong. {rows.seen}")
    longest = waits.select((pl.col("built") - pl.col("landed")).max().dt.total_minutes()).item()
    return passed(f"The longest wait was {longest} minutes. It took {plural(runs, 'run')}, none over the cap.")


def _waits(client: Client, batches: list[tuple[datetime, pl.DataFrame]]) -> pl.DataFrame:
    """When each batch landed, and when the last of its shipments reached the backbone."""
    landed = pl.concat(
        rows.lazy().select("shipment_id", batch=number, landed=time) for number, (time, rows) in enumerate(batches)
    ).collect(engine="in-memory")
    written = pl.concat(
        client.table(BACKBONE, "shipment_id", start=commit["rid"], end=commit["rid"])
        .lazy()
        .with_columns(built=datetime.fromisoformat(commit["closedTime"]))
        for commit in client.commits(BACKBONE)
    ).collect(engine="in-memory")
    kept = (
        written.join(client.table(BACKBONE, *SCORED_CONTRACT), on="shipment_id", how="semi")
        .group_by("shipment_id")
        .min()
    )
    last = pl.when(~pl.col("built").has_nulls()).then(pl.col("built").max())
    return (
        landed.join(kept, on="shipment_id", how="left")
        .group_by("batch")
        .agg(pl.col("landed").first(), last)
        .sort("batch")
    )


def _why_stale(client: Client, schedules: list[Json], runs: int, stale: pl.DataFrame) -> tuple[str, str]:
    """The name and the cause of the mistake that kept batches waiting."""
    if all(schedule["paused"] for schedule in schedules):
        return "paused", "The schedule is paused. Resume it."
    if not runs:
        return "manual trigger", "The schedule never ran: nobody presses build this week. Give it a trigger that fires."
    transforms = {name: client.transform(name) or {} for name in lineage_of(client, BACKBONE)}
    if error := next((job["error"] for name in transforms for job in client.jobs(name) if job.get("error")), None):
        return "the build failed", error
    if stale["built"].has_nulls() and not any(one.get("staleness") for one in transforms.values()):
        return "rows lost", "The schedule kept up, but the transform left shipments out. Pass step 4.5 first."
    # The drill itself built each stage once.
    if unbuilt := [name for name, one in transforms.items() if one.get("staleness") and len(client.jobs(name)) == 1]:
        cause = f"The schedule ran, but never built {unbuilt[0]}. Target the backbone, and pass upstream=True."
        return "a stage is left out", cause
    from_backlog = stale["batch"].is_between(BACKLOG_AFTER, BACKLOG_AFTER + BACKLOG - 1).first()
    limited = [name for name, one in transforms.items() if one.get("transactionLimits")]
    retriggering = [schedule for schedule in schedules if schedule["retrigger"]]
    if from_backlog and limited and not retriggering:
        return (
            "no re-trigger",
            "With a limit, one run takes only part of a backlog, and nothing triggers the next. Set retrigger=True.",
        )
    if from_backlog and limited and not any(set(limited) & set(schedule["targets"]) for schedule in retriggering):
        return "the limit is not on a target", (
            f"Re-trigger acts only when a target of the schedule has a transaction limit. Yours is on {limited[0]}, "
            f"which is no such target. Give the Input of {BACKBONE} a limit as well."
        )
    landed = stale["landed"][0]
    fired = (datetime.fromisoformat(run["createdTime"]) for one in schedules for run in client.runs(one["rid"]))
    if any(landed <= time <= landed + STALEST / 2 for time in fired):
        return "built too late", "A run began within an hour of the first of them, but did not bring all of it in."
    cause = "The trigger did not fire within an hour of the first of them."
    triggers = [client.schedule(schedule["rid"])["trigger"] for schedule in schedules]
    if not any(client.rid(SHIPMENTS) in history.watched_datasets(trigger) for trigger in triggers):
        cause += f" It does not watch {SHIPMENTS}."
    return "trigger too slow", cause
