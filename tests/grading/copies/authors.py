"""Classes of unit 2 with honest work and planted copies, in grading folders that are made without running a notebook.

Each file in answers/ holds eleven learners' cells, written by a model that saw only the learners' copy. They are
model-labelled as honest. The bars were set on a and b; the higher one for code alone, after c was read.
"""

import ast
import functools
import hashlib
import json
import random
import re
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock, patch

from labkit.checks.attempt import Attempt, written_answer
from labkit.course import notebooks
from labkit.grading.copies.passages import workbook_phrases
from labkit.grading.copies.reports import write_similar
from labkit.grading.gradebook.scores import score_folder
from tests.grading.handing_in import rows, write
from tests.review.classes import COURSE, UNIT, handed_in, stored

ANSWER_CELL = "cell-14"
HONEST = {
    f"{path.stem}{place}": cells
    for path in sorted((Path(__file__).parent / "answers").glob("*.json"))
    for place, cells in enumerate(json.loads(path.read_bytes()))
}
_SOLUTION = notebooks.read(COURSE.solutions / UNIT.notebook)
SHIPPED = {cell["id"]: "".join(cell["source"]) for cell in _SOLUTION["cells"] if cell["cell_type"] == "code"}
SOLVED = {name: notebooks.solved(source) for name, source in SHIPPED.items()}
STARTER = {name: notebooks.blanked(source) for name, source in SHIPPED.items()}
_read_once = functools.cache(workbook_phrases)
OTHER_WORDS = ("thus", "really", "table", "simply", "using", "here", "always", "data")


def answer_of(cells):
    lab = Mock()
    exec(cells[ANSWER_CELL], {"lab": lab})
    return lab.attest.call_args.kwargs["why"]


def answering(cells, why):
    return cells | {
        ANSWER_CELL: f"lab.declare_grain('A shipment', key=['shipment_id'])\nlab.attest('2.1', why={why!r})"
    }


def renamed(cells):
    """With another name for every variable that the cells assign, and laid out anew, which drops the comments."""
    trees = {name: ast.parse(source) for name, source in cells.items()}
    names = [node for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.Name)]
    assigned = {node.id for node in names if isinstance(node.ctx, ast.Store)} - {"lab"}
    for node in names:
        node.id = f"my_{node.id[::-1]}" if node.id in assigned else node.id
    return {name: ast.unparse(tree) for name, tree in trees.items()}


def reworded(cells, seed=0, every=10):
    """With one word in `every` of the answer replaced, dropped or joined by another, and at least two."""
    draw = random.Random(seed)
    words = answer_of(cells).split()
    for place in draw.sample(range(len(words)), max(len(words) // every, 2)):
        other = draw.choice(OTHER_WORDS)
        words[place] = draw.choice([other, "", f"{other} {words[place]}"])
    return answering(cells, " ".join(words))


def reordered(cells):
    return answering(cells, " ".join(reversed(re.split(r"(?<=[.?])\s+", answer_of(cells)))))


def saved(cells, by):
    """The learners' copy with these cells. As JupyterLab saves it, no two people's bytes are the same."""
    edited = [dict(cell, source=(STARTER | cells).get(cell["id"], cell["source"])) for cell in _SOLUTION["cells"]]
    return json.dumps({"cells": edited, "metadata": {"saved": by}}).encode()


def hand_in(folder, learner, cells, *, file="unit-02.ipynb", by=None):
    """Keeps a notebook, and returns its result."""
    content = saved(cells, by or f"{learner} {file}")
    digest = hashlib.sha256(content).hexdigest()
    write(folder, {f"kept/files/{digest}": content})
    answers = {"2.1": {"why": answer_of(cells)}} if ANSWER_CELL in cells else {}
    verdict = written_answer(Attempt(1, answers=answers), "2.1", {"declared key": "po_id, shipment_id"})
    return replace(handed_in(learner, {"2.1": verdict}, file=file), digest=digest)


def compared(folder, work, *more, **options):
    """The rows of similar.csv for a class with these cells by name, and with more results from `hand_in`."""
    stored(folder, *(hand_in(folder, name, cells) for name, cells in work.items()), *more, **options)
    with patch("labkit.grading.copies.comparing.workbook_phrases", _read_once):
        write_similar(folder, COURSE, score_folder(folder))
    return rows(folder / "similar.csv")


def pairs(found):
    return {(row["learner"], row["other"]) for row in found}
