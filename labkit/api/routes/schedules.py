"""Schedules, their versions and their runs."""

from dataclasses import replace
from functools import partial

from labkit.api.definitions import ScheduleRequest, definition_json, rids_of
from labkit.api.routing import Call, Json, Routes, present
from labkit.errors import NotFound
from labkit.workspace.schedules.definition import Definition
from labkit.workspace.schedules.runs import RunResult, ScheduleRun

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
    return get_schedule(call, call.workspace.schedule_directory.add(definition).rid)


@routes("GET", "/schedules/{rid}", preview=True)
def get_schedule(call: Call, rid: str) -> Json:
    schedule = call.workspace.schedule(rid)
    users = call.workspace.users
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
    schedule = call.workspace.schedule(rid)
    body = call.body(ScheduleRequest)
    new = body.definition(call)

    def change(old: Definition) -> Definition:
        # What is not on the wire stays as it was.
        return replace(
            new,
            name=old.name if body.display_name is None else new.name,
            request=replace(new.request, parameters=old.request.parameters),
            retrigger=old.retrigger,
            parallel_by=old.parallel_by,
            overlap=old.overlap,
        )

    schedule.redefine(change)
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
    fetch = call.workspace.schedule(rid).page_of_runs
    return call.page_back(fetch, partial(run_json, call), call.page_size(100))


@routes("POST", "/schedules/{rid}/getAffectedResources", preview=True)
def get_affected_resources(call: Call, rid: str) -> Json:
    return {"datasets": rids_of(call, call.workspace.schedule(rid).affected())}


@routes("GET", "/scheduleVersions/{rid}", preview=True)
def get_version(call: Call, rid: str) -> Json:
    version = call.workspace.schedule_directory.version(rid)
    return definition_json(call, version.definition) | present(
        rid=version.rid,
        scheduleRid=version.schedule,
        createdTime=version.created,
        createdBy=call.workspace.users.get(version.editor).uuid,
    )


@routes("GET", "/scheduleVersions/{rid}/schedule", preview=True)
def get_schedule_of_version(call: Call, rid: str) -> Json | None:
    version = call.workspace.schedule_directory.version(rid)
    try:
        return get_schedule(call, version.schedule)
    except NotFound:
        return None
