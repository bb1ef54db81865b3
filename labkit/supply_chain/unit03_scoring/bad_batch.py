"""The drill that proves an expectation: a batch that repeats a key with other values, then the batch corrected."""

import polars as pl

from labkit.checks import datasets
from labkit.checks.attempt import Attempt
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, of_parts, passed
from labkit.client import Client, Json
from labkit.course.drill import Drill, drill_log
from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import BACKBONE, SCORED_CONTRACT
from labkit.supply_chain.backbone.grain import Backbone, check_grain
from labkit.supply_chain.feeds import ORDERS, SHIPMENTS


def _with_batch(scenario: Scenario, *extra_shipments: pl.DataFrame) -> dict[str, pl.DataFrame]:
    tables, batch = feeds.with_old_ids(scenario), feeds.batch(scenario, 0)
    shipments = pl.concat([tables[SHIPMENTS], batch.shipments, *extra_shipments])
    return tables | {ORDERS: pl.concat([tables[ORDERS], batch.orders]), SHIPMENTS: shipments}


def send_a_conflict_then_a_clean_batch(drill: Drill) -> None:
    drill.adopt_transforms(BACKBONE)
    if not any(spec.checks for spec in drill.stage.specs.all()):
        raise Halt(not_started("The published transform has no expectations yet.", "Give its Output some checks=."))
    scenario = drill.scenario
    drill.land(feeds.with_old_ids(scenario))
    if error := drill.build(BACKBONE):
        raise Halt(failed("The first build, on clean feeds, failed.", error, mistake="clean data refused"))
    good = drill.head(BACKBONE)
    repeat = feeds.batch(scenario, 0).shipments.slice(scenario.number("conflict", 20), 1)
    # Each value is plausible by itself, so that no check on a range stops the batch by luck.
    a_day_earlier = pl.col("ship_date", "arrival_date").str.to_date().dt.offset_by("-1d").cast(pl.String)
    conflict = repeat.with_columns(a_day_earlier, pl.col("shipped_qty") - 1)
    for tables in (_with_batch(scenario, conflict), _with_batch(scenario)):
        drill.land({name: tables[name] for name in (ORDERS, SHIPMENTS)})
        error = drill.build(BACKBONE)
        outputs = (name for spec in drill.stage.specs.all() for name in spec.outputs.values())
        stopped_by = [job.report.failed_check for name in outputs for job in drill.stage.jobs(name)[:1]]
        drill.note(
            error=error,
            by_check=any(stopped_by),
            kept=drill.head(BACKBONE) == good,
            shipment=repeat["shipment_id"].item(),
        )


def _conflict_was_stopped(client: Client, entry: Json) -> Verdict:
    if entry["error"] and entry["by_check"] and entry["kept"]:
        return passed("An expectation failed the build, and the last good data stayed.", entry["error"])
    if entry["error"]:
        cause = f"{entry['error']}\nDeclare the rule as a Check, so that the platform can report it."
        return failed("The build failed, but not on an expectation.", cause, mistake="failed without a check")
    seen = f"{entry['shipment']} was sent twice with different values, and the build committed."
    conflicted = client.table(BACKBONE, end=[*client.commits(BACKBONE)][1]["rid"])
    if conflicted.filter(pl.col("shipment_id") == entry["shipment"]).height == 1:
        cause = (
            "Your code kept one of the two rows at random, so no check saw the conflict. Do not unique() on the key."
        )
        return failed(seen, cause, mistake="unique() hid the conflict")
    checks = (client.transform(BACKBONE) or {}).get("checks", [])
    warnings = (check for check in checks if check["on_error"] == "WARN")
    if any("shipment_id" in check["expectation"] for check in warnings):
        cause = "A check with on_error='WARN' reports, but lets the data through. Use 'FAIL'."
        return failed(seen, cause, mistake="only a warning")
    return failed(
        seen, "No expectation says that the key is unique. Use E.primary_key on just the key.", mistake="no key check"
    )


def expectations_guard_the_output(client: Client, attempt: Attempt) -> Verdict:
    conflict, clean = drill_log(client)
    table = datasets.require_table(client, BACKBONE, SCORED_CONTRACT)
    stopped = _conflict_was_stopped(client, conflict)
    if stopped.status is not Status.PASSED:
        return stopped
    if clean["error"]:
        cause = f"{clean['error']}\nAn expectation must hold of all good data, not only today's."
        return failed("The conflict was stopped, but so was the corrected batch.", cause, mistake="clean data refused")
    tables = _with_batch(Scenario(attempt.seed, attempt.scale))
    rows = check_grain(Backbone(table, tables, by_order=False))
    return (
        of_parts({"A key repeated with other values": stopped, "The corrected batch": rows}, "events")
        if rows.share
        else rows
    )
