"""Unit 3: the backbone as published code, with expectations, builds and lineage."""

import polars as pl

from labkit.checks import datasets
from labkit.checks.attempt import Attempt, written_answer
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, of_parts, passed
from labkit.client import Client, Json
from labkit.course.backbone import BACKBONE, FEEDS, SCORED_CONTRACT, read_feeds, rows_from_elsewhere
from labkit.course.backbone.grain import Backbone, check_grain
from labkit.course.backbone.scores import check_scored, line_grain_declared
from labkit.course.drill import Drill, drill_log
from labkit.course.scenario import ORDERS, SHIPMENTS, SUPPLIER_MAP, Scenario, land_batch
from labkit.course.unit import Step, Unit

INPUTS = (*FEEDS, SUPPLIER_MAP)


def transform_builds_a_snapshot(client: Client, attempt: Attempt) -> Verdict:
    if (built := datasets.built_with_rows(client, BACKBONE)).status is not Status.PASSED:
        return built
    job = next(job for job in client.jobs(BACKBONE) if job["rowsWritten"])
    if not job["published"]:
        cause = "A deployed frame cannot be built again without you. Publish a transform, then build it."
        return failed(f"{BACKBONE} was deployed from the notebook.", cause, mistake="deployed, not published")
    if (type := next(client.commits(BACKBONE))["transactionType"]) != "SNAPSHOT":
        cause = "This transform recomputes every row, so it must replace the old ones. Leave the write mode alone."
        return failed(f"The last build wrote an {type} transaction.", cause, mistake="not a snapshot")
    if unread := [feed for feed in FEEDS if feed not in _upstream(client, BACKBONE)]:
        cause = "What is not an Input is missing from the lineage, and never makes the output stale."
        return failed(f"The transform does not read {unread[0]}.", cause, mistake="a feed is not an input")
    if fault := line_grain_declared(attempt):
        return fault
    table = datasets.require_table(client, BACKBONE, SCORED_CONTRACT)
    grain = check_grain(Backbone(table, read_feeds(client), by_order=False))
    return (
        passed(f"{job['name']} built {BACKBONE} as a SNAPSHOT. {grain.seen}")
        if grain.status is Status.PASSED
        else grain
    )


def _upstream(client: Client, dataset: str) -> set[str]:
    names = [dataset]
    for name in names:
        names += set((client.transform(name) or {}).get("inputs", {}).values()) - set(names)
    return set(names)


def scores_are_right(client: Client, attempt: Attempt) -> Verdict:
    return check_scored(datasets.require_table(client, BACKBONE, SCORED_CONTRACT), read_feeds(client, INPUTS))


def _with_batch(scenario: Scenario, *extra_shipments: pl.DataFrame) -> dict[str, pl.DataFrame]:
    feeds, batch = scenario.feeds_with_old_ids(), scenario.batch(0)
    shipments = pl.concat([feeds[SHIPMENTS], batch.shipments, *extra_shipments])
    return feeds | {ORDERS: pl.concat([feeds[ORDERS], batch.orders]), SHIPMENTS: shipments}


def send_a_conflict_then_a_clean_batch(drill: Drill) -> None:
    drill.adopt_transforms(BACKBONE)
    if not any(spec.checks for spec in drill.stage.specs.all()):
        raise Halt(not_started("The published transform has no expectations yet.", "Give its Output some checks=."))
    scenario = drill.scenario
    drill.land(scenario.feeds_with_old_ids())
    if error := drill.build(BACKBONE):
        raise Halt(failed("The first build, on clean feeds, failed.", error, mistake="clean data refused"))
    good = drill.head(BACKBONE)
    repeat = scenario.batch(0).shipments.slice(scenario.number("conflict", 20), 1)
    conflict = repeat.with_columns(shipped_qty=pl.col("shipped_qty") + 7, arrival_date=pl.lit("2027-04-30"))
    for feeds in (_with_batch(scenario, conflict), _with_batch(scenario)):
        drill.land({name: feeds[name] for name in (ORDERS, SHIPMENTS)})
        error = drill.build(BACKBONE)
        outputs = (name for spec in drill.stage.specs.all() for name in spec.outputs.values())
        stopped_by = [job.report.failed_check for name in outputs for job in drill.stage.jobs(name)[:1]]
        drill.note(
            error=error,
            by_check=any(stopped_by),
            kept=drill.head(BACKBONE) == good,
            shipment=repeat["shipment_id"].item(),
        )


