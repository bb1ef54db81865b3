"""The capstone's checks. They judge a backbone of unknown columns, from what the learner declares about it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import chain, combinations

import polars as pl

from labkit.checks import datasets
from labkit.checks.attempt import UNDECLARED, Attempt, written_answer
from labkit.checks.datasets import is_table
from labkit.checks.grain import KeyFault, grain_holds
from labkit.checks.rows import Mismatch, as_text, same_rows, wrong_column
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, passed, plural
from labkit.client import Client, Json
from labkit.course.drill import drill_log
from labkit.graphs import Graph, built_from
from labkit.supply_chain.unit08_capstone.world import BATCHES, FEWEST_ROWS, declared
from labkit.triggers import cron

MOST_PAIRED_COLUMNS = 8
CAUSES: dict[str, str] = {
    Mismatch.MISSING_ROWS: 'An inner join or a filter dropped them, or their key was changed. Join with how="left".',
    Mismatch.EXTRA_ROWS: 'A full or right join brought in rows of the other feed. Join with how="left".',
}
LONGEST_WAIT = timedelta(hours=25)  # a day, even the one on which clocks go back


def _require(verdict: Verdict) -> None:
    if verdict.status is not Status.PASSED:
        raise Halt(verdict)


def _is_landed(client: Client, name: str) -> bool:
    return datasets.is_table(client, name) and client.build_of(name, next(client.commits(name))["rid"]) is None


def _spelt(values: pl.Series) -> pl.Series:
    """The distinct values, so spelt that each is recognised after it has been cleaned or cast."""
    return as_text(values.unique()).str.strip_chars().str.to_uppercase().unique()


def _could_give(feed: pl.DataFrame, values: pl.Series) -> bool:
    """Whether most of the numbers are in the feed's column of that name, or are its totals or averages by some key."""
    name = values.name if values.name in feed.columns else values.name.removesuffix("_right")
    if name not in feed.columns:
        return False
    if not feed.schema[name].is_numeric():  # parsed from text, or a count, by a rule that cannot be known
        return True
    wanted = values.drop_nulls().cast(pl.Float64).round().unique()
    keys = [one.name for one in feed if one.name != name and not one.dtype.is_nested() and not one.dtype.is_float()]
    rows = feed.with_columns(pl.col(pl.String).str.strip_chars().str.to_uppercase(), pl.col(name).cast(pl.Float64))
    summaries = (
        rows.group_by(key).agg(summary)[name]
        for key in chain(combinations(keys, 1), combinations(keys[:MOST_PAIRED_COLUMNS], 2))
        for summary in (pl.sum(name), pl.mean(name), pl.median(name))
    )
    return any(2 * wanted.is_in(one.round().implode()).sum() >= len(wanted) for one in chain([rows[name]], summaries))


