"""Unit 6's checks: the objects, the action's rules and criteria, and the watchlists that it built."""

from dataclasses import replace
from typing import Any
from urllib.parse import quote

import polars as pl

from labkit.checks import datasets
from labkit.checks.attempt import Attempt
from labkit.checks.rows import Mismatch, same_rows, wrong_column
from labkit.checks.verdict import Halt, Status, Verdict, dollars, failed, not_started, passed, plural
from labkit.client import Client, Json, Missing
from labkit.course.drill import drill_log
from labkit.supply_chain.backbone import BACKBONE, LINE_KEY, MONEY, read_feeds, shipment_lines
from labkit.supply_chain.feeds import ORDERS, REGIONS
from labkit.supply_chain.unit06_actions.world import (
    ACTION,
    ALL_FEEDS,
    EDIT_ONLY,
    ESCALATED,
    LEAST_EXPOSURE,
    ORDER,
    ORDER_CONTRACT,
    TRIALS,
    UNION,
    WATCHLIST,
    order_risk,
    watchlist,
)
from labkit.workspace.builds.specs import setup_dataset

ONTOLOGY = "/v2/ontologies/lab"
ROUTES = {"object type": "objectTypes", "action type": "actionTypes"}
ORDER_CAUSES = {
    Mismatch.REPEATED_ROWS: "Group the backbone by po_id, so that an order is one row.",
    Mismatch.MISSING_ROWS: "Every order of the backbone is an object, late or not. Leave out any filter.",
    Mismatch.EXTRA_ROWS: "The objects are the orders of the backbone; those that have not shipped are not in it.",
    wrong_column("region"): "Every line of an order has the same region, so take the first.",
    wrong_column("exposure_usd"): "An order's exposure is the sum over its lines. Keeping one line loses the others.",
    wrong_column("risk_score"): "An order's score is the highest of its lines: use max().",
}
FROM_THE_FORM = {'param("order", "region")': ("order", "region"), 'param("min_score")': ("min_score", None)}


def _lines(client: Client) -> pl.DataFrame:
    return shipment_lines(read_feeds(client, ALL_FEEDS))


def _named(client: Client, noun: str, name: str, next_step: str) -> Json:
    """The object type or action type of this name. Halts if there is none, naming a near miss."""
    found = {one["apiName"]: one for one in client.pages(f"{ONTOLOGY}/{ROUTES[noun]}", includeDatasources="true")}
    if name in found:
        return dict(found[name])
    if near := next((other for other in found if name[:5].lower() in other.lower()), None):
        cause = f"There is one called {near}. Applications will ask for exactly {name}."
        raise Halt(failed(f"There is no {noun} {name}.", cause, mistake="created under another name"))
    raise Halt(not_started(f"There is no {noun} {name} yet.", next_step))


def _descends_from_backbone(client: Client, dataset: str) -> bool:
    names = datasets.lineage_of(client, dataset)
    return BACKBONE in names or len(names) == 1  # a deployed frame shows no lineage, so only its rows can speak


def orders_are_objects(client: Client, attempt: Attempt) -> Verdict:
    order = _named(client, "object type", ORDER, "Build its dataset, then call create_object_type.")
    if order["primaryKey"] != "po_id":
        cause = "An object here is a purchase order, so back it with one row per po_id, and make that the key."
        return failed(f"The primary key of {ORDER} is {order['primaryKey']}.", cause, mistake="wrong key")
    source = order["datasources"][0]["definition"]
    dataset = next((name for name in client.dataset_names() if client.rid(name) == source["datasetRid"]), None)
    if dataset is None:
        cause = "Build it in this project, then call create_object_type again."
        return failed(f"The dataset that backs {ORDER} is gone, or elsewhere.", cause, mistake="no backing dataset")
    if (built := datasets.built_with_rows(client, dataset)).status is not Status.PASSED:
        return built
    if not _descends_from_backbone(client, dataset):
        cause = f"Make {BACKBONE} its Input, or the objects will drift away from the table that the team trusts."
        return failed(f"{dataset} is not built from the backbone.", cause, mistake="not made from the backbone")
    if (columns := datasets.has_columns(client, dataset, ORDER_CONTRACT)).status is not Status.PASSED:
        return columns
    right = order_risk(client.once(_lines))
    verdict = same_rows(client.table(dataset), right, ["po_id"], "order", money=MONEY)
    if verdict.status is not Status.PASSED:
        return replace(verdict, seen=f"In {dataset}: {verdict.seen}", cause=ORDER_CAUSES.get(verdict.mistake, ""))
    for name in (*ORDER_CONTRACT, *EDIT_ONLY):
        type = order["properties"].get(name, {}).get("dataType", {}).get("type")
        if type is None or (name in EDIT_ONLY and type != "string"):
            cause = f'Give edit_only "{name}": "string".' if name in EDIT_ONLY else "Create the object type again."
            return failed(f"{ORDER} has no fitting property {name}.", cause, mistake="missing property")
    return passed(f"{ORDER} is backed by {dataset}, and its {plural(right.height, 'object')} agree with the backbone.")


