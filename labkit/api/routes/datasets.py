"""Datasets: their schemas, rows, files, transactions, jobs and schedules."""

import uuid

from labkit.api.routing import Call, Download, Json, Routes, present
from labkit.api.tables import arrow_stream, csv_stream, field_json
from labkit.errors import NotFound, Refused
from labkit.workspace.clock import moment
from labkit.workspace.history import BRANCH, File, History, Transaction, View

routes = Routes("/api/v2/datasets")


def history_of(call: Call, rid: str) -> History:
    history = call.workspace.datasets.history(rid)
    if (branch := call.query("branchName")) not in (None, BRANCH):
        raise NotFound(f"A dataset here has only {BRANCH}.", "BranchNotFound", datasetRid=rid, branchName=branch)
    return history


def view_of(call: Call, rid: str) -> View:
    history = history_of(call, rid)
    start, end = (call.query(f"{side}TransactionRid") for side in ("start", "end"))
    return history.view(history.transaction(end) if end else None, start=history.transaction(start).id if start else 0)


def transaction_json(transaction: Transaction) -> Json:
    return present(
        rid=transaction.rid,
        transactionType=transaction.type,
        status=transaction.status,
        createdTime=transaction.created,
        closedTime=transaction.closed,
    )


def file_json(file: File) -> Json:
    return present(
        path=file.path, transactionRid=file.transaction, updatedTime=moment(file.updated), sizeBytes=str(file.size)
    )


@routes("GET", "/{rid}")
def get_dataset(call: Call, rid: str) -> Json:
    dataset = history_of(call, rid).dataset
    return present(rid=dataset.rid, name=dataset.path.rpartition("/")[2], parentFolderRid=dataset.parent)


@routes("GET", "/{rid}/getSchema")
def get_schema(call: Call, rid: str) -> Json:
    view = view_of(call, rid)
    fields = [field_json(name, dtype) for name, dtype in view.schema.items()]
    assert view.end
    version = uuid.uuid5(uuid.NAMESPACE_URL, f"{rid}/{fields}")
    return present(
        branchName=BRANCH, endTransactionRid=view.end.rid, versionId=str(version), schema={"fieldSchemaList": fields}
    )


@routes("GET", "/{rid}/readTable")
def read_table(call: Call, rid: str) -> Download:
    table = view_of(call, rid).scan()
    encode = {"ARROW": arrow_stream, "CSV": csv_stream}.get(call.request.get_param("format", required=True))
    if encode is None:
        raise Refused("format is ARROW or CSV.")
    if columns := call.request.get_param_as_list("columns"):
        if unknown := set(columns) - set(table.collect_schema()):
            raise Refused(f"The dataset has no column {unknown.pop()!r}.")
        table = table.drop(set(table.collect_schema()) - set(columns))
    limit = call.request.get_param_as_int("rowLimit", min_value=0, max_value=2**32 - 1)
    return Download(encode(table if limit is None else table.head(limit)))


@routes("GET", "/{rid}/files")
def list_files(call: Call, rid: str) -> Json:
    files = [file for file in view_of(call, rid).files() if file.path.startswith(call.query("pathPrefix") or "")]
    return call.page(files, file_json)


@routes("GET", "/{rid}/transactions", preview=True)
def list_transactions(call: Call, rid: str) -> Json:
    size = call.page_size(200)
    found = history_of(call, rid).transactions(before=call.page_token() or 2**62, limit=size + 1)
    token = str(found[size - 1].id) if found[size:] else None
    return present(data=[transaction_json(one) for one in found[:size]], nextPageToken=token)


@routes("GET", "/{rid}/transactions/{transaction}")
def get_transaction(call: Call, rid: str, transaction: str) -> Json:
    return transaction_json(history_of(call, rid).transaction(transaction))


@routes("GET", "/{rid}/transactions/{transaction}/job", preview=True)
def get_transaction_job(call: Call, rid: str, transaction: str) -> str | None:
    return history_of(call, rid).transaction(transaction).job


@routes("GET", "/{rid}/transactions/{transaction}/build", preview=True)
def get_transaction_build(call: Call, rid: str, transaction: str) -> str | None:
    job = get_transaction_job(call, rid, transaction)
    return job and call.workspace.builds.job(job).build


@routes("GET", "/{rid}/getSchedules")
def get_schedules(call: Call, rid: str) -> Json:
    name = history_of(call, rid).dataset.name
    return call.page([one.rid for one in call.workspace.schedules() if name in one.definition.request.targets], str)
