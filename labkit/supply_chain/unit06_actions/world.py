"""What unit 6 asks for: the names, and the course's own answers."""

import polars as pl

from labkit.checks.datasets import Column
from labkit.supply_chain.backbone import FEEDS, LINE_KEY
from labkit.supply_chain.feeds import SUPPLIER_MAP

ALL_FEEDS = (*FEEDS, SUPPLIER_MAP)
ORDER, ACTION, WATCHLIST = "Order", "escalate-order", "watchlist"
ORDER_CONTRACT = {
    "po_id": Column("text", "the backbone, grouped by po_id"),
    "region": Column("text", "the backbone; every line of an order has the same one"),
    "exposure_usd": Column("number", "the sum over the order's lines"),
    "risk_score": Column("number", "the highest of the order's lines"),
}
EDIT_ONLY = ("status", "escalated_by", "watchlist_run")
ESCALATED = "Escalated"
LEAST_EXPOSURE = 10_000
BUYERS = "buyers"
GROUPS = {"buyer": [BUYERS], "intern": ["interns"]}  # neither has rights on any project


def order_risk(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.group_by("po_id", "region").agg(pl.col("exposure_usd").sum(), pl.col("risk_score").max())


def watchlist(lines: pl.DataFrame, region: str, min_score: int) -> pl.DataFrame:
    return lines.filter(pl.col("region") == region, pl.col("risk_score") >= min_score).select(*LINE_KEY, "risk_score")
