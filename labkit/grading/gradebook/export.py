"""Fill in the instructor's own gradebook, and say who needs a look."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from labkit.course.policy import spellings
from labkit.disk import write_atomically
from labkit.errors import LabkitError
from labkit.grading.gradebook import storage, worksheets
from labkit.grading.gradebook.columns import check_title, choose
from labkit.grading.gradebook.directory import Directory
from labkit.grading.gradebook.people import Person
from labkit.grading.gradebook.records import Member, Outcome, Result
from labkit.grading.gradebook.reports import policy_notes, write_reports
from labkit.grading.gradebook.results import is_own, load_policy, load_results, recorded_course
from labkit.grading.gradebook.scores import Score, learner_label
from labkit.grading.gradebook.totals import Total
from labkit.lms.records import Assignment, Gradebook, GradebookRow
from labkit.lms.sheet import Row, number

UNMATCHED = "Handed in, but could not be matched to a row"
PENDING = "Still await review, and have their points so far"
KEPT = "Still await review, and keep the grade that they had unless you give --replace"
UNGRADED = "Handed in nothing that counts for this unit, and were left as they were"
MISSING = "Handed in nothing, and were left as they were"
EXCUSED = "Excused, and were left as they were"
REPLACED = "Had another grade, which was replaced"
OUTDATED = "Handed in again after your download, and have the grade of what it held. Download and grade again"
STRAY = "Have the grade of a notebook that they handed in to another unit's assignment. Check that it was on time"
UNORDERED = "Have files of one date, of which the better was taken for the late one. If it was not, give an extension"
GROUP = "Handed in to Canvas under another name. If it is a group's, the others got no grade: put teams in roster.csv"
TITLES = (UNMATCHED, GROUP, OUTDATED, STRAY, UNORDERED, PENDING, KEPT, UNGRADED, MISSING, EXCUSED, REPLACED)


@dataclass
class Exported:
    """The grades that were filled in, and under each of `TITLES` those who need a look."""

    notes: list[str]
    grades: dict[tuple[Row, int], str] = field(default_factory=dict)  # by row and column
    lists: dict[str, list[str]] = field(default_factory=lambda: {title: [] for title in TITLES})


def export(
    folder: Path,
    book: Gradebook,
    out: Path,
    *,
    units: Collection[int] = (),
    columns: Sequence[str] = (),
    replace: bool = False,
    any_title: bool = False,
) -> Exported:
    """Write the file to upload. `columns.choose` says how `units` and `columns` are read.

    `replace` lets points that still await review replace a grade in the gradebook, and `any_title` accepts an
    assignment whose title names another unit.
    """
    _check_destination(out, folder, book)
    results = load_results(folder)
    _check_finished(results, folder)
    chosen = choose(book, results, units=units, columns=columns)
    for unit, assignment in chosen.items():
        _check_up_to_date(results, unit, folder)
        if book.lms not in ("", "moodle"):
            book.sheet.points(assignment.possible, f"the maximum of {assignment.heading}")
        if not any_title:
            check_title(assignment, unit)
    if book.lms == "moodle":
        _read_worksheet(folder, book, [each for each in results if each.unit and _came_for(each, chosen)])
    scores = write_reports(folder)
    files = defaultdict(list)
    for each in scores:
        # Moodle's worksheet has a team's rows itself.
        is_known_there = book.lms == each.result.learner.lms == "moodle"
        for person in [each.person] if is_known_there else each.term.people.credited(each.result):
            files[person].append(each)
    rows, possible = _rows(files, book, chosen)
    if not any(rows.values()):
        raise LabkitError(
            f"No row of {book.sheet.path} belongs to a learner in {folder}. "
            "Is it this class's file for this assignment, and does it have their names or logins?"
        )
    notes = policy_notes(folder, [each for each in scores if each.result.unit in chosen])
    exported = Exported([*_column_notes(book, chosen, results, asked=bool(units)), *notes])
    filling = _Filling(exported, book, chosen, replace=replace)
    for person, theirs in files.items():
        filling.fill(Total(person, person.name, theirs), rows[person], possible[person])
    claimed = {entry for entries in possible.values() for entry in entries}
    exported.lists[MISSING] += [_label(entry) for entry in book.entries if entry not in claimed]
    if exported.lists[UNMATCHED]:
        exported.notes.append("For those who match no row, say who they are in roster.csv, or copy from totals.csv.")
    with storage.writing(out, remedy="Close it, or give another --out."):
        write_atomically(out, book.filled_in(chosen.values(), exported.grades))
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


def _read_worksheet(folder: Path, book: Gradebook, results: list[Result]) -> None:
    """Keeps what Moodle says only in its worksheet: when each learner handed in, and their logins."""
    if book.lateness_unread and load_policy(folder).has_penalty:
        raise LabkitError(
            f"course.toml sets a late penalty, but {book.sheet.path} does not say who was late. "
            "Download the worksheet, with its Status column, while Moodle is in English or German."
        )
    lines = []
    for result in results:
        entries = _by_id(book, [result])
        if entries and (timing := entries[0].timing):
            people = tuple(sorted(Member(each.name, tuple(filter(None, each.logins))) for each in entries))
            is_a_team = len(entries) > 1 or entries[0].id != result.learner.lms_id
            logins, members = ((), people) if is_a_team else (people[0].logins, ())
            lines.append(worksheets.Line(result.learner.key, result.unit or 0, timing, logins, members))
    if lines:
        worksheets.save(folder, lines)


def _column_notes(book: Gradebook, chosen: dict[int, Assignment], results: list[Result], *, asked: bool) -> list[str]:
    notes = [f"Unit {unit} is in {assignment.heading!r}." for unit, assignment in chosen.items()]
    if not asked and book.lms != "moodle":
        left_out = sorted({result.unit for result in results if result.unit} - chosen.keys())
        notes += [
            f"Unit {unit} has no column of its name, and is left out. Give --column {unit}=NAME." for unit in left_out
        ]
    if len(chosen) > 1 and book.lms:
        notes.append("A cell that got no grade is as you exported it, so upload the file before you change any grade.")
    return notes


def _came_for(result: Result, units: Collection[int]) -> bool:
    """Whether a file is of one of these units, or may have been handed in to the assignment of one."""
    return result.unit in units or result.handed_in_for in (*units, None)


def _by_id(book: Gradebook, results: Iterable[Result]) -> list[GradebookRow] | None:
    """The rows that the LMS's own ids tie these files to, or None if the files have no such ids."""
    learners = dict.fromkeys(each.learner for each in results if each.learner.lms == book.lms)
    if not learners or not book.entries_of:
        return None
    # One who was renamed between two downloads comes twice.
    return list(dict.fromkeys(entry for each in learners for entry in book.entries_of(each.name, each.lms_id)))


