"""`labkit check --json`: what the terminal would show, as one object a line, for the button in a notebook."""

import json
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path

from labkit.checks.verdict import unknown
from labkit.cli.preflight import Preflight, shown_points
from labkit.grading.gradebook.scores import Score, StepScore
from labkit.grading.intake.beside import neighbours
from labkit.grading.run.tasks import Listener

HIDDEN = unknown("This step is judged after you hand in.")


def waiting(notebook: Path) -> AbstractContextManager[Listener]:
    """Gives a listener that prints a line for all that it is told."""
    return nullcontext(lambda activity: _print(kind="progress", **asdict(activity)))


def show_check(preflight: Preflight) -> None:
    """Prints the last line. Its `files` are those that a notebook ran with, and that must be handed in with it."""
    path = preflight.path
    _print(
        kind="result",
        ready=preflight.is_ready,
        conclusion=preflight.conclusion,
        seed=preflight.seed,
        files=sorted(neighbours(path)) if path.suffix.lower() == ".ipynb" else [],
        scores=[_score(each) for each in preflight.scores],
    )


def _score(score: Score) -> dict[str, object]:
    points = shown_points(score)
    return {
        "file": score.result.file,
        "unit": score.result.unit,
        "title": score.result.unit_title,
        "points": round(points.earned, 2),
        "max_points": round(points.most, 2),
        "pending": round(points.pending, 2),
        "notes": score.notes,
        "errors": [asdict(error) for error in score.result.errors],
        "steps": [_step(each) for each in score.steps],
    }


def _step(scored: StepScore) -> dict[str, object]:
    step = scored.step
    return {
        "number": step.number,
        "title": step.title,
        "points": 0 if step.hidden else scored.points,
        "max_points": scored.max_points,
        "hidden": step.hidden,
        "verdict": (HIDDEN if step.hidden else step.verdict).to_json(),
    }


def _print(**fields: object) -> None:
    print(json.dumps(fields), flush=True)
