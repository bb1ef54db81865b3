"""A hands-on data engineering course on a local platform that behaves like Foundry."""

from importlib import import_module
from typing import TYPE_CHECKING

from labkit.errors import BuildFailed, LabkitError

if TYPE_CHECKING:
    from labkit.lab import open_unit
    from labkit.widgets.course_map import course_map
    from labkit.workspace import Workspace

__all__ = ["BuildFailed", "LabkitError", "Workspace", "course_map", "open_unit"]

# Loaded on first use, so that the command line starts without polars.
_HOMES = {"Workspace": "labkit.workspace", "course_map": "labkit.widgets.course_map", "open_unit": "labkit.lab"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'labkit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
