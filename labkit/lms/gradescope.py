"""Gradescope's formats: the record of a submission that it gives an autograder, and the results that it takes back."""

import json
import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

# Below the folder that an autograder runs in.
SOURCE = "source"
SUBMISSION = "submission"
METADATA = "submission_metadata.json"
RESULTS = "results/results.json"


@dataclass(frozen=True)
class HandIn:
    """What Gradescope knows of one submission."""

    days_late: int
    names: list[str]  # each name, email address and student id of those who handed it in


@dataclass(frozen=True)
class AutograderTest:
    """One line of the results, as the learner sees it."""

    number: str
    name: str
    score: float
    max_score: float
    passed: bool
    output: str
    hidden: bool = False  # until the grades are published; Gradescope then hides the total too


def read_hand_in(root: Path) -> HandIn:
    """Reads the metadata in an autograder's folder. Without that file, the work is on time and nobody's."""
    path = root / METADATA
    metadata = json.loads(path.read_bytes()) if path.exists() else {}
    users = metadata.get("users") or []
    names = [str(user.get(key) or "") for user in users for key in ("name", "email", "sid")]
    return HandIn(days_late=min(_days_late_for(user, metadata) for user in users or [{}]), names=names)


def results_json(score: float, output: str, tests: list[AutograderTest]) -> bytes:
    """The content of results.json. All of its text is shown as plain text, since some is the learner's own."""
    results = {
        "score": score,
        "output": output,
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "stdout_visibility": "hidden",
        "tests": [
            {
                "number": test.number,
                "name": test.name,
                "score": test.score,
                "max_score": test.max_score,
                "status": "passed" if test.passed else "failed",
                "output": test.output,
                "visibility": "after_published" if test.hidden else "visible",
            }
            for test in tests
        ],
    }
    return json.dumps(results, indent=1).encode()


def _days_late_for(user: dict[str, Any], metadata: dict[str, Any]) -> int:
    assignment = user.get("assignment") or metadata.get("assignment") or {}  # an extension stands in the user's entry
    due = assignment.get("due_date")
    handed_in = metadata.get("created_at")
    if not due or not handed_in:
        return 0
    return max(math.ceil((datetime.fromisoformat(handed_in) - datetime.fromisoformat(due)) / timedelta(days=1)), 0)
