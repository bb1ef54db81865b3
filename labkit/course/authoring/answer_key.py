"""A private course's answers, which come from running its solutions, and who may see what of them."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from labkit.checks.rows import same_rows
from labkit.course.authoring import solutions, trials
from labkit.course.authoring.practice import refuse_practice_seed
from labkit.course.authoring.trials import Findings, Trial
from labkit.course.course import Course
from labkit.course.notebooks import Notebook
from labkit.course.planned import drawing, handouts, modules
from labkit.course.planned import units as planned_units
from labkit.course.planned.handouts import HandedUnit
from labkit.course.planned.places import in_toml
from labkit.course.planned.plans import StepPlan
from labkit.errors import LabkitError

REVERSED = 1000  # added to a seed, it stands for that seed's feeds with their rows in reverse


@dataclass(frozen=True)
class StageFolders:
    """A course for each stage of grading, with one seed's data. `load_course` opens each, wherever it is moved to."""

    notebook: Path  # only the feeds
    drill: Path  # and the drills
    judge: Path  # and the answers and the checks


def prepare(course: Course, seed: int, folder: Path, numbers: Iterable[int] | None = None) -> StageFolders:
    """Runs the solutions of a private course's units, by default all, and writes what each stage may see in `folder`.

    Raises `LabkitError` if a solution gives no answer on this seed or breaks a tie by chance, or if learners hold
    the seed's answers.
    """
    refuse_practice_seed(seed)
    folders = StageFolders(notebook=folder / "notebook", drill=folder / "drill", judge=folder / "judge")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        key = AnswerKey(course, Path(name).resolve(), course.numbers if numbers is None else numbers, seeds=[seed])
        key.work_out(edits=True, ties=True)
        drills = [step.drill for unit in key.units for step in unit.steps]
        for_drills = [judging_only(unit, [_only_its_drill(step) for step in unit.steps]) for unit in key.units]
        for_notebooks = [judging_only(unit, [withheld(step) for step in unit.steps]) for unit in key.units]
        handouts.write(folders.notebook, course, for_notebooks, tables=key.folder)
        handouts.write(
            folders.drill, course, for_drills, tables=key.folder, modules=modules.needed_by(drills, course.folder)
        )
        handouts.write(folders.judge, course, key.units, tables=key.folder, modules=key.modules)
    return folders


def withheld(step: StepPlan) -> StepPlan:
    """A step with nothing that says how it is judged."""
    return StepPlan(number=step.number, title=step.title, points=step.points, hidden=True)


def _only_its_drill(step: StepPlan) -> StepPlan:
    return withheld(step).model_copy(update={"drill": step.drill})


def judging_only(unit: HandedUnit, steps: list[StepPlan]) -> HandedUnit:
    """The unit with these steps in place of its own, and with only the answers that they need."""
    judged = [step.number for step in steps if step.dataset]
    draws = {
        seed: draw.model_copy(update={"answers": {number: draw.answers[number] for number in judged}})
        for seed, draw in unit.draws.items()
    }
    return unit.model_copy(update={"steps": steps, "draws": draws})


