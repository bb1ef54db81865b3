"""Files kept byte for byte, such as uploaded CSV, read as a table under their view's schema."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import polars as pl

from labkit.errors import Refused
from labkit.workspace.tables import encode_schema


def as_parquet(blob: Path, file_path: str, schema: pl.Schema) -> Path:
    """A typed copy, made on first use by the reader that lands users' files. Deleting it loses nothing."""
    copy = blob.parent.with_name("typed") / f"{blob.name}-{hashlib.sha256(encode_schema(schema)).hexdigest()[:16]}"
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=copy.parent) as folder:
            suffix = file_path.rpartition(".")[2]
            source = Path(folder, f"upload.{suffix if suffix.isalnum() and suffix != file_path else 'csv'}"[:20])
            shutil.copyfile(blob, source)
            try:
                rows = _read(source, schema)
            except Refused as error:
                problem = str(error).removeprefix(f"{source.name} was not landed. ")
                message = (
                    f"{file_path} cannot be read with the dataset's schema. {problem} "
                    "An upload takes no options: correct the file and upload it again, or use Workspace.land."
                )
                raise Refused(message, "InvalidSchema", errorType="UnreadableFile", message=message) from None
            rows.write_parquet(written := Path(folder, "rows"), compression="snappy")
            written.replace(copy)
    return copy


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
