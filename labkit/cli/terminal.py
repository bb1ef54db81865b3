"""Scores and verdicts as a terminal shows them, for `labkit check`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from labkit.checks.verdict import Status, Verdict
from labkit.cli.preflight import Preflight, shown_points
from labkit.course.points import figure
from labkit.grading.gradebook.scores import Score
from labkit.grading.run.tasks import Listener

COLOURS = {Status.PASSED: "green", Status.FAILED: "red", Status.ATTESTED: "blue", Status.UNKNOWN: "yellow"}


@contextmanager
def waiting(notebook: Path) -> Iterator[Listener]:
    """Shows a spinner for as long as the `with` block runs, and beside it what the listener is told."""
    with Console(stderr=True).status(plain(f"Running {notebook.name}")) as status:
        yield lambda activity: status.update(plain(f"{notebook.name}: {activity.text}"))


def show_check(preflight: Preflight) -> None:
    """Prints each file's steps, and whether the work is ready to hand in."""
    console = Console()
    for each in preflight.scores:
        _show_score(console, each, preflight.seed)
    console.print(plain(preflight.conclusion), soft_wrap=True)


def _show_score(console: Console, score: Score, seed: int) -> None:
    result = score.result
    title = f": unit {result.unit}, {result.unit_title}" if result.unit else ""
    console.print(plain(result.file + title, "bold"), soft_wrap=True)
    for line in [*score.notes, *map(str, result.errors)]:
        console.print(plain(line), soft_wrap=True)
    for step in result.steps:
        status = plain(f"{step.verdict.status:<11}", COLOURS.get(step.verdict.status, ""))
        if step.hidden:
            status = plain(f"{'hidden':<11}")
        console.print(f"  {step.number}", status, plain(step.title), highlight=False, soft_wrap=True)
        if not step.hidden and not step.verdict.is_done:
            _show_verdict(console, step.verdict)
    if score.steps:
        points = shown_points(score)
        pending = f", and {figure(points.pending)} that await review" if points.pending else ""
        console.print(plain(f"{figure(points.earned)} of {figure(points.most)} points{pending} (seed {seed})."))


def _show_verdict(console: Console, verdict: Verdict) -> None:
    if verdict.message:
        console.print(Padding(plain(verdict.message), (0, 0, 0, 6), expand=False))
    if verdict.rows:
        table = Table(box=None)
        for column in verdict.rows[0]:
            table.add_column(plain(column), overflow="fold")
        for row in verdict.rows:
            table.add_row(*map(plain, row.values()))
        console.print(Padding(table, (0, 0, 0, 5), expand=False))


def plain(words: str, style: str = "") -> Text:
    """A learner's words as text, with no markup and no control characters that a terminal would obey."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", " ", words), style)
