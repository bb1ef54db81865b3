"""The types of properties and parameters, by Foundry's names, and values as they are given and stored."""

import json
import math
import re
import reprlib
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Context, Decimal, Inexact, InvalidOperation
from functools import lru_cache
from numbers import Real
from typing import Any

import polars as pl

from labkit.errors import NotFound, Refused
from labkit.workspace.core.clock import in_utc

MAX_TEXT_LENGTH = 100_000
MAX_LIST_LENGTH = 10_000
TYPES: dict[str, pl.DataType] = {
    "string": pl.String(),
    "integer": pl.Int32(),
    "long": pl.Int64(),
    "double": pl.Float64(),
    "decimal": pl.Decimal(38, 9),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "timestamp": pl.Datetime("us", "UTC"),
}
DECIMAL = re.compile(r"decimal\(([1-9]|[12]\d|3[0-8]), (\d\d?)\)")


def item_type(type: str) -> str:
    return type.removesuffix("[]")


def is_list(type: str) -> bool:
    return type.endswith("[]")


@lru_cache(256)
def dtype_of(type: str) -> pl.DataType:
    name = item_type(type)
    sized = DECIMAL.fullmatch(name)
    dtype = pl.Decimal(int(sized[1]), int(sized[2])) if sized else TYPES.get(name)
    if dtype is None:
        raise Refused(f"{reprlib.repr(type)} is not a type. Use one of: {', '.join(TYPES)}; add [] for a list.")
    return pl.List(dtype) if is_list(type) else dtype


@lru_cache(256)
def type_of(dtype: pl.DataType) -> str | None:
    """The type of the property that a column gives, if it can give one."""
    match dtype:
        case pl.List() | pl.Array():
            inner = type_of(dtype.inner)
            return f"{inner}[]" if inner and not is_list(inner) else None
        case pl.Decimal():
            return f"decimal({dtype.precision}, {dtype.scale})"
        case pl.Int8() | pl.Int16() | pl.UInt8() | pl.UInt16():
            return "integer"
        case pl.UInt32() | pl.UInt64():
            return "long"
        case pl.Float32():
            return "double"
        case pl.Categorical() | pl.Enum() | pl.Null():
            return "string"
    return next((name for name, known in TYPES.items() if known.base_type() == dtype.base_type()), None)


def fits(type: str, into: str) -> bool:
    """Whether a value of one type can stand for one of the other."""
    given = dtype_of(item_type(type))
    wanted = dtype_of(item_type(into))
    widens = given.is_numeric() and wanted.is_numeric() and (given.is_integer() or not wanted.is_integer())
    return is_list(type) == is_list(into) and (given == wanted or widens)


def coerce(value: Any, type: str, what: str) -> Any:
    """The value as the type has it. Numbers, dates and times may come as text, as they do over HTTP."""
    try:
        if value is None or not is_list(type):
            return _scalar(value, dtype_of(type))
        if isinstance(value, list | tuple | set | pl.Series) and len(value) <= MAX_LIST_LENGTH:
            return [_scalar(item, dtype_of(item_type(type))) for item in value]
    except (ValueError, ArithmeticError):
        pass
    limit = ""
    if is_list(type):
        limit = f" of at most {MAX_LIST_LENGTH:,} items"
    elif type == "string" and isinstance(value, str):
        limit = f" of at most {MAX_TEXT_LENGTH:,} characters"
    shown = reprlib.repr(value).encode(errors="replace").decode()
    raise Refused(
        f"{what} takes a value of type {type}{limit}, not {shown}.", "InvalidParameterValue", parameterId=what
    )


def _scalar(value: Any, dtype: pl.DataType) -> Any:
    match dtype, value:
        case (_, None) | (pl.Boolean(), bool()):
            return value
        case pl.String(), str() if len(value) <= MAX_TEXT_LENGTH:
            return value.encode().decode()  # half a surrogate pair is no text
        case pl.Date(), str() | date():
            return date.fromisoformat(str(value))
        case pl.Datetime(), str() | datetime():
            return in_utc(datetime.fromisoformat(str(value)))
        case _, str() | Real() | Decimal() if dtype.is_numeric():
            return _number(Decimal(str(value)), dtype)
    raise ValueError


def _number(number: Decimal, dtype: pl.DataType) -> int | float | Decimal:
    if not math.isfinite(number):
        raise ValueError
    if dtype.is_float():
        return float(number)
    digits, places = (dtype.precision, dtype.scale) if isinstance(dtype, pl.Decimal) else (19, 0)
    exact = number.quantize(Decimal(1).scaleb(-places), context=Context(digits, traps=[Inexact, InvalidOperation]))
    if dtype.is_decimal():
        return exact
    bound = 2 ** (31 if dtype == pl.Int32 else 63)
    if not -bound <= exact < bound:
        raise ValueError
    return int(exact)


def plain(value: Any) -> Any:
    """Returns the value as JSON can hold it, and `coerce` can read it back."""
    match value:
        case dict():
            return {name: plain(item) for name, item in value.items()}
        case list() | tuple() | set() | pl.Series():
            return [plain(item) for item in value]
        case date():
            return value.isoformat().replace("+00:00", "Z")
        case Decimal():
            return f"{value:f}"
        case float() if not math.isfinite(value):
            return json.dumps(value)
    return value.item() if hasattr(value, "item") else value  # a NumPy number


def as_list(value: Any) -> list[Any]:
    """Returns the items of a list or tuple, no items for None, and any other value as the only item."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def dumps(value: Any) -> str:
    return json.dumps(plain(value))


def no_such(noun: str, name: object, known: Iterable[str], error: str, **parameters: object) -> NotFound:
    message = f"There is no {noun} {reprlib.repr(name)}. There are: {', '.join(known) or 'none yet'}."
    return NotFound(message, error, **parameters)
