"""Files kept byte for byte, such as uploaded CSV, read as a table under their view's schema."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import polars as pl
from filelock import FileLock

from labkit.errors import Refused
from labkit.workspace.datasets.blobs import Blobs, DatasetFile
from labkit.workspace.datasets.frames import encode_schema
from labkit.workspace.datasets.landing import READERS, NotLanded, read_table, unpacked_name
from labkit.workspace.datasets.landing.notation import Destination, Notations, merged, recorded


def parquet_paths(blobs: Blobs, files: Sequence[DatasetFile], schema: pl.Schema) -> list[Path]:
    """The Parquet that holds the files' rows, in their order. Raises Refused if an upload does not fit."""
    files = [file for file in files if not _is_marker(file)]
    if all(file.rows is not None for file in files):
        return [blobs.path(file.blob) for file in files]
    paths: list[Path] = []
    notations: Notations = {}
    for file in files:
        path = blobs.path(file.blob)
        if file.rows is None:
            path = _typed_copy(path, file.path, Destination(schema, paths, notations, is_upload=True))
        paths.append(path)
        notations = merged([notations, recorded(path)])
    return paths


def _is_marker(file: DatasetFile) -> bool:
    """Whether it is what Spark or a desktop leaves beside data, such as `_SUCCESS`, a checksum or `.DS_Store`."""
    if file.rows is not None:
        return False
    path = PurePosixPath(file.path)
    if unpacked_name(path).suffix.lower() in READERS:
        return path.name.startswith("._")  # macOS keeps a file's attributes there
    return file.size == 0 or any(part.startswith(("_", ".")) and "=" not in part for part in path.parts)


def _typed_copy(blob: Path, file_path: str, destination: Destination) -> Path:
    """The upload as Parquet, made on first use by the reader that lands users' files. Deleting it loses nothing."""
    terms = encode_schema(destination.schema)
    if destination.notations:
        terms += json.dumps(destination.notations, sort_keys=True).encode()
    copy = blob.parent.with_name("typed") / f"{blob.name}-{hashlib.sha256(terms).hexdigest()[:16]}"
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        with (
            FileLock(copy.with_suffix(".lock")),
            tempfile.TemporaryDirectory(dir=copy.parent, ignore_cleanup_errors=True) as folder,
        ):
            if not copy.exists():  # or another reader was quicker
                _convert(blob, file_path, destination, Path(folder)).replace(copy)
    return copy


def _convert(blob: Path, file_path: str, destination: Destination, folder: Path) -> Path:
    # The reader goes by a file's suffix, and a blob has none.
    suffix, packing = re.findall(r"(?i)(\.(?!gz$)[a-z]{1,10})?(\.gz)?$", file_path)[0]
    source = shutil.copyfile(blob, folder / f"upload{suffix or '.csv'}{packing}")
    try:
        read_table(source, {}, destination).write(folder / "rows")
    except NotLanded as refusal:
        message = (
            f"{file_path} cannot be read with the dataset's schema. {refusal.problem} "
            "An upload takes no options: correct the file or the schema, or use Workspace.land."
        )
        raise Refused(message, "InvalidSchema", errorType="UnreadableFile", message=message) from None
    return folder / "rows"