@dataclass(frozen=True)
class Capstone:
    """A learner's backbone beside the driving table and the other feeds that they landed."""

    driving_name: str
    key: list[str]
    money: str
    output_name: str
    driving: pl.DataFrame
    output: pl.DataFrame
    others: Mapping[str, pl.DataFrame]

    @classmethod
    def read(cls, client: Client, attempt: Attempt) -> "Capstone":
        """Halts unless there is a backbone at all: built, with rows, from a sound driving table and another feed."""
        name, key, money, output = declared(attempt).values()
        if not client.dataset(name):
            raise Halt(not_started(f"There is no dataset {name} yet.", "Land it, or declare its name as it is."))
        datasets.require_commit(client, name)
        driving = client.table(name)
        columns = [key] if key in driving.columns else list(dict.fromkeys(part.strip() for part in key.split(",")))
        if not _is_landed(client, name):
            cause = (
                "The driving table is the yardstick, so it must be a file as you landed it. Clean it in the backbone."
            )
            raise Halt(failed(f"{name} was made by a build.", cause, mistake="the driving table was built"))
        _require_sound(driving, name, columns, money)
        _require(datasets.built_with_rows(client, output))
        taken = {client.rid(name), client.rid(output)}
        landed = [one for one in client.dataset_names() if client.rid(one) not in taken and _is_landed(client, one)]
        others = {one: client.table(one) for one in landed if not one.startswith(("scratch/", "drill/"))}
        capstone = cls(name, columns, money, output, driving, client.table(output), others)
        capstone.require_joined()
        return capstone

    def source_of(self, column: str) -> str | None:
        """The other feed that a column came from. Text is known by its values; a sum has new ones, so by its name."""
        if self.output.schema[column] != pl.String:
            names = {column, column.removesuffix("_right")}
            return next((name for name, feed in self.others.items() if names & set(feed.columns)), None)
        distinct = _spelt(self.output[column].drop_nulls())
        for name, feed in self.others.items():
            known = (_spelt(one) for one in feed if not one.dtype.is_nested())
            # One value may be new: a gap that was filled with a word such as "unknown".
            if any(distinct.is_in(one.implode()).sum() >= max(len(distinct) - 1, 1) for one in known):
                return name
        return None

    def require_joined(self) -> None:
        for values in self.output:
            is_new = values.name not in self.driving.columns and values.n_unique() > 1
            if is_new and self._is_joined(values) and not self._is_own(values):
                return
        raise Halt(
            failed(
                f"No column of {self.output_name} comes from a feed other than {self.driving_name}.",
                "Join another landed feed, and keep at least one of its columns under its own name: as it is, "
                "or as a total or an average. "
                "If you did, and that column is all null, the keys did not match.",
                mistake="nothing was joined",
            )
        )

    def _is_joined(self, values: pl.Series) -> bool:
        if values.dtype.is_numeric():
            return any(_could_give(feed, values) for feed in self.others.values())
        return self.source_of(values.name) is not None

    def _is_own(self, values: pl.Series) -> bool:
        """Whether it only repeats a column of the driving table, as a cleaned key does."""
        kept = (one for one in self.output if one.name in self.driving.columns and not one.dtype.is_nested())
        if values.dtype == pl.String:  # the column that it was cleaned from may have been dropped
            distinct = _spelt(values)
            return any(distinct.is_in(_spelt(one).implode()).all() for one in self.driving if one.dtype == pl.String)
        return any(values.equals(one) for one in kept if one.dtype == values.dtype)

    def grain(self, key: list[str]) -> Verdict:
        """Both the declared key and the driving table's must name one row."""
        for columns in (key, self.key):
            verdict = grain_holds(self.output, columns)
            if verdict.mistake == KeyFault.REPEATED:
                return replace(verdict, cause=self._why_repeated(columns))
            if verdict.status is not Status.PASSED:
                return verdict
        return grain_holds(self.output, key)

    def _why_repeated(self, key: list[str]) -> str:
        if key != self.key and grain_holds(self.output, self.key).status is Status.PASSED:
            return f"The rows are finer than that. Their key is the driving table's: ({', '.join(self.key)})."
        finest = self.key if set(self.key) <= set(self.output.columns) else key
        varying = self.output.group_by(finest).n_unique().drop(finest).max()
        joined = (one.name for one in varying if one[0] > 1 and one.name not in self.driving.columns)
        feed = next(filter(None, map(self.source_of, joined)), "another feed")
        return f"The join to {feed} met several rows for one key. Bring that feed to one row a key first."

    def conserved(self) -> Verdict:
        def amounts(table: pl.DataFrame) -> pl.DataFrame:
            return table.select(*self.key, pl.col(self.money).cast(pl.Float64).fill_nan(0).fill_null(0))

        if absent := [column for column in (*self.key, self.money) if column not in self.output.columns]:
            cause = "Keep the driving table's key and money column under their own names."
            return failed(f"{self.output_name} has no column {absent[0]}.", cause, mistake=Mismatch.MISSING_COLUMN)
        if not self.output.schema[self.money].is_numeric():
            return failed(f"{self.money} is no longer a number.", "Leave it as it is.", mistake=Mismatch.WRONG_TYPE)
        found = amounts(self.output)
        right = amounts(self.driving)
        ours, theirs = (f"{plural(one.height, 'row')} and {one[self.money].sum():,.2f}" for one in (found, right))
        if (verdict := same_rows(found, right, self.key, money=[self.money])).status is Status.PASSED:
            return passed(f"Both tables have {ours} in {self.money}, and they agree row by row.")
        if verdict.mistake == Mismatch.REPEATED_ROWS:
            cause = self._why_repeated(self.key)
        else:
            cause = CAUSES.get(verdict.mistake, "Leave the key and the money as they are, and derive new columns.")
        seen = f"{self.output_name} has {ours} in {self.money}, against {theirs} in {self.driving_name}. {verdict.seen}"
        mistake = "the money changed" if verdict.mistake == wrong_column(self.money) else verdict.mistake
        return replace(verdict, seen=seen, cause=cause, mistake=mistake)


