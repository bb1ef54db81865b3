"""A slip, and the table that it gives."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Slip:
    """A way to go wrong, in words that hold nothing to paste."""

    mistake: str  # a short name, as a verdict has
    cause: str  # whole sentences, for the learner


STALE = Slip("stale", "It is right for the feeds as they were, and newer rows have landed since. Build it again.")


@dataclass(frozen=True)
class Slipped:
    """The table that the solution gives once a slip is made in it."""

    slip: Slip
    table: pl.DataFrame
