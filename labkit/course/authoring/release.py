"""What a course author generates: the learners' copies, and data/ for the default seed."""

import tempfile
from pathlib import Path

from labkit.course import notebooks
from labkit.course.authoring.solutions import KERNEL
from labkit.course.course import Course
from labkit.course.scenario import DEFAULT_SEED


def generated_files(course: Course) -> dict[Path, bytes]:
    """What each generated file of a course's workbook should hold."""
    by_notebook = {unit.notebook: unit for unit in course.units.values()}
    files = {}
    for path in sorted(course.solutions.glob("*.ipynb")):
        copy = notebooks.learners_copy(notebooks.read(path), by_notebook.get(path.name))
        files[course.notebooks / path.name] = notebooks.dumps(copy).encode()
    return files | {course.workbook / "data" / name: content for name, content in course.data(DEFAULT_SEED).items()}


def release(course: Course) -> list[Path]:
    """Writes the generated files that are out of date, and returns their paths."""
    files = generated_files(course)
    changed = {path: new for path, new in files.items() if not path.exists() or path.read_bytes() != new}
    for path, content in changed.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return list(changed)


def execute(path: Path) -> None:
    """Runs a solution and keeps its outputs, with nothing that differs from one run to the next."""
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, kernel_name="python3", record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder)
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if "lk-saved" in output.get("data", {}).get("text/html", ""):  # nbval compares a view's text, not its picture
            del output.data["text/html"]
    notebook.metadata = KERNEL
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
