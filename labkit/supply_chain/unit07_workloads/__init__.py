"""Unit 7: incremental work in a SQL engine's terms, where progress is a cursor on the source."""

from labkit.course.unit import Step, Unit
from labkit.supply_chain.unit07_workloads import checks, drills, world

UNIT = Unit(
    number=7,
    title="Incremental SQL workloads",
    summary="Follow a table with a change cursor, and publish each row once through overlaps, failures and changes.",
    minutes=55,
    version=1,
    handout=world.handout,
    prepare=world.prepare,
    stories={"the line drops": world.the_line_drops},
    steps=(
        Step(
            "7.1",
            "Choose the model",
            3,
            checks.models_fit_cases,
            hints=(
                "For each case, ask what a run must remember: nothing, an interval of dates, or how far it has read.",
                "If new rows can change old results, or each run has its own parameters, it has to read everything.",
                "A named day that may be redone is a window. Each row once, whatever its date, is a cursor.",
            ),
        ),
        Step(
            "7.2",
            "Configure the source",
            3,
            checks.is_configured,
            hints=(
                "Start from `tiny_config`. The table, the destination, the SQL and the parameter change.",
                'The source has the namespace `["private"]` and the name `arrivals`; in SQL, `private.arrivals`.',
                'The filter is `WHERE days_late >= $min_days`, with `"parameters": {"min_days": 1}`.',
            ),
        ),
        Step(
            "7.3",
            "Two batches, two runs",
            4,
            checks.second_run_read_only_its_batch,
            hints=(
                "The source already holds Monday. Writing both days would make Monday's rows new again.",
                "A cursor can read rows that were added. Which transaction type only adds?",
                'Write just `tuesday`, with `"APPEND"`. For wrong rows, fix step 7.2 and run both cells again.',
            ),
        ),
        Step(
            "7.4",
            "Runs that overlap",
            3,
            checks.no_batch_is_left_waiting,
            drill=drills.batches_land_during_a_run,
            hints=(
                "The day's last batch lands while a run is in progress. What starts the run that reads it?",
                "A skipped run is gone. A waiting one starts as soon as the cursor is free.",
                'Use `updated("private/arrivals")` as the trigger, and `"wait"` for overlap.',
            ),
        ),
        Step(
            "7.5",
            "Failed and uncertain runs",
            4,
            checks.nothing_skipped_nothing_twice,
            drill=drills.publications_go_wrong,
            hints=(
                "Start from the late rows of the source, and count how many rows of the destination match each.",
                "A missing row needs a `LEFT JOIN`. Count a column of the destination, which is null with no match.",
                "Adapt `tally`, with `FROM private.arrivals s LEFT JOIN private.late_arrivals d`. Both have a "
                "`days_late`, so say whose: `WHERE s.days_late >= 1`. End with `HAVING copies <> 1`.",
            ),
        ),
        Step(
            "7.6",
            "Change the rule",
            3,
            checks.migrations_fit,
            hints=(
                "Were the published rows right when they were made, or were they always wrong?",
                "`keep` leaves them, and applies the change to new rows. `reset` makes every row again.",
                "The alerts are a record of what was sent, so keep. The penalties are a bug's output, so reset.",
            ),
        ),
    ),
)
