"""What a number does not keep of its spelling. A landed file records it, so that later files can be held to it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import polars as pl

METADATA_KEY = "labkit.notations"


class Notation(NamedTuple):
    currency: str = ""
    is_quantity: bool = False  # as a currency or the user has said, so 1.1 and 1.10 are one value
    tenths: Sequence[str] = ()  # how they were written, such as "1" for 4.1 and "50" for 2.50


Notations = Mapping[str, Notation]  # by column


@dataclass(frozen=True)
class Destination:
    """The view that a file joins."""

    schema: pl.Schema = field(default_factory=pl.Schema)
    files: Sequence[Path] = ()  # the Parquet that holds its rows
    notations: Notations = field(default_factory=dict)
    # Foundry reads only the schema's columns from an upload, and takes a time with no zone for UTC.
    is_upload: bool = False

    def values(self, column: str) -> pl.Series:
        return self._scan(column).unique().collect().to_series()

    def has_only_gaps(self, column: str) -> bool:
        """Whether it has rows, and none of them a value in this column."""
        if not self.files or self._scan(column).drop_nulls().head(1).collect().height:
            return False
        return bool(self._scan(column).head(1).collect().height)

    def _scan(self, column: str) -> pl.LazyFrame:
        rows = pl.scan_parquet(list(self.files), schema=self.schema, missing_columns="insert", glob=False)
        return rows.select(column)


@dataclass(frozen=True)
class Landed:
    rows: pl.DataFrame
    notations: Notations

    @property
    def metadata(self) -> dict[str, str]:
        """What its Parquet file records beside the rows."""
        return {METADATA_KEY: json.dumps(self.notations)}

    def write(self, file: Path | BinaryIO) -> None:
        self.rows.write_parquet(file, compression="snappy", metadata=self.metadata)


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
            whole[column] = Notation(
                currency=old.currency or new.currency,
                is_quantity=old.is_quantity or new.is_quantity,
                tenths=tuple(sorted({*old.tenths, *new.tenths})),
            )
    return whole
