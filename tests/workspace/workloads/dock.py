"""A small source, and configurations that read it."""

from datetime import UTC, datetime

import polars as pl

NOW = datetime(2027, 5, 3, 8, tzinfo=UTC)
SOURCE, DESTINATION = "raw/dock", "out/dock"


def rows(*ids):
    return pl.DataFrame({"id": ids}, schema={"id": pl.Int64})


def ids(workspace, dataset=DESTINATION):
    return workspace.read(dataset)["id"].sort().to_list()


def source(name="dock", branch="main", **table):
    return {"table": {"catalog_id": "Supply Chain", "namespace": ["raw"], "name": name} | table, "branch": branch}


def task(sql="SELECT * FROM raw.dock", **more):
    return {"sql": sql, "destination": DESTINATION} | more


def incremental(sql="SELECT * FROM raw.dock", *, tables=(), **more):
    return {"tasks": [task(sql, tables=list(tables))], "incremental_source": source()} | more


def batch(sql="SELECT * FROM raw.dock", **more):
    return {"tasks": [task(sql, tables=[SOURCE])]} | more
