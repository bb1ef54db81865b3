"""The action form, beside the objects that it edits. A run's RID is a link that follows the run."""

import asyncio
from datetime import timedelta
from typing import Any

import polars as pl

from labkit.checks.verdict import sample
from labkit.errors import NotFound
from labkit.widgets.html import render
from labkit.widgets.view import Panel, View
from labkit.workspace import Workspace
from labkit.workspace.ontology.audit import ActionTypeAudit
from labkit.workspace.ontology.log import RUN_PREFIX, LinkStatus, RunLink
from labkit.workspace.ontology.objects import ObjectType
from labkit.workspace.ontology.values import as_list, is_list, plain

ROWS = 6
BEAT_SECONDS = 0.5
LEAST_STEP = timedelta(seconds=5)
LOOKS = {
    LinkStatus.RUNNING: ("▶", "info"),
    LinkStatus.IGNORED: ("○", "plain"),
    LinkStatus.FAILED: ("✗", "bad"),
    LinkStatus.SUCCEEDED: ("✓", "good"),
}


def action_form(workspace: Workspace, action_type: str, *, user: str | None = None, **parameters: Any) -> View:
    """Returns a form that applies an action type, beside the objects that it edits.

    It opens as `user`, with the `parameters` filled in, and works on a scratch copy. Raises NotFound for an unknown
    action type or user.
    """
    workspace = workspace.as_user(user or workspace.user)
    action = workspace.ontology.action_type(action_type)
    return View(
        f"A form that applies {action.name} as {workspace.user}, on a scratch copy.",
        lambda: ActionForm(workspace.scratch_copy(), action_type, parameters).frame,
    )


