"""Small pipelines that several test modules share."""

import polars as pl

from labkit.transforms import Input, Output, incremental, transform


def rows(*ids):
    return pl.DataFrame({"id": ids}, schema={"id": pl.Int64})


def ids(workspace, dataset):
    return sorted(workspace.read(dataset)["id"])


def copier(source="in", target="out", limit=None, **settings):
    @incremental(**settings)
    @transform.using(output=Output(target), source=Input(source, transaction_limit=limit))
    def copy(output, source):
        output.write_table(source.polars(lazy=True))

    return copy
