"""Stored queries, which a task's SQL reads as it reads tables."""

import json

from labkit.workspace.core.catalog import Catalog
from labkit.workspace.workloads.engine import Query


def find_view(catalog: Catalog, name: str) -> Query | None:
    stored = catalog.value("SELECT query FROM sql_views WHERE name = ?", name)
    return json.loads(stored) if stored else None


def store_view(catalog: Catalog, name: str, query: Query) -> None:
    catalog.execute("INSERT OR REPLACE INTO sql_views VALUES (?, ?)", name, json.dumps(query))
