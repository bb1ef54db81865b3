"""Schedules, their versions and their runs."""

from dataclasses import replace
from functools import partial

from labkit.api.definitions import ScheduleRequest, definition_json, rids_of
from labkit.api.routing import Call, Json, Routes, present
from labkit.errors import NotFound
from labkit.workspace.schedules.records import RunResult, ScheduleRun

routes = Routes("/api/v2/orchestration")


def run_json(call: Call, run: ScheduleRun) -> Json:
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


@routes("POST", "/schedules", preview=True)
def create_schedule(call: Call) -> Json:
    definition = call.body(ScheduleRequest).definition(call)
    return get_schedule(call, call.workspace.scheduler.schedules.save(definition, call.workspace.user))


@routes("GET", "/schedules/{rid}", preview=True)
def get_schedule(call: Call, rid: str) -> Json:
    schedule, users = call.workspace.schedule(rid), call.workspace.users
    version = schedule.version
    return definition_json(call, version.definition) | present(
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


@routes("PUT", "/schedules/{rid}", preview=True)
def replace_schedule(call: Call, rid: str) -> Json:
    """Re-trigger and parameters are not on the wire, so they stay as they were."""
    schedule, body = call.workspace.schedule(rid), call.body(ScheduleRequest)
    new = body.definition(call)
    with call.workspace.catalog.atomic():
        old = schedule.definition
        new = replace(
            new,
            name=old.name if body.display_name is None else new.name,
            request=replace(new.request, parameters=old.request.parameters),
            retrigger=old.retrigger,
            parallel_by=old.parallel_by,
        )
        call.workspace.scheduler.schedules.save(new, schedule.user, schedule.rid)
    return get_schedule(call, schedule.rid)


@routes("DELETE", "/schedules/{rid}")
def delete_schedule(call: Call, rid: str) -> None:
    call.workspace.schedule(rid).delete()


@routes("POST", "/schedules/getBatch", preview=True)
def get_schedules(call: Call) -> Json:
    return call.batch("scheduleRid", 1000, partial(get_schedule, call))


@routes("POST", "/schedules/{rid}/pause")
def pause_schedule(call: Call, rid: str) -> None:
    call.workspace.schedule(rid).pause()


@routes("POST", "/schedules/{rid}/unpause")
def unpause_schedule(call: Call, rid: str) -> None:
    call.workspace.schedule(rid).resume()


@routes("POST", "/schedules/{rid}/run")
def run_schedule(call: Call, rid: str) -> Json:
    return run_json(call, call.workspace.schedule(rid).start())


@routes("GET", "/schedules/{rid}/runs")
def list_runs(call: Call, rid: str) -> Json:
    fetch = partial(call.workspace.scheduler.schedules.numbered_runs, call.workspace.schedule(rid).rid)
    return call.page_back(fetch, partial(run_json, call), call.page_size(100))


@routes("POST", "/schedules/{rid}/getAffectedResources", preview=True)
def get_affected_resources(call: Call, rid: str) -> Json:
    request = call.workspace.schedule(rid).definition.request
    published = [target for target in request.targets if call.workspace.specs.producer(target)]
    built = call.workspace.builds.covered(replace(request, targets=published)) if published else []
    return {"datasets": rids_of(call, built)}


@routes("GET", "/scheduleVersions/{rid}", preview=True)
def get_version(call: Call, rid: str) -> Json:
    version = call.workspace.scheduler.schedules.version(rid)
    return definition_json(call, version.definition) | present(
        rid=version.rid,
        scheduleRid=version.schedule,
        createdTime=version.created,
        createdBy=call.workspace.users.get(version.editor).uuid,
    )


@routes("GET", "/scheduleVersions/{rid}/schedule", preview=True)
def get_schedule_of_version(call: Call, rid: str) -> Json | None:
    version = call.workspace.scheduler.schedules.version(rid)
    try:
        return get_schedule(call, version.schedule)
    except NotFound:
        return None
