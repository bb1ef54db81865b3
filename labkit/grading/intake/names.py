"""The names in a path that are nobody's, and the notebooks that are work."""

import re
from pathlib import Path, PurePosixPath

from labkit.course import Course, notebooks
from labkit.grading.intake.files import FoundFile

FOLDER_WORDS = r"unit[-_ ]?\d{1,2}|workbook|notebooks|work"
FILE_WORDS = (
    r"(lab|untitled|copy|v)[-_ ]?\d{0,2}|notebook|submission|assignment"
    r"|solution|final|draft|old|new|first|second|again|fixed|main|setup|helpers?|utils"
)


class CourseNames:
    """What a course calls its notebooks. They are read from the workbook, so that no unit need be imported."""

    def __init__(self, course: Course) -> None:
        self._first_page = PurePosixPath(course.manifest.first_page).stem
        paths = [*course.notebooks.glob("*.ipynb")] or [*course.solutions.glob("*.ipynb")]
        own = {path.stem for path in paths} | {_short_title(path) for path in paths}
        self._words = "|".join([*map(re.escape, sorted(own - {""}, key=len, reverse=True)), FOLDER_WORDS])

    def is_work(self, file: FoundFile) -> bool:
        """Whether a file is a notebook that could earn points, and so is more than a helper of another."""
        return file.name.stem != self._first_page and file.shows_work

    def is_nobodys(self, name: str, *, folder: str, is_file: bool) -> bool:
        """Whether a name consists only of the course's names, common words for work, and its folder's name."""
        words = f"{self._words}|{FILE_WORDS}" if is_file else self._words
        # Between two words stands a separator, or Newman would be two.
        word = rf"(?>({words}|{re.escape(folder)})(?![^-_ .]))"
        return re.fullmatch(rf"(?i)({word}[-_ .]*)+", name) is not None


def _short_title(notebook: Path) -> str:
    """The word before the colon in a heading such as "Unit 3. Project: a city's trips", or "" if there is none."""
    first_cell = "".join(line for cell in notebooks.read(notebook)["cells"][:1] for line in cell["source"])
    title = re.match(r"# .*?\b([^\W\d]+):", first_cell)
    return title[1] if title else ""
