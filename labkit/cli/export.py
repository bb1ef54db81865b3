"""`labkit export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labkit.cli.options import Grades
from labkit.errors import LabkitError

if TYPE_CHECKING:
    from labkit.grading.gradebook.export import Exported
    from labkit.lms.records import Gradebook


def export(
    folder: Grades,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The filled-in copy, to upload. For several worksheets, a folder.")
    ],
    canvas: Annotated[Path | None, typer.Option(metavar="FILE", help="A gradebook exported from Canvas.")] = None,
    moodle: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A grading worksheet from Moodle. It can be repeated.")
    ] = None,
    blackboard: Annotated[Path | None, typer.Option(metavar="FILE", help="A gradebook from Blackboard.")] = None,
    brightspace: Annotated[Path | None, typer.Option(metavar="FILE", help="A gradebook from Brightspace.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Any table of learners. It needs --id.")] = None,
    id_column: Annotated[
        str | None, typer.Option("--id", metavar="NAME", help="The column of --csv that says whose a row is.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--column", metavar="[N=]NAME", help="Unit N's column.", show_default="the one named Unit N"),
    ] = None,
    units: Annotated[
        list[int] | None, typer.Option("--unit", metavar="N", help="Only this unit.", show_default="every unit")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a grade even with points that still await review.")
    ] = False,
    any_title: Annotated[
        bool, typer.Option("--any-title", help="Accept an assignment whose title names another unit.")
    ] = False,
) -> None:
    """Write the grades to upload: your gradebook's rows, with each unit scaled to its column's points possible."""
    from labkit import lms
    from labkit.grading.gradebook.export import export
    from labkit.grading.intake.files import clean
    from labkit.lms import table

    if sum(map(bool, (canvas, moodle, blackboard, brightspace, csv))) != 1:
        raise LabkitError("Give one of --canvas, --moodle, --blackboard, --brightspace and --csv, with its file.")
    if bool(csv) != bool(id_column):
        raise LabkitError("--csv and --id go together, as in --csv sheet.csv --id Email.")
    readers = {
        canvas: lms.canvas.gradebook,
        blackboard: lms.blackboard.gradebook,
        brightspace: lms.brightspace.gradebook,
    }
    books = [read(path) for path, read in readers.items() if path]
    books += [table.gradebook(csv, id_column)] if csv and id_column else []
    books += [lms.moodle.gradebook(path, columns[0] if columns else None) for path in moodle or ()]
    for book, path in zip(books, _destinations(books, out), strict=True):
        exported = export(
            folder, book, path, units=units or (), columns=columns or (), replace=replace, any_title=any_title
        )
        print("\n".join(map(clean, _report(exported, book, path))))


def _destinations(books: list["Gradebook"], out: Path) -> list[Path]:
    if len(books) == 1:
        return [out]
    paths = [out / book.sheet.path.name for book in books]
    if out.suffix.lower() == ".csv" or out.is_file():
        raise LabkitError("Moodle takes a worksheet for each assignment, so for several, --out must name a folder.")
    if len(set(paths)) < len(paths):
        raise LabkitError("Two of the worksheets have the same name. Rename one.")
    return paths


def _report(exported: "Exported", book: "Gradebook", path: Path) -> list[str]:
    rows = {row for row, _ in exported.grades}
    lines = [f"Filled in {len(rows):,} of {len(book.entries):,} rows, in {path}.", book.advice, *exported.notes]
    for title, learners in exported.lists.items():
        if learners:
            lines += ["", f"{title} ({len(learners):,}):"]
            lines += [f"  {learner}" for learner in learners]
    return [*lines, ""]
