"""A dataset's transactions in order, with what each job read and the reason for each snapshot."""

from labkit.widgets.html import render
from labkit.widgets.view import Panel, View, text_table
from labkit.workspace import Workspace
from labkit.workspace.builds.records import Job
from labkit.workspace.datasets.history import Transaction, TransactionStatus

MOST_SHOWN = 30


def transaction_timeline(workspace: Workspace, dataset: str) -> View:
    if not workspace.resources.find(dataset) or not workspace.datasets.history(dataset).transactions(limit=1):
        return View(f"{dataset} has no transactions yet.")

    def rows() -> list[dict[str, str]]:
        newest = workspace.datasets.history(dataset).transactions(limit=MOST_SHOWN)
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
        job = workspace.builds.job(transaction.job)
        ran = _incrementally(workspace, job) if job.incremental else job.snapshot_reason or ""
        how = job.report.error or job.report.note or (ran if job.spec and committed else f"job {job.status}")
    return {
        "time": f"{transaction.closed or transaction.created:%a %H:%M}",
        "type": transaction.type,
        "status": transaction.status,
        "rows": f"{sum(file.rows or 0 for file in own):,}" if own else "0",
        "how": how.partition("\n")[0],
    }


def _incrementally(workspace: Workspace, job: Job) -> str:
    spec = workspace.specs.get(str(job.spec))
    whole = spec.incremental.snapshot_inputs if spec.incremental else ()
    driving = (dataset for argument, dataset in spec.inputs.items() if argument not in whole)
    return ", ".join(["incremental", *(f"read {job.rows_read.get(name, 0):,} of {name}" for name in driving)])
