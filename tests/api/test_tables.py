"""Schemas and readTable."""

import io
from datetime import UTC, date, datetime
from decimal import Decimal

import httpx
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.api.serving import refused

ORDERS = {"id": "STRING", "qty": "LONG", "due": "DATE"}
ROWS = [("007", 1200, date(2027, 1, 25)), ("008", None, date(2027, 2, 1))]


@pytest.fixture
def sdk(server):
    return server.foundry.datasets.Dataset


def put_schema(sdk, dataset, types, reader="CSV"):
    fields = [{"name": name, "type": type, "nullable": name != "id"} for name, type in types.items()]
    return sdk.put_schema(dataset, schema={"fieldSchemaList": fields}, dataframe_reader=reader)


def read(sdk, dataset, **options):
    return pl.from_arrow(sdk.read_table(dataset, format="ARROW", **options).to_pyarrow())


def test_every_type_is_served(sdk, dataset, shared_workspace):
    values = {
        "STRING": "é",
        "LONG": 2**62,
        "DOUBLE": 0.1,
        "BOOLEAN": True,
        "DATE": date(2027, 1, 2),
        "TIMESTAMP": datetime(2027, 1, 2, tzinfo=UTC),
        "DECIMAL": Decimal("1.50"),
        "BINARY": b"\xff",
        "ARRAY": [1],
        "STRUCT": {"a": "b"},
    }
    shared_workspace.write(dataset, frame := pl.DataFrame({name: [one, None] for name, one in values.items()}))
    schema = sdk.get_schema(dataset)
    assert [field.type for field in schema.schema_.field_schema_list] == list(values)
    assert sdk.put_schema(dataset, schema=schema.schema_) == schema
    assert_frame_equal(read(sdk, dataset), frame)
    with refused("ColumnTypesNotSupported"):
        sdk.read_table(dataset, format="CSV")
    assert (
        sdk.read_table(dataset, format="CSV", columns=["STRING", "DATE"]) == "STRING,DATE\né,2027-01-02\n,\n".encode()
    )


def test_columns_limits_and_ranges(sdk, dataset, shared_workspace):
    first = shared_workspace.write(dataset, pl.DataFrame({"a,b": [1, 2], "c": [3, 4]})).rid
    second = shared_workspace.write(dataset, pl.DataFrame({"a,b": [5], "c": [6]}), "APPEND").rid
    assert read(sdk, dataset, columns=["a,b"], row_limit=2).rows() == [(1,), (2,)]
    assert read(sdk, dataset, row_limit=0).columns == ["a,b", "c"]
    assert read(sdk, dataset, row_limit=2**40).height == 3
    assert read(sdk, dataset, end_transaction_rid=first).height == 2
    assert read(sdk, dataset, start_transaction_rid=second, end_transaction_rid=second).rows() == [(5, 6)]
    with refused("Conjure:InvalidArgument"):
        read(sdk, dataset, columns=["missing"])


