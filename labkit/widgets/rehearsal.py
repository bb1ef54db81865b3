"""Clicks that write go to a scratch copy, and each shows the line of code that does the same."""

import json
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING

from labkit.widgets.html import render
from labkit.widgets.view import Panel
from labkit.workspace import Workspace

if TYPE_CHECKING:
    import ipywidgets

NOTE = "Clicks change a scratch copy, never your workspace."


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class Rehearsal:
    """A scratch copy of a workspace, and the code that would take the workspace to where the copy is."""

    def __init__(self, panel: Panel, workspace: Workspace, redraw: Callable[[], None]) -> None:
        self.panel = panel
        self._original = workspace
        self._redraw = redraw
        self.copy = workspace.scratch_copy()
        self.code = panel.html()
        self.refresh_button = panel.button("Refresh", self._refresh)
        self._imports: set[str] = set()
        self._lines: list[str] = []

    def did(self, line: str, imports: Iterable[str] = ()) -> None:
        """Records the line that does what was just done to the copy, with the import statements that it needs."""
        self._imports.update(imports)
        self._lines.append(line)
        self.code.value = render("rehearsal.html", lines=sorted(self._imports) + self._lines)
        self.refresh_button.description = "Start again"
        self._redraw()

    def _refresh(self) -> None:
        used = self.copy
        self.copy = self._original.scratch_copy()
        used.close()
        self._imports = set()
        self._lines = []
        self.code.value = ""
        self.refresh_button.description = "Refresh"
        self._redraw()

    def advance(self, **span: int) -> None:
        """Moves the clock. Even by nothing, that starts whatever has been triggered."""
        self.copy.clock.advance(timedelta(**span))
        arguments = ", ".join(f"{unit}={count}" for unit, count in span.items())
        self.did(f"ws.clock.advance(timedelta({arguments}))", ["from datetime import timedelta"])

    def clock_button(self, label: str, **span: int) -> "ipywidgets.Button":
        return self.panel.button(label, lambda: self.advance(**span))

    def run(self, name: str) -> None:
        self.copy.schedule(name).run()
        self.did(f"ws.schedule({quoted(name)}).run()")

    def pause_or_resume(self, name: str) -> None:
        schedule = self.copy.schedule(name)
        verb = schedule.resume if schedule.paused else schedule.pause
        verb()
        self.did(f"ws.schedule({quoted(name)}).{verb.__name__}()")
