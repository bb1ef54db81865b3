"""What `labkit grade` prints: a bar while it works, and then a summary."""

from collections import Counter
from collections.abc import Iterable, Iterator

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from labkit.checks.verdict import plural
from labkit.cli.terminal import plain
from labkit.course.points import figure
from labkit.grading.batch import Batch
from labkit.grading.gradebook.insight import insight
from labkit.grading.gradebook.records import Outcome
from labkit.grading.gradebook.reports import without_effect
from labkit.grading.gradebook.scores import Score, Term
from labkit.grading.gradebook.totals import totals, units_in

LISTED = 20


def follow(results: Iterable[object], total: int) -> None:
    """Draws all the results, with a bar. On Ctrl+C it says how far it came, and exits."""
    console = Console(stderr=True)
    columns = "Grading", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    done = 0
    try:
        with Progress(*columns, console=console, refresh_per_second=4, disable=not total) as bar:
            for _ in bar.track(results, total):
                done += 1
    except KeyboardInterrupt:
        console.print(f"Stopped after {done} of {total}. Run the same command to go on from here.")
        raise typer.Exit(130) from None


def show_summary(batch: Batch, *, before: list[Score], after: list[Score], seconds: float) -> None:
    """Prints what a run did, given the folder's scores before and after it."""
    statuses = Counter(each.status for each in after).most_common()
    lines = [
        _work_done(batch, after, seconds),
        f"In all: {', '.join(f'{count} {status}' for status, count in statuses)}.",
        *_units(after),
        *_warnings(after, batch.settings.seed),
        *(_term(after[0].term, after) if after else ()),
        *_changes(before, after),
        *_not_graded(after),
        f"Grades are in {batch.out / 'grades.csv'}, with totals.csv and feedback.zip beside it.",
    ]
    Console().print(plain("\n".join(lines)), soft_wrap=True)


def _work_done(batch: Batch, scores: list[Score], seconds: float) -> str:
    parts = [f"Took {seconds:.1f} s for {plural(len(batch.todo), 'file')}"]
    if unchanged := len(batch.submissions) - len(batch.todo):
        parts.append(f"{unchanged} unchanged since the last run")
    if batch.left_out:
        parts.append(f"{plural(batch.left_out, 'notebook')} left out, as untouched or of other units")
    if without_files := sum(not each.result.submission for each in scores):
        parts.append(f"{without_files} more kept from earlier runs")
    return "; ".join(parts) + "."


def _units(scores: list[Score]) -> Iterator[str]:
    for unit in insight(scores):
        median = f"median {figure(unit.median)} of {figure(unit.max_points)}"
        waiting = f", {unit.awaiting_review} awaiting review" if unit.awaiting_review else ""
        yield f"Unit {unit.number}: {plural(unit.learners, 'learner')}, {median}{waiting}."


def _warnings(scores: list[Score], seed: int) -> Iterator[str]:
    results = [each.result for each in scores]
    behind = [each for each in results if each.steps and not each.submission and each.seed not in (None, seed)]
    if behind:
        files = plural(len(behind), "file")
        yield f"Still on an earlier seed, since the folder has no copy: {files}. Give them again."
    namesakes = sorted({each.learner.name for each in results if "/" in each.learner.name})
    if namesakes:
        yield f"Taken for learners of their own, by their paths: {_some(namesakes)}. A roster.csv says who is who."


def _term(term: Term, scores: list[Score]) -> Iterator[str]:
    if term.people.has_roster:
        everybody = totals(term.people, scores)
        for unit in units_in(scores):
            if missing := [each.label for each in everybody if each.person.listed and unit not in each.by_unit]:
                yield f"No score in unit {unit}: {_some(missing)}."
        if unlisted := [each.label for each in everybody if not each.person.listed]:
            yield (
                f"Handed in, but fit no one row of roster.csv: {_some(unlisted)}. "
                "Add a row, or put their name or number in their row's `also` column."
            )
    strays = [
        f"{term.people.label(each.person)}, unit {each.result.unit} in unit {each.result.hand_in.among}'s"
        for each in scores
        if each.is_stray
    ]
    if strays:
        yield f"Handed in to another unit's assignment: {_some(strays)}. Each is graded in its own unit."
    yield from without_effect(term, scores)


def _some(names: list[str]) -> str:
    return "; ".join(names[:LISTED]) + (f"; and {len(names) - LISTED:,} more" if names[LISTED:] else "")


def _changes(before: list[Score], after: list[Score]) -> list[str]:
    now = {
        (learner.key, each.result.unit): figure(each.points)
        for each in after
        if each.counts
        for learner in each.person.learners
    }
    changes = []
    for each in before:
        old = figure(each.points)
        new = now.get((each.result.learner.key, each.result.unit), "no score")
        if each.counts and new != old:
            changes.append(f"  {each.term.people.label(each.person)}, unit {each.result.unit}: {old} -> {new}")
    return ["Scores that changed:", *changes] if changes else []


def _not_graded(scores: list[Score]) -> Iterator[str]:
    ungraded = [each.result for each in scores if each.result.outcome != Outcome.GRADED]
    ungraded.sort(key=lambda result: result.outcome != Outcome.GRADER_ERROR)
    if ungraded:
        yield "Not graded:"
    for result in ungraded[:LISTED]:
        yield f"  {result.file}: {result.notes[0]}"
    if len(ungraded) > LISTED:
        yield f"  and {len(ungraded) - LISTED} more"
