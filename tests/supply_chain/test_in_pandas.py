"""The units that build a backbone, solved from start to end in pandas, with its habits left in."""

import os

import pytest

from labkit.course import load_course, notebooks
from tests.course.taking import code_cells, take, unfinished
from tests.supply_chain.pandas_answers import ANSWERS

SEEDS = range(2000, 2000 + max(int(os.environ.get("LABKIT_TEST_SEEDS", "0")), 1))
IMPORTS = """
import numpy as np
import pandas as pd
import labkit
from labkit.transforms import Check, Input, Output, incremental, transform, transform_pandas
from labkit.transforms import expectations as E
from labkit.triggers import updated

WHY = "Every shipment stays, so the lookups are joined on the left."
"""
JOIN = """
def join_feeds(orders, shipments, suppliers, inventory):
    shipments["po_id"] = shipments["po_number"].str.strip().str.upper()
    shipments["arrival_date"] = pd.to_datetime(shipments["arrival_date"])
    stock = inventory.groupby("sku", as_index=False)["units_on_hand"].sum()
    df = shipments.merge(orders, on="po_id").merge(suppliers, on="supplier_id", how="left", indicator=True)
    df = df.merge(stock, on="sku", how="left")
    df["units_on_hand"] = df["units_on_hand"].fillna(0)
    df["late_flag"] = df["arrival_date"] > df["promised_date"]
    df["exposure_usd"] = np.where(df["late_flag"], df["shipped_qty"] * df["unit_price_usd"], 0).round(2)
    df["delay"] = df["arrival_date"] - df["promised_date"]
    df["month"] = df["arrival_date"].dt.to_period("M")
    df["size"] = pd.cut(df["shipped_qty"], [0, 100, 1000])
    df["region"] = df["region"].astype("category")
    return df

def score(orders, shipments, suppliers, inventory, supplier_map):
    current = supplier_map.set_index("old_supplier_id")["current_supplier_id"]
    orders["supplier_id"] = orders["supplier_id"].map(current).fillna(orders["supplier_id"])
    df = join_feeds(orders, shipments, suppliers, inventory)
    tier = df["risk_tier"].map({"high": 50, "medium": 25, "low": 0}).fillna(40)
    df["risk_score"] = tier + 30 * df["late_flag"] + 20 * (df["units_on_hand"] < df["shipped_qty"])
    return df.sort_values("risk_score", ascending=False)

def open_unit(number):
    lab = labkit.open_unit(number)
    lab.declare_grain("One row per shipment line", key=["po_id", "shipment_id"])
    return lab

output = Output("trusted_supply_chain", checks=[Check(E.primary_key("shipment_id"), "unique", on_error="FAIL")])
lookups = {name: Input(f"raw/{name}") for name in ["orders", "suppliers", "inventory"]}
lookups["supplier_map"] = Input("ref/supplier_map")
"""
UNIT_2 = """
lab = open_unit(2)
feeds = [lab.read(f"raw/{name}").to_pandas() for name in ["orders", "shipments", "suppliers", "inventory"]]
lab.deploy(join_feeds(*feeds), to="trusted_supply_chain")
lab.attest("2.1", why=WHY)
"""
UNIT_3 = """
lab = open_unit(3)

@transform_pandas(output, shipments=Input("raw/shipments"), **lookups)
def backbone(orders, shipments, suppliers, inventory, supplier_map):
    return score(orders, shipments, suppliers, inventory, supplier_map)

lab.publish(backbone)
lab.build("trusted_supply_chain")
lab.attest("3.4", why=WHY)
"""
UNIT_4 = """
lab = open_unit(4)

@incremental(snapshot_inputs=list(lookups), strict_append=True, v2_semantics=True)
@transform.using(output=output, shipments=Input("raw/shipments", transaction_limit=3), **lookups)
def backbone(ctx, output, orders, shipments, suppliers, inventory, supplier_map):
    new = shipments.pandas().drop_duplicates()
    if ctx.is_incremental:
        new = new[~new["shipment_id"].isin(output.pandas("previous")["shipment_id"])].copy()
    output.write_table(score(orders.pandas(), new, suppliers.pandas(), inventory.pandas(), supplier_map.pandas()))

lab.publish(backbone)
lab.build("trusted_supply_chain")
lab.play("batch 1")
lab.build("trusted_supply_chain")
lab.create_schedule("backbone", "trusted_supply_chain", trigger=updated("raw/shipments"), retrigger=True)
lab.attest("4.1", why=WHY)
lab.attest("4.4", why=WHY)
"""
UNIT_8 = """
lab = labkit.open_unit(8)
text = {"sep": ";", "decimal": ",", "thousands": ".", "skiprows": 2, "dtype": {"Carrier": str, "Billed on": str}}
lines = pd.read_csv(lab.data / "invoice_lines.csv", **text).iloc[:-1]
lab.workspace.write("raw/lines", lines.assign(**{"Billed on": pd.to_datetime(lines["Billed on"], dayfirst=True)}))
lab.workspace.write("raw/carriers", pd.read_json(lab.data / "carriers.jsonl", lines=True, dtype={"carrier_code": str}))
lab.workspace.write("raw/legs", pd.read_csv(lab.data / "lane_legs.tsv", sep="\\t"))
lab.declare(driving="raw/lines", key="Invoice, Line", money="Net EUR", output="costs")
lab.declare_grain("One row per charge", key=["Invoice", "Line"])
lab.attest("8.1", why=WHY)

@incremental(snapshot_inputs=["carriers", "legs"])
@transform_pandas(Output("costs"), lines=Input("raw/lines"), carriers=Input("raw/carriers"), legs=Input("raw/legs"))
def costs(lines, carriers, legs):
    contracts = carriers.sort_values("valid_from").drop_duplicates("carrier_code", keep="last")
    lanes = legs.groupby("lane").agg(km=("km", "sum"), modes=("mode", list)).reset_index()
    lines["Lane"] = lines["Lane"].str.strip().str.upper()
    df = lines.merge(contracts, left_on="Carrier", right_on="carrier_code", how="left")
    df = df.merge(lanes, left_on="Lane", right_on="lane", how="left")
    df = df.fillna({"km": 0, "carrier_name": "not listed"})
    df["eur_per_km"] = df["Net EUR"] / df["km"]
    df["due"] = df["Billed on"] + pd.to_timedelta(df["payment_days"], unit="D")
    return df

lab.publish(costs)
lab.build("costs")
lab.create_schedule("fresh", "costs", trigger=updated("raw/lines"))
"""
NOTEBOOKS = {2: [JOIN, UNIT_2], 3: [JOIN, UNIT_3], 4: [JOIN, UNIT_4], 8: [UNIT_8]}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("number", NOTEBOOKS)
def test_pandas_earns_every_automatic_point(number, seed):
    assert unfinished(take(number, cells=[IMPORTS, *NOTEBOOKS[number]], seed=seed)) == {}


@pytest.mark.parametrize("number", ANSWERS)
def test_the_learners_copy_filled_in_with_pandas_runs_and_earns_every_automatic_point(number):
    course = load_course()
    answers = dict(ANSWERS[number])

    def filled_in(exercise):
        """The starter with its blanks filled in pandas, or the solution if it has nothing to do with frames."""
        starter = written = notebooks.blanked(exercise[0])
        for blank in [blank for blank in answers if blank in starter]:
            written = written.replace(blank, answers.pop(blank))
        return (notebooks.solved(exercise[0]) if written == starter else written) + "\n"

    solution = code_cells(course.solutions / course.unit(number).notebook)
    cells = ["import pandas as pd", *(notebooks.EXERCISE.sub(filled_in, cell) for cell in solution)]
    assert answers == {}
    if number == 2:  # as its text says to
        [feeds] = (place for place, cell in enumerate(cells) if cell.startswith("orders = lab.read"))
        cells[feeds] = cells[feeds].replace("lab.read", "lab.pandas")
    assert unfinished(take(number, cells=[cell.replace("plt.show()", "plt.close()") for cell in cells])) == {}
