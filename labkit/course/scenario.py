"""The feeds, generated from a seed.

Every value is a hash of the seed, the column and the row's number. So the data is the same on every machine,
and any batch can be made without those before it.
"""

import hashlib
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.workspace import Workspace

ORDERS, SHIPMENTS, SUPPLIERS, INVENTORY = "raw/orders", "raw/shipments", "raw/suppliers", "raw/inventory"
SUPPLIER_MAP = "ref/supplier_map"

DEFAULT_SEED = 1
ORDERS_AT_SCALE_ONE = 2000
BATCH_ORDERS = 40
LISTED_SUPPLIERS, UNLISTED_SUPPLIERS = 60, 4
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

ROW = pl.col("row")


def numbered_rows(start: int, count: int) -> pl.LazyFrame:
    return pl.LazyFrame().select(row=pl.int_range(start, start + count, dtype=pl.Int64))


def among(options: tuple[str, ...], index: pl.Expr) -> pl.Expr:
    return (index % len(options)).replace_strict(dict(enumerate(options)), return_dtype=pl.String)


def label(prefix: str, number: pl.Expr, digits: int) -> pl.Expr:
    return prefix + number.cast(pl.String).str.zfill(digits)


def day_number(number: pl.Expr) -> pl.Expr:
    return (number + (FIRST_ORDER - date(1970, 1, 1)).days).cast(pl.Int32).cast(pl.Date)


def file_name(dataset: str) -> str:
    return f"{PurePosixPath(dataset).name}.csv"


def as_bytes(content: pl.DataFrame | bytes) -> bytes:
    """A file's content. A frame is written as CSV."""
    return content if isinstance(content, bytes) else content.write_csv().encode()


@dataclass(frozen=True)
class Delivery:
    orders: pl.DataFrame
    shipments: pl.DataFrame


