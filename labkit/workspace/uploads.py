"""Files kept byte for byte, such as uploaded CSV, read as a table under their view's schema."""

import hashlib
import re
import shutil
import tempfile
from pathlib import Path

import polars as pl
from filelock import FileLock

from labkit.errors import Refused
from labkit.workspace.tables import encode_schema


def as_parquet(blob: Path, file_path: str, schema: pl.Schema) -> Path:
    """A typed copy, made on first use by the reader that lands users' files. Deleting it loses nothing."""
    copy = blob.parent.with_name("typed") / f"{blob.name}-{hashlib.sha256(encode_schema(schema)).hexdigest()[:16]}"
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        with FileLock(copy.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=copy.parent) as folder:
            if not copy.exists():  # or another reader was quicker
                _convert(blob, file_path, schema, Path(folder)).replace(copy)
    return copy


def _convert(blob: Path, file_path: str, schema: pl.Schema, folder: Path) -> Path:
    # The reader goes by a file's suffix, and a blob has none.
    suffix = re.search(r"\.[A-Za-z]{1,10}$", file_path)
    source = shutil.copyfile(blob, folder / f"upload{suffix[0] if suffix else '.csv'}")
    try:
        rows = _read(source, schema)
    except Refused as error:
        problem = str(error).removeprefix(f"{source.name} was not landed. ")
        message = (
            f"{file_path} cannot be read with the dataset's schema. {problem} "
            "An upload takes no options: correct the file and upload it again, or use Workspace.land."
        )
        raise Refused(message, "InvalidSchema", errorType="UnreadableFile", message=message) from None
    rows.write_parquet(folder / "rows", compression="snappy")
    return folder / "rows"


def _read(source: Path, schema: pl.Schema) -> pl.DataFrame:
    from labkit.workspace.landing import read_table

    zoned = [name for name, dtype in schema.items() if getattr(dtype, "time_zone", None)]
    try:
        rows = read_table(source, like=schema)
    except Refused:
        if not zoned:
            raise
        # Foundry has one TIMESTAMP, in which a time written with no zone is in UTC.
        rows = read_table(source, like=pl.Schema(schema | dict.fromkeys(zoned, pl.Null())))
        for column in rows[zoned]:
            if column.count() and not column.dtype.is_temporal():
                raise Refused(f"The column {column.name!r} does not hold times.") from None
    return rows[list(schema)].cast(schema)
