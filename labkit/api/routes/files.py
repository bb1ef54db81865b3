"""A dataset's files. Their paths are only names in the catalog: none is ever a path on disk."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from labkit.api.routes.datasets import draft_of, history_of, view_of
from labkit.api.routing import Call, Download, Json, Routes, present
from labkit.errors import NotFound, Refused
from labkit.workspace.core.clock import moment
from labkit.workspace.datasets.history import BRANCH, DatasetFile, TransactionType

routes = Routes("/api/v2/datasets/{rid}/files")
CHUNK_BYTES = 2**19


def file_json(file: DatasetFile) -> Json:
    return present(
        path=file.path, transactionRid=file.transaction, updatedTime=moment(file.updated), sizeBytes=str(file.size)
    )


def _file(call: Call, rid: str, path: str) -> DatasetFile:
    view = view_of(call, rid)
    for file in view.files(path):
        return file
    message, about = f"{view.history.dataset.name} has no file {path!r}.", {"datasetRid": rid, "path": path}
    if view.end and (view.start or call.query("endTransactionRid")):
        raise NotFound(message, "FileNotFoundOnTransactionRange", **about, endTransactionRid=view.end.rid)
    raise NotFound(message, "FileNotFoundOnBranch", **about, branchName=BRANCH)


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, CHUNK_BYTES), b"")


def _named_transaction(call: Call) -> str | None:
    given = [name for name in ("branchName", "transactionType", "transactionRid") if call.query(name) is not None]
    if "transactionRid" in given and len(given) > 1:
        valid = [["branchName", "transactionType"], ["transactionRid"]]
        message = "Give transactionRid alone: the transaction already has its branch and type."
        raise Refused(message, "InvalidParameterCombination", validCombinations=valid, providedParameters=given)
    return call.query("transactionRid")


@routes("GET", "")
def list_files(call: Call, rid: str) -> Json:
    prefix = call.query("pathPrefix") or ""
    return call.page([file for file in view_of(call, rid).files() if file.path.startswith(prefix)], file_json)


@routes("GET", "/{path}")
def get_file(call: Call, rid: str, path: str) -> Json:
    return file_json(_file(call, rid, path))


@routes("GET", "/{path}/content")
def get_content(call: Call, rid: str, path: str) -> Download:
    file = _file(call, rid, path)
    return Download(_chunks(call.workspace.datasets.blobs.path(file.blob)), file.size)


@routes("POST", "/{path}/upload")
def upload_file(call: Call, rid: str, path: str) -> Json:
    history, named, datasets = history_of(call, rid), _named_transaction(call), call.workspace.datasets
    type = TransactionType.parse(call.query("transactionType") or "UPDATE")
    draft = None if named is None else draft_of(history, named, "UploadFilePermissionDenied", path=path)
    blob = datasets.blobs.put_file(call.request.bounded_stream, path)  # type: ignore[arg-type]
    if draft:
        draft.add(blob, path)
        transaction, updated = draft.rid, call.workspace.clock.now
    else:
        committed = datasets.commit_file(history.dataset.rid, type, call.workspace.user, blob, path)
        transaction, updated = committed.rid, committed.closed or committed.created
    return file_json(DatasetFile(path, blob.name, blob.size, blob.rows, transaction, updated.timestamp()))


@routes("DELETE", "/{path}")
def delete_file(call: Call, rid: str, path: str) -> None:
    history, workspace = history_of(call, rid), call.workspace
    if (named := _named_transaction(call)) is not None:
        draft_of(history, named, "DeleteFilePermissionDenied", filePath=path).drop(path)
        return
    with workspace.catalog.atomic():
        draft = workspace.datasets.begin(history.dataset.rid, TransactionType.DELETE, workspace.user)
        draft.drop(path)
        draft.commit()
