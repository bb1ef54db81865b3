"""What a course author generates: the learners' copies, and the default seed's feeds."""

import tempfile
from pathlib import Path

from labkit.course import notebooks, units
from labkit.course.notebooks import SOLUTIONS, WORKBOOK
from labkit.course.scenario import SUPPLIER_MAP, Scenario, file_name


def generated_files() -> dict[Path, bytes]:
    by_notebook = {unit.notebook: unit for unit in units().values()}
    files = {
        notebooks.NOTEBOOKS / path.name: notebooks.dumps(
            notebooks.learners_copy(notebooks.read(path), by_notebook.get(path.name))
        )
        for path in sorted(SOLUTIONS.glob("*.ipynb"))
    }
    feeds = Scenario().feeds() | {SUPPLIER_MAP: Scenario().supplier_map()}
    files |= {WORKBOOK / "data" / file_name(name): rows.write_csv() for name, rows in feeds.items()}
    return {path: text.encode() for path, text in files.items()}


def release() -> list[Path]:
    """Returns the files that changed."""
    changed = {path: new for path, new in generated_files().items() if not path.exists() or path.read_bytes() != new}
    for path, content in changed.items():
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
    notebook.metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
