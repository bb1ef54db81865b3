"""Frames on their way in and out, and the schemas that they must keep to."""

import io
from collections.abc import Mapping
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from labkit.errors import Refused

if TYPE_CHECKING:
    import pandas as pd

Frame = pl.DataFrame | pl.LazyFrame
LARGEST_EXACT_FLOAT = 2**53  # above it, neighbouring whole numbers are one float
MOST_DIGITS = 38
POLARS_TYPE = pl.DataType | pl.datatypes.DataTypeClass


def as_frame(table: Any) -> Frame:
    """A polars frame from polars, pandas, Arrow, a DuckDB relation or the path of a Parquet file."""
    if isinstance(table, Frame):
        return table
    if isinstance(table, Path):
        return pl.scan_parquet(table, glob=False)
    kind = f"{type(table).__module__.partition('.')[0]}.{type(table).__name__}"
    if kind == "pandas.DataFrame":
        return _from_pandas(table)
    if hasattr(table, "__arrow_c_stream__") and not kind.endswith("Series"):
        return pl.DataFrame(table)
    raise Refused(f"Expected a polars or pandas DataFrame, but got a {type(table).__name__}.")


def _from_pandas(table: "pd.DataFrame") -> pl.DataFrame:
    import pandas as pd

    # An index holds data, such as the keys of a groupby, unless it has no name and only numbers the rows.
    keys = [
        level
        for level, name in enumerate(table.index.names)
        if name not in table.columns and (name is not None or _holds_labels(table.index.get_level_values(level)))
    ]
    table = table.reset_index(keys) if keys else table
    for name, column in table.items():
        if column.dtype == object and _mixes_dates_and_times(column):  # Arrow would drop the times
            raise Refused(f"The pandas frame cannot be stored: {name!r} mixes dates and times. Use pd.to_datetime.")
    # Only pandas can read its periods and intervals, so they are kept as it prints them: 2027-05, (0, 10].
    spans = [
        name
        for name, dtype in table.dtypes.items()
        if isinstance(getattr(dtype, "categories", None), pd.PeriodIndex | pd.IntervalIndex)
        or isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype)
    ]
    try:
        return pl.from_pandas(table.astype(dict.fromkeys(spans, "string")) if spans else table)
    except (TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.ComputeError) as error:
        advice = "Each column needs a name of its own and one type; fillna(0) on text mixes two"
        raise Refused(f"The pandas frame cannot be stored: {str(error).splitlines()[0]}. {advice}.") from None


def _holds_labels(index: "pd.Index") -> bool:
    return index.inferred_type not in ("integer", "empty")


def _mixes_dates_and_times(column: "pd.Series") -> bool:
    kinds = {*map(type, column.dropna())}
    return date in kinds and any(issubclass(kind, datetime) for kind in kinds)


def as_pandas(frame: pl.DataFrame) -> "pd.DataFrame":
    """The frame in pandas, with no whole number rounded.

    pandas turns integers into floats at the first gap, so those that a float cannot hold get its nullable type.
    """
    table = frame.to_pandas()
    for column in frame:
        if column.dtype.is_nested():
            table[column.name] = column.to_pandas(integer_object_nulls=True)
        elif column.dtype in (pl.Int64, pl.UInt64) and _passes_exact_floats(column):
            table[column.name] = column.to_pandas(use_pyarrow_extension_array=True).astype(str(column.dtype))
    return table


def _passes_exact_floats(numbers: pl.Series) -> bool:
    return bool((numbers.cast(pl.Float64).abs() >= LARGEST_EXACT_FLOAT).any())


def empty_table(schema: Any) -> pl.LazyFrame:
    """A table with no rows, from a schema in the types of polars, pandas or Arrow."""
    if hasattr(schema, "empty_table"):
        return as_frame(schema.empty_table()).lazy()
    if isinstance(schema, Mapping) and not all(isinstance(one, POLARS_TYPE) for one in schema.values()):
        import pandas as pd

        return _from_pandas(pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in schema.items()})).lazy()
    return pl.LazyFrame(schema=schema)


def storable(table: Any, joining: pl.Schema | None = None) -> Frame:
    """The table as it is to be written. If it joins a view, each column whose values fit exactly takes the view's type.

    So a batch is not refused because pandas made floats of its integers, or text of a column with no values.
    """
    frame = as_frame(table)
    schema = frame.collect_schema()
    wanted = joining or schema
    differing = [name for name, dtype in schema.items() if wanted.get(name, dtype) not in (dtype, pl.Null)]
    vast = [name for name, dtype in schema.items() if dtype in (pl.Int128, pl.UInt128)]
    if not (differing or vast):
        return frame
    rows = frame.lazy().collect()
    for name in vast:
        if not _survives(rows[name], pl.Decimal(MOST_DIGITS, 0)):
            raise Refused(f"{name!r} holds a number of more than {MOST_DIGITS} digits. Store it as text.")
    return rows.with_columns(_fitted(rows[name], wanted[name]) for name in differing)


def _fitted(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The column in that type, if none of its values changes by it. Otherwise the column as it is."""
    if not column.count():
        return pl.Series(column.name, dtype=dtype).extend_constant(None, column.len())
    may_be_rounded = column.dtype.is_float() and not dtype.is_float() and _passes_exact_floats(column)
    if _family(column.dtype) == _family(dtype) and not may_be_rounded and _survives(column, dtype):
        return column.cast(dtype)
    return column


def _family(dtype: pl.DataType) -> object:
    """The types of one family are ways to hold the same values."""
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    if dtype in (pl.Date, pl.Datetime):
        return "instant" if getattr(dtype, "time_zone", None) else "wall time"
    return "duration" if dtype == pl.Duration else dtype


def _survives(column: pl.Series, dtype: pl.DataType) -> bool:
    return column.cast(dtype, strict=False).cast(column.dtype, strict=False).equals(column)


def extend_schema(existing: pl.Schema | None, added: pl.Schema, dataset: str) -> pl.Schema:
    """Rows that join a view keep each of its columns and types, and may bring new columns."""
    merged = pl.Schema(existing or {})
    problem = None
    for name, dtype in merged.items():
        if name not in added:
            problem = f"lack its column {name!r}"
        elif added[name] != dtype and pl.Null not in (dtype, added[name]):
            problem = f"have {name!r} as {added[name]}, not {dtype}"
    taken = {name.lower(): name for name in merged}
    if twin := next((name for name in added if name not in merged and name.lower() in taken), None):
        problem = f"have a column {twin!r}, which differs from its {taken[twin.lower()]!r} only by case"
    if problem:
        message = f"The rows added to {dataset} {problem}. Make them match, or replace the dataset with a SNAPSHOT."
        raise Refused(message, "InvalidSchema", errorType="IncompatibleSchema", message=message)
    merged.update({name: dtype for name, dtype in added.items() if merged.get(name, pl.Null) == pl.Null})
    return merged


def encode_schema(schema: pl.Schema) -> bytes:
    return _encoded(tuple(schema.items()))


@lru_cache(256)
def _encoded(columns: tuple[tuple[str, pl.DataType], ...]) -> bytes:
    return pl.DataFrame(schema=columns).write_ipc_stream(None).getvalue()


@lru_cache(256)
def decode_schema(encoded: bytes) -> pl.Schema:
    return pl.read_ipc_stream(io.BytesIO(encoded)).schema
