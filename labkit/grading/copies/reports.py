"""similar.csv, and the page that shows its pairs side by side."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from labkit.checks.verdict import plural
from labkit.course import Course
from labkit.disk import write_atomically
from labkit.grading.copies.comparing import compare
from labkit.grading.copies.records import TEMPLATES, Kind, Pair
from labkit.grading.gradebook import pages, storage
from labkit.grading.gradebook.reports import IF_OPEN, write_csv
from labkit.grading.gradebook.scores import Score

COLUMNS = ("unit", "learner", "other", "kind", "evidence")
MAX_ON_THE_PAGE = 300  # pairs of one unit


def write_similar(out: Path, course: Course, scores: Iterable[Score]) -> list[Pair]:
    """Compares a grading folder's files, writes what was found there, and returns the pairs."""
    with storage.writing(out, remedy=f"The grades are written, but not the comparison. {IF_OPEN}"):
        comparison = compare(out, course, scores)
        comparison.save(out)
        write_csv(out / "similar.csv", COLUMNS, (row for pair in comparison.pairs for row in _rows(pair)))
        page = pages.render("similar.html", TEMPLATES, pairs=comparison.pairs, most=MAX_ON_THE_PAGE)
        write_atomically(out / "similar.html", page.encode())
    return comparison.pairs


def summary_of(out: Path, pairs: list[Pair]) -> str:
    """A line for whoever ran the grader."""
    page = out / "similar.html"
    return f"More alike than chance explains: {plural(len(pairs), 'pair')}, shown in {page}. No score is changed."


def _rows(pair: Pair) -> Iterator[list[str]]:
    for kind in Kind:
        if evidence := " ".join(match.evidence for match in pair.matches if match.kind is kind):
            yield [str(pair.unit), *(side.name for side in pair.sides), kind, evidence]
