"""What a dataset's transactions and schedules show, by Foundry's own routes."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import polars as pl

from labkit.checks.datasets import Column, lineage_of, require_last_build_sound, require_table
from labkit.checks.rows import as_text
from labkit.checks.verdict import Verdict, failed, not_started, passed, plural, unknown
from labkit.client import Client, Json, Missing

PROXY = "This is a proxy: no read API shows @incremental itself, only its effect on transactions."


def require_no_failed_build(client: Client, name: str) -> None:
    """Halts with the error if the last job failed, on the dataset or on one that it is built from."""
    for one in lineage_of(client, name):
        if client.dataset(one):
            require_last_build_sound(client, one)


def inputs_as_built(client: Client, name: str, inputs: Iterable[str]) -> dict[str, pl.DataFrame] | None:
    """The inputs as they stood when the dataset's newest commit was begun.

    None if none has changed since, or if one had no rows yet.
    """
    begun = datetime.fromisoformat(next(client.commits(name))["createdTime"])
    ends = {}
    for source in inputs:
        earlier = (one for one in client.commits(source) if datetime.fromisoformat(one["closedTime"]) <= begun)
        if (end := next(earlier, None)) is None:
            return None
        ends[source] = end["rid"]
    if all(end == next(client.commits(source))["rid"] for source, end in ends.items()):
        return None
    return {source: client.table(source, end=end) for source, end in ends.items()}


def was_appended_to(client: Client, name: str, key: str, next_step: str) -> Verdict:
    """Whether a build added rows that the dataset lacked, as told by the column `key`.

    `next_step` says how to get the build that would settle it.
    """
    require_table(client, name, {key: Column("text", "the feed that drives the table")})
    commits = list(client.commits(name))
    by_hand = False
    for commit, before in pairwise(commits):
        if commit["transactionType"] not in ("APPEND", "UPDATE"):
            continue
        added = {file["path"] for file in client.files(name, start=commit["rid"], end=commit["rid"])}
        if not added or added & {file["path"] for file in client.files(name, end=before["rid"])}:
            continue
        if (build := client.build_of(name, commit["rid"])) is None:
            by_hand = True
            continue
        new = client.table(name, start=commit["rid"], end=commit["rid"])
        if key not in new.columns or new.is_empty():
            continue
        if fault := _added_again(new, client.table(name, end=before["rid"]), key) or _read_whole(client, name, build):
            return replace(fault, cause=f"{fault.cause} {next_step}")
        if commit["transactionType"] == "APPEND":
            return passed(f"A build put an APPEND, COMMITTED transaction on {name}.", PROXY)
        difference = "That is incremental too. With strict_append=True it would be an APPEND, which cannot overwrite."
        return passed(f"A build put an UPDATE on {name} that only added files.", f"{difference} {PROXY}")
    require_no_failed_build(client, name)
    if by_hand:
        cause = "Rows written by hand leave no record of what was read, so the next build cannot carry on from them."
        return failed(f"Rows were appended to {name}, but not by a build.", cause, mistake="a hand-written APPEND")
    return _why_nothing_was_appended(client, name, commits[0], next_step)


def _why_nothing_was_appended(client: Client, name: str, newest: Json, next_step: str) -> Verdict:
    if (build := client.build_of(name, newest["rid"])) is None:
        return unknown(f"The last transaction on {name} belongs to no build.", next_step)
    if newest["transactionType"] != "SNAPSHOT":
        return unknown("The last build had nothing to append: it added no file of new rows.", next_step)
    job = _job_in(client, name, build)
    if job is None:
        seen = "The last build wrote a SNAPSHOT, as a first build does, or one with a new version or v2_semantics."
        return unknown(seen, next_step)
    if job["incremental"]:
        seen = "The last job ran incrementally, but replaced its output with a SNAPSHOT."
        return unknown(seen, f"Let @incremental choose the write mode. {next_step}")
    if not job["published"]:
        return unknown("The last build deployed a frame, as a SNAPSHOT.", f"Publish a transform. {next_step}")
    return unknown(f"The last build wrote a SNAPSHOT, because {job['snapshotReason']}.", next_step)


def _job_in(client: Client, name: str, build: Json) -> Json | None:
    """The build's job on the dataset. Only the local platform shows it."""
    return next((job for job in client.jobs(name) if job["buildRid"] == build["rid"]), None)


def _added_again(new: pl.DataFrame, old: pl.DataFrame, key: str) -> Verdict | None:
    if key not in old.columns:
        return None
    again = new.select(key).filter(as_text(new[key]).is_in(as_text(old[key]).implode()))
    if again.is_empty():
        return None
    return failed(
        f"The build added {plural(again.height, 'row')} whose {key} was there already.",
        "It should add only what is new, which takes @incremental and the default read mode. "
        "Change semantic_version to be rid of the repeats.",
        again.sort(key),
        mistake="old rows added again",
    )


def _read_whole(client: Client, name: str, build: Json) -> Verdict | None:
    """The fault of a job that added rows without being incremental."""
    job = _job_in(client, name, build)
    if job is None or job["incremental"]:
        return None
    cause = f"That is because {job['snapshotReason']}. Let @incremental choose the write mode."
    return failed("The job added rows, but it ran on the whole of its inputs.", cause, mistake="not incremental")


def has_own_schedule(client: Client, name: str) -> Verdict:
    """Passes if a schedule targets this dataset and no other."""
    if not client.dataset(name) or not (schedules := client.schedules_of(name)):
        return not_started(f"No schedule targets {name} yet.", "On Foundry this list can lag an edit by up to an hour.")
    for schedule in schedules:
        if schedule["action"]["target"]["targetRids"] == [client.rid(name)]:
            return passed(f"The schedule {schedule.get('displayName', '')!r} targets exactly {name}.")
    cause = "Give it this dataset alone, so that another's failure or cadence cannot hold it up."
    return failed(
        f"The schedule {schedules[0].get('displayName', '')!r} targets other datasets too.",
        cause,
        mistake="extra targets",
    )


def watched_datasets(trigger: Json) -> set[str]:
    """The RIDs of the datasets that a trigger of Foundry's Get Schedule names."""
    if "triggers" in trigger:
        return {rid for part in trigger["triggers"] for rid in watched_datasets(part)}
    return {trigger["datasetRid"]} if "datasetRid" in trigger else set()


def trigger_in_words(client: Client, trigger: Json | None) -> str:
    """Spells out a trigger of Foundry's Get Schedule for a reviewer, with its datasets by name."""
    if trigger is None:
        return "not visible to this token"
    if "triggers" in trigger:
        return f"{trigger['type']}({', '.join(trigger_in_words(client, part) for part in trigger['triggers'])})"
    if "datasetRid" in trigger:
        try:
            return f"{trigger['type']}({client.get('/v2/datasets/' + trigger['datasetRid'])['name']})"
        except Missing:
            return f"{trigger['type']}(a dataset that is gone)"
    return f"{trigger['type']}({', '.join(str(value) for key, value in trigger.items() if key != 'type')})"
