"""Every unit, with the learner's saved progress."""

from pathlib import Path
from typing import Any

from labkit.course import progress, units
from labkit.widgets.html import render
from labkit.widgets.view import Panel, View, text_table


def course_map() -> View:
    folder, course = Path.cwd(), units().values()

    def build() -> Any:
        panel = Panel()
        table = panel.html()

        def show() -> None:
            table.value = render("course_map.html", units=course, saved=progress.load(folder))

        show()
        return panel.frame(table, panel.row(panel.button("Refresh", show)))

    rows = [{"notebook": unit.notebook, "minutes": unit.minutes, "steps": len(unit.steps)} for unit in course]
    return View(text_table(rows), build)
