"""The names that Canvas and Moodle give to the files of a download."""

from dataclasses import dataclass

from labkit import lms
from labkit.grading.results import Learner


@dataclass(frozen=True)
class LmsName:
    learner: Learner
    late: bool
    prefix: str
    original: str


def parse(name: str) -> LmsName | None:
    if not (upload := lms.parse(name)):
        return None
    return LmsName(Learner(upload.name, upload.lms, upload.id), upload.late, upload.prefix, upload.original)
