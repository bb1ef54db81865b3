"""Builds and their jobs."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from labkit.api.definitions import Action, rids_of, settings_json
from labkit.api.filters import Filter, Record, search
from labkit.api.routes.datasets import history_of
from labkit.api.routing import Body, Call, Json, Routes, present
from labkit.errors import NotFound, Refused
from labkit.workspace.builds.records import Job
from labkit.workspace.datasets.history import BRANCH

routes = Routes("/api/v2")


@dataclass
class BuildOrder(Body):
    field: Literal["STARTED_TIME", "FINISHED_TIME"]
    direction: Literal["ASC", "DESC"]


@dataclass
class BuildSearch(Body):
    where: Filter
    order_by: dict[Literal["fields"], list[BuildOrder]] | None = None
    page_size: int | None = None
    page_token: str | None = None


@dataclass
class JobOrder(Body):
    sort_type: Literal["BY_STARTED_TIME", "BY_FINISHED_TIME"]
    sort_direction: Literal["ASCENDING", "DESCENDING"]


@dataclass
class JobSearch(Body):
    order_by: list[JobOrder] | None = None
    where: Filter | None = None


def job_json(call: Call, job: Job) -> Json:
    written = call.workspace.builds.transactions(job)
    outputs = [
        present(type="datasetJobOutput", datasetRid=rid, outputTransactionRid=written.get(rid))
        for rid in written or rids_of(call, job.outputs)
    ]
    started = job.started or call.workspace.builds.outline(job.build).created
    return present(
        rid=job.rid,
        buildRid=job.build,
        startedTime=started,
        finishedTime=job.finished,
        jobStatus=job.status,
        outputs=outputs,
    )


@routes("POST", "/orchestration/builds/create")
def create_build(call: Call) -> Json:
    request = call.body(Action).request(call)
    try:
        rid = call.workspace.builds.submit(request, call.workspace.user)
    except NotFound as error:
        if error.name == "BuildInputsNotFound":  # the workspace gives their paths
            error.parameters["resourceRids"] = rids_of(call, error.parameters["resourceRids"])  # type: ignore[arg-type]
        raise
    if rid is None:
        raise Refused("Nothing is stale, so no build was made. forceBuild builds anyway.", "BuildTargetsUpToDate")
    return get_build(call, rid)


@routes("GET", "/orchestration/builds/{rid}")
def get_build(call: Call, rid: str) -> Json:
    build = call.workspace.builds.get(rid)
    return settings_json(build.request) | present(
        rid=build.rid,
        createdTime=build.created,
        createdBy=call.workspace.users.get(build.user).uuid,
        jobRids=[job.rid for job in build.jobs],
        status=build.status,
        finishedTime=build.finished,
        scheduleRid=build.schedule,
    )


@routes("POST", "/orchestration/builds/{rid}/cancel")
def cancel_build(call: Call, rid: str) -> None:
    call.workspace.builds.cancel(rid)


@routes("GET", "/orchestration/builds/{rid}/jobs")
def list_build_jobs(call: Call, rid: str) -> Json:
    return call.page(call.workspace.builds.get(rid).jobs, partial(job_json, call))


@routes("POST", "/orchestration/builds/getBatch")
def get_builds(call: Call) -> Json:
    return call.batch("buildRid", 100, partial(get_build, call))


@routes("POST", "/orchestration/builds/search", preview=True)
def search_builds(call: Call) -> Json:
    body = call.body(BuildSearch)
    call.take_paging(body.page_size, body.page_token)
    uuids = {user.name: user.uuid for user in call.workspace.users.all()}
    builds: list[Record] = [
        {
            "RID": build["rid"],
            "CREATED_BY": uuids.get(build["user"]),
            "STATUS": build["status"],
            "STARTED_TIME": build["created"],
            "FINISHED_TIME": build["finished"],
            "BRANCH_NAME": BRANCH,
        }
        for build in call.workspace.builds.summaries()
    ]
    order = [(one.field, one.direction == "DESC") for one in (body.order_by or {}).get("fields", [])]
    return call.page(search(builds, body.where, order), lambda build: get_build(call, build["RID"]))


@routes("GET", "/orchestration/jobs/{rid}", preview=True)
def get_job(call: Call, rid: str) -> Json:
    return job_json(call, call.workspace.builds.job(rid))


@routes("POST", "/orchestration/jobs/getBatch", preview=True)
def get_jobs(call: Call) -> Json:
    return call.batch("jobRid", 500, partial(get_job, call))


@routes("POST", "/datasets/{rid}/jobs", preview=True)
def list_dataset_jobs(call: Call, rid: str) -> Json:
    dataset = history_of(call, rid).dataset
    body = call.body(JobSearch)
    jobs: list[Record] = [
        {
            "RID": job.rid,
            "SUBMITTED_TIME": call.workspace.builds.outline(job.build).created.timestamp(),
            "STARTED_TIME": job.started and job.started.timestamp(),
            "FINISHED_TIME": job.finished and job.finished.timestamp(),
        }
        for job in call.workspace.jobs(dataset.rid)
    ]
    order = [(one.sort_type.removeprefix("BY_"), one.sort_direction == "DESCENDING") for one in body.order_by or ()]
    return call.page(search(jobs, body.where, order), lambda job: {"jobRid": job["RID"]})
