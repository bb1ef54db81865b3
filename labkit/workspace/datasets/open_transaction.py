"""An open transaction, as a user fills it file by file."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from labkit.errors import LabkitError, Refused
from labkit.workspace.datasets.blobs import Blob, Blobs
from labkit.workspace.datasets.frames import decode_schema, extend_schema, storable
from labkit.workspace.datasets.history import Transaction, TransactionType
from labkit.workspace.datasets.landing import read_table, unpacked_name
from labkit.workspace.datasets.landing.notation import Destination, Landed, merged, recorded
from labkit.workspace.datasets.uploads import parquet_paths
from labkit.workspace.datasets.writing import Datasets, Draft


class OpenTransaction:
    """What `Workspace.transaction` gives. Nothing in it can be read until its block ends."""

    def __init__(self, datasets: Datasets, draft: Draft) -> None:
        self._datasets = datasets
        self._draft = draft
        self._written: dict[str, Blob] = {}
        self.rid = draft.rid
        self.aborted = False

    def write(self, path: str, content: Any) -> None:
        """Adds a frame as a Parquet file, or bytes as they are. Raises Refused if the path was used already."""
        self._require_unused(path)
        blobs = self._datasets.blobs
        if isinstance(content, bytes):
            blob = blobs.put_file(io.BytesIO(content), path)
        else:
            history = self._draft.history
            blob = blobs.put_frame(storable(content, history.schema_joined_by(history.transaction(self.rid).type)))
        self._add(blob, path)

    def land(self, file: str | Path, path: str | None = None, **options: Any) -> None:
        """Like `Workspace.land`; `path` names the file in the dataset."""
        if not isinstance(file, str | Path) or not isinstance(path, str | None):
            raise LabkitError("tx.land takes one file, and may take its path in the dataset as text. Call it per file.")
        history = self._draft.history
        path = path or _landed_name(file)
        self._require_unused(path)
        type = history.transaction(self.rid).type
        destination = _destination(self._datasets, history.dataset.name, type, path, self._written)
        self._add(_stored(self._datasets.blobs, read_table(Path(file), options, destination)), path)

    def _require_unused(self, path: str) -> None:
        if path in self._written:
            raise Refused(
                f"This transaction already has {path}, and a second file there would replace the first. "
                "Give each its own path, as in tx.land(file, path) or tx.write(path, frame)."
            )

    def _add(self, blob: Blob, path: str) -> None:
        self._draft.add(blob, path)
        self._written[path] = blob

    def delete(self, path: str) -> None:
        """Drops a file from the view. Raises Refused unless the transaction is a DELETE and the file is there."""
        self._draft.drop(path)

    def abort(self) -> None:
        """Ends the transaction with nothing committed."""
        self._draft.abort()
        self.aborted = True


def land_file(
    datasets: Datasets, dataset: str, file: str | Path, type: str, user: str, options: dict[str, Any]
) -> Transaction:
    """Lands one file in a transaction of its own."""
    path = _landed_name(file)
    destination = _destination(datasets, dataset, TransactionType.parse(type), path, staged={})
    blob = _stored(datasets.blobs, read_table(Path(file), options, destination))
    return datasets.commit_file(dataset, type, user, blob, path)


def _landed_name(file: str | Path) -> str:
    return f"{unpacked_name(file).stem}.parquet"


def _stored(blobs: Blobs, landed: Landed) -> Blob:
    return blobs.put_frame(landed.rows, landed.metadata)


def _destination(
    datasets: Datasets, dataset: str, type: TransactionType, path: str, staged: dict[str, Blob]
) -> Destination:
    """What a file at `path` will stand beside: the view, unless it is replaced, and its transaction's other files."""
    schema = pl.Schema()
    paths = []
    history = datasets.history(dataset) if datasets.resources.find(dataset) else None
    if history and (joined := history.schema_joined_by(type)):
        schema = joined
        kept = [file for file in history.view().files() if file.path != path and file.path not in staged]
        paths = parquet_paths(datasets.blobs, kept, schema)
    for blob in staged.values():
        if blob.schema:
            schema = extend_schema(schema, decode_schema(blob.schema), dataset)
            paths.append(datasets.blobs.path(blob.name))
    return Destination(schema, paths, merged(map(recorded, paths)))
