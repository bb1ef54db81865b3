"""The forms of lightweight code in Foundry's documentation."""

from unittest.mock import MagicMock

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from labkit import BuildFailed, LabkitError
from labkit.transforms import (
    Input,
    LightweightContext,
    LightweightInput,
    LightweightOutput,
    Output,
    configure,
    incremental,
    lightweight,
    transform,
    transform_df,
    transform_polars,
)
from tests.workspace.pipelines import ids, rows

PORTS = {"output": Output("out"), "source": Input("in")}


def copy(ctx: LightweightContext, output: LightweightOutput, source: LightweightInput):
    assert isinstance(ctx, LightweightContext)
    output.write_table(source.polars("added"))


def built_twice(ws, declared):
    ws.write("in", rows(1, 2))
    ws.publish(declared)
    ws.build("out")
    ws.write("in", rows(3), "APPEND")
    return ws.build("out").jobs[0]


@pytest.mark.parametrize(
    "declared",
    [
        incremental()(lightweight(transform(**PORTS)(copy))),
        lightweight(cpu_cores=4, memory_gb=8)(incremental()(transform(**PORTS)(copy))),
        lightweight()(incremental()(transform.using(**PORTS)(copy))),
    ],
)
def test_lightweight_goes_above_a_bare_transform(ws, declared):
    assert built_twice(ws, declared).rows_read == {"in": 1}
    assert ids(ws, "out") == [1, 2, 3]


def test_sparks_forms_are_refused_by_name():
    for form in (lambda: transform.spark.using(**PORTS), lambda: transform_df(Output("out")), lambda: configure([])):
        with pytest.raises(LabkitError, match="no Spark here"):
            form()


def test_duckdb_sees_each_input_in_its_read_mode(ws):
    @incremental()
    @transform.using(**PORTS)
    def counted(ctx, output, source):
        [(total,)] = ctx.duckdb(read_modes={source: "current"}).conn.sql("SELECT count(*) FROM source").fetchall()
        output.write_table(ctx.duckdb().conn.sql(f"SELECT id, {total} AS total FROM source"))

    assert built_twice(ws, counted).incremental
    assert ws.read("out").sort("id").rows() == [(1, 2), (2, 2), (3, 3)]


@pytest.mark.parametrize("schema", [{"id": "int64"}, {"id": int}, {"id": pl.Int64}, pa.schema({"id": pa.int64()})])
def test_an_empty_outputs_schema_is_in_any_librarys_types(ws, schema):
    @incremental()
    @transform.using(**PORTS)
    def merged(output, source):
        assert output.polars("previous", schema).schema == {"id": pl.Int64}
        output.set_mode("replace")
        output.write_table(pd.concat([output.pandas("previous", schema), source.pandas("added")[["id"]]]))

    built_twice(ws, merged)
    assert (ids(ws, "out"), ws.read("out").schema) == ([1, 2, 3], {"id": pl.Int64})


def test_a_unit_test_calls_the_decorated_function():
    output, source = MagicMock(), MagicMock()
    source.polars.return_value = rows(1, 2)
    incremental()(transform.using(**PORTS)(copy))(LightweightContext(), output=output, source=source)
    assert output.write_table.call_args.args[0].equals(rows(1, 2))

    first = transform_polars(Output("out"), source=Input("in"))(lambda source: source.head(1))
    assert first(rows(1, 2)).equals(rows(1))
    with pytest.raises(LabkitError, match="publish it and build"):
        first()


def test_files_are_refused_with_what_to_use(ws):
    with pytest.raises(BuildFailed, match="tables, not files"):
        built_twice(ws, transform.using(**PORTS)(lambda output, source: source.filesystem().ls()))


@pytest.mark.parametrize("kind", [set, dict.fromkeys])
def test_snapshot_inputs_are_checked_in_any_collection(ws, kind):
    ws.publish(incremental(snapshot_inputs=kind(["source"]))(transform.using(**PORTS)(copy)))
    with pytest.raises(LabkitError, match="'sauce' is none of"):
        incremental(snapshot_inputs=kind(["sauce"]))(transform.using(**PORTS)(copy))
