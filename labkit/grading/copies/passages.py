"""What a learner or the solution's author wrote themselves, set apart from what the course showed."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from labkit.course import Course, Form, notebooks
from labkit.course.notebooks import EXERCISE, Notebook
from labkit.grading.copies import words
from labkit.grading.copies.words import Keys, Word

MAX_CODE = 100_000  # characters of a notebook's changed cells that are compared
QUOTATION = 5  # words
CODE = "code"
COMMENTS = "comments"
CODE_IN_PROSE = re.compile(r"`([^`]+)`")


@dataclass(frozen=True)
class Passage:
    """One part of somebody's work: a written answer, their code or their comments."""

    text: str
    words: list[Word]
    phrases: frozenset[Keys]  # those that the course did not show

    @cached_property
    def keys(self) -> Keys:
        return words.keys(self.words)


# By CODE, COMMENTS, or the number of a written step. The first two have one text: the cells that were changed.
Parts = dict[str, Passage]


def workbook_phrases(course: Course) -> set[Keys]:
    """The phrases in the learners' copies of all units, since one may open with the working code of another."""
    phrases: set[Keys] = set()
    for name in {path.name for folder in (course.solutions, course.notebooks) for path in folder.glob("[0-9]*.ipynb")}:
        for cell in _notebook(course, name)["cells"]:
            is_code = cell["cell_type"] == "code"
            phrases.update(_in_code(notebooks.blanked(cell["source"])) if is_code else _in_prose(cell["source"]))
    return phrases


class Given:
    """All that a learner is given for a unit, which therefore proves nothing."""

    def __init__(self, course: Course, number: int, workbook: set[Keys], *, offers_solutions: bool) -> None:
        """`offers_solutions` is the policy's word, which a private course's own settings replace."""
        self._unit = unit = course.unit(number)
        solution = _notebook(course, unit.notebook)
        self._cells = [cell["source"] for cell in solution["cells"] if cell["cell_type"] == "code"]
        self._starter_cells = {notebooks.blanked(cell).strip() for cell in self._cells}
        lines = [line for cell in self._starter_cells for line in words.lines(cell)]
        self._starter_lines = {words.keys(part) for line in lines for part in (line.code, line.comment)}
        if course.form is Form.PRIVATE:
            buttons = notebooks.handout_solutions(course, number, solution)
        else:
            buttons = notebooks.solutions_to_show(solution, unit.steps if offers_solutions else ())
        on_cards = [text for step in unit.steps for text in (step.title, *step.hints, *step.rubric)]
        self._phrases = workbook.union(
            *map(_in_code, [*buttons.values(), *(step.solution for step in unit.steps)]),
            *map(_in_prose, [*on_cards, *_outputs(solution)]),
        )

    def own_work(self, cells: Iterable[str], answers: Mapping[str, str]) -> Parts:
        """The parts of a notebook with these code cells and these written answers, by step."""
        parts = {step: self._prose(text, words.prose(text)) for step, text in answers.items()}
        written = [part.keys for part in parts.values()]
        text = ""
        code: list[Word] = []
        comments: list[Word] = []
        for cell in cells:
            if cell.strip() in self._starter_cells or not (shown := cell.strip()[: max(MAX_CODE - len(text), 0)]):
                continue
            # Without the unit's notebook, nobody can tell a learner's code from the starter.
            lines = words.lines(shown, len(text), answers=written) if self._cells else []
            for line in lines:
                if words.keys(line.code) not in self._starter_lines:
                    code += line.code
                if words.keys(line.comment) not in self._starter_lines:
                    comments += line.comment
            text += f"{shown}\n\n"
        text = text.rstrip()
        own_code = Passage(text, code, frozenset(words.phrases(words.keys(code))) - self._phrases)
        return parts | {CODE: own_code, COMMENTS: self._prose(text, comments)}

    def solution(self) -> Parts:
        """The parts of the solution, as if it had been handed in."""
        exercises = [each for cell in self._cells for each in EXERCISE.finditer(cell)]
        written = (step.number for step in self._unit.steps if step.rubric)
        answers = {step: "\n".join(_answer_in(exercises, step)) for step in written}
        return self.own_work(self._cells, answers)

    def _prose(self, text: str, found: list[Word]) -> Passage:
        """Where one quotation of the course ends and the next begins, the phrases are new but nobody's own."""
        keys = words.keys(found)
        quoted = {place for run in words.runs(keys, self._phrases) if len(run) >= QUOTATION for place in run}
        own = (
            phrase
            for place, phrase in enumerate(words.phrases(keys))
            if not quoted.issuperset(range(place, place + words.PHRASE))
        )
        return Passage(text, found, frozenset(own) - self._phrases)


def _notebook(course: Course, name: str) -> Notebook:
    """The solution of this name, or else the learners' copy, with each cell's source as one text."""
    for folder in (course.solutions, course.notebooks):
        if cells := _cells(folder / name):
            return {"cells": cells}
    return {"cells": []}


def _cells(path: Path) -> list[Notebook]:
    try:
        cells = notebooks.upgraded(json.loads(path.read_bytes()))["cells"]
        return [dict(cell, source="".join(cell["source"]).replace("\r\n", "\n")) for cell in cells]
    except (OSError, ValueError, LookupError, TypeError):  # a draft of one unit must not hold up another's grades
        return []


def _outputs(solution: Notebook) -> Iterator[str]:
    """Learners see much the same, and quote it."""
    for cell in solution["cells"]:
        for output in cell.get("outputs", ()):
            yield "".join(output.get("text") or output.get("data", {}).get("text/plain", ""))


def _in_prose(text: str) -> Iterator[Keys]:
    yield from words.phrases(words.keys(words.prose(text)))
    for code in CODE_IN_PROSE.findall(text):
        yield from _in_code(code)


def _in_code(source: str) -> Iterator[Keys]:
    lines = words.lines(source)
    yield from words.phrases(words.keys(word for line in lines for word in line.code))
    yield from words.phrases(words.keys(word for line in lines for word in line.comment))
    yield from words.phrases(words.keys(words.prose(source)))


def _answer_in(exercises: list[re.Match[str]], step: str) -> Iterator[str]:
    """The sentences among the strings of the exercises that answer a written step."""
    attests = re.compile(rf"""\.attest\(\s*["']{re.escape(step)}["']""")
    for each in exercises:
        if step in each["steps"].split() or attests.search(each["solution"]):
            for text in words.strings(each["solution"]):
                if len(text.split()) > words.PHRASE:
                    yield text
