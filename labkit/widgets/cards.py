"""The step card and the unit summary."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from textwrap import indent
from typing import Any

from labkit.checks.verdict import TRACEBACK, Status, Verdict
from labkit.course import Course, policy
from labkit.course.notebooks import has_solution, solution_of
from labkit.course.points import figure, step_points, unit_points
from labkit.course.unit import Evidence, Step, Unit
from labkit.widgets.hand_in import HandInPanel
from labkit.widgets.html import AT_HAND_IN, ICONS, environment, render
from labkit.widgets.view import Panel, View, show_if, text_table


def prepare_cards() -> None:
    """Loads what draws a card, which takes twice as long as drawing one."""
    import_module("labkit.widgets.saved")
    for template in ("card.html", "verdict.html", "parts.html", "saved.html", "keys.js"):
        environment.get_template(template)


def _score(step: Step, verdict: Verdict) -> str:
    points = step_points(step.points, verdict)
    if step.hidden:
        return figure(points.most)
    if verdict.status is Status.ATTESTED:
        return f"{figure(points.pending)} await review"
    return f"{figure(points.earned)} of {figure(points.most)}"


def _status(step: Step, verdict: Verdict) -> str:
    return AT_HAND_IN if step.hidden else verdict.status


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
        for name, part in verdict.parts_to_show.items()
    ]
    lines = [verdict.seen, verdict.cause, text_table(verdict.rows), *parts, verdict.facts.get(TRACEBACK)]
    return "\n".join(filter(None, lines))


def step_card(
    course: Course, unit: Unit, step: Step, check: Callable[[], Verdict], folder: Path, *, practice: bool
) -> View:
    """A step's verdict, hints and, unless it is `practice`, solution. The course.toml in `folder` may change those."""
    choices = policy.load(folder, course)
    unit = choices.applied_to(unit)
    step = unit.step(step.number)
    offers_solution = choices.show_solutions and has_solution(course, step) and not practice

    def checked() -> Verdict:
        verdict = check()
        status = _status(step, verdict)
        heading = f"{ICONS[status]} Step {step.number}, {step.title}: {status}"
        details = indent(verdict_text(verdict), "  ")
        view.text = f"{heading} ({step.evidence}; points: {_score(step, verdict)})\n{details}"
        view.results = _results(unit, {step.number: verdict})
        return verdict

    def build() -> Any:
        panel = Panel(outlives_attempt=True)
        result = panel.html()
        help = panel.html()
        hints: list[str] = []
        runs = 0

        def show(verdict: Verdict) -> None:
            nonlocal runs
            result.value = render(
                "card.html",
                step=step,
                verdict=verdict,
                status=_status(step, verdict),
                score=_score(step, verdict),
                runs=runs,
            )
            runs += 1

        def run_check() -> None:
            run.description = "Checking…"  # a disabled button would lose the keyboard's focus
            try:
                show(checked())
            finally:
                run.description = label

        def next_hint() -> None:
            hints.extend(step.hints[len(hints) : len(hints) + 1])
            if len(hints) == len(step.hints):
                hint.disabled = True
                show_if(True, solution)
            hint.description = f"Hint {min(len(hints) + 1, len(step.hints))} of {len(step.hints)}"
            help.value = render("help.html", step=step, hints=hints, solution="")

        def show_solution() -> None:
            solution.disabled = True
            help.value = render("help.html", step=step, hints=hints, solution=solution_of(course, unit, step))

        label = "Mark complete" if step.evidence is Evidence.ATTESTED else "Run check"
        run = panel.button(label, run_check, primary=True)
        hint = panel.button(f"Hint 1 of {len(step.hints)}", next_hint)
        solution = panel.button("Show rubric" if step.rubric else "Show solution", show_solution)
        buttons = [] if step.hidden else [run]
        if step.hints:
            buttons.append(hint)
            show_if(False, solution)
        if offers_solution:
            buttons.append(solution)
        show(first)
        return panel.frame(result, panel.row(*buttons), help)

    view = View("", build)
    first = checked()
    return view


def unit_summary(
    course: Course, unit: Unit, check: Callable[[], dict[str, Verdict]], folder: Path, *, practice: bool
) -> View:
    """Every step's status, the unit's points and, unless it is `practice`, the button that hands it in.

    The course.toml in `folder` may change the points.
    """
    unit = policy.load(folder, course).applied_to(unit)

    def total(verdicts: dict[str, Verdict]) -> str:
        points = unit_points(unit, verdicts)
        line = f"{figure(points.earned)} of {figure(points.most)} points"
        if points.pending:
            line += f"; {figure(points.pending)} more await review"
        if hidden := sum(step.points for step in unit.steps if step.hidden):
            line += f"; {figure(hidden)} more are {AT_HAND_IN}"
        return line

    def rows(verdicts: dict[str, Verdict]) -> list[dict[str, str]]:
        return [
            {
                "step": step.number,
                "what": step.title,
                "evidence": step.evidence,
                "status": _status(step, verdict),
                "points": _score(step, verdict),
            }
            for step, verdict in zip(unit.steps, verdicts.values(), strict=True)
        ]

    def checked() -> dict[str, Verdict]:
        verdicts = check()
        view.text = f"Unit {unit.number}, {unit.title}: {total(verdicts)}\n{text_table(rows(verdicts))}"
        view.results = _results(unit, verdicts)
        return verdicts

    def build() -> Any:
        panel = Panel(outlives_attempt=True)
        table = panel.html()

        def show(verdicts: dict[str, Verdict]) -> None:
            table.value = render("summary.html", unit=unit, rows=rows(verdicts), total=total(verdicts))

        show(first)
        again = panel.button("Check all again", lambda: show(checked()), primary=True)
        if practice:
            return panel.frame(table, panel.row(again))
        hand_in = HandInPanel(panel, folder)
        hand_in.button.on_click(lambda _: again.click())  # or an old table would stand above the grader's points
        return panel.frame(table, panel.row(again, hand_in.button), hand_in.report)

    view = View("", build)
    first = checked()
    return view
