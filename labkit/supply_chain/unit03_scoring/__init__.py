"""Unit 3: the backbone as published code, with expectations, builds and lineage."""

from labkit.course.unit import Step, Unit
from labkit.supply_chain import feeds as feeds
from labkit.supply_chain.backbone import rows_from_elsewhere
from labkit.supply_chain.feeds import land_batch as land_batch
from labkit.supply_chain.unit03_scoring import checks, drills, world

UNIT = Unit(
    number=3,
    title="Score it in code",
    summary="Publish the backbone as a transform, score each line's risk, and guard it with expectations.",
    minutes=50,
    version=1,
    handout=world.handout,
    prepare=world.prepare,
    stories=world.STORIES,
    guard=rows_from_elsewhere,
    steps=(
        Step(
            "3.1",
            "A published transform builds the backbone",
            5,
            checks.transform_builds_a_snapshot,
            hints=(
                "Each keyword of `transform.using` is an argument of the function: the Output, and five Inputs.",
                "An Input is not a frame. `orders.polars(lazy=True)` gives one; `output.write_table(frame)` takes one.",
                "Pass the five lazy frames to `join_feeds`, add `.with_columns(risk_score=risk_score)`, and write the "
                "result. In pandas, add `.collect().to_pandas().assign(risk_score=risk_score)` instead.",
            ),
        ),
        Step(
            "3.2",
            "The scores are right",
            7,
            checks.scores_are_right,
            hints=(
                "Work out one row of the card by hand. After a change, run the transform's cell again to publish it.",
                "Left-join the map on `old_supplier_id`. Most orders match nothing, and must keep the id they have.",
                '`pl.coalesce("current_supplier_id", "supplier_id")` takes the first that is not null. '
                'In pandas, that is `merged["current_supplier_id"].fillna(merged["supplier_id"])`.',
            ),
            portable=True,
        ),
        Step(
            "3.3",
            "Expectations stop a bad batch",
            5,
            checks.expectations_guard_the_output,
            hints=(
                "You declared the grain in words. Which expectation says the same thing to the platform?",
                "It is `E.primary_key` with the key's columns, inside a `Check` that is set to FAIL.",
            ),
            drill=drills.send_a_conflict_then_a_clean_batch,
        ),
        Step(
            "3.4",
            "Staleness and the cost of a rebuild",
            3,
            checks.costs_are_explained,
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
