"""The immutable files that hold a workspace's data. The catalog says which dataset each belongs to."""

import io
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import polars as pl

from labkit.errors import Refused
from labkit.workspace.datasets.frames import Frame, encode_schema


@dataclass(frozen=True)
class Blob:
    name: str
    size: int
    rows: int | None = None  # None unless it is Parquet
    schema: bytes | None = None


@dataclass(frozen=True)
class DatasetFile:
    """A blob as a view of a dataset holds it."""

    path: str
    blob: str
    size: int
    rows: int | None
    transaction: str
    updated: float


class Blobs:
    def __init__(self, folder: Path, durable: bool) -> None:
        self.folder = folder
        self.durable = durable
        folder.mkdir(exist_ok=True)

    def path(self, name: str) -> Path:
        return self.folder / Path(name).name

    @contextmanager
    def _new(self) -> Iterator[Path]:
        path = self.folder / uuid.uuid4().hex
        try:
            yield path
        except BaseException:
            self.discard(path.name)
            raise
        if self.durable:
            _sync(path, os.O_RDWR)
            if os.name == "posix":  # elsewhere a folder cannot be opened, and needs no sync
                _sync(self.folder, os.O_RDONLY)

    def put_frame(self, frame: Frame, metadata: dict[str, str] | None = None) -> Blob:
        if not (schema := frame.collect_schema()):
            raise Refused("A table needs at least one column.")
        with self._new() as path:
            if isinstance(frame, pl.DataFrame):
                content = io.BytesIO()  # straight to a file, polars spends twice as long in the system
                frame.write_parquet(content, compression="snappy", metadata=metadata)
                path.write_bytes(content.getbuffer())
                rows = frame.height
            else:
                frame.sink_parquet(path, compression="snappy", metadata=metadata)
                rows = _count(path)
            return Blob(path.name, path.stat().st_size, rows, encode_schema(schema))

    def put_file(self, content: BinaryIO, file_name: str) -> Blob:
        with self._new() as path:
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            if not file_name.lower().endswith(".parquet"):
                return Blob(path.name, path.stat().st_size)
            try:
                schema = pl.scan_parquet(path, glob=False).collect_schema()
                return Blob(path.name, path.stat().st_size, _count(path), encode_schema(schema))
            except pl.exceptions.PolarsError:
                raise Refused(f"{file_name} is not a Parquet file.") from None

    def share_with(self, other: "Blobs") -> None:
        """Gives another store every blob. They never change, so a hard link is as good as a copy."""
        for path in self.folder.iterdir():
            try:
                other.path(path.name).hardlink_to(path)
            except OSError:  # another disk
                shutil.copyfile(path, other.path(path.name))

    def discard(self, name: str) -> None:
        """Deletes a blob that no dataset holds. One that stays, as on Windows while it is read, costs only space."""
        with suppress(OSError):
            self.path(name).unlink()


def _count(path: Path) -> int:
    return int(pl.scan_parquet(path, glob=False).select(pl.len()).collect().item())


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