class ActionForm:
    def __init__(self, workspace: Workspace, name: str, given: dict[str, Any]) -> None:
        self.workspace = workspace
        self.ontology = workspace.ontology
        self.panel = panel = Panel()
        self.action = action = self.ontology.action_type(name)
        review = self.ontology.review(action)
        self.object_types = {name: type for name in action.parameters if (type := review.refers_to(name))}
        users = [user.name for user in workspace.users.all()]
        self.user = panel.ui.Dropdown(options=users, value=workspace.user, description="Apply as")
        self.fields = {name: self._field(name, given.get(name)) for name in action.parameters}
        self.outcome = panel.html()
        self.details = panel.html()
        self.last_link = RunButton(self)
        self.opened: str | None = None
        self.last_request: tuple[str, dict[str, Any]] | None = None
        self.last_run: str | None = None
        self.clock_task: asyncio.Task[None] | None = None
        self.tables = self._object_tables(review)
        chosen = {name: as_list(given.get(name)) for name in self.object_types}
        for field, keys in chosen.items():
            self.tables[self.object_types[field].name].pin(keys)
        panel.guarded(lambda: self.reload(chosen))()
        controls = [self.user, *self.fields.values(), panel.button("Apply", self.apply, primary=True)]
        form = panel.ui.VBox(controls).add_class("lk-form")
        objects = panel.ui.VBox([table.box for table in self.tables.values()]).add_class("lk-objects")
        title = render("title.html", title=f"Action: {name}", note="A scratch copy: your workspace is not changed.")
        beside = panel.ui.Box([form, objects]).add_class("lk-beside")
        self.frame = panel.frame(panel.html(title), beside, self.outcome, self.last_link.button, self.details)

    def _object_tables(self, review: ActionTypeAudit) -> "dict[str, ObjectTable]":
        """Makes a table for each object type that the action asks for or edits."""
        edited = [(review.edited_by(rule), rule) for rule in self.action.edit_rules]
        shown = {type.name: type for type in (*self.object_types.values(), *(type for type, _ in edited))}
        tables = {}
        for type in shown.values():
            values = {name: value for one, rule in edited if one == type for name, value in rule.values.items()}
            links = [name for name, value in values.items() if value.source == "run_rid"]
            tables[type.name] = ObjectTable(self, type, links=links, edited=list(values))
            self.panel.on_change(self.reload, tables[type.name].search)
        return tables

    def _field(self, name: str, value: Any) -> Any:
        parameter = self.action.parameters[name]
        ui = self.panel.ui
        label = name if parameter.required else f"{name} (optional)"
        common = {"description": label, "tooltip": parameter.description}
        if is_list(parameter.type):
            if name in self.object_types:
                return ui.SelectMultiple(**common)
            return ui.Text(", ".join(map(str, plain(value or []))), placeholder="values, with commas", **common)
        options = [True, False] if parameter.type == "boolean" else parameter.one_of
        if name in self.object_types or options:
            return ui.Dropdown(options=options or (), value=value if value in (options or ()) else None, **common)
        placeholder = {"date": "2027-05-03", "timestamp": "2027-05-03T08:00Z"}.get(parameter.type, parameter.type)
        return ui.Text("" if value is None else str(plain(value)), placeholder=placeholder, **common)

    def _offer(self, name: str, chosen: list[Any]) -> None:
        """Offers the objects that the table shows. What is chosen stays chosen, whatever the search finds."""
        field = self.fields[name]
        parameter = self.action.parameters[name]
        table = self.tables[self.object_types[name].name]
        kept = table.existing(chosen)
        keys = [key for key in kept if key not in table.keys] + table.keys
        if is_list(parameter.type):
            field.options = keys
            field.value = kept
        else:
            options = keys if parameter.required else [None, *keys]
            field.options = [("" if key is None else str(key), key) for key in options]
            field.value = next(iter(kept + options), None)

    def _given(self, name: str) -> Any:
        value = self.fields[name].value
        type = self.action.parameters[name].type
        if isinstance(value, str) and is_list(type):
            value = [item.strip() for item in value.split(",") if item.strip()]
        return None if value in ("", [], ()) else value

    def apply(self) -> None:
        given = {name: self._given(name) for name in self.fields}
        request = (self.user.value, given)
        if request == self.last_request and self._is_running(self.last_run):
            return  # a double click, whose second run would be Ignored and would take over the link
        self.outcome.value = ""
        self.details.value = ""
        self.opened = None
        self.last_link.show(None)
        self.last_request = None
        applied = self.workspace.as_user(self.user.value).ontology.apply(self.action.name, **given)
        self.last_request = request
        self.last_run = applied.run_rid
        arguments = [repr(self.action.name)]
        arguments += [f"{name}={value!r}" for name, value in applied.parameters.items() if value is not None]
        code = f"ws.as_user({applied.user!r}).ontology.apply({', '.join(arguments)})"
        if applied.run_rid:
            code = f"applied = {code}\nws.ontology.wait(applied.run_rid)"
        self.outcome.value = render("action_applied.html", applied=applied, code=code)
        for name, table in self.tables.items():
            table.pin([edit.key for edit in applied.edits if edit.object_type == name])
            table.search.value = ""  # or it might hide what was just edited
        if not any(table.links for table in self.tables.values()):
            self.last_link.show(applied.run_rid)
        self.reload()

    def _is_running(self, rid: str | None) -> bool:
        link = self.follow(rid)
        return link is not None and link.status is LinkStatus.RUNNING

    def reload(self, chosen: dict[str, list[Any]] | None = None) -> None:
        for table in self.tables.values():
            table.load()
        for name in self.object_types:
            self._offer(name, chosen[name] if chosen else as_list(self.fields[name].value))
        self.refresh_links()
        if self.workspace.is_building() and (self.clock_task is None or self.clock_task.done()):
            self.clock_task = asyncio.get_running_loop().create_task(self._let_time_pass())

    async def _let_time_pass(self) -> None:
        """Advances the clock while other cells run. A longer job gets longer steps, so any build takes seconds."""
        try:
            while self.workspace.is_building():
                await asyncio.sleep(BEAT_SECONDS)
                clock = self.workspace.clock
                due = self.workspace.next_job_due()
                clock.advance(max((due - clock.now) / 4, LEAST_STEP) if due else timedelta())
                self.refresh_links()
            self.reload()  # the build may have changed a backing dataset
        except Exception as error:  # nobody awaits this task, so its error would be shown nowhere
            self.outcome.value = render("trouble.html", message=str(error))

    def refresh_links(self) -> None:
        for link in (self.last_link, *(link for table in self.tables.values() for row in table.cells for link in row)):
            link.show(link.rid)
        opened = self.follow(self.opened)
        self.details.value = render("run_details.html", **self._about(opened)) if opened else ""

    def _about(self, link: RunLink) -> dict[str, object]:
        schedule = self.workspace.schedule_directory.version(link.run.version).definition.name
        return {"link": link, "schedule": schedule, "look": LOOKS[link.status]}

    def follow(self, rid: str | None) -> RunLink | None:
        try:
            return self.ontology.run_link(rid) if rid and rid.startswith(RUN_PREFIX) else None
        except NotFound:
            return None

    def toggle_details(self, rid: str | None) -> None:
        self.opened = None if rid == self.opened else rid
        self.refresh_links()


