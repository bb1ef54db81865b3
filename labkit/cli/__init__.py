"""The `labkit` command, and all terminal output.

Each command has a module, which imports what is slow only inside the command, so that the others and `--help` start
fast. `autograder` is the program that Gradescope runs.
"""

import gc
import io
import sys
from typing import Annotated

import typer

from labkit.cli import appeal, check, export, grade, gradescope, image, new, release, review, serve, workbook
from labkit.errors import LabkitError

PASS_ON_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}

commands = typer.Typer(
    help="A hands-on data engineering course, and its grader.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
commands.command()(workbook.init)
commands.command(context_settings=PASS_ON_OPTIONS)(workbook.start)
commands.command()(check.check)
commands.command()(grade.grade)
commands.command(context_settings=PASS_ON_OPTIONS)(review.review)
commands.command()(export.export)
commands.command()(appeal.appeal)
commands.command()(gradescope.gradescope)
commands.command()(image.image)
commands.command()(serve.serve)
commands.command()(new.new)
commands.command()(release.release)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"labkit {version('labkit')}")
        raise typer.Exit


@commands.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def app() -> None:
    """Runs the command that the process's arguments name. A refusal is one message, and the exit code 2."""
    gc.set_threshold(50_000)  # importing makes many objects, and no garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, the encoding of a pipe cannot write every name
        sys.stdout.reconfigure(errors="backslashreplace")
    # An optional import of jsonschema's, which takes as long as all the rest of JupyterLab's start.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    try:
        commands()
    except LabkitError as error:
        print(f"labkit: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python would walk every module on its way out
