"""The `labkit` command. Each subcommand imports what it needs, so that the others start fast."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from labkit.cli.grading import check, grade
from labkit.cli.review import export, gradescope, review
from labkit.cli.serve import serve
from labkit.errors import LabkitError

commands = typer.Typer(
    help="A hands-on data engineering course, and its grader.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
Folder = Annotated[Path, typer.Argument(help="The folder for your notebooks.")]
PASS_ON_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}


@commands.command()
def init(folder: Folder) -> None:
    """Put the workbook in a folder. It never overwrites your work."""
    from labkit.course.install import install

    print("\n".join([*install(folder), f"The workbook in {folder} is up to date."]))


@commands.command(context_settings=PASS_ON_OPTIONS)
def start(context: typer.Context, folder: Folder = Path("workbook")) -> None:
    """Put the workbook in a folder and open it in JupyterLab. Other options go to JupyterLab."""
    from labkit.cli.jupyterlab import open_in_jupyterlab
    from labkit.course.notebooks import FIRST_PAGE

    options = context.args
    if str(folder).startswith("-"):  # no folder was named, and this is JupyterLab's first option
        folder, options = Path("workbook"), [str(folder), *options]
    init(folder)
    open_in_jupyterlab(folder, FIRST_PAGE, options)


commands.command()(check)
commands.command()(grade)
commands.command(context_settings=PASS_ON_OPTIONS)(review)
commands.command()(export)
commands.command()(gradescope)
commands.command()(serve)


@commands.command()
def release(
    run: Annotated[list[Path] | None, typer.Option(help="A solution to run first, keeping its new outputs.")] = None,
) -> None:
    """For course authors: write the learners' copies from the solutions."""
    from labkit.course import release

    for solution in run or ():
        release.execute(solution)
    print("\n".join(f"Wrote {path}" for path in release.release()) or "Everything is up to date.")


def app() -> None:
    try:
        commands()
    except LabkitError as error:
        print(f"labkit: {error}", file=sys.stderr)
        sys.exit(2)
