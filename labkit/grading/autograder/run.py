"""Grade one submission inside Gradescope's container, and write its results.json."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from labkit.course import policy
from labkit.course.policy import Policy, spellings
from labkit.course.unit import Evidence
from labkit.errors import LabkitError
from labkit.grading import batch
from labkit.grading.autograder.bundle import SETTINGS
from labkit.grading.gradebook.results import Learner, Outcome, Result, write_atomically
from labkit.grading.gradebook.scores import Score, StepScore, figure, score
from labkit.grading.intake import submissions as intake
from labkit.grading.run.tasks import Settings, Task
from labkit.grading.sandbox import confinement
from labkit.grading.sandbox import guards as sandbox
from labkit.grading.workers.pool import Pool
from labkit.widgets.cards import verdict_text

Json = dict[str, Any]


def run(root: Path) -> None:
    unit = json.loads((root / "source" / SETTINGS).read_bytes())["unit"]
    choices, metadata = policy.load(root / "source"), root / "submission_metadata.json"
    about = json.loads(metadata.read_bytes()) if metadata.exists() else {}
    results = [replace(result, learner=Learner("you"), late=_is_late(about)) for result in _grade(root)]
    if faults := [result.notes[0] for result in results if result.outcome == Outcome.GRADER_ERROR]:
        raise LabkitError(faults[0])  # with no results Gradescope reports a failure, where any would be a score
    scores = score(results, replace(choices, waivers=("you",) if _is_waived(about, choices) else ()))
    write_atomically(root / "results" / "results.json", json.dumps(_results(scores, unit), indent=1).encode())


def _grade(root: Path) -> list[Result]:
    settings = Settings(batch.new_seed(), confined=not sandbox.obstacle())
    with tempfile.TemporaryDirectory(prefix="labkit-") as scratch:
        submissions = intake.collect([root / "submission"], Path(scratch), one_learner=True)
        jobs = (batch.job_for(each, settings) for each in submissions if each.row.outcome == Outcome.GRADED)
        return [*_run(jobs, root), *(each.row for each in submissions if each.row.outcome != Outcome.GRADED)]


def _run(jobs: Iterator[Task], root: Path) -> list[Result]:
    """Learners' code must not be able to write results.json, nor the checks' verdicts."""
    if not (obstacle := sandbox.obstacle()):
        confinement.require([root])
        with Pool(1) as pool:
            return [result for graded in pool.grade(jobs) for result in graded.results]
    if sys.platform != "linux" or os.geteuid() != 0:
        raise LabkitError(f"Nothing was run, because it could forge its results: {obstacle}, and this is not root.")
    from labkit.grading.workers import unprivileged

    print(f"Learners' code runs as an unprivileged user, because {obstacle}.")
    root.chmod(0o700)
    return [result for job in jobs for result in unprivileged.grade(job)]


def _is_late(about: Json) -> bool:
    """By Gradescope's own record. A learner's extension stands in their entry."""
    shared = about.get("assignment") or {}
    due = [(user.get("assignment") or shared).get("due_date") for user in about.get("users") or [{}]]
    handed_in = about.get("created_at", "")
    return bool(handed_in) and all(d and datetime.fromisoformat(handed_in) > datetime.fromisoformat(d) for d in due)


def _is_waived(about: Json, choices: Policy) -> bool:
    names = (str(user.get(key) or "") for user in about.get("users") or () for key in ("name", "email", "sid"))
    return any(spellings(name) & spellings(waiver) for name in names for waiver in choices.waivers)


def _results(scores: list[Score], unit: int) -> Json:
    counted = next((each for each in scores if each.counts and each.result.unit == unit), None)
    if counted is None:
        kinds = (
            " ".join([f"{s.result.file}:", *[f"It is unit {s.result.unit}."] * bool(s.steps), *s.notes]) for s in scores
        )
        lines = [f"No notebook of unit {unit} was handed in.", *kinds]
    else:
        lines = [f"Unit {unit}, {counted.result.unit_title}: {counted.result.file}", *counted.notes]
        lines += map(str, counted.result.errors[:20])
    return {
        "score": counted.points if counted else 0,
        "output": "\n".join(lines),
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "stdout_visibility": "hidden",
        "tests": [_test(step) for step in counted.steps] if counted else [],
    }


def _test(scored: StepScore) -> Json:
    step = scored.step
    test = {"number": step.number, "name": step.title, "score": scored.points}
    if step.evidence == Evidence.ATTESTED:
        written = [f"{name}: {text}" for name, text in step.verdict.facts.items()] or [step.verdict.message]
        output = "\n".join([f"Staff mark this step, for up to {figure(scored.max_points)} points.", *written])
        return test | {"max_score": 0, "status": "passed" if scored.is_written else "failed", "output": output}
    status = "passed" if step.verdict.share == 1 else "failed"
    return test | {"max_score": scored.max_points, "status": status, "output": verdict_text(step.verdict)}


if __name__ == "__main__":
    try:
        run(Path(sys.argv[1]))
    except LabkitError as error:
        sys.exit(f"labkit: {error}")
