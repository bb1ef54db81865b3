"""Schedules, runs, builds and jobs."""

from labkit.api.routing import Call, Json, Routes, present
from labkit.triggers import Compound, Event, Trigger
from labkit.workspace.builds import BuildRequest, Job
from labkit.workspace.history import BRANCH
from labkit.workspace.resources import SPACE
from labkit.workspace.schedules import Run, RunResult, Version

routes = Routes("/api/v2/orchestration")


def _rids(call: Call, paths: list[str]) -> list[str]:
    return [found.rid for found in map(call.workspace.resources.find, paths) if found]


def _trigger_json(call: Call, trigger: Trigger) -> Json:
    match trigger:
        case Compound():
            return {"type": trigger.type, "triggers": [_trigger_json(call, part) for part in trigger.triggers]}
        case Event(watches_schedule=True):
            return {"type": trigger.type, "scheduleRid": trigger.subject}
        case Event():
            dataset = call.workspace.resources.dataset(trigger.subject)
            return {"type": trigger.type, "datasetRid": dataset.rid, "branchName": BRANCH}
    return trigger.to_json()


def _target_json(call: Call, request: BuildRequest) -> Json:
    target: Json = {"type": "manual", "targetRids": _rids(call, request.targets)}
    if request.inputs:
        target |= {"type": "connecting", "inputRids": _rids(call, request.inputs)}
    elif request.upstream:
        target["type"] = "upstream"
    return target if target["type"] == "manual" else target | {"ignoredRids": _rids(call, request.ignored)}


def _build_settings(request: BuildRequest) -> Json:
    return present(
        branchName=BRANCH,
        fallbackBranches=[],
        retryCount=request.retries,
        retryBackoffDuration={"value": round(request.backoff_seconds), "unit": "SECONDS"},
        abortOnFailure=request.abort_on_failure,
    )


def _definition_json(call: Call, version: Version) -> Json:
    definition, request = version.definition, version.definition.request
    projects = _rids(call, [f"{SPACE}/{project}" for project in definition.projects or ()])
    action = {"target": _target_json(call, request), "forceBuild": request.force, "notificationsEnabled": False}
    return {
        "action": action | _build_settings(request),
        "trigger": _trigger_json(call, definition.trigger),
        "scopeMode": {"type": "user"} if definition.projects is None else {"type": "project", "projectRids": projects},
    }


def run_json(call: Call, run: Run) -> Json:
    results = {
        RunResult.SUCCEEDED: {"type": "submitted", "buildRid": run.build},
        RunResult.IGNORED: {"type": "ignored"},
        RunResult.FAILED: {"type": "error", "errorName": str(run.error_name).upper(), "description": run.error},
    }
    return present(
        rid=run.rid,
        scheduleRid=run.schedule,
        scheduleVersionRid=run.version,
        createdTime=run.time,
        createdBy=run.user and call.workspace.users.get(run.user).uuid,
        result=run.result and results[run.result],
    )


def job_json(call: Call, job: Job) -> Json:
    written = call.workspace.builds.transactions(job)
    outputs = [
        present(type="datasetJobOutput", datasetRid=rid, outputTransactionRid=written.get(rid))
        for rid in _rids(call, job.outputs)
    ]
    started = job.started or call.workspace.builds.get(job.build).created
    return present(
        rid=job.rid,
        buildRid=job.build,
        startedTime=started,
        finishedTime=job.finished,
        jobStatus=job.status,
        outputs=outputs,
    )


@routes("GET", "/schedules/{rid}", preview=True)
def get_schedule(call: Call, rid: str) -> Json:
    schedule, users = call.workspace.schedule(rid), call.workspace.users
    version = schedule.version
    return _definition_json(call, version) | present(
        rid=schedule.rid,
        displayName=version.definition.name,
        description=version.definition.description or None,
        currentVersionRid=version.rid,
        createdTime=schedule.created,
        createdBy=users.get(schedule.creator).uuid,
        updatedTime=version.created,
        updatedBy=users.get(version.editor).uuid,
        paused=schedule.paused,
    )


@routes("GET", "/schedules/{rid}/runs")
def list_runs(call: Call, rid: str) -> Json:
    schedule = call.workspace.schedule(rid)
    return call.page(schedule.pending() + schedule.runs(), lambda run: run_json(call, run), 100)


@routes("GET", "/builds/{rid}")
def get_build(call: Call, rid: str) -> Json:
    build = call.workspace.builds.get(rid)
    return _build_settings(build.request) | present(
        rid=build.rid,
        createdTime=build.created,
        createdBy=call.workspace.users.get(build.user).uuid,
        jobRids=[job.rid for job in build.jobs],
        status=build.status,
        finishedTime=build.finished,
        scheduleRid=build.schedule,
    )


@routes("GET", "/builds/{rid}/jobs")
def list_build_jobs(call: Call, rid: str) -> Json:
    return call.page(call.workspace.builds.get(rid).jobs, lambda job: job_json(call, job))


@routes("GET", "/jobs/{rid}", preview=True)
def get_job(call: Call, rid: str) -> Json:
    return job_json(call, call.workspace.builds.job(rid))
