"""Whether the backbone has the rows that its declared grain promises, and which join is at fault if not."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from labkit.checks.grain import TIMES, grain_holds, repeated_keys
from labkit.checks.rows import absent_from
from labkit.checks.verdict import Verdict, dollars, failed, passed, plural
from labkit.supply_chain.backbone import LINE_KEY, Feeds, order_facts, shipment_lines

ROWS_REPEATED = "rows repeated"
PADDED = pl.col("po_number") != pl.col("po_number").str.strip_chars()
MISCASED = pl.col("po_number") != pl.col("po_number").str.to_uppercase()
UNCLEAN = "Some values of po_number have stray spaces or lower case, and match no po_id. Clean both before the join."
# Ways to lose rows: the rows that each would lose, a name for it, and its cause.
LOSSES = (
    (
        pl.col("risk_tier").is_null(),
        "inner join to suppliers",
        "An inner join to raw/suppliers drops orders whose supplier is not listed. Join with how='left'.",
    ),
    (
        pl.col("warehouses") == 0,
        "inner join to inventory",
        "An inner join to the stock drops SKUs that no warehouse holds, the ones most at risk. Join with how='left'.",
    ),
    (PADDED | MISCASED, "keys not cleaned", UNCLEAN),
    (PADDED, "keys not cleaned", UNCLEAN),
    (MISCASED, "keys not cleaned", UNCLEAN),
)


@dataclass(frozen=True)
class Backbone:
    """A learner's table beside the feeds that it was made from."""

    table: pl.DataFrame
    feeds: Feeds
    by_order: bool  # one row for each order, rather than for each shipment line

    @property
    def key(self) -> list[str]:
        return ["po_id"] if self.by_order else LINE_KEY

    @property
    def noun(self) -> str:
        return "order" if self.by_order else "shipment"

    @cached_property
    def lines(self) -> pl.DataFrame:
        return shipment_lines(self.feeds)

    @cached_property
    def unshipped_orders(self) -> pl.DataFrame:
        return order_facts(self.feeds).join(self.lines.lazy(), on="po_id", how="anti").collect()

    @cached_property
    def shipped_rows(self) -> pl.DataFrame:
        return self.table.filter(pl.col("shipment_id").is_not_null())

    @cached_property
    def lost_lines(self) -> pl.DataFrame:
        return absent_from(self.shipped_rows, self.lines, self.key)


def lacks_rows(backbone: Backbone) -> bool:
    """Whether the fault that `check_grain` reports is that shipped rows are missing."""
    return not (backbone.table.is_empty() or _multiplied(backbone) or backbone.lost_lines.is_empty())


def check_grain(backbone: Backbone) -> Verdict:
    """Passes if no row was repeated, dropped or invented."""
    if backbone.table.is_empty():
        return failed("The table has no rows.", "A filter removed them all, or an inner join matched none.")
    kept = f"{plural(backbone.table.height, 'row')}, one for each {backbone.noun}"
    fault = _multiplied(backbone) or _dropped(backbone) or _invented(backbone) or _unshipped(backbone)
    if backbone.shipped_rows.height < backbone.table.height and not backbone.by_order:
        kept += " and one for each order that has not shipped"
    return fault or passed(f"{kept}. Nothing was repeated, dropped or invented.")


