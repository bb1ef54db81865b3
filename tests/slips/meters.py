"""Invented electricity meters: what was used between readings, which come from two feeds, and what it cost."""

import random
from datetime import date, timedelta
from functools import cache

import pandas as pd
import polars as pl

from tests.slips.exercise import Exercise, Slip


@cache
def feeds():
    draw = random.Random(3)
    readings = {"automatic": [], "manual": []}
    meters = []
    for number in range(40):
        meter = f"M{number:03}"
        meters.append({"meter": meter, "tariff": draw.choice(["home", "home", "night", "trade"])})
        dial = draw.randrange(1_000_000)
        for week in range(12):
            dial += draw.randrange(20_000, 90_000)
            row = {"meter": meter, "read_on": date(2025, 1, 6) + timedelta(weeks=week), "watt_hours": dial}
            readings[draw.choices(list(readings), [85, 15])[0]].append(row)
    return {
        **{name: pl.DataFrame(rows) for name, rows in readings.items()},
        "meters": pl.DataFrame(meters),
        "tariffs": pl.DataFrame({"tariff": ["home", "night", "trade"], "rate": [0.28, 0.15, 0.22]}),
    }


def in_polars(automatic, manual, meters, tariffs):
    table = pl.concat([automatic, manual]).sort("meter", "read_on")
    table = table.with_columns(kwh=pl.col("watt_hours").diff().over("meter") / 1000)
    table = table.join(meters, on="meter", how="left").join(tariffs, on="tariff", how="left")
    table = table.with_columns(cost=pl.col("kwh") * pl.col("rate"))
    return table.select("meter", "read_on", "tariff", "kwh", "cost")


def in_pandas(automatic, manual, meters, tariffs):
    table = pd.concat([automatic, manual], ignore_index=True).sort_values(["meter", "read_on"])
    table["kwh"] = table.groupby("meter")["watt_hours"].diff() / 1000
    table = table.merge(meters, on="meter", how="left").merge(tariffs, on="tariff", how="left")
    table["cost"] = table["kwh"] * table["rate"]
    return table[["meter", "read_on", "tariff", "kwh", "cost"]]


WATT_HOURS = Slip("watt-hours not made kilowatt-hours", {" / 1000": ""})

USAGE = Exercise(
    name="usage",
    feeds=feeds,
    key=["meter", "read_on"],
    money=["cost"],
    solutions={"polars": in_polars, "pandas": in_pandas},
    slips={
        "polars": [
            WATT_HOURS,
            Slip("diff runs across meters", {'.over("meter")': ""}),
            Slip("not sorted before diff", {'.sort("meter", "read_on")': ""}),
            Slip("manual readings left out", {"[automatic, manual]": "[automatic]"}),
            Slip("floor division", {" / 1000": " // 1000"}),
            Slip("first readings dropped for their nulls", {"return table": "return table.drop_nulls()"}),
        ],
        "pandas": [
            Slip("diff runs across meters", {'.groupby("meter")': ""}),
            Slip("manual readings stacked twice", {"[automatic, manual]": "[automatic, manual, manual]"}),
            Slip("first readings filled with 0", {".diff()": ".diff().fillna(0)"}),
            Slip(
                "cost rounded to whole numbers",
                {'table["kwh"] * table["rate"]': '(table["kwh"] * table["rate"]).round()'},
            ),
        ],
    },
)
