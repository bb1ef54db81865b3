"""Private courses, made by editing the one that `labkit new` writes."""

import re

import nbformat

from labkit.course.authoring.new import write_example
from tests.grading.handing_in import REPOSITORY

STEM = "01-count-the-trips"
PAGE = (REPOSITORY / "docs" / "writing-a-unit.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?\n)```", PAGE)


def replaced(text, edits):
    for old, new in edits.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def edit(path, edits):
    """Replaces text in a file, or in a notebook's cells."""
    if path.suffix != ".ipynb":
        path.write_text(replaced(path.read_text(encoding="utf-8"), edits), encoding="utf-8")
        return
    notebook = nbformat.read(path, 4)
    sources = replaced("\0".join(cell.source for cell in notebook.cells), edits).split("\0")
    for cell, source in zip(notebook.cells, sources, strict=True):
        cell.source = source
    nbformat.write(notebook, path)


def example(folder, *units):
    """The example course, with a copy of its unit for each pair of edits: to its TOML file, and to its notebook."""
    write_example(folder)
    originals = {path.suffix: path.read_text(encoding="utf-8") for path in (folder / "solutions").iterdir()}
    for number, edits in enumerate(units, 1):
        for suffix, own in zip((".toml", ".ipynb"), edits, strict=True):
            path = folder / "solutions" / f"{number:02}-count-the-trips{suffix}"
            path.write_text(originals[suffix], encoding="utf-8")
            edit(path, own)
            text = re.sub(r"\b1(\.[1-9])\b", rf"{number}\1", path.read_text(encoding="utf-8"))
            path.write_text(text.replace("open_unit(1)", f"open_unit({number})"), encoding="utf-8")
    return folder
