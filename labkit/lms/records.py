"""What every system's module gives and takes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from labkit.lms.sheet import Row, Sheet


@dataclass(frozen=True)
class Upload:
    """What the name of a file or folder in a download says."""

    lms: str
    name: str  # of the learner or team, as the download spells it
    id: str
    prefix: str  # the part of the name that the LMS wrote
    original: str  # the learner's own name for the file; "" for a folder that the LMS made
    late: bool = False


@dataclass(frozen=True, eq=False)
class GradebookRow:
    """A learner's row of a gradebook."""

    row: Row
    id: str
    name: str
    logins: list[str]
    possible: str  # the points that the assignment is out of, as the file writes them
    late: bool | None = None  # None where the file does not say


@dataclass(frozen=True)
class Gradebook:
    """The instructor's own export from an LMS, with one assignment chosen."""

    lms: str
    sheet: Sheet
    assignment: str  # its title, as far as the file tells it
    column: int  # of the grades
    sent_columns: list[int]  # those that go back to the LMS
    sent_rows: list[Row]  # those that go back between the header and the learners
    entries: list[GradebookRow]
    entries_of: Callable[[str, str], list[GradebookRow]]  # given an upload's name and id; none if there is doubt
    advice: str  # on uploading the filled-in copy
    lateness_unread: bool = False  # the file may flag late work, in words that are not known here

    def filled_in(self, grades: Mapping[GradebookRow, str]) -> bytes:
        """A file of these grades alone. Any other grade, even a blank, would undo what was entered since the export."""
        return self.sheet.copy(
            rows=[*self.sent_rows, *(entry.row for entry in self.entries if entry in grades)],
            columns=self.sent_columns,
            changes={(entry.row, self.column): grade for entry, grade in grades.items()},
        )


@dataclass(frozen=True)
class Page:
    """The feedback on one handed-in file."""

    id: str  # unique, and safe as a file name
    file: str  # its path in the download
    html: str
    text: str


class System(Protocol):
    def parse(self, name: str) -> Upload | None:
        """What the name of a file or folder says, if this system named it."""

    def gradebook(self, path: Path, column: str | None) -> Gradebook:
        """Read an exported gradebook. Raises `LabkitError` if grades cannot be filled in."""

    def feedback(self, prefix: str, pages: list[Page]) -> dict[str, bytes]:
        """The files, by name, that take these pages back to whoever made the upload with this prefix."""
