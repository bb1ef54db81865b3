"""The capstone's drill runs the learner's transform on their own feeds: changed one by one, and then in batches."""

from collections.abc import Iterator

import polars as pl

from labkit.checks.rows import as_text
from labkit.checks.verdict import Halt, failed, plural
from labkit.client import Json
from labkit.course.drill import Drill
from labkit.supply_chain import pipelines
from labkit.supply_chain.unit08_capstone.world import BATCHES, FEWEST_ROWS, declared, key_columns

MOST_ROWS = 100_000
MOST_NULL_KEYS = 3  # that are tried for one feed


def vary_the_feeds_then_send_batches(drill: Drill) -> None:
    """Builds the output whole, then with each other feed changed, then batch by batch, and at last whole again."""
    facts = declared(drill.attempt)
    learner = drill.learner
    driving, output = (learner.name_of(facts[fact]) for fact in ("driving", "output"))
    drill.adopt_transforms(output)
    read = {name for spec in learner.published_upstream(output) for name in spec.inputs.values()}
    feeds = {name: learner.read(name) for name in sorted(read) if not learner.published(name)}
    if driving not in feeds:
        cause = f"It starts from {', '.join(feeds) or 'no landed feed'}. Make {driving} an Input."
        raise Halt(failed(f"The transform does not read {driving}.", cause, mistake="the driving table is no input"))
    rows = _shuffled(drill, feeds.pop(driving), "arrival").head(MOST_ROWS)  # rows do not arrive in order of their keys
    if rows.height < FEWEST_ROWS:
        cause = f"Bring a table with at least {FEWEST_ROWS} rows, so that it can be fed in batches."
        raise Halt(failed(f"{driving} has {plural(rows.height, 'row')}.", cause, mistake="too few rows"))
    drill.land({driving: rows} | feeds)
    whole = _must_rebuild(drill, output, "A full build failed.")
    varied = {name: _vary(drill, output, name, feed, rows) for name, feed in feeds.items()}
    size = rows.height // 5
    drill.land({driving: rows.head(-BATCHES * size)})
    _must_rebuild(drill, output, "The build of the first rows failed.")
    for batch in rows.tail(BATCHES * size).iter_slices(size):
        drill.workspace.write(driving, batch, "APPEND")
        if error := drill.build(output):
            raise Halt(failed("The build after a new batch failed.", error, mistake="the build failed"))
    log = {
        "driving": driving,
        "key": key_columns(facts["key"], rows),
        "output": output,
        "whole": whole,
        "feeds": varied,
        "batched": drill.head(output),
        "last batch": {name: _last_job(drill, name) for name in pipelines.outputs(drill.workspace)},
    }
    # Last of all, so that a clock which moved at any time in the drill has moved between the two full builds.
    drill.note(**log, again=_must_rebuild(drill, output, "A second full build failed."))


def _shuffled(drill: Drill, rows: pl.DataFrame, purpose: str) -> pl.DataFrame:
    return rows.sort(drill.scenario.draw(purpose, 2**31, pl.int_range(pl.len())), maintain_order=True)


def _vary(drill: Drill, output: str, name: str, feed: pl.DataFrame, driving: pl.DataFrame) -> Json:
    """Builds with one feed changed in several ways, and then puts the feed back."""

    def build_with(changed: pl.DataFrame) -> Json:
        drill.land({name: changed})
        return _rebuild(drill, output)

    # Of all orders, the reverse is the one that changes the first row of every key.
    builds: Json = {"reversed": build_with(feed.reverse()), "emptied": build_with(feed.clear())}
    if builds["emptied"]["error"]:
        builds["mixed"] = build_with(
            pl.DataFrame([_shuffled(drill, one.to_frame(), one.name)[one.name] for one in feed])
        )
    builds["without nulls"] = [
        build_with(feed.filter(feed[theirs].is_not_null())) | {"ours": ours, "theirs": theirs}
        for ours, theirs in list(_keys_with_nulls(driving, feed))[:MOST_NULL_KEYS]
    ]
    drill.land({name: feed})
    return builds


def _keys_with_nulls(driving: pl.DataFrame, feed: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """The pairs of columns that both have nulls, and share so many values that they may be the keys of a join."""

    def values(table: pl.DataFrame) -> dict[str, set[str]]:
        """They are spelt so that cleaning a key, or pandas' making it a float, changes nothing."""
        texts = (as_text(one.drop_nulls().unique()) for one in table if one.has_nulls())
        return {one.name: set(one.str.strip_chars().str.to_uppercase().str.strip_suffix(".0")) for one in texts}

    in_feed = values(feed)
    for ours, held in values(driving).items():
        for theirs, listed in in_feed.items():
            if 2 * len(held & listed) > min(len(held), len(listed)):
                yield ours, theirs


def _last_job(drill: Drill, name: str) -> Json:
    commit = drill.workspace.head(name)
    return {"job": next((job.rid for job in drill.workspace.jobs(name)), None), "type": commit and commit.type}


def _rebuild(drill: Drill, output: str) -> Json:
    """Builds the output whole, even under `require_incremental`. Returns its new commit, or else the error."""
    drill.workspace.force_snapshots()
    before = drill.head(output)
    error = drill.build(output)
    commit = drill.head(output)
    if not error and commit == before:
        error = "The job committed nothing."
    return {"commit": None if error else commit, "error": error}


def _must_rebuild(drill: Drill, output: str, seen: str) -> str:
    build = _rebuild(drill, output)
    if build["error"]:
        raise Halt(failed(seen, build["error"], mistake="the build failed"))
    return str(build["commit"])
