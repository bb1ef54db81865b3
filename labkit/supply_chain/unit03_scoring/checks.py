"""Unit 3's checks: the published transform, its scores, and what its expectations did with a bad batch."""

import polars as pl

from labkit.checks import datasets
from labkit.checks.attempt import Attempt, written_answer
from labkit.checks.verdict import Status, Verdict, failed, of_parts, passed
from labkit.client import Client, Json
from labkit.course.drill import drill_log
from labkit.course.scenario import Scenario
from labkit.supply_chain.backbone import BACKBONE, FEEDS, SCORED_CONTRACT, SCORED_FEEDS, read_feeds
from labkit.supply_chain.backbone.grain import Backbone, check_grain
from labkit.supply_chain.backbone.scores import check_scored, line_grain_declared
from labkit.supply_chain.unit03_scoring.world import with_batch


def transform_builds_a_snapshot(client: Client, attempt: Attempt) -> Verdict:
    if (built := datasets.built_with_rows(client, BACKBONE)).status is not Status.PASSED:
        return built
    job = next(job for job in client.jobs(BACKBONE) if job["rowsWritten"])
    if not job["published"]:
        cause = "A deployed frame cannot be built again without you. Publish a transform, then build it."
        return failed(f"{BACKBONE} was deployed from the notebook.", cause, mistake="deployed, not published")
    written = next(client.commits(BACKBONE))["transactionType"]
    if written != "SNAPSHOT":
        cause = "This transform recomputes every row, so it must replace the old ones. Leave the write mode alone."
        return failed(f"The last build wrote an {written} transaction.", cause, mistake="not a snapshot")
    lineage = datasets.lineage_of(client, BACKBONE)
    if unread := [feed for feed in FEEDS if feed not in lineage]:
        cause = "What is not an Input is missing from the lineage, and never makes the output stale."
        return failed(f"The transform does not read {unread[0]}.", cause, mistake="a feed is not an input")
    if fault := line_grain_declared(attempt):
        return fault
    table = datasets.require_table(client, BACKBONE, SCORED_CONTRACT)
    grain = check_grain(Backbone(table, read_feeds(client), by_order=False))
    if grain.status is not Status.PASSED:
        return grain
    return passed(f"{job['name']} built {BACKBONE} as a SNAPSHOT. {grain.seen}")


def scores_are_right(client: Client, attempt: Attempt) -> Verdict:
    return check_scored(datasets.require_table(client, BACKBONE, SCORED_CONTRACT), read_feeds(client, SCORED_FEEDS))


def costs_are_explained(client: Client, attempt: Attempt) -> Verdict:
    return written_answer(attempt, "3.4")


def _conflict_was_stopped(client: Client, entry: Json) -> Verdict:
    if entry["error"] and entry["by_check"] and entry["kept"]:
        return passed("An expectation failed the build, and the last good data stayed.", entry["error"])
    if entry["error"]:
        cause = f"{entry['error']}\nDeclare the rule as a Check, so that the platform can report it."
        return failed("The build failed, but not on an expectation.", cause, mistake="failed without a check")
    seen = f"{entry['shipment']} was sent twice with different values, and the build committed."
    conflicted = client.table(BACKBONE, end=[*client.commits(BACKBONE)][1]["rid"])
    if conflicted.filter(pl.col("shipment_id") == entry["shipment"]).height == 1:
        cause = (
            "Your code kept one of the two rows at random, so no check saw the conflict. Do not unique() on the key."
        )
        return failed(seen, cause, mistake="unique() hid the conflict")
    checks = (client.transform(BACKBONE) or {}).get("checks", [])
    warnings = (check for check in checks if check["on_error"] == "WARN")
    if any("shipment_id" in check["expectation"] for check in warnings):
        cause = "A check with on_error='WARN' reports, but lets the data through. Use 'FAIL'."
        return failed(seen, cause, mistake="only a warning")
    return failed(
        seen, "No expectation says that the key is unique. Use E.primary_key on just the key.", mistake="no key check"
    )


def expectations_guard_the_output(client: Client, attempt: Attempt) -> Verdict:
    conflict, clean = drill_log(client)
    table = datasets.require_table(client, BACKBONE, SCORED_CONTRACT)
    stopped = _conflict_was_stopped(client, conflict)
    if stopped.status is not Status.PASSED:
        return stopped
    if clean["error"]:
        cause = f"{clean['error']}\nAn expectation must hold of all good data, not only today's."
        return failed("The conflict was stopped, but so was the corrected batch.", cause, mistake="clean data refused")
    tables = with_batch(Scenario.of(attempt))
    rows = check_grain(Backbone(table, tables, by_order=False))
    if rows.status is not Status.PASSED:
        return rows
    return of_parts({"A key repeated with other values": stopped, "The corrected batch": rows}, "events")
