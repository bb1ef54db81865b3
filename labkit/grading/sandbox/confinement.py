"""Refuse to grade where the guards would not hold, and say how to go on."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from labkit.errors import LabkitError
from labkit.grading.sandbox import guards

WAYS_ON = """\
Either grade in a Linux container, from a folder that holds a clone of labkit and the submissions:

  docker run --rm -v "${PWD}:/class" -w /class python:3.12 \\
    sh -c "pip install ./labkit && labkit grade submissions.zip --out grades"

or, only if you trust every notebook as you would your own, add --unconfined."""


def require(private: Iterable[Path], machine: str = "This machine") -> None:
    """Raise unless learners' code can be confined here, and kept from reading the `private` paths."""
    if obstacle := guards.obstacle():
        raise LabkitError(f"{machine} cannot confine learners' code: {obstacle}.\n\n{WAYS_ON}")
    for path in (*private, Path(tempfile.gettempdir())):
        for software in guards.readable():
            if path.resolve().is_relative_to(software):
                raise LabkitError(
                    f"Learners' code could read {path}, because it may read the installed software in {software}. "
                    "Use a place outside that folder."
                )
