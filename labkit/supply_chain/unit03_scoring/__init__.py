"""Unit 3: the backbone as published code, with expectations, builds and lineage."""

from labkit.checks import datasets
from labkit.checks.attempt import Attempt, written_answer
from labkit.checks.verdict import Status, Verdict, failed, passed
from labkit.client import Client
from labkit.course.scenario import Scenario as Scenario
from labkit.course.unit import Step, Unit
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import BACKBONE, FEEDS, SCORED_CONTRACT, SCORED_FEEDS, read_feeds, rows_from_elsewhere
from labkit.supply_chain.backbone.grain import Backbone, check_grain
from labkit.supply_chain.backbone.scores import check_scored, line_grain_declared
from labkit.supply_chain.feeds import land_batch
from labkit.supply_chain.unit03_scoring.bad_batch import (
    expectations_guard_the_output,
    send_a_conflict_then_a_clean_batch,
)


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
    if unread := [feed for feed in FEEDS if feed not in datasets.upstream_of(client, BACKBONE)]:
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


def scores_are_right(client: Client, attempt: Attempt) -> Verdict:
    return check_scored(datasets.require_table(client, BACKBONE, SCORED_CONTRACT), read_feeds(client, SCORED_FEEDS))


def costs_are_explained(client: Client, attempt: Attempt) -> Verdict:
    return written_answer(attempt, "3.4")


UNIT = Unit(
    number=3,
    title="Score it in code",
    summary="Publish the backbone as a transform, score each line's risk, and guard it with expectations.",
    minutes=50,
    version=1,
    handout=feeds.with_old_ids,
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
