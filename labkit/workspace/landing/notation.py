"""What a number does not keep of its spelling. A landed file records it, so that later files can be held to it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import polars as pl

METADATA_KEY = "labkit.notations"


class Notation(NamedTuple):
    currency: str = ""
    places: int = 0  # the most digits after the decimal mark


Notations = Mapping[str, Notation]  # by column


@dataclass(frozen=True)
class Destination:
    """The view that a file joins."""

    schema: pl.Schema = field(default_factory=pl.Schema)
    notations: Notations = field(default_factory=dict)
    # Foundry reads only the schema's columns from an upload, and takes a time with no zone for UTC.
    is_upload: bool = False


@dataclass(frozen=True)
class Landed:
    rows: pl.DataFrame
    notations: Notations

    def write(self, file: Path | BinaryIO) -> None:
        self.rows.write_parquet(file, compression="snappy", metadata={METADATA_KEY: json.dumps(self.notations)})


@lru_cache(10_000)
def recorded(parquet: Path) -> Notations:
    """The notations in a file that never changes. One that was not landed has none."""
    try:
        with parquet.open("rb") as file:  # polars would take brackets in a path for a pattern
            stored = json.loads(pl.read_parquet_metadata(file).get(METADATA_KEY, "{}"))
    except pl.exceptions.PolarsError:  # reading its rows reports the damage
        return {}
    return {column: Notation(*fields) for column, fields in stored.items()}


def merged(files: Iterable[Notations]) -> Notations:
    whole: dict[str, Notation] = {}
    for notations in files:
        for column, new in notations.items():
            old = whole.get(column, new)
            whole[column] = Notation(old.currency or new.currency, max(old.places, new.places))
    return whole
