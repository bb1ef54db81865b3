"""Builds and schedules, through the official SDK. Only the server runs them."""

import time
from datetime import UTC, datetime
from types import SimpleNamespace

import polars as pl
import pytest

from labkit.transforms import Input, Output, transform_polars
from tests.api.serving import eventually, refused

NOWHERE = "ri.foundry.main.dataset.nowhere"


@pytest.fixture
def sdk(server):
    return server.foundry.orchestration


@pytest.fixture
def chain(shared_workspace, folder, tmp_path):
    """raw, then clean, then report. The job on clean waits while the file `hold` exists."""
    raw, clean, report = (f"{folder.path}/{name}" for name in ("raw", "clean", "report"))
    hold = tmp_path / "hold"

    @transform_polars(Output(clean), rows=Input(raw))
    def cleaned(rows):
        while hold.exists():
            time.sleep(0.01)
        return rows.select(pl.col("n").cast(pl.UInt8))

    @transform_polars(Output(report), rows=Input(clean))
    def total(rows):
        return rows.sum()

    shared_workspace.write(raw, pl.DataFrame({"n": [1, 2]}))
    shared_workspace.publish(cleaned)
    shared_workspace.publish(total)
    raw, clean, report = (shared_workspace.resources.dataset(path).rid for path in (raw, clean, report))
    yield SimpleNamespace(raw=raw, clean=clean, report=report, hold=hold)
    hold.unlink(missing_ok=True)


def manual(*rids):
    return {"type": "manual", "targetRids": list(rids)}


def upstream(*rids):
    return {"type": "upstream", "targetRids": list(rids), "ignoredRids": []}


def updated(rid):
    return {"type": "datasetUpdated", "datasetRid": rid, "branchName": "master"}


def cron(expression, zone="UTC"):
    return {"type": "time", "cronExpression": expression, "timeZone": zone}


def build(sdk, target, **options):
    return sdk.Build.create(target=target, fallback_branches=[], **options)


def outcome(sdk, rid):
    eventually(lambda: sdk.Build.get(rid).finished_time)
    return sdk.Build.get(rid).status


def schedule(sdk, target, trigger=None, **options):
    return sdk.Schedule.create(action={"target": target}, trigger=trigger, preview=True, **options)


def test_a_build_can_be_traced_from_its_transaction(server, sdk, chain, shared_workspace):
    made = build(sdk, upstream(chain.report))
    assert outcome(sdk, made.rid) == "SUCCEEDED"
    assert shared_workspace.read(chain.report).item() == 3
    jobs = list(sdk.Build.jobs(made.rid, page_size=1))
    assert [job.outputs[0].dataset_rid for job in jobs] == [chain.clean, chain.report]
    assert sdk.Job.get(made.job_rids[1], preview=True) == jobs[1]
    transactions, written = server.foundry.datasets.Dataset.Transaction, jobs[1].outputs[0].output_transaction_rid
    assert transactions.build(chain.report, written, preview=True) == made.rid
    assert transactions.job(chain.report, written, preview=True) == jobs[1].rid
    assert list(sdk.Build.get_batch([{"buildRid": made.rid}, {"buildRid": NOWHERE}]).data) == [made.rid]
    assert sdk.Job.get_batch([{"jobRid": jobs[0].rid}], preview=True).data == {jobs[0].rid: jobs[0]}
    with refused("BuildTargetsUpToDate"):
        build(sdk, upstream(chain.report))


def test_no_route_waits_for_a_build_and_a_canceled_one_commits_nothing(sdk, chain, shared_workspace):
    chain.hold.touch()
    made = build(sdk, manual(chain.clean))
    eventually(lambda: sdk.Job.get(made.job_rids[0], preview=True).job_status == "RUNNING")
    sdk.Build.cancel(made.rid)
    chain.hold.unlink()
    assert outcome(sdk, build(sdk, manual(chain.clean)).rid) == "SUCCEEDED"
    assert outcome(sdk, made.rid) == "CANCELED"
    assert [one.status for one in shared_workspace.transactions(chain.clean)] == ["COMMITTED", "ABORTED"]


