"""Moodle: Download all submissions, the offline grading worksheet, and Upload multiple feedback files in a zip."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from labkit.lms import times
from labkit.lms.records import Assignment, Gradebook, GradebookRow, Timing, Upload
from labkit.lms.sheet import Sheet

UPLOAD = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+_?")
# Moodle writes its worksheet in the user's language. These are its English and German words.
GRADE = ("Grade", "Bewertung")
MAXIMUM = ("Maximum grade", "Bestwertung")
NAME = ("Full name", "Vollständiger Name")
GROUP = ("Group", "Gruppe")
COMMENTS = ("Feedback comments", "Feedback als Kommentar")
LOGINS = ("Email address", "E-Mail-Adresse", "Username", "Anmeldename", "ID number", "ID-Nummer")
HANDED_IN = ("Last modified (submission)", "Zuletzt geändert (Abgabe)")
LATE = re.compile(r"(?i)(?P<by>(?:\b\d{1,3} \w+ ){0,2})\b(late|zu spät|später|verspätet)\b")
EXTENSION = re.compile(r"(?i)extension granted|erweiterung der abgabe|verlänger")
DAYS = {"day": 1, "tag": 1, "yea": 365, "jah": 365}  # by how the word begins
ADVICE = (
    "In Moodle, upload it as a grading worksheet. It holds only the rows that were filled in{comments}. "
    "If you have uploaded grades or feedback files since you downloaded the worksheet, tick "
    '"Allow updating records that have been modified more recently in Moodle than in the spreadsheet", '
    "or Moodle skips these grades."
)
NO_COMMENTS = ", and no feedback comments"
DELETE_COMMENTS = ". Delete any column of feedback comments first, or it will undo newer ones"


def parse(name: str) -> Upload | None:
    """What the name of a file or folder says, if Moodle named it."""
    if not (match := UPLOAD.match(name)):
        return None
    original = name[match.end() :]
    prefix = match[0] if original else f"{name}/"
    return Upload("moodle", match["name"], match["id"], prefix=prefix, original=original)


def gradebook(path: Path, column: str | None = None) -> Gradebook:
    """Read a grading worksheet. `column` is the heading of the grades, for a worksheet in another language."""
    headings = (column,) if column else GRADE
    expected = f"a Moodle grading worksheet with a column {headings[0]} (in another language, name it with --column)"
    sheet = Sheet(path, lambda cells: len(cells) > 2 and any(name.casefold() in cells for name in headings), expected)
    grades = sheet.column(*headings) or 0
    ids = sheet.column("Identifier", "ID") or next(n for n, name in enumerate(sheet.header.cells) if name)
    names = sheet.column(*NAME)
    logins = [sheet.column(login) for login in LOGINS]
    maximum = sheet.column(*MAXIMUM)
    status = sheet.column("Status") if maximum else None
    handed_in = sheet.column(*HANDED_IN)
    comments = sheet.column(*COMMENTS)
    entries = [
        GradebookRow(
            row,
            id=participant[1],
            name=row[names] or row[ids],
            logins=[row[login] for login in logins],
            possible=sheet.points(row[maximum or grades + 1], f"the maximum grade of {row[ids]}"),
            timing=None if status is None else _timing(row[status], row[handed_in]),
        )
        for row in sheet.rows
        if (participant := re.search(r"(\d+)$", row[ids]))
    ]
    participants = _Participants(
        entries, ids=ids, names=ids + 1 if names is None else names, groups=sheet.column(*GROUP)
    )
    return Gradebook(
        lms="moodle",
        sheet=sheet,
        assignments=[Assignment(grades, path.stem, path.stem)],  # Moodle names the worksheet after it
        sent_columns=[n for n in range(len(sheet.header.cells)) if n != comments],
        entries=entries,
        entries_of=participants.entries_of,
        advice=ADVICE.format(comments=DELETE_COMMENTS if maximum is None else NO_COMMENTS),
        lateness_unread=status is None,
    )


def _timing(status: str, handed_in: str) -> Timing:
    """What a status such as "Submitted for grading - 2 days 3 hours late" says. A day that has begun counts."""
    time = times.read(handed_in)
    if not (late := LATE.search(status)):
        return Timing(late=False, days_late=0 if EXTENSION.search(status) else None, time=time)
    spans = [(int(count), word.lower()) for count, word in re.findall(r"(\d+) (\w{1,3})", late["by"])]
    whole = sum(count * DAYS.get(word, 0) for count, word in spans)
    begun = any(word not in DAYS for _, word in spans)
    return Timing(late=True, days_late=whole + begun or None, time=time)


class _Participants:
    """Finds an upload's rows. A team's bears the group's id, which may equal a participant's, so names must fit too."""

    def __init__(self, entries: list[GradebookRow], *, ids: int, names: int, groups: int | None) -> None:
        self._ids = ids
        self._names = names
        self._groups = groups
        self._by_id = defaultdict(list)
        self._by_group = defaultdict(list)
        for entry in entries:
            self._by_id[entry.id].append(entry)
            self._by_group[_as_in_a_file_name(entry.row[groups])].append(entry)

    def entries_of(self, name: str, number: str) -> list[GradebookRow]:
        name = _as_in_a_file_name(name)
        participant = [entry for entry in self._by_id[number] if self._is_called(entry, name)]
        team = self._by_group[name] if name else []
        if not team:
            return participant
        is_one_team = len({entry.row[self._groups] for entry in [*team, *participant]}) == 1
        return team if is_one_team else []

    def _is_called(self, entry: GradebookRow, name: str) -> bool:
        """Whether an upload's name is this row's, also after a username, or as blind marking writes it."""
        full_name = _as_in_a_file_name(entry.row[self._names])
        blind_name = _as_in_a_file_name(entry.row[self._ids].removesuffix(entry.id))
        known = "|".join(map(re.escape, filter(None, (full_name, blind_name))))
        known = re.sub("[\udc80-\udcff]", ".", known)  # a byte that is not UTF-8 may be any letter
        return re.search(rf"(^|[ -])({known})$", name) is not None


def _as_in_a_file_name(name: str) -> str:
    # Of an ampersand that was escaped for HTML first, "amp;" is left.
    name = re.sub(r"""amp;|[&<>"`|':\\/]""", "", unicodedata.normalize("NFC", name))
    return " ".join(name.replace("_", " ").split()).casefold()
