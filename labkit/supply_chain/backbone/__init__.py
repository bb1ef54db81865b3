"""The course's own answer: what `trusted_supply_chain` should hold, given the feeds."""

from collections.abc import Mapping

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.datasets import Column
from labkit.checks.verdict import Verdict, failed
from labkit.client import Client, Missing
from labkit.supply_chain.feeds import INVENTORY, ORDERS, SHIPMENTS, SUPPLIER_MAP, SUPPLIERS

BACKBONE = "trusted_supply_chain"
FEEDS = (ORDERS, SHIPMENTS, SUPPLIERS, INVENTORY)
SCORED_FEEDS = (*FEEDS, SUPPLIER_MAP)
LINE_KEY = ["po_id", "shipment_id"]
MONEY = ("exposure_usd",)
CONTRACT = {
    "po_id": Column("text", "raw/orders; in raw/shipments it is called po_number"),
    "shipment_id": Column("text", "raw/shipments"),
    "supplier_id": Column("text", "raw/orders"),
    "risk_tier": Column("text", "raw/suppliers, joined on supplier_id"),
    "units_on_hand": Column("number", "raw/inventory, summed for each sku"),
    "late_flag": Column("true or false", "an expression: arrival_date > promised_date"),
    "exposure_usd": Column("number", "an expression: shipped_qty * unit_price_usd if late, else 0"),
}
SCORED_CONTRACT = CONTRACT | {"risk_score": Column("number", "an expression on risk_tier, late_flag and units_on_hand")}
TIER_POINTS = {"high": 50, "medium": 25, "low": 0}
UNKNOWN_TIER_POINTS = 40
LATE_POINTS = 30
SHORT_STOCK_POINTS = 20

Feeds = Mapping[str, pl.DataFrame]


def read_feeds(client: Client, names: tuple[str, ...] = FEEDS) -> Feeds:
    return {name: client.table(name) for name in names}


def _dates(feed: pl.DataFrame, name: str) -> pl.Expr:
    """A column as dates. An upload to a real instance may have made it text, dates or times."""
    return pl.col(name) if feed.schema[name] == pl.Date else pl.col(name).cast(pl.String).str.head(10).str.to_date()


def order_facts(feeds: Feeds) -> pl.LazyFrame:
    """Every order, with its supplier's tier and its SKU's stock."""
    orders = feeds[ORDERS].lazy().with_columns(_dates(feeds[ORDERS], "promised_date"))
    if SUPPLIER_MAP in feeds:
        mapped = orders.join(feeds[SUPPLIER_MAP].lazy(), left_on="supplier_id", right_on="old_supplier_id", how="left")
        orders = mapped.with_columns(
            ordered_from="supplier_id", supplier_id=pl.coalesce("current_supplier_id", "supplier_id")
        )
    stock = feeds[INVENTORY].lazy().group_by("sku").agg(pl.col("units_on_hand").sum(), warehouses=pl.len())
    return (
        orders.join(feeds[SUPPLIERS].lazy().select("supplier_id", "risk_tier"), on="supplier_id", how="left")
        .join(stock, on="sku", how="left")
        .with_columns(pl.col("units_on_hand", "warehouses").fill_null(0))
    )


def shipment_lines(feeds: Feeds) -> pl.DataFrame:
    """One row for each shipment, with the contract's columns and all that they were made from."""
    shipments = feeds[SHIPMENTS].lazy().unique("shipment_id")  # one may be sent again, unchanged
    cleaned = shipments.with_columns(
        po_id=pl.col("po_number").str.strip_chars().str.to_uppercase(),
        arrival_date=_dates(feeds[SHIPMENTS], "arrival_date"),
    )
    late = pl.col("arrival_date") > pl.col("promised_date")
    lines = cleaned.join(order_facts(feeds), on="po_id").with_columns(
        late_flag=late, exposure_usd=late * pl.col("shipped_qty") * pl.col("unit_price_usd").cast(pl.Float64)
    )
    return lines.with_columns(risk_score=risk_score()).collect(engine="in-memory")  # twice as fast here


def risk_score() -> pl.Expr:
    tier = pl.col("risk_tier").replace_strict(TIER_POINTS, default=UNKNOWN_TIER_POINTS)
    short = pl.col("units_on_hand") < pl.col("shipped_qty")
    return tier + LATE_POINTS * pl.col("late_flag") + SHORT_STOCK_POINTS * short


def rows_from_elsewhere(client: Client, attempt: Attempt) -> Verdict | None:
    """A table that was pasted in exists, has a schema and has rows, but shows nothing of the learner's work."""
    try:
        if any(client.schema(name).get("po_id") != "STRING" for name in (BACKBONE, ORDERS)):
            return None
        ids = client.table(BACKBONE, "po_id", limit=1000)["po_id"].drop_nulls().str.strip_chars().str.to_uppercase()
    except Missing:
        return None
    if ids.is_empty() or client.table(ORDERS)["po_id"].is_in(ids.implode()).any():
        return None
    return failed(
        f"None of the orders in {BACKBONE} is in {ORDERS}.",
        "Its rows come from somewhere else. Make them from lab.read(...): grading uses feeds that you have not seen.",
        ids.to_frame().sort("po_id"),
        mistake="rows from other data",
    )