def test_builds_and_jobs_can_be_searched(server, sdk, chain, shared_workspace):
    start = datetime.now(UTC).isoformat()
    assert outcome(sdk, good := build(sdk, manual(chain.clean)).rid) == "SUCCEEDED"
    between = datetime.now(UTC)
    shared_workspace.write(chain.raw, pl.DataFrame({"n": [-1]}))
    assert outcome(sdk, bad := build(sdk, manual(chain.clean), retry_count=1).rid) == "FAILED"

    def found(*conditions, **options):
        where = {"type": "and", "items": [{"type": "gte", "field": "STARTED_TIME", "value": start}, *conditions]}
        return sdk.Build.search(where=where, preview=True, **options)

    failed = {"type": "eq", "field": "STATUS", "value": "FAILED"}
    assert [one.rid for one in found({"type": "not", "value": failed}).data] == [good]
    oldest_first = {"order_by": {"fields": [{"field": "FINISHED_TIME", "direction": "ASC"}]}, "page_size": 1}
    first = found(**oldest_first)
    second = found(**oldest_first, page_token=first.next_page_token)
    assert ([one.rid for one in first.data + second.data], second.next_page_token) == ([good, bad], None)

    def builds_of_jobs(**options):
        jobs = server.foundry.datasets.Dataset.jobs(chain.clean, preview=True, **options)
        return [sdk.Job.get(job.job_rid, preview=True).build_rid for job in jobs]

    assert builds_of_jobs(order_by=[], page_size=1) == [bad, good]
    assert builds_of_jobs(order_by=[{"sortType": "BY_STARTED_TIME", "sortDirection": "ASCENDING"}]) == [good, bad]
    earlier = {"type": "timeFilter", "field": "SUBMITTED_TIME", "comparisonType": "LT", "value": between}
    assert builds_of_jobs(order_by=[], where=earlier) == [good]


def test_a_refused_build_names_the_rids_at_fault(sdk, chain):
    connecting = {"type": "connecting", "targetRids": [chain.report], "ignoredRids": []}
    for target, error, rids in [
        (manual(chain.clean, NOWHERE), "BuildTargetsNotFound", [NOWHERE]),
        (manual(chain.raw), "BuildTargetsMissingJobSpecs", [chain.raw]),
        (connecting | {"inputRids": [NOWHERE]}, "BuildInputsNotFound", [NOWHERE]),
        (connecting | {"inputRids": []}, "MissingConnectingBuildInputs", None),
        (manual(), "MissingBuildTargets", None),
    ]:
        with refused(error) as caught:
            build(sdk, target)
        assert caught.value.parameters.get("resourceRids") == rids
    with refused("DuplicateBuildBranches"):
        sdk.Build.create(target=manual(chain.clean), branch_name="master", fallback_branches=["master"])


def test_a_schedule_reads_back_as_it_was_written(server, sdk, chain, folder):
    other = schedule(sdk, manual(chain.clean))
    either = {"type": "or", "triggers": [updated(chain.raw), {"type": "scheduleFailed", "scheduleRid": other.rid}]}
    trigger = {"type": "and", "triggers": [cron("0 9 1 1 *", "Europe/Paris"), either]}
    action = {
        "target": {"type": "connecting", "inputRids": [chain.raw], "targetRids": [chain.report], "ignoredRids": []},
        "branchName": "master",
        "fallbackBranches": [],
        "forceBuild": True,
        "retryCount": 2,
        "retryBackoffDuration": {"value": 1500, "unit": "MILLISECONDS"},
        "abortOnFailure": True,
        "notificationsEnabled": False,
    }
    scope = {"type": "project", "projectRids": [folder.project_rid]}
    made = sdk.Schedule.create(action=action, trigger=trigger, scope_mode=scope, display_name="yearly", preview=True)
    wire = made.to_dict()
    assert (wire["action"], wire["trigger"], wire["scopeMode"]) == (action, trigger, scope)
    assert sdk.Schedule.get_batch([{"scheduleRid": made.rid}], preview=True).data == {made.rid: made}
    assert sdk.Schedule.get_affected_resources(made.rid, preview=True).datasets == [chain.clean, chain.report]
    assert list(server.foundry.datasets.Dataset.get_schedules(chain.report)) == [made.rid]

    replaced = sdk.Schedule.replace(made.rid, action={"target": manual(chain.clean)}, preview=True)
    assert (replaced.display_name, replaced.trigger.type, replaced.scope_mode.type) == ("yearly", "manual", "user")
    assert sdk.ScheduleVersion.get(made.current_version_rid, preview=True).trigger == made.trigger
    assert sdk.ScheduleVersion.schedule(made.current_version_rid, preview=True) == replaced
    sdk.Schedule.delete(made.rid)
    assert sdk.ScheduleVersion.schedule(made.current_version_rid, preview=True) is None
    with refused("ScheduleNotFound"):
        sdk.Schedule.get(made.rid, preview=True)