def _applied(client: Client) -> list[Json]:
    """The action's applications, newest first."""
    return list(client.pages(f"/lab/actionTypes/{ACTION}/applied"))


def _link(client: Client, applied: Json) -> Json:
    return dict(client.get(f"/lab/runLinks/{applied['runRid']}"))


def _asked(client: Client, applied: Json) -> tuple[str, int]:
    """The region and the score that an application stands for."""
    given = applied["parameters"]
    regions = client.table(ORDERS).filter(po_id=str(given.get("order")))["region"]
    if regions.is_empty() or not isinstance(given.get("min_score"), int | float):
        cause = (
            f'Its "order" is an order of {ORDERS}, and its "min_score" an integer. Create it so, and apply it again.'
        )
        raise Halt(failed(f"{ACTION} was applied to {given}.", cause, mistake="not the unit's action"))
    return regions[0], given["min_score"]


def _schedule(client: Client) -> tuple[Json, dict[str, Any]]:
    """The schedule that the action runs, and what the rule gives it: each a (parameter, property)."""
    action = client.get(f"/lab/actionTypes/{ACTION}")
    if not action["schedule"]:
        cause = "Add run_schedule(...) to its rules."
        raise Halt(failed(f"{ACTION} has no schedule rule.", cause, mistake="no schedule rule"))
    [rule] = (rule for rule in action["rules"] if rule["kind"] == "run_schedule")
    values = {name: (value["parameter"], value["property"]) for name, value in rule["values"].items()}
    try:
        return client.get(f"/lab/schedules/{action['schedule']}"), values
    except Missing:
        cause = "Create the schedule again, and then the action type."
        raise Halt(failed(f"The schedule of {ACTION} was deleted.", cause, mistake="removed the schedule")) from None


def _require_project_scope(schedule: Json) -> None:
    if "projects" not in schedule:
        cause = 'An action can run only a project-scoped schedule. Create it with projects=["Supply Chain"].'
        seen = f"The schedule {schedule['name']!r} runs as its last editor."
        raise Halt(failed(seen, cause, mistake="user-scoped schedule"))


def _require_right_watchlist(client: Client, lines: pl.DataFrame, applied: Json) -> None:
    link = _link(client, applied)
    (region, score) = _asked(client, applied)
    if link["status"] != "Succeeded":
        seen = f"The run for {region} and a score of {score} ended as {link['status']}."
        raise Halt(failed(seen, link.get("reason", ""), mistake="the build failed"))
    dataset = setup_dataset(WATCHLIST, link["setup"]) if "setup" in link else WATCHLIST
    jobs = client.pages(f"/v2/orchestration/builds/{link['buildRid']}/jobs")
    rid = client.dataset(dataset) and client.rid(dataset)
    commits = [one.get("outputTransactionRid") for job in jobs for one in job["outputs"] if one["datasetRid"] == rid]
    if not any(commits):
        raise Halt(failed(f"The run did not build {WATCHLIST}.", "Make that its target.", mistake="wrong target"))
    table = client.table(dataset, end=commits[0])
    verdict = same_rows(table, watchlist(lines, region, score), LINE_KEY, "line", money=MONEY)
    if verdict.status is Status.PASSED:
        return
    cause = "Keep the backbone's lines as they are, each once, and only filter them."
    mistake = verdict.mistake
    if mistake in (Mismatch.MISSING_ROWS, Mismatch.EXTRA_ROWS):
        received = next(job for job in client.jobs(dataset) if job["buildRid"] == link["buildRid"])["parameters"]
        if lost := [name for name in link["parameters"] if name not in received]:
            cause = f"The transform has no parameter {lost[0]}. A value reaches it only under the very same name."
            mistake = "a value does not reach the transform"
        elif same_rows(table, watchlist(lines, region, score + 1), LINE_KEY, money=MONEY).status is Status.PASSED:
            cause = f"Lines that score exactly {score} belong on the list: use >=."
            mistake = "> for at least"
        else:
            cause = (
                f"The transform was given {received}. Filter by each parameter's .value, then apply the action again."
            )
            mistake = "the transform ignores a parameter"
    seen = f"The watchlist for {region} and a score of {score} is wrong. {verdict.seen}"
    raise Halt(replace(verdict, seen=seen, cause=cause, mistake=mistake))


