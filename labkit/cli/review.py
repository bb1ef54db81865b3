"""`labkit review`, `labkit export` and `labkit gradescope`. What is slow to import is imported inside them."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from labkit.errors import LabkitError

Grades = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `labkit grade --out` wrote.")]
NOTEBOOK = "review.ipynb"


def review(context: typer.Context, folder: Grades) -> None:
    """Mark written answers, override scores and see how the class did. Other options go to JupyterLab."""
    from labkit.cli.jupyterlab import open_in_jupyterlab
    from labkit.course.notebooks import NOTEBOOKS
    from labkit.grading.gradebook.reports import write_reports
    from labkit.grading.gradebook.results import load_results

    folder = folder.resolve()
    load_results(folder)
    if not (folder / NOTEBOOK).exists():
        try:
            (folder / NOTEBOOK).write_bytes((NOTEBOOKS / "instructor" / NOTEBOOK).read_bytes())
        except OSError as error:
            raise LabkitError(f"Cannot put the review notebook in {folder}: {error.strerror}.") from None
    open_in_jupyterlab(folder, NOTEBOOK, context.args)
    write_reports(folder)  # stopping JupyterLab may have cut short the last rewrite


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
        lines += ["", f"{title} ({len(learners):,}):", *(f"  {line}" for line in learners)] if learners else []
    encoding = sys.stdout.encoding  # on Windows, that of a pipe cannot write every name
    print("\n".join(map(clean, lines)).encode(encoding, "replace").decode(encoding))


def gradescope(
    unit: Annotated[int, typer.Argument(help="The unit that the assignment is for.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The zip to upload.")] = Path("autograder.zip"),
    course: Annotated[Path | None, typer.Option(metavar="FILE", help="A course.toml to grade by.")] = None,
) -> None:
    """Build a Gradescope autograder that carries this very labkit."""
    from labkit.grading.autograder.bundle import build
    from labkit.grading.gradebook.scores import figure

    steps = build(unit, out, course).steps
    automatic = figure(sum(step.points for step in steps if not step.rubric))
    print(f"Wrote {out}, with {course or 'no course.toml'}. Upload it, and set Autograder Points to {automatic}.")
    for step in (step for step in steps if step.rubric):
        print(f"Add a manually graded question of {figure(step.points)} points for step {step.number}, {step.title}:")
        print("\n".join(f"  {line}" for line in step.rubric))
