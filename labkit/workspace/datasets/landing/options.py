"""What a user can say about a file, where the file itself does not."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import polars as pl

from labkit.errors import Refused


def _are_texts(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


RULES: dict[str, tuple[str, Callable[[Any], object]]] = {
    "encoding": ('the name of an encoding, such as "cp1252"', lambda value: isinstance("".encode(value), bytes)),
    "separator": ('one character, such as ";"', lambda value: len(value) == len(value.strip('"\r\n')) == 1),
    "sheet": ("the name of a sheet", lambda value: isinstance(value, str)),
    "header": ("the line with the column names, or 0 for none", lambda value: type(value) is int and value >= 0),
    "columns": ("a list of column names", lambda value: value and _are_texts(value)),
    "footer": ("how many rows to leave out at the end", lambda value: type(value) is int and value >= 0),
    "pad": ("True or False", lambda value: isinstance(value, bool)),
    "decimal": ('"." or ","', lambda value: value in (".", ",")),
    "day_first": ("True or False", lambda value: isinstance(value, bool)),
    "date_format": ('a pattern such as "%Y%m%d", or "excel"', lambda value: value == "excel" or value.find("%") >= 0),
    "nulls": ('a list such as ["unknown"]', _are_texts),
    "types": (
        'a mapping such as {"id": pl.String}',
        lambda value: pl.DataFrame(schema=dict(value.items())) is not None,
    ),
}


@dataclass(frozen=True)
class Options:
    encoding: str = "UTF-8"
    separator: str | None = None
    sheet: str | None = None
    header: int | None = None
    columns: Sequence[str] | None = None
    footer: int | None = None
    pad: bool = False
    decimal: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    nulls: Sequence[str] = ()
    types: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        for name, value in given.items():
            if name not in RULES:
                near = "".join(f" Did you mean {one}?" for one in difflib.get_close_matches(name, RULES, 1, 0.5))
                raise Refused(f"Landing has no option {name!r}.{near} Its options are: {', '.join(RULES)}.")
            wanted, is_valid = RULES[name]
            try:
                valid = value is None or is_valid(value)
            except (AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError):
                valid = False
            if not valid:
                raise Refused(f"{name} takes {wanted}, not {value!r}.")
        return cls(**{name: value for name, value in given.items() if value is not None})
