"""Unit 1: datasets, files, transactions and the view."""

from labkit.course.unit import Step, Unit
from labkit.supply_chain.unit01_landing import checks, world

UNIT = Unit(
    number=1,
    title="Land the feeds",
    summary="Turn four exported files into typed datasets, and keep one right as more files arrive.",
    minutes=40,
    version=2,
    handout=world.handout,
    files=world.files,
    steps=(
        Step(
            "1.1",
            "The four feeds are landed",
            4,
            checks.feeds_are_landed,
            hints=(
                "`ws.land` takes the dataset's name, then the file. A refusal names the option that settles it.",
                "The supplier list was saved by Excel on Windows. The stocktake has a last row that is no shelf.",
                'Suppliers need `encoding="cp1252"`. The inventory needs `footer=1` and `day_first=True`.',
            ),
        ),
        Step(
            "1.2",
            "Types are right and no row was lost",
            6,
            checks.types_and_rows_are_right,
            hints=(
                "Read each schema. Which column should be a number and is not? Look at its values.",
                "Do not drop those rows, and do not call them 0. Say which words stand for a gap, and land it again.",
                'Add `nulls=["not counted"]` to the options that the inventory already has.',
            ),
        ),
        Step(
            "1.3",
            "The view is right after each day",
            6,
            checks.view_is_right_each_day,
            hints=(
                "A transaction works on files, never on rows. Ask which files the view should hold afterwards.",
                'Monday only adds a file. Tuesday must overwrite one: `ws.files("raw/shipments")` shows its path.',
                'Tuesday is an UPDATE with `tx.land(file, "tuesday.parquet")`. Wednesday is one APPEND of two files.',
            ),
        ),
        Step(
            "1.4",
            "Choose a transaction type for each feed",
            4,
            checks.choice_is_written,
            hints=(
                "For each feed, ask whether a delivery holds everything or only what is new.",
                "Then think of a reader who has seen yesterday's files. After which types must it read them all again?",
            ),
            rubric=(
                "Orders and shipments, which bring only new rows, are APPENDs; suppliers and inventory are SNAPSHOTs.",
                "It says that after an APPEND a reader needs only the new files, and after a SNAPSHOT all of them.",
                "It says that overwriting or deleting a file, as a correction does, also costs a full read.",
            ),
        ),
    ),
)