def _require_sound(driving: pl.DataFrame, name: str, key: list[str], money: str) -> None:
    if driving.height < FEWEST_ROWS:
        cause = f"Bring a table with at least {FEWEST_ROWS} rows, so that it can be fed in batches."
        raise Halt(failed(f"{name} has {plural(driving.height, 'row')}.", cause, mistake="too few rows"))
    if (verdict := grain_holds(driving, key)).status is not Status.PASSED:
        cause = 'Declare columns that tell its rows apart, as in key="Order, Line". A row of totals has no key.'
        if verdict.mistake == KeyFault.COLUMN_MISSING:
            cause = verdict.cause
        raise Halt(
            replace(verdict, seen=f"In {name}: {verdict.seen}", cause=cause, mistake="not the driving table's key")
        )
    amounts = [one.name for one in driving if one.dtype.is_numeric() and one.name not in key and (one != 0).any()]
    if money not in amounts:
        cause = (
            f"It has amounts in: {', '.join(amounts) or 'no column'}. If yours landed as text, list its gaps in nulls=."
        )
        raise Halt(failed(f"{money} is not a column of amounts in {name}.", cause, mistake="not a money column"))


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


def _path(client: Client, output: str, driving: str) -> Graph:
    """The datasets that are built on the way from the driving table to the output, each with its inputs on that way."""
    lineage = datasets.lineage_of(client, output)
    for name, sources in lineage.items():
        if gone := next((source for source in sources if not client.dataset(source)), None):
            cause = "Land it again, or publish the transform without it."
            raise Halt(failed(f"{name} is built from {gone}, which is gone.", cause, mistake="an input is gone"))
    return built_from(lineage, [name for name in lineage if client.rid(name) == client.rid(driving)])


def _require_incremental(client: Client, capstone: Capstone) -> None:
    for name, sources in _path(client, capstone.output_name, capstone.driving_name).items():
        job = client.jobs(name)[0]
        if not job["incremental"]:
            seen = f"{name} was built whole after the last batch."
            cause = f"That is because {job['snapshotReason']}."
            raise Halt(failed(seen, cause, mistake="not incremental"))
        for source in sources:
            if (count := job["rowsRead"].get(source, 0)) >= client.table(source).height:
                cause = "Read it in the default mode, which gives the new rows, and keep it out of snapshot_inputs."
                seen = f"For the last batch, the job read all {plural(count, 'row')} of {source}."
                raise Halt(failed(seen, cause, mistake="everything is recomputed"))
        if next(client.commits(name))["transactionType"] == "SNAPSHOT":
            cause = "The old rows have not changed. Write only the new ones, in the default mode."
            raise Halt(failed(f"The last batch rewrote all of {name}.", cause, mistake="the output is replaced"))


def batches_equal_full_build(client: Client, attempt: Attempt) -> Verdict:
    (builds,) = drill_log(client)
    batched = Capstone.read(client, attempt)
    _require_incremental(client, batched)
    whole = replace(batched, output=client.table(batched.output_name, end=builds["whole"]))
    _require(whole.conserved())
    if builds["alone"]:
        alone = client.table(batched.output_name, end=builds["alone"])
        if same_rows(alone, whole.output, whole.key).status is Status.PASSED:
            cause = "Read each feed through an Input of the transform, and join it there."
            return failed("The output is the same with the other feeds empty.", cause, mistake="nothing was joined")
    verdict = same_rows(batched.output, whole.output, whole.key)
    if verdict.status is Status.PASSED:
        rows = plural(whole.output.height, "row")
        return passed(f"After {BATCHES} batches, all {rows} equal one full build, and the last job read only new rows.")
    inputs = (client.transform(batched.output_name) or {})["inputs"]
    read = client.jobs(batched.output_name)[0]["rowsRead"]
    mistake = "a row depends on its batch"
    cause = "A row must follow from its own driving row and the other feeds: no total, rank, watermark or time of day."
    if unseen := [argument for argument, source in inputs.items() if not read.get(source)]:
        mistake = "a still feed is not a snapshot input"
        cause = f"An input gives only its new rows, and a still feed has none. Add {unseen} to snapshot_inputs."
    return replace(
        verdict, seen=f"The output differs from one full build. {verdict.seen}", cause=cause, mistake=mistake
    )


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
    driving = Capstone.read(client, attempt).driving_name
    if not (path := list(_path(client, output, driving))):
        cause = f"No published transform leads from {driving} to {output}. Make it an Input."
        return failed("The schedule has nothing to keep fresh.", cause, mistake="the driving table is no input")
    verdicts = [_keeps_fresh(client, schedule, driving, path) for schedule in schedules]
    return max(verdicts, key=lambda verdict: verdict.share)
