"""Fill in the instructor's own gradebook, and say who needs a look."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from labkit.course.policy import spellings
from labkit.disk import write_atomically
from labkit.errors import LabkitError
from labkit.grading.gradebook.marks import Marks
from labkit.grading.gradebook.records import Learner, Outcome, Result
from labkit.grading.gradebook.reports import policy_notes, write_reports
from labkit.grading.gradebook.results import is_own, load_policy, load_results, recorded_course
from labkit.grading.gradebook.scores import Score, learner_label
from labkit.lms.records import Gradebook, GradebookRow
from labkit.lms.sheet import number

UNMATCHED = "Handed in, but could not be matched to a row"
PENDING = "Still await review, and have their points so far"
KEPT = "Still await review, and keep the grade that they had unless you give --replace"
UNGRADED = "Handed in nothing that counts for this unit, and were left as they were"
MISSING = "Handed in nothing, and were left as they were"
EXCUSED = "Excused, and were left as they were"
REPLACED = "Had another grade, which was replaced"
TITLES = (UNMATCHED, PENDING, KEPT, UNGRADED, MISSING, EXCUSED, REPLACED)


@dataclass
class Exported:
    """The grades that were filled in, and under each of `TITLES` those who need a look."""

    notes: list[str]
    grades: dict[GradebookRow, str] = field(default_factory=dict)
    lists: dict[str, list[str]] = field(default_factory=lambda: {title: [] for title in TITLES})


def export(
    folder: Path,
    book: Gradebook,
    out: Path,
    unit: int | None = None,
    *,
    replace: bool = False,
    any_title: bool = False,
) -> Exported:
    """Write the file to upload.

    `replace` lets points that still await review replace a grade in the gradebook, and `any_title` accepts an
    assignment whose title names another unit.
    """
    _check_destination(out, folder, book)
    results = load_results(folder)
    _check_finished(results, folder)
    unit = _choose_unit({result.unit for result in results if result.unit}, unit, folder)
    _check_up_to_date(results, unit, folder)
    if not any_title:
        _check_title(book, unit)
    if book.lateness_unread and load_policy(folder).penalty_percent:
        raise LabkitError(
            f"course.toml sets a late penalty, but {book.sheet.path} does not say who was late. "
            "Download the worksheet, with its Status column, while Moodle is in English or German."
        )
    learners = list(dict.fromkeys(result.learner for result in results))
    fitting = _fitting(learners, book)
    rows = _beyond_doubt(fitting, by_id={learner.key for learner in learners if learner.lms == book.lms})
    if not any(rows.values()):
        raise LabkitError(
            f"No row of {book.sheet.path} belongs to a learner in {folder}. Is it this assignment's file?"
        )
    in_unit = {result.learner for result in results if result.unit == unit}
    flags = {who.key: entry.late for who in in_unit for entry in rows[who.key] if entry.late is not None}
    Marks.load(folder).save_lateness(folder, unit, flags)
    scores = write_reports(folder)
    exported = Exported(policy_notes(folder, scores))
    _fill(exported, book, rows, scores, unit=unit, replace=replace)
    claimed = {entry for entries in fitting.values() for entry in entries}
    exported.lists[MISSING] += [_label(entry) for entry in book.entries if entry not in claimed]
    try:
        write_atomically(out, book.filled_in(exported.grades))
    except OSError as error:
        raise LabkitError(f"Cannot write {out}: {error.strerror}. Close it, or give another --out.") from None
    return exported


def _check_destination(out: Path, folder: Path, book: Gradebook) -> None:
    if out.is_dir():
        raise LabkitError(f"--out names the folder {out}. Give a file's name, such as {out / 'filled.csv'}.")
    if is_own(folder, out):
        raise LabkitError(f"{out} is labkit's own, as a part of the grading folder. Give --out another name.")
    if out.exists() and out.samefile(book.sheet.path):
        raise LabkitError(f"--out would replace {out}, your record of the grades as they were. Give another name.")


def _check_finished(results: list[Result], folder: Path) -> None:
    """Raise if grading has yet to reach a file, which may be its learner's best."""
    if waiting := [result for result in results if result.outcome == Outcome.WAITING]:
        raise LabkitError(
            f"Grading has not finished: it has yet to reach {len(waiting):,} of the files, such as {waiting[0].file}. "
            f"Wait for it, or if it was stopped, run `labkit grade --out {folder}`. Then export again."
        )


def _check_up_to_date(results: list[Result], unit: int, folder: Path) -> None:
    """Raise if a private unit was mended, and any of the class is still graded by what it was before."""
    digests = {result.unit_digest for result in results if result.unit == unit and result.unit_digest}
    recorded = recorded_course(folder)
    if digests and recorded and (course := recorded.find()) and unit in course.numbers:
        digests.add(course.unit_digest(unit))
    if len(digests) > 1:
        raise LabkitError(
            f"Unit {unit}, or labkit, has changed since these notebooks were graded. "
            f"Run `labkit grade --out {folder}`, which keeps every mark. Then export again."
        )