class AnswerKey:
    """Some units of a private course, whole, as a handout in `folder`. It has answers once `work_out` has run.

    Making one finds every mistake that can be found without running a solution.
    """

    def __init__(self, course: Course, folder: Path, numbers: Iterable[int], *, seeds: Collection[int]) -> None:
        self.course = course
        self.folder = folder
        self.units = [planned_units.outline(course, number) for number in sorted(set(numbers))]
        self.solutions: dict[int, Notebook] = {
            unit.number: solutions.read(course.solutions / unit.notebook, [step.number for step in unit.steps])
            for unit in self.units
        }
        functions = [function for unit in self.units for step in unit.steps for function in (step.check, step.drill)]
        self.modules = modules.needed_by(functions, course.folder)
        self._require_checks_apart()
        for unit in self.units:
            unit.draws = {seed: drawing.draw(course, unit.number, seed, folder) for seed in seeds}
        self.save()

    def save(self) -> None:
        """Writes the units as they now stand."""
        handouts.write(self.folder, self.course, self.units, tables=self.folder, modules=self.modules)

    def _require_checks_apart(self) -> None:
        """Learners' published code runs in a drill's process, and can read whatever is there."""
        drills = modules.needed_by((step.drill for unit in self.units for step in unit.steps), self.course.folder)
        for unit in self.units:
            for step in unit.steps:
                module = step.check.partition(":")[0]
                if module in drills and module not in self.course.plan(unit.number).hand_out:
                    raise LabkitError(
                        f"{self.place(unit, step, 'check')}: A drill needs {module}.py, and learners' published code "
                        "runs beside a drill. Keep checks in a module that no drill is in or imports."
                    )

    def place(self, unit: HandedUnit, step: StepPlan, setting: str = "number") -> str:
        """The file and the line of a step's setting."""
        return in_toml(self.course.unit_files[unit.number], "step", unit.steps.index(step), setting)

    def trial(self, unit: HandedUnit, seed: int, *, is_judged: bool = False, is_edited: bool = False) -> Trial:
        """A run of the unit's solution."""
        cells = solutions.code_of(self.solutions[unit.number])
        return Trial(unit=unit.number, seed=seed, cells=cells, is_judged=is_judged, is_edited=is_edited)

    def work_out(self, *, edits: bool, ties: bool = False) -> Sequence[tuple[HandedUnit, Findings]]:
        """Runs each solution on each seed, and keeps its answers. Raises `LabkitError` if it gives none.

        With `ties` it raises too if they depend on the order of the feeds' rows.
        """
        runs = [(unit, seed) for unit in self.units for seed in unit.draws]
        with self.reversed_runs(self.units if ties else []) as backwards:
            first = [self.trial(unit, seed, is_edited=edits) for unit, seed in runs]
            found = trials.run(self.folder, [*first, *(trial for _, trial in backwards)])
        problems: dict[int, list[str]] = {}
        for (unit, seed), findings in zip(runs, found, strict=False):
            unit.draws[seed].answers = findings.answers
            if not problems.get(unit.number):  # another seed would mostly repeat them
                problems[unit.number] = self.crash(unit, findings, seed) or self._unanswered(unit, findings, seed)
        for (unit, trial), findings in zip(backwards, found[len(runs) :], strict=False):
            problems[unit.number] = problems[unit.number] or list(self.ties(unit, trial.seed, findings))
        refuse(problem for of_unit in problems.values() for problem in of_unit)
        self.save()
        return [(unit, findings) for (unit, _), findings in zip(runs, found, strict=False)]

    @contextmanager
    def reversed_runs(self, units: list[HandedUnit]) -> Iterator[list[tuple[HandedUnit, Trial]]]:
        """Trials of the solutions on each seed's feeds with their rows in reverse, which can be run in the block."""
        draws = [dict(unit.draws) for unit in units]
        runs = []
        for unit, own in zip(units, draws, strict=True):
            for seed, draw in own.items():
                feeds = {name: handouts.table(table, self.folder).reverse() for name, table in draw.feeds.items()}
                stored = {name: handouts.put(rows, self.folder) for name, rows in feeds.items()}
                unit.draws[REVERSED + seed] = draw.model_copy(update={"feeds": stored})
                if not self.course.plan(unit.number).row_order_matters:
                    runs.append((unit, self.trial(unit, REVERSED + seed)))
        self.save()
        yield runs
        for unit, own in zip(units, draws, strict=True):
            unit.draws = own

    def ties(self, unit: HandedUnit, reversed_seed: int, findings: Findings) -> Iterator[str]:
        """Where the order of the feeds decides a row, equally right work could choose another."""
        seed = reversed_seed - REVERSED
        if not findings.is_whole:
            yield from self.crash(unit, findings, seed)
            return
        # A drill may take a feed's first rows.
        for step in (step for step in unit.steps if step.dataset and step.proves == "values" and not step.drill):
            seen = "With them reversed, it gives no answer."
            if answers := findings.answers.get(step.number):
                last = (answers[-1], unit.draws[seed].answers[step.number][-1])
                backwards, right = (handouts.table(answer.table, self.folder) for answer in last)
                verdict = same_rows(backwards, right, step.key, money=step.money)
                if verdict.is_done:
                    continue
                seen = verdict.seen
            yield (
                f"{self.place(unit, step)}: The solution's {step.dataset} depends on the order of the feeds' rows on "
                f"seed {seed}. {seen} Break each tie by a column, and say how in the lesson. If the lesson goes by "
                "the rows' order, begin this file with row_order_matters = true."
            )

    def crash(self, unit: HandedUnit, findings: Findings, seed: int) -> list[str]:
        """What to tell the author if a cell, a drill or a check raised."""
        if error := findings.error:
            place = f"{self.course.solutions / unit.notebook}{error.place}"
            return [f"{place}: The solution fails on seed {seed}. {error.problem}"]
        if findings.fault:
            return [f"{self.course.unit_files[unit.number]}: A drill or a check fails on seed {seed}. {findings.fault}"]
        return []

    def _unanswered(self, unit: HandedUnit, findings: Findings, seed: int) -> list[str]:
        return [
            f"{self.place(unit, step, 'dataset')}: Step {step.number} has no answer on seed {seed}. {problem}"
            for step in unit.steps
            if (problem := findings.unfit.get(step.number))
        ]


def refuse(problems: Iterable[str]) -> None:
    """Raises `LabkitError` with a line for each problem, if there is any."""
    if message := "\n".join(problems):
        raise LabkitError(message)
