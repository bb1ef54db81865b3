"""Clicks that write go to a scratch copy, and each shows the line of code that does the same."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING

from labkit.widgets.html import render
from labkit.widgets.view import Panel
from labkit.workspace import Workspace

if TYPE_CHECKING:
    import ipywidgets

NOTE = "Clicks change a scratch copy, never your workspace."
LINES_SHOWN = 6


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class Rehearsal:
    def __init__(self, panel: Panel, workspace: Workspace, redraw: Callable[[], None]) -> None:
        self.panel = panel
        self._original = workspace
        self._redraw = redraw
        self.copy = workspace.scratch_copy()
        self.code = panel.html()
        self._lines: list[str] = []

    def did(self, line: str) -> None:
        self.copy.clock.advance(timedelta())  # whatever the click triggered starts now
        self._lines.append(line)
        self.code.value = render("rehearsal.html", lines=self._lines[-LINES_SHOWN:])
        self._redraw()

    def clock_button(self, label: str, **span: int) -> "ipywidgets.Button":
        def advance() -> None:
            self.copy.clock.advance(timedelta(**span))
            self.did(f"ws.clock.advance(timedelta({', '.join(f'{unit}={count}' for unit, count in span.items())}))")

        return self.panel.button(label, advance)

    def reset_button(self) -> "ipywidgets.Button":
        def reset() -> None:
            used = self.copy
            self.copy = self._original.scratch_copy()
            used.close()
            self._lines = []
            self.code.value = ""
            self._redraw()

        return self.panel.button("Start again", reset)

    def run(self, name: str) -> None:
        self.copy.schedule(name).run()
        self.did(f"ws.schedule({quoted(name)}).run()")

    def pause_or_resume(self, name: str) -> None:
        schedule = self.copy.schedule(name)
        verb = schedule.resume if schedule.paused else schedule.pause
        verb()
        self.did(f"ws.schedule({quoted(name)}).{verb.__name__}()")
