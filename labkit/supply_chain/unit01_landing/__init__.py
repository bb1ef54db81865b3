"""Unit 1: datasets, files, transactions and the view."""

from dataclasses import replace
from functools import partial

import polars as pl

from labkit.checks import datasets
from labkit.checks.attempt import Attempt, written_answer
from labkit.checks.datasets import Column
from labkit.checks.rows import as_text, same_rows
from labkit.checks.verdict import Status, Verdict, failed, not_started, passed, plural
from labkit.client import Client
from labkit.course.scenario import Scenario, file_name
from labkit.course.unit import Step, Unit
from labkit.supply_chain.feeds import INVENTORY, ORDERS, SHIPMENTS, SUPPLIERS
from labkit.supply_chain.unit01_landing import world
from labkit.supply_chain.unit01_landing.week import among, each, view_is_right_each_day

KEYS = {ORDERS: ["po_id"], SHIPMENTS: ["shipment_id"], SUPPLIERS: ["supplier_id"], INVENTORY: ["sku", "warehouse"]}
CAUSES = {
    "missing rows": "A raw feed keeps every row. Did a filter, footer= or a later SNAPSHOT leave these out?",
    "extra rows": "A total is not a row of the table, and would double every sum. Leave it out with footer=1.",
    "repeated rows": "The file was landed twice. A SNAPSHOT starts the view afresh.",
    "wrong counted_on": "Day and month are swapped. The file's title says when the shelves were counted.",
    "wrong units_on_hand": "A shelf that was not counted is unknown, not empty: it should be null.",
    "wrong country": 'The letters are garbled, so the encoding is wrong. Excel on Windows saved this one as "cp1252".',
    "wrong po_number": "Land text as it was sent, stray spaces and all. Cleaning is the next unit's job.",
}


def _is_untouched(client: Client, name: str) -> bool:
    return not (client.dataset(name) and next(client.commits(name), None))


def _landed(client: Client, name: str, sent: pl.DataFrame) -> Verdict:
    file, key = file_name(name), KEYS[name][0]
    if _is_untouched(client, name):
        found = datasets.exists(client, name)
        if found.status is Status.FAILED:
            return replace(found, cause=found.cause.replace("built", "landed"))
        return not_started(f"Nothing is committed to {name} yet.", f"Land {file}.")
    datasets.require_commit(client, name)
    rows = client.table(name)
    if key not in rows.columns:
        cause = f"Its columns are: {', '.join(rows.columns)}. Was it landed from {file}?"
        return failed(f"{name} has no column {key}.", cause, mistake="another file was landed")
    if sent[key].is_in(as_text(rows[key]).implode()).sum() < sent.height / 2:
        cause = f'Land the whole of lab.data / "{file}". Grading uses files that you have not seen.'
        return failed(f"Most of {file} is not in {name}.", cause, mistake="rows from other data")
    return passed(f"A committed transaction holds {file}.")


def feeds_are_landed(client: Client, attempt: Attempt) -> Verdict:
    feeds = world.feeds_as_meant(Scenario(attempt.seed, attempt.scale))
    return each({name: partial(_landed, client, name, sent) for name, sent in feeds.items()}, "feeds")


def _column(name: str, sent: pl.Series) -> Column:
    kind = "date" if sent.dtype == pl.Date else "number" if sent.dtype.is_numeric() else "text"
    if sent.has_nulls():
        return Column(kind, f'{file_name(name)}, which writes a gap as "{world.NOT_COUNTED}": list that in nulls=')
    return Column(kind, f"{file_name(name)}, and ws.land gives it its type")


def _typed(client: Client, name: str, sent: pl.DataFrame) -> Verdict:
    if not datasets.is_table(client, name):
        return not_started(f"No table is committed to {name} yet.", "Pass step 1.1 first.")
    return datasets.has_columns(client, name, {column.name: _column(name, column) for column in sent})


def _whole(client: Client, name: str, sent: pl.DataFrame, scenario: Scenario) -> Verdict:
    if (typed := _typed(client, name, sent)).status is not Status.PASSED:
        return typed
    rows = client.table(name)
    if name == SHIPMENTS:  # the days that follow are for step 1.3 to judge
        later = world.days(scenario)
        rows = rows.filter(~among(rows, later.monday, later.tuesday, later.wednesday))
    if (verdict := same_rows(rows, sent, KEYS[name])).status is Status.PASSED:
        return passed(f"All {plural(sent.height, 'row')} are there, with the right types and values.")
    return replace(verdict, cause=CAUSES.get(verdict.mistake, "Land the file as it is, with no change to its values."))


def types_and_rows_are_right(client: Client, attempt: Attempt) -> Verdict:
    feeds = world.feeds_as_meant(scenario := Scenario(attempt.seed, attempt.scale))
    # The other feeds are right as step 1.1 left them, so they count only once this step's own task is done.
    if (gaps := _typed(client, INVENTORY, feeds[INVENTORY].select("units_on_hand"))).status is not Status.PASSED:
        return replace(gaps, seen=f"{INVENTORY}: {gaps.seen}")
    return each({name: partial(_whole, client, name, sent, scenario) for name, sent in feeds.items()}, "feeds")


def choice_is_written(client: Client, attempt: Attempt) -> Verdict:
    return written_answer(attempt, "1.4")


UNIT = Unit(
    number=1,
    title="Land the feeds",
    summary="Turn four exported files into typed datasets, and keep one right as more files arrive.",
    minutes=40,
    version=2,
    handout=lambda _: {},
    files=world.files,
    steps=(
        Step(
            "1.1",
            "The four feeds are landed",
            4,
            feeds_are_landed,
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
            types_and_rows_are_right,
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
            view_is_right_each_day,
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
            choice_is_written,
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
