"""Tables on the wire: Foundry's column types, and rows as an Arrow or CSV stream."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from labkit.api.routing import Body, Json
from labkit.errors import Refused

FIELD_TYPES: dict[str, type[pl.DataType]] = {
    "BINARY": pl.Binary,
    "BOOLEAN": pl.Boolean,
    "BYTE": pl.Int8,
    "DATE": pl.Date,
    "DOUBLE": pl.Float64,
    "FLOAT": pl.Float32,
    "INTEGER": pl.Int32,
    "LONG": pl.Int64,
    "SHORT": pl.Int16,
    "STRING": pl.String,
    "TIMESTAMP": pl.Datetime,
    "DECIMAL": pl.Decimal,
    "ARRAY": pl.List,
    "STRUCT": pl.Struct,
}
TYPE_NAMES: dict[object, str] = {base: name for name, base in FIELD_TYPES.items()}
END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
BATCH_ROWS = 16_384


def served_type(dtype: pl.DataType) -> pl.DataType:
    """The nearest type that Foundry has."""
    if dtype.base_type() in TYPE_NAMES and not dtype.is_nested():
        return dtype
    match dtype:
        case pl.List() | pl.Array():
            return pl.List(served_type(dtype.inner))  # type: ignore[arg-type]
        case pl.Struct():
            return pl.Struct({field.name: served_type(field.dtype) for field in dtype.fields})  # type: ignore[arg-type]
        case pl.BaseExtension():
            return served_type(dtype.ext_storage())  # type: ignore[arg-type]
        case pl.Map():
            return served_type(_entries(dtype))
        case pl.UInt64() | pl.Int128() | pl.UInt128():
            return pl.Decimal(38, 0)
    if dtype.is_float():
        return pl.Float32()
    return pl.Int64() if dtype.is_integer() or dtype == pl.Duration else pl.String()


def _entries(dtype: pl.Map) -> pl.List:
    return pl.List(pl.Struct({"key": dtype.key, "value": dtype.value}))


def field_json(name: str | None, dtype: pl.DataType) -> Json:
    dtype = served_type(dtype)
    field: Json = {"type": TYPE_NAMES[dtype.base_type()], "nullable": True}
    match dtype:
        case pl.Decimal():
            field |= {"precision": dtype.precision, "scale": dtype.scale}
        case pl.List():
            field["arraySubtype"] = field_json(None, dtype.inner)  # type: ignore[arg-type]
        case pl.Struct():
            field["subSchemas"] = [field_json(inner.name, inner.dtype) for inner in dtype.fields]  # type: ignore[arg-type]
    return field if name is None else {"name": name, **field}


@dataclass
class FieldSchema(Body):
    type: str
    nullable: bool
    name: str | None = None
    precision: int | None = None
    scale: int | None = None
    array_subtype: "FieldSchema | None" = None
    sub_schemas: "list[FieldSchema] | None" = None

    def dtype(self) -> pl.DataType:
        match self.type:
            case "DECIMAL":
                precision = 38 if self.precision is None else self.precision
                scale = self.scale or 0
                if not (1 <= precision <= 38 and 0 <= scale <= precision):
                    raise invalid_schema("A DECIMAL has a precision from 1 to 38, and a scale from 0 up to that.")
                return pl.Decimal(precision, scale)
            case "TIMESTAMP":
                return pl.Datetime("us", "UTC")
            case "ARRAY" if self.array_subtype:
                return pl.List(self.array_subtype.dtype())
            case "STRUCT" if self.sub_schemas:
                return pl.Struct(schema_of(self.sub_schemas))
            case "ARRAY" | "STRUCT":
                raise invalid_schema("An ARRAY needs its arraySubtype, and a STRUCT its subSchemas.")
        if self.type not in FIELD_TYPES:
            raise invalid_schema(f"{self.type!r} is not a type here. Use one of: {', '.join(FIELD_TYPES)}.")
        return FIELD_TYPES[self.type]()


def invalid_schema(message: str) -> Refused:
    return Refused(message, "InvalidSchema", errorType="InvalidSchema", message=message)


def schema_of(fields: list[FieldSchema]) -> pl.Schema:
    names = {field.name.lower() for field in fields if field.name}
    if not fields or len(names) < len(fields):
        raise invalid_schema("A schema needs at least one field, and a name for each that differs by more than case.")
    return pl.Schema({str(field.name): field.dtype() for field in fields})


def _served(table: pl.LazyFrame) -> pl.LazyFrame:
    # By place, since polars would take a column called * or ^a$ for a pattern.
    dtypes = enumerate(table.collect_schema().dtypes())
    changed = [_served_values(pl.nth(place), dtype) for place, dtype in dtypes if served_type(dtype) != dtype]
    return table.with_columns(changed) if changed else table


def _served_values(values: pl.Expr, dtype: Any) -> pl.Expr:
    match dtype:
        case pl.BaseExtension():
            return _served_values(values.ext.storage(), dtype.ext_storage())
        case pl.Map():
            return _served_values(values.cast(_entries(dtype)), _entries(dtype))
        case pl.Array():
            return _served_values(values.arr.to_list(), pl.List(dtype.inner))
        case pl.List():
            return values.list.eval(_served_values(pl.element(), dtype.inner))
        case pl.Struct():
            return values.struct.with_fields(_served_values(pl.field(one.name), one.dtype) for one in dtype.fields)
        case pl.Time():
            return values.dt.to_string()  # a cast would drop parts of a second
    return values.cast(served_type(dtype))


def arrow_stream(table: pl.LazyFrame, *, is_short: bool) -> Iterator[bytes]:
    """polars writes only whole streams, so each batch is one with its schema and end marker cut off."""

    def encode(frame: pl.DataFrame) -> bytes:
        return frame.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()[: -len(END_OF_STREAM)]

    table = _served(table)
    if is_short:  # starting a stream of batches would take longer than reading it
        yield encode(table.collect(engine="in-memory"))
    else:
        header = encode(pl.DataFrame(schema=table.collect_schema()))
        schema_length = 8 + int.from_bytes(header[4:8], "little")
        yield header[:schema_length]
        for batch in table.collect_batches(chunk_size=BATCH_ROWS):
            yield encode(batch)[schema_length:]
    yield END_OF_STREAM


def csv_stream(table: pl.LazyFrame) -> Iterator[bytes]:
    table = _served(table)
    yield pl.DataFrame(schema=table.collect_schema()).write_csv().encode()
    for batch in table.collect_batches(chunk_size=BATCH_ROWS):
        yield batch.write_csv(include_header=False).encode()
