"""Unit 10's checks: what the learner's tests and expectations caught, and what their repair left behind."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Self

import polars as pl

from labkit.checks.attempt import Attempt, written_answer
from labkit.checks.datasets import is_table, lineage_of, require_table
from labkit.checks.rows import as_text, same_rows, wrong_column
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, of_checks, of_parts, passed, plural
from labkit.client import Client, Json
from labkit.course import suites
from labkit.course.drill import drill_log
from labkit.course.scenario import Scenario
from labkit.course.suites import Lineup, Outcome
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import BACKBONE, CONTRACT, MONEY, Feeds, shipment_lines
from labkit.supply_chain.feeds import SHIPMENTS
from labkit.supply_chain.unit10_testing import specimens, world
from labkit.supply_chain.unit10_testing.specimens import Specimen
from labkit.supply_chain.unit10_testing.specimens.bugs import BROKEN, NO_ROWS, PLANTED
from labkit.supply_chain.unit10_testing.specimens.right import WRITINGS
from labkit.supply_chain.unit10_testing.world import ACCEPTED, AFFECTED, Delivery

FEWEST_TESTS = 3
KEY = "shipment_id"


@dataclass(frozen=True)
class Suite:
    """The learner's tests, which all pass on every right pipeline."""

    lineup: Lineup[Specimen]
    outcomes: dict[str, dict[Specimen, Outcome]]  # by test

    @classmethod
    def sound(cls, client: Client, lineup: Lineup[Specimen]) -> Self:
        """Halts if a test fails on a right pipeline, or never calls one."""
        suite = cls(lineup, suites.outcomes(client, lineup))
        for test in suite.outcomes:
            if fault := suite._false_alarm(test) or suite._idle(test):
                raise Halt(fault)
        return suite

    def _on(self, test: str, bug: str | None) -> dict[str, Outcome]:
        return {writing: self.outcomes[test][writing, bug] for writing in WRITINGS}

    def _false_alarm(self, test: str) -> Verdict | None:
        failures = {writing: outcome for writing, outcome in self._on(test, None).items() if outcome.error}
        if not failures:
            return None
        writing, first = next(iter(failures.items()))
        rows = self.lineup.output(first.calls[-1]) if first.calls else None
        shown = "\nThe pipeline had returned:" if rows is not None and rows.height else ""
        if rows is not None and rows.is_empty():
            shown = "\nThe pipeline had returned no rows, since no shipment of the test names one of its orders."
        if len(failures) == len(WRITINGS):
            seen = f"{test} fails on every right pipeline."
            return failed(seen, f"{first.error}{shown}", rows, mistake="a test that always fails")
        cause = (
            "Right pipelines differ in the order of rows and columns, in extra columns, in the types of numbers, and "
            f"in rounding to the cent. Let the test rely on none of these.\n{first.error}{shown}"
        )
        seen = f"{test} passes on one right pipeline, but fails on the one that is written {writing}."
        return failed(seen, cause, rows, mistake="a test of what the contract leaves open")

    def _idle(self, test: str) -> Verdict | None:
        if any(outcome.calls for outcome in self.outcomes[test].values()):
            return None
        cause = "So it passes whatever the pipeline does. Call the argument, pipeline(...), not a function of your own."
        return failed(f"{test} never calls its pipeline.", cause, mistake="a test that never calls the pipeline")

    def catching(self, bug: str) -> list[str]:
        """The tests that fail on the bug, however the pipeline is written."""
        return [test for test in self.outcomes if all(outcome.error for outcome in self._on(test, bug).values())]

    def showing(self, bug: str) -> dict[str, list[str]]:
        """The tests whose feeds bring the bug out, each with the columns that it spoils if it keeps the rows."""
        found: dict[str, list[str]] = {}
        writing = next(iter(WRITINGS))
        for test, outcomes in self.outcomes.items():
            for call in outcomes[writing, None].calls:
                wrong = self.lineup.output(self.lineup.answers(call.case)[writing, bug])
                right = self.lineup.output(call)
                if wrong.height != right.height:
                    found[test] = []
                elif columns := [name for name in CONTRACT if not wrong[name].equals(right[name])]:
                    found[test] = columns
        return found


