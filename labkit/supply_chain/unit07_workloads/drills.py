"""Unit 7's drills, each with the check that reads it: runs that overlap, and publications that go wrong."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.rows import same_rows
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, passed, plural
from labkit.client import Client, Json
from labkit.course.drill import Drill, drill_log
from labkit.errors import NotFound
from labkit.supply_chain.unit07_workloads import world
from labkit.supply_chain.unit07_workloads.checks import KEY, holds_late_arrivals, ledger, require_workload
from labkit.supply_chain.unit07_workloads.world import AUDIT, DESTINATION, FINDINGS, SOURCE, WORKLOAD, day, late
from labkit.triggers import Event, manual

if TYPE_CHECKING:
    from labkit.workspace.workloads import Workload

RUN_MINUTES, FRESH_WITHIN = 10, 20
# Minutes from the start. In each burst the later batches land during a run, and then the dock falls quiet.
LANDINGS = (0, 3, 7, 95, 101)
WATCHED_MINUTES = 150
FAULTS = {"rejected": "a failed run", "lost request": "a lost request", "lost reply": "a lost reply"}


def _learners(drill: Drill, name: str) -> "Workload":
    try:
        return drill.learner.workloads.get(name)
    except NotFound:
        raise Halt(
            not_started(f"There is no workload {name} yet.", "Save it with workloads.save(name, config).")
        ) from None


def _stage(drill: Drill) -> "Workload":
    """The learner's workload, to be saved on a stage that has its empty source."""
    theirs = _learners(drill, WORKLOAD)
    if (theirs.source, theirs.destinations) != (SOURCE, [DESTINATION]):
        raise Halt(failed("The drill needs the workload of step 7.2.", "Pass that step first."))
    drill.land(world.handout(drill.scenario) | {SOURCE: day(drill.scenario, 0).clear()})
    return theirs


def batches_land_during_a_run(drill: Drill) -> None:
    theirs, stage = _stage(drill), drill.stage
    if (trigger := theirs.schedule.trigger) == manual():
        raise Halt(not_started(f"{WORKLOAD} has no trigger yet.", "Save it again with trigger=…"))
    if strange := [one.subject for one in trigger.leaves() if isinstance(one, Event) and one.subject != SOURCE]:
        cause = f"The batches land in {SOURCE}. Trigger on new data there."
        raise Halt(failed(f"Its trigger watches {strange[0]}.", cause, mistake="watches another dataset"))
    ours = stage.workloads.save(WORKLOAD, theirs.config, trigger=trigger, takes=timedelta(minutes=RUN_MINUTES))
    if theirs.schedule.paused:
        ours.schedule.pause()
    start = stage.clock.now
    for number, minute in enumerate(LANDINGS):
        stage.clock.advance_to(start + timedelta(minutes=minute))
        stage.write(SOURCE, day(drill.scenario, 20 + number), "APPEND")
    stage.clock.advance_to(start + timedelta(minutes=WATCHED_MINUTES))


def _waited(version: Json, commits: list[Json]) -> timedelta:
    """From its landing to its publication."""
    times = (commit["time"] for commit in commits if commit["cursor"] >= version["number"])
    published = next(times, None)
    return datetime.fromisoformat(published) - datetime.fromisoformat(version["time"]) if published else timedelta.max


def no_batch_is_left_waiting(client: Client, attempt: Attempt) -> Verdict:
    runs, versions, commits = (ledger(client, WORKLOAD, part) for part in ("runs", "versions", "commits"))
    shown = pl.DataFrame(
        [{"run": one["number"], "at": one["createdTime"][11:16], "outcome": one["status"]} for one in runs]
    )
    if broken := next((run for run in runs if run["status"] == "Failed"), None):
        return failed(f"Run {broken['number']} failed.", broken.get("note", ""), mistake="the run failed")
    waits = [_waited(version, commits) for version in versions if version["rows"]]
    if overdue := sum(wait > timedelta(minutes=FRESH_WITHIN) for wait in waits):
        seen = f"{overdue} of {len(waits)} batches were not published within {FRESH_WITHIN} minutes."
        if any(run["status"] == "Skipped" for run in runs):
            cause = "Skip dropped the runs that met one in progress. No row is lost, but each waits for a later run."
            return failed(seen, cause, shown, mistake="skip left batches unread")
        cause = f"Nothing asked for a run when they landed. Trigger on new data in {SOURCE}, and leave it unpaused."
        return failed(seen, cause, shown, mistake="not triggered by new data")
    if (verdict := holds_late_arrivals(client, client.table(SOURCE))).status is not Status.PASSED:
        return verdict
    if idle := sum(run["status"] == "Up to date" for run in runs):
        cause = "A clock asks whether or not anything has landed. Let the source's new data be the trigger."
        return failed(f"{plural(idle, 'run')} found nothing to read.", cause, shown, mistake="polls on a clock")
    longest = max(waits).seconds // 60
    return passed(
        f"{plural(len(runs), 'run')} published {len(waits)} batches, each within {longest} minutes. {verdict.seen}",
        "Runs that wait collapse into one, since the cursor takes everything that is new.",
    )


