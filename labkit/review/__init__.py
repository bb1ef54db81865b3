"""What an instructor does after grading: mark written answers, override scores, and see how the class did."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labkit.review.review import Review


def open_review(folder: str | Path = ".", *, reviewer: str = "") -> "Review":
    """Open a folder that `labkit grade --out` wrote, and return its `Review`.

    Marks are signed with `reviewer`, by default `user@machine`. Raises `LabkitError` if the folder holds no grades.
    """
    from labkit.review.review import Review  # here, so that the command line starts without it

    return Review(Path(folder).resolve(), reviewer)
