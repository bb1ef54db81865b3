"""Writing to datasets. Files reach the disk first; one catalog commit then makes them all visible."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl

from labkit.errors import Conflict, NotFound, Refused
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.interrupts import block
from labkit.workspace.core.resources import Resources
from labkit.workspace.datasets.blobs import Blob, Blobs
from labkit.workspace.datasets.frames import decode_schema, encode_schema, extend_schema
from labkit.workspace.datasets.history import BRANCH, History, Transaction, TransactionStatus, TransactionType

MAX_FILE_PATH = 1024


class Datasets:
    def __init__(self, catalog: Catalog, resources: Resources) -> None:
        self.catalog = catalog
        self.resources = resources
        self.blobs = Blobs(catalog.folder / "files", catalog.durable)

    def history(self, name: str, *, trashed_too: bool = False) -> History:
        found = self.resources.find(name) if trashed_too else None
        return History(self.catalog, self.blobs, found or self.resources.dataset(name))

    def head(self, name: str) -> Transaction | None:
        """The newest commit of a dataset, which need not exist."""
        return self.history(name).head() if self.resources.find(name) else None

    def begin(
        self,
        name: str,
        type: str,
        user: str,
        *,
        owner: str | None = None,
        job: str | None = None,
        retention: bool = False,
    ) -> "Draft":
        """Opens a transaction. One with an `owner` is aborted when that owner is gone."""
        type = TransactionType.parse(type)
        if retention and type is not TransactionType.DELETE:
            raise Refused("Only a DELETE transaction can stand for a retention policy.")
        with self.catalog.atomic():
            history = History(self.catalog, self.blobs, self.resources.ensure_dataset(name, user))
            dataset = history.dataset
            if (unfinished := history.unfinished()) and not self._abort_if_abandoned(history, unfinished):
                message = f"{dataset.name} already has an open transaction. Commit or abort that one first."
                raise Conflict(message, "OpenTransactionAlreadyExists", datasetRid=dataset.rid, branchName=BRANCH)
            rid = self.catalog.new_rid("transaction")
            self.catalog.insert(
                "transactions",
                rid=rid,
                dataset=dataset.rid,
                type=type,
                status=TransactionStatus.OPEN,
                created=self.catalog.now(),
                owner=owner,
                job=job,
                retention=retention,
            )
            return Draft(history, rid)

    def commit_file(self, name: str, type: str, user: str, blob: Blob, path: str | None = None) -> Transaction:
        """A whole one-file transaction, which no other writer ever sees open."""
        with _discarding(self.blobs, blob), self.catalog.atomic():
            draft = self.begin(name, type, user)
            draft.add(blob, path)
            return draft.commit()

    def _abort_if_abandoned(self, history: History, transaction: Transaction) -> bool:
        abandoned = transaction.owner is not None and self.catalog.is_gone(transaction.owner)
        if abandoned:
            Draft(history, transaction.rid).abort_if_open()
        return abandoned

    def abort_abandoned(self) -> None:
        for row in self.catalog.rows("SELECT * FROM transactions WHERE status = 'OPEN' AND owner NOT NULL"):
            self._abort_if_abandoned(self.history(row["dataset"], trashed_too=True), Transaction.from_row(row))

    def opened_by(self, job: str) -> dict[str, str]:
        """The RID of the transaction that a job opened on each output, by the output's RID."""
        return dict(map(tuple, self.catalog.rows("SELECT dataset, rid FROM transactions WHERE job = ?", job)))

    def drafts_of(self, job: str) -> dict[str, "Draft"]:
        """The open transactions by which a running job holds its outputs, by the output's name."""
        rows = self.catalog.rows("SELECT dataset, rid FROM transactions WHERE status = 'OPEN' AND job = ?", job)
        drafts = [Draft(self.history(dataset, trashed_too=True), rid) for dataset, rid in rows]
        return {draft.history.dataset.name: draft for draft in drafts}

    def hand_over(self, job: str, owner: str) -> None:
        """Gives a job's transactions another owner."""
        self.catalog.execute("UPDATE transactions SET owner = ? WHERE job = ?", owner, job)

    def hand_over_all(self, owner: str) -> None:
        self.catalog.execute("UPDATE transactions SET owner = ? WHERE owner NOT NULL", owner)

    def set_schema(self, transaction: Transaction, schema: pl.Schema, required: list[str]) -> None:
        """Says how to read the view that ends at the transaction, and which of its columns are never null."""
        self.catalog.update("transactions", transaction.rid, schema=encode_schema(schema))
        replace = "INSERT OR REPLACE INTO required_columns VALUES (?, ?)"
        self.catalog.execute(replace, transaction.view_start, json.dumps(required))


@contextmanager
def _discarding(blobs: Blobs, blob: Blob) -> Iterator[None]:
    """Deletes the blob if the block is refused. That comes before anything is committed, so it is then nobody's."""
    try:
        yield
    except Refused:
        blobs.discard(blob.name)
        raise


