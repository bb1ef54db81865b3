"""Build the zip that an instructor uploads to Gradescope."""

import sys
from pathlib import Path

from pydantic import BaseModel

from labkit.course import Course, Form, policy
from labkit.course.unit import Unit
from labkit.disk import write_atomically
from labkit.errors import LabkitError
from labkit.grading import batch, wheel
from labkit.grading.gradebook import storage
from labkit.lms.packing import zipped

SETTINGS = "autograder.json"
SEALED = "course"  # the folder with a private course, as each stage may see it
SCRIPTS = ("setup.sh", "run_autograder")
TEMPLATES = Path(__file__).parent / "templates"


class Assignment(BaseModel):
    """What an autograder grades. Only the labkit in the same zip reads it."""

    course: str  # its location, unless it is private
    unit: int
    seed: int | None = None  # that a private course is sealed for; otherwise each run draws its own


def build(course: Course, number: int, *, out: Path, course_toml: Path | None = None) -> Unit:
    """Writes the autograder for a unit. Returns the unit, with the points that the autograder will give."""
    if out.is_dir() or out.suffix.lower() != ".zip":
        raise LabkitError(f"--out must name a zip, such as autograder.zip, and {out} is none.")
    if course.form is not Form.PRIVATE and not course.package.startswith("labkit."):
        raise LabkitError(
            f"An autograder can carry a private course or one that comes with labkit, and {course.name} is neither."
        )
    choices = policy.read(course_toml, course) if course_toml else policy.Policy()
    unit = choices.applied_to(course.unit(number))
    # Read as text, because a checkout on Windows has line ends that bash cannot run.
    files = {name: (TEMPLATES / name).read_text(encoding="utf-8").encode() for name in SCRIPTS}
    assignment = Assignment(course=course.location, unit=number)
    if course.form is Form.PRIVATE:
        seed = batch.new_seed()
        assignment = Assignment(course="", unit=number, seed=seed)
        for stage, theirs in batch.seal(course, [number], seed).files.items():
            files |= {f"{SEALED}/{stage}/{name}": content for name, content in theirs.items()}
    files[SETTINGS] = assignment.model_dump_json().encode()
    files["python-version"] = f"{sys.version_info.major}.{sys.version_info.minor}\n".encode()
    files["requirements.txt"] = wheel.requirements().encode()
    name, content = wheel.build(with_data=course.form is Form.MODULES)  # learners' code may read all of it
    files[name] = content
    if course_toml:
        files[policy.FILE_NAME] = course_toml.read_bytes()
    members = ((wheel.member(name, executable=name in SCRIPTS), content) for name, content in files.items())
    with storage.writing(out, remedy="Give another --out."):
        write_atomically(out, zipped(members))
    return unit
