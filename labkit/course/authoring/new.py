"""Starting a private course: from the example, or from a copy of a unit of the built-in course."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from labkit.course import attempts, manifest, notebooks
from labkit.course.course import Course
from labkit.errors import LabkitError

EXAMPLE = Path(__file__).with_name("example")
COPIES = "copies.toml"  # in a course of modules: how each unit that can be copied is judged from its solution

GIT_ATTRIBUTES = b"* text=auto eol=lf\n/data/** -text\n"  # or Git for Windows changes the data, and so the digest


def write_example(folder: Path) -> None:
    """Writes a small course that releases and grades as it stands. Raises `LabkitError` unless the folder is empty."""
    paths = [EXAMPLE / manifest.FILE_NAME, *EXAMPLE.glob("[a-z]*/*.*")]
    _write(folder, {path.relative_to(EXAMPLE).as_posix(): path.read_bytes() for path in paths if path.is_file()})


def write_copy(folder: Path, course: Course, number: int) -> None:
    """Writes a private course of one unit of `course`. Raises `LabkitError` if that unit cannot be copied."""
    copies = manifest.read_toml(course.folder / COPIES)
    if str(number) not in copies:
        raise LabkitError(f"Unit {number} cannot be copied. These can: {', '.join(copies)}.")
    copy = copies[str(number)]
    unit = course.unit(number)
    tables = [_toml({"title": unit.title, "summary": unit.summary, "minutes": unit.minutes, **copy["unit"]})]
    for step in unit.steps:
        settings = {"number": step.number, "title": step.title, "points": step.points}
        settings |= copy["steps"].get(step.number, {}) | {"rubric": step.rubric or None, "hints": step.hints}
        tables.append(f"[[step]]\n{_toml(settings)}")
    solution = notebooks.read(course.solutions / unit.notebook)
    for cell in solution["cells"]:
        cell["metadata"] = {"tags": ["parameters"]} if "parameters" in cell["metadata"].get("tags", ()) else {}
        if cell["cell_type"] == "code":
            cell |= {"outputs": [], "execution_count": None}
            continue
        text = "".join(cell["source"])
        for pattern, replacement in copy["rewrite"].items():
            text = re.sub(pattern, replacement, text)
        cell["source"] = text.splitlines(keepends=True)
    files = {
        manifest.FILE_NAME: _toml({"name": f"my-{course.name}", "project": course.project}),
        f"solutions/{unit.notebook}": notebooks.dumps(solution),
        f"solutions/{Path(unit.notebook).stem}.toml": "\n".join(tables),
    }
    _write(folder, {name: text.encode() for name, text in files.items()})


def _write(folder: Path, files: dict[str, bytes]) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise LabkitError(f"{folder} is there already, and is not an empty folder. Name a new one.")
    if not (folder / ".gitattributes").exists():
        files[".gitattributes"] = GIT_ATTRIBUTES
    attempts.write_files(folder, files)


def _toml(settings: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {_value(value)}\n" for key, value in settings.items() if value is not None)


def _value(value: Any) -> str:
    """JSON's texts, numbers and lists are TOML's too. A tuple gets a line for each of its sentences."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_value(key)} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, tuple):
        return "[\n" + "".join(f"    {_value(item)},\n" for item in value) + "]"
    return json.dumps(value, ensure_ascii=False)