def _multiplied(backbone: Backbone) -> Verdict | None:
    table = backbone.table.filter(pl.col("po_id").is_not_null())
    lines = backbone.lines
    if repeated_keys(table, backbone.key).is_empty():
        return None
    repeats = repeated_keys(table, LINE_KEY)
    if repeats.is_empty():
        return replace(
            grain_holds(table, ["po_id"], "order"),
            cause="You declared one row per order, but kept one per shipment, and some orders ship in parts. Declare "
            "the key (po_id, shipment_id), or roll the shipments up to their order before the join.",
            mistake="declared po_id but kept shipment lines",
        )
    shipped = repeats.join(lines.select(*LINE_KEY, "sku", "warehouses"), on=LINE_KEY).sort(LINE_KEY)
    if shipped.is_empty() or (shipped[TIMES] != shipped["warehouses"]).any():
        cause = "A join met several rows for one key, or rows were added twice. Compare heights after each step."
        return failed(
            f"The table repeats {plural(repeats.height, backbone.noun)}.", cause, repeats, mistake=ROWS_REPEATED
        )
    exposure = pl.col("exposure_usd").cast(pl.Float64).sum()
    overstated = table.select(exposure).item() - table.unique(LINE_KEY).select(exposure).item()
    return failed(
        f"Each of {plural(shipped.height, backbone.noun)} appears once per warehouse; "
        f"exposure is overstated by {dollars(overstated)}.",
        "The join to raw/inventory is at fault: it has a row for each SKU and warehouse. Sum it by SKU first.",
        shipped,
        mistake="inventory joined without aggregating",
    )


def _dropped(backbone: Backbone) -> Verdict | None:
    key = backbone.key
    lines = backbone.lines
    lost = backbone.lost_lines
    if lost.is_empty():
        return None
    seen = f"The table lacks {plural(lost.n_unique(key), backbone.noun)}"
    exposure = float(lost["exposure_usd"].sum())
    seen += f", and with them {dollars(exposure)} of exposure." if exposure else "."
    rows = lost.select(*LINE_KEY, "po_number", "supplier_id", "sku")
    if (
        not backbone.by_order
        and backbone.table["po_id"].is_unique().all()
        and absent_from(backbone.shipped_rows, lines, ["po_id"]).is_empty()
    ):
        cause = "You declared one row per shipment line, but kept one per order. Keep the lines, or declare po_id."
        return failed(seen, cause, rows, mistake="declared shipment lines but kept orders")
    # A way to lose rows is to blame only if every row that it would lose is gone.
    blamed: dict[str, str] = {}
    for would_lose, mistake, cause in LOSSES:
        doomed = would_lose.all().over(key)
        if 0 < lines.filter(doomed).height == lost.filter(doomed).height:
            blamed[mistake] = cause
    cause = (
        " ".join(blamed.values()) or "A filter, an inner join or unique() removed them. Compare heights step by step."
    )
    return failed(seen, cause, rows, mistake=next(iter(blamed), "rows dropped"))


def _invented(backbone: Backbone) -> Verdict | None:
    invented = absent_from(backbone.lines, backbone.shipped_rows, LINE_KEY)
    if invented.is_empty():
        return None
    seen = f"{plural(invented.height, 'row')} pair an order with a shipment that the feeds do not."
    if invented["po_id"].is_null().all():
        return failed(seen, UNCLEAN, invented.select(LINE_KEY), mistake="keys not cleaned")
    cause = "Check the keys of the join between shipments and orders, and that nothing else was added to the frame."
    return failed(seen, cause, invented.select(LINE_KEY), mistake="rows invented")


def _unshipped(backbone: Backbone) -> Verdict | None:
    """Orders that have not shipped are all kept, or all left out."""
    kept = backbone.table.filter(pl.col("shipment_id").is_null())
    if (strays := absent_from(backbone.unshipped_orders, kept, ["po_id"])).height:
        cause = "Only an order that has not shipped may lack one. A full or right join keeps rows that match nothing."
        return failed(
            f"{plural(strays.height, 'row')} should not have a null shipment_id.",
            cause,
            strays,
            mistake="rows invented",
        )
    if kept.height and (lost := absent_from(kept, backbone.unshipped_orders, ["po_id"])).height:
        seen = f"The table keeps some of the orders that have not shipped, but lacks {lost.height:,}."
        return failed(
            seen, "Keep them all, or none.", lost.select("po_id", "supplier_id", "sku"), mistake="rows dropped"
        )
    return None
