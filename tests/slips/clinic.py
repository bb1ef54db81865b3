"""An invented clinic: for each doctor and month, the visits that were kept, the wait, and what is still owed."""

import random
from datetime import date, timedelta
from functools import cache

import polars as pl

from tests.slips.exercise import Exercise, Slip


@cache
def feeds():
    draw = random.Random(4)
    visits, payments = [], []
    for visit in range(1, 901):
        fee = draw.choice([40.0, 65.0, 120.0])
        visits.append(
            {
                "visit": visit,
                "doctor": f"D{draw.randrange(9)}",
                "patient": draw.randrange(150),
                "day": date(2025, 1, 1) + timedelta(days=draw.randrange(180)),
                "state": draw.choices(["seen", "Seen", "missed", "cancelled"], [70, 10, 10, 10])[0],
                "wait": draw.choices([draw.randrange(45), None], [9, 1])[0],
                "fee": fee,
            }
        )
        for _ in range(draw.choice([0, 1, 1, 2])):
            payments.append({"visit": visit, "amount": float(draw.randrange(5, int(fee) // 2))})
    doctors = [{"doctor": f"D{number}", "ward": draw.choice(["east", "west"])} for number in range(1, 11)]
    return {"visits": pl.DataFrame(visits), "payments": pl.DataFrame(payments), "doctors": pl.DataFrame(doctors)}


def in_polars(visits, payments, doctors):
    paid = payments.group_by("visit").agg(pl.col("amount").sum())
    table = visits.filter(pl.col("state").str.to_lowercase() == "seen")
    table = table.join(paid, on="visit", how="left")
    months = table.group_by("doctor", month=pl.col("day").dt.month()).agg(
        visits=pl.len(),
        mean_wait=pl.col("wait").mean(),
        long_waits=(pl.col("wait") > 30).sum(),
        owed=(pl.col("fee") - pl.col("amount").fill_null(0)).sum(),
    )
    return months.join(doctors, on="doctor", how="left")


def in_pandas(visits, payments, doctors):
    paid = payments.groupby("visit", as_index=False)["amount"].sum()
    table = visits[visits["state"].str.lower() == "seen"]
    table = table.merge(paid, on="visit", how="left")
    table["month"] = table["day"].dt.month
    table["long"] = table["wait"] > 30
    table["owed"] = table["fee"] - table["amount"].fillna(0)
    months = table.groupby(["doctor", "month"], as_index=False).agg(
        visits=("visit", "size"),
        mean_wait=("wait", "mean"),
        long_waits=("long", "sum"),
        owed=("owed", "sum"),
    )
    return months.merge(doctors, on="doctor", how="left")


INNER_TO_DOCTORS = Slip("inner join to doctors", {'"doctor", how="left"': '"doctor"'})
INNER_TO_PAYMENTS = Slip("inner join to payments", {'"visit", how="left"': '"visit"'})
THIRTY_IS_LONG = Slip("a wait of just 30 is long", {"> 30": ">= 30"})
MEDIAN = Slip("median wait for the mean", {'"mean"': '"median"'})

MONTHS = Exercise(
    name="months",
    feeds=feeds,
    key=["doctor", "month"],
    money=["owed"],
    solutions={"polars": in_polars, "pandas": in_pandas},
    slips={
        "polars": [
            INNER_TO_PAYMENTS,
            THIRTY_IS_LONG,
            Slip("payments not summed before the join", {"join(paid,": "join(payments,"}),
            Slip("states not lower-cased", {".str.to_lowercase()": ""}),
            Slip("missed visits counted", {'== "seen"': '!= "cancelled"'}),
            Slip("unknown waits averaged as 0", {'"wait").mean()': '"wait").fill_null(0).mean()'}),
            Slip("unpaid visits drop out of the sum", {".fill_null(0)": ""}),
            Slip("patients counted for visits", {"pl.len()": 'pl.col("patient").n_unique()'}),
            Slip("payments added to the fee", {'"fee") - ': '"fee") + '}),
            Slip("largest payment for their sum", {'"amount").sum()': '"amount").max()'}),
            INNER_TO_DOCTORS + THIRTY_IS_LONG,
        ],
        "pandas": [
            INNER_TO_DOCTORS,
            MEDIAN,
            Slip("right join to doctors", {'"doctor", how="left"': '"doctor", how="right"'}),
            Slip("count skips visits with no wait", {'("visit", "size")': '("wait", "count")'}),
            Slip("dropna drops visits with no wait", {"table.merge(paid": "table.dropna().merge(paid"}),
            Slip(
                "one payment kept for each visit",
                {'groupby("visit", as_index=False)["amount"].sum()': 'drop_duplicates("visit")'},
            ),
            Slip("the wrong threshold", {"> 30": "> 20"}),
            Slip("share of long waits for their count", {'("long", "sum")': '("long", "mean")'}),
            INNER_TO_PAYMENTS + MEDIAN,
        ],
    },
)
