"""What every view shares: a live widget in JupyterLab, its picture under papermill, and plain text anywhere else."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from labkit.errors import LabkitError
from labkit.widgets.html import STYLE, render

if TYPE_CHECKING:
    import ipywidgets

RESULTS_TYPE = "application/vnd.labkit.results+json"

_of_this_attempt: "WeakSet[Panel]" = WeakSet()


def _request() -> Mapping[str, Any]:
    """How the kernel was asked to run this cell. It is empty outside a kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    kernel = getattr(shell, "kernel", None)
    return kernel.get_parent().get("content", {}) if kernel else {}


def someone_is_watching() -> bool:
    """Whether a person runs this cell. papermill and nbval tell the kernel that nobody can type."""
    return bool(_request().get("allow_stdin"))


def is_being_graded() -> bool:
    return bool(os.environ.get("LABKIT_GRADING"))


def _someone_will_read() -> bool:
    """Whether the outputs are kept for a person, as papermill's are. nbval keeps no history: it only compares."""
    return bool(_request().get("store_history")) and not is_being_graded()


@dataclass(repr=False)
class View:
    """Shows as a widget where someone is watching, as its picture where someone will read, and as `text` elsewhere.

    `build` does not run for the text. The notebook keeps a picture of the widget as last seen, with the `text` and
    `results` of that moment.
    """

    text: str
    build: "Callable[[], ipywidgets.Widget] | None" = None
    results: Mapping[str, Any] | None = None  # left in the notebook for programs to read

    @cached_property
    def widget(self) -> "ipywidgets.Widget":
        assert self.build
        return self.build().add_class("lk-live")

    def __repr__(self) -> str:
        return self.text

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        if not self.build or not (someone_is_watching() or _someone_will_read()):
            return self._plain_forms()
        from labkit.widgets.saved import SavedPicture, still_picture

        if not someone_is_watching():
            return {**self._plain_forms(), "text/html": still_picture(self.build)}
        SavedPicture(self.widget, self._plain_forms)
        return {**self.widget._repr_mimebundle_(), "text/plain": ""}  # the picture has the text

    def _plain_forms(self) -> dict[str, Any]:
        return {"text/plain": self.text, **({RESULTS_TYPE: self.results} if self.results else {})}


def outdate_panels() -> None:
    """Has each panel that shows the attempt which just ended say so, and take no more clicks."""
    while _of_this_attempt:
        _of_this_attempt.pop().outdate()


class Panel:
    """The frame of a widget. It draws the error of a callback, which JupyterLab would otherwise show nowhere.

    It is outdated when a unit is opened again, unless it `outlives_attempt` by looking up the newest at each click.
    """

    def __init__(self, *, outlives_attempt: bool = False) -> None:
        import ipywidgets

        self.ui = ipywidgets
        # Each of these is a widget too, and as slow to make, so the parts share them.
        self.layout = self.ui.Layout()
        self._html_style = self.ui.widget_string.HTMLStyle()
        self._button_style = self.ui.ButtonStyle()
        self.root = self.ui.VBox(layout=self.layout).add_class("lk").add_class("lk-panel")
        self._trouble = self.html()
        self._is_outdated = False
        if not outlives_attempt:
            _of_this_attempt.add(self)

    def outdate(self) -> None:
        self._is_outdated = True
        self._trouble.value = render("outdated.html")

    def html(self, value: str = "") -> "ipywidgets.HTML":
        return self.ui.HTML(value, layout=self.layout, style=self._html_style).add_class("lk-html")

    def guarded(self, action: Callable[[], object]) -> Callable[..., None]:
        """A callback that runs the action, and draws its error in the panel."""

        def run(*_: object) -> None:
            if self._is_outdated:
                return
            self._trouble.value = ""
            try:
                action()
            except Exception as error:
                message = str(error) if isinstance(error, LabkitError) else f"{type(error).__name__}: {error}"
                self._trouble.value = render("trouble.html", message=message)

        return run

    def button(self, label: str, action: Callable[[], object], *, primary: bool = False) -> "ipywidgets.Button":
        button = self.ui.Button(
            description=label, button_style="primary" if primary else "", layout=self.layout, style=self._button_style
        )
        button.on_click(self.guarded(action))
        return button

    def on_change(self, action: Callable[[], object], *controls: "ipywidgets.Widget") -> None:
        for control in controls:
            control.observe(self.guarded(action), "value")

    def row(self, *controls: "ipywidgets.Widget") -> "ipywidgets.Box":
        """Controls side by side, which wrap in a narrow window."""
        return self.ui.Box(controls, layout=self.layout).add_class("lk-row")

    def frame(self, *children: "ipywidgets.Widget") -> "ipywidgets.VBox":
        style = self.ui.HTML(f"<style>{STYLE}</style>", layout={"display": "none"}, style=self._html_style)
        self.root.children = [style, *children, self._trouble]
        return self.root


def show_if(condition: object, widget: "ipywidgets.Widget") -> None:
    """Shows or hides a widget. It gets another layout, since its own may be shared."""
    display = None if condition else "none"
    if widget.layout.display != display:
        widget.layout = {"display": display}


def text_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Rows as aligned text, below the first row's keys."""
    if not rows:
        return ""
    lines = [list(rows[0])] + [[str(value) for value in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