def right_pipelines_pass(client: Client, attempt: Attempt) -> Verdict:
    suite = Suite.sound(client, specimens.lineup(BROKEN))
    tests = len(suite.outcomes)
    if tests < FEWEST_TESTS:
        seen = f"This step takes {FEWEST_TESTS} tests, and the list has {tests}."
        return failed(seen, "Put each test in the list, and run the cell again.", mistake="too few tests")
    alert = suite.catching(NO_ROWS)
    if len(alert) < FEWEST_TESTS:
        blind = next(test for test in suite.outcomes if test not in alert)
        cause = f"At least {FEWEST_TESTS} tests must fail there. Assert the values that you expect, as a list."
        seen = f"{blind} passes even on a pipeline that returns no rows."
        return failed(seen, cause, mistake="a test that always passes")
    return passed(f"All {tests} tests pass on {len(WRITINGS)} right pipelines, written {', '.join(WRITINGS)}.")


def planted_bugs_are_caught(client: Client, attempt: Attempt) -> Verdict:
    suite = Suite.sound(client, specimens.lineup(PLANTED))
    parts = {}
    rows = []
    for bug in PLANTED:
        if tests := suite.catching(bug):
            parts[bug] = passed(f"Caught by {', '.join(tests)}.")
            by = tests[0] + (f" and {len(tests) - 1} more" if len(tests) > 1 else "")
            rows.append({"planted bug": bug, "result": "✓ caught", "by": by})
        else:  # the card names it below the table, with the reason
            parts[bug] = _why_missed(suite, bug)
    seen = f"Your tests caught {len(rows)} of {len(parts)} planted bugs."
    return replace(of_parts(parts, "bugs"), seen=seen, rows=rows)


def _why_missed(suite: Suite, bug: str) -> Verdict:
    showing = suite.showing(bug)
    if not showing:
        return failed(f"No test brings it out. Write one with {PLANTED[bug].shown_by}.", mistake="a case is not tested")
    test, columns = list(showing.items())[-1]
    if columns:
        seen = f"On the feeds of {test} it makes {columns[0]} wrong, yet that test passes. Assert that value."
        return failed(seen, mistake="a value is not asserted")
    seen = (
        f"On the feeds of {test} it gives the wrong number of rows, yet that test passes. Assert which rows come out."
    )
    return failed(seen, mistake="the rows are not asserted")


CURES = {
    world.STALE: "Set a limit on how far exported_at may lie behind the clock, well under a day.",
    world.HALF: "Set a floor under the number of rows, between half a usual day and the quietest good one.",
    world.CENTS: "Set a ceiling on unit_price_usd, between the dearest real order and a hundred times a usual one.",
    world.RENAMED: "Expect every column by name.",
}


@dataclass(frozen=True)
class Morning:
    """What came of one delivery."""

    delivery: Delivery
    jobs: list[Json]  # that it started
    error: str | None
    warnings: list[str]

    @property
    def name(self) -> str:
        return f"{self.delivery.lands:%a %d %b}"

    @property
    def accepted(self) -> int | None:
        """How many rows were committed, if any commit was made."""
        return next((job["rowsWritten"][ACCEPTED] for job in self.jobs if ACCEPTED in job["rowsWritten"]), None)

    @property
    def failed_check(self) -> str:
        return next((job["failedCheck"] for job in self.jobs if job.get("failedCheck")), "")

    def row(self) -> dict[str, str]:
        is_right = (self.accepted is None) == bool(self.delivery.fault)
        return {
            "day": self.name,
            "delivery": self.delivery.remark or "As usual",
            "result": f"{'✓' if is_right else '✗'} {'stopped' if self.accepted is None else 'let in'}",
            "by": self.failed_check,
        }


