"""Datasets, their one branch, and their transactions."""

from dataclasses import dataclass

from labkit.api.definitions import require_default_branch
from labkit.api.routing import Body, Call, Json, Routes, present
from labkit.errors import Conflict, Denied
from labkit.workspace.core.resources import Kind
from labkit.workspace.datasets.history import (
    BRANCH,
    DatasetView,
    History,
    Transaction,
    TransactionStatus,
    TransactionType,
)
from labkit.workspace.datasets.writing import Draft

routes = Routes("/api/v2/datasets")


@dataclass
class NewDataset(Body):
    parent_folder_rid: str
    name: str


@dataclass
class NewBranch(Body):
    name: str


@dataclass
class NewTransaction(Body):
    transaction_type: TransactionType


def history_of(call: Call, rid: str, branch: str | None = None) -> History:
    history = call.workspace.datasets.history(rid)
    require_default_branch(call.query("branchName") if branch is None else branch, rid)
    return history


def view_of(call: Call, rid: str) -> DatasetView:
    history = history_of(call, rid)
    start = call.query("startTransactionRid")
    end = call.query("endTransactionRid")
    return history.view(history.transaction(end) if end else None, start=history.transaction(start).id if start else 0)


def draft_of(history: History, rid: str, error_name: str, **about: str) -> Draft:
    """A transaction that no process holds. Committing a running job's SNAPSHOT, say, would empty the dataset."""
    transaction = history.transaction(rid)
    if transaction.owner and transaction.status is TransactionStatus.OPEN:
        message = "A job or a notebook holds this transaction open. Let it finish, or cancel its build."
        raise Denied(message, error_name, datasetRid=history.dataset.rid, transactionRid=rid, **about)
    return Draft(history, rid)


def transaction_json(transaction: Transaction) -> Json:
    return present(
        rid=transaction.rid,
        transactionType=transaction.type,
        status=transaction.status,
        createdTime=transaction.created,
        closedTime=transaction.closed,
    )


def _transactions_page(call: Call, history: History, size: int) -> Json:
    def fetch(before: int, limit: int) -> list[tuple[int, Transaction]]:
        return [(one.id, one) for one in history.transactions(before=before, limit=limit)]

    return call.page_back(fetch, transaction_json, size)


@routes("POST", "")
def create_dataset(call: Call) -> Json:
    workspace = call.workspace
    body = call.body(NewDataset)
    dataset = workspace.resources.create(body.parent_folder_rid, body.name, Kind.DATASET, workspace.user)
    return get_dataset(call, dataset.rid)


@routes("GET", "/{rid}")
def get_dataset(call: Call, rid: str) -> Json:
    dataset = history_of(call, rid).dataset
    return present(rid=dataset.rid, name=dataset.display_name, parentFolderRid=dataset.parent)


@routes("GET", "/{rid}/getSchedules")
def get_schedules(call: Call, rid: str) -> Json:
    name = history_of(call, rid).dataset.name
    return call.page([one.rid for one in call.workspace.schedules() if name in one.definition.request.targets], str)


@routes("GET", "/{rid}/branches")
def list_branches(call: Call, rid: str) -> Json:
    return call.page([get_branch(call, rid, BRANCH)], dict)


@routes("POST", "/{rid}/branches")
def create_branch(call: Call, rid: str) -> None:
    about = {"datasetRid": history_of(call, rid).dataset.rid, "branchName": call.body(NewBranch).name}
    if about["branchName"] == BRANCH:
        raise Conflict(f"A dataset is made with its {BRANCH} branch.", "BranchAlreadyExists", **about)
    raise Denied(f"A dataset here has only {BRANCH}.", "CreateBranchPermissionDenied", **about)


@routes("GET", "/{rid}/branches/{branch}")
def get_branch(call: Call, rid: str, branch: str) -> Json:
    history = history_of(call, rid, branch)
    newest = history.unfinished() or history.head()
    return present(name=BRANCH, transactionRid=newest and newest.rid)


@routes("DELETE", "/{rid}/branches/{branch}")
def delete_branch(call: Call, rid: str, branch: str) -> None:
    about = {"datasetRid": history_of(call, rid, branch).dataset.rid, "branchName": branch}
    raise Denied(f"A dataset here keeps its {BRANCH} branch.", "DeleteBranchPermissionDenied", **about)


@routes("GET", "/{rid}/branches/{branch}/transactions", preview=True)
def list_branch_transactions(call: Call, rid: str, branch: str) -> Json:
    return _transactions_page(call, history_of(call, rid, branch), call.page_size(20, 50))


@routes("GET", "/{rid}/transactions", preview=True)
def list_transactions(call: Call, rid: str) -> Json:
    return _transactions_page(call, history_of(call, rid), call.page_size(200))


@routes("POST", "/{rid}/transactions")
def create_transaction(call: Call, rid: str) -> Json:
    """The transaction has no owner, so it stays open across a restart of the server."""
    history = history_of(call, rid)
    type = call.body(NewTransaction).transaction_type
    draft = call.workspace.datasets.begin(history.dataset.rid, type, call.workspace.user)
    return transaction_json(history.transaction(draft.rid))


@routes("GET", "/{rid}/transactions/{transaction}")
def get_transaction(call: Call, rid: str, transaction: str) -> Json:
    return transaction_json(history_of(call, rid).transaction(transaction))


@routes("POST", "/{rid}/transactions/{transaction}/commit")
def commit_transaction(call: Call, rid: str, transaction: str) -> Json:
    return transaction_json(draft_of(history_of(call, rid), transaction, "CommitTransactionPermissionDenied").commit())


@routes("POST", "/{rid}/transactions/{transaction}/abort")
def abort_transaction(call: Call, rid: str, transaction: str) -> Json:
    return transaction_json(draft_of(history_of(call, rid), transaction, "AbortTransactionPermissionDenied").abort())


@routes("GET", "/{rid}/transactions/{transaction}/job", preview=True)
def get_transaction_job(call: Call, rid: str, transaction: str) -> str | None:
    return history_of(call, rid).transaction(transaction).job


@routes("GET", "/{rid}/transactions/{transaction}/build", preview=True)
def get_transaction_build(call: Call, rid: str, transaction: str) -> str | None:
    job = get_transaction_job(call, rid, transaction)
    return job and call.workspace.builds.job(job).build
