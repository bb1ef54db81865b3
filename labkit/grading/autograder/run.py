"""Grade one submission inside Gradescope's container, and write its results.json."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from labkit.course import load_course, policy
from labkit.course.points import figure
from labkit.course.policy import spellings
from labkit.course.unit import Evidence
from labkit.disk import write_atomically
from labkit.errors import LabkitError
from labkit.grading import batch
from labkit.grading.autograder.bundle import SEALED, SETTINGS, Assignment
from labkit.grading.gradebook.records import HandIn, Learner, Outcome, Result
from labkit.grading.gradebook.scores import Score, StepScore, score
from labkit.grading.run.sealed import Sealed
from labkit.grading.run.tasks import Settings
from labkit.grading.sandbox import confinement, guards
from labkit.grading.workers.pool import Pool
from labkit.lms import gradescope
from labkit.lms.gradescope import AutograderTest
from labkit.widgets.cards import verdict_text

LEARNER = Learner("you")
ERRORS_SHOWN = 20


def run(root: Path) -> None:
    """Grades what Gradescope put in its folder. After a fault it raises `LabkitError`, and writes no results."""
    source = root / gradescope.SOURCE
    assignment = Assignment.model_validate_json((source / SETTINGS).read_bytes())
    choices = policy.load(source, course=None)  # it was checked against the whole course when the zip was built
    hand_in = gradescope.read_hand_in(root)
    when = HandIn(days_late=hand_in.days_late)
    results = [replace(result, learner=LEARNER, hand_in=when) for result in _grade(root, assignment)]
    for result in results:
        if result.outcome == Outcome.GRADER_ERROR:
            raise LabkitError(result.notes[0])  # with no results Gradescope reports a failure; any would be a score
    excused = [*choices.waivers, *(each.learner for each in choices.extensions if each.unit == assignment.unit)]
    is_waived = any(spellings(name) & spellings(other) for name in hand_in.names for other in excused)
    scores = score(results, replace(choices, waivers=(LEARNER.name,) if is_waived else (), extensions=()))
    write_atomically(root / gradescope.RESULTS, _report(scores, assignment.unit))


def _grade(root: Path, assignment: Assignment) -> list[Result]:
    """Grades so that learners' code can write neither results.json nor the checks' verdicts, or else refuses."""
    obstacle = guards.obstacle()
    if not obstacle:
        confinement.require([root])
    elif sys.platform == "linux" and os.geteuid() == 0:
        root.chmod(0o700)
    else:
        raise LabkitError(f"Nothing was run, because it could forge its results: {obstacle}, and this is not root.")
    seed = batch.new_seed() if assignment.seed is None else assignment.seed
    settings = Settings(seed=seed)
    private = root / gradescope.SOURCE / SEALED
    course = load_course(assignment.course or private / "judge")
    sealed = None if assignment.course else Sealed.read(private)
    with Pool(course, size=1, unprivileged=bool(obstacle)) as pool:
        return batch.grade_one_learner(root / gradescope.SUBMISSION, course, settings, pool.grade, sealed=sealed)


def _report(scores: list[Score], unit: int) -> bytes:
    counted = next((each for each in scores if each.counts and each.result.unit == unit), None)
    if counted is None:
        lines = [f"No notebook of unit {unit} was handed in.", *map(_what_it_is, scores)]
        return gradescope.results_json(score=0, output="\n".join(lines), tests=[])
    result = counted.result
    notes = counted.notes
    if any(step.hidden for step in result.steps):  # the note on a penalty gives the total away
        notes = replace(counted, penalty_percent=0).notes
    lines = [f"Unit {unit}, {result.unit_title}: {result.file}", *notes]
    lines += map(str, result.errors[:ERRORS_SHOWN])
    tests = [_test(step) for step in counted.steps]
    assert counted.points is not None
    return gradescope.results_json(score=counted.points, output="\n".join(lines), tests=tests)


def _what_it_is(other: Score) -> str:
    words = [f"{other.result.file}:"]
    if other.steps:
        words.append(f"It is unit {other.result.unit}.")
    return " ".join([*words, *other.notes])


def _test(scored: StepScore) -> AutograderTest:
    step = scored.step
    test = AutograderTest(
        number=step.number,
        name=step.title,
        score=scored.points,
        max_score=scored.max_points,
        passed=step.verdict.share == 1,
        output=verdict_text(step.verdict),
        hidden=step.hidden,
    )
    if step.evidence != Evidence.ATTESTED:
        return test
    written = [f"{name}: {text}" for name, text in step.verdict.facts.items()] or [step.verdict.message]
    output = "\n".join([f"Staff mark this step, for up to {figure(scored.max_points)} points.", *written])
    return replace(test, max_score=0, passed=scored.is_written, output=output)