def bad_days_are_stopped(client: Client, attempt: Attempt) -> Verdict:
    jobs = [job for name in lineage_of(client, ACCEPTED) if client.dataset(name) for job in client.jobs(name)]
    mornings = []
    for delivery, entry in zip(world.fortnight(Scenario.of(attempt)), drill_log(client), strict=True):
        own = [job for job in jobs if _day_of(job) == delivery.lands.date()]
        mornings.append(Morning(delivery, own, entry["error"], entry["warnings"]))
    rows = [morning.row() for morning in mornings]
    good = [morning for morning in mornings if not morning.delivery.fault]
    if fault := next(filter(None, map(_good_day_harmed, good)), None):
        return replace(fault, rows=rows)
    usual_warnings = min(len(morning.warnings) for morning in good)
    parts = {}
    for kind in CURES:
        faults = (_not_stopped(one, usual_warnings) for one in mornings if one.delivery.fault == kind)
        parts[kind] = next(filter(None, faults), passed("Stopped."))
    stopped = sum(part.status is Status.PASSED for part in parts.values())
    seen = f"Every good day was let in, and your expectations stopped {stopped} of {len(parts)} kinds of bad day."
    return replace(of_parts(parts, "kinds"), seen=seen, rows=rows)


def _day_of(job: Json) -> date | None:
    return datetime.fromisoformat(job["startedTime"]).date() if job.get("startedTime") else None


def _good_day_harmed(morning: Morning) -> Verdict | None:
    remark = morning.delivery.remark
    day = f"{morning.name} was a good day" + (f" ({remark[0].lower()}{remark[1:]})" if remark else "")
    if morning.failed_check:
        cause = f"{morning.error}\nLeave room for every day in {world.ARCHIVE}, and a margin beyond."
        return failed(f"{day}, but a check stopped it.", cause, mistake="a check stops a good day")
    if morning.error:
        return failed(f"{day}, but its build failed.", morning.error, mistake="the build failed")
    if morning.accepted != morning.delivery.orders.height:
        seen = (
            f"{day}, but {morning.accepted or 0:,} rows were written for its {morning.delivery.orders.height} orders."
        )
        return failed(seen, "Write a good delivery as it is, and leave the judging to checks.", mistake="rows changed")
    return None


def _not_stopped(morning: Morning, usual_warnings: int) -> Verdict | None:
    fault = morning.delivery.fault
    assert fault
    what = f"{morning.name}: {morning.delivery.remark}."
    if morning.accepted is None:
        # A check on a column that is gone fails the build before it can report a breach.
        if morning.failed_check or (morning.error and fault == world.RENAMED):
            return None
        cause = "Declare the rule as a Check, so that the platform can report it."
        return failed(f"{what} Nothing was written, but no check failed.", cause, mistake="stopped without a check")
    if len(morning.warnings) > usual_warnings:
        cause = "A check with on_error='WARN' reports, but lets the data through. Use 'FAIL'."
        return failed(f"{what} A check only warned.", cause, mistake="only a warning")
    return failed(f"{what} No check stopped it.", CURES[fault], mistake=f"not stopped: {fault.lower()}")


def week_is_repaired(client: Client, attempt: Attempt) -> Verdict:
    scenario = Scenario.of(attempt)
    friday = _with(feeds.initial(scenario), world.batches(scenario, (*world.BEFORE, *world.DURING)))
    during = {**friday, SHIPMENTS: world.batches(scenario, world.DURING)[SHIPMENTS]}
    written = shipment_lines(world.as_released(during)).select(*CONTRACT)
    spoilt = written.join(shipment_lines(during), on=[KEY, "units_on_hand"], how="anti")
    log = drill_log(client)
    if log:
        repair = _repaired(client, log[0], friday)
    else:
        repair = not_started("The bad release is still published.", "Publish your own transform for the backbone.")

    def carried_on() -> Verdict:
        if repair.status is not Status.PASSED:
            return not_started("This is judged once the rows are repaired.")
        return _carried_on(client, log[-1], friday, world.batches(scenario, world.AFTER))

    checks = {
        "The affected rows are found": lambda: _found(client, written, spoilt, friday),
        "The rows are repaired": lambda: repair,
        "The next build is incremental": carried_on,
    }
    return of_checks(checks, "parts")


def _with(tables: Feeds, added: Feeds) -> Feeds:
    return {**tables, **{feed: pl.concat([tables[feed], rows]) for feed, rows in added.items()}}


