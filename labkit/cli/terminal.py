"""What `check` and `grade` print."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

import typer
from rich.console import Console
from rich.padding import Padding
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from labkit.checks.verdict import Status, Verdict
from labkit.grading.batch import Batch
from labkit.grading.gradebook.results import Outcome
from labkit.grading.gradebook.scores import Score, figure

COLOURS = {Status.PASSED: "green", Status.FAILED: "red", Status.ATTESTED: "blue", Status.UNKNOWN: "yellow"}
DONE = (Status.PASSED, Status.ATTESTED)
LISTED = 20


def waiting(notebook: Path) -> AbstractContextManager[object]:
    return Console(stderr=True).status(_plain(f"Running {notebook.name}"))


def follow(results: Iterable[object], total: int) -> None:
    console = Console(stderr=True)
    columns = "Grading", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    done = 0
    try:
        with Progress(*columns, console=console, refresh_per_second=4, disable=not total) as progress:
            for _ in progress.track(results, total):
                done += 1
    except KeyboardInterrupt:
        console.print(f"Stopped after {done} of {total}. Run the same command to go on from here.")
        raise typer.Exit(130) from None


def show_check(scores: list[Score], seed: int) -> bool:
    """Whether the work is ready to hand in."""
    console = Console()
    for each in scores:
        result = each.result
        title = f": unit {result.unit}, {result.unit_title}" if result.unit else ""
        console.print(_plain(result.file + title, "bold"), soft_wrap=True)
        for line in [*each.notes, *map(str, result.errors)]:
            console.print(_plain(line), soft_wrap=True)
        for step in (scored.step for scored in each.steps):
            status = _plain(f"{step.verdict.status:<11}", COLOURS.get(step.verdict.status, ""))
            console.print(f"  {step.number}", status, _plain(step.title), highlight=False, soft_wrap=True)
            if step.verdict.status not in DONE:
                _show_verdict(console, step.verdict)
        if each.steps:
            pending = f", and {figure(each.pending)} that await review" if each.pending else ""
            console.print(_plain(f"{figure(each.points)} of {figure(each.max_points)} points{pending} (seed {seed})."))
    graded = [each for each in scores if each.counts]
    required = (scored.step for each in graded for scored in each.steps if scored.max_points)
    ready = bool(graded) and all(step.verdict.status in DONE for step in required)
    console.print("Ready to hand in." if ready else "Not ready to hand in yet.")
    return ready


def show_summary(batch: Batch, before: list[Score], scores: list[Score], seconds: float) -> None:
    handed_in, done = len(batch.submissions), len(batch.todo)
    unchanged = f"; {handed_in - done} unchanged since the last run" if done < handed_in else ""
    without_files = [each.result for each in scores if not each.result.submission]
    kept = f"; {len(without_files)} more kept from earlier runs" if without_files else ""
    statuses = ", ".join(f"{count} {status}" for status, count in Counter(s.status for s in scores).most_common())
    lines = [f"Took {seconds:.1f} s for {_count(done, 'file')}{unchanged}{kept}.", f"In all: {statuses}."]
    by_unit = defaultdict(list)
    for each in scores:
        if each.counts:
            by_unit[each.result.unit or 0].append(each)
    for unit, counted in sorted(by_unit.items()):
        median = figure(statistics.median(each.points or 0 for each in counted))
        review = f", {waiting} awaiting review" if (waiting := sum(each.pending > 0 for each in counted)) else ""
        most = figure(counted[0].max_points)
        lines.append(f"Unit {unit}: {_count(len(counted), 'learner')}, median {median} of {most}{review}.")
    if mixed := sum(bool(each.steps) and each.seed not in (None, batch.settings.seed) for each in without_files):
        lines.append(
            f"Still on an earlier seed, since the folder has no copy: {_count(mixed, 'file')}. Give them again."
        )
    if namesakes := sorted({each.result.learner.name for each in scores if "/" in each.result.learner.name}):
        lines.append(f"Taken for learners of their own, by their paths: {', '.join(namesakes[:LISTED])}.")
    if changes := _changes(before, scores):
        lines += ["Scores that changed:", *changes]
    if ungraded := [each.result for each in scores if each.result.outcome != Outcome.GRADED]:
        ungraded.sort(key=lambda result: result.outcome != Outcome.GRADER_ERROR)
        lines += ["Not graded:", *(f"  {result.file}: {result.notes[0]}" for result in ungraded[:LISTED])]
        lines += [f"  and {len(ungraded) - LISTED} more"] if len(ungraded) > LISTED else []
    lines.append(f"Grades are in {batch.out / 'grades.csv'}, and feedback to upload in {batch.out / 'feedback.zip'}.")
    Console().print(_plain("\n".join(lines)), soft_wrap=True)


def _changes(before: list[Score], after: list[Score]) -> list[str]:
    now = {(each.result.learner.key, each.result.unit): figure(each.points) for each in after if each.counts}
    changes = []
    for each in before:
        was, new = figure(each.points), now.get((each.result.learner.key, each.result.unit), "no score")
        if each.counts and new != was:
            changes.append(f"  {each.result.learner.name}, unit {each.result.unit}: {was} -> {new}")
    return changes


def _show_verdict(console: Console, verdict: Verdict) -> None:
    if verdict.message:
        console.print(Padding(_plain(verdict.message), (0, 0, 0, 6), expand=False))
    if verdict.rows:
        table = Table(box=None)
        for column in verdict.rows[0]:
            table.add_column(_plain(column), overflow="fold")
        for row in verdict.rows:
            table.add_row(*map(_plain, row.values()))
        console.print(Padding(table, (0, 0, 0, 5), expand=False))


def _plain(words: str, style: str = "") -> Text:
    """Learners' words hold no markup, and no control characters that a terminal would obey."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", " ", words), style)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
