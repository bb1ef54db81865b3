"""Step 1.3: what each day's load did to the shipments, read from their history.

Each exercise may have been tried many times, so a day is judged by the newest commit that brought any of its rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.rows import same_rows
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, of_parts, passed, plural
from labkit.client import Client, Json, Missing
from labkit.course.scenario import Scenario
from labkit.supply_chain.feeds import SHIPMENTS
from labkit.supply_chain.unit01_landing.world import Days, days, first_shipments

KEY = "shipment_id"
MOST_TRANSACTIONS = 200


def among(rows: pl.DataFrame, *others: pl.DataFrame) -> pl.Series:
    if rows.schema.get(KEY) != pl.String:
        return pl.repeat(False, rows.height, eager=True)
    return rows[KEY].is_in(pl.concat([other[KEY] for other in others]).implode()).fill_null(False)


@dataclass(frozen=True)
class Week:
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
        return added.filter(among(added, day))

    def load_of(self, day: pl.DataFrame, name: str) -> tuple[Json, list[Json]]:
        """The day's newest commit, and what came before it in the same view, newest first."""
        at = next((at for at, one in enumerate(self.history) if self.brought(one, day).height), None)
        if at is None:
            raise Halt(not_started(f"No commit on {SHIPMENTS} has {name}'s rows yet."))
        load, earlier = self.history[at], []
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
        """It should hold the first export and the day's rows. `causes` explains the kinds of difference."""
        view = self.client.table(SHIPMENTS, end=load["rid"])
        other_days = among(view, self.days.monday, self.days.tuesday, self.days.wednesday) & ~among(view, day)
        verdict = same_rows(view.filter(~other_days), pl.concat([self.first, day]), [KEY], "shipment")
        if verdict.status is not Status.PASSED:
            otherwise = "Land each file once and as it is, on top of shipments.csv.", verdict.mistake
            cause, mistake = causes.get(verdict.mistake, otherwise)
            raise Halt(replace(verdict, seen=f"The view is wrong. {verdict.seen}", cause=cause, mistake=mistake))

    def monday(self) -> Verdict:
        load, _ = self.load_of(self.days.monday, "Monday")
        twice = "An APPEND never looks at rows: the same ones under another file name count twice.", "appended twice"
        self.require_view(load, self.days.monday, {"repeated rows": twice})
        if load["transactionType"] != "APPEND":
            cause = "An UPDATE may overwrite a file of the same name without a word. An APPEND promises only to add."
            return failed("Monday's rows came in an UPDATE.", cause, mistake="an UPDATE for new rows")
        return passed(f"An APPEND added {plural(self.days.monday.height, 'shipment')}, and the others stayed.")

    def tuesday(self) -> Verdict:
        load, earlier = self.load_of(self.days.tuesday, "Tuesday")
        beside = "The bad file is still there. An UPDATE replaces a file only if the new one takes its path."
        causes = {
            "repeated rows": (beside, "the correction lies beside the bad file"),
            "wrong shipped_qty": ("These are still the quantities of tuesday.csv.", "not corrected"),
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
        load, earlier = self.load_of(day := self.days.wednesday, "Wednesday")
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
    scenario, history = Scenario(attempt.seed, attempt.scale), islice(client.transactions(SHIPMENTS), MOST_TRANSACTIONS)
    week = Week(client, first_shipments(scenario), days(scenario), list(history))
    return each({"Monday": week.monday, "Tuesday": week.tuesday, "Wednesday": week.wednesday}, "days")


def each(checks: Mapping[str, Callable[[], Verdict]], noun: str) -> Verdict:
    """A share of the points for each. Those that have not been tried yet are no failure."""
    parts = {}
    for name, check in checks.items():
        try:
            parts[name] = check()
        except Halt as halt:
            parts[name] = halt.verdict
    verdict, statuses = of_parts(parts, noun), {part.status for part in parts.values()}
    is_under_way = Status.NOT_STARTED in statuses and Status.FAILED not in statuses
    return replace(verdict, status=Status.NOT_STARTED) if is_under_way else verdict
