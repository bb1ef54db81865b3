"""Unit 6's world: its users, the names that it asks for, and the course's own answers."""

from typing import NamedTuple

import polars as pl

from labkit.checks.datasets import Column
from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import FEEDS, LINE_KEY
from labkit.supply_chain.feeds import SUPPLIER_MAP
from labkit.workspace import Workspace

ALL_FEEDS = (*FEEDS, SUPPLIER_MAP)
ORDER = "Order"
ACTION = "escalate-order"
WATCHLIST = "watchlist"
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
UNION = "drill/union"


class Escalation(NamedTuple):
    """Someone tries to escalate an order with this much exposure."""

    user: str
    exposure: float
    allowed: bool


TRIALS = (
    Escalation("intern", 250_000.0, allowed=False),
    Escalation("engineer", 250_000.0, allowed=False),
    Escalation("buyer", LEAST_EXPOSURE - 0.01, allowed=False),
    Escalation("buyer", float(LEAST_EXPOSURE), allowed=True),
    Escalation("senior buyer", 250_000.0, allowed=True),
)


def handout(scenario: Scenario) -> dict[str, pl.DataFrame]:
    return feeds.with_old_ids(scenario)


def order_risk(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.group_by("po_id", "region").agg(pl.col("exposure_usd").sum(), pl.col("risk_score").max())


def watchlist(lines: pl.DataFrame, region: str, min_score: int) -> pl.DataFrame:
    return lines.filter(pl.col("region") == region, pl.col("risk_score") >= min_score).select(*LINE_KEY, "risk_score")


def prepare(workspace: Workspace, scenario: Scenario) -> None:
    for name, groups in GROUPS.items():
        workspace.users.add(name, groups=groups)