class RunButton:
    def __init__(self, form: ActionForm) -> None:
        self.form = form
        self.rid: str | None = None
        self.button = form.panel.button("", lambda: form.toggle_details(self.rid))
        self.show(None)

    def show(self, rid: str | None) -> None:
        self.rid = rid
        link = self.form.follow(rid)
        icon, tone = LOOKS[link.status] if link else ("", "plain")
        self.button.description = f"{icon} {link.status}" if link else rid or ""
        self.button.tooltip = "Show or hide this run's details" if link else ""
        self.button.disabled = not link
        self.button._dom_classes = ("lk-link", f"lk-{tone}" if rid else "lk-empty")


class ObjectTable:
    """A few objects: those last edited, then those that match the search. Edited properties come first."""

    def __init__(self, form: ActionForm, type: ObjectType, *, links: list[str], edited: list[str]) -> None:
        self.form = form
        self.type = type
        self.links = links
        self.pinned: list[str] = []
        self.keys: list[Any] = []
        panel = form.panel
        key = type.primary_key
        self.others = [name for name in dict.fromkeys([*edited, *type.properties]) if name not in (key, *links)]
        self.search = panel.ui.Text(placeholder=f"Search {type.name} objects", continuous_update=False)
        self.no_hits = panel.html()
        self.cells = [[RunButton(form) for _ in links] for _ in range(ROWS)]
        self.texts = [(panel.html(), panel.html()) for _ in range(ROWS)]
        head = [panel.html(render("object_cells.html", cells=[key, *links, *self.others], head=True))]
        rows = [
            [first, *(panel.ui.Box([link.button]).add_class("lk-td") for link in cells), rest]
            for (first, rest), cells in zip(self.texts, self.cells, strict=True)
        ]
        grid = panel.ui.Box([panel.ui.Box(row).add_class("lk-tr") for row in (head, *rows)]).add_class("lk-grid")
        self.box = panel.ui.VBox([self.search, panel.ui.Box([grid]).add_class("lk-scroll"), self.no_hits])

    def pin(self, keys: list[Any]) -> None:
        self.pinned = list(dict.fromkeys([*map(str, keys), *self.pinned]))[:ROWS]

    def existing(self, keys: list[Any]) -> list[Any]:
        """Those of the keys that an object has, in the key's own type."""
        key = pl.col(self.type.primary_key)
        objects = self.form.ontology.scan(self.type.name).filter(key.cast(pl.String).is_in(list(map(str, keys))))
        return objects.select(key.sort()).collect().to_series().to_list()

    def _matching(self) -> pl.DataFrame:
        objects = self.form.ontology.scan(self.type.name)
        key = self.type.primary_key
        if text := self.search.value.strip().lower():
            searched = {key, *(name for name, type in self.type.properties.items() if type == "string")}
            found = pl.col(*searched).cast(pl.String).str.to_lowercase().str.contains(text, literal=True)
            return objects.filter(pl.any_horizontal(found)).head(ROWS).collect()
        pinned = objects.filter(pl.col(key).cast(pl.String).is_in(self.pinned)).sort(key)
        parts = [pinned, objects.head(ROWS)] if self.pinned else [objects.head(ROWS)]
        return pl.concat(parts).unique(key, keep="first", maintain_order=True).head(ROWS).collect()

    def load(self) -> None:
        objects = self._matching()
        shown = sample(objects, ROWS)
        self.keys = objects[self.type.primary_key].to_list()
        self.no_hits.value = "" if self.keys else render("no_objects.html", type=self.type, text=self.search.value)
        for number, ((first, rest), cells) in enumerate(zip(self.texts, self.cells, strict=True)):
            found = objects.row(number, named=True) if number < len(shown) else {}
            texts = {name: "" if value is None else shown[number][name] for name, value in found.items()}
            for widget, names in ((first, [self.type.primary_key]), (rest, self.others)):
                widget.value = render("object_cells.html", cells=[texts[name] for name in names if found], head=False)
            for name, link in zip(self.links, cells, strict=True):
                link.show(found.get(name))