def publications_go_wrong(drill: Drill) -> None:
    their_audit, stage = _learners(drill, AUDIT), drill.stage
    workload = stage.workloads.save(WORKLOAD, _stage(drill).config)
    if their_audit.destinations != [FINDINGS]:
        seen = f"The audit publishes to {their_audit.destinations[0]}."
        raise Halt(failed(seen, f"Its destination is {FINDINGS}.", mistake="wrong destination"))
    audit = stage.workloads.save(AUDIT, their_audit.config)

    def look(after: str) -> None:
        if (run := audit.run()).status == "Failed":
            raise Halt(failed(f"The audit failed after {after}.", run.note or "", mistake="the audit failed"))
        drill.note(after=after, **{name: drill.head(name) for name in (SOURCE, DESTINATION, FINDINGS)})

    stage.write(SOURCE, day(drill.scenario, 30), "APPEND")
    if (run := workload.run()).status == "Failed":
        raise Halt(failed(f"{WORKLOAD} failed on a clean batch.", run.note or "", mistake="the run failed"))
    for number, (fault, story) in enumerate(FAULTS.items(), 31):
        stage.write(SOURCE, day(drill.scenario, number), "APPEND")
        workload.run(fault=fault)
        look(story)
        workload.run()
        drill.note(recovered=story, **{name: drill.head(name) for name in (SOURCE, DESTINATION)})
    stage.write(DESTINATION, stage.read(DESTINATION).tail(3), "APPEND")
    look("somebody sent three rows again by hand")


def nothing_skipped_nothing_twice(client: Client, attempt: Attempt) -> Verdict:
    log = drill_log(client)
    for entry in (entry for entry in log if "recovered" in entry):
        verdict = holds_late_arrivals(client, client.table(SOURCE, end=entry[SOURCE]), entry[DESTINATION])
        if verdict.status is not Status.PASSED:
            return replace(verdict, seen=f"After {entry['recovered']} and a run again: {verdict.seen}")
    if require_workload(client, AUDIT)["model"] != "batch":
        cause = "It must compare the whole of both tables every time. Make it a batch workload."
        return failed("The audit sees only part of the source.", cause, mistake="the audit is not a batch")
    for entry in (entry for entry in log if "after" in entry):
        source, published, found = (client.table(name, end=entry[name]) for name in (SOURCE, DESTINATION, FINDINGS))
        copies = late(source).select(KEY).join(published.group_by(KEY).len("copies"), on=KEY, how="left").fill_null(0)
        right = copies.filter(pl.col("copies") != 1)
        if (verdict := same_rows(found, right, KEY, "finding")).status is not Status.PASSED:
            cause, mistake = _audit_fault(verdict.mistake, right)
            return replace(
                verdict,
                seen=f"After {entry['after']}, the audit is wrong. {verdict.seen}",
                cause=cause,
                mistake=mistake,
            )
    return passed(
        "After a failed run, a lost request and a lost reply, your audit showed just what was missing, and a run again "
        "left each late arrival there once.",
        "It also caught rows that were sent again by hand, which is how duplicates get in.",
    )


def _audit_fault(kind: str, right: pl.DataFrame) -> tuple[str, str]:
    if kind == "missing rows" and right["copies"].max():
        return "A row that is there twice is a finding too: keep every count that is not 1.", "blind to duplicates"
    if kind == "missing rows":
        cause = (
            "An unpublished row has no partner. An inner join drops it, and count(*) counts it as 1: "
            "use a LEFT JOIN from the source, and count a column of the destination."
        )
        return cause, "blind to missing rows"
    if kind in ("extra rows", "repeated rows"):
        cause = 'List only late arrivals whose count is not 1, once each, and let every run "replace" the last.'
        return cause, "false findings"
    return "Give shipment_id, and as copies the number of its rows in the destination.", kind
