"""`labkit release`."""

from pathlib import Path
from typing import Annotated

import typer


def release(
    run: Annotated[list[Path] | None, typer.Option(help="A solution to run first, keeping its new outputs.")] = None,
) -> None:
    """For course authors: write the learners' copies from the solutions."""
    from labkit.course import load_course, release

    for solution in run or ():
        release.execute(solution)
    print("\n".join(f"Wrote {path}" for path in release.release(load_course())) or "Everything is up to date.")
