"""What Canvas's gradebook and Moodle's grading worksheet say about each learner, and where the grade goes."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from labkit.errors import LabkitError
from labkit.review.sheet import Row, Sheet, number

CANVAS_NAMES = ("Student", "LastName", "FirstName")
CANVAS_LOGINS = ("SIS User ID", "SIS Login ID", "Integration ID")
# Moodle writes its worksheet in the user's language. These are its English and German words.
GRADE, MAXIMUM = ("Grade", "Bewertung"), ("Maximum grade", "Bestwertung")
NAME, GROUP = ("Full name", "Vollständiger Name"), ("Group", "Gruppe")
LOGINS = ("Email address", "E-Mail-Adresse", "Username", "Anmeldename", "ID number", "ID-Nummer")
LATE = re.compile(r"(?i)\b(late|zu spät)\b")


@dataclass(frozen=True, eq=False)
class Entry:
    row: Row
    id: str
    name: str
    logins: list[str]
    possible: str  # the points that the assignment is out of, as the file writes them
    group: str = ""
    late: bool | None = None  # None where the file does not say


@dataclass(frozen=True)
class Gradebook:
    lms: str
    sheet: Sheet
    column: int
    entries: list[Entry]
    lateness_unread: bool = False  # the file may flag late work, in words that are not known here


def canvas(path: Path, assignment: str | None) -> Gradebook:
    expected = "a Canvas gradebook, which has the columns Student and ID"
    sheet = Sheet(path, lambda cells: "id" in cells and bool({"student", "lastname"} & set(cells)), expected)
    ids, column = sheet.column("ID"), _assignment(sheet, assignment)
    names = [sheet.column(name) for name in CANVAS_NAMES]
    logins = [sheet.column(name) for name in CANVAS_LOGINS]
    limits = [row for row in sheet.rows if any(row[name].casefold() == "points possible" for name in names)]
    # In another language, it is known by its place: the last row before the first learner.
    limits = limits or [row for row in takewhile(lambda row: not row[ids], sheet.rows) if number(row[column])][-1:]
    if not limits:
        raise LabkitError(f"{path} has no row of Points Possible, so grades cannot be scaled. Export it again.")
    entries = [
        Entry(
            row,
            row[ids].removesuffix(".0"),  # as pandas writes a column with gaps
            ", ".join(filter(None, (row[name] for name in names))),
            [row[login] for login in logins],
            _possible(sheet, limits[0][column], f"Points Possible of {sheet.header[column]}"),
        )
        for row in sheet.rows
        if row[ids]
    ]
    return Gradebook("canvas", sheet, column, entries)


def moodle(path: Path, grade: str | None) -> Gradebook:
    """`grade` names the column of grades, for a worksheet in another language."""
    grades = (grade,) if grade else GRADE
    expected = f"a Moodle grading worksheet with a column {grades[0]} (in another language, name it with --column)"
    sheet = Sheet(path, lambda cells: len(cells) > 2 and any(name.casefold() in cells for name in grades), expected)
    column = sheet.column(*grades) or 0
    ids = sheet.column("Identifier", "ID") or next(n for n, name in enumerate(sheet.header.cells) if name)
    name, group, logins = sheet.column(*NAME), sheet.column(*GROUP), [sheet.column(login) for login in LOGINS]
    maximum = sheet.column(*MAXIMUM)
    status = sheet.column("Status") if maximum else None
    entries = [
        Entry(
            row,
            participant[1],
            row[name] or row[ids],
            [row[login] for login in logins],
            _possible(sheet, row[maximum or column + 1], f"the maximum grade of {row[ids]}"),
            row[group],
            None if status is None else bool(LATE.search(row[status])),
        )
        for row in sheet.rows
        if (participant := re.search(r"(\d+)$", row[ids]))
    ]
    return Gradebook("moodle", sheet, column, entries, lateness_unread=status is None)


def _assignment(sheet: Sheet, wanted: str | None) -> int:
    """By its whole heading, its title or its id."""
    identity = {sheet.column(name) for name in (*CANVAS_NAMES, *CANVAS_LOGINS, "ID", "Section")}
    headings = {n: sheet.header[n] for n in range(len(sheet.header.cells)) if n not in identity}
    titled = {n: found for n, heading in headings.items() if (found := re.fullmatch(r"(.*?) ?\((\d+)\)", heading))}
    name = " ".join((wanted or "").split()).casefold()
    matches = [n for n, heading in headings.items() if name and heading.casefold() == name]
    matches = matches or [n for n, found in titled.items() if name in (found[1].casefold(), found[2])]
    if len(matches) == 1:
        return matches[0]
    problem = f"has {'several columns' if matches else 'no column'} {wanted!r}" if wanted else "has many columns"
    choices = "".join(f"\n  {headings[n]!r}" for n in matches or titled or headings)
    raise LabkitError(
        f"{sheet.path} {problem}. Create the assignment in Canvas first, and give --column one of:{choices}"
    )


def _possible(sheet: Sheet, cell: str, what: str) -> str:
    if not number(cell):
        raise LabkitError(
            f"In {sheet.path}, {what} is {cell!r}. "
            "Grades can be filled in only for an assignment with points above 0, written as 20 or 20.00."
        )
    return cell
