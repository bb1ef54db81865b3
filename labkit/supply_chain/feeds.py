"""The supply chain's feeds, drawn from a scenario.

Every value follows from the seed, the column and the row's number. So the data is the same on every machine,
and any batch can be made without those before it.
"""

from dataclasses import dataclass
from datetime import date

import polars as pl

from labkit.course.scenario import ROW, Scenario, among, file_name, label, numbered_rows, remembered
from labkit.workspace import Workspace

PROJECT = "Supply Chain"  # the one that course.toml names

ORDERS = "raw/orders"
SHIPMENTS = "raw/shipments"
SUPPLIERS = "raw/suppliers"
INVENTORY = "raw/inventory"
SUPPLIER_MAP = "ref/supplier_map"

ORDERS_AT_SCALE_ONE = 2000
BATCH_ORDERS = 40
LISTED_SUPPLIERS = 60
UNLISTED_SUPPLIERS = 4
OLD_IDS_A_GENERATION = 12
REGIONS = ("Americas", "APAC", "EMEA")
WAREHOUSES = ("Memphis", "Rotterdam", "Singapore")
COUNTRIES = ("Brazil", "China", "Germany", "India", "Mexico", "Poland", "Türkiye", "Vietnam")
TIERS = ("high", "medium", "low", "low", "medium")
NAME_STEMS = (
    "Alvermo",
    "Brantwick",
    "Corvessa",
    "Dunmarrow",
    "Elstrand",
    "Fenwold",
    "Grisola",
    "Halvane",
    "Istrelle",
    "Jorvath",
)
NAME_TRADES = ("Castings", "Circuits", "Fasteners", "Polymers", "Packaging", "Optics")
FIRST_ORDER = date(2027, 1, 4)


@dataclass(frozen=True)
class Delivery:
    orders: pl.DataFrame
    shipments: pl.DataFrame


def day_number(number: pl.Expr) -> pl.Expr:
    """The date that is `number` days after the first order."""
    return (number + (FIRST_ORDER - date(1970, 1, 1)).days).cast(pl.Int32).cast(pl.Date)


def order_count(scenario: Scenario) -> int:
    """How many orders there are before any batch has landed."""
    return ORDERS_AT_SCALE_ONE * scenario.scale


def _sku_count(scenario: Scenario) -> int:
    return 200 * scenario.scale


def _id(scenario: Scenario, prefix: str, number: pl.Expr) -> pl.Expr:
    # The middle part differs between seeds, so rows from another seed are easy to recognise.
    return label(f"{prefix}-{10_000 + scenario.number('ids', 90_000)}-", number, 4)


def _plans(scenario: Scenario, start: int, count: int) -> pl.LazyFrame:
    """What an order and its shipments have in common."""
    ordered = (
        pl.when(order_count(scenario) > ROW).then(scenario.draw("day", 56)).otherwise(56 + scenario.draw("day", 21))
    )
    return numbered_rows(start, count).with_columns(
        po_id=_id(scenario, "PO", ROW + 1),
        ordered_qty=(scenario.draw("quantity", 48) + 3) * 10,
        ordered=ordered,
        promised=ordered + 14 + scenario.draw("lead time", 15),
        # One order in ten has not shipped, and three are split.
        lines=scenario.draw("lines", 10).replace_strict({0: 0, 1: 2, 2: 2, 3: 3}, default=1),
    )


@remembered
def orders(
    scenario: Scenario, start: int = 0, count: int | None = None, *, generation: int | None = None
) -> pl.DataFrame:
    """`count` orders from row `start`; by default, the initial ones.

    With a `generation` of the supplier map, some orders use the old ids that it added.
    """
    supplier = label("S-", scenario.draw("supplier", LISTED_SUPPLIERS + UNLISTED_SUPPLIERS) + 101, 3)
    if generation is not None:
        old = label("V-", scenario.draw("old id", OLD_IDS_A_GENERATION) + generation * OLD_IDS_A_GENERATION + 1, 3)
        supplier = pl.when(scenario.draw("is old", 6) == 0).then(old).otherwise(supplier)
    sku = scenario.draw("sku", _sku_count(scenario))
    rows = _plans(scenario, start, order_count(scenario) if count is None else count).select(
        "po_id",
        supplier.alias("supplier_id"),
        label("SKU-", sku + 1, 4).alias("sku"),
        among(REGIONS, scenario.draw("region", len(REGIONS))).alias("region"),
        "ordered_qty",
        ((scenario.draw("price", 17_500, sku) + 450) / 100).round(2).alias("unit_price_usd"),
        day_number(pl.col("ordered")).alias("order_date"),
        day_number(pl.col("promised")).alias("promised_date"),
    )
    return rows.collect(engine="in-memory")


@remembered
def shipments(scenario: Scenario, start: int = 0, count: int | None = None) -> pl.DataFrame:
    """The shipments of `count` orders from row `start`; by default, of the initial ones."""
    return _shipments(
        scenario, _plans(scenario, start, order_count(scenario) if count is None else count).filter(pl.col("lines") > 0)
    )


