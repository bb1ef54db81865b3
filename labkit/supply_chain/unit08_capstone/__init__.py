"""Unit 8: a backbone from the learner's own files, with no script to follow."""

from labkit.course.unit import Step, Unit
from labkit.supply_chain.unit08_capstone import checks, drills, world

UNIT = Unit(
    number=8,
    title="Capstone: your own feeds",
    summary="Land your own exports, join them into a backbone, and keep it fresh.",
    minutes=60,
    version=3,
    handout=world.handout,
    files=world.files,
    steps=(
        Step(
            "8.1",
            "Declare the grain and the design",
            4,
            checks.design_is_written,
            hints=(
                "The driving table is the one whose rows you must account for. It usually holds the money.",
                "Test a key before you declare it: `rows.select(columns).is_duplicated().any()` should be false. "
                "In pandas, that is `rows.duplicated(columns).any()`.",
                "For each other feed: can it have several rows for my key, or none? In the sample, both can do both.",
            ),
            rubric=(
                "It names a question that the backbone answers, and the grain and its key suit that question.",
                "Each join has its type and key, and says how and why its feed is brought to one row a key.",
                "It says what happens to old rows when another feed changes, and what to do then.",
            ),
        ),
        Step(
            "8.2",
            "The declared grain holds",
            4,
            checks.declared_grain_holds,
            hints=(
                "Look at `len(frame)` after each join. It should never change.",
                "A feed with several rows a key needs a rule first: add them up, or choose one, such as the newest.",
                'In the sample, sum `km` by `lane`, and keep each carrier\'s last row after `sort("valid_from")`. '
                'In pandas: `sort_values("valid_from").drop_duplicates("carrier_code", keep="last")`.',
            ),
            portable=True,
        ),
        Step(
            "8.3",
            "Rows and money are conserved",
            4,
            checks.rows_and_money_are_conserved,
            hints=(
                "Find one row from the card in the driving table. What does it lack in the other feeds?",
                'Start from the driving table, join with `how="left"`, and filter nothing out, not even credits. '
                "In pandas, `merge` matches a null key to a null key, and `groupby` drops one unless `dropna=False`.",
            ),
            portable=True,
        ),
        Step(
            "8.4",
            "The joins hold, and batches equal one full build",
            5,
            checks.joins_and_batches_hold,
            drill=drills.vary_the_feeds_then_send_batches,
            hints=(
                "The transform can call the function that you already have. What does each input give on a second run?",
                "The driving table should give only its new rows. Every other feed must be read whole, every time. "
                "Read each Input with `.polars()` or `.pandas()`, whichever your function takes.",
                "List the other feeds' argument names in `@incremental(snapshot_inputs=[...])`.",
            ),
        ),
        Step(
            "8.5",
            "A schedule keeps it fresh",
            3,
            checks.schedule_keeps_it_fresh,
            hints=(
                "Which of your datasets gains rows? The trigger has to notice that one, whatever the others do.",
                "Use `trigger=updated(...)` with the driving table's name, and the backbone as the target.",
            ),
        ),
    ),
)