class Draft:
    """An open transaction."""

    def __init__(self, history: History, rid: str) -> None:
        self.history = history
        self.catalog = history.catalog
        self.rid = rid
        self._about = {"datasetRid": history.dataset.rid, "transactionRid": rid}

    @block
    def _open(self) -> Iterator[Transaction]:
        with self.catalog.atomic():
            transaction = self.history.transaction(self.rid)
            if transaction.status is not TransactionStatus.OPEN:
                message = f"This transaction is already {transaction.status}. Open a new one."
                raise Refused(message, "TransactionNotOpen", **self._about, transactionStatus=transaction.status)
            yield transaction

    def _wrong_type(self, transaction: Transaction, message: str) -> Refused:
        return Refused(message, "InvalidTransactionType", **self._about, transactionType=transaction.type)

    def add(self, blob: Blob, path: str | None = None) -> None:
        if path is None:
            path = f"part-{uuid.uuid5(uuid.NAMESPACE_URL, f'{self.rid}/{self.catalog.sequence()}').hex[:16]}.parquet"
        with _discarding(self.history.blobs, blob), self._open() as transaction:
            if len(path) > MAX_FILE_PATH or not path.isprintable() or {"", ".", ".."} & set(path.split("/")):
                message = f"{path[:80]!r} is not a file path such as 'week-1/monday.parquet'."
                raise Refused(message, "InvalidFilePath", filePath=path)
            if transaction.type is TransactionType.DELETE:
                raise self._wrong_type(transaction, "A DELETE transaction only drops files; it cannot add them.")
            if transaction.type is TransactionType.APPEND and self.history.view().files(path):
                message = (
                    f"{self.history.dataset.name} already has {path}. An APPEND cannot overwrite it; an UPDATE can."
                )
                raise NotFound(message, "FileAlreadyExists", **self._about, path=path)
            replaced = self.catalog.value("SELECT blob FROM staged WHERE txn = ? AND path = ?", transaction.id, path)
            stage = "INSERT OR REPLACE INTO staged VALUES (?, ?, ?, ?, ?, ?)"
            self.catalog.execute(stage, transaction.id, path, blob.name, blob.size, blob.rows, blob.schema)
            if replaced:
                self._discard(replaced)

    def _discard(self, blob: str) -> None:
        """A rollback would stage the blob again, so its file stays until the commit."""
        self.catalog.after_commit(partial(self.history.blobs.discard, blob))

    def drop(self, path: str) -> None:
        with self._open() as transaction:
            if transaction.type is not TransactionType.DELETE:
                raise self._wrong_type(transaction, f"Only a DELETE transaction drops files, not {transaction.type}.")
            if not self.history.view().files(path):
                dataset = self.history.dataset
                message = f"{dataset.name} has no file {path!r}."
                raise NotFound(message, "FileNotFoundOnBranch", datasetRid=dataset.rid, branchName=BRANCH, path=path)
            self.catalog.execute("INSERT OR REPLACE INTO staged (txn, path) VALUES (?, ?)", transaction.id, path)

    def retype(self, type: TransactionType) -> None:
        """Changes its type, since a job learns its write mode only as it runs."""
        with self._open():
            self.catalog.update("transactions", self.rid, type=type)

    def commit(self, progress: dict[str, Any] | None = None) -> Transaction:
        dataset = self.history.dataset
        with self._open() as transaction:
            previous = None if transaction.type is TransactionType.SNAPSHOT else self.history.head()
            view_start = previous.view_start if previous else transaction.id
            schema = previous.schema if previous else None
            rewrites = False
            for file in self.catalog.rows("DELETE FROM staged WHERE txn = ? RETURNING *", transaction.id):
                rewrites |= self._remove_from_view(file["path"], view_start, removed_by=transaction.id)
                if file["blob"]:
                    details = {key: file[key] for key in ("path", "blob", "size", "rows")}
                    self.catalog.insert("files", dataset=dataset.rid, added=transaction.id, **details)
                if file["schema"] and file["schema"] != schema:
                    existing = decode_schema(schema) if schema else None
                    schema = encode_schema(extend_schema(existing, decode_schema(file["schema"]), dataset.name))
            self.catalog.update(
                "transactions",
                self.rid,
                status=TransactionStatus.COMMITTED,
                closed=self.catalog.now(),
                rewrites=rewrites,
                view_start=view_start,
                schema=schema,
                progress=progress and json.dumps(progress),
            )
            self.catalog.announce("datasetUpdated", dataset.name)
            return self.history.transaction(self.rid)

    def _remove_from_view(self, path: str, view_start: int, removed_by: int) -> bool:
        """Returns whether the view had a file there."""
        remove = (
            "UPDATE files INDEXED BY files_by_path SET removed = ?"
            " WHERE dataset = ? AND path = ? AND added >= ? AND removed IS NULL RETURNING 1"
        )
        return bool(self.catalog.rows(remove, removed_by, self.history.dataset.rid, path, view_start))

    def abort(self) -> Transaction:
        with self._open() as transaction:
            staged = self.catalog.rows("DELETE FROM staged WHERE txn = ? RETURNING blob", transaction.id)
            self.catalog.update("transactions", self.rid, status=TransactionStatus.ABORTED, closed=self.catalog.now())
            for (blob,) in staged:
                if blob:
                    self._discard(blob)
        return self.history.transaction(self.rid)

    @property
    def is_open(self) -> bool:
        transaction = self.history.find(self.rid)  # none, if opening it was rolled back
        return transaction is not None and transaction.status is TransactionStatus.OPEN

    def abort_if_open(self) -> None:
        with self.catalog.atomic():
            if self.is_open:
                self.abort()
