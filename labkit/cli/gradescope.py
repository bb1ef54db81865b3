"""`labkit gradescope`."""

from pathlib import Path
from typing import Annotated

import typer


def gradescope(
    unit: Annotated[int, typer.Argument(help="The unit that the assignment is for.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The zip to upload.")] = Path("autograder.zip"),
    course_toml: Annotated[
        Path | None, typer.Option("--course", metavar="FILE", help="A course.toml to grade by.")
    ] = None,
) -> None:
    """Build a Gradescope autograder that carries this very labkit."""
    from labkit.course import load_course
    from labkit.course.points import figure
    from labkit.grading.autograder.bundle import build

    steps = build(load_course(), unit, out=out, course_toml=course_toml).steps
    automatic = figure(sum(step.points for step in steps if not step.rubric))
    print(f"Wrote {out}, with {course_toml or 'no course.toml'}. Upload it, and set Autograder Points to {automatic}.")
    for step in steps:
        if step.rubric:
            points = figure(step.points)
            print(f"Add a manually graded question of {points} points for step {step.number}, {step.title}:")
            print("\n".join(f"  {line}" for line in step.rubric))
