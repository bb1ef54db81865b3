"""Small mechanical edits of a solution, each of which makes a slip that a learner might.

A learner whose table equals an edit's has made that slip, or one with the same effect.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from labkit.checks.diagnosis import Feeds, Slip
from labkit.course.authoring.edits.data import Data, FeedEdit
from labkit.course.authoring.edits.kinds import Kind
from labkit.course.authoring.edits.python import rewrites
from labkit.course.authoring.edits.trees import replaced


@dataclass(frozen=True, order=True)
class Splice:
    """Other text for a part of a cell."""

    cell: int
    start: int
    end: int
    text: str

    def meets(self, later: "Splice") -> bool:
        return self.cell == later.cell and (self.start == later.start or self.end > later.start)


@dataclass(frozen=True, eq=False)
class SolutionEdit:
    """One slip, or two, made in a solution's code or in its feeds."""

    slips: tuple[Slip, ...]  # each cause is a phrase, such as "leaving out a filter"
    solution: tuple[str, ...]
    splices: tuple[Splice, ...] = ()
    feed_edits: tuple[tuple[str, FeedEdit], ...] = ()

    @property
    def is_common(self) -> bool:
        return len(self.slips) == 1 and not self.slips[0].is_rare

    @property
    def cells(self) -> list[str]:
        cells = list(self.solution)
        for splice in sorted(self.splices, reverse=True):
            cell = cells[splice.cell]
            cells[splice.cell] = cell[: splice.start] + splice.text + cell[splice.end :]
        return cells

    def feeds(self, feeds: Feeds) -> Feeds:
        edited = dict(feeds)
        for name, edit in self.feed_edits:
            edited[name] = edit(edited[name])
        return edited

    @cached_property
    def swap(self) -> tuple[str, str] | None:
        """The text that goes, and the text that takes its place."""
        return next(((self.solution[one.cell][one.start : one.end], one.text) for one in self.splices), None)

    @property
    def change(self) -> str:
        """The code that differs, with a few words on either side. It is for the author alone."""
        (splice,) = self.splices
        cell = self.solution[splice.cell]
        before = "".join(re.findall(r"\w+|\W", cell[: splice.start].rpartition("\n")[2])[-8:])
        after = "".join(re.findall(r"\w+|\W", cell[splice.end :].partition("\n")[0])[:6])
        was, now = (
            " ".join(f"{before}{text}{after}".replace("\\n", " ").split())
            for text in (cell[splice.start : splice.end], splice.text)
        )
        return f"cell {splice.cell + 1}: `{was}` becomes `{now}`"

    def along_with(self, other: "SolutionEdit") -> "SolutionEdit | None":
        """Both edits at once, unless they change the same code."""
        splices = sorted(self.splices + other.splices)
        if any(one.meets(later) for one, later in pairwise(splices)):
            return None
        return SolutionEdit(self.slips + other.slips, self.solution, tuple(splices), self.feed_edits + other.feed_edits)


def edits_of(cells: Sequence[str], feeds: Feeds, editable: Sequence[int] | None = None) -> list[SolutionEdit]:
    """Each edit of a notebook's code and of its feeds, the common slips first. One may fail, or change nothing.

    It edits the cells at the `editable` indexes, by default all, except any that is not plain Python.
    """
    trees = {}
    for index in range(len(cells)) if editable is None else editable:
        try:
            trees[index] = ast.parse(cells[index])
        except SyntaxError:
            continue
    # Spelt as `unparse` spells it, a cell differs from its edit only where the slip is.
    solution = tuple(ast.unparse(trees[index]) if index in trees else cell for index, cell in enumerate(cells))
    data = Data(feeds, ast.Module([one for tree in trees.values() for one in tree.body], []))
    edits: list[SolutionEdit] = []
    for index, tree in trees.items():
        found = {
            (splice, _slip(kind, columns)): None
            for splice, kind, columns in _splices(index, tree, solution[index], data)
        }
        edits += (SolutionEdit((slip,), solution, (splice,)) for splice, slip in found)
    for feed, edit, kind, columns in data.edits():
        edits.append(SolutionEdit((_slip(kind, columns),), solution, feed_edits=((feed, edit),)))
    # Of several that give one table the first is named, so those that name columns come before those that do not.
    return sorted(edits, key=lambda edit: (not edit.is_common, "(" not in edit.slips[0].cause))


def _slip(kind: Kind, columns: list[str]) -> Slip:
    return Slip(
        kind.mistake, kind.effect.format(f" ({' and '.join(columns[:2])})" if columns else ""), not kind.is_common
    )


def _splices(index: int, tree: ast.Module, code: str, data: Data) -> Iterator[tuple[Splice, Kind, list[str]]]:
    for node, parent in _nodes(tree, tree):
        for new, kind, columns in rewrites(node, parent, data):
            edited = ast.unparse(replaced(tree, {node: new}))
            start = _alike(code, edited)
            rest = _alike(code[start:][::-1], edited[start:][::-1])
            if edited != code:
                yield Splice(index, start, len(code) - rest, edited[start : len(edited) - rest]), kind, columns


def _alike(one: str, other: str) -> int:
    """How many characters two texts share at their start."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (ours, theirs) in pairs if ours != theirs), min(len(one), len(other)))


def _nodes(node: ast.AST, parent: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Each node with its parent, in the order in which they run. An edited `while` might never end."""
    if not isinstance(node, ast.While):
        for child in ast.iter_child_nodes(node):
            yield from _nodes(child, node)
        yield node, parent
