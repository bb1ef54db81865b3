"""The join inspector: what a join would match, drop and multiply, before it is made."""

from itertools import product
from typing import Any

import polars as pl

from labkit.checks.joins import JOIN_TYPES, preview_join
from labkit.checks.verdict import sample
from labkit.errors import LabkitError
from labkit.widgets.html import render
from labkit.widgets.view import Panel, View
from labkit.workspace.datasets.frames import as_frame


def inspect_join(**tables: Any) -> View:
    """A view of what joining two frames would match, drop and multiply, with the code for it. It writes nothing.

    Pass the frames by the names that they have in your code; it opens on the first two. Raises `LabkitError` if there
    are fewer than two.
    """
    frames = {name: as_frame(table).lazy().collect() for name, table in tables.items() if table is not ...}
    if len(frames) < 2:
        raise LabkitError("Name at least two frames, as in inspect_join(orders=orders, suppliers=suppliers).")
    names = list(frames)

    def build() -> Any:
        panel = Panel()
        result = panel.html()
        left = panel.ui.Dropdown(options=names, value=names[0], description="Left")
        right = panel.ui.Dropdown(options=names, value=names[1], description="Right")
        left_key = panel.ui.Dropdown(description="on")
        right_key = panel.ui.Dropdown(description="on")
        how = panel.ui.Dropdown(options=JOIN_TYPES, description="Type")
        clean = panel.ui.Checkbox(description="Strip and upper-case the keys first", indent=False)

        def show() -> None:
            if left_key.value in frames[left.value].columns and right_key.value in frames[right.value].columns:
                result.value = ""
                keys = left_key.value, right_key.value
                preview = preview_join(frames[left.value], frames[right.value], *keys, how.value, clean=clean.value)
                examples = {title: sample(rows, 3) for title, rows in preview.examples.items()}
                code = preview.code(left.value, right.value)
                result.value = render("join.html", preview=preview, examples=examples, code=code)

        def choose_keys() -> None:
            sides = frames[left.value], frames[right.value]
            for control, frame, key in zip((left_key, right_key), sides, _likely_keys(*sides), strict=True):
                control.options = frame.columns
                control.value = key
            show()

        panel.guarded(choose_keys)()
        panel.on_change(choose_keys, left, right)
        panel.on_change(show, left_key, right_key, how, clean)
        title = panel.html(render("title.html", title="Join inspector", note="Nothing is written."))
        return panel.frame(title, panel.row(left, left_key), panel.row(right, right_key), panel.row(how, clean), result)

    first_two = frames[names[0]], frames[names[1]]
    first = preview_join(*first_two, *_likely_keys(*first_two), "inner")
    counts = f"{first.matched:,} matched, {first.dropped:,} dropped, {first.multiplied:,} multiplied"
    return View(f"{first.code(*names[:2])}\n{first.left_rows:,} rows become {first.rows:,}: {counts}.", build)


def _likely_keys(left: pl.DataFrame, right: pl.DataFrame) -> tuple[str, str]:
    """Of the pairs of columns with the same type, the one whose names are most alike."""

    def likeness(pair: tuple[str, str]) -> tuple[bool, ...]:
        one, other = (name.casefold() for name in pair)
        return left.schema[pair[0]] == right.schema[pair[1]], one == other, one.split("_")[0] == other.split("_")[0]

    return max(product(left.columns, right.columns), key=likeness)