def action_runs_the_schedule(client: Client, attempt: Attempt) -> Verdict:
    candidates = [one for one in client.pages("/lab/schedules") if WATCHLIST in one["targets"]]
    if candidates and not any("projects" in one for one in candidates):
        _require_project_scope(candidates[0])
    _named(client, "action type", ACTION, "If create_action_type refused it, its message says what is missing.")
    schedule, values = _schedule(client)
    _require_project_scope(schedule)
    if WATCHLIST not in schedule["targets"]:
        seen = f"The rule runs {schedule['name']!r}, which builds {', '.join(schedule['targets'])}."
        return failed(seen, f"Its target should be {WATCHLIST}.", mistake="wrong target")
    for code, source in FROM_THE_FORM.items():
        if source not in values.values():
            cause = "So every buyer would get the same list. Declare it on the schedule, and give it in the rule."
            return failed(f"No parameter of the schedule is given {code}.", cause, mistake="a value is not passed on")
    if unset := schedule["parameters"].keys() - values.keys():
        cause = "Each parameter of the schedule needs one. Create the action type again."
        return failed(f"The rule gives no value for {min(unset)}.", cause, mistake="a parameter has no value")
    # Two builds that differ in both values show that neither is written into the code.
    lines = client.once(_lines)
    shown = dict[str, int]()
    for applied in _applied(client):
        if "runRid" not in applied or _link(client, applied)["status"] in ("Running", "Ignored"):
            continue
        region, score = _asked(client, applied)
        if region not in shown and score not in shown.values() and watchlist(lines, region, score).height:
            _require_right_watchlist(client, lines, applied)
            shown[region] = score
        if len(shown) == 2:
            told = " and ".join(f"{region} from {score}" for region, score in sorted(shown.items()))
            return passed(f"The action ran a project-scoped schedule, and its values reached the transform: {told}.")
    next_step = "Apply it to orders of two regions, with two different scores, and let both builds finish."
    return not_started(f"{ACTION} has not built two different watchlists yet.", next_step)


def _object(client: Client, type: str, key: object) -> Json:
    return dict(client.get(f"{ONTOLOGY}/objects/{type}/{quote(str(key), safe='')}"))


def _require_marked(client: Client, applied: Json) -> None:
    key = applied["parameters"]["order"]
    edits = applied["edits"]
    own = [edit for edit in edits if edit["objectType"] == ORDER]
    if [(edit["kind"], edit["primaryKey"]) for edit in own] != [("modify", key)]:
        cause = 'Use modify("order", ...), which edits just the object that was given for that parameter.'
        raise Halt(failed("The action did not modify just the chosen order.", cause, mistake="wrong object edited"))
    order = _object(client, ORDER, key)
    if order.get("status") != ESCALATED:
        seen = f"After the action, the order's status is {order.get('status')!r}."
        raise Halt(failed(seen, f'Set status="{ESCALATED}" in the modify rule.', mistake="status not set"))
    if order.get("escalated_by") != applied["user"]:
        seen = f"The {applied['user']} applied it, but escalated_by is {order.get('escalated_by')!r}."
        raise Halt(failed(seen, "Use current_user, with no quotes.", mistake="user not recorded"))
    made = [_object(client, edit["objectType"], edit["primaryKey"]) for edit in edits if edit["kind"] == "create"]
    if applied["runRid"] not in (order.get("watchlist_run"), *(value for one in made for value in one.values())):
        seen = f"watchlist_run is {order.get('watchlist_run')!r}, not the RID of the run, so there is no link."
        raise Halt(failed(seen, "Set it to run_rid, with no quotes.", mistake="run RID not written"))
    if overwritten := own[0]["properties"].keys() & ORDER_CONTRACT.keys():
        cause = "An edit wins over the dataset, so no rebuild would ever refresh it. Set only edit-only properties."
        raise Halt(failed(f"The action also sets {min(overwritten)}.", cause, mistake="overwrites a backed property"))


