"""Reading a dataset: its transactions, and the view of files that any span of them gives."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from sqlite3 import Row
from typing import Any

import polars as pl

from labkit.errors import NotFound, Refused
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.clock import in_utc, moment, optional_moment
from labkit.workspace.core.resources import Resource
from labkit.workspace.datasets import scanning
from labkit.workspace.datasets.blobs import Blobs, DatasetFile
from labkit.workspace.datasets.frames import decode_schema
from labkit.workspace.datasets.uploads import parquet_paths

BRANCH = "master"
AFTER_ALL = 2**62  # an id that no transaction reaches
TRANSACTIONS = "SELECT * FROM transactions WHERE dataset = ?"
COMMITS = f"{TRANSACTIONS} AND status = 'COMMITTED'"
IN_VIEW = "files.dataset = ?1 AND added BETWEEN ?2 AND ?3 AND (removed IS NULL OR removed > ?3)"
FILES_OF_VIEW = (
    "SELECT path, blob, size, rows, rid, closed FROM files JOIN transactions ON id = added"
    f" WHERE {IN_VIEW} ORDER BY added, path"
)
FILE_OF_VIEW = (  # left to itself, SQLite would walk the whole view to find one path
    "SELECT path, blob, size, rows, rid, closed FROM files INDEXED BY files_by_path JOIN transactions ON id = added"
    f" WHERE {IN_VIEW} AND path = ?4"
)


class TransactionType(StrEnum):
    SNAPSHOT = "SNAPSHOT"
    APPEND = "APPEND"
    UPDATE = "UPDATE"
    DELETE = "DELETE"

    @classmethod
    def parse(cls, name: str) -> "TransactionType":
        if str(name).upper() not in cls.__members__:
            raise Refused(f"{name!r} is not a transaction type. Use one of: {', '.join(cls)}.")
        return cls(name.upper())


class TransactionStatus(StrEnum):
    OPEN = "OPEN"
    COMMITTED = "COMMITTED"
    ABORTED = "ABORTED"


@dataclass(frozen=True, repr=False)
class Transaction:
    """One change to a dataset, as it stood when it was read. Give it to `at=` to read the view that it ends."""

    id: int
    rid: str
    dataset: str
    type: TransactionType
    status: TransactionStatus
    created: datetime
    closed: datetime | None
    owner: str | None
    job: str | None
    retention: bool
    rewrites: bool
    view_start: int
    schema: bytes | None
    progress: dict[str, Any] | None = field(compare=False)

    @classmethod
    def from_row(cls, row: Row) -> "Transaction":
        values: dict[str, Any] = dict(
            row,
            type=TransactionType(row["type"]),
            status=TransactionStatus(row["status"]),
            created=moment(row["created"]),
            closed=optional_moment(row["closed"]),
            progress=json.loads(row["progress"] or "null"),
        )
        return cls(**values)

    def __repr__(self) -> str:
        return f"<{self.type} {self.status} {self.closed or self.created:%Y-%m-%d %H:%M}>"


class History:
    def __init__(self, catalog: Catalog, blobs: Blobs, dataset: Resource) -> None:
        self.catalog = catalog
        self.blobs = blobs
        self.dataset = dataset

    def _all(self, query: str, *values: object) -> list[Transaction]:
        """The query's first parameter is the dataset's RID."""
        return [Transaction.from_row(row) for row in self.catalog.rows(query, self.dataset.rid, *values)]

    def _first(self, query: str, *values: object) -> Transaction | None:
        return next(iter(self._all(query, *values)), None)

    def transactions(self, *, before: int = AFTER_ALL, limit: int = -1) -> list[Transaction]:
        """The transactions of any status, newest first."""
        return self._all(f"{TRANSACTIONS} AND id < ? ORDER BY id DESC LIMIT ?", before, limit)

    def find(self, rid: str) -> Transaction | None:
        return self._first(f"{TRANSACTIONS} AND rid = ?", rid)

    def transaction(self, rid: str) -> Transaction:
        if found := self.find(rid):
            return found
        message = f"{self.dataset.name} has no transaction {rid}."
        raise NotFound(message, "TransactionNotFound", datasetRid=self.dataset.rid, transactionRid=rid)

    def head(self, *, before: int = AFTER_ALL) -> Transaction | None:
        """The newest committed transaction."""
        return self._first(f"{COMMITS} AND id < ? ORDER BY id DESC LIMIT 1", before)

    def at(self, point: Transaction | str | datetime) -> Transaction:
        """The transaction that is given, that has this RID, or that was the newest commit at this time."""
        if isinstance(point, Transaction | str):
            return self.transaction(point if isinstance(point, str) else point.rid)
        if not isinstance(point, datetime):
            raise Refused(f"at= takes a transaction, its RID or a datetime, not a {type(point).__name__}.")
        time = in_utc(point)
        if commit := self._first(f"{COMMITS} AND closed <= ? ORDER BY id DESC LIMIT 1", time.timestamp()):
            return commit
        message = f"{self.dataset.name} had no committed transaction by {time:%Y-%m-%d %H:%M:%S} UTC."
        raise NotFound(message, "DatasetViewNotFound", datasetRid=self.dataset.rid, branch=BRANCH)

    def schema_joined_by(self, type: TransactionType) -> pl.Schema | None:
        """The schema that the rows of a new transaction of this type must keep to, if there is one."""
        head = None if type is TransactionType.SNAPSHOT else self.head()
        return pl.Schema(decode_schema(head.schema)) if head and head.schema else None

    def last_progress(self) -> dict[str, Any] | None:
        """The progress record of the last job that committed here, whatever has been written since."""
        commit = self._first(f"{TRANSACTIONS} AND progress NOT NULL ORDER BY id DESC LIMIT 1")
        return commit.progress if commit else None

    def unfinished(self) -> Transaction | None:
        """The open transaction, of which a dataset has at most one."""
        return self._first(f"{TRANSACTIONS} AND status = 'OPEN'")

    def committed_from(self, first: int, limit: int = -1) -> list[Transaction]:
        """The commits from the id `first` on, oldest first."""
        return self._all(f"{COMMITS} AND id >= ? ORDER BY id LIMIT ?", first, limit)

    def commit_rids(self) -> list[str]:
        """The RIDs of all commits, oldest first."""
        query = "SELECT rid FROM transactions WHERE dataset = ? AND status = 'COMMITTED' ORDER BY id"
        return [rid for (rid,) in self.catalog.rows(query, self.dataset.rid)]

    def rows_added(self) -> dict[int, int]:
        """How many rows each commit's own files hold, by its id. A commit that added no file is left out."""
        query = "SELECT added, total(rows) FROM files WHERE dataset = ? GROUP BY added"
        return {added: int(rows) for added, rows in self.catalog.rows(query, self.dataset.rid)}

    def first_non_append(self, start: int) -> Transaction | None:
        """The oldest commit from the id `start` on that is not an APPEND."""
        return self._first(f"{COMMITS} AND id >= ? AND type != 'APPEND' ORDER BY id LIMIT 1", start)

    def first_rewrite(self, start: int, *, allow_retention: bool) -> Transaction | None:
        """The oldest commit from the id `start` on that did more than add files, or than retention if it is allowed."""
        query = (
            f"{COMMITS} AND id >= ? AND type != 'APPEND' AND (type != 'UPDATE' OR rewrites)"
            " AND NOT (retention AND ?) ORDER BY id LIMIT 1"
        )
        return self._first(query, start, allow_retention)

    def view(self, end: Transaction | None = None, *, start: int = 0) -> "DatasetView":
        """The files as they stood at `end` (by default now), less those from before transaction number `start`."""
        end = end or self.head()
        if end and end.status is not TransactionStatus.COMMITTED:
            message = f"Transaction {end.rid} is {end.status}, so it ends no view."
            parameters = {"datasetRid": self.dataset.rid, "transactionRid": end.rid, "transactionStatus": end.status}
            raise Refused(message, "TransactionNotCommitted", **parameters)
        return DatasetView(self, start, end)


