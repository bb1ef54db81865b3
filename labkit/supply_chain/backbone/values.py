"""Whether the backbone's values are right, and which slip explains those that are not."""

import polars as pl

from labkit.checks.rows import differs, side_by_side, wrong_column, wrong_values
from labkit.checks.verdict import Verdict, failed, passed, plural
from labkit.supply_chain.backbone import CONTRACT, MONEY
from labkit.supply_chain.backbone.grain import MISCASED, PADDED, UNCLEAN, Backbone
from labkit.supply_chain.feeds import INVENTORY

LATE = pl.col("late_flag")
PRICE = pl.col("unit_price_usd").cast(pl.Float64)
VALUES = [column for column in CONTRACT if column not in ("po_id", "shipment_id")]
# What a column would hold after a common slip, a name for the slip, and its cause.
SLIPS = (
    (
        (pl.col("arrival_date") >= pl.col("promised_date")).alias("late_flag"),
        ">= for late",
        "These arrived on the promised day, which is on time. Compare with > rather than >=.",
    ),
    (
        (pl.col("ship_date").cast(pl.String).str.head(10).str.to_date() > pl.col("promised_date")).alias("late_flag"),
        "ship date instead of arrival",
        "A shipment is late if it arrives after the promised date. Compare arrival_date, not ship_date.",
    ),
    (
        (LATE * pl.col("ordered_qty") * PRICE).alias("exposure_usd"),
        "ordered instead of shipped quantity",
        "These use ordered_qty, so each part of a split order counts the whole order. Use shipped_qty.",
    ),
    (
        (pl.col("shipped_qty") * PRICE).alias("exposure_usd"),
        "exposure when not late",
        "A shipment that is on time exposes nothing. Use pl.when(late).then(...).otherwise(0).",
    ),
    ((LATE & ~(PADDED | MISCASED)).alias("late_flag"), "keys not cleaned", UNCLEAN),
    ((pl.col("exposure_usd") * ~(PADDED | MISCASED)).alias("exposure_usd"), "keys not cleaned", UNCLEAN),
)
NULL_CAUSES = {
    "units_on_hand": "A left join leaves null where no warehouse holds the SKU. The contract says 0: use fill_null(0).",
    "late_flag": "With no arrival date the comparison is null. The contract says never null: use fill_null(False).",
    "exposure_usd": "The contract says 0 when a shipment is not late: end with .otherwise(0), or use fill_null(0).",
}


def _right_rows(backbone: Backbone, slip: pl.Expr | None = None) -> pl.DataFrame:
    lines = backbone.lines if slip is None else backbone.lines.with_columns(slip)
    if backbone.by_order:
        same = pl.col("supplier_id", "risk_tier", "units_on_hand", "sku").first()
        lines = lines.group_by("po_id").agg(same, LATE.any(), pl.col("exposure_usd").sum())
    unshipped = backbone.unshipped_orders.with_columns(late_flag=False, exposure_usd=0.0)
    return pl.concat([lines, unshipped], how="diagonal_relaxed").select(*backbone.key, *VALUES, "sku")


def check_values(backbone: Backbone) -> Verdict:
    """Passes if the contract's columns hold the right values. The grain must hold already."""
    found, right = side_by_side(backbone.table, _right_rows(backbone), backbone.key)
    wrong = {column: wrong_values(found, right, backbone.key, column, money=MONEY) for column in VALUES}
    faults = {column: rows for column, rows in wrong.items() if rows.height}
    if not faults:
        return passed(f"Every value is right, in {plural(found.height, 'row')}.")
    column, *others = faults
    mistake, cause = _explain(backbone, found, right, column)
    also = f" Wrong too: {', '.join(others)}." if others else ""
    seen = f"{column} is wrong in {faults[column].height:,} of {plural(found.height, 'row')}.{also}"
    return failed(seen, cause, faults[column], mistake=mistake)


def _explain(backbone: Backbone, found: pl.DataFrame, right: pl.DataFrame, column: str) -> tuple[str, str]:
    is_wrong = differs(found[column], right[column], is_money=column in MONEY)
    source = CONTRACT[column].source
    if found[column].n_unique() == 1:
        return (
            "constant column",
            f"It is the same in every row, so it is not computed from the feeds. It comes from {source}.",
        )
    if column in NULL_CAUSES and found[column].filter(is_wrong).is_null().all():
        return "nulls not filled", NULL_CAUSES[column]
    if column == "risk_tier" and right[column].filter(is_wrong).is_null().all():
        return (
            "unknown tier filled in",
            "These suppliers are not listed. The contract keeps their tier null: do not guess.",
        )
    if column == "units_on_hand":
        held = right.select("sku", found[column].cast(pl.Int64, strict=False)).filter(is_wrong).drop_nulls()
        shelves = backbone.feeds[INVENTORY].select("sku", pl.col(column).cast(pl.Int64))
        if held.height and held.join(shelves, on=["sku", column], how="anti").is_empty():
            return "unique() hid a fan-out", (
                "Each is one warehouse's count, not the total. Dropping the repeated rows with unique() hides the "
                "fan-out and keeps a warehouse at random. Sum the inventory for each SKU before the join."
            )
    for slip, mistake, cause in (slip for slip in SLIPS if slip[0].meta.output_name() == column):
        slipped = side_by_side(backbone.table, _right_rows(backbone, slip), backbone.key)[1]
        if not differs(found[column], slipped[column], is_money=column in MONEY).any():
            return mistake, cause
    cause = f"It comes from {source}."
    if backbone.by_order:
        cause += " At one row per order: late if any shipment is, and exposure summed."
    return wrong_column(column), cause