def edits_do_not_wait(client: Client, attempt: Attempt) -> Verdict:
    applications = _applied(client)[::-1]
    for applied in applications:
        _require_marked(client, applied)
    first, second, last = (_link(client, applied) for applied in applications)
    for link, wanted in ((first, "Succeeded"), (last, "Running")):
        if link["status"] != wanted:
            seen = f"The order was marked, but its link says {link['status']}, not {wanted}."
            return failed(seen, link.get("reason", ""), mistake="the build failed")
    return passed(
        f"Three orders were escalated, and each links to its own run: Succeeded, {second['status']} and Running.",
        "The last one has its edits already, though its build has not finished.",
    )


def criteria_decide(client: Client, attempt: Attempt) -> Verdict:
    applied = {one["parameters"]["order"] for one in _applied(client)}
    for (user, exposure, allowed), note in zip(TRIALS, drill_log(client), strict=True):
        tried = f"The {user} tried an order with {dollars(exposure)} of exposure"
        if allowed and note["order"] not in applied:
            cause = "Every member of the group buyers may apply it"
            if exposure == LEAST_EXPOSURE:
                cause += ", and the limit itself is enough"
            return failed(f"{tried}, and was told: “{note['told']}”", f"{cause}.", mistake="a buyer is refused")
        marked = _object(client, ORDER, note["order"]).get("status") == ESCALATED
        if not allowed and (marked or note["order"] in applied):
            if exposure < LEAST_EXPOSURE:
                cause = f"The order's exposure_usd must be at least {LEAST_EXPOSURE:,}, whoever applies it."
                return failed(f"{tried}, and it was escalated.", cause, mistake="a small order gets through")
            cause = "Rights on the project count for nothing here. Require the group buyers, whatever the order."
            return failed(f"{tried}, and it was escalated.", cause, mistake="someone who is no buyer gets through")
    if (runs := len(client.runs(_schedule(client)[0]["rid"]))) != len(applied):
        return failed(f"{plural(len(applied), 'action')} went through, but {plural(runs, 'run')} started.")
    return passed(
        "Two buyers with no rights on the schedule ran it.",
        "The intern, an engineer who can edit the project, and an order one cent short were refused: no edit, no run.",
    )


def regions_build_apart(client: Client, attempt: Attempt) -> Verdict:
    schedule, _ = _schedule(client)
    if sorted(schedule["setups"]) != sorted(REGIONS):
        seen = f"After four actions in three regions, the run setups are: {', '.join(schedule['setups'])}."
        cause = "parallel_by names the parameter that is given the order's region. Each of its values is one setup."
        return failed(seen, cause, mistake="setups not keyed by region")
    lines = client.once(_lines)
    applications = _applied(client)[::-1]
    for applied in applications:
        _require_right_watchlist(client, lines, applied)
    latest = dict(_asked(client, applied) for applied in applications)
    right = pl.concat(watchlist(lines, region, score) for region, score in latest.items())
    if (verdict := same_rows(client.table(UNION), right, LINE_KEY, "line", money=MONEY)).status is not Status.PASSED:
        return replace(verdict, cause="The union should hold each region's newest list, once.")
    return passed(
        f"Each region has its own run setup and dataset, and their union has {plural(right.height, 'line')}.",
        f"A second action for {REGIONS[0]} rebuilt only that region.",
    )
