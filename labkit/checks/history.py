"""What a dataset's transactions and schedules show, by Foundry's own routes."""

from itertools import pairwise

from labkit.checks.datasets import require_commit
from labkit.checks.verdict import Verdict, failed, not_started, passed, unknown
from labkit.client import Client, Json

PROXY = "This is a proxy: no read API shows @incremental itself, only its effect on transactions."


def was_appended_to(client: Client, name: str, next_step: str) -> Verdict:
    """`next_step` says how to get the build that would settle it."""
    require_commit(client, name)
    commits, by_hand = list(client.commits(name)), False
    for commit, before in pairwise(commits):
        if commit["transactionType"] not in ("APPEND", "UPDATE"):
            continue
        added = {file["path"] for file in client.files(name, start=commit["rid"], end=commit["rid"])}
        if not added or added & {file["path"] for file in client.files(name, end=before["rid"])}:
            continue
        if client.build_of(name, commit["rid"]) is None:
            by_hand = True
        elif commit["transactionType"] == "APPEND":
            return passed(f"A build put an APPEND, COMMITTED transaction on {name}.", PROXY)
        else:
            difference = (
                "That is incremental too. With strict_append=True it would be an APPEND, which cannot overwrite."
            )
            return passed(f"A build put an UPDATE on {name} that only added files.", f"{difference} {PROXY}")
    if by_hand:
        cause = "Rows written by hand leave no record of what was read, so the next build cannot carry on from them."
        return failed(f"Rows were appended to {name}, but not by a build.", cause, mistake="a hand-written APPEND")
    if commits[0]["transactionType"] == "SNAPSHOT":
        seen = "The last build wrote a SNAPSHOT, as a first build does, or one with a new version or v2_semantics."
    else:
        seen = "The last build had nothing to append: no input was new, or the code left every new row out."
    return unknown(seen, next_step)


def has_own_schedule(client: Client, name: str) -> Verdict:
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


def trigger_in_words(client: Client, trigger: Json | None) -> str:
    """As Get Schedule gives it, with datasets by name."""
    if trigger is None:
        return "not visible to this token"
    if "triggers" in trigger:
        return f"{trigger['type']}({', '.join(trigger_in_words(client, part) for part in trigger['triggers'])})"
    if "datasetRid" in trigger:
        return f"{trigger['type']}({client.get('/v2/datasets/' + trigger['datasetRid'])['name']})"
    return f"{trigger['type']}({', '.join(str(value) for key, value in trigger.items() if key != 'type')})"
