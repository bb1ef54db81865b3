"""`labkit init` and `labkit start`."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_FOLDER = Path("workbook")
Folder = Annotated[Path, typer.Argument(help="The folder for your notebooks.")]


def init(folder: Folder) -> None:
    """Put the workbook in a folder. It never overwrites your work."""
    from labkit.course import load_course
    from labkit.course.install import install

    for line in install(folder, load_course()):
        print(line)
    print(f"The workbook in {folder} is up to date.")


def start(context: typer.Context, folder: Folder = DEFAULT_FOLDER) -> None:
    """Put the workbook in a folder and open it in JupyterLab. Other options go to JupyterLab."""
    from labkit.cli.jupyterlab import open_in_jupyterlab
    from labkit.course import load_course

    options = context.args
    if str(folder).startswith("-"):  # no folder was named, and this is JupyterLab's first option
        options = [str(folder), *options]
        folder = DEFAULT_FOLDER
    init(folder)
    open_in_jupyterlab(folder, load_course().first_page, options)
