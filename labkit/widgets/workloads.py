"""The workload view: source versions with the cursor among them, runs, and destination commits."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from labkit.errors import LabkitError
from labkit.widgets.html import render
from labkit.widgets.view import Panel, View, text_table
from labkit.workspace.workloads import Workload
from labkit.workspace.workloads.job import SimulatedFault
from labkit.workspace.workloads.ledger import WorkloadRun

MOST_SHOWN = 6
PUBLICATIONS = {
    "Commit succeeds": None,
    "Commit is rejected": SimulatedFault.REJECTED.value,
    "Request is lost": SimulatedFault.LOST_REQUEST.value,
    "Reply is lost": SimulatedFault.LOST_REPLY.value,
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


@dataclass
class _Trial:
    """Clicks act on a copy, made at the first of them."""

    original: Workload
    copy: Workload | None = None
    code: list[str] = field(default_factory=list)
    _closing: ExitStack = field(default_factory=ExitStack)

    def do(self, method: str, *arguments: str, **options: str) -> None:
        self.copy = self.copy or self._closing.enter_context(self.original.scratch_copy())
        getattr(self.copy, method)(*arguments, **options)
        given = [f'"{value}"' for value in arguments] + [f'{name}="{value}"' for name, value in options.items()]
        self.code.append(f"workload.{method}({', '.join(given)})")

    def discard(self) -> None:
        self._closing.close()
        self.copy = None
        self.code = []


def workload_view(workload: Workload) -> View:
    """Returns a view of a workload's source versions, cursor, runs and commits.

    Its buttons work on a scratch copy, and show the code that does the same.
    """
    if not isinstance(workload, Workload):
        raise LabkitError('Pass a workload, as in workload_view(ws.workloads.get("its name")).')

    def build() -> Any:
        panel = Panel()
        trial = _Trial(workload)
        body = panel.html()
        code = panel.html()
        publication = panel.ui.Dropdown(options=list(PUBLICATIONS), tooltip="What happens to the next publication")

        def show() -> None:
            shown = trial.copy or workload
            body.value = render("workload.html", **_facts(shown), most=MOST_SHOWN, reads=_reads)
            code.value = render("workload_trial.html", code=trial.code)
            back.description = "Drop the copy" if trial.copy else "Refresh"
            keep.layout.display = None if shown.changes else "none"
            reset.layout.display = None if shown.source or shown.changes else "none"

        def attempt(method: str, *arguments: str, **options: str) -> None:
            try:
                trial.do(method, *arguments, **options)
            finally:
                show()

        def run() -> None:
            fault = PUBLICATIONS[publication.value]
            attempt("run", **({"fault": fault} if fault else {}))

        def refresh() -> None:
            trial.discard()
            show()

        again = panel.button("Run again", run, primary=True)
        keep = panel.button("Keep progress", lambda: attempt("migrate", "keep"))
        reset = panel.button("Reset progress", lambda: attempt("migrate", "reset"))
        back = panel.button("Refresh", refresh)
        panel.guarded(show)()
        return panel.frame(body, panel.row(again, publication, keep, reset, back), code)

    return View(_text(workload), build)
