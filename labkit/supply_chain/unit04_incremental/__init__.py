"""Unit 4: builds whose cost follows the new data, and a schedule that starts them."""

from labkit.course.unit import Step, Unit
from labkit.supply_chain import feeds as feeds
from labkit.supply_chain.backbone import rows_from_elsewhere
from labkit.supply_chain.unit04_incremental import checks, drills, world

UNIT = Unit(
    number=4,
    title="Make it incremental and schedule it",
    summary="Read only what is new, survive what feeds really do, and stay fresh with nobody pressing build.",
    minutes=60,
    version=2,
    handout=world.handout,
    stories=world.BATCHES,
    guard=rows_from_elsewhere,
    steps=(
        Step(
            "4.1",
            "Choose the incremental parameters",
            2,
            checks.parameters_are_explained,
            hints=(
                "Go down the table of parameters. For each, say what you chose and what it prevents.",
                "One feed drives the table. Which must be read whole every time? May the shipments ever be replaced?",
            ),
            rubric=(
                "It names the snapshot inputs and says why they must be read whole.",
                "It gives a reason for strict_append, v2_semantics and semantic_version.",
                "What it says matches the published parameters.",
            ),
        ),
        Step(
            "4.2",
            "A build appended",
            3,
            checks.a_build_appended,
            hints=(
                "The first build is always a SNAPSHOT. It takes new shipments and a second build to see an APPEND.",
                'Run `lab.play("batch 2")`, or the next number up to 9, and then `lab.build` again.',
                "The timeline gives the reason for each SNAPSHOT. For APPEND, not UPDATE, set `strict_append=True`.",
            ),
            portable=True,
        ),
        Step(
            "4.3",
            "A schedule is attached",
            2,
            checks.a_schedule_is_attached,
            hints=(
                "`targets` is a list of the datasets to build, not of those to watch.",
                'Use `targets=["trusted_supply_chain"]`, with any trigger for now. The same name replaces a schedule.',
            ),
            portable=True,
        ),
        Step(
            "4.4",
            "Choose the trigger",
            2,
            checks.trigger_is_explained,
            hints=(
                "Say whether it is time, new data or both, and name the cadence or the dataset.",
                "Then say whether re-trigger is on, and what would happen to a backlog otherwise.",
            ),
            rubric=(
                "It names the trigger's type and its cadence or event, as the schedule has them.",
                "It says whether re-trigger is on, and relates that to the transaction limit.",
                "The reason refers to freshness or to the budget of runs.",
            ),
        ),
        Step(
            "4.5",
            "Five events",
            7,
            checks.five_events_hold,
            hints=(
                "Take the first event that fails. Which input did the job need more of, or less?",
                "Only `shipments` should be read in part. Name the other four in `snapshot_inputs`.",
                "For re-sent rows: `.unique()` on the new shipments, then, `if ctx.is_incremental`, an anti join to "
                '`output.polars(lazy=True, mode="previous")`. In pandas: `.drop_duplicates()`, then '
                '`new[~new["shipment_id"].isin(output.pandas(mode="previous")["shipment_id"])]`.',
            ),
            drill=drills.replay_five_events,
        ),
        Step(
            "4.6",
            "A week with nobody pressing build",
            4,
            checks.week_stays_fresh,
            hints=(
                "There are three demands: freshness and the budget are the trigger's; the cap is the transform's.",
                "A cron that is often enough to be fresh is over budget alone. Let new shipments cause the runs.",
                'Use `updated("raw/shipments")` and `retrigger=True`, with `transaction_limit=3` on that Input.',
            ),
            drill=drills.live_a_busy_week,
        ),
    ),
)
