"""A dataset's transactions in order, with what each job read and the reason for each snapshot."""

from labkit.widgets.html import render
from labkit.widgets.view import Panel, View, text_table
from labkit.workspace import Workspace
from labkit.workspace.builds.records import Job
from labkit.workspace.datasets.history import Transaction, TransactionStatus

MOST_SHOWN = 30


def transaction_timeline(workspace: Workspace, dataset: str) -> View:
    """A view of the dataset's newest transactions, oldest first, with how each came about."""
    if not workspace.exists(dataset) or not workspace.transactions(dataset, limit=1):
        return View(f"{dataset} has no transactions yet.")

    def rows() -> list[dict[str, str]]:
        newest = workspace.transactions(dataset, limit=MOST_SHOWN)
        return [_row(workspace, transaction) for transaction in reversed(newest)]

    def build() -> object:
        panel = Panel()
        timeline = panel.html()

        def show() -> None:
            timeline.value = render("transactions.html", dataset=dataset, rows=rows(), most=MOST_SHOWN)

        show()
        return panel.frame(timeline, panel.row(panel.button("Refresh", show)))

    return View(text_table(rows()), build)


def _row(workspace: Workspace, transaction: Transaction) -> dict[str, str]:
    history = workspace.datasets.history(transaction.dataset)
    committed = transaction.status is TransactionStatus.COMMITTED
    own = history.view(transaction, start=transaction.id).files() if committed else []
    how = ", ".join(file.path for file in own if not file.path.startswith("part-"))
    if transaction.rewrites:
        how = f"overwrote {how}" if own else "dropped files"
    if transaction.job:
        how = _how_it_ran(workspace, workspace.builds.job(transaction.job), committed=committed)
    return {
        "time": f"{transaction.closed or transaction.created:%a %H:%M}",
        "type": transaction.type,
        "status": transaction.status,
        "rows": f"{sum(file.rows or 0 for file in own):,}" if own else "0",
        "how": how.partition("\n")[0],
    }


def _how_it_ran(workspace: Workspace, job: Job, *, committed: bool) -> str:
    if said := job.report.error or job.report.note:
        return said
    if not (job.spec and committed):
        return f"job {job.status}"
    if not job.incremental:
        return job.snapshot_reason or ""
    spec = workspace.builds.spec_of(job)
    whole = spec.incremental.snapshot_inputs if spec.incremental else ()
    driving = (dataset for argument, dataset in spec.inputs.items() if argument not in whole)
    return ", ".join(["incremental", *(f"read {job.rows_read.get(name, 0):,} of {name}" for name in driving)])
