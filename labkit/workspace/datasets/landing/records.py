"""JSON, in which each object is a row."""

import io
import json
from collections import Counter
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any

import polars as pl

from labkit.errors import Refused
from labkit.workspace.datasets.frames import LARGEST_EXACT_FLOAT
from labkit.workspace.datasets.landing.layout import MAX_COLUMNS, Table
from labkit.workspace.datasets.landing.options import Options
from labkit.workspace.datasets.landing.sources import opened


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} comes twice")
    return record


# Python writes NaN for a missing number. Infinity stays a word, which no column of numbers takes.
DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=lambda word: None if word == "NaN" else word)


def json_array(path: Path, options: Options) -> Table:
    """Either suffix is used for either layout; but a `.json` of one object holds its rows in some other way."""
    table = json_lines(path, options)
    if table.noun == "line" and table.rows.height == 1:
        raise Refused('It holds one object. Save the rows as an array of objects, as pandas\' orient="records" does.')
    return table


def json_lines(path: Path, options: Options) -> Table:
    with opened(path, options) as file:
        text = file.read()
    if text.lstrip().startswith("["):
        return _table(dict(enumerate(_decoded(text, first_line=1), 1)), "record")
    lines = enumerate(text.split("\n"), 1)
    return _table({number: _decoded(line, number) for number, line in lines if line.strip()}, "line")


def _decoded(text: str, first_line: int) -> Any:
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"line {first_line + error.lineno - 1} breaks that at character {error.colno} ({error.msg})"
        raise Refused(f"JSON lands as one array of objects, or one object on each line, and {problem}.") from None
    except (ValueError, RecursionError) as error:
        raise Refused(f"The JSON that starts on line {first_line} cannot be read: {error}.") from None


def _table(records: dict[int, Any], noun: str) -> Table:
    if place := next((place for place, record in records.items() if not isinstance(record, dict)), None):
        raise Refused(f'{noun.title()} {place} is not an object, such as {{"id": 1}}.')
    if not (keys := dict.fromkeys(chain.from_iterable(records.values()))):
        raise Refused("It is empty. Export it again.")
    if len(keys) > MAX_COLUMNS:
        raise Refused(f"It has {len(keys):,} columns, and the limit is {MAX_COLUMNS:,}.")
    lines = pl.Series(list(records))
    columns = {}
    machine_written = {}
    for key in keys:
        values = [record.get(key) for record in records.values()]
        kinds = set(map(type, values)) - {NoneType}
        columns[key] = _column(key, values, kinds)
        if columns[key].dtype == pl.String and kinds & {int, float}:
            machine_written[key] = lines.filter(pl.Series([type(value) in (int, float) for value in values]))
    return Table(pl.DataFrame(columns), lines, noun, machine_written)


def _column(key: str, values: list[Any], kinds: set[type]) -> pl.Series:
    """Values that share no type without loss become text, to be typed as a CSV's are."""
    if kinds & {list, dict}:
        return _nested(key, values)
    if kinds in (set(), {str}, {bool}, {float}):
        return pl.Series(values)
    if kinds <= {int, float} and max(map(abs, filter(None, values)), default=0) <= LARGEST_EXACT_FLOAT:
        return pl.Series(values, dtype=pl.Float64 if float in kinds else pl.Int64)
    return pl.Series([value if isinstance(value, str | None) else json.dumps(value) for value in values])


def _nested(key: str, values: list[Any]) -> pl.Series:
    lines = "\n".join(json.dumps({"value": value}) for value in values)
    try:
        column = pl.read_ndjson(io.StringIO(lines), infer_schema_length=None).to_series()
        if all(map(_is_kept, values, column.to_list())):
            return column
    except pl.exceptions.PolarsError:
        pass
    raise Refused(f"A key that holds lists or objects keeps one kind of value throughout, which {key!r} does not.")


def _is_kept(given: Any, read: Any) -> bool:
    """Whether polars read a value unchanged. It fills in an object's missing keys."""
    if isinstance(given, dict):
        return isinstance(read, dict) and all(_is_kept(value, read.get(key)) for key, value in given.items())
    if isinstance(given, list):
        return isinstance(read, list) and len(given) == len(read) and all(map(_is_kept, given, read))
    return bool(given == read) and isinstance(given, bool) == isinstance(read, bool)
