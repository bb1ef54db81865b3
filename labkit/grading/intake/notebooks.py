"""Read a submitted file as a notebook, whatever saved it, and tell which unit it is."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from labkit.course.notebooks import Notebook, stamp_of, upgraded
from labkit.errors import LabkitError
from labkit.grading.intake.files import MAX_NOTEBOOK, FoundFile, not_a_notebook

MAX_CELLS = 2000
KEPT_TAGS = ("parameters", "injected-parameters", "raises-exception")

OPENS_UNIT = re.compile(r"^[^#\n]*\bopen_unit\(\s*(?:\w+\s*=\s*)?(\d{1,3})\b", re.MULTILINE)
SHOWS_STEP = re.compile(r"""^[^#\n]*\.step\(\s*["'](\d{1,3})\.""", re.MULTILINE)
SEPARATOR = r"(?:/|\\{1,2})"
QUOTED_PATH = re.compile(r"""(?<=["'])(?=[^"'\n./\\]*[./\\])[^"'\n]+(?=["'])""")  # with a dot or a separator
NAMES_DATA = re.compile(r"(?<!lab\.)\bdata\b", re.IGNORECASE)


class NotANotebook(LabkitError):
    """A file cannot be read as a notebook. The message tells its learner what to hand in."""


def read_notebook(content: bytes, name: str) -> Notebook:
    """A valid, current notebook with the same cells and none of the outputs, for the grader's own Python."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise NotANotebook(not_a_notebook(name, content[:200])) from None
    try:
        document = upgraded(document)
        if len(document["cells"]) > MAX_CELLS:
            raise NotANotebook(f"This notebook has more than {MAX_CELLS:,} cells. Hand in one unit's notebook.")
        cells = [_cell(cell, number) for number, cell in enumerate(document["cells"], 1)]
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise NotANotebook(not_a_notebook(name, content[:200])) from None
    stamp = stamp_of(document.get("metadata"))
    metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "labkit": {key: value for key, value in vars(stamp).items() if value is not None} if stamp else {},
        "papermill": {},
    }
    return {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}


def notebook_in(file: FoundFile) -> Notebook | None:
    """A found file as a notebook, or None if it cannot be read as one."""
    if file.is_notebook and not file.problem:
        with suppress(NotANotebook):
            return read_notebook(file.start(MAX_NOTEBOOK), file.name.name)
    return None


def unit_of(notebook: Notebook, known: Collection[int]) -> int | None:
    """A notebook's unit. What the code opens outweighs the stamp, which stays when a file is reused for another."""
    code = code_of(notebook)
    stamped = notebook["metadata"]["labkit"].get("unit")
    opened = [int(number) for number in OPENS_UNIT.findall(code)]
    candidates = [stamped] if stamped in opened else [*opened, stamped, *map(int, SHOWS_STEP.findall(code))]
    return next((number for number in candidates if number in known), None)


def units_named(notebook: Notebook, known: Collection[int]) -> set[int]:
    """A notebook's unit, and each other one that its code opens by number."""
    named = {unit_of(notebook, known), *map(int, OPENS_UNIT.findall(code_of(notebook)))}
    return {number for number in known if number in named}


def imports_package(notebook: Notebook, package: str) -> bool:
    """Whether the code names a package such as a.b, also as `from a import b`."""
    parent, _, name = map(re.escape, package.rpartition("."))
    pattern = rf"(?m)^[^#\n]*(\b{re.escape(package)}\b|\bfrom {parent} import\b[\w, (]{{0,200}}\b{name}\b)"
    return re.search(pattern, code_of(notebook)) is not None


def may_read_data_folder(notebook: Notebook) -> bool:
    return NAMES_DATA.search(code_of(notebook)) is not None


def straighten_paths(notebook: Notebook, files: Collection[str]) -> None:
    """Rewrites paths to these files that only Windows or macOS can open, such as Data\\Orders.csv."""
    by_small_letters = {path.lower(): path for path in sorted(files)}

    def straight(quoted: re.Match[str]) -> str:
        path = re.sub(SEPARATOR, "/", quoted[0]).removeprefix("./")
        known = path if path in files else by_small_letters.get(path.lower())
        return quoted[0] if known is None or quoted[0] == f"./{known}" else known

    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell["source"] = QUOTED_PATH.sub(straight, cell["source"])


def code_of(notebook: Notebook) -> str:
    return "\n".join(cell["source"] for cell in notebook["cells"] if cell["cell_type"] == "code")


def _cell(cell: dict[str, Any], number: int) -> dict[str, Any]:
    kind = cell.get("cell_type")
    if kind not in ("code", "markdown", "raw"):
        kind = "code" if "outputs" in cell else "raw"
    metadata = cell.get("metadata")
    tags = metadata.get("tags") if isinstance(metadata, dict) else None
    return {
        "id": f"cell-{number}",
        "cell_type": kind,
        "source": "".join(cell.get("source") or "").encode("utf-8", "replace").decode(),  # no lone surrogates
        "metadata": {"tags": [tag for tag in KEPT_TAGS if isinstance(tags, list) and tag in tags]},
        **({"outputs": [], "execution_count": None} if kind == "code" else {}),
    }
