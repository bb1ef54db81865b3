"""DuckDB, closed to everything but the tables that it is handed."""

import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

import duckdb
import polars as pl

from labkit.errors import LabkitError
from labkit.workspace.datasets.frames import Frame

NO_EXTRAS: dict[str, Any] = dict.fromkeys(
    ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements"), False
)
CLOSE = (
    "SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false;"
    "SET allowed_configs = ['enable_progress_bar']; SET lock_configuration = true"
)


class Query(TypedDict):
    sql: str
    parameters: list[str]
    tables: "list[tuple[Sequence[str], str | Query]]"  # each name as the SQL writes it, with its dataset or view


def datasets_of(query: Query) -> set[str]:
    """Returns the datasets that a query reads, itself or through views."""
    names: set[str] = set()
    for _, table in query["tables"]:
        names |= {table} if isinstance(table, str) else datasets_of(table)
    return names


class _Database(threading.local):
    """A thread's own database, since opening one takes longer than most queries do."""

    connection: duckdb.DuckDBPyConnection | None = None
    spill: Path | None = None  # set when it is closed, at its first use


_database = _Database()


def open_without_threads() -> None:
    """Gives this thread a new database that its forks can use. Each closes it, with a spill folder of its own."""
    _database.connection = duckdb.connect(config={**NO_EXTRAS, "threads": 1, "async_threads": 0})
    _database.spill = None


def _closed_database() -> tuple[duckdb.DuckDBPyConnection, Path]:
    if _database.connection is None or _database.spill is None:
        database = _database.connection or duckdb.connect(config=NO_EXTRAS)
        _database.connection = None  # so that one which Ctrl+C leaves half closed is not used
        spill = Path(tempfile.gettempdir(), f"labkit-sql-{uuid.uuid4().hex}")
        database.execute("SET temp_directory = ?", [str(spill)]).execute(CLOSE)
        _database.spill = spill
        _database.connection = database
    return _database.connection, _database.spill


@contextmanager
def connect() -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to an empty database. Whatever is made through it is gone when the block ends."""
    database, spill = _closed_database()
    try:
        spill.mkdir(mode=0o700, parents=True)
        with database.cursor() as connection:
            connection.execute("SET enable_progress_bar = false; BEGIN")  # and never committed
            yield connection
    except (duckdb.InternalException, duckdb.FatalException):  # after which a database refuses all work
        _database.connection = None
        raise
    finally:
        shutil.rmtree(spill, ignore_errors=True)


def _quoted(path: Sequence[str]) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in path)


def evaluate(query: Query, scan: Callable[[str], Frame], values: Mapping[str, Any]) -> pl.DataFrame:
    # Views first: two open connections could not each make a table of one name.
    tables = [(path, scan(of) if isinstance(of, str) else evaluate(of, scan, {})) for path, of in query["tables"]]
    try:
        with connect() as database:
            for number, (path, rows) in enumerate(tables):
                handle = f"labkit table {number}"
                database.register(handle, rows)
                for depth in range(1, len(path)):
                    database.execute(f"CREATE SCHEMA IF NOT EXISTS {_quoted(path[:depth])}")
                database.execute(f"CREATE VIEW {_quoted(path)} AS FROM {_quoted([handle])}")
            bound = {name: values[name] for name in query["parameters"]}
            result = database.sql(query["sql"], params=bound).to_arrow_table()
    except duckdb.Error as error:
        raise LabkitError(f"The SQL failed, so nothing was published. {error}") from None
    names = [name.lower() for name in result.column_names]
    for column in result.schema:
        if names.count(column.name.lower()) > 1:
            raise LabkitError(f"The SQL gives two columns called {column.name}. Drop one, or rename it with AS.")
        if "interval" in str(column.type):
            raise LabkitError(f"A table cannot hold the INTERVAL {column.name}. Make it a number with date_diff.")
    return pl.DataFrame(result)
