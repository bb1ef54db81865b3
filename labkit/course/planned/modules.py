"""Which of an author's Python modules a function needs, found without running any."""

import ast
from collections.abc import Iterable
from pathlib import Path

from labkit.course.planned.places import in_module
from labkit.errors import LabkitError


def needed_by(functions: Iterable[str], folder: Path) -> set[str]:
    """The folder's modules that hold these functions, and all that they import from it. labkit's own are left out."""
    names = [function.partition(":")[0] for function in functions]
    found: set[str] = set()
    for name in names:
        if name not in found and name.isidentifier() and (folder / f"{name}.py").is_file():
            found.add(name)
            names += _imported_by(folder / f"{name}.py")
    return found


def _imported_by(path: Path) -> list[str]:
    try:
        tree = ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise LabkitError(in_module(error, path.parent)) from None
    relative = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level == 1)
    return [node.module or alias.name for node in relative for alias in node.names]
