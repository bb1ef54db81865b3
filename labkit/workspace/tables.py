"""Frames on their way in, and the schemas that they must keep to."""

import io
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from labkit.errors import Refused

Frame = pl.DataFrame | pl.LazyFrame


def as_frame(table: Any) -> Frame:
    """From polars, pandas, Arrow, a DuckDB relation or the path of a Parquet file."""
    if isinstance(table, Frame):
        return table
    if isinstance(table, Path):
        return pl.scan_parquet(table, glob=False)
    kind = f"{type(table).__module__.partition('.')[0]}.{type(table).__name__}"
    if kind == "pandas.DataFrame":
        # A named index holds data, such as the keys of a groupby; an unnamed one only numbers the rows.
        named = [name for name in table.index.names if name is not None and name not in table.columns]
        try:
            return pl.from_pandas(table.reset_index(named) if named else table)
        except (TypeError, ValueError) as error:
            advice = "Each column needs a name of its own and one type; fillna(0) on text mixes two"
            raise Refused(f"The pandas frame cannot be stored: {error}. {advice}.") from None
    if hasattr(table, "__arrow_c_stream__") and not kind.endswith("Series"):
        return pl.DataFrame(table)
    raise Refused(f"Expected a polars or pandas DataFrame, but got a {type(table).__name__}.")


def extend_schema(existing: pl.Schema | None, added: pl.Schema, dataset: str) -> pl.Schema:
    """Rows that join a view keep each of its columns and types, and may bring new columns."""
    merged = pl.Schema(existing or {})
    problem = None
    for name, dtype in merged.items():
        if name not in added:
            problem = f"lack its column {name!r}"
        elif added[name] != dtype and pl.Null not in (dtype, added[name]):
            problem = f"have {name!r} as {added[name]}, not {dtype}"
    merged.update({name: dtype for name, dtype in added.items() if merged.get(name, pl.Null) == pl.Null})
    if existing and len({name.lower() for name in merged}) < len(merged):
        problem = "have a column whose name differs from another only by case"
    if problem:
        message = f"The rows added to {dataset} {problem}. Make them match, or replace the dataset with a SNAPSHOT."
        raise Refused(message, "InvalidSchema", errorType="IncompatibleSchema", message=message)
    return merged


def encode_schema(schema: pl.Schema) -> bytes:
    return pl.DataFrame(schema=schema).write_ipc_stream(None).getvalue()


@lru_cache(256)
def decode_schema(encoded: bytes) -> pl.Schema:
    return pl.read_ipc_stream(io.BytesIO(encoded)).schema
