"""The `Unit` that a plan stands for, in its author's folder or in a handout.

Making one reads no table and imports none of the author's modules.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from labkit.checks.attempt import Attempt, written_answer
from labkit.checks.verdict import Verdict, unknown
from labkit.client import Client
from labkit.course.course import Course
from labkit.course.planned import drawing, handouts, table_steps
from labkit.course.planned.handouts import Draw, HandedUnit
from labkit.course.planned.plans import StepPlan
from labkit.course.scenario import Scenario
from labkit.course.unit import Step, Unit
from labkit.workspace import Workspace

Check = Callable[[Client, Attempt], Verdict]


def outline(course: Course, number: int) -> HandedUnit:
    """A private course's unit, whole but for its data."""
    plan = course.plan(number)
    return HandedUnit(
        number=number,
        title=plan.title,
        summary=plan.summary,
        minutes=plan.minutes,
        version=plan.version,
        notebook=course.unit_files[number].with_suffix(".ipynb").name,
        steps=plan.step,
    )


def authors_unit(course: Course, number: int) -> Unit:
    """A unit as its solution notebook opens it, with data for any seed."""
    unit = _unit(
        course,
        outline(course, number),
        feeds=partial(drawing.feeds_of, course, number),
        table_check=lambda step: partial(table_steps.preview_table, step),
    )
    return replace(unit, stories={name: _later(course, story) for name, story in course.plan(number).stories.items()})


def handed_unit(course: Course, number: int) -> Unit:
    """A unit of a handout."""
    handed = handouts.read_unit(course.unit_files[number])

    def draw(scenario: Scenario) -> Draw:
        unit.require_data(Scenario(scenario.seed))  # a scale is the learner's word, and changes nothing here
        return handed.draws[scenario.seed]

    def feeds(scenario: Scenario) -> dict[str, pl.DataFrame]:
        return {dataset: handouts.table(name, course.folder) for dataset, name in draw(scenario).feeds.items()}

    def play(story: str, workspace: Workspace, scenario: Scenario) -> None:
        for change in draw(scenario).stories[story]:
            rows = handouts.table(change.table, course.folder)
            workspace.write(change.dataset, rows, change.type)
            print(f"{rows.height:,} rows landed in {change.dataset} ({change.type}).")

    unit = replace(
        _unit(course, handed, feeds, lambda step: partial(table_steps.judge_table, step, handed, course.folder)),
        stories={story: partial(play, story) for one in handed.draws.values() for story in one.stories},
        seeds=tuple(handed.draws),
    )
    return unit


def _unit(
    course: Course,
    handed: HandedUnit,
    feeds: Callable[[Scenario], dict[str, pl.DataFrame]],
    table_check: Callable[[StepPlan], Check],
) -> Unit:
    steps = (
        Step(
            step.number,
            step.title,
            step.points,
            table_check(step) if step.dataset else _other_check(course, step),
            hints=tuple(step.hints),
            drill=_later(course, step.drill) if step.drill else None,
            rubric=tuple(step.rubric),
            portable=bool(step.dataset) and not (step.drill or step.published),
            hidden=step.hidden,
            solution=handed.solutions.get(step.number, ""),
        )
        for step in handed.steps
    )
    return Unit(
        number=handed.number,
        title=handed.title,
        summary=handed.summary,
        minutes=handed.minutes,
        version=handed.version,
        steps=tuple(steps),
        handout=feeds,
        file_name=handed.notebook,
    )


def _other_check(course: Course, step: StepPlan) -> Check:
    if step.check:
        return _later(course, step.check)
    if step.rubric:
        return lambda client, attempt: written_answer(attempt, step.number)
    return lambda client, attempt: unknown("This step is judged at hand-in.")


def _later(course: Course, function: str) -> Callable[..., Any]:
    return lambda *arguments: course.function(function)(*arguments)
