"""The drill's builds: whether each feed is truly joined, and batches equal one full build."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from labkit.checks.changes import Changes, changes, stamps
from labkit.checks.verdict import Halt, Verdict, failed, plural
from labkit.client import Client, Json
from labkit.supply_chain.unit08_capstone.evidence.backbone import NOTHING_JOINED, path_to
from labkit.supply_chain.unit08_capstone.world import BATCHES

ALMOST_NOTHING = 0.02  # of the driving table's rows


@dataclass(frozen=True)
class Trials:
    """The builds of the drill, each of which is compared with its first full build."""

    client: Client
    log: Json

    def _read(self, commit: str) -> pl.DataFrame:
        return self.client.table(self.log["output"], end=commit)

    @cached_property
    def driving(self) -> pl.DataFrame:
        return self.client.table(self.log["driving"])

    @cached_property
    def whole(self) -> pl.DataFrame:
        """The first full build, less any column such as loaded_at."""
        first = self._read(self.log["whole"])
        return first.drop(stamps(first, self._read(self.log["again"])))

    @cached_property
    def key(self) -> list[str]:
        return [column for column in self.log["key"] if column in self.whole.columns]

    def changes_in(self, commit: str, *, reordered: bool = False) -> Changes:
        return changes(self.whole, self._read(commit), self.key, reordered=reordered)

    @cached_property
    def _emptied(self) -> dict[str, Changes]:
        """What emptying each feed changed, where that could be built."""
        commits = {feed: builds["emptied"]["commit"] for feed, builds in self.log["feeds"].items()}
        return {feed: self.changes_in(commit) for feed, commit in commits.items() if commit}

    def require_repeatable(self) -> None:
        if self.whole.is_empty():
            raise Halt(failed(f"A full build of {self.log['output']} has no rows.", mistake="empty output"))
        if moved := self.changes_in(self.log["again"], reordered=True):
            cause = "The code leaves something to chance. Where it chooses a row, sort first, and break every tie."
            seen = f"Two full builds of the same feeds differ in {_extent(moved)}."
            raise Halt(failed(seen, cause, moved.shown, mistake="a row was picked at random"))

    def require_joined(self) -> dict[str, int | None]:
        """How many rows of the driving table each other feed reaches; None if that cannot be told."""
        if not self.log["feeds"]:
            cause = "Read each other feed through an Input of the transform, and join it there."
            raise Halt(failed(f"The transform reads only {self.log['driving']}.", cause, mistake=NOTHING_JOINED))
        reach = {feed: self._reach(feed, builds) for feed, builds in self.log["feeds"].items()}
        if all(map(self._gives_one_value, reach)):
            seen = f"Every row gets the same values from {', '.join(reach)}."
            raise Halt(failed(seen, "Join a feed by a key, so that rows get their own.", mistake=NOTHING_JOINED))
        for feed, builds in self.log["feeds"].items():
            self._require_no_luck(feed, builds)
            self._require_nulls_unmatched(feed, builds)
        return reach

    def _reach(self, feed: str, builds: Json) -> int | None:
        """Halts if the feed reaches no row, or almost none."""
        if (moved := self._emptied.get(feed)) is None:  # a check or a pivot may need rows
            if (mixed := builds["mixed"]["commit"]) and not self.changes_in(mixed):
                raise Halt(self._not_joined(feed, "its values mixed up"))
            return None
        if not moved:
            raise Halt(self._not_joined(feed, "no rows"))
        if moved.rows.is_empty():  # it only takes rows away
            return None
        reached = moved.rows.n_unique(self.key) if self.key == self.log["key"] else moved.rows.height
        size = self.client.table(feed).height
        # A short feed, such as a list of returns, is rightly joined to few rows.
        if reached < ALMOST_NOTHING * self.driving.height and reached < size / 2:
            seen = f"{feed} has {plural(size, 'row')}, and reaches only {self.rate(reached)}."
            cause = (
                "Compare the keys on both sides. If a filter leaves so few on purpose, "
                "also keep a column that shows the match, such as a count taken before the filter."
            )
            raise Halt(failed(seen, cause, moved.shown, mistake="a feed matches almost nothing"))
        return min(reached, self.driving.height)

    def rate(self, reached: int) -> str:
        return f"{reached:,} of {plural(self.driving.height, 'row')} ({reached / self.driving.height:.1%})"

    def _not_joined(self, feed: str, change: str) -> Verdict:
        seen = f"The output is the same when {feed} has {change}, so nothing in it comes from that feed."
        own = set(self.client.schema(feed)) - set(self.driving.columns)
        if blank := [one.name for one in self.whole if one.name in own and one.null_count() == len(one)]:
            cause = f"{blank[0]} is null in every row. Compare the keys on both sides: widgets.inspect_join shows them."
            return failed(seen, cause, mistake=NOTHING_JOINED)
        cause = "Join it on a key that matches, and keep something that it brings; or take it out of the Inputs."
        return failed(seen, cause, mistake=NOTHING_JOINED)

    def _gives_one_value(self, feed: str) -> bool:
        columns = self._emptied[feed].columns if feed in self._emptied else []
        return bool(columns) and all(self.whole[column].n_unique() == 1 for column in columns)

    def _require_no_luck(self, feed: str, builds: Json) -> None:
        seen = f"With the rows of {feed} in another order,"
        if error := builds["reversed"]["error"]:
            cause = f"A dataset promises no order. If your code needs one, sort the rows there.\n{error}"
            raise Halt(failed(f"{seen} the build failed.", cause, mistake="a feed's order is relied on"))
        if moved := self.changes_in(builds["reversed"]["commit"], reordered=True):
            cause = (
                f"So their order decides which row of {feed} is used, as it does in unique(), drop_duplicates() and "
                "first(). Add the rows up, or sort them by a rule that breaks every tie before you choose one."
            )
            seen = f"{seen} the output differs in {_extent(moved)}."
            raise Halt(failed(seen, cause, moved.shown, mistake="a row was picked at random"))

    def _require_nulls_unmatched(self, feed: str, builds: Json) -> None:
        for trial in (trial for trial in builds["without nulls"] if trial["commit"]):
            moved = self.changes_in(trial["commit"])
            if self.key != self.log["key"] or moved.rows.is_empty():
                continue
            keyless = self.driving.filter(pl.col(trial["ours"]).is_null()).select(self.key)
            if not changes(keyless, moved.rows.select(self.key).unique(), self.key):
                seen = (
                    f"The {plural(keyless.height, 'row')} whose {trial['ours']} is null took values "
                    f"from the rows of {feed} whose {trial['theirs']} is null."
                )
                cause = "A null key matched a null key, as it does in pandas' merge. Drop the feed's null keys first."
                raise Halt(failed(seen, cause, moved.shown, mistake="null keys matched"))

    def require_incremental(self) -> None:
        for name, sources in path_to(self.client, self.log["output"], self.log["driving"]).items():
            job = self._last_batch(name)
            if not job["incremental"]:
                seen = f"{name} was built whole after the last batch."
                raise Halt(failed(seen, f"That is because {job['snapshotReason']}.", mistake="not incremental"))
            for source in sources:
                if (count := job["rowsRead"].get(source, 0)) >= self.client.table(source).height:
                    cause = "Read it in the default mode, which gives the new rows, and keep it out of snapshot_inputs."
                    seen = f"For the last batch, the job read all {plural(count, 'row')} of {source}."
                    raise Halt(failed(seen, cause, mistake="everything is recomputed"))
            if self.log["last batch"][name]["type"] == "SNAPSHOT":
                cause = "The old rows have not changed. Write only the new ones, in the default mode."
                raise Halt(failed(f"The last batch rewrote all of {name}.", cause, mistake="the output is replaced"))

    def _last_batch(self, name: str) -> Json:
        """The job that built a dataset after the last batch."""
        return dict(self.client.get(f"/lab/jobs/{self.log['last batch'][name]['job']}"))

    def require_batches_equal(self) -> None:
        if not (moved := self.changes_in(self.log["batched"])):
            return
        seen = f"After {BATCHES} batches, the output differs from one full build in {_extent(moved)}."
        for name in path_to(self.client, self.log["output"], self.log["driving"]):
            read = self._last_batch(name)["rowsRead"]
            inputs = (self.client.transform(name) or {})["inputs"]
            unseen = [argument for argument, source in inputs.items() if read.get(source) == 0]
            if unseen:
                cause = f"An input gives only its new rows, and a still feed has none. Add {unseen} to snapshot_inputs."
                raise Halt(failed(seen, cause, moved.shown, mistake="a still feed is not a snapshot input"))
        cause = "A row must follow from its own driving row and the other feeds, not from the rows that came with it."
        raise Halt(failed(seen, cause, moved.shown, mistake="a row depends on its batch"))


def _extent(moved: Changes) -> str:
    rows = plural(moved.rows.height + moved.added, "row")
    return f"{rows} ({', '.join(moved.columns)})" if moved.columns else rows
