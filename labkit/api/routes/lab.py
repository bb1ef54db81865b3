"""What Foundry's API does not show: published logic, what each job read, and a schedule's other settings."""

from dataclasses import asdict
from urllib.parse import urlencode

from labkit.api.routing import Call, Json, Routes, present
from labkit.workspace.builds.records import Job
from labkit.workspace.schedules.handle import Schedule

routes = Routes("/api/lab")


def _job_json(job: Job) -> Json:
    return present(
        rid=job.rid,
        buildRid=job.build,
        name=job.name,
        published=job.spec is not None,
        status=job.status,
        startedTime=job.started,
        finishedTime=job.finished,
        incremental=job.incremental,
        snapshotReason=job.snapshot_reason,
        snapshotCause=job.snapshot_cause,
        parameters=job.plan and job.plan.parameters,
        rowsRead=job.rows_read,
        rowsWritten=job.rows_written,
        failedCheck=job.report.failed_check,
        error=job.report.error,
        errorType=job.report.error_type,
        note=job.report.note,
    )


@routes("GET", "/jobs/{rid}")
def get_job(call: Call, rid: str) -> Json:
    return _job_json(call.workspace.builds.job(rid))


@routes("GET", "/datasets/{rid}/jobs")
def list_jobs(call: Call, rid: str) -> Json:
    return call.page(call.workspace.jobs(rid), _job_json)


@routes("GET", "/datasets/{rid}/transform")
def get_transform(call: Call, rid: str) -> Json | None:
    dataset = call.workspace.resources.dataset(rid)
    if (spec := call.workspace.published(dataset.name)) is None:
        return None
    return present(
        name=spec.name,
        inputs=spec.inputs,
        outputs=spec.outputs,
        transactionLimits=spec.limits,
        parameters=spec.parameters,
        incremental=spec.incremental and asdict(spec.incremental),
        checks=spec.checks,
        staleness=call.workspace.staleness(rid),
    )


@routes("GET", "/schedules")
def list_schedules(call: Call) -> Json:
    """Takes the query string of a search."""
    filters = {key: value for key, value in call.request.params.items() if key not in ("pageSize", "pageToken")}
    found = call.workspace.find_schedules(urlencode(filters, doseq=True))
    return call.page(found, _schedule_json)


@routes("GET", "/schedules/{rid}")
def get_schedule(call: Call, rid: str) -> Json:
    return _schedule_json(call.workspace.schedule(rid))


def _schedule_json(schedule: Schedule) -> Json:
    version = schedule.version
    definition = version.definition
    return present(
        rid=schedule.rid,
        name=definition.name,
        targets=definition.request.targets,
        builds=schedule.builds(),
        trigger=str(schedule.trigger),
        retrigger=definition.retrigger,
        projects=definition.projects,
        parameters=definition.request.parameters,
        parallelBy=definition.parallel_by,
        setups=schedule.setups(),
        editor=version.editor,
        paused=schedule.paused,
    )
