"""A test kit for the author of a private course: what would the grader say of this answer?"""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from labkit.checks.verdict import Verdict
from labkit.course import notebooks
from labkit.course.authoring import trials
from labkit.course.authoring.answer_key import AnswerKey, refuse
from labkit.course.course import Form, load_course
from labkit.errors import LabkitError


def take(
    course: str | Path, number: int, edits: Mapping[str, str] | None = None, *, seed: int = 11
) -> dict[str, Verdict]:
    """Each step's verdict on a unit's solution, with each key of `edits` replaced by its value in the code.

    The answers come from the solution as it stands, and hidden steps, drills and custom checks all run. A cell that
    fails costs only what it would have built. Raises `LabkitError` if the solution lacks the text of an edit, or if
    it, a drill or a check fails.
    """
    private = load_course(Path(course))
    if private.form is not Form.PRIVATE:
        raise LabkitError(f"{course} is not a private course: it has no solutions/NN-name.toml.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        key = AnswerKey(private, Path(folder).resolve(), [number], seeds=[seed])
        (unit,) = key.units
        trial = key.trial(unit, seed, is_judged=True)
        trial.cells = [notebooks.solved(cell) for cell in trial.cells]
        for old, new in (edits or {}).items():
            if not any(old in cell for cell in trial.cells):
                raise LabkitError(f"The code of {unit.notebook} does not hold {old!r}.")
            trial.cells = [cell.replace(old, new) for cell in trial.cells]
        key.work_out(edits=False)
        (findings,) = trials.run(key.folder, [trial])
        if findings.is_whole:
            findings.error = None
        refuse(key.crash(unit, findings, seed))
    return findings.verdicts
