"""What an instructor does after grading: mark written answers, see how the class did, and fill in a gradebook."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labkit.review.review import Review


def open_review(folder: str | Path = ".", *, reviewer: str = "") -> "Review":
    """The review of a folder that `labkit grade --out` wrote. By default, the reviewer is named as `user@machine`."""
    from labkit.review.review import Review  # here, so that the command line starts without it

    return Review(Path(folder).resolve(), reviewer)
