"""The capstone's checks. They judge a backbone of unknown columns, from what the learner declares about it."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

import polars as pl

from labkit.checks import datasets
from labkit.checks.attempt import UNDECLARED, Attempt, written_answer
from labkit.checks.changes import Changes, changes, stamps
from labkit.checks.datasets import is_table
from labkit.checks.diagnosis import Feeds, diagnose
from labkit.checks.formulas import Arithmetic
from labkit.checks.grain import KeyFault, grain_holds
from labkit.checks.rows import Mismatch, same_rows, wrong_column
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, passed, plural
from labkit.client import Client, Json
from labkit.course.drill import drill_log
from labkit.graphs import Graph, built_from
from labkit.supply_chain.unit08_capstone.world import BATCHES, declared, key_columns
from labkit.triggers import cron

NOTHING_JOINED = "nothing was joined"
# Shares of the driving table's rows.
ALMOST_NOTHING = 0.02
FEW = 0.2
LONGEST_WAIT = timedelta(hours=25)  # a day, even the one on which clocks go back


def _require(verdict: Verdict) -> None:
    if verdict.status is not Status.PASSED:
        raise Halt(verdict)


def _is_landed(client: Client, name: str) -> bool:
    return is_table(client, name) and client.build_of(name, next(client.commits(name))["rid"]) is None


def _require_driving(client: Client, name: str) -> None:
    if not client.dataset(name):
        raise Halt(not_started(f"There is no dataset {name} yet.", "Land it, or declare its name as it is."))
    datasets.require_commit(client, name)
    if not _is_landed(client, name):
        cause = "The driving table is the yardstick, so it must be a file as you landed it. Clean it in the backbone."
        raise Halt(failed(f"{name} was made by a build.", cause, mistake="the driving table was built"))


@dataclass(frozen=True)
class Capstone:
    """A learner's backbone beside the driving table that they landed."""

    client: Client
    library: str
    driving_name: str
    key: list[str]
    money: str
    output_name: str
    driving: pl.DataFrame
    output: pl.DataFrame

    @classmethod
    def read(cls, client: Client, attempt: Attempt) -> "Capstone":
        """Halts unless there is a backbone at all: built, with rows, and more than a copy of the driving table."""
        name, key, money, output_name = declared(attempt).values()
        _require_driving(client, name)
        _require(datasets.built_with_rows(client, output_name))
        driving = client.table(name)
        output = client.table(output_name)
        if set(output.columns) <= set(driving.columns) and not changes(output, driving, key=[]):
            cause = "Join another feed to it, and keep something that the feed brings."
            raise Halt(failed(f"{output_name} holds nothing but a copy of {name}.", cause, mistake=NOTHING_JOINED))
        return cls(
            client=client,
            library=attempt.library,
            driving_name=name,
            key=key_columns(key, driving),
            money=money,
            output_name=output_name,
            driving=driving,
            output=output,
        )

    def feeds(self) -> Feeds:
        """The driving table, and all else that was landed. A deployed frame does not say which it was made from."""
        names = (name for name in self.client.dataset_names() if not name.startswith("scratch/"))
        return {name: self.client.table(name) for name in names if _is_landed(self.client, name)}

    def grain(self, key: list[str]) -> Verdict:
        """The declared key must name one row. So must the driving table's, if it does so there."""
        verdict = grain_holds(self.output, key)
        if not verdict.is_done and set(key) == set(self.key):
            self._require_key()
        if not grain_holds(self.driving, self.key).is_done or set(self.key) - set(self.output.columns):
            return verdict
        finest = grain_holds(self.output, self.key)
        if finest.mistake == KeyFault.REPEATED:
            why = diagnose(self.output, self.driving.select(self.key), self.key, self.feeds, library=self.library)
            return replace(finest, cause=why.cause or "Compare the frame's height before and after each step.")
        if verdict.mistake == KeyFault.REPEATED and finest.status is Status.PASSED:
            cause = f"The rows are finer than that. Their key is the driving table's: ({', '.join(self.key)})."
            return replace(verdict, cause=cause)
        return verdict

    def conserved(self) -> Verdict:
        """Each row of the driving table must be there once, with its money."""
        self._require_key()
        formula = self._formula()
        right = self._amounts(self.driving, formula.of(self.driving))
        found = self._amounts(self.output, self._kept_money(formula, right))
        ours, theirs = (f"{plural(one.height, 'row')} and {one[self.money].sum():,.2f}" for one in (found, right))

        def feeds() -> Feeds:
            """The diagnosis looks for the money in a feed, so an expression must be worked out there."""
            return {**self.feeds(), self.driving_name: self.driving.with_columns(right[self.money])}

        verdict = diagnose(found, right, self.key, feeds, money=[self.money], library=self.library)
        if verdict.status is Status.PASSED:
            return passed(f"Both tables have {ours} in {self.money}, and they agree row by row.")
        seen = f"{self.output_name} has {ours} in {self.money}, against {theirs} in {self.driving_name}. {verdict.seen}"
        cause = verdict.cause or "Keep each row of the driving table once, with its key and its money as they are."
        mistake = "the money changed" if verdict.mistake == wrong_column(self.money) else verdict.mistake
        return replace(verdict, seen=seen, cause=cause, mistake=mistake)

    def _require_key(self) -> None:
        if (verdict := grain_holds(self.driving, self.key)).status is not Status.PASSED:
            cause = 'Declare columns that tell its rows apart, as in key="Order, Line". A row of totals has no key.'
            if verdict.mistake == KeyFault.COLUMN_MISSING:
                cause = verdict.cause
            seen = f"In {self.driving_name}: {verdict.seen}"
            raise Halt(replace(verdict, seen=seen, cause=cause, mistake="not the driving table's key"))
        self._require_kept(self.key)

    def _require_kept(self, columns: list[str]) -> None:
        if absent := [column for column in columns if column not in self.output.columns]:
            cause = "Keep the driving table's key and money under their own names."
            seen = f"{self.output_name} has no column {absent[0]}."
            raise Halt(failed(seen, cause, mistake=Mismatch.MISSING_COLUMN))

    def _formula(self) -> Arithmetic:
        amounts = [one for one in self.driving if one.dtype.is_numeric() and one.name not in self.key]
        amounts = [one for one in amounts if (one != 0).any()]
        formula = Arithmetic.read(self.money, pl.DataFrame(amounts).schema)
        if formula and formula.of(self.driving).fill_nan(0).ne(0).any():
            return formula
        cause = (
            f"It has amounts in: {', '.join(one.name for one in amounts) or 'no column'}. Declare one, or arithmetic "
            'on them such as money="Price * Qty". If yours landed as text, list its gaps in nulls=.'
        )
        seen = f"{self.money} gives no amounts in {self.driving_name}."
        raise Halt(failed(seen, cause, mistake="not a money column"))

    def _amounts(self, table: pl.DataFrame, money: pl.Series) -> pl.DataFrame:
        return table.select(*self.key, money.cast(pl.Float64).fill_nan(0).fill_null(0).alias(self.money))

    def _kept_money(self, formula: Arithmetic, right: pl.DataFrame) -> pl.Series:
        """The backbone's money: from the declared columns or, if they are gone, in a column that holds their result."""
        if set(formula.columns) - set(self.output.columns):
            for one in (one for one in self.output if one.dtype.is_numeric()):
                if same_rows(self._amounts(self.output, one), right, self.key, money=[self.money]).is_done:
                    return one
        self._require_kept(formula.columns)
        if odd := [column for column in formula.columns if not self.output.schema[column].is_numeric()]:
            raise Halt(failed(f"{odd[0]} is no longer a number.", "Leave it as it is.", mistake=Mismatch.WRONG_TYPE))
        return formula.of(self.output)


