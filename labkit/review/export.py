"""Fill in the instructor's own gradebook, and say who needs a look."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from labkit.course import policy
from labkit.course.policy import spellings
from labkit.errors import LabkitError
from labkit.grading.marks import Marks
from labkit.grading.reports import policy_notes, write_reports
from labkit.grading.results import Learner, Outcome, load_results, write_atomically
from labkit.grading.scores import Score, learner_label
from labkit.review.gradebooks import Entry, Gradebook
from labkit.review.sheet import number

UNMATCHED = "Handed in, but could not be matched to a row"
PENDING = "Still await review, and have their points so far"
UNGRADED = "Handed in nothing that counts for this unit, and were left as they were"
MISSING = "Handed in nothing, and were left as they were"
EXCUSED = "Excused, and were left as they were"
REPLACED = "Had another grade, which was replaced"


@dataclass
class Exported:
    notes: list[str]
    filled: int = 0
    lists: dict[str, list[str]] = field(
        default_factory=lambda: {title: [] for title in (UNMATCHED, PENDING, UNGRADED, MISSING, EXCUSED, REPLACED)}
    )


def export(folder: Path, book: Gradebook, out: Path, unit: int | None = None) -> Exported:
    if out.exists() and out.samefile(book.sheet.path):
        raise LabkitError(f"--out would replace {out}, your record of the grades as they were. Give another name.")
    results = load_results(folder)
    unit = _choose_unit({result.unit for result in results if result.unit}, unit, folder)
    if book.lateness_unread and policy.load(folder).penalty_percent:
        raise LabkitError(
            f"course.toml sets a late penalty, but {book.sheet.path} does not say who was late. "
            "Download the worksheet, with its Status column, while Moodle is in English or German."
        )
    rows = _match(dict.fromkeys(result.learner for result in results), book)
    if not any(rows.values()):
        raise LabkitError(
            f"No row of {book.sheet.path} belongs to a learner in {folder}. Is it this assignment's file?"
        )
    in_unit = {result.learner for result in results if result.unit == unit}
    flags = {who.key: entry.late for who in in_unit for entry in rows[who] if entry.late is not None}
    Marks.load(folder).save_lateness(folder, unit, flags)
    scores = write_reports(folder)
    exported = _fill(book, rows, scores, unit, Exported(policy_notes(folder, scores)))
    try:
        write_atomically(out, book.sheet.to_bytes())
    except OSError as error:
        raise LabkitError(f"Cannot write {out}: {error.strerror}. Close it, or give another --out.") from None
    return exported


def _choose_unit(graded: set[int], asked: int | None, folder: Path) -> int:
    if not graded:
        raise LabkitError(f"{folder} holds no graded notebook.")
    if asked in graded or (asked is None and len(graded) == 1):
        return asked or graded.pop()
    raise LabkitError(f"Say with --unit which unit to export. {folder} holds: {', '.join(map(str, sorted(graded)))}.")


def _match(learners: Iterable[Learner], book: Gradebook) -> dict[Learner, list[Entry]]:
    """By the LMS's id where the download gave one. Otherwise by login or name, and only if that leaves no doubt."""
    by_id, by_group, by_login, by_name = (defaultdict[str, list[Entry]](list) for _ in range(4))
    for entry in book.entries:
        by_id[entry.id].append(entry)
        by_group[entry.group.replace("_", " ")].append(entry)
        logins = {login.casefold() for whole in (entry.id, *entry.logins) for login in (whole, whole.partition("@")[0])}
        for login in logins - {""}:
            by_login[login].append(entry)
        for spelling in spellings(entry.name):
            by_name[spelling].append(entry)

    def rows_of(learner: Learner) -> list[Entry]:
        if learner.lms == book.lms:
            return by_group[learner.name] or by_id[learner.lms_id]  # a team's files bear the group's id
        name = learner.name.rpartition("/")[2]
        found = by_login[name.casefold()] or list({entry for each in spellings(name) for entry in by_name[each]})
        return found if len({entry.id for entry in found}) == 1 else []

    rows = {learner: rows_of(learner) for learner in learners}
    claims = defaultdict(set)
    for learner, entries in rows.items():
        for entry in entries:
            claims[entry].add(learner.key)
    return {learner: [entry for entry in entries if len(claims[entry]) == 1] for learner, entries in rows.items()}


def _fill(
    book: Gradebook, rows: dict[Learner, list[Entry]], scores: list[Score], unit: int, exported: Exported
) -> Exported:
    lists, point = exported.lists, book.sheet.decimal_point(book.entries[0].possible)
    files = defaultdict(list)
    for each in scores:
        files[each.result.learner.key].append(each)
    for learner, entries in rows.items():
        who, theirs = learner_label(learner), files[learner.key]
        counted = next((each for each in theirs if each.counts and each.result.unit == unit), None)
        if not entries:
            lists[UNMATCHED].append(f"{who}: {theirs[0].result.file}")
        elif counted is None:
            lists[UNGRADED].append(f"{who}: {', '.join(dict.fromkeys(map(_kind, theirs)))}")
        else:
            if waiting := _waiting_for(counted, theirs):
                lists[PENDING].append(f"{who}: {waiting}")
            for entry in entries:
                _enter(book, entry, counted, point, exported)
    matched = {entry for entries in rows.values() for entry in entries}
    lists[MISSING] += [_label(entry) for entry in book.entries if entry not in matched]
    return exported


def _enter(book: Gradebook, entry: Entry, score: Score, point: str, exported: Exported) -> None:
    before = entry.row[book.column]
    if re.fullmatch(r"(?i)ex(cused)?", before):
        exported.lists[EXCUSED].append(_label(entry))
        return
    if not score.max_points:
        raise LabkitError(f"course.toml makes unit {score.result.unit} worth no points, so there is no grade to scale.")
    grade = f"{(score.points or 0) / score.max_points * (number(entry.possible) or 0):.2f}".replace(".", point)
    if before and number(before) != number(grade):
        exported.lists[REPLACED].append(f"{_label(entry)}: {before} -> {grade}")
    book.sheet.write(entry.row, book.column, grade)
    exported.filled += 1


def _waiting_for(counted: Score, theirs: list[Score]) -> str:
    faults = (f"{each.result.file} ({each.status})" for each in theirs if each.status == Outcome.GRADER_ERROR)
    return ", ".join([*(f"step {step}" for step in counted.awaits_review), *faults])


def _kind(score: Score) -> str:
    return f"unit {score.result.unit}" if score.result.outcome == Outcome.GRADED else score.status


def _label(entry: Entry) -> str:
    return f"{entry.name} ({entry.id})"