@dataclass(frozen=True)
class DatasetView:
    history: History
    start: int
    end: Transaction | None

    def files(self, path: str | None = None) -> list[DatasetFile]:
        """The files of the view, oldest first; with `path`, just the file there."""
        if self.end is None:
            return []
        span = (self.history.dataset.rid, max(self.start, self.end.view_start), self.end.id)
        if path is None:
            rows = self.history.catalog.rows(FILES_OF_VIEW, *span)
        else:
            rows = self.history.catalog.rows(FILE_OF_VIEW, *span, path)
        return [DatasetFile(*row) for row in rows]

    def emptied(self) -> "DatasetView":
        """A view with the same schema and no files."""
        return DatasetView(self.history, AFTER_ALL, self.end)

    @property
    def schema(self) -> pl.Schema:
        dataset = self.history.dataset
        if self.end is None:
            message = f"{dataset.name} has no committed transaction yet: write or build it first."
            raise NotFound(message, "DatasetViewNotFound", datasetRid=dataset.rid, branch=BRANCH)
        if self.end.schema is None:
            message = f"{dataset.name} holds files but has no schema, so it cannot be read as a table."
            raise NotFound(message, "SchemaNotFound", datasetRid=dataset.rid, branchName=BRANCH)
        return pl.Schema(decode_schema(self.end.schema), check_dtypes=False)

    def required_columns(self) -> list[str]:
        start = self.end and self.end.view_start
        names = self.history.catalog.value("SELECT names FROM required_columns WHERE view_start = ?", start)
        return list(json.loads(names or "[]"))

    def scan(self, files: list[DatasetFile] | None = None) -> pl.LazyFrame:
        schema = self.schema
        files = self.files() if files is None else files
        assert self.end and self.end.schema
        if any(file.rows is None for file in files):  # an upload must fit the files before it, read or not
            parquet_paths(self.history.blobs, self.history.view(self.end).files(), schema)
        paths = parquet_paths(self.history.blobs, files, schema)
        return scanning.scan(paths, self.end.schema, small=scanning.is_small(files))

    def count(self, files: list[DatasetFile]) -> int:
        unknown = [file for file in files if file.rows is None]
        counted = self.scan(unknown).select(pl.len()).collect().item() if unknown else 0
        return int(counted + sum(file.rows or 0 for file in files))
