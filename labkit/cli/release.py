"""`labkit release`."""

from pathlib import Path
from typing import Annotated

import typer

from labkit.errors import LabkitError


def release(
    folder: Annotated[Path | None, typer.Argument(help="Your course. By default, the built-in one.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the handout, which is all that learners get.")
    ] = None,
    run: Annotated[list[Path] | None, typer.Option(help="A solution to run first, keeping its new outputs.")] = None,
) -> None:
    """For course authors: run and audit the solutions, and write the learners' copies."""
    from labkit.course import Form, load_course
    from labkit.course.authoring import release

    course = load_course(folder)
    if course.form is Form.HANDOUT:
        raise LabkitError(f"{course.folder} is a handout. Name the course's own folder, which has the solutions.")
    if course.form is Form.MODULES:
        if out:
            raise LabkitError(
                f"--out is for a course with a private answer key, and {course.name} is one of Python modules. "
                "Name your course's folder, or start one with `labkit new`."
            )
        for solution in run or ():
            release.execute(solution)
        print("\n".join(f"Wrote {path}" for path in release.release(course)) or "Everything is up to date.")
        return
    if out is None or run:
        raise LabkitError("Give this course --out with a folder for its handout, and no --run: every solution is run.")

    from labkit.course.authoring.audit import release_handout

    released = release_handout(course, out)
    for line in released.files:
        print(line)
    for remark in released.remarks:
        print(f"Note: {remark}")
    print(f"The handout in {out} is up to date. Give learners that folder, and keep {course.folder} to yourself.")
