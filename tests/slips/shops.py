"""An invented chain of shops: each shop's takings by day. Some sales are sent twice, and some are voided."""

import random
from datetime import datetime, timedelta
from functools import cache

import polars as pl

from tests.slips.exercise import Exercise, Slip

OPENING = datetime.fromisoformat("2025-03-01 08:00")
REGIONS = {"quay": "north", "mill": "north", "park": "south", "dock": "south", "kiosk": None}


@cache
def feeds():
    draw = random.Random(2)
    sales = []
    for sale in range(1, 1501):
        row = {
            "sale_id": sale,
            "shop": draw.choice([*REGIONS, "popup"]),
            "sold_at": OPENING + timedelta(days=draw.randrange(14), minutes=draw.randrange(600)),
            "sku": f"P{draw.randrange(30):02}",
            "customer": draw.randrange(1, 60),
            "units": draw.randint(1, 6),
            "discount": draw.choice([None, None, 10, 25]),
            "voided": draw.random() < 0.06,
        }
        sales += [row] * draw.choices([1, 2], [95, 5])[0]
    prices = [
        {"sku": f"P{sku:02}", "price": draw.randrange(100, 3000) / 100, "current": current}
        for sku in range(30)
        for current in ([False, True] if sku % 4 == 0 else [True])
    ]
    return {
        "sales": pl.DataFrame(sales),
        "prices": pl.DataFrame(prices),
        "shops": pl.DataFrame({"shop": list(REGIONS), "region": list(REGIONS.values())}),
    }


def in_polars(sales, prices, shops):
    table = sales.unique("sale_id", keep="first", maintain_order=True)
    table = table.filter(~pl.col("voided"))
    table = table.join(prices.filter("current"), on="sku", how="left")
    table = table.with_columns(
        day=pl.col("sold_at").dt.date(),
        paid=pl.col("units") * pl.col("price") * (1 - pl.col("discount").fill_null(0) / 100),
    )
    days = table.group_by("shop", "day").agg(
        takings=pl.col("paid").sum(),
        units=pl.col("units").sum(),
        customers=pl.col("customer").n_unique(),
        largest=pl.col("paid").max(),
    )
    return days.join(shops, on="shop", how="left")


def in_pandas(sales, prices, shops):
    table = sales.drop_duplicates("sale_id")
    table = table[~table["voided"]]
    table = table.merge(prices[prices["current"]], on="sku", how="left")
    table = table.merge(shops, on="shop", how="left")
    table["day"] = table["sold_at"].dt.date
    table["paid"] = table["units"] * table["price"] * (1 - table["discount"].fillna(0) / 100)
    return table.groupby(["shop", "day", "region"], as_index=False, dropna=False).agg(
        takings=("paid", "sum"),
        units=("units", "sum"),
        customers=("customer", "nunique"),
        largest=("paid", "max"),
    )


RESENT = Slip("re-sent sales counted twice", {'.unique("sale_id", keep="first", maintain_order=True)': ""})
INNER_TO_SHOPS = Slip("inner join to shops", {'"shop", how="left"': '"shop"'})
VOIDED = Slip("voided sales counted", {'table[~table["voided"]]': "table"})
NULL_REGIONS = Slip("groupby drops a null region", {", dropna=False": ""})

TAKINGS = Exercise(
    name="takings",
    feeds=feeds,
    key=["shop", "day"],
    money=["takings", "largest"],
    solutions={"polars": in_polars, "pandas": in_pandas},
    slips={
        "polars": [
            RESENT,
            INNER_TO_SHOPS,
            Slip("old prices joined too", {'.filter("current")': ""}),
            Slip("sales with no discount drop out of the sum", {".fill_null(0)": ""}),
            Slip("only voided sales kept", {"~pl.col": "pl.col"}),
            Slip("price not multiplied by units", {'pl.col("units") * ': ""}),
            Slip("sales counted for units", {'pl.col("units").sum()': "pl.len()"}),
            Slip("min for max", {".max()": ".min()"}),
            Slip("unique on the customer", {'unique("sale_id"': 'unique("customer"'}),
            RESENT + INNER_TO_SHOPS,
        ],
        "pandas": [
            VOIDED,
            NULL_REGIONS,
            Slip("re-sent sales counted twice", {'.drop_duplicates("sale_id")': ""}),
            Slip("both copies of a re-sent sale dropped", {'("sale_id")': '("sale_id", keep=False)'}),
            Slip("percentage not divided by 100", {" / 100": ""}),
            Slip("discount left out", {' * (1 - table["discount"].fillna(0) / 100)': ""}),
            Slip("mean takings for the sum", {'("paid", "sum")': '("paid", "mean")'}),
            Slip("visits counted, not distinct customers", {'"nunique"': '"size"'}),
            VOIDED + NULL_REGIONS,
        ],
    },
)
