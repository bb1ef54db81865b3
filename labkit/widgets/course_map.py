"""Every unit, with the learner's checklist."""

import asyncio
from pathlib import Path
from typing import Any

from labkit.course import checklist, load_course
from labkit.widgets.html import render
from labkit.widgets.view import Panel, View, someone_is_watching, text_table

FOLLOW_SECONDS = 2


def course_map() -> View:
    """The course's units, with each step's latest status from labkit-progress.json in the working directory."""
    folder = Path.cwd()
    course = load_course()
    units = course.units.values()

    def build() -> Any:
        panel = Panel(outlives_attempt=True)
        table = panel.html()

        def show() -> None:
            table.value = render("course_map.html", units=units, saved=checklist.load(folder, course.name))

        def follow() -> None:
            """Each unit has a kernel of its own, so only the file tells of its progress."""
            show()
            asyncio.get_running_loop().call_later(FOLLOW_SECONDS, follow)

        if someone_is_watching():
            follow()
        else:
            show()
        return panel.frame(table)

    rows = [{"notebook": unit.notebook, "minutes": unit.minutes, "steps": len(unit.steps)} for unit in units]
    return View(text_table(rows), build)