def _choose_unit(graded: set[int], asked: int | None, folder: Path) -> int:
    if not graded:
        raise LabkitError(f"{folder} holds no graded notebook.")
    if asked in graded or (asked is None and len(graded) == 1):
        return asked or graded.pop()
    raise LabkitError(f"Say with --unit which unit to export. {folder} holds: {', '.join(map(str, sorted(graded)))}.")


def _check_title(book: Gradebook, unit: int) -> None:
    named = [int(digits) for digits in re.findall(r"(?i)(?<![a-z])unit[\W_]*(\d{1,3})(?!\d|\))", book.assignment)]
    if named and unit not in named:
        raise LabkitError(
            f"These are the grades of unit {unit}, but the assignment is {book.assignment!r}. "
            "If they do belong there, add --any-title."
        )


def _fitting(learners: Iterable[Learner], book: Gradebook) -> dict[str, list[GradebookRow]]:
    """The rows of each learner's key: by what the LMS's download said, or else by a login or a name."""
    by_login = defaultdict(list)
    by_name = defaultdict(list)
    for entry in book.entries:
        logins = {login.casefold() for whole in (entry.id, *entry.logins) for login in (whole, whole.partition("@")[0])}
        for login in logins - {""}:
            by_login[login].append(entry)
        for spelling in spellings(entry.name):
            by_name[spelling].append(entry)

    def rows_of(learner: Learner) -> list[GradebookRow]:
        if learner.lms == book.lms:
            return book.entries_of(learner.name, learner.lms_id)
        name = learner.name.rpartition("/")[2]
        found = by_login[name.casefold()] or list({entry for each in spellings(name) for entry in by_name[each]})
        return found if len({entry.id for entry in found}) == 1 else []

    rows: dict[str, list[GradebookRow]] = defaultdict(list)
    for learner in learners:  # one who was renamed between two downloads comes twice
        rows[learner.key] += [entry for entry in rows_of(learner) if entry not in rows[learner.key]]
    return rows


def _beyond_doubt(fitting: dict[str, list[GradebookRow]], by_id: set[str]) -> dict[str, list[GradebookRow]]:
    """Leaves out each row that fits two learners, except for the one whom the LMS's own id ties to it."""
    claims = Counter(entry for entries in fitting.values() for entry in entries)
    id_claims = Counter(entry for key in by_id for entry in fitting[key])
    return {
        key: [entry for entry in entries if (id_claims if key in by_id else claims)[entry] == 1]
        for key, entries in fitting.items()
    }


def _fill(
    exported: Exported,
    book: Gradebook,
    rows: dict[str, list[GradebookRow]],
    scores: list[Score],
    *,
    unit: int,
    replace: bool,
) -> None:
    lists = exported.lists
    point = book.sheet.decimal_point(book.entries[0].possible)
    files = defaultdict(list)
    for each in scores:
        files[each.result.learner.key].append(each)
    for key, entries in rows.items():
        theirs = files[key]
        who = learner_label(theirs[0].result.learner)
        counted = next((each for each in theirs if each.counts and each.result.unit == unit), None)
        if not entries:
            lists[UNMATCHED].append(f"{who}: {theirs[0].result.file}")
        elif counted is None:
            lists[UNGRADED].append(f"{who}: {', '.join(dict.fromkeys(map(_kind, theirs)))}")
        else:
            waiting = _waiting_for(counted, theirs)
            for entry in entries:
                grade = _scaled(counted, entry).replace(".", point)
                _enter(exported, entry, grade, before=entry.row[book.column], waiting=waiting, replace=replace)


def _enter(exported: Exported, entry: GradebookRow, grade: str, *, before: str, waiting: str, replace: bool) -> None:
    lists = exported.lists
    differs = bool(before) and number(before) != number(grade)
    if re.fullmatch(r"(?i)ex(cused)?", before):
        lists[EXCUSED].append(_label(entry))
    elif differs and waiting and not replace:
        lists[KEPT].append(f"{_label(entry)}: has {before}, and {grade} so far without {waiting}")
    else:
        exported.grades[entry] = grade
        if waiting:
            lists[PENDING].append(f"{_label(entry)}: {waiting}")
        if differs:
            lists[REPLACED].append(f"{_label(entry)}: {before} -> {grade}")


def _scaled(score: Score, entry: GradebookRow) -> str:
    if score.share is None:
        raise LabkitError(f"course.toml makes unit {score.result.unit} worth no points, so there is no grade to scale.")
    return f"{score.share * (number(entry.possible) or 0):.2f}"


def _waiting_for(counted: Score, theirs: list[Score]) -> str:
    ungraded = (f"{each.result.file} ({each.status})" for each in theirs if each.result.awaits_grading)
    return ", ".join([*(f"step {step}" for step in counted.awaits_review), *ungraded])


def _kind(score: Score) -> str:
    return f"unit {score.result.unit}" if score.result.outcome == Outcome.GRADED else score.status


def _label(entry: GradebookRow) -> str:
    return f"{entry.name} ({entry.id})"
