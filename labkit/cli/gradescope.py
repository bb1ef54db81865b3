"""`labkit gradescope`."""

from pathlib import Path
from typing import Annotated

import typer


def gradescope(
    unit: Annotated[int, typer.Argument(help="The unit that the assignment is for.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The zip to upload.")] = Path("autograder.zip"),
    given: Annotated[
        Path | None,
        typer.Option(
            "--course", metavar="DIR", help="Your own course's folder, or a course.toml for the built-in one."
        ),
    ] = None,
) -> None:
    """Build a Gradescope autograder that carries this very labkit."""
    from labkit.course import Form, load_course, manifest
    from labkit.course.points import figure
    from labkit.grading.autograder.bundle import build
    from labkit.grading.intake import choosing

    folder = None
    course_toml = given
    if given and given.is_dir():
        folder = given
        course_toml = None
    elif given and "name" in manifest.read_toml(given):  # which only a course's own file has
        folder = given.parent
    course = load_course(folder)
    choosing.require_private(course)
    if course.form is Form.PRIVATE:
        course_toml = course_toml or course.folder / manifest.FILE_NAME
    steps = build(course, unit, out=out, course_toml=course_toml).steps
    automatic = figure(sum(step.points for step in steps if not step.rubric))
    print(f"Wrote {out}, with {course_toml or 'no course.toml'}. Upload it, and set Autograder Points to {automatic}.")
    if course.form is Form.PRIVATE:
        print("The zip holds this unit's answers. Keep it from learners.")
    for step in steps:
        if step.rubric:
            points = figure(step.points)
            print(f"Add a manually graded question of {points} points for step {step.number}, {step.title}:")
            print("\n".join(f"  {line}" for line in step.rubric))
