"""Unit 2 starts with the four feeds, and nothing happens to them."""

import polars as pl

from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds


def handout(scenario: Scenario) -> dict[str, pl.DataFrame]:
    return feeds.initial(scenario)
