"""What the review's panels share."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from labkit.errors import LabkitError
from labkit.grading.copies import records
from labkit.grading.gradebook import pages
from labkit.review.review import Review
from labkit.widgets.view import Panel

TEMPLATES = Path(__file__).parent / "templates"
STYLE = pages.STYLE + "".join(
    path.read_text(encoding="utf-8") for path in (TEMPLATES / "review.css", records.TEMPLATES / "match.css")
)
TIME_TO_LOOK = 1.0  # seconds; review.css greys the buttons for as long


class Gate:
    """Buttons that change a score, and do nothing until the reviewer has had time to look at it.

    The kernel decides, because a click may have left the browser before the new answer reached it.
    """

    def __init__(self, panel: Panel) -> None:
        self.turn = 0  # the page shows it, and the style sheet greys the buttons each time that it flips
        self._panel = panel
        self._opens = 0.0

    def close(self) -> None:
        self.turn = 1 - self.turn
        self._opens = time.monotonic() + TIME_TO_LOOK

    def button(self, label: str, action: Callable[[], object], *, primary: bool = False) -> Any:
        def click() -> None:
            if time.monotonic() < self._opens:
                self._opens = time.monotonic() + TIME_TO_LOOK  # so that a held key never gets through
                raise LabkitError("That click came too soon to be meant for what is shown now, so it changed nothing.")
            action()

        return self._panel.button(label, click, primary=primary).add_class("lk-gated")


def stale_reports(panel: Panel, review: Review) -> Any:
    """A line that says so when the reports could not follow a change."""
    line = panel.html()
    review.reports.listeners.append(lambda problem: setattr(line, "value", render("stale.html", problem=problem)))
    return line


def frame(panel: Panel, *children: Any) -> Any:
    style = panel.ui.HTML(f"<style>{STYLE}</style>", layout={"display": "none"})
    return panel.frame(style, *children).add_class("tex2jax_ignore")


def render(template: str, **values: object) -> str:
    return pages.render(template, TEMPLATES, records.TEMPLATES, **values, when=_when)


def _when(seconds: float) -> str:
    return time.strftime("%d %b %H:%M", time.localtime(seconds))
