"""Learning management systems, one module each: the names in its downloads, its gradebook and its feedback."""

from labkit.lms import canvas, moodle
from labkit.lms.records import System, Upload

# Those whose names are the most distinctive come first.
SYSTEMS: dict[str, System] = {"moodle": moodle, "canvas": canvas}


def parse(name: str) -> Upload | None:
    """Who handed in the file or folder of this name, if an LMS named it."""
    return next(filter(None, (system.parse(name) for system in SYSTEMS.values())), None)
