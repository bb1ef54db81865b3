"""SQL workloads: their runs, source versions, cursors and destination commits. Nothing here writes."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from labkit.api.routing import Call, Json, Routes, present

if TYPE_CHECKING:  # it would load DuckDB in every process that makes the API
    from labkit.workspace.workloads.ledger import Commit

routes = Routes("/api/lab/workloads")


@routes("GET", "")
def list_workloads(call: Call) -> Json:
    return call.page(call.workspace.workloads.all(), lambda workload: get_workload(call, workload.rid))


@routes("GET", "/{name}")
def get_workload(call: Call, name: str) -> Json:
    workload = call.workspace.workloads.get(name)
    return present(
        rid=workload.rid,
        name=workload.name,
        model=workload.model,
        config=workload.config,
        overlap=workload.overlap,
        source=workload.source,
        destinations=workload.destinations,
        cursor=workload.cursor,
        pendingChanges=workload.changes,
        migrations=[present(**vars(migration)) for migration in workload.migrations()],
    )


@routes("GET", "/{name}/runs")
def list_runs(call: Call, name: str) -> Json:
    ledger = call.workspace.workloads.get(name).ledger()
    return call.page_back(
        lambda before, limit: [(run.number, run) for run in ledger.runs(limit, before=before)],
        lambda run: present(
            number=run.number,
            rid=run.rid,
            createdTime=run.time,
            cause=run.cause,
            status=run.status,
            note=run.note,
            errorName=run.error_name,
            sql=run.sql,
            parameters=run.parameters,
            sourceVersions=run.versions and {"first": run.versions[0], "last": run.versions[1]},
            rowsRead=run.rows_read,
            rowsWritten=run.rows_written,
            commitRids=run.commits,
        ),
        call.page_size(100, 1000),
    )


@routes("GET", "/{name}/versions")
def list_versions(call: Call, name: str) -> Json:
    return call.page(call.workspace.workloads.get(name).versions(), lambda version: present(**vars(version)))


@routes("GET", "/{name}/commits")
def list_commits(call: Call, name: str) -> Json:
    def show(commit: "Commit") -> Json:
        fields = asdict(commit)
        fields["runNumber"] = fields.pop("run_number")
        return present(**fields)

    return call.page(call.workspace.workloads.get(name).commits(), show)
