"""Small mechanical edits of a solution's code, each of which makes one slip that a learner might."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labkit.checks.diagnosis import Slip


@dataclass(frozen=True)
class Edit:
    """A solution with one slip made in it."""

    slip: Slip  # for the learner
    change: str  # for the author alone, since it quotes the solution
    cell: int  # the index of the cell that differs
    cells: tuple[str, ...]  # all of the code


def edits_of(cells: Sequence[str]) -> Iterator[Edit]:
    """Each edit of a notebook's code cells, in the order of the code. A cell that is not Python is left alone.

    An edit's code may fail when it runs, or give the right table still. Pass the table of any other to `diagnose`, as
    `Slipped(edit.slip, table)`.
    """
    slip = Slip("unmatched rows dropped", "Rows with no match in a join were dropped, as an inner join does.")
    for index, cell in enumerate(cells):
        for match in re.finditer(r"""how=["']left["']""", cell):
            edited = f'{cell[: match.start()]}how="inner"{cell[match.end() :]}'
            yield Edit(slip, f'{match[0]} becomes how="inner"', index, (*cells[:index], edited, *cells[index + 1 :]))
