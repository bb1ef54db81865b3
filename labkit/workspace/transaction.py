"""An open transaction, as a user fills it file by file."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from labkit.errors import LabkitError
from labkit.workspace.datasets import Datasets, Draft
from labkit.workspace.history import TransactionType
from labkit.workspace.tables import as_frame


class OpenTransaction:
    def __init__(self, datasets: Datasets, draft: Draft) -> None:
        self._datasets, self._draft, self.rid, self.aborted = datasets, draft, draft.rid, False
        self._written: set[str] = set()

    def write(self, path: str, content: Any) -> None:
        """Adds a frame as a Parquet file, or bytes as they are."""
        blobs = self._datasets.blobs
        blob = (
            blobs.put_file(io.BytesIO(content), path)
            if isinstance(content, bytes)
            else blobs.put_frame(as_frame(content))
        )
        self._draft.add(blob, path)
        self._written.add(path)

    def land(self, file: str | Path, path: str | None = None, **options: Any) -> None:
        """Like `Workspace.land`; `path` names the file in the dataset."""
        if not isinstance(file, str | Path) or not isinstance(path, str | None):
            raise LabkitError("tx.land takes one file, and may take its path in the dataset as text. Call it per file.")
        history = self._draft.history
        default = f"{Path(file).stem}.parquet"
        if path is None and default in self._written:
            raise LabkitError(f"This transaction already has {default}. Give {file} another: tx.land(file, path).")
        table = read_for(self._datasets, history.dataset.name, history.transaction(self.rid).type, file, options)
        self.write(path or default, table)

    def delete(self, path: str) -> None:
        self._draft.drop(path)

    def abort(self) -> None:
        self._draft.abort()
        self.aborted = True


def read_for(
    datasets: Datasets, dataset: str, type: TransactionType, file: str | Path, options: dict[str, Any]
) -> pl.DataFrame:
    """A file that joins a view is read with that view's types."""
    from labkit.workspace.landing import read_table

    view = datasets.history(dataset).view() if datasets.resources.find(dataset) else None
    joins = view and view.end and view.end.schema and type is not TransactionType.SNAPSHOT
    return read_table(Path(file), like=view.schema if view and joins else None, **options)
