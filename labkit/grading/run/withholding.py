"""What a private course's feedback must not show."""

from dataclasses import replace

from labkit.checks.rows import SHOULD_BE, Mismatch
from labkit.checks.verdict import Verdict


def without_answers(verdict: Verdict) -> Verdict:
    """A verdict without the right values that `same_rows` shows, since an author's own check may return them."""
    rows = verdict.rows
    if verdict.mistake == Mismatch.MISSING_ROWS:
        rows = []
    elif verdict.mistake not in (Mismatch.MISSING_COLUMN, Mismatch.WRONG_TYPE):  # whose rows name only types
        rows = [{column: value for column, value in row.items() if column != SHOULD_BE} for row in rows]
    return replace(verdict, rows=rows, parts={name: without_answers(part) for name, part in verdict.parts.items()})
