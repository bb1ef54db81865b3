"""`labkit export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from labkit.cli.options import Grades
from labkit.errors import LabkitError


def export(
    folder: Grades,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The filled-in copy, to upload.")],
    canvas: Annotated[Path | None, typer.Option(metavar="FILE", help="A gradebook exported from Canvas.")] = None,
    moodle: Annotated[Path | None, typer.Option(metavar="FILE", help="A grading worksheet from Moodle.")] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The assignment's column in Canvas.")] = None,
    unit: Annotated[int | None, typer.Option(help="The unit, if DIR holds several.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a grade even with points that still await review.")
    ] = False,
    any_title: Annotated[
        bool, typer.Option("--any-title", help="Accept an assignment whose title names another unit.")
    ] = False,
) -> None:
    """Write the grades to upload: your gradebook's rows for one assignment, scaled to its points possible."""
    from labkit.grading.gradebook.export import export
    from labkit.grading.intake.files import clean
    from labkit.lms import SYSTEMS

    given = {lms: path for lms, path in {"canvas": canvas, "moodle": moodle}.items() if path}
    if len(given) != 1:
        raise LabkitError("Give either --canvas FILE with --column NAME, or --moodle FILE.")
    lms, path = given.popitem()
    book = SYSTEMS[lms].gradebook(path, column)
    exported = export(folder, book, out, unit, replace=replace, any_title=any_title)
    lines = [
        f"Filled in {len(exported.grades):,} of {len(book.entries):,} rows, in {out}.",
        book.advice,
        *exported.notes,
    ]
    for title, learners in exported.lists.items():
        if learners:
            lines += ["", f"{title} ({len(learners):,}):"]
            lines += [f"  {learner}" for learner in learners]
    encoding = sys.stdout.encoding  # on Windows, that of a pipe cannot write every name
    print("\n".join(map(clean, lines)).encode(encoding, "replace").decode(encoding))