def _rows(
    files: dict[Person, list[Score]], book: Gradebook, units: Collection[int]
) -> tuple[dict[Person, list[GradebookRow]], dict[Person, list[GradebookRow]]]:
    """Each person's rows, and all that may be theirs. A row that fits two goes only to one whose id it bears."""
    directory = Directory(book.entries)
    by_id = {}
    by_name = {}
    possible: dict[Person, list[GradebookRow]] = defaultdict(list)
    for person, theirs in files.items():
        # Moodle's ids hold for one assignment.
        sent = [each for each in theirs if book.lms != "moodle" or _came_for(each.result, units)]
        if (entries := _by_id(book, (each.result for each in sent if each.person is person))) is not None:
            by_id[person] = possible[person] = entries
        elif sent:
            # A table's id column may hold those of an LMS.
            numbers = [] if book.lms else [each.lms_id for each in person.learners if each.lms != "moodle"]
            found = directory.find([*person.logins, *numbers], person.names)
            possible[person] = sorted(found, key=_label)
            by_name[person] = list(found) if len({entry.id for entry in found}) == 1 else []
    id_claims = Counter(entry for entries in by_id.values() for entry in entries)
    claims = id_claims + Counter(entry for entries in by_name.values() for entry in entries)
    rows: dict[Person, list[GradebookRow]] = defaultdict(list)
    for fitting, rivals in ((by_id, id_claims), (by_name, claims)):
        rows |= {person: [entry for entry in entries if rivals[entry] == 1] for person, entries in fitting.items()}
    return rows, possible


