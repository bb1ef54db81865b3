"""Steps 8.4 and 8.5: the learner's own backbone grows by batches, and nobody has to press build."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.checks.rows import same_rows
from labkit.checks.verdict import Halt, Status, Verdict, failed, not_started, passed, plural
from labkit.client import Client, Json
from labkit.course.drill import Drill, drill_log
from labkit.supply_chain.unit08_capstone.checks import FEWEST_ROWS, Capstone, declared, require
from labkit.triggers import cron

BATCHES = 3
MOST_ROWS = 100_000
LONGEST_WAIT = timedelta(hours=25)  # a day, even the one on which clocks go back


def feed_in_batches(drill: Drill) -> None:
    """Three builds from nothing: with the other feeds empty, with everything, and with a first batch. Then the rest."""
    facts, learner = declared(drill.attempt), drill.learner
    driving, output = (learner.resources.canonical(facts[fact]) for fact in ("driving", "output"))
    drill.adopt_transforms(output)
    read = {name for spec in learner.specs.resolve([output], upstream=True) for name in spec.inputs.values()}
    feeds = {name: learner.read(name) for name in sorted(read) if not learner.specs.producer(name)}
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
        drill.stage.write(driving, batch, "APPEND")
        _stop_on(drill.build(output), "The build after a new batch failed.")


def _rebuild(drill: Drill, output: str) -> str | None:
    """A new semantic version is the one way to a full build that `require_incremental` allows."""
    specs = drill.stage.specs
    for spec in specs.resolve([output], upstream=True):
        if settings := spec.incremental:
            settings = replace(settings, semantic_version=settings.semantic_version + 1)
        renewed = replace(spec, incremental=settings, fingerprint=f"{spec.fingerprint}+")
        specs.save(renewed, specs.code(spec), drill.stage.user)
    return drill.build(output)


def _stop_on(error: str | None, seen: str) -> None:
    if error:
        raise Halt(failed(seen, error, mistake="the build failed"))


def _path(client: Client, name: str, driving: str) -> dict[str, list[str]]:
    """The datasets that are built on the way from the driving table to `name`, each with its inputs on that way."""
    path: dict[str, list[str]] = {}
    for source in (client.transform(name) or {}).get("inputs", {}).values():
        if not client.dataset(source):
            cause = "Land it again, or publish the transform without it."
            raise Halt(failed(f"{name} is built from {source}, which is gone.", cause, mistake="an input is gone"))
        before = _path(client, source, driving)
        if before or client.rid(source) == client.rid(driving):
            path |= before | {name: [*path.get(name, []), source]}
    return path


def _require_incremental(client: Client, capstone: Capstone) -> None:
    for name, sources in _path(client, capstone.output_name, capstone.driving_name).items():
        job = client.jobs(name)[0]
        if not job["incremental"]:
            seen, cause = f"{name} was built whole after the last batch.", f"That is because {job['snapshotReason']}."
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
    (builds,), batched = drill_log(client), Capstone.read(client, attempt)
    _require_incremental(client, batched)
    whole = replace(batched, output=client.table(batched.output_name, end=builds["whole"]))
    require(whole.conserved())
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
    name, target = schedule["displayName"], schedule["action"]["target"]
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
