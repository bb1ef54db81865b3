"""The names that Canvas and Moodle give to the files of a download."""

import re
from dataclasses import dataclass

from labkit.grading.results import Learner

# Canvas's ids have no leading zero, and a year and a month are not two of them.
_REST = r"_(?:[1-9]\d*_|(?=(?:text|link)\.html$))"
CANVAS = re.compile(rf"(?P<name>[^\WA-Z]+?)(?P<late>_LATE|_late)?_(?!20\d\d_\d\d?_)(?P<id>[1-9]\d*){_REST}")
CANVAS_ANONYMOUS = re.compile(rf"(?P<late>LATE_|late_)?(?P<name>(?P<id>anon_[A-Za-z0-9]+)){_REST}")
MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+_?")


@dataclass(frozen=True)
class LmsName:
    learner: Learner
    late: bool
    prefix: str  # how a file's name must begin for the LMS to hand it back
    original: str  # the learner's own name for the file; "" for a folder that Moodle made


def parse(name: str) -> LmsName | None:
    """Who handed in the file or folder of this name, if an LMS named it."""
    if match := MOODLE.match(name):
        original = name[match.end() :]
        learner = Learner(match["name"], "moodle", match["id"])
        return LmsName(learner, False, match[0] if original else f"{name}/", original)
    if match := CANVAS_ANONYMOUS.match(name) or CANVAS.match(name):
        learner = Learner(match["name"], "canvas", match["id"])
        return LmsName(learner, bool(match["late"]), match[0], name[match.end() :])
    return None
