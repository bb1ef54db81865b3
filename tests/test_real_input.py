"""USAID's SCMS delivery history, from the folder that LABKIT_SCMS names.

Credit: Partnership for Supply Chain Management, published by USAID as Supply Chain Shipment Pricing Data.
"""

import os
from pathlib import Path

import polars as pl
import pytest

from labkit import Workspace
from labkit.checks.grain import grain_holds
from labkit.course.judging import local_client
from labkit.transforms import Input, Output, transform_polars

pytestmark = pytest.mark.skipif(not os.environ.get("LABKIT_SCMS"), reason="LABKIT_SCMS does not name the data's folder")

ORDER, SHIPMENT, VALUE = "PO / SO #", "ASN/DN #", "Line Item Value"
SCHEDULED, DELIVERED = "Scheduled Delivery Date", "Delivered to Client Date"


@transform_polars(
    Output("backbone"), orders=Input("raw/orders"), shipments=Input("raw/shipments"), suppliers=Input("raw/suppliers")
)
def backbone(orders, shipments, suppliers):
    late = pl.col(DELIVERED) > pl.col(SCHEDULED)
    lines = shipments.join(orders, on=ORDER).join(suppliers, on="supplier_id", how="left")
    return lines.with_columns(late_flag=late, exposure_usd=late * pl.col(VALUE))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("scms")) as ws:
        ws.land("raw/history", Path(os.environ["LABKIT_SCMS"], "SCMS_Delivery_History_Dataset.csv"))
        history = ws.read("raw/history").with_columns(supplier_id=pl.col("Vendor").rank("dense"))
        ws.write("raw/orders", history.select(ORDER, "supplier_id").unique())
        ws.write("raw/shipments", history.select("ID", ORDER, SHIPMENT, SCHEDULED, DELIVERED, VALUE))
        ws.write("raw/suppliers", history.select("supplier_id", "Vendor").unique())
        ws.publish(backbone)
        ws.build("backbone")
        yield local_client(ws)


def test_the_file_lands_whole_with_its_delivery_dates_as_dates(client):
    history, schema = client.table("raw/history"), client.schema("raw/history")
    assert history.shape == (10_324, 33)
    assert {schema[column] for column in (SCHEDULED, DELIVERED, "Delivery Recorded Date")} == {"DATE"}
    assert round(history[VALUE].sum(), 2) == 1_627_584_457.29
    assert history["Freight Cost (USD)"].null_count() == 0  # its words are kept beside its numbers


def test_the_joined_feeds_give_the_known_exposure(client):
    assert (client.table("raw/orders").height, client.table("raw/suppliers").height) == (6_233, 73)
    lines = client.table("backbone")
    assert (lines.height, lines["late_flag"].sum()) == (10_324, 1_186)
    assert round(lines["exposure_usd"].sum(), 2) == 259_034_270.94
    assert grain_holds(lines, ["ID"]).status == "passed"


def test_the_order_is_no_key_of_order_and_shipment_pairs(client):
    verdict = grain_holds(client.table("backbone").select(ORDER, SHIPMENT).unique(), [ORDER], "order")
    assert verdict.status == "failed"
    assert "389 repeated orders" in verdict.seen
