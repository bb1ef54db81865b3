"""The planted bugs. Each makes any right pipeline go wrong in one way, by changing what goes in or what comes out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import polars as pl

from labkit.supply_chain.unit10_testing.specimens.cases import Case, Order, Pipeline, Shipment


@dataclass(frozen=True)
class Bug:
    run: Callable[[Pipeline, Case], pl.DataFrame]
    shown_by: str  # completes "Write a test with …"


def _of_shipments(
    misread: Callable[[Shipment, Order, Case], Shipment | None],
) -> Callable[[Pipeline, Case], pl.DataFrame]:
    """A bug that misreads each shipment, or loses it."""

    def run(right: Pipeline, case: Case) -> pl.DataFrame:
        read = (misread(one, order, case) if (order := case.order_of(one)) else one for one in case.shipments)
        return right(case._replace(shipments=tuple(filter(None, read))))

    return run


@_of_shipments
def _late_on_the_day(shipment: Shipment, order: Order, case: Case) -> Shipment:
    if shipment.arrival_date != order.promised_date:
        return shipment
    return shipment._replace(arrival_date=date.max)


@_of_shipments
def _as_ordered(shipment: Shipment, order: Order, case: Case) -> Shipment:
    return shipment._replace(shipped_qty=order.ordered_qty)


@_of_shipments
def _uncleaned(shipment: Shipment, order: Order, case: Case) -> Shipment | None:
    return shipment if shipment.po_number == order.po_id else None


@_of_shipments
def _only_listed(shipment: Shipment, order: Order, case: Case) -> Shipment | None:
    return shipment if order.supplier_id in dict(case.suppliers) else None


def _one_warehouse(right: Pipeline, case: Case) -> pl.DataFrame:
    return right(case._replace(inventory=tuple({shelf.sku: shelf for shelf in case.inventory}.values())))


def _null_stock(right: Pipeline, case: Case) -> pl.DataFrame:
    lines = right(case)
    if 0 not in lines["units_on_hand"].to_list():
        return lines
    return lines.with_columns(pl.when(pl.col("units_on_hand") != 0).then("units_on_hand"))


def _counted_twice(right: Pipeline, case: Case) -> pl.DataFrame:
    again = tuple(shipment for shipment, times in Counter(case.shipments).items() if times > 1)
    return pl.concat([right(case), right(case._replace(shipments=again))]) if again else right(case)


PLANTED = {
    "Arriving on the promised day counts as late": Bug(_late_on_the_day, "a shipment that arrives on that very day"),
    "Exposure uses the ordered quantity": Bug(_as_ordered, "a late shipment of only part of its order"),
    "Order numbers are not cleaned": Bug(_uncleaned, "a po_number with small letters or stray spaces"),
    "Unlisted suppliers' shipments are lost": Bug(_only_listed, "a shipped order whose supplier is not listed"),
    "Only one warehouse's stock is counted": Bug(_one_warehouse, "a shipped SKU that two warehouses hold"),
    "No stock gives null, not 0": Bug(_null_stock, "a shipped SKU that no warehouse holds"),
    "A re-sent shipment is counted twice": Bug(_counted_twice, "the same shipment twice"),
}
NO_ROWS = "It returns no rows"
BROKEN = {NO_ROWS: Bug(lambda right, case: right(case).clear(), "any shipment")}
