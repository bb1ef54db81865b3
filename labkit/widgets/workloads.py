"""The workload view: source versions with the cursor among them, runs, and destination commits."""

from typing import Any

import polars as pl

from labkit.checks.verdict import sample
from labkit.errors import LabkitError
from labkit.widgets.html import render
from labkit.widgets.rehearsal import NOTE, Rehearsal, quoted
from labkit.widgets.view import Panel, View, show_if, text_table
from labkit.workspace import Workspace
from labkit.workspace.workloads import Workload
from labkit.workspace.workloads.job import SimulatedFault
from labkit.workspace.workloads.ledger import WorkloadRun

MOST_SHOWN = 6
BATCH_ROWS = 3
PLACE = "place in the inbox"
PUBLICATIONS = {
    "succeeds": None,
    "is rejected": SimulatedFault.REJECTED.value,
    "loses its request": SimulatedFault.LOST_REQUEST.value,
    "loses its reply": SimulatedFault.LOST_REPLY.value,
}


def _reads(run: WorkloadRun) -> str:
    """Says what a run read, and with which parameters, since a batch run has no versions to show."""
    asked = ", ".join(f"{name} = {value}".removesuffix("T00:00:00") for name, value in run.parameters.items())
    return "; ".join(filter(None, [run.reading, asked]))


def _facts(workload: Workload) -> dict[str, Any]:
    runs = workload.runs(MOST_SHOWN)
    commits = workload.commits()
    return {
        "workload": workload,
        "cursor": workload.cursor,
        "versions": workload.versions(),
        "runs": runs,
        "commits": commits,
        "commit_numbers": {commit.rid: commit.number for commit in commits},
    }


def _text(workload: Workload) -> str:
    facts = _facts(workload)
    commits = [
        {"commit": commit.number, "type": commit.type, "rows": commit.rows}
        | {"by run": commit.run_number or "none"}
        | ({"cursor": commit.cursor or ""} if workload.source else {"destination": commit.destination})
        for commit in facts["commits"][:MOST_SHOWN]
    ]
    return "\n".join(filter(None, [repr(workload), *map(repr, facts["runs"]), text_table(commits)]))


def workload_view(workload: Workload, *, inbox: str | None = None) -> View:
    """Returns a view of a workload's source versions, cursor, runs and commits, and its destination's rows.

    Its buttons work on a scratch copy, and show the code that does the same. `inbox` names a dataset of rows that
    the source has yet to get, and adds a button that lands them a few at a time.
    """
    if not isinstance(workload, Workload):
        raise LabkitError('Pass a workload, as in workload_view(ws.workloads.get("its name")).')
    if inbox and not workload.source:
        raise LabkitError(f"{workload.name} follows no source, so there is nowhere to land the rows of {inbox}.")
    return View(_text(workload), lambda: _WorkloadPanel(workload, inbox).frame)


class _WorkloadPanel:
    def __init__(self, workload: Workload, inbox: str | None) -> None:
        panel = Panel()
        self.name = workload.name
        self.handle = f"ws.workloads.get({quoted(self.name)})"
        self.inbox = inbox
        self.rehearsal = Rehearsal(panel, workload.workspace, self.draw)
        self.title = panel.html()
        self.body = panel.html()
        self.publication = panel.ui.Dropdown(options=list(PUBLICATIONS), description="Next commit")
        self.land_button = panel.button("Land a batch", self.land)
        self.keep = panel.button("Keep progress", lambda: self.migrate("keep"))
        self.reset = panel.button("Reset progress", lambda: self.migrate("reset"))
        run = panel.button("Run again", self.run, primary=True)
        buttons = panel.row(
            self.land_button, self.publication, run, self.keep, self.reset, self.rehearsal.refresh_button
        )
        panel.guarded(self.draw)()
        self.frame: Any = panel.frame(self.title, buttons, self.body, self.rehearsal.code)

    @property
    def workload(self) -> Workload:
        return self.rehearsal.copy.workloads.get(self.name)

    def draw(self) -> None:
        copy = self.rehearsal.copy
        workload = self.workload
        tables = {name: _last_rows(copy, name) for name in workload.destinations if copy.head(name)}
        facts = _facts(workload)
        note = f"{workload.model} SQL workload · overlap: {workload.overlap}. {NOTE}"
        self.title.value = render("title.html", title=self.name, note=note)
        self.body.value = render("workload.html", **facts, tables=tables, most=MOST_SHOWN, reads=_reads)
        has_news = any(version.number > (facts["cursor"] or 0) for version in facts["versions"])
        self.publication.disabled = bool(workload.source) and not has_news  # a run would commit nothing
        show_if(self.inbox, self.land_button)
        show_if(workload.changes, self.keep)
        show_if(workload.source or workload.changes, self.reset)

    def land(self) -> None:
        """Appends the inbox's next rows, from the first that the source lacks."""
        copy = self.rehearsal.copy
        source = self.workload.source
        assert self.inbox and source
        rows = copy.scan(self.inbox)
        columns = rows.collect_schema().names()
        waiting = rows.with_row_index(PLACE).join(copy.scan(source), on=columns, how="anti", nulls_equal=True)
        first = waiting.select(pl.min(PLACE)).collect().item()
        if first is None:
            raise LabkitError(f"Every row of {self.inbox} has landed.")
        copy.write(source, rows.slice(first, BATCH_ROWS), "APPEND")
        batch = f"ws.scan({quoted(self.inbox)}).slice({first}, {BATCH_ROWS})"
        self.rehearsal.did(f'ws.write({quoted(source)}, {batch}, "APPEND")')

    def run(self) -> None:
        fault = PUBLICATIONS[self.publication.value]
        self.workload.run(fault=fault)
        self.publication.index = 0  # it was for this commit only
        self.rehearsal.did(f"{self.handle}.run(fault={quoted(fault)})" if fault else f"{self.handle}.run()")

    def migrate(self, choice: str) -> None:
        self.workload.migrate(choice)
        self.rehearsal.did(f"{self.handle}.migrate({quoted(choice)})")


def _last_rows(workspace: Workspace, dataset: str) -> tuple[int, list[dict[str, str]]]:
    """How many rows the dataset has, and the last few as text."""
    rows = workspace.scan(dataset)
    return rows.select(pl.len()).collect().item(), sample(rows.tail(MOST_SHOWN).collect(), MOST_SHOWN)