@pytest.mark.parametrize(
    "content",
    [
        b"id,qty,due\n007,1200,2027-01-25\n008,,2027-02-01\n",
        b"\xef\xbb\xbfdue;id;qty\r\n25.01.2027;007;1200\r\n\r\n01.02.2027;008;\r\n\r\n",
        b"id,qty,due\r007,1200,01/25/2027\r008,,02/01/2027\r",
    ],
    ids=["clean", "european", "american"],
)
def test_csv_with_a_schema_is_a_table(sdk, dataset, shared_workspace, content):
    with refused("DatasetViewNotFound"):
        put_schema(sdk, dataset, ORDERS)
    sdk.File.upload(dataset, "in/orders.csv", content)
    with refused("SchemaNotFound"):
        read(sdk, dataset)
    put = put_schema(sdk, dataset, ORDERS)
    assert sdk.get_schema(dataset, version_id=put.version_id) == put
    assert [field.nullable for field in put.schema_.field_schema_list] == [False, True, True]
    assert read(sdk, dataset).rows() == shared_workspace.read(dataset).rows() == ROWS
    assert sdk.File.content(dataset, "in/orders.csv") == content
    sdk.File.upload(dataset, "more", content, transaction_type="APPEND")
    assert read(sdk, dataset).rows() == ROWS * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id,qty,due\n007,1,01/02/2027\n", "two ways"),
        (b"id,qty,due\n007,1.5,2027-01-02\n", "'1.5'"),
        (b"id,qty,due\n007,1,2027-01-02\n008,1\n009,1,2027-01-02\n", "ine 3"),
        (b"id,quantity,due\n007,1,2027-01-02\n", "'qty'"),
        (b"id,qty,due\nZ\xfcrich,1,2027-01-02\n", "text"),
    ],
)
def test_csv_that_could_be_misread_is_refused(sdk, dataset, content, cause):
    sdk.File.upload(dataset, "orders.csv", content)
    with refused("InvalidSchema") as caught:
        put_schema(sdk, dataset, ORDERS)
    assert cause in caught.value.parameters["message"]
    sdk.File.upload(dataset, "orders.csv", b"id,qty,due\n007,1,2027-01-02\n")
    put_schema(sdk, dataset, ORDERS)
    sdk.File.upload(dataset, "later.csv", content)
    with refused("InvalidSchema") as caught:
        read(sdk, dataset)
    assert caught.value.parameters["message"].startswith("later.csv")


def test_a_time_with_no_zone_is_in_utc(sdk, dataset):
    sdk.File.upload(dataset, "a.csv", b"id,at\na,2027-01-02 10:00:00\n")
    sdk.File.upload(dataset, "b.csv", b"id,at\nb,2027-01-02T12:00:00+02:00\n")
    put_schema(sdk, dataset, {"id": "STRING", "at": "TIMESTAMP"})
    assert read(sdk, dataset)["at"].to_list() == [datetime(2027, 1, 2, 10, tzinfo=UTC)] * 2
    sdk.File.upload(dataset, "c.csv", b"id,at\nc,20\n")
    with refused("InvalidSchema"):
        read(sdk, dataset)


@pytest.mark.parametrize("types", [{"n": "STRING"}, {"m": "LONG"}, {"n": "LONG", "N": "LONG"}, {"n": "MAP"}, {}])
def test_a_schema_must_fit_the_parquet_files(sdk, dataset, shared_workspace, types):
    shared_workspace.write(dataset, pl.DataFrame({"n": [1]}))
    with refused("InvalidSchema"):
        put_schema(sdk, dataset, types, "PARQUET")
    assert read(sdk, dataset).rows() == [(1,)]


def damage(workspace, dataset):
    workspace.datasets.blobs.path(workspace.datasets.history(dataset).view().files()[-1].blob).write_bytes(b"damaged")


def test_an_unreadable_table_is_an_error(sdk, dataset, shared_workspace):
    shared_workspace.write(dataset, pl.DataFrame({"n": [1]}))
    damage(shared_workspace, dataset)
    with refused("ReadTableError"):
        read(sdk, dataset)


@pytest.mark.parametrize("format", ["ARROW", "CSV"])
def test_a_failure_half_way_never_looks_like_a_short_table(server, dataset, shared_workspace, format):
    for _ in range(40):
        shared_workspace.write(dataset, pl.select(n=pl.int_range(100_000)), "APPEND")
    damage(shared_workspace, dataset)
    with server.http.stream("GET", f"/api/v2/datasets/{dataset}/readTable?format={format}") as response:
        assert response.status_code == 200
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()


def test_clients_that_hang_up_do_not_use_up_the_server(server, dataset, shared_workspace):
    shared_workspace.write(dataset, pl.select(n=pl.int_range(5_000_000)))
    route = f"/api/v2/datasets/{dataset}/readTable?format=ARROW"
    for _ in range(40):  # more than it has threads
        with server.http.stream("GET", route) as response:
            next(response.iter_raw())
    assert pl.read_ipc_stream(io.BytesIO(server.http.get(route).content)).height == 5_000_000
