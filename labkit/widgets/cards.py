"""The step card and the unit summary."""

from collections.abc import Callable
from pathlib import Path
from textwrap import indent
from typing import Any

from labkit.checks.verdict import TRACEBACK, Status, Verdict
from labkit.course import policy
from labkit.course.notebooks import solution_of
from labkit.course.unit import Evidence, Step, Unit
from labkit.widgets.html import ICONS, render
from labkit.widgets.view import Panel, View, text_table


def _score(step: Step, verdict: Verdict) -> str:
    if verdict.status is Status.ATTESTED:
        return f"{step.points:g} await review"
    return f"{round(step.points * verdict.share, 2):g} of {step.points:g}"


def _results(unit: Unit, verdicts: dict[str, Verdict]) -> dict[str, Any]:
    steps = {
        number: {"points": unit.step(number).points * verdict.share, "max_points": unit.step(number).points}
        | verdict.to_json()
        for number, verdict in verdicts.items()
    }
    return {"format": 1, "unit": unit.number, "steps": steps}


def verdict_text(verdict: Verdict) -> str:
    parts = [
        f"{ICONS[part.status]} {name}: {verdict_text(part)}".replace("\n", "\n  ")
        for name, part in verdict.parts.items()
    ]
    lines = [verdict.seen, verdict.cause, text_table(verdict.rows), *parts, verdict.facts.get(TRACEBACK)]
    return "\n".join(filter(None, lines))


def step_card(unit: Unit, step: Step, check: Callable[[], Verdict], folder: Path) -> View:
    choices = policy.load(folder)
    unit = choices.applied_to(unit)
    step, first = unit.step(step.number), check()
    heading = f"{ICONS[first.status]} Step {step.number}, {step.title}: {first.status}"
    text = f"{heading} ({step.evidence}; points: {_score(step, first)})\n{indent(verdict_text(first), '  ')}"

    def build() -> Any:
        panel, hints, runs = Panel(), list[str](), 0
        result, help = panel.html(), panel.html()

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
                hint.disabled, solution.layout.display = True, None
            hint.description = f"Hint {min(len(hints) + 1, len(step.hints))} of {len(step.hints)}"
            help.value = render("help.html", hints=hints, solution="")

        def show_solution() -> None:
            solution.disabled = True
            help.value = render("help.html", hints=hints, solution=solution_of(unit, step))

        run = panel.button(
            "Mark complete" if step.evidence is Evidence.ATTESTED else "Run check", run_check, primary=True
        )
        hint = panel.button(f"Hint 1 of {len(step.hints)}", next_hint)
        solution = panel.button("Show solution", show_solution)
        solution.layout.display = "none"
        show(first)
        return panel.frame(result, panel.row(run, hint, *[solution] * choices.show_solutions), help)

    return View(text, build, _results(unit, {step.number: first}))


def unit_summary(unit: Unit, check: Callable[[], dict[str, Verdict]], folder: Path) -> View:
    unit = policy.load(folder).applied_to(unit)

    def total(verdicts: dict[str, Verdict]) -> str:
        earned = sum(step.points * verdicts[step.number].share for step in unit.steps)
        pending = sum(step.points for step in unit.steps if verdicts[step.number].status is Status.ATTESTED)
        line = f"{round(earned, 2):g} of {sum(step.points for step in unit.steps):g} points"
        return f"{line}; {pending:g} more await review" if pending else line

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
