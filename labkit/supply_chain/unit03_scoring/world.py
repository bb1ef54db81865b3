"""Unit 3 starts with the feeds and the map of old supplier ids. Then one batch lands."""

import polars as pl

from labkit.course.scenario import Scenario
from labkit.course.scenario import Scenario as Scenario
from labkit.supply_chain import feeds
from labkit.supply_chain.feeds import ORDERS, SHIPMENTS


def _with_batch(scenario: Scenario, *extra_shipments: pl.DataFrame) -> dict[str, pl.DataFrame]:
    tables, batch = feeds.with_old_ids(scenario), feeds.batch(scenario, 0)
    shipments = pl.concat([tables[SHIPMENTS], batch.shipments, *extra_shipments])
    return tables | {ORDERS: pl.concat([tables[ORDERS], batch.orders]), SHIPMENTS: shipments}