def _shipments(scenario: Scenario, plans: pl.LazyFrame) -> pl.DataFrame:
    line = ROW * 3 + pl.col("part")
    po_id = pl.col("po_id")
    lines = pl.col("lines")
    mess = scenario.draw("mess", 25, line)
    cased = pl.when(mess.is_in([0, 1])).then(po_id.str.to_lowercase()).otherwise(po_id)
    padded = pl.when(mess.is_in([1, 2])).then(cased + " ").when(mess == 3).then(" " + cased).otherwise(cased)
    # About one in five is late, and one in seven arrives on the promised day itself.
    slip = scenario.draw("slip", 14, line).replace_strict(
        {0: 0, 1: 0, 2: 1, 3: 3, 4: 8}, default=-1 - scenario.draw("early", 5, line)
    )
    arrival = pl.col("promised") + slip
    rows = (
        plans.with_columns(part=pl.int_ranges(lines))
        .explode("part")
        .select(
            shipment_id=_id(scenario, "SH", line + 1),
            po_number=padded,
            shipped_qty=pl.col("ordered_qty") // lines
            - scenario.draw("short", 8, line).replace_strict({0: 5}, default=0),
            ship_date=day_number(arrival - 2 - scenario.draw("transit", 7, line)).cast(pl.String),
            arrival_date=day_number(arrival).cast(pl.String),
        )
    )
    return rows.collect(engine="in-memory")


@remembered
def suppliers(scenario: Scenario) -> pl.DataFrame:
    """The listed suppliers. Some orders go to others."""
    name = ROW * 7 + scenario.number("names", LISTED_SUPPLIERS)
    rows = numbered_rows(0, LISTED_SUPPLIERS).select(
        supplier_id=label("S-", ROW + 101, 3),
        supplier_name=among(NAME_STEMS, name) + " " + among(NAME_TRADES, name // len(NAME_STEMS)),
        country=among(COUNTRIES, scenario.draw("country", len(COUNTRIES))),
        risk_tier=among(TIERS, ROW + scenario.number("tiers", len(TIERS))),
    )
    return rows.collect(engine="in-memory")


@remembered
def inventory(scenario: Scenario) -> pl.DataFrame:
    """The stock of each SKU in each warehouse that holds it."""
    shelf = ROW * 3 + pl.col("place")
    stocked = numbered_rows(0, _sku_count(scenario)).filter((ROW + scenario.number("unstocked", 12)) % 12 > 0)
    shelves = stocked.with_columns(place=pl.int_ranges(scenario.draw("warehouses", 3) + 1)).explode("place")
    rows = shelves.select(
        sku=label("SKU-", ROW + 1, 4),
        warehouse=among(WAREHOUSES, pl.col("place") + ROW),
        units_on_hand=scenario.draw("stock 0", 900, shelf) + 5,
    )
    return rows.collect(engine="in-memory")


@remembered
def supplier_map(scenario: Scenario, generation: int = 0) -> pl.DataFrame:
    """Old supplier ids with their current ones. Each generation keeps the entries of the last and adds new ones."""
    entries = numbered_rows(0, OLD_IDS_A_GENERATION * (generation + 1)).select(
        old_supplier_id=label("V-", ROW + 1, 3),
        current_supplier_id=label("S-", scenario.draw("successor", LISTED_SUPPLIERS) + 101, 3),
    )
    return entries.collect(engine="in-memory")


def initial(scenario: Scenario) -> dict[str, pl.DataFrame]:
    """The four feeds before any batch has landed, by dataset."""
    return {ORDERS: orders(scenario), **_other_feeds(scenario)}


def with_old_ids(scenario: Scenario) -> dict[str, pl.DataFrame]:
    """The four feeds, in which some orders name a supplier by an old id, and the map that resolves those."""
    return {ORDERS: orders(scenario, generation=0), **_other_feeds(scenario), SUPPLIER_MAP: supplier_map(scenario)}


def _other_feeds(scenario: Scenario) -> dict[str, pl.DataFrame]:
    return {SHIPMENTS: shipments(scenario), SUPPLIERS: suppliers(scenario), INVENTORY: inventory(scenario)}


def batch(scenario: Scenario, number: int, *, generation: int | None = 0) -> Delivery:
    """New orders with their shipments. Batches count from 0."""
    start = order_count(scenario) + number * BATCH_ORDERS
    return Delivery(
        orders(scenario, start, BATCH_ORDERS, generation=generation), shipments(scenario, start, BATCH_ORDERS)
    )


@remembered
def stragglers(scenario: Scenario, number: int) -> pl.DataFrame:
    """Shipments, reported long after their dates, for ten of the first orders that had none."""
    unshipped = _plans(scenario, 0, ORDERS_AT_SCALE_ONE).filter(pl.col("lines") == 0)
    return _shipments(scenario, unshipped.slice(number * 10, 10).with_columns(lines=pl.lit(1, pl.Int64)))


def land_batch(workspace: Workspace, scenario: Scenario, number: int = 0) -> None:
    """The story in which a batch of orders and their shipments is appended to the feeds."""
    delivery = batch(scenario, number)
    workspace.write(ORDERS, delivery.orders, "APPEND")
    workspace.write(SHIPMENTS, delivery.shipments, "APPEND")
    print(f"{delivery.orders.height} orders and {delivery.shipments.height} shipments landed.")


def data_files(scenario: Scenario) -> dict[str, bytes]:
    """What the workbook's data/ folder holds, by file name."""
    tables = initial(scenario) | {SUPPLIER_MAP: supplier_map(scenario)}
    return {file_name(name): rows.write_csv().encode() for name, rows in tables.items()}
