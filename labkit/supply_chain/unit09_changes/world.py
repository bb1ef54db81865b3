"""Unit 9's feeds, in which shipments and tiers change; what is delivered later; and the course's own answers."""

import re
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from labkit.course.scenario import ROW, Scenario, among, remembered
from labkit.supply_chain import feeds
from labkit.supply_chain.backbone import Feeds, risk_score, shipment_lines
from labkit.supply_chain.feeds import ORDERS, SHIPMENTS, SUPPLIERS
from labkit.workspace import Workspace

LOG = "raw/shipment_log"
TIER_CHANGES = "raw/tier_changes"
EXPOSURE = "exposure_by_supplier"
KEY = "shipment_id"
LOG_COLUMNS = (KEY, "sequence", "change", "po_number", "shipped_qty", "ship_date", "arrival_date")
IS_LIVE = pl.col("change") != "cancelled"

# A life lists one shipment's records by sequence number, in the order in which they arrive. An x marks a cancellation,
# and a ? a record with no order number. Each | starts a later delivery; what comes before the first is handed out.
PAST_LIVES = ("1 2", "1 2", "2 1", "1 3 2", "1 2 1", "1 1", "1 2 2", "1 2x", "1 3x 2", "2x 1", "1?", "1? 2", "2 1?")
EVENTS = {
    "A correction": ("1 | 2", "1 2 | 3", "| 1"),
    "A cancellation": ("1 | 2x", "1 2 | 3x", "| 1 2x"),
    "An old record after a newer one": ("2 | | 1", "| 2 | 1", "1 | | 3 2"),
    "An old record after the cancellation": ("2x | | 1", "1 | 3x | 2"),
    "A re-send": ("1 | | 1", "1 2 | | 2", "1 2x | | 2x", "| | 1 1"),
    "Records with no order number": ("1? | | | 1?", "1? | | | 2?", "1? | | | 2", "| | | 1?"),
}
DELIVERIES = 3
CYCLE = 100  # of so many shipments, one has each life above, and the rest have one record
DAYS_DELAYED = {1: 0, 2: 9, 3: 6}  # by sequence number; either correction makes a shipment late


def _lives() -> pl.DataFrame:
    """A row for each record of each life in the cycle."""
    lives: list[tuple[str | None, str]] = [(None, life) for life in PAST_LIVES]
    lives += [(event, life) for event, own in EVENTS.items() for life in own]
    lives += [(None, "1")] * (CYCLE - len(lives))
    rows = [
        (slot, event, delivery, place, int(sequence), mark)
        for slot, (event, life) in enumerate(lives)
        for delivery, records in enumerate(life.split("|"))
        for place, (sequence, mark) in enumerate(re.findall(r"(\d)([x?]?)", records))
    ]
    return pl.DataFrame(rows, ["slot", "event", "delivery", "place", "sequence", "mark"], orient="row")


def _later(column: str, days: pl.Expr) -> pl.Expr:
    return (pl.col(column).str.to_date() + pl.duration(days=days)).cast(pl.String)


@lru_cache(1)  # at any scale, since one check takes many parts of it
def _records(scenario: Scenario) -> pl.DataFrame:
    """Every record in the order of arrival, with its delivery and the event that it belongs to."""
    sequence = pl.col("sequence")
    mark = pl.col("mark")
    change = pl.when(sequence == 1).then(pl.lit("new")).otherwise(pl.lit("corrected"))
    shipments = feeds.shipments(scenario).lazy().with_row_index("row")
    records = (
        shipments.with_columns(slot=(ROW.cast(pl.Int64) * 37 + scenario.number("lives", CYCLE)) % CYCLE)
        .join(_lives().lazy(), on="slot")
        .with_columns(
            change=pl.when(mark == "x").then(pl.lit("cancelled")).otherwise(change),
            po_number=pl.when(mark != "?").then("po_number"),
            shipped_qty=pl.col("shipped_qty") - (sequence - 1),
            arrival_date=_later("arrival_date", sequence.replace_strict(DAYS_DELAYED)),
        )
        .sort(_later("ship_date", 2 * pl.col("place")), "row")
    )
    return records.select(*LOG_COLUMNS, "event", "delivery").collect(engine="in-memory")


@remembered
def delivery(scenario: Scenario, number: int) -> pl.DataFrame:
    """The records of one delivery. Number 0 is the log as it is handed out."""
    return _records(scenario).filter(delivery=number).select(LOG_COLUMNS)


def log_after(scenario: Scenario, deliveries: int) -> pl.DataFrame:
    return pl.concat(delivery(scenario, number) for number in range(deliveries + 1))


def shipments_of_other_events(scenario: Scenario, event: str) -> pl.DataFrame:
    return _records(scenario).filter(pl.col("event") != event).select(KEY)


def last_delivery(event: str) -> int:
    return max(life.count("|") for life in EVENTS[event])


def _tier_changes(scenario: Scenario, suppliers: pl.DataFrame) -> pl.DataFrame:
    """Each supplier's first tier and up to three changes, which end at today's. They come in no order, some twice."""
    number = pl.col("number")
    change = ROW * 4 + number
    tiers = ("low", "medium", "high")
    today = pl.col("risk_tier").replace_strict(tiers, range(len(tiers)), return_dtype=pl.Int64)
    is_like_today = (pl.col("changes") - number) % 2 == 0
    day = pl.when(number == 0).then(-95).otherwise(number * 20 - 2 + scenario.draw("tier day", 18, change))
    changes = (
        suppliers.with_row_index("row")
        .with_columns(changes=(ROW + scenario.number("tier changes", 4)) % 4)
        .with_columns(number=pl.int_ranges(pl.col("changes") + 1))
        .explode("number")
        .sort(scenario.draw("tier order", 2**30, change), change)
        .select(
            "supplier_id",
            risk_tier=pl.when(is_like_today).then("risk_tier").otherwise(among(tiers, today + 1 + ROW % 2)),
            valid_from=feeds.day_number(day),
        )
    )
    return pl.concat([changes, changes.gather_every(15)])


