"""DuckDB, closed to everything but the tables that it is handed."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypedDict

import duckdb
import polars as pl

from labkit.errors import LabkitError

NO_EXTRAS = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
CLOSE = (
    "SET TimeZone = 'UTC'; SET enable_progress_bar = false;"
    "SET enable_external_access = false; SET lock_configuration = true"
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


@contextmanager
def connect() -> Iterator[duckdb.DuckDBPyConnection]:
    with (
        tempfile.TemporaryDirectory(prefix="labkit-sql-", ignore_cleanup_errors=True) as spill,
        duckdb.connect(config={"temp_directory": spill, **dict.fromkeys(NO_EXTRAS, False)}) as database,
    ):
        database.execute(CLOSE)
        yield database


def _quoted(path: Sequence[str]) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in path)


def evaluate(query: Query, scan: Callable[[str], pl.LazyFrame], values: Mapping[str, Any]) -> pl.DataFrame:
    try:
        with connect() as database:
            for number, (path, table) in enumerate(query["tables"]):
                rows = scan(table) if isinstance(table, str) else evaluate(table, scan, {})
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
