"""Releasing a private course: its solutions are run and audited, and only then is the handout written."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from labkit.checks.rows import same_rows
from labkit.checks.verdict import Status
from labkit.course import attempts, notebooks, policy
from labkit.course.authoring import solutions, trials
from labkit.course.authoring.answer_key import AnswerKey, judging_only, refuse, withheld
from labkit.course.authoring.practice import PRACTICE_SEEDS
from labkit.course.authoring.trials import Findings, Trial
from labkit.course.course import Course, load_course
from labkit.course.install import install
from labkit.course.judging import CHANGED_FEEDS
from labkit.course.planned import handouts, modules
from labkit.course.planned.handouts import HandedUnit
from labkit.course.planned.places import in_toml
from labkit.course.planned.table_steps import NOT_PUBLISHED
from labkit.errors import LabkitError

CARDS_SEED = PRACTICE_SEEDS[0]

Audit = Callable[[AnswerKey, HandedUnit, int, Findings], Iterator[str]]  # the problems that a trial shows


@dataclass(frozen=True)
class Released:
    """What the author is told."""

    files: list[str]  # a line for each notebook or data file that was written
    remarks: list[str]  # what may deserve a look, and did not stop the release


def release_handout(course: Course, out: Path) -> Released:
    """Writes or updates the handout in `out`, and overwrites nothing that a learner has edited there.

    Raises `LabkitError`, and writes nothing, if a unit could not be graded fairly.
    """
    _require_apart(course, out.resolve())
    choices = policy.load(course.folder, course)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        key = AnswerKey(course, Path(name, "key").resolve(), course.numbers, seeds=PRACTICE_SEEDS)
        pages = {path.name: solutions.read(path, ()) for path in sorted(course.solutions.glob("00-*.ipynb"))}
        handed_out = _modules_to_hand_out(course)
        remarks = [
            f"{unit.notebook}, {edit}. That changes no judged row, so the data would not catch this slip."
            for unit, findings in key.work_out(edits=True)
            for edit in findings.uncaught
        ]
        remarks += _audit(key)
        staged = Path(name, "handout")
        units = [_for_learners(key, unit, choices, handed_out) for unit in key.units]
        handouts.write(staged, course, units, tables=key.folder, modules=handed_out)
        copies = {page: notebooks.learners_copy(notebook, None) for page, notebook in pages.items()}
        for unit in course.units.values():
            copies[unit.notebook] = notebooks.learners_copy(key.solutions[unit.number], unit)
        attempts.write_files(staged, {page: notebooks.dumps(copy).encode() for page, copy in copies.items()})
        handout = load_course(staged)
        attempts.write_files(staged / "data", handout.data(CARDS_SEED))
        try:
            handouts.copy_course(handout, out)
        except OSError as error:
            raise LabkitError(f"Cannot write the handout in {out}: {error.strerror}.") from None
        files = install(out, handout)
    left_out = sorted(path.name for path in course.solutions.glob("[!.]*.ipynb") if path.name not in copies)
    remarks += [f"{page} has no TOML file beside it, so it is not handed out." for page in left_out]
    return Released(files, remarks=list(dict.fromkeys(remarks)))


def _require_apart(course: Course, out: Path) -> None:
    if course.folder.is_relative_to(out) or any(map(out.is_relative_to, (course.solutions, course.folder / "data"))):
        raise LabkitError(f"{out} would mix the handout with the solutions or their data. Give it a folder of its own.")
    handouts.require_room(out, course.name)


def _modules_to_hand_out(course: Course) -> set[str]:
    chosen = set()
    for number in course.numbers:
        named = course.plan(number).hand_out
        if unnamed := sorted(modules.needed_by(named, course.folder) - set(named)):
            place = in_toml(course.unit_files[number], "hand_out")
            raise LabkitError(f"{place}: These modules import {unnamed[0]}.py. List it too, if learners may read it.")
        chosen |= set(named)
    return chosen


def _audit(key: AnswerKey) -> list[str]:
    """Judges each solution again, in a new process, and each starter. Returns remarks, or raises `LabkitError`."""
    runs: list[tuple[HandedUnit, Trial, Audit]] = []
    for unit in key.units:
        again = [key.trial(unit, seed, is_judged=True) for seed in PRACTICE_SEEDS]
        starter = again[0].model_copy(update={"cells": [notebooks.blanked(cell) for cell in again[0].cells]})
        runs += [*((unit, trial, _second_run) for trial in again), (unit, starter, _starter)]
    with key.reversed_runs(key.units) as backwards:
        runs += [(unit, trial, AnswerKey.ties) for unit, trial in backwards]
        found = trials.run(key.folder, [trial for _, trial, _ in runs])
    problems = {unit.number: list(_alike_answers(key, unit)) for unit in key.units}
    remarks = []
    for (unit, trial, audit), findings in zip(runs, found, strict=False):
        if not problems[unit.number]:  # the later ones may only follow from it
            problems[unit.number] = list(audit(key, unit, trial.seed, findings))
        if audit is _starter and (error := findings.error):
            remarks.append(
                f"{unit.notebook}, cell {error.cell}: The untouched copy stops here, with {error.problem}. "
                "Guard the code with `if lab.filled(value):` or `if lab.has(dataset):`."
            )
    refuse(problem for of_unit in problems.values() for problem in of_unit)
    return remarks


def _second_run(key: AnswerKey, unit: HandedUnit, seed: int, findings: Findings) -> Iterator[str]:
    if crash := key.crash(unit, findings, seed):
        yield from crash
        return
    for step in unit.steps:
        verdict = findings.verdicts[step.number]
        if verdict.is_done:
            continue
        problem = f"The solution does not pass step {step.number} on seed {seed}. {verdict.message}"
        if step.dataset and step.proves == "values" and verdict.mistake not in (NOT_PUBLISHED, CHANGED_FEEDS):
            problem = (
                f"The solution's {step.dataset} differs between two runs on seed {seed}. {verdict.seen} Look for "
                "random numbers, the time, and a head(), first() or unique() whose rows are not fully sorted."
            )
        yield f"{key.place(unit, step)}: {problem}"


def _starter(key: AnswerKey, unit: HandedUnit, seed: int, findings: Findings) -> Iterator[str]:
    if findings.fault or not findings.is_whole:
        problem = findings.fault or "It ended Python, or ran out of time."
        yield f"{key.course.solutions / unit.notebook}: The learners' untouched copy cannot be judged. {problem}"
        return
    for step in unit.steps:
        verdict = findings.verdicts[step.number]
        if step.points and (verdict.share or verdict.is_done):
            yield (
                f"{key.place(unit, step)}: The learners' untouched copy earns points for step {step.number}. "
                f"In {unit.notebook}, put its answer between `# SOLUTION {step.number}` and `# STARTER`."
            )


def _alike_answers(key: AnswerKey, unit: HandedUnit) -> Iterator[str]:
    for step in unit.steps:
        if step.dataset and step.points and step.proves == "values" and not step.hidden:
            first, second = (
                handouts.table(unit.draws[seed].answers[step.number][-1].table, key.folder) for seed in PRACTICE_SEEDS
            )
            if same_rows(first, second, step.key, money=step.money).status is Status.PASSED:
                yield (
                    f"{key.place(unit, step, 'dataset')}: {step.dataset} is the same on two seeds, so rows pasted from "
                    "the handout would earn its points. Let `sample` name a feed that it is made from, and read that "
                    "with lab.read; or make the step hidden."
                )


def _for_learners(key: AnswerKey, unit: HandedUnit, choices: policy.Policy, handed_out: set[str]) -> HandedUnit:
    course = key.course
    plan = course.plan(unit.number)
    shows_hints = course.manifest.show_hints if plan.show_hints is None else plan.show_hints
    steps = []
    for step in unit.steps:
        is_secret = step.hidden or not modules.needed_by((step.check, step.drill), course.folder) <= handed_out
        changes = {
            "points": choices.points.get(step.number, step.points),
            "hints": step.hints if shows_hints else [],
            # A rubric often holds the answer.
            "rubric": ["A reviewer marks it."] if step.rubric and not is_secret else [],
        }
        steps.append((withheld(step) if is_secret else step).model_copy(update=changes))
    handed = judging_only(unit, steps)
    handed.reveals = True
    handed.solutions = notebooks.handout_solutions(course, unit.number, key.solutions[unit.number])
    return handed
