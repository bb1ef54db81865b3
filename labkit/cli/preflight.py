"""What `labkit check` concludes, whether it is printed for a person or for a program."""

from dataclasses import dataclass
from pathlib import Path

from labkit.course.points import Points, total
from labkit.grading.gradebook.scores import Score, StepScore

CELLS_NAMED = 5


@dataclass(frozen=True)
class Preflight:
    """The grader's run on one learner's notebook or zip. Hidden steps have no say in it."""

    path: Path
    scores: list[Score]
    seed: int

    @property
    def is_ready(self) -> bool:
        """Whether a notebook was graded, and leaves nothing to do in any step that is worth points."""
        required = (each for each in self._steps if each.max_points and not each.step.hidden)
        return bool(self._graded) and all(each.step.verdict.is_done for each in required)

    @property
    def conclusion(self) -> str:
        """The last word to the learner. It calls nothing ready while a cell crashes."""
        if not self.is_ready:
            return "Not ready to hand in yet."
        said = "Ready to hand in."
        if crashes := self._crashes():
            said = f"The steps that were checked are done, but {crashes} crashed. Look at that before you hand in."
        if hidden := [each.step.number for each in self._steps if each.step.hidden]:
            said += f" Hidden steps are judged only after you hand in: {', '.join(hidden)}."
        return said

    @property
    def _graded(self) -> list[Score]:
        return [each for each in self.scores if each.counts]

    @property
    def _steps(self) -> list[StepScore]:
        return [step for each in self._graded for step in each.steps]

    def _crashes(self) -> str:
        """The cells that failed, as in "cells 4, 9", or "" if none did."""
        cells = sorted({error.cell for each in self._graded for error in each.result.errors})
        if len(cells) > CELLS_NAMED:
            return f"{len(cells)} cells"
        if len(cells) > 1:
            return f"cells {', '.join(map(str, cells))}"
        return f"cell {cells[0]}" if cells else ""


def shown_points(score: Score) -> Points:
    """A file's points in the steps that are not hidden."""
    return total(each.exact for each in score.steps if not each.step.hidden)
