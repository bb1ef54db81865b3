"""A dataset as a table: its schema and its rows."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Literal

import polars as pl

from labkit.api.routes.datasets import history_of, view_of
from labkit.api.routing import Body, Broken, Call, Download, Json, Routes, present
from labkit.api.tables import (
    BATCH_ROWS,
    FieldSchema,
    arrow_stream,
    csv_stream,
    field_json,
    invalid_schema,
    schema_of,
    served_type,
)
from labkit.errors import NotFound, Refused
from labkit.workspace.datasets.frames import encode_schema
from labkit.workspace.datasets.history import BRANCH, DatasetView

routes = Routes("/api/v2/datasets/{rid}")
CHUNKS_AHEAD = 4


@dataclass
class FieldList(Body):
    field_schema_list: list[FieldSchema]


@dataclass
class NewSchema(Body):
    schema: FieldList
    branch_name: str | None = None
    end_transaction_rid: str | None = None
    dataframe_reader: Literal["CSV", "PARQUET", "DATASOURCE"] | None = None


def _schema_json(view: DatasetView) -> Json:
    required = view.required_columns()
    fields = [field_json(name, dtype) | {"nullable": name not in required} for name, dtype in view.schema.items()]
    assert view.end
    version = uuid.uuid5(uuid.NAMESPACE_URL, f"{view.history.dataset.rid}/{fields}")
    return present(
        branchName=BRANCH, endTransactionRid=view.end.rid, versionId=str(version), schema={"fieldSchemaList": fields}
    )


@routes("GET", "/getSchema")
def get_schema(call: Call, rid: str) -> Json:
    schema = _schema_json(view_of(call, rid))
    if call.query("versionId") not in (None, schema["versionId"]):
        message = "A view keeps only its newest schema. Give the endTransactionRid of an older view."
        raise NotFound(message, "SchemaNotFound", datasetRid=rid, branchName=BRANCH)
    return schema


def _fitted(view: DatasetView, schema: pl.Schema) -> pl.Schema:
    """The schema that reads every file of the view, or a refusal. Parquet files keep their own exact types."""
    if view.end is None or any(file.rows is not None for file in view.files()):
        own = view.schema
        for name in (*own, *schema):
            has = field_json(None, own[name]) if name in own else None
            given = field_json(None, schema[name]) if name in schema else None
            if has != given:
                found = f"{name!r} as {has['type']} ({own[name]})" if has else f"no column {name!r}"
                raise invalid_schema(f"The Parquet files have {found}. Give the schema that getSchema shows.")
        schema = pl.Schema({name: own[name] for name in schema})
    assert view.end
    try:
        replace(view, end=replace(view.end, schema=encode_schema(schema))).scan()
    except Refused as error:
        raise invalid_schema(str(error)) from None
    return schema


@routes("PUT", "/putSchema")
def put_schema(call: Call, rid: str) -> Json:
    body = call.body(NewSchema)
    history = history_of(call, rid, body.branch_name)
    fields = body.schema.field_schema_list
    schema = schema_of(fields)
    named = body.end_transaction_rid

    def view() -> DatasetView:
        return history.view(history.transaction(named) if named else None)

    _fitted(view(), schema)  # reads the files before any writer is kept waiting
    with call.workspace.atomic():
        schema = _fitted(view(), schema)
        end = view().end
        assert end
        required = [str(field.name) for field in fields if not field.nullable]
        call.workspace.datasets.set_schema(end, schema, required)
        return _schema_json(view())


def _guarded(rid: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from chunks
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        message = f"The dataset's files cannot be read: {error}".splitlines()[0]
        raise Broken(message, "ReadTableError", datasetRid=rid, message=message) from None


def _fits_csv(dtype: pl.DataType) -> bool:
    served = served_type(dtype)
    return not served.is_nested() and served != pl.Binary


@routes("GET", "/readTable")
def read_table(call: Call, rid: str) -> Download:
    view = view_of(call, rid)
    format = call.request.get_param("format", required=True)
    if format not in ("ARROW", "CSV"):
        raise Refused("format is ARROW or CSV.")
    files = view.files()
    table = view.scan(files)
    if columns := call.request.get_param_as_list("columns"):
        if unknown := set(columns) - set(view.schema):
            raise Refused(f"The dataset has no column {unknown.pop()!r}.")
        table = table.select(pl.nth([place for place, name in enumerate(view.schema) if name in columns]))
    if format == "CSV" and not all(map(_fits_csv, table.collect_schema().values())):
        message = "CSV cannot hold ARRAY, STRUCT or BINARY columns. Ask for ARROW, or leave them out."
        raise Refused(message, "ColumnTypesNotSupported", datasetRid=rid)
    if (limit := call.request.get_param_as_int("rowLimit", min_value=0)) is not None:
        table = table.head(min(limit, 2**32 - 1))
    is_short = all(file.rows is not None for file in files) and view.count(files) <= BATCH_ROWS
    chunks = _guarded(rid, csv_stream(table) if format == "CSV" else arrow_stream(table, is_short=is_short))
    # A failure in the first batches is an error response. A later one can only break off the connection.
    first = list(islice(chunks, CHUNKS_AHEAD))
    is_whole = len(first) < CHUNKS_AHEAD
    return Download(chain(first, chunks), size=sum(map(len, first)) if is_whole else None)
