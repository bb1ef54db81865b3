"""The picture of a widget that the notebook's file keeps, since the widget itself ends with its kernel.

The picture is an output of its own, just above the widget's. saved.html shows whichever of the two is of use.
"""

import asyncio
from collections.abc import Callable, Iterator
from typing import Any

import comm
import ipywidgets
from IPython.display import DisplayHandle

from labkit.widgets.html import render

SETTLE_SECONDS = 0.05  # one click changes many values, and they are drawn together


class SavedPicture:
    """Shows a widget as plain HTML in the running cell, and redraws that whenever anything in the widget changes.

    `other_forms` gives the rest of that output, by MIME type.
    """

    def __init__(self, widget: ipywidgets.Widget, other_forms: Callable[[], dict[str, Any]]) -> None:
        self._widget = widget
        self._other_forms = other_forms
        self._loop = asyncio.get_running_loop()
        self._is_due = False
        self._output = DisplayHandle()
        self._shown = self._bundle()
        self._output.display(self._shown, raw=True)

    def _bundle(self) -> dict[str, Any]:
        for part in _parts(self._widget):  # each time, as a box may have new children; observing twice does nothing
            part.observe(self._changed)
        return {**self._other_forms(), "text/html": _draw(self._widget, is_paired=True)}

    def _changed(self, _: object) -> None:
        if not self._is_due:
            self._is_due = True
            # JupyterLab may deliver clicks to a thread of their own.
            self._loop.call_soon_threadsafe(self._loop.call_later, SETTLE_SECONDS, self._redraw)

    def _redraw(self) -> None:
        self._is_due = False
        bundle = self._bundle()
        if bundle != self._shown:
            self._shown = bundle
            self._output.update(bundle, raw=True)


def still_picture(build: Callable[[], ipywidgets.Widget]) -> str:
    """The picture alone, for a run that nobody watches."""
    # Told of the widget, papermill would store its whole state in the notebook too.
    create_comm = comm.create_comm
    comm.create_comm = comm.DummyComm
    try:
        return _draw(build(), is_paired=False)
    finally:
        comm.create_comm = create_comm


def _draw(widget: ipywidgets.Widget, *, is_paired: bool) -> str:
    return render("saved.html", root=widget, kind=_kind, is_paired=is_paired)


def _parts(widget: ipywidgets.Widget) -> Iterator[ipywidgets.Widget]:
    yield widget
    for child in getattr(widget, "children", ()):
        yield from _parts(child)


def _kind(widget: ipywidgets.Widget) -> str:
    return type(widget).__name__
