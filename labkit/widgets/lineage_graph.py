"""The lineage graph, with stale datasets marked, and a sidebar for the schedules that build them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean
from typing import Any

from labkit.triggers import from_code
from labkit.widgets.html import render
from labkit.widgets.rehearsal import NOTE, Rehearsal, quoted
from labkit.widgets.runs import run_rows
from labkit.widgets.view import Panel, View, show_if
from labkit.workspace import Workspace
from labkit.workspace.builds.lineage import Node

MAX_NODES = 150
MAX_LABEL = 30
WAYPOINT = "\n"  # no dataset's name holds one
LETTER, PADDING, HEIGHT, ROW, GAP = 7.3, 22, 42, 54, 44  # pixels


@dataclass(frozen=True)
class Box:
    node: Node
    label: str  # empty for a waypoint
    x: float
    y: float
    width: float


def lineage(workspace: Workspace, dataset: str | None = None) -> View:
    """Every published transform; or, with `dataset`, what it is built from and what is built from it."""
    nodes = workspace.lineage(dataset)
    lines = [_line(node) for node in nodes if workspace.published(node.name)]
    return View(_why_undrawn(nodes, dataset) or "\n".join(lines), lambda: _LineagePanel(workspace, dataset).frame)


def _why_undrawn(nodes: list[Node], dataset: str | None) -> str | None:
    if not nodes:
        return f"No transform is published{f' for {dataset}' if dataset else ''} yet, so there is no lineage."
    if len(nodes) > MAX_NODES:
        return f"{len(nodes):,} datasets are too many to draw. Name one: lineage(workspace, dataset)."
    return None


def _line(node: Node) -> str:
    line = f"{node.name} <- {', '.join(node.inputs) or 'no input'}: {node.freshness}"
    return f"{line} ({node.reason})" if node.reason else line


def _with_waypoints(nodes: list[Node]) -> list[Node]:
    """An edge gets a row of its own in each column that it crosses, so that it passes behind no dataset."""
    routed = {node.name: node for node in nodes}
    for node in nodes:
        ends = []
        for name in node.inputs:
            while (last := routed[name]).depth < node.depth - 1:
                name += WAYPOINT
                routed[name] = replace(last, name=name, inputs=[last.name], depth=last.depth + 1, reason="")
            ends.append(name)
        routed[node.name] = replace(node, inputs=ends)
    return sorted(routed.values(), key=lambda node: node.depth)


def _layout(nodes: list[Node]) -> dict[str, Box]:
    """A column for each depth, with each dataset near the middle of its inputs."""
    columns = [list(column) for _, column in groupby(nodes, lambda node: node.depth)]
    boxes: dict[str, Box] = {}
    x = 2.0
    tallest = max(map(len, columns))
    for column in columns:
        column.sort(key=lambda node: fmean([boxes[name].y for name in node.inputs if name in boxes] or [0]))
        names = ["" if WAYPOINT in node.name else node.name.removeprefix("/Lab/") for node in column]
        labels = [name if len(name) <= MAX_LABEL else f"…{name[1 - MAX_LABEL :]}" for name in names]
        width = round(max(15, *map(len, labels)) * LETTER) + PADDING
        for row, (node, label) in enumerate(zip(column, labels, strict=True)):
            y = 2 + (row + (tallest - len(column)) / 2) * ROW
            boxes[node.name] = Box(node=node, label=label, x=x, y=y, width=width)
        x += width + GAP
    return boxes


def _graph(nodes: list[Node], marked: Collection[str]) -> str:
    boxes = _layout(_with_waypoints(nodes))
    edges = [(boxes[name], box) for box in boxes.values() for name in box.node.inputs]
    size = max(box.x + box.width for box in boxes.values()) + 2, max(box.y for box in boxes.values()) + HEIGHT + 2
    return render("lineage.html", boxes=boxes.values(), edges=edges, size=size, height=HEIGHT, marked=marked)


class _LineagePanel:
    def __init__(self, workspace: Workspace, dataset: str | None) -> None:
        panel = Panel()
        self.dataset = dataset
        self.rehearsal = Rehearsal(panel, workspace, self.draw)
        self.graph = panel.html()
        self.details = panel.html()
        self.title = panel.html()
        self.choice = panel.ui.Dropdown(description="Schedule")
        self.trigger = panel.ui.Textarea(description="Trigger", rows=3).add_class("lk-code")
        self.retrigger = panel.ui.Checkbox(description="Re-trigger upon successful build", indent=False)
        self.pause = panel.button("Pause", lambda: self.rehearsal.pause_or_resume(self.choice.value))
        run = panel.button("Run now", lambda: self.rehearsal.run(self.choice.value), primary=True)
        self.editor = panel.ui.VBox([self.trigger, self.retrigger, panel.row(panel.button("Save", self.save))])
        show_if(False, self.editor)
        verbs = panel.row(run, self.pause, panel.button("Edit", self.toggle_editor))
        self.sidebar = panel.ui.VBox([panel.row(self.choice), self.details, verbs, self.editor]).add_class("lk-sidebar")
        self.clock = [
            self.rehearsal.clock_button("+10 min", minutes=10),
            self.rehearsal.clock_button("+1 hour", hours=1),
        ]
        self.draw()
        panel.on_change(self.draw, self.choice)
        sides = panel.ui.Box([self.graph.add_class("lk-graph"), self.sidebar]).add_class("lk-with-sidebar")
        buttons = panel.row(*self.clock, self.rehearsal.refresh_button)
        self.frame: Any = panel.frame(self.title, sides, buttons, self.rehearsal.code)

    def draw(self) -> None:
        copy = self.rehearsal.copy
        nodes = copy.lineage(self.dataset)
        undrawn = _why_undrawn(nodes, self.dataset)
        drawn = set() if undrawn else {node.name for node in nodes}
        builds = {one.name: one.builds() for one in copy.schedules()}
        names = tuple(sorted(name for name in builds if drawn.intersection(builds[name])))
        if names != self.choice.options:
            subject = self.dataset and copy.name_of(self.dataset)
            first = min(names, key=lambda name: subject not in builds[name], default=None)
            self.choice.options = names
            self.choice.value = first
        for part in (self.sidebar, *self.clock):
            show_if(names, part)
        about = NOTE if names else "No schedule builds these datasets."
        note = undrawn or f"{copy.clock.now:%a %d %b %H:%M} UTC. {about}"
        self.title.value = render("title.html", title="Lineage", note=note)
        schedule = copy.schedule(self.choice.value) if self.choice.value else None
        self.graph.value = "" if undrawn else _graph(nodes, schedule.builds() if schedule else ())
        if schedule:
            self.details.value = render("schedule.html", schedule=schedule, runs=run_rows(copy, schedule, 1))
            self.pause.description = "Resume" if schedule.paused else "Pause"
            self.trigger.value = repr(schedule.trigger)
            self.retrigger.value = schedule.definition.retrigger

    def toggle_editor(self) -> None:
        show_if(self.editor.layout.display == "none", self.editor)

    def save(self) -> None:
        name = self.choice.value
        trigger = from_code(self.trigger.value)
        retrigger = self.retrigger.value
        self.rehearsal.copy.schedule(name).edit(trigger=trigger, retrigger=retrigger)
        self.toggle_editor()
        makers = {repr(leaf).partition("(")[0] for leaf in trigger.leaves()}
        imports = [f"from labkit.triggers import {maker}" for maker in makers]
        self.rehearsal.did(f"ws.schedule({quoted(name)}).edit(trigger={trigger!r}, {retrigger=})", imports)