def design_is_written(client: Client, attempt: Attempt) -> Verdict:
    if not attempt.key:
        return UNDECLARED
    facts = {"grain": attempt.grain, "grain's key": ", ".join(attempt.key)} | declared(attempt)
    if is_table(client, facts["output"]):
        facts["output"] += f" ({', '.join(client.schema(facts['output']))})"
    return written_answer(attempt, "8.1", {f"declared {name}": fact for name, fact in facts.items()})


def declared_grain_holds(client: Client, attempt: Attempt) -> Verdict:
    return Capstone.read(client, attempt).grain(attempt.key) if attempt.key else UNDECLARED


def rows_and_money_are_conserved(client: Client, attempt: Attempt) -> Verdict:
    return Capstone.read(client, attempt).conserved()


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
        if all(self._gives_one_value(builds) for builds in self.log["feeds"].values()):
            seen = f"Every row gets the same values from {', '.join(reach)}."
            raise Halt(failed(seen, "Join a feed by a key, so that rows get their own.", mistake=NOTHING_JOINED))
        for feed, builds in self.log["feeds"].items():
            self._require_no_luck(feed, builds)
            self._require_nulls_unmatched(feed, builds)
        return reach

    def _reach(self, feed: str, builds: Json) -> int | None:
        """Halts if the feed reaches no row, or almost none."""
        if not builds["emptied"]["commit"]:  # a check or a pivot may need rows
            if (mixed := builds["mixed"]["commit"]) and not self.changes_in(mixed):
                raise Halt(self._not_joined(feed, "its values mixed up"))
            return None
        if not (moved := self.changes_in(builds["emptied"]["commit"])):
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

    def _gives_one_value(self, builds: Json) -> bool:
        if not builds["emptied"]["commit"]:
            return False
        columns = self.changes_in(builds["emptied"]["commit"]).columns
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
        for name, sources in _path(self.client, self.log["output"], self.log["driving"]).items():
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
        for name in _path(self.client, self.log["output"], self.log["driving"]):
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