class _Filling:
    def __init__(self, exported: Exported, book: Gradebook, chosen: dict[int, Assignment], *, replace: bool) -> None:
        self._lists = exported.lists
        self._grades = exported.grades
        self._book = book
        self._chosen = chosen
        self._replace = replace
        self._point = book.sheet.decimal_point(book.entries[0].possible or next(iter(chosen.values())).possible)

    def fill(self, total: Total, entries: list[GradebookRow], possible: list[GradebookRow]) -> None:
        """Enters one person's grades in their rows, or with none, says which rows may be theirs."""
        theirs = total.files
        if not entries:
            maybe = f" (perhaps {' or '.join(map(_label, possible))})" if possible else ""
            if first := next((each for each in theirs if _came_for(each.result, self._chosen)), None):
                who = learner_label(first.result.learner) if first.person is total.person else total.label
                self._lists[UNMATCHED].append(f"{who}: {first.result.file}{maybe}")
            return
        for unit, assignment in self._chosen.items():
            where = f", unit {unit}" if len(self._chosen) > 1 else ""
            counted = total.by_unit.get(unit)
            if counted is None:
                here = [each for each in theirs if each.result.handed_in_for in (unit, None)]
                kinds = ", ".join(dict.fromkeys(map(_kind, here))) or "only files for other units"
                self._lists[UNGRADED] += [f"{_label(entry)}{where}: {kinds}" for entry in entries]
                continue
            for entry in entries:
                who = f"{_label(entry)}{where}"
                grade = self._grade(counted, entry, assignment).replace(".", self._point)
                self._enter(who, entry.row, assignment.column, grade, waiting=_waiting_for(counted, theirs))
                hand_in = counted.result.hand_in
                doubts = {OUTDATED: hand_in.outdated, STRAY: counted.is_stray, UNORDERED: hand_in.order_assumed}
                for title in filter(doubts.get, doubts):
                    self._lists[title].append(who)
                self._lists[GROUP] += [f"{who}: {name}" for name in _other_names(total, unit, entry)]

    def _grade(self, score: Score, entry: GradebookRow, assignment: Assignment) -> str:
        if not self._book.lms:
            return f"{score.points:.2f}"
        if score.share is None:
            unit = score.result.unit
            raise LabkitError(f"course.toml makes unit {unit} worth no points, so there is no grade to scale.")
        return f"{score.share * (number(entry.possible or assignment.possible) or 0):.2f}"

    def _enter(self, who: str, row: Row, column: int, grade: str, *, waiting: str) -> None:
        before = row[column]
        differs = before.casefold() not in ("", *self._book.no_grade) and number(before) != number(grade)
        if re.fullmatch(r"(?i)ex(cused|empt)?", before):
            self._lists[EXCUSED].append(who)
        elif differs and waiting and not self._replace:
            self._lists[KEPT].append(f"{who}: has {before}, and {grade} so far without {waiting}")
        else:
            self._grades[row, column] = grade
            if waiting:
                self._lists[PENDING].append(f"{who}: {waiting}")
            if differs:
                self._lists[REPLACED].append(f"{who}: {before} -> {grade}")


def _other_names(total: Total, unit: int, entry: GradebookRow) -> list[str]:
    """The names on a person's own files from Canvas that are not their row's. Canvas puts a group's name there."""
    name = total.person.name if entry.name == entry.id else entry.name
    own = (each.result for each in total.files if each.person is total.person and each.result.unit == unit)
    from_canvas = {each.learner.name for each in own if each.learner.lms == "canvas"}
    return sorted(each for each in from_canvas if spellings(each).isdisjoint(spellings(name)))


def _waiting_for(counted: Score, theirs: list[Score]) -> str:
    ungraded = (f"{each.result.file} ({each.status})" for each in theirs if each.result.awaits_grading)
    return ", ".join([*(f"step {step}" for step in counted.awaits_review), *ungraded])


def _kind(score: Score) -> str:
    return f"unit {score.result.unit}" if score.result.outcome == Outcome.GRADED else score.status


def _label(entry: GradebookRow) -> str:
    return f"{entry.name} ({entry.id})" if entry.name not in ("", entry.id) else entry.id
