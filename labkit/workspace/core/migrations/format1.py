"""What `2.sql` needs of Python. Code that was published in format 1 names labkit's modules as they were then."""

import json
import sqlite3

from labkit.workspace.core.migrations.pickled_names import renamed

# A transform can hold what it is declared with, what its function is handed, and what a workspace gave its author.
MODULES = {
    "labkit.course.unit05_schedules.world": "labkit.supply_chain.unit05_schedules.world",
    "labkit.workspace.access": "labkit.workspace.core.users",
    "labkit.workspace.builds": "labkit.workspace.builds.records",
    "labkit.workspace.execution": "labkit.workspace.builds.execution",
    "labkit.workspace.history": "labkit.workspace.datasets.history",
    "labkit.workspace.logic": "labkit.workspace.builds.logic.pickles",
    "labkit.workspace.ports": "labkit.workspace.builds.ports",
    "labkit.workspace.progress": "labkit.workspace.builds.progress",
    "labkit.workspace.schedules": "labkit.workspace.schedules.runs",
    "labkit.workspace.specs": "labkit.workspace.builds.specs",
}
NAMES = {
    ("labkit.transforms.expectations", "AllOf"): ("labkit.transforms.rules", "AllOf"),
    ("labkit.transforms.expectations", "Column"): ("labkit.transforms.expectations", "ColumnExpectations"),
    ("labkit.transforms.expectations", "EachRow"): ("labkit.transforms.rules", "EachRow"),
    ("labkit.transforms.expectations", "Expectation"): ("labkit.transforms.rules", "Expectation"),
    ("labkit.transforms.expectations", "Unique"): ("labkit.transforms.rules", "Unique"),
    ("labkit.transforms.expectations", "WholeTable"): ("labkit.transforms.rules", "WholeTable"),
    ("labkit.workspace.schedules", "Run"): ("labkit.workspace.schedules.runs", "ScheduleRun"),
}


def locate(module: str, name: str) -> tuple[str, str]:
    """Where a module of format 1, or a class or function in it, is now."""
    outer, dot, inner = name.partition(".")
    module, outer = NAMES.get((module, outer), (MODULES.get(module, module), outer))
    return module, outer + dot + inner


def add_functions(connection: sqlite3.Connection) -> None:
    # Python stores a NaN in JSON, for which SQLite's own functions refuse the whole text.
    connection.create_function("json_field", 2, lambda text, name: json.dumps(json.loads(text)[name]))
    connection.create_function("with_todays_names", 1, lambda code: renamed(code, locate))
