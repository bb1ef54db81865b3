"""A learner's checklist: each step's latest status, in one small file beside the notebooks. No grade depends on it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from labkit.checks.verdict import Status, Verdict
from labkit.course.course import FORMAT_1_COURSE
from labkit.disk import write_atomically

FORMAT = 2
FILE_NAME = "labkit-progress.json"


def load(folder: Path, course: str) -> dict[str, Status]:
    """The latest status of each step of the course with this name."""
    return _read(folder).get(course, {})


def save(folder: Path, course: str, verdicts: Mapping[str, Verdict]) -> None:
    """Records these verdicts, so that the map says what each step's card last said. Other steps keep their status."""
    courses = _read(folder)
    before = courses.get(course, {})
    latest = before | {step: verdict.status for step, verdict in verdicts.items()}
    after = {step: status for step, status in latest.items() if status is not Status.NOT_STARTED}
    if after == before:
        return
    stored = {"format": FORMAT, "courses": courses | {course: after}}
    with suppress(OSError):  # a read-only folder must not stop a check
        write_atomically(folder / FILE_NAME, json.dumps(stored, indent=1, sort_keys=True).encode())


def _read(folder: Path) -> dict[str, dict[str, Status]]:
    """Statuses by course and step; none if the file is missing or damaged."""
    try:
        stored = json.loads((folder / FILE_NAME).read_text(encoding="utf-8"))
        courses = {FORMAT_1_COURSE: stored["steps"]} if stored["format"] == 1 else stored["courses"]
        return {course: {step: Status(status) for step, status in steps.items()} for course, steps in courses.items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}
