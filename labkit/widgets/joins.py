"""The join inspector: what a join would match, drop and multiply, before it is made."""

from dataclasses import dataclass
from functools import partial
from keyword import iskeyword
from typing import Any

import polars as pl

from labkit.checks.joins import JOIN_TYPES, JoinPreview, likely_keys, preview_join
from labkit.checks.verdict import sample
from labkit.errors import LabkitError
from labkit.widgets.html import render
from labkit.widgets.rehearsal import quoted
from labkit.widgets.view import Panel, View
from labkit.workspace import Workspace
from labkit.workspace.datasets.frames import as_frame


@dataclass(frozen=True)
class _Side:
    """A table to join."""

    rows: pl.DataFrame
    code: str  # that gives it
    eager_code: str  # that gives it as a polars DataFrame
    is_pandas: bool = False

    @classmethod
    def of_variable(cls, name: str, table: Any) -> "_Side":
        rows = as_frame(table).lazy().collect()
        if not name.isidentifier() or iskeyword(name):  # no variable has such a name, so it came from a dict
            name = f"tables[{quoted(name)}]"
        if isinstance(table, pl.DataFrame):
            return cls(rows, code=name, eager_code=name)
        if isinstance(table, pl.LazyFrame):
            return cls(rows, code=name, eager_code=f"{name}.collect()")
        if not type(table).__module__.startswith("pandas"):
            return cls(rows, code=name, eager_code=f"pl.DataFrame({name})")
        if rows.width > len(table.columns):  # a named index, which `rows` holds as columns
            name += ".reset_index()"
        return cls(rows, code=name, eager_code=f"pl.from_pandas({name})", is_pandas=True)

    @classmethod
    def of_dataset(cls, workspace: Workspace, dataset: str) -> "_Side":
        code = f"ws.read({quoted(dataset)})"
        return cls(workspace.read(dataset), code=code, eager_code=code)


def _try_join(left: _Side, right: _Side, keys: tuple[str, str], how: str, *, clean: bool) -> tuple[JoinPreview, str]:
    """The preview, and the code that makes the join: in pandas if both tables are, and otherwise in polars."""
    in_pandas = left.is_pandas and right.is_pandas
    preview = preview_join(left.rows, right.rows, *keys, how, clean=clean, nulls_equal=in_pandas)
    if in_pandas:
        return preview, preview.pandas_code(left.code, right.code)
    return preview, preview.code(left.eager_code, right.eager_code)


def inspect_join(workspace: Workspace | None = None, /, *datasets: str, **tables: Any) -> View:
    """A view of what joining two tables would match, drop and multiply, with the code for it. It writes nothing.

    Pass polars or pandas frames by the names that they have in your code, or a workspace and the names of its
    datasets. It opens on the first two. Its code calls the workspace `ws`, and a frame whose name no variable
    could have `tables[name]`. Raises `LabkitError` if there are fewer than two.
    """
    sides = {name: _Side.of_variable(name, table) for name, table in tables.items() if table is not ...}
    if isinstance(workspace, Workspace):
        sides = {dataset: _Side.of_dataset(workspace, dataset) for dataset in datasets} | sides
    if len(sides) < 2:
        raise LabkitError("Name at least two frames, as in inspect_join(orders=orders, suppliers=suppliers).")
    names = list(sides)

    def build() -> Any:
        panel = Panel()
        result = panel.html()
        menu = partial(panel.ui.Dropdown, layout=panel.layout)
        left = menu(options=names, value=names[0], description="Left")
        right = menu(options=names, value=names[1], description="Right")
        left_key = menu(description="on")
        right_key = menu(description="on")
        how = menu(options=JOIN_TYPES, description="Type")
        clean = panel.ui.Checkbox(description="Strip and upper-case the keys first", indent=False)

        def show() -> None:
            ours = sides[left.value]
            theirs = sides[right.value]
            if left_key.value in ours.rows.columns and right_key.value in theirs.rows.columns:
                result.value = ""
                keys = left_key.value, right_key.value
                preview, code = _try_join(ours, theirs, keys, how.value, clean=clean.value)
                examples = {title: sample(rows, 3) for title, rows in preview.examples.items()}
                result.value = render("join.html", preview=preview, examples=examples, code=code)

        def choose_keys() -> None:
            frames = sides[left.value].rows, sides[right.value].rows
            for control, frame, key in zip((left_key, right_key), frames, likely_keys(*frames), strict=True):
                control.options = frame.columns
                control.value = key
            show()

        panel.guarded(choose_keys)()
        panel.on_change(choose_keys, left, right)
        panel.on_change(show, left_key, right_key, how, clean)
        title = panel.html(render("title.html", title="Join inspector", note="Nothing is written."))
        return panel.frame(title, panel.row(left, left_key), panel.row(right, right_key), panel.row(how, clean), result)

    one = sides[names[0]]
    other = sides[names[1]]
    first, code = _try_join(one, other, likely_keys(one.rows, other.rows), "inner", clean=False)
    counts = f"{first.matched:,} matched, {first.dropped:,} dropped, {first.multiplied:,} multiplied"
    return View(f"{code}\n{first.left_rows:,} rows become {first.rows:,}: {counts}.", build)
