"""Every unit, with the learner's checklist."""

from pathlib import Path
from typing import Any

from labkit.course import checklist, load_course
from labkit.widgets.html import render
from labkit.widgets.view import Panel, View, text_table


def course_map() -> View:
    """The course's units, with each step's latest status from labkit-progress.json in the working directory."""
    folder = Path.cwd()
    course = load_course()
    units = course.units.values()

    def build() -> Any:
        panel = Panel()
        table = panel.html()

        def show() -> None:
            table.value = render("course_map.html", units=units, saved=checklist.load(folder, course.name))

        show()
        return panel.frame(table, panel.row(panel.button("Refresh", show)))

    rows = [{"notebook": unit.notebook, "minutes": unit.minutes, "steps": len(unit.steps)} for unit in units]
    return View(text_table(rows), build)