@lru_cache(1)
def lookups(scenario: Scenario) -> Feeds:
    tables = feeds.with_old_ids(scenario)
    del tables[SHIPMENTS]
    draft = feeds.orders(scenario, feeds.order_count(scenario), 1).with_columns(po_id=pl.lit(None, pl.String))
    return tables | {ORDERS: pl.concat([tables[ORDERS], draft])}


@remembered
def handout(scenario: Scenario) -> dict[str, pl.DataFrame]:
    tables = lookups(scenario)
    return {LOG: delivery(scenario, 0), **tables, TIER_CHANGES: _tier_changes(scenario, tables[SUPPLIERS])}


def deliver_changes(workspace: Workspace, scenario: Scenario) -> None:
    records = delivery(scenario, 1)
    workspace.write(LOG, records, "APPEND")
    counts = records["change"].value_counts().sort("change")
    print(f"{records.height:,} records landed: {', '.join(f'{n:,} {change}' for change, n in counts.rows())}.")


def latest(*records: pl.DataFrame) -> pl.DataFrame:
    """Each shipment's record with the highest sequence number, though it be a cancellation."""
    return pl.concat(records).sort("sequence").unique(KEY, keep="last")


def current(*records: pl.DataFrame) -> pl.DataFrame:
    return latest(*records).filter(IS_LIVE)


def without(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return rows.join(others, on=KEY, how="anti")


def backbone_of(scenario: Scenario, shipments: pl.DataFrame) -> pl.DataFrame:
    """One row for each of these shipments, with the contract's columns and all that they were made from."""
    unnumbered = shipments.filter(pl.col("po_number").is_null()).with_columns(
        pl.col("arrival_date").str.to_date(),
        risk_tier=pl.lit(None, pl.String),
        units_on_hand=0,
        late_flag=False,
        exposure_usd=0.0,
    )
    numbered = shipment_lines({**lookups(scenario), SHIPMENTS: shipments})
    lines = pl.concat([numbered, unnumbered.with_columns(risk_score=risk_score())], how="diagonal_relaxed")
    return lines.with_columns(pl.col("ship_date").str.to_date())


@remembered
def shipments_after(scenario: Scenario, deliveries: int) -> pl.DataFrame:
    return current(log_after(scenario, deliveries))


@remembered
def backbone_after(scenario: Scenario, deliveries: int) -> pl.DataFrame:
    return backbone_of(scenario, shipments_after(scenario, deliveries))


def backbone_with_the_draft(scenario: Scenario) -> pl.DataFrame:
    """The first backbone, had the shipments with no order number been joined to the order that has none."""
    tables = lookups(scenario)
    orders = tables[ORDERS].with_columns(pl.col("po_id").fill_null("DRAFT"))
    shipments = shipments_after(scenario, 0).with_columns(pl.col("po_number").fill_null("DRAFT"))
    lines = shipment_lines({**tables, ORDERS: orders, SHIPMENTS: shipments})
    return lines.with_columns(pl.col("po_id").replace("DRAFT", None))


def exposure_of(backbone: pl.DataFrame) -> pl.DataFrame:
    late = backbone.filter("late_flag")
    return late.group_by("supplier_id").agg(pl.col("exposure_usd").sum(), late_shipments=pl.len())


def periods_of(tier_changes: pl.DataFrame) -> pl.DataFrame:
    changes = tier_changes.unique().sort("supplier_id", "valid_from")
    return changes.with_columns(valid_to=pl.col("valid_from").shift(-1).over("supplier_id"))


def scored_on(day: str, lines: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """The lines, each scored with the tier that held on the date in its column `day`."""
    dated = lines.drop("risk_tier").sort(day)
    joined = dated.join_asof(periods, left_on=day, right_on="valid_from", by="supplier_id", check_sortedness=False)
    return joined.with_columns(risk_score=risk_score())


LOWERED = "A correction lowers a total"
EMPTIED = "A supplier's last late shipments go"


@dataclass(frozen=True)
class GoodNews:
    """A delivery that takes exposure away."""

    records: pl.DataFrame
    suppliers: dict[str, list[str]]  # whose totals each event changes


@remembered
def good_news(scenario: Scenario) -> GoodNews:
    """One supplier's late shipment is halved and another's is on time. Two more lose all theirs, each in one way."""
    late = backbone_after(scenario, 0).filter("late_flag").sort(KEY)
    groups = late.filter(pl.len().over("supplier_id") > 1).partition_by("supplier_id")
    halved, one_on_time, all_on_time, cancelled = (
        group.with_columns(sequence=pl.col("sequence") + 1, change=pl.lit("corrected")) for group in groups[:4]
    )
    on_time = [pl.min_horizontal(day, "promised_date").alias(day) for day in ("ship_date", "arrival_date")]
    events = {
        LOWERED: [halved.head(1).with_columns(pl.col("shipped_qty") // 2), one_on_time.head(1).with_columns(on_time)],
        EMPTIED: [all_on_time.with_columns(on_time), cancelled.with_columns(change=pl.lit("cancelled"))],
    }
    records = pl.concat(rows.select(LOG_COLUMNS) for own in events.values() for rows in own)
    return GoodNews(
        records=records.cast({pl.Date: pl.String}),
        suppliers={event: [rows["supplier_id"][0] for rows in own] for event, own in events.items()},
    )
