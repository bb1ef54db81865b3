"""The backbone's contract, met in three ways. Their tables differ in all that the contract leaves open."""

import sqlite3
from contextlib import closing

import polars as pl

from labkit.supply_chain.unit10_testing.specimens.cases import COLUMNS, Case, Pipeline

NAMES = {"po_id": pl.String, "shipment_id": pl.String, "supplier_id": pl.String, "risk_tier": pl.String}


def _frames(case: Case) -> list[pl.LazyFrame]:
    return [pl.LazyFrame(rows, COLUMNS[feed], orient="row") for feed, rows in case._asdict().items()]


def with_joins(case: Case) -> pl.DataFrame:
    """Keeps the order of the shipments, and has the SKU too."""
    orders, shipments, suppliers, inventory = _frames(case)
    late = pl.col("arrival_date") > pl.col("promised_date")
    lines = (
        shipments.unique(maintain_order=True)
        .with_columns(po_id=pl.col("po_number").str.strip_chars().str.to_uppercase())
        .join(orders, on="po_id", maintain_order="left")
        .join(suppliers, on="supplier_id", how="left", maintain_order="left")
        .join(inventory.group_by("sku").sum(), on="sku", how="left", maintain_order="left")
    )
    return lines.select(
        *NAMES,
        "sku",
        pl.col("units_on_hand").fill_null(0),
        late_flag=late,
        exposure_usd=pl.when(late).then(pl.col("shipped_qty") * pl.col("unit_price_usd")).otherwise(0.0),
    ).collect(engine="in-memory")


QUERY = """
SELECT po_id, shipment_id, supplier_id, risk_tier,
    (SELECT total(units_on_hand) FROM inventory WHERE inventory.sku = orders.sku),
    arrival_date > promised_date,
    CASE WHEN arrival_date > promised_date THEN round(shipped_qty * unit_price_usd, 2) ELSE 0.0 END
FROM (SELECT DISTINCT * FROM shipments)
JOIN orders ON po_id = upper(trim(po_number))
LEFT JOIN suppliers USING (supplier_id)
ORDER BY shipment_id DESC
"""


def in_sql(case: Case) -> pl.DataFrame:
    """Puts the highest id first, rounds money to the cent, and counts stock in floats."""
    with closing(sqlite3.connect(":memory:")) as database:
        for feed, rows in case._asdict().items():
            database.execute(f"CREATE TABLE {feed} ({', '.join(COLUMNS[feed])})")
            database.executemany(
                f"INSERT INTO {feed} VALUES ({', '.join('?' * len(COLUMNS[feed]))})",
                ([one if isinstance(one, int | float) else str(one) for one in row] for row in rows),
            )
        lines = [(*names, bool(late), exposure) for *names, late, exposure in database.execute(QUERY)]
    schema = NAMES | {"units_on_hand": pl.Float64, "late_flag": pl.Boolean, "exposure_usd": pl.Float64}
    return pl.DataFrame(lines, schema, orient="row")


def with_a_loop(case: Case) -> pl.DataFrame:
    """Puts the lowest id first, has its columns in another order, and counts stock in 32 bits."""
    tiers = dict(case.suppliers)
    lines = []
    for shipment in sorted(set(case.shipments)):
        if order := case.order_of(shipment):
            late = shipment.arrival_date > order.promised_date
            exposure = shipment.shipped_qty * order.unit_price_usd if late else 0.0
            stock = sum(shelf.units_on_hand for shelf in case.inventory if shelf.sku == order.sku)
            names = order.po_id, shipment.shipment_id, order.supplier_id, tiers.get(order.supplier_id)
            lines.append((late, exposure, stock, *names))
    schema = {"late_flag": pl.Boolean, "exposure_usd": pl.Float64, "units_on_hand": pl.Int32} | NAMES
    return pl.DataFrame(lines, schema, orient="row")


WRITINGS: dict[str, Pipeline] = {"with joins": with_joins, "in SQL": in_sql, "with a loop": with_a_loop}
