"""`labkit new`."""

from pathlib import Path
from typing import Annotated

import typer

from labkit.errors import LabkitError


def new(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder for your course.")],
    unit: Annotated[int | None, typer.Option("--from", help="Start from a copy of built-in unit 2 or 3.")] = None,
) -> None:
    """For course authors: start a course of your own, whose solutions stay private."""
    from labkit.course.authoring.new import write_copy, write_example
    from labkit.course.course import DEFAULT_LOCATION, load_course

    try:
        if unit is None:
            write_example(folder)
        else:
            write_copy(folder, load_course(DEFAULT_LOCATION), unit)
    except OSError as error:
        raise LabkitError(f"Cannot write a course in {folder}: {error.strerror}.") from None
    print(f"Wrote a course in {folder}. Edit the notebook and its TOML file in {folder / 'solutions'}.")
    print(f'Then make the learners\' copy: labkit release "{folder}" --out handout')