@dataclass(frozen=True)
class Scenario:
    seed: int = DEFAULT_SEED
    scale: int = 1

    @classmethod
    def of(cls, attempt: Attempt) -> "Scenario":
        """The scenario that an attempt was handed."""
        return cls(attempt.seed, attempt.scale)

    def number(self, purpose: str, below: int) -> int:
        """One number that follows from the seed."""
        return int.from_bytes(hashlib.sha256(f"{self.seed}/{purpose}".encode()).digest()[:8]) % below

    def draw(self, purpose: str, below: int, row: pl.Expr = ROW) -> pl.Expr:
        """One number for each row. The arithmetic wraps at 64 bits; polars' own hash may change between versions."""
        mixed = row.cast(pl.UInt64) + pl.lit(self.number(purpose, 2**63), pl.UInt64)
        mixed = mixed * pl.lit(0x9E3779B97F4A7C15, pl.UInt64)
        mixed = mixed.xor(mixed // 2**31) * pl.lit(0xBF58476D1CE4E5B9, pl.UInt64)
        return (mixed // 2**32 % below).cast(pl.Int64)

    @property
    def order_count(self) -> int:
        return ORDERS_AT_SCALE_ONE * self.scale

    @property
    def _sku_count(self) -> int:
        return 200 * self.scale

    def _id(self, prefix: str, number: pl.Expr) -> pl.Expr:
        # The middle part differs between seeds, so rows from another seed are easy to recognise.
        return label(f"{prefix}-{10_000 + self.number('ids', 90_000)}-", number, 4)

    def _plans(self, start: int, count: int) -> pl.LazyFrame:
        """What an order and its shipments have in common."""
        ordered = pl.when(self.order_count > ROW).then(self.draw("day", 56)).otherwise(56 + self.draw("day", 21))
        return numbered_rows(start, count).with_columns(
            po_id=self._id("PO", ROW + 1),
            ordered_qty=(self.draw("quantity", 48) + 3) * 10,
            ordered=ordered,
            promised=ordered + 14 + self.draw("lead time", 15),
            # One order in ten has not shipped, and three are split.
            lines=self.draw("lines", 10).replace_strict({0: 0, 1: 2, 2: 2, 3: 3}, default=1),
        )

    def orders(self, start: int = 0, count: int | None = None, *, generation: int | None = None) -> pl.DataFrame:
        """With a `generation` of the supplier map, some orders use the old ids that it added."""
        supplier = label("S-", self.draw("supplier", LISTED_SUPPLIERS + UNLISTED_SUPPLIERS) + 101, 3)
        if generation is not None:
            old = label("V-", self.draw("old id", OLD_IDS_A_GENERATION) + generation * OLD_IDS_A_GENERATION + 1, 3)
            supplier = pl.when(self.draw("is old", 6) == 0).then(old).otherwise(supplier)
        sku = self.draw("sku", self._sku_count)
        orders = self._plans(start, self.order_count if count is None else count).select(
            "po_id",
            supplier.alias("supplier_id"),
            label("SKU-", sku + 1, 4).alias("sku"),
            among(REGIONS, self.draw("region", len(REGIONS))).alias("region"),
            "ordered_qty",
            ((self.draw("price", 17_500, sku) + 450) / 100).round(2).alias("unit_price_usd"),
            day_number(pl.col("ordered")).alias("order_date"),
            day_number(pl.col("promised")).alias("promised_date"),
        )
        return orders.collect()

    def shipments(self, start: int = 0, count: int | None = None) -> pl.DataFrame:
        """Those of the orders with these row numbers."""
        return self._shipments(
            self._plans(start, self.order_count if count is None else count).filter(pl.col("lines") > 0)
        )

    def _shipments(self, plans: pl.LazyFrame) -> pl.DataFrame:
        line, po_id, lines, quantity = ROW * 3 + pl.col("part"), pl.col("po_id"), pl.col("lines"), pl.col("ordered_qty")
        mess = self.draw("mess", 25, line)
        cased = pl.when(mess.is_in([0, 1])).then(po_id.str.to_lowercase()).otherwise(po_id)
        padded = pl.when(mess.is_in([1, 2])).then(cased + " ").when(mess == 3).then(" " + cased).otherwise(cased)
        # About one in five is late, and one in seven arrives on the promised day itself.
        slip = self.draw("slip", 14, line).replace_strict(
            {0: 0, 1: 0, 2: 1, 3: 3, 4: 8}, default=-1 - self.draw("early", 5, line)
        )
        arrival = pl.col("promised") + slip
        shipments = (
            plans.with_columns(part=pl.int_ranges(lines))
            .explode("part")
            .select(
                shipment_id=self._id("SH", line + 1),
                po_number=padded,
                shipped_qty=quantity // lines - self.draw("short", 8, line).replace_strict({0: 5}, default=0),
                ship_date=day_number(arrival - 2 - self.draw("transit", 7, line)).cast(pl.String),
                arrival_date=day_number(arrival).cast(pl.String),
            )
        )
        return shipments.collect()

    def suppliers(self) -> pl.DataFrame:
        name = ROW * 7 + self.number("names", LISTED_SUPPLIERS)
        suppliers = numbered_rows(0, LISTED_SUPPLIERS).select(
            supplier_id=label("S-", ROW + 101, 3),
            supplier_name=among(NAME_STEMS, name) + " " + among(NAME_TRADES, name // len(NAME_STEMS)),
            country=among(COUNTRIES, self.draw("country", len(COUNTRIES))),
            risk_tier=among(TIERS, ROW + self.number("tiers", len(TIERS))),
        )
        return suppliers.collect()

    def inventory(self, count: int = 0) -> pl.DataFrame:
        """Each `count` is another stocktake of the same shelves."""
        shelf = ROW * 3 + pl.col("place")
        stocked = numbered_rows(0, self._sku_count).filter((ROW + self.number("unstocked", 12)) % 12 > 0)
        shelves = stocked.with_columns(place=pl.int_ranges(self.draw("warehouses", 3) + 1)).explode("place")
        inventory = shelves.select(
            sku=label("SKU-", ROW + 1, 4),
            warehouse=among(WAREHOUSES, pl.col("place") + ROW),
            units_on_hand=self.draw(f"stock {count}", 900, shelf) + 5,
        )
        return inventory.collect()

    def supplier_map(self, generation: int = 0) -> pl.DataFrame:
        """Each generation keeps the entries of the last and adds ids not seen before."""
        entries = numbered_rows(0, OLD_IDS_A_GENERATION * (generation + 1)).select(
            old_supplier_id=label("V-", ROW + 1, 3),
            current_supplier_id=label("S-", self.draw("successor", LISTED_SUPPLIERS) + 101, 3),
        )
        return entries.collect()

    def feeds(self) -> dict[str, pl.DataFrame]:
        return {ORDERS: self.orders(), **self._other_feeds()}

    def feeds_with_old_ids(self) -> dict[str, pl.DataFrame]:
        return {ORDERS: self.orders(generation=0), **self._other_feeds(), SUPPLIER_MAP: self.supplier_map()}

    def _other_feeds(self) -> dict[str, pl.DataFrame]:
        return {SHIPMENTS: self.shipments(), SUPPLIERS: self.suppliers(), INVENTORY: self.inventory()}

    def batch(self, number: int, *, generation: int | None = 0) -> Delivery:
        """New orders with their shipments. Batches count from 0."""
        start = self.order_count + number * BATCH_ORDERS
        return Delivery(self.orders(start, BATCH_ORDERS, generation=generation), self.shipments(start, BATCH_ORDERS))

    def stragglers(self, number: int) -> pl.DataFrame:
        """Shipments, reported long after their dates, for ten of the first orders that had none."""
        unshipped = self._plans(0, ORDERS_AT_SCALE_ONE).filter(pl.col("lines") == 0)
        return self._shipments(unshipped.slice(number * 10, 10).with_columns(lines=pl.lit(1, pl.Int64)))


def land_batch(workspace: Workspace, scenario: Scenario, number: int = 0) -> None:
    batch = scenario.batch(number)
    workspace.write(ORDERS, batch.orders, "APPEND")
    workspace.write(SHIPMENTS, batch.shipments, "APPEND")
    print(f"{batch.orders.height} orders and {batch.shipments.height} shipments landed.")