def _found(client: Client, written: pl.DataFrame, spoilt: pl.DataFrame, friday: Feeds) -> Verdict:
    if not is_table(client, AFFECTED):
        return not_started(f"There is no table {AFFECTED} yet.")
    if KEY not in client.schema(AFFECTED):
        return failed(f"{AFFECTED} has no column {KEY}.", "Keep it, to say which rows.", mistake="missing column")
    found = set(as_text(client.table(AFFECTED)[KEY]))
    suspects = set(written[KEY])
    if found in (suspects, set(spoilt[KEY])):
        return passed(f"The bad release wrote {plural(written.height, 'row')}, and {spoilt.height} of them were wrong.")
    if innocent := (found - suspects) & set(friday[SHIPMENTS][KEY]):
        seen = f"{AFFECTED} has {plural(len(innocent), 'row')} that were built before the release."
        cause = "Take away all that the table held at the time of the release."
        return failed(seen, cause, mistake="rows from before the release")
    if found - suspects:
        seen = f"{AFFECTED} has {plural(len(found - suspects), 'row')} that the table did not hold on Friday at 09:00."
        cause = "Read the table as it stood when the bug was noticed, with at=, since it has moved on."
        return failed(seen, cause, mistake="rows from after the incident")
    seen = f"{AFFECTED} lacks {len(suspects - found):,} of the {plural(written.height, 'row')} that the release wrote."
    return failed(seen, "Three builds ran it: Wednesday's, Thursday's and Friday's.", mistake="affected rows missed")


def _rows_are_right(client: Client, entry: Json, tables: Feeds) -> Verdict:
    if entry["error"]:
        return failed("The build failed.", entry["error"], mistake="the build failed")
    right = shipment_lines(tables).select(*CONTRACT)
    return same_rows(client.table(BACKBONE, end=entry["end"]), right, [KEY], "shipment", money=MONEY)


def _repaired(client: Client, entry: Json, friday: Feeds) -> Verdict:
    try:
        require_table(client, BACKBONE, CONTRACT)
    except Halt as halt:
        return halt.verdict
    verdict = _rows_are_right(client, entry, friday)
    if verdict.status is Status.PASSED or entry["error"]:
        return verdict
    if verdict.mistake == wrong_column("units_on_hand") and _commit(client, entry)["transactionType"] != "SNAPSHOT":
        cause = "Your code ran incrementally, so the old rows stayed as they were. Raise semantic_version."
        return replace(verdict, cause=cause, mistake="old rows not redone")
    if _rows_are_right(client, entry, world.as_released(friday)).status is Status.PASSED:
        cause = "The whole table was rebuilt with the bug still in the code: it counts one warehouse for each SKU."
        return replace(verdict, cause=cause, mistake="rebuilt with the bug")
    return verdict


def _commit(client: Client, entry: Json) -> Json:
    return next(commit for commit in client.commits(BACKBONE) if commit["rid"] == entry["end"])


def _carried_on(client: Client, entry: Json, friday: Feeds, added: Feeds) -> Verdict:
    if (rows := _rows_are_right(client, entry, _with(friday, added))).status is not Status.PASSED:
        return rows
    new = added[SHIPMENTS].height
    seen = f"{plural(new, 'shipment')} landed after the repair."
    for job in (job for name in lineage_of(client, BACKBONE) for job in client.jobs(name)[:1]):
        if reason := job.get("snapshotReason"):
            return failed(seen, f"Their job ran as a snapshot, because {reason}.", mistake="no longer incremental")
        if (read := job["rowsRead"].get(SHIPMENTS, 0)) > new:
            return failed(seen, f"Their job read {read:,}. Read them in mode 'added'.", mistake="everything recomputed")
    if _commit(client, entry)["transactionType"] == "SNAPSHOT":
        cause = "Their job replaced the whole table. One snapshot repairs it; after that, let each job append."
        return failed(seen, cause, mistake="always replace")
    return passed(f"{seen} Their job read no others, and added their rows.")


def incident_is_written_up(client: Client, attempt: Attempt) -> Verdict:
    return written_answer(attempt, "10.5")
