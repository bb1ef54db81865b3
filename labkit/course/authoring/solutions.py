"""Reading a private course's solution notebook. A marker that is nearly right would hand the answer out."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from labkit.course.notebooks import Notebook, upgraded
from labkit.errors import LabkitError

MAX_BYTES = 20_000_000
KERNEL = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
MARKER = re.compile(r" *# (?:(SOLUTION)(?: (.*))?|(STARTER|END))")
# What was probably meant as one, in labkit's way or in nbgrader's or Otter's.
NEARLY = re.compile(r"#+\s*((BEGIN|END) )?(SOLUTION|STARTER)\b|^\s*#+\s*(END|(?i:solution|starter)[\d .:]*)\s*$")
NEXT = {"SOLUTION": "STARTER", "STARTER": "END", "END": "SOLUTION"}


def read(path: Path, steps: Collection[str]) -> Notebook:
    """The notebook, without the metadata in which widgets keep what they showed.

    Raises `LabkitError`, with the cell and the line of each mistake in its markers.
    """
    if not path.is_file():
        raise LabkitError(f"There is no solution {path}. It has the name of the unit's TOML file.")
    if path.stat().st_size > MAX_BYTES:
        raise LabkitError(f"{path} is larger than {MAX_BYTES // 10**6} MB. Clear its outputs.")
    try:
        notebook = upgraded(json.loads(path.read_bytes()))
        sources = ["".join(cell["source"]) for cell in notebook["cells"]]
    except (ValueError, AttributeError, LookupError, TypeError):
        raise LabkitError(f"{path} is not a notebook. Open it in JupyterLab, and save it again.") from None
    mistakes = []
    for number, (cell, source) in enumerate(zip(notebook["cells"], sources, strict=True), 1):
        cell["source"] = source.replace("\r\n", "\n")
        found = _in_code(cell["source"], steps) if cell["cell_type"] == "code" else _in_text(cell["source"])
        mistakes += [f"{path}, cell {number}, line {line}: {problem}" for line, problem in found][:1]
    if mistakes:
        raise LabkitError("\n".join(mistakes))
    return dict(notebook, metadata=KERNEL)


def code_of(notebook: Notebook) -> list[str]:
    """The code of each cell. That of a text cell is empty, so that cells keep their numbers."""
    return ["".join(cell["source"]) if cell["cell_type"] == "code" else "" for cell in notebook["cells"]]


def _in_code(source: str, steps: Collection[str]) -> Iterator[tuple[int, str]]:
    expected = "SOLUTION"
    opened = 0
    for number, line in enumerate(source.split("\n"), 1):
        if marker := MARKER.fullmatch(line):
            name = marker[1] or marker[3]
            if name != expected:
                yield number, f"`# {expected}` must come before this `# {name}`."
            for step in set((marker[2] or "").split()) - set(steps):
                yield number, f"The unit has no step {step}. Its steps are: {', '.join(steps) or 'none'}."
            opened = number if name == "SOLUTION" else opened
            expected = NEXT[name]
        elif NEARLY.search(line):
            yield number, "A marker is `# SOLUTION`, `# STARTER` or `# END`, alone on its line, with no space after it."
        elif expected == "END" and line.strip() and not line.lstrip(" ").startswith("#"):
            yield number, "Each line between `# STARTER` and `# END` begins with `#`, which the learner's copy drops."
    if expected != "SOLUTION":
        yield opened, f"This exercise has no `# {expected}` in its cell."


def _in_text(source: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.split("\n"), 1):
        if re.search(r"# *(BEGIN )?SOLUTION\b", line):
            yield number, "Markers work only in code cells. Learners would get this cell as it is."