def test_replacing_a_schedule_keeps_what_the_api_cannot_show(sdk, chain, shared_workspace):
    local = shared_workspace.create_schedule(chain.clean + " drained", chain.clean, retrigger=True)
    sdk.Schedule.replace(local.rid, action={"target": upstream(chain.report)}, preview=True)
    assert (local.definition.retrigger, local.definition.request.upstream) == (True, True)


def test_runs_by_hand_and_by_trigger(sdk, chain, shared_workspace):
    rid = schedule(sdk, upstream(chain.report), updated(chain.raw)).rid
    run = sdk.Schedule.run(rid)
    assert outcome(sdk, run.result.build_rid) == "SUCCEEDED"
    assert sdk.Build.get(run.result.build_rid).schedule_rid == rid
    sdk.Schedule.pause(rid)
    assert sdk.Schedule.get(rid, preview=True).paused
    sdk.Schedule.run(rid)
    eventually(lambda: all(one.result for one in sdk.Schedule.runs(rid)))
    sdk.Schedule.unpause(rid)
    shared_workspace.write(chain.raw, pl.DataFrame({"n": [4]}), "APPEND")
    eventually(lambda: shared_workspace.read(chain.report).item() == 7)
    runs = [(one.result.type, one.created_by is None) for one in sdk.Schedule.runs(rid, page_size=2)]
    assert runs == [("submitted", True), ("ignored", False), ("submitted", False)]


def test_an_invalid_schedule_is_refused_and_not_saved(sdk, chain, shared_workspace):
    before, deep = len(shared_workspace.schedules()), updated(chain.raw)
    for level in range(40):
        deep = {"type": ("and", "or")[level % 2], "triggers": [deep]}
    for trigger, error, parameters in [
        (cron("0 0 9 * * ?"), "InvalidTimeTrigger", {"cronExpression": "0 0 9 * * ?"}),
        (cron("0 9 * * *", "Mars"), "InvalidTimeZone", {"timeZone": "Mars"}),
        ({"type": "and", "triggers": []}, "InvalidAndTrigger", {}),
        (updated(NOWHERE), "ScheduleTriggerResourcesNotFound", {"resourceRids": [NOWHERE]}),
        (
            {"type": "scheduleFailed", "scheduleRid": NOWHERE},
            "ScheduleTriggerResourcesNotFound",
            {"resourceRids": [NOWHERE]},
        ),
        ({"type": "tableUpdated", "tableRid": NOWHERE, "branchName": "master"}, "Conjure:InvalidArgument", {}),
        ({"type": "or", "triggers": [cron("0 9 * * *")] * 501}, "Conjure:InvalidArgument", {}),
        (deep, "Conjure:InvalidArgument", {}),
    ]:
        with refused(error) as caught:
            schedule(sdk, manual(chain.clean), trigger)
        assert caught.value.parameters == parameters
    with refused("InvalidScheduleName"):
        schedule(sdk, manual(chain.clean), display_name="")
    assert len(shared_workspace.schedules()) == before


@pytest.mark.parametrize("trashed", ["raw", "clean"])
def test_a_schedule_on_a_trashed_dataset_still_reads_and_its_run_fails(server, sdk, chain, folder, trashed):
    made = schedule(sdk, manual(chain.clean), updated(chain.raw))
    server.foundry.filesystem.Resource.delete(getattr(chain, trashed))
    assert sdk.Schedule.get(made.rid, preview=True) == made
    assert sdk.Schedule.run(made.rid).result.error_name == "TARGETRESOLUTIONFAILURE"
    with refused("BuildInputsNotFound" if trashed == "raw" else "BuildTargetsNotFound") as caught:
        build(sdk, manual(chain.clean))
    assert caught.value.parameters["resourceRids"] == [getattr(chain, trashed)]
    with refused("BuildInputsNotFound"):
        build(sdk, upstream(chain.report))
    assert trashed not in [child.display_name for child in server.foundry.filesystem.Folder.children(folder.rid)]


def test_trashing_an_output_cancels_its_build(server, sdk, chain):
    chain.hold.touch()
    made = build(sdk, upstream(chain.report))
    server.foundry.filesystem.Resource.delete(chain.report)
    assert outcome(sdk, made.rid) == "CANCELED"
    assert sdk.Job.get(made.job_rids[1], preview=True).outputs[0].dataset_rid == chain.report
