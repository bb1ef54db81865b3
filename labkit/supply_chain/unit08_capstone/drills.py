"""The capstone's drill feeds the learner's own driving table to their transform in batches."""

import polars as pl

from labkit.checks.verdict import Halt, failed
from labkit.course.drill import Drill
from labkit.supply_chain.unit08_capstone.world import BATCHES, FEWEST_ROWS, declared

MOST_ROWS = 100_000


def feed_in_batches(drill: Drill) -> None:
    """Builds from nothing three times: with the other feeds empty, with everything, and with the first rows.

    Then it appends the rest of the driving table in batches, and builds after each.
    """
    facts = declared(drill.attempt)
    learner = drill.learner
    driving, output = (learner.name_of(facts[fact]) for fact in ("driving", "output"))
    drill.adopt_transforms(output)
    read = {name for spec in learner.published_upstream(output) for name in spec.inputs.values()}
    feeds = {name: learner.read(name) for name in sorted(read) if not learner.published(name)}
    if driving not in feeds:
        cause = f"It starts from {', '.join(feeds) or 'no landed feed'}. Make {driving} an Input."
        raise Halt(failed(f"The transform does not read {driving}.", cause, mistake="the driving table is no input"))
    # Rows do not arrive in the order of their keys or dates.
    rows = feeds.pop(driving).sort(drill.scenario.draw("arrival", 2**31, pl.int_range(pl.len())), maintain_order=True)
    rows = rows.head(MOST_ROWS)
    drill.land({driving: rows} | {name: feed.clear() for name, feed in feeds.items()})
    alone = None if _rebuild(drill, output) else drill.head(output)
    drill.land(feeds)
    _stop_on(_rebuild(drill, output), "A full build failed.")
    drill.note(alone=alone, whole=drill.head(output))
    size = max(rows.height, FEWEST_ROWS) // 5
    drill.land({driving: rows.head(-BATCHES * size)})
    _stop_on(_rebuild(drill, output), "The build of the first rows failed.")
    for batch in rows.tail(BATCHES * size).iter_slices(size):
        drill.workspace.write(driving, batch, "APPEND")
        _stop_on(drill.build(output), "The build after a new batch failed.")


def _rebuild(drill: Drill, output: str) -> str | None:
    """Builds the output whole, even under `require_incremental`. Returns the error if the build fails."""
    drill.workspace.force_snapshots()
    return drill.build(output)


def _stop_on(error: str | None, seen: str) -> None:
    if error:
        raise Halt(failed(seen, error, mistake="the build failed"))
