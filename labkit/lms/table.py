"""A table of learners that no one system wrote: a roster, or the instructor's own sheet of grades."""

import re
from pathlib import Path

from labkit.errors import LabkitError
from labkit.lms.records import Assignment, Gradebook, GradebookRow
from labkit.lms.sheet import Row, Sheet

NAME = re.compile(r"(?i)((full|student|learner|display|sortable)[ _]?)?name|student|learner|vollständiger name")
FIRST_NAME = re.compile(r"(?i)(first|given)[ _]?name|first|vorname")
LAST_NAME = re.compile(r"(?i)(last|family|sur)[ _]?name|last|nachname")
LOGIN = re.compile(
    r"(?i)((sis|student|learner|school|university|campus)[ _]?)?"
    r"(((user|login|org[ _]?defined|net|canvas([ _]?user)?)[ _]?)?id|id[ _]?number"
    r"|e-?mail([ _-]?(address|adresse))?|user[ _]?name|login)"
    r"|student[ _]?(number|no\.?)|identifier|github([ _]?(user[ _]?name|login|account|handle))?"
)
ALSO = "also"  # the heading of a learner's other names and ids
TEAM = ("team", "teams", "group_name")  # the last is Canvas's and GitHub Classroom's; a "group" may be a whole tutorial
NOBODY = ("points possible", "student, test", "total")  # the first two are rows of Canvas's
ADVICE = "It is a copy of your whole file, with each unit's points, not scaled."


def roster(path: Path) -> list[GradebookRow]:
    """The learners of a roster, which may be any system's exported gradebook."""
    expected = "a roster, which has a column such as name, username or email"
    sheet = Sheet(path, lambda cells: any(map(_is_about_learners, cells)), expected)
    if not sheet.is_text:
        raise LabkitError(f"{path} is not UTF-8 text, so its names cannot be read. Save it again as CSV UTF-8.")
    names = _Names(sheet)
    logins = list(sheet.headings(LOGIN))
    also = sheet.column(ALSO)
    teams = sheet.column(*TEAM)
    found = {}
    for row in sheet.rows:
        if any(cell.strip() for cell in row.cells[len(sheet.header.cells) :]):
            raise LabkitError(
                f"In {path}, the row of {row[0]!r} has more cells than the header. Put a name with a comma in quotes."
            )
        ids = [text for column in logins if (text := row[column].removeprefix("#"))]
        name = names.of(row) or next(iter(ids), "")
        if any(map(str.isalnum, name)) and name.casefold() not in NOBODY:
            found[name, *ids] = GradebookRow(
                row, id=next(iter(ids), ""), name=name, logins=ids[1:], also=_list(row[also]), teams=_list(row[teams])
            )
    if not found:
        raise LabkitError(f"{path} lists nobody. Give it a row for each learner, or delete it.")
    return list(found.values())


def gradebook(path: Path, id_column: str) -> Gradebook:
    """Read any table, in which the column with this heading says whose each row is."""
    heading = " ".join(id_column.split()).casefold()
    sheet = Sheet(path, lambda cells: heading in cells, f"a table with a column {id_column!r}")
    ids = sheet.column(heading)
    names = _Names(sheet)
    columns = range(max(len(row.cells) for row in (*sheet.above, sheet.header, *sheet.rows)))
    return Gradebook(
        lms="",
        sheet=sheet,
        assignments=[
            Assignment(column, title, title)
            for column in columns
            if (title := sheet.header[column]) and column != ids and not _is_about_learners(title)
        ],
        sent_columns=list(columns),
        sent_rows=[*sheet.above, *sheet.rows],
        entries=[GradebookRow(row, id=row[ids], name=names.of(row) or row[ids]) for row in sheet.rows if row[ids]],
        advice=ADVICE,
        no_grade=("-",),
    )


def _list(cell: str) -> list[str]:
    return [each.strip() for each in re.split("[;,]", cell) if each.strip()]


def _is_about_learners(heading: str) -> bool:
    return any(pattern.fullmatch(heading) for pattern in (NAME, FIRST_NAME, LAST_NAME, LOGIN))


class _Names:
    def __init__(self, sheet: Sheet) -> None:
        self._whole, self._first, self._last = (
            next(iter(sheet.headings(pattern)), None) for pattern in (NAME, FIRST_NAME, LAST_NAME)
        )
        if sheet.column("github_username") is not None and sheet.column("identifier") is not None:
            self._whole = sheet.column("identifier")  # its `name` is whatever the account calls itself
        elif self._first is not None:
            if self._last is None:  # beside a first name, "Name" is the last
                self._last = self._whole
            self._whole = None

    def of(self, row: Row) -> str:
        return row[self._whole] or f"{row[self._first]} {row[self._last]}".strip()
