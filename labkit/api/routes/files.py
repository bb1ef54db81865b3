"""A dataset's files. Their paths are only names in the catalog: none is ever a path on disk."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from labkit.api.routes.datasets import draft_of, history_of, view_of
from labkit.api.routing import Call, Download, Json, Routes, present
from labkit.errors import NotFound, Refused
from labkit.workspace.core.clock import moment
from labkit.workspace.datasets.blobs import DatasetFile
from labkit.workspace.datasets.history import BRANCH, TransactionType

routes = Routes("/api/v2/datasets/{rid}/files")
CHUNK_BYTES = 2**19


def file_json(file: DatasetFile) -> Json:
    return present(
        path=file.path, transactionRid=file.transaction, updatedTime=moment(file.updated), sizeBytes=str(file.size)
    )


def _file(call: Call, rid: str, path: str) -> DatasetFile:
    view = view_of(call, rid)
    if found := view.files(path):
        return found[0]
    message = f"{view.history.dataset.name} has no file {path!r}."
    about = {"datasetRid": rid, "path": path}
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
    return Download(_chunks(history_of(call, rid).blobs.path(file.blob)), file.size)


@routes("POST", "/{path}/upload")
def upload_file(call: Call, rid: str, path: str) -> Json:
    history = history_of(call, rid)
    named = _named_transaction(call)
    type = TransactionType.parse(call.query("transactionType") or "UPDATE")
    draft = None if named is None else draft_of(history, named, "UploadFilePermissionDenied", path=path)
    blob = history.blobs.put_file(call.request.bounded_stream, path)  # type: ignore[arg-type]
    if draft:
        draft.add(blob, path)
        transaction = draft.rid
        updated = call.workspace.clock.now
    else:
        committed = call.workspace.datasets.commit_file(history.dataset.rid, type, call.workspace.user, blob, path)
        transaction = committed.rid
        updated = committed.closed or committed.created
    return present(path=path, transactionRid=transaction, updatedTime=updated, sizeBytes=str(blob.size))


@routes("DELETE", "/{path}")
def delete_file(call: Call, rid: str, path: str) -> None:
    workspace = call.workspace
    history = history_of(call, rid)
    if (named := _named_transaction(call)) is not None:
        draft_of(history, named, "DeleteFilePermissionDenied", filePath=path).drop(path)
        return
    with workspace.atomic():
        draft = workspace.datasets.begin(history.dataset.rid, TransactionType.DELETE, workspace.user)
        draft.drop(path)
        draft.commit()
