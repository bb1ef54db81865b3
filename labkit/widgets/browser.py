"""The schedule browser: a search, its results, and its query string to share or paste."""

from typing import Any

from labkit.widgets.html import render
from labkit.widgets.rehearsal import quoted
from labkit.widgets.runs import run_rows
from labkit.widgets.view import Panel, View, show_if
from labkit.workspace import Workspace
from labkit.workspace.schedules.search import SEVERAL, SORTS, Search

PAGE = 10


def schedule_browser(workspace: Workspace, query: str | None = None) -> View:
    """Returns a search over the schedules. It opens on your own, unless it is given a search's query string."""
    found = workspace.find_schedules(editor=workspace.user) if query is None else workspace.find_schedules(query)
    return View(repr(found), lambda: _BrowserPanel(workspace, found.query).frame)


class _BrowserPanel:
    """The query string is the one state: the controls write it, and are set from it."""

    def __init__(self, workspace: Workspace, query: str) -> None:
        panel = Panel()
        self.workspace = workspace
        self.shown = PAGE
        self.is_setting = False
        ui = panel.ui
        paused = {"either": "", "paused": True, "not paused": False}  # a dropdown shows None as no choice at all
        self.controls = {
            "dataset": ui.Dropdown(description="Builds"),
            "editor": ui.Dropdown(description="Last editor"),
            "project": ui.Dropdown(description="Project"),
            "name": ui.Text(description="Name", placeholder="any part of it"),
            "paused": ui.Dropdown(description="State", options=list(paused.items())),
            "sort": ui.Dropdown(description="Sort by", options=[(key.replace("_", " "), key) for key in SORTS]),
        }
        self.query = ui.Text(query, description="Query", continuous_update=False).add_class("lk-code")
        self.results = panel.html()
        self.code = panel.html()
        self.more = panel.button("Show more", self.show_more)
        self.follow_query()
        panel.on_change(self.follow_controls, *self.controls.values())
        panel.on_change(self.follow_query, self.query)
        note = "Copy the query to share a search; paste one and press Enter."
        self.frame: Any = panel.frame(
            panel.html(render("title.html", title="Schedule browser", note=note)),
            panel.row(*self.controls.values()).add_class("lk-filters"),
            panel.row(self.query).add_class("lk-filters"),
            self.results,
            panel.row(self.more),
            self.code,
        )

    def follow_controls(self) -> None:
        if not self.is_setting:
            self.query.value = Search.of(**{key: control.value for key, control in self.controls.items()}).query

    def follow_query(self) -> None:
        if (bare := self.query.value.strip().strip("'\"`")) != self.query.value:
            self.query.value = bare  # copied from code, with its quotes; setting it comes back here
            return
        self.shown = PAGE
        self.results.value = ""
        self.code.value = ""
        show_if(False, self.more)
        search = Search.of(self.query.value)
        schedules = self.workspace.schedules()
        choices = {
            "dataset": {name for spec in self.workspace.all_published() for name in spec.outputs.values()},
            "editor": {user.name for user in self.workspace.users.all()},
            "project": {name for schedule in schedules for name in schedule.definition.projects or ()},
        }
        self.is_setting = True
        for key, control in self.controls.items():
            if key in SEVERAL:  # a pasted query may name several, which then stand as one choice
                options = sorted({(), getattr(search, key), *((name,) for name in choices[key])})
                control.options = [(" or ".join(names) or "any", names) for names in options]
            value = getattr(search, key)
            control.value = "" if value is None else value
        self.is_setting = False
        self.draw()

    def show_more(self) -> None:
        self.shown *= 2
        self.draw()

    def draw(self) -> None:
        found = self.workspace.find_schedules(self.query.value)
        rows = [(schedule, run_rows(self.workspace, schedule, 1)[-1:]) for schedule in found[: self.shown]]
        self.results.value = render("schedule_browser.html", rows=rows, count=len(found))
        show_if(len(found) > self.shown, self.more)
        self.code.value = render("rehearsal.html", lines=[f"ws.find_schedules({quoted(found.query)})"])
