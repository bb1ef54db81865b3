"""The step card and the unit summary."""

from collections.abc import Callable
from pathlib import Path
from textwrap import indent
from typing import Any

from labkit.checks.verdict import TRACEBACK, Status, Verdict
from labkit.course import Course, policy
from labkit.course.notebooks import solution_of
from labkit.course.points import figure, step_points, unit_points
from labkit.course.unit import Evidence, Step, Unit
from labkit.widgets.html import ICONS, render
from labkit.widgets.view import Panel, View, text_table


def _score(step: Step, verdict: Verdict) -> str:
    points = step_points(step.points, verdict)
    if verdict.status is Status.ATTESTED:
        return f"{figure(points.pending)} await review"
    return f"{figure(points.earned)} of {figure(points.most)}"


def _results(unit: Unit, verdicts: dict[str, Verdict]) -> dict[str, Any]:
    """What a card leaves in the notebook for programs to read."""
    steps = {}
    for number, verdict in verdicts.items():
        points = step_points(unit.step(number).points, verdict)
        steps[number] = {"points": points.earned, "max_points": points.most} | verdict.to_json()
    return {"format": 1, "course": unit.course, "unit": unit.number, "steps": steps}


def verdict_text(verdict: Verdict) -> str:
    parts = [
        f"{ICONS[part.status]} {name}: {verdict_text(part)}".replace("\n", "\n  ")
        for name, part in verdict.parts.items()
    ]
    lines = [verdict.seen, verdict.cause, text_table(verdict.rows), *parts, verdict.facts.get(TRACEBACK)]
    return "\n".join(filter(None, lines))


def step_card(course: Course, unit: Unit, step: Step, check: Callable[[], Verdict], folder: Path) -> View:
    """A step's verdict, hints and solution. The course.toml in `folder` may change its points."""
    choices = policy.load(folder, course)
    unit = choices.applied_to(unit)
    step = unit.step(step.number)
    first = check()
    heading = f"{ICONS[first.status]} Step {step.number}, {step.title}: {first.status}"
    text = f"{heading} ({step.evidence}; points: {_score(step, first)})\n{indent(verdict_text(first), '  ')}"

    def build() -> Any:
        panel = Panel()
        result = panel.html()
        help = panel.html()
        hints: list[str] = []
        runs = 0

        def show(verdict: Verdict) -> None:
            nonlocal runs
            result.value = render("card.html", step=step, verdict=verdict, score=_score(step, verdict), runs=runs)
            runs += 1

        def run_check() -> None:
            run.disabled = True
            try:
                show(check())
            finally:
                run.disabled = False

        def next_hint() -> None:
            hints.append(step.hints[len(hints)])
            if len(hints) == len(step.hints):
                hint.disabled = True
                solution.layout.display = None
            hint.description = f"Hint {min(len(hints) + 1, len(step.hints))} of {len(step.hints)}"
            help.value = render("help.html", hints=hints, solution="")

        def show_solution() -> None:
            solution.disabled = True
            help.value = render("help.html", hints=hints, solution=solution_of(course, unit, step))

        run = panel.button(
            "Mark complete" if step.evidence is Evidence.ATTESTED else "Run check", run_check, primary=True
        )
        hint = panel.button(f"Hint 1 of {len(step.hints)}", next_hint)
        solution = panel.button("Show solution", show_solution)
        solution.layout.display = "none"
        show(first)
        buttons = [run, hint, solution] if choices.show_solutions else [run, hint]
        return panel.frame(result, panel.row(*buttons), help)

    return View(text, build, _results(unit, {step.number: first}))


def unit_summary(course: Course, unit: Unit, check: Callable[[], dict[str, Verdict]], folder: Path) -> View:
    """Every step's status, and the unit's points. The course.toml in `folder` may change those."""
    unit = policy.load(folder, course).applied_to(unit)

    def total(verdicts: dict[str, Verdict]) -> str:
        points = unit_points(unit, verdicts)
        line = f"{figure(points.earned)} of {figure(points.most)} points"
        return f"{line}; {figure(points.pending)} more await review" if points.pending else line

    def rows(verdicts: dict[str, Verdict]) -> list[dict[str, str]]:
        return [
            {
                "step": step.number,
                "what": step.title,
                "evidence": step.evidence,
                "status": verdict.status,
                "points": _score(step, verdict),
            }
            for step, verdict in zip(unit.steps, verdicts.values(), strict=True)
        ]

    def build() -> Any:
        panel = Panel()
        table = panel.html()

        def show(verdicts: dict[str, Verdict]) -> None:
            table.value = render("summary.html", unit=unit, rows=rows(verdicts), total=total(verdicts))

        show(first)
        return panel.frame(table, panel.row(panel.button("Check all again", lambda: show(check()), primary=True)))

    first = check()
    text = f"Unit {unit.number}, {unit.title}: {total(first)}\n{text_table(rows(first))}"
    return View(text, build, _results(unit, first))