def joins_and_batches_hold(client: Client, attempt: Attempt) -> Verdict:
    trials = Trials(client, *drill_log(client))
    trials.require_repeatable()
    reach = trials.require_joined()
    trials.require_incremental()
    trials.require_batches_equal()
    rows = plural(trials.whole.height, "row")
    sentences = [f"After {BATCHES} batches, all {rows} equal one full build, and the last job read only new rows."]
    for feed, reached in reach.items():
        if reached is None:
            sentences.append(f"{feed} is joined, but emptying it did not show its match rate.")
        else:
            sentences.append(f"{feed} reaches {trials.rate(reached)}.")
    few = [feed for feed, reached in reach.items() if reached and reached < FEW * trials.driving.height]
    note = f"Few rows get anything from {' and '.join(few)}. If you expected more, compare the keys." if few else ""
    return passed(" ".join(sentences), note)


def _path(client: Client, output: str, driving: str) -> Graph:
    """The datasets that are built on the way from the driving table to the output, each with its inputs on that way."""
    lineage = datasets.lineage_of(client, output)
    for name, sources in lineage.items():
        if gone := next((source for source in sources if not client.dataset(source)), None):
            cause = "Land it again, or publish the transform without it."
            raise Halt(failed(f"{name} is built from {gone}, which is gone.", cause, mistake="an input is gone"))
    return built_from(lineage, [name for name in lineage if client.rid(name) == client.rid(driving)])


def _follows(trigger: Json, driving: str) -> bool:
    """Whether it fires within a day of new rows in the driving table, when nothing else changes."""
    match trigger["type"]:
        case "and":
            times = [part for part in trigger["triggers"] if part["type"] == "time"]  # these must hold at one instant
            return all(_follows(part, driving) for part in trigger["triggers"]) and all(
                one == times[0] for one in times
            )
        case "or":
            return any(_follows(part, driving) for part in trigger["triggers"])
        case "time":
            clock = cron(trigger["cronExpression"], trigger["timeZone"])
            year = (datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=day) for day in range(365))
            return all((due := clock.next_time(day)) and due - day <= LONGEST_WAIT for day in year)
    return bool(trigger["type"] == "datasetUpdated" and trigger["datasetRid"] == driving)


def _keeps_fresh(client: Client, schedule: Json, driving: str, path: list[str]) -> Verdict:
    name = schedule["displayName"]
    target = schedule["action"]["target"]
    if schedule["paused"]:
        return failed(f"The schedule {name!r} is paused.", "Resume it.", mistake="paused")
    if not _follows(schedule["trigger"], client.rid(driving)):
        cause = f'Use updated("{driving}"), or a cron that fires every day. After &, both sides have to happen.'
        return failed(
            f"New rows in {driving} can wait over a day for {name!r}.", cause, mistake="the trigger misses new rows"
        )
    follows_path = target["type"] == "upstream" or client.rid(driving) in target.get("inputRids", [])
    built = {*map(client.rid, path)} - {*target.get("ignoredRids", [])} if follows_path else target["targetRids"]
    if left := [one for one in path if client.rid(one) not in built]:
        cause = f"New rows reach the backbone through {left[0]}. Pass upstream=True."
        return failed(f"The schedule {name!r} does not build {left[0]}.", cause, mistake="a step is left out")
    return passed(f"The schedule {name!r} is active, and builds the backbone within a day of new rows in {driving}.")


def schedule_keeps_it_fresh(client: Client, attempt: Attempt) -> Verdict:
    output = declared(attempt)["output"]
    if not (client.dataset(output) and (schedules := client.schedules_of(output))):
        return not_started(f"No schedule builds {output} yet.", "Make one with lab.create_schedule.")
    driving = declared(attempt)["driving"]
    _require_driving(client, driving)
    if not (path := list(_path(client, output, driving))):
        cause = f"No published transform leads from {driving} to {output}. Make it an Input."
        return failed("The schedule has nothing to keep fresh.", cause, mistake="the driving table is no input")
    verdicts = [_keeps_fresh(client, schedule, driving, path) for schedule in schedules]
    return max(verdicts, key=lambda verdict: verdict.share)
