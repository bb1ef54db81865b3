"""Unit 1's checks: the feeds as they were landed, and what each day's load did to the shipments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import polars as pl

from labkit.checks import datasets
from labkit.checks.attempt import Attempt, written_answer
from labkit.checks.datasets import Column
from labkit.checks.rows import Mismatch, as_text, same_rows, wrong_column
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, of_parts, passed, plural
from labkit.client import Client, Json, Missing
from labkit.course.scenario import Scenario, file_name
from labkit.supply_chain.feeds import INVENTORY, ORDERS, SHIPMENTS, SUPPLIERS
from labkit.supply_chain.unit01_landing import world
from labkit.supply_chain.unit01_landing.world import Days, days, first_shipments

KEYS = {ORDERS: ["po_id"], SHIPMENTS: ["shipment_id"], SUPPLIERS: ["supplier_id"], INVENTORY: ["sku", "warehouse"]}
CAUSES = {
    Mismatch.MISSING_ROWS: "A raw feed keeps every row. Did a filter, footer= or a later SNAPSHOT leave these out?",
    Mismatch.EXTRA_ROWS: "A total is not a row of the table, and would double every sum. Leave it out with footer=1.",
    Mismatch.REPEATED_ROWS: "The file was landed twice. A SNAPSHOT starts the view afresh.",
    wrong_column("counted_on"): "Day and month are swapped. The file's title says when the shelves were counted.",
    wrong_column("units_on_hand"): "A shelf that was not counted is unknown, not empty: it should be null.",
    wrong_column(
        "country"
    ): 'The letters are garbled, so the encoding is wrong. Excel on Windows saved this one as "cp1252".',
    wrong_column("po_number"): "Land text as it was sent, stray spaces and all. Cleaning is the next unit's job.",
}

KEY = "shipment_id"
MOST_TRANSACTIONS = 200


def _is_untouched(client: Client, name: str) -> bool:
    return not (client.dataset(name) and next(client.commits(name), None))


def _landed(client: Client, name: str, sent: pl.DataFrame) -> Verdict:
    file = file_name(name)
    key = KEYS[name][0]
    if _is_untouched(client, name):
        found = datasets.exists(client, name, made="landed")
        if found.status is Status.FAILED:
            return found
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
    meant = world.feeds_as_meant(Scenario.of(attempt))
    return _each({name: partial(_landed, client, name, sent) for name, sent in meant.items()}, "feeds")


def _column(name: str, sent: pl.Series) -> Column:
    if sent.dtype == pl.Date:
        kind = "date"
    elif sent.dtype.is_numeric():
        kind = "number"
    else:
        kind = "text"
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
        rows = rows.filter(~_are_among(rows, later.monday, later.tuesday, later.wednesday))
    if (verdict := same_rows(rows, sent, KEYS[name])).status is Status.PASSED:
        return passed(f"All {plural(sent.height, 'row')} are there, with the right types and values.")
    return replace(verdict, cause=CAUSES.get(verdict.mistake, "Land the file as it is, with no change to its values."))


def types_and_rows_are_right(client: Client, attempt: Attempt) -> Verdict:
    scenario = Scenario.of(attempt)
    meant = world.feeds_as_meant(scenario)
    # The other feeds are right as step 1.1 left them, so they count only once this step's own task is done.
    if (gaps := _typed(client, INVENTORY, meant[INVENTORY].select("units_on_hand"))).status is not Status.PASSED:
        return replace(gaps, seen=f"{INVENTORY}: {gaps.seen}")
    return _each({name: partial(_whole, client, name, sent, scenario) for name, sent in meant.items()}, "feeds")


def choice_is_written(client: Client, attempt: Attempt) -> Verdict:
    return written_answer(attempt, "1.4")


def _are_among(rows: pl.DataFrame, *others: pl.DataFrame) -> pl.Series:
    """Marks the rows whose shipment is in one of the other tables."""
    if rows.schema.get(KEY) != pl.String:
        return pl.repeat(False, rows.height, eager=True)
    return rows[KEY].is_in(pl.concat([other[KEY] for other in others]).implode()).fill_null(False)


@dataclass(frozen=True)
class Week:
    """What each day's load did to the shipments, read from their history.

    An exercise may have been tried many times, so a day is judged by the newest commit that brought any of its rows.
    """

    client: Client
    first: pl.DataFrame
    days: Days
    history: list[Json]  # newest first

    def brought(self, transaction: Json, day: pl.DataFrame) -> pl.DataFrame:
        """The day's rows that a transaction added."""
        if transaction["status"] != "COMMITTED" or transaction["transactionType"] == "DELETE":
            return day.clear()
        try:
            added = self.client.table(SHIPMENTS, start=transaction["rid"], end=transaction["rid"])
        except Missing:  # plain files have no rows
            return day.clear()
        return added.filter(_are_among(added, day))

    def load_of(self, day: pl.DataFrame, name: str) -> tuple[Json, list[Json]]:
        """The day's newest commit, and what came before it in the same view, newest first."""
        at = next((at for at, one in enumerate(self.history) if self.brought(one, day).height), None)
        if at is None:
            raise Halt(not_started(f"No commit on {SHIPMENTS} has {name}'s rows yet."))
        load = self.history[at]
        earlier = []
        if load["transactionType"] == "SNAPSHOT":
            seen = f"{name}'s rows came in a SNAPSHOT, which starts a new view with its own files alone."
            cause = "The earlier shipments are either gone or written all over again. It is the default type."
            raise Halt(failed(seen, cause, mistake="a SNAPSHOT for one day's rows"))
        for one in self.history[at + 1 :]:
            earlier.append(one)
            if (one["transactionType"], one["status"]) == ("SNAPSHOT", "COMMITTED"):
                break
        return load, earlier

    def require_view(self, load: Json, day: pl.DataFrame, causes: dict[str, tuple[str, str]]) -> None:
        """Halts unless the view at `load` holds the first export and the day's rows.

        `causes` gives the cause and the name of the mistake for a kind of mismatch.
        """
        view = self.client.table(SHIPMENTS, end=load["rid"])
        other_days = _are_among(view, self.days.monday, self.days.tuesday, self.days.wednesday) & ~_are_among(view, day)
        verdict = same_rows(view.filter(~other_days), pl.concat([self.first, day]), [KEY], "shipment")
        if verdict.status is not Status.PASSED:
            otherwise = "Land each file once and as it is, on top of shipments.csv.", verdict.mistake
            cause, mistake = causes.get(verdict.mistake, otherwise)
            raise Halt(replace(verdict, seen=f"The view is wrong. {verdict.seen}", cause=cause, mistake=mistake))

    def monday(self) -> Verdict:
        load, _ = self.load_of(self.days.monday, "Monday")
        twice = "An APPEND never looks at rows: the same ones under another file name count twice.", "appended twice"
        self.require_view(load, self.days.monday, {Mismatch.REPEATED_ROWS: twice})
        if load["transactionType"] != "APPEND":
            cause = "An UPDATE may overwrite a file of the same name without a word. An APPEND promises only to add."
            return failed("Monday's rows came in an UPDATE.", cause, mistake="an UPDATE for new rows")
        return passed(f"An APPEND added {plural(self.days.monday.height, 'shipment')}, and the others stayed.")

    def tuesday(self) -> Verdict:
        load, earlier = self.load_of(self.days.tuesday, "Tuesday")
        beside = "The bad file is still there. An UPDATE replaces a file only if the new one takes its path."
        causes = {
            Mismatch.REPEATED_ROWS: (beside, "the correction lies beside the bad file"),
            wrong_column("shipped_qty"): ("These are still the quantities of tuesday.csv.", "not corrected"),
        }
        self.require_view(load, self.days.tuesday, causes)
        if not any(self.brought(one, self.days.tuesday).height for one in earlier):
            cause = "Let the cell append tuesday.csv first, and then put it right."
            return failed("There was no bad file to correct.", cause, mistake="nothing was corrected")
        if load["transactionType"] == "APPEND":
            note = "Between the two commits, readers saw no Tuesday at all. One UPDATE leaves no such gap."
            return passed("You deleted the bad file and appended the good one.", note)
        return passed("An UPDATE replaced the bad file, and the others stayed.")

    def wednesday(self) -> Verdict:
        day = self.days.wednesday
        load, earlier = self.load_of(day, "Wednesday")
        if any(0 < self.brought(one, day).height < day.height for one in (load, *earlier)):
            cause = "Each ws.land commits by itself. Land both files through one transaction, and let an error end it."
            return failed("Readers could see half of Wednesday.", cause, mistake="half a load was committed")
        self.require_view(load, day, {})
        if not earlier or earlier[0]["status"] != "ABORTED":
            cause = "Try the load with wednesday-pm.csv first, and read the files inside the `with` block."
            return failed("No ABORTED transaction comes just before the load.", cause, mistake="nothing was aborted")
        return passed("The first try was ABORTED and left nothing. The second committed both files at once.")


def view_is_right_each_day(client: Client, attempt: Attempt) -> Verdict:
    if not client.dataset(SHIPMENTS):
        return not_started(f"There is no dataset {SHIPMENTS} yet.")
    scenario = Scenario.of(attempt)
    history = islice(client.transactions(SHIPMENTS), MOST_TRANSACTIONS)
    week = Week(client, first_shipments(scenario), days(scenario), list(history))
    return _each({"Monday": week.monday, "Tuesday": week.tuesday, "Wednesday": week.wednesday}, "days")


def _each(checks: Mapping[str, Callable[[], Verdict]], noun: str) -> Verdict:
    """Runs checks that earn a share of the points each. Those that have not been tried yet are no failure."""
    parts = {}
    for name, check in checks.items():
        try:
            parts[name] = check()
        except Halt as halt:
            parts[name] = halt.verdict
    verdict = of_parts(parts, noun)
    statuses = {part.status for part in parts.values()}
    is_under_way = Status.NOT_STARTED in statuses and Status.FAILED not in statuses
    return replace(verdict, status=Status.NOT_STARTED) if is_under_way else verdict
