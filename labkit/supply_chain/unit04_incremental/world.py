"""What happens to unit 4's feeds: batches that land, five things that real feeds do, and a busy week."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import polars as pl

from labkit.course.scenario import Scenario
from labkit.course.unit import FIRST_MONDAY
from labkit.supply_chain import feeds
from labkit.supply_chain.feeds import BATCH_ORDERS, ORDERS, SHIPMENTS, SUPPLIER_MAP, land_batch

BATCHES = {f"batch {number + 1}": partial(land_batch, number=number) for number in range(9)}

FURTHER_PART = "-B"  # ends the id of a shipment for an order that already has one


@dataclass(frozen=True)
class Write:
    dataset: str
    rows: pl.DataFrame
    type: str = "APPEND"


Rounds = list[list[Write]]  # the backbone is built after each


def handout(scenario: Scenario) -> dict[str, pl.DataFrame]:
    return feeds.with_old_ids(scenario)


def batch_writes(scenario: Scenario, number: int, generation: int = 0) -> list[Write]:
    """The appends that land a batch: its orders, then its shipments."""
    batch = feeds.batch(scenario, number, generation=generation)
    return [Write(ORDERS, batch.orders), Write(SHIPMENTS, batch.shipments)]


def _for_earlier_orders(scenario: Scenario) -> Rounds:
    """Shipments for old orders. Some of those had none yet, and others now get a further part."""
    further = feeds.shipments(scenario).head(3).with_columns(pl.col("shipment_id") + FURTHER_PART)
    return [[Write(SHIPMENTS, pl.concat([feeds.stragglers(scenario, 0), further]))]]


def _sent_twice(scenario: Scenario) -> Rounds:
    """One batch comes again after it was built, and another before."""
    first = batch_writes(scenario, 1)
    second = batch_writes(scenario, 2)
    return [first, [first[1], *second, second[1]]]


def _corrected(scenario: Scenario) -> Rounds:
    """The whole feed is sent again with some dates changed. It holds rows that were sent twice as well."""
    delayed = pl.col("arrival_date").str.to_date().dt.offset_by("9d").cast(pl.String)
    arrival = pl.when(pl.int_range(pl.len()) % 50 == 0).then(delayed).otherwise("arrival_date")
    corrected = feeds.shipments(scenario).slice(3).with_columns(arrival_date=arrival)
    return [[Write(SHIPMENTS, pl.concat([corrected, corrected.tail(5)]), "SNAPSHOT")]]


STRAGGLERS = "A shipment for an earlier order"
RESENT = "A batch sent twice"
CORRECTION = "The shipments corrected by a SNAPSHOT"
EVENTS: dict[str, Callable[[Scenario], Rounds]] = {
    "New shipments": lambda scenario: [batch_writes(scenario, 0)],
    STRAGGLERS: _for_earlier_orders,
    RESENT: _sent_twice,
    "The mapping table replaced": lambda scenario: [
        [Write(SUPPLIER_MAP, feeds.supplier_map(scenario, 1), "SNAPSHOT"), *batch_writes(scenario, 3, generation=1)]
    ],
    CORRECTION: _corrected,
}

STALEST = timedelta(hours=2)
MOST_TRANSACTIONS = 3
RUN_BUDGET = 50
ARRIVALS = 20
BACKLOG = 12
BACKLOG_AFTER = 11


def arrivals(scenario: Scenario) -> list[tuple[datetime, pl.DataFrame]]:
    """The busy week's transactions of shipments, each with its time. The backlog's all land at once."""
    times = [
        FIRST_MONDAY + timedelta(hours=1 + 8 * n, minutes=scenario.number(f"arrival {n}", 240)) for n in range(ARRIVALS)
    ]
    times[BACKLOG_AFTER:BACKLOG_AFTER] = [(times[BACKLOG_AFTER] - timedelta(hours=2)).replace(minute=20)] * BACKLOG
    shipments = feeds.shipments(scenario, feeds.order_count(scenario), len(times) * BATCH_ORDERS)
    return list(zip(times, shipments.iter_slices(shipments.height // len(times)), strict=False))