def _conflict_was_stopped(client: Client, entry: Json) -> Verdict:
    if entry["error"] and entry["by_check"] and entry["kept"]:
        return passed("An expectation failed the build, and the last good data stayed.", entry["error"])
    if entry["error"]:
        cause = f"{entry['error']}\nDeclare the rule as a Check, so that the platform can report it."
        return failed("The build failed, but not on an expectation.", cause, mistake="failed without a check")
    seen = f"{entry['shipment']} was sent twice with different values, and the build committed."
    if any(check["on_error"] == "WARN" for check in (client.transform(BACKBONE) or {})["checks"]):
        return failed(
            seen,
            "A check with on_error='WARN' reports, but lets the data through. Use 'FAIL'.",
            mistake="only a warning",
        )
    conflicted = client.table(BACKBONE, end=[*client.commits(BACKBONE)][1]["rid"])
    if conflicted.filter(pl.col("shipment_id") == entry["shipment"]).height == 1:
        cause = (
            "Your code kept one of the two rows at random, so no check saw the conflict. Do not unique() on the key."
        )
        return failed(seen, cause, mistake="unique() hid the conflict")
    return failed(
        seen, "No expectation says that the key is unique. Use E.primary_key on just the key.", mistake="no key check"
    )


def expectations_guard_the_output(client: Client, attempt: Attempt) -> Verdict:
    conflict, clean = drill_log(client)
    stopped = _conflict_was_stopped(client, conflict)
    if stopped.status is not Status.PASSED:
        return stopped
    if clean["error"]:
        cause = f"{clean['error']}\nAn expectation must hold of all good data, not only today's."
        return failed("The conflict was stopped, but so was the corrected batch.", cause, mistake="clean data refused")
    feeds = _with_batch(Scenario(attempt.seed, attempt.scale))
    rows = check_grain(Backbone(datasets.require_table(client, BACKBONE, SCORED_CONTRACT), feeds, by_order=False))
    return (
        of_parts({"A key repeated with other values": stopped, "The corrected batch": rows}, "events")
        if rows.share
        else rows
    )


def costs_are_explained(client: Client, attempt: Attempt) -> Verdict:
    return written_answer(attempt, "3.4")


UNIT = Unit(
    number=3,
    title="Score it in code",
    summary="Publish the backbone as a transform, score each line's risk, and guard it with expectations.",
    minutes=50,
    version=1,
    handout=Scenario.feeds_with_old_ids,
    stories={"a new batch lands": land_batch},
    guard=rows_from_elsewhere,
    steps=(
        Step(
            "3.1",
            "A published transform builds the backbone",
            5,
            transform_builds_a_snapshot,
            hints=(
                "Each keyword of `transform.using` is an argument of the function: the Output, and five Inputs.",
                "An Input is not a frame. `orders.polars(lazy=True)` gives one; `output.write_table(frame)` takes one.",
                "Pass the five frames to `join_feeds`, add `risk_score` with `with_columns`, and write the result.",
            ),
        ),
        Step(
            "3.2",
            "The scores are right",
            7,
            scores_are_right,
            hints=(
                "Work out one row of the card by hand. After a change, run the transform's cell again to publish it.",
                "Left-join the map on `old_supplier_id`. Most orders match nothing, and must keep the id they have.",
                '`pl.coalesce("current_supplier_id", "supplier_id")` takes the first that is not null.',
            ),
            portable=True,
        ),
        Step(
            "3.3",
            "Expectations stop a bad batch",
            5,
            expectations_guard_the_output,
            hints=(
                "You declared the grain in words. Which expectation says the same thing to the platform?",
                "It is `E.primary_key` with the key's columns, inside a `Check` that is set to FAIL.",
            ),
            drill=send_a_conflict_then_a_clean_batch,
        ),
        Step(
            "3.4",
            "Staleness and the cost of a rebuild",
            3,
            costs_are_explained,
            hints=(
                "Two things can make a dataset stale. Had either changed before the second build?",
                "Quote your smallest and largest timings. How many rows did the last build read for 40 new orders?",
            ),
            rubric=(
                "The second build was skipped because neither an input nor the logic had changed.",
                "It quotes the learner's own measurements.",
                "A full rebuild's cost follows all the data, not the new data.",
            ),
        ),
    ),
)
