"""Which course a run grades by, and the choices that would give wrong grades or give the key away."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from labkit.course import COURSE_VARIABLE, Course, Form, load_course
from labkit.course.authoring.practice import refuse_practice_seed
from labkit.course.notebooks import stamp_of
from labkit.errors import LabkitError
from labkit.grading.gradebook.results import recorded_course
from labkit.grading.intake.files import FoundFile
from labkit.grading.intake.notebooks import notebook_in


def course_for(out: Path, named: Path | None) -> Course:
    """The course that is named here or in the environment, or else the grading folder's, or else the default one."""
    recorded = recorded_course(out)
    if named or os.environ.get(COURSE_VARIABLE) or not recorded or not recorded.location:
        return load_course(named)
    course = recorded.find()
    if course is None:
        raise LabkitError(
            f"{out} holds grades of the course {recorded.name}, which is no longer at {recorded.location}. "
            "Give its folder with --course."
        )
    return course


def require_private(course: Course, submissions: Iterable[Path] = (), seed: int | None = None) -> None:
    """Raises if learners have the course's answers, or its files could be put beside a notebook as handed-in ones."""
    if course.form is Form.HANDOUT:
        raise LabkitError(
            f"{course.folder} is a handout, whose answers the learners have. "
            "Give the folder with the solutions as --course."
        )
    if course.form is Form.MODULES:
        return
    refuse_practice_seed(seed)
    for path in submissions:
        if course.folder.is_relative_to(path.resolve()):
            raise LabkitError(
                f"The course lies among the submissions in {path}, where a notebook could ask for its solutions. "
                "Give a folder that holds only what was handed in."
            )


def require_likely(course: Course, deliveries: list[list[FoundFile]], out: Path) -> None:
    """Raises if a new folder's notebooks come from another course, and none from this one, which nobody named."""
    if recorded_course(out) or os.environ.get(COURSE_VARIABLE):
        return
    other = ""
    for notebook in filter(None, map(notebook_in, chain(*deliveries))):
        if stamp := stamp_of(notebook["metadata"]):
            if stamp.course == course.name:
                return
            other = stamp.course
    if other:
        raise LabkitError(
            f"These notebooks are from the course {other[:40]!r}, not {course.name}. Give its folder with --course."
        )
