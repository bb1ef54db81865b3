"""A learner's saved progress: one small file beside the notebooks. No grade depends on it."""

import json
import uuid
from contextlib import suppress
from pathlib import Path

from labkit.checks.verdict import Status, Verdict

FORMAT = 1
FILE_NAME = "labkit-progress.json"


def load(folder: Path) -> dict[str, Status]:
    """Each step's latest status."""
    try:
        steps = json.loads((folder / FILE_NAME).read_text(encoding="utf-8"))["steps"]
        return {step: Status(status) for step, status in steps.items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def save(folder: Path, verdicts: dict[str, Verdict]) -> None:
    """A new attempt that has not reached a step does not erase what an earlier one did."""
    before = load(folder)
    decided = (Status.PASSED, Status.FAILED, Status.ATTESTED)
    steps = before | {step: verdict.status for step, verdict in verdicts.items() if verdict.status in decided}
    if steps != before:
        with suppress(OSError):  # a read-only folder must not stop a check
            draft = folder / f"{FILE_NAME}.{uuid.uuid4().hex}"
            draft.write_text(json.dumps({"format": FORMAT, "steps": steps}, indent=1, sort_keys=True), encoding="utf-8")
            draft.replace(folder / FILE_NAME)
