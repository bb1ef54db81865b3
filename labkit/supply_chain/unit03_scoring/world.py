"""Unit 3 starts with the feeds and the map of old supplier ids. Then one batch lands."""

import polars as pl

from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from labkit.supply_chain.feeds import ORDERS, SHIPMENTS

STORIES = {"a new batch lands": feeds.land_batch}


def handout(scenario: Scenario) -> dict[str, pl.DataFrame]:
    return feeds.with_old_ids(scenario)


def with_batch(scenario: Scenario, *extra_shipments: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The feeds once the first batch has landed, and any further shipments after it."""
    tables = feeds.with_old_ids(scenario)
    batch = feeds.batch(scenario, 0)
    shipments = pl.concat([tables[SHIPMENTS], batch.shipments, *extra_shipments])
    return tables | {ORDERS: pl.concat([tables[ORDERS], batch.orders]), SHIPMENTS: shipments}
