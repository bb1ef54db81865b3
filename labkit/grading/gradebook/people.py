"""Who is who in a term. A learner is whoever a download names; a person may be several of them.

Marks stay with a learner's key, so that a roster can come or change at any time and lose nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from labkit.course.policy import spellings
from labkit.errors import LabkitError
from labkit.grading.gradebook import paths
from labkit.grading.gradebook.directory import Directory
from labkit.grading.gradebook.records import Learner, Member, Result
from labkit.lms import table
from labkit.lms.records import GradebookRow
from labkit.lms.sheet import Row

ROSTER = "roster.csv"
BY_USERNAME = ("blackboard", "github")  # the other systems' ids are numbers of their own

# All that one learner or team handed in. Moodle's ids hold for one assignment, so there it has a unit.
_Sender = tuple[str, int | None]


@dataclass(frozen=True, eq=False)
class Person:
    name: str
    id: str  # which tells namesakes apart
    learners: tuple[Learner, ...]  # none if they handed in nothing
    names: frozenset[str]  # every name that they are known by
    logins: frozenset[str]
    listed: bool  # in the roster


def load_roster(out: Path) -> list[GradebookRow]:
    """The learners in a grading folder's roster, or none if it has no roster."""
    return table.roster(out / ROSTER) if (out / ROSTER).exists() else []


class People:
    """Everybody in a roster, and everybody else who handed in."""

    def __init__(self, results: Iterable[Result], roster: Sequence[GradebookRow] = ()) -> None:
        results = list(results)
        directory = Directory(roster)
        self._canvas_groups = _canvas_groups(results, directory)
        sent: dict[_Sender, list[Result]] = defaultdict(list)
        for result in results:
            sent[self._sender(result)].append(result)
        by_path = paths.names_by_key(results)
        alone = {sender: theirs for sender, theirs in sent.items() if theirs[0].learner not in self._canvas_groups}
        listed = _in_roster(alone, directory, by_path) if roster else {}
        across_units = _moodle_namesakes({sender: sent[sender] for sender in sent.keys() - listed.keys()})
        groups: dict[Hashable, list[_Sender]] = {row: [] for row in roster}
        for sender in sent:
            key = sender[0]
            group = listed.get(sender) or across_units.get(sender) or (by_path[key][0] if key in by_path else key)
            groups.setdefault(group, []).append(sender)
        self._of: dict[_Sender, Person] = {}
        self.everybody: list[Person] = []
        of_row = {}
        for group, senders in groups.items():
            row = group if isinstance(group, GradebookRow) else None
            known_as = [by_path[key][1] for key, _ in senders if key in by_path]
            person = _person([each for sender in senders for each in sent[sender]], row, known_as)
            if self._canvas_groups.intersection(person.learners):
                person = replace(person, id="")  # which is a member's
            self._of |= dict.fromkeys(senders, person)
            self.everybody.append(person)
            if row:
                of_row[row] = person
        self._members = self._teams(sent, of_row)
        self.everybody.sort(key=lambda person: (person.name.casefold(), person.name, person.id))
        self.has_roster = bool(roster)
        self._called = Counter(person.name for person in self.everybody)

    def of(self, result: Result) -> Person:
        return self._of[self._sender(result)]

    def credited(self, result: Result) -> list[Person]:
        """Whose totals a file is in: a team's members if they are known, or else whoever handed it in."""
        beside = result.learner.key, result.handed_in_for  # a team's report goes with its notebook
        return self._members.get(self._sender(result)) or self._members.get(beside) or [self.of(result)]

    def label(self, person: Person) -> str:
        """A person's name, with an id if another has the same."""
        return f"{person.name} ({person.id})" if self._called[person.name] > 1 and person.id else person.name

    def named(self, text: str) -> Person | None:
        """The person whom an instructor means by a name or an id. Raises `LabkitError` if it fits several."""
        found = set().union(*(self._by_spelling.get(spelling, ()) for spelling in spellings(text)))
        found = {person for person in found if self.label(person) == text} or found
        if len(found) > 1:
            choices = " or ".join(sorted(person.id or person.name for person in found))
            raise LabkitError(f"{text!r} names several learners. Write {choices}.")
        return next(iter(found), None)

    def _sender(self, result: Result) -> _Sender:
        learner = result.learner
        if learner in self._canvas_groups:
            return f"canvas group:{learner.name}", None
        return learner.key, result.unit if learner.lms == "moodle" else None

    def _teams(
        self, sent: dict[_Sender, list[Result]], of_row: dict[GradebookRow, Person]
    ) -> dict[_Sender, list[Person]]:
        """The members of each team, by its worksheet or else the roster. It adds those who are known no other way."""
        known = Directory(of_row)
        people = dict(of_row)

        def add(person: Person) -> None:
            row = GradebookRow(Row([]), person.id, person.name, logins=tuple(person.logins))
            known.add(row)
            people[row] = person

        def one(member: Member, taken: set[Person]) -> Person:
            rows = known.with_login(member.logins) or {
                row
                for row in known.with_name([member.name])
                if people[row] not in taken and not _has_other_email(people[row], member)
            }
            if len(rows) == 1:
                return people[rows.pop()]
            names, logins = frozenset([member.name]), frozenset(member.logins)
            self.everybody.append(Person(member.name, min(logins, default=""), (), names, logins, listed=False))
            add(self.everybody[-1])
            return self.everybody[-1]

        for person in self.everybody:
            if not person.listed:
                add(person)
        teams: dict[_Sender, list[Person]] = defaultdict(list)
        in_a_team: dict[int | None, set[Person]] = defaultdict(set)  # by unit, so that namesakes stay two
        for sender, theirs in sent.items():
            taken = in_a_team[theirs[0].unit]
            for member in theirs[0].hand_in.members:
                teams[sender].append(one(member, taken))
                taken.update(teams[sender])
            if sender not in teams and not self._of[sender].listed:
                teams[sender] = [of_row[row] for row in known.in_team(self._of[sender].names)]
        return teams

    @cached_property
    def _by_spelling(self) -> dict[str, set[Person]]:
        found = defaultdict(set)
        for person in self.everybody:
            learners = (learner for learner in person.learners if learner not in self._canvas_groups)
            own = (text for learner in learners for text in (learner.name, learner.lms_id))
            for text in {self.label(person), person.id, *person.names, *person.logins, *own}:
                for spelling in spellings(text):
                    found[spelling].add(person)
        return found


def _canvas_groups(results: list[Result], roster: Directory) -> set[Learner]:
    """The learners who are the roster's teams. Canvas gives a group's file its name, but the id of one member."""
    from_canvas = {each.learner for each in results if each.learner.lms == "canvas"}
    return {each for each in from_canvas if roster.in_team([each.name]) and not roster.with_name([each.name])}


def _has_other_email(person: Person, member: Member) -> bool:
    return all(any("@" in login for login in each.logins) for each in (person, member))


def _names(learner: Learner) -> list[str]:
    """A learner's name without the path before it, and in two if Brightspace put a username first."""
    return learner.name.split(" - ") if learner.lms == "brightspace" else [learner.name.rpartition("/")[2]]


def _logins(result: Result) -> list[str]:
    learner = result.learner
    if learner.lms in BY_USERNAME:
        return [learner.lms_id]
    return [*result.hand_in.logins, *(_names(learner) if learner.lms in ("", "brightspace") else ())]


def _person(results: list[Result], row: GradebookRow | None, known_as: list[str]) -> Person:
    learners = tuple(dict.fromkeys(each.learner for each in results))
    names = {*known_as} or {name for learner in learners for name in _names(learner)}
    if row:
        # A name in a path or an account on GitHub may be somebody else's login by chance, and the roster knows better.
        logins = {row.id, *row.logins, *(login for each in results for login in each.hand_in.logins)} - {""}
        return Person(row.name, row.id, learners, frozenset({row.name, *row.also, *names}), frozenset(logins), True)
    logins = {*known_as} or {login for each in results for login in _logins(each)}
    first = min(learners, key=lambda learner: (learner.name, learner.lms_id))
    own_id = min((login for each in results for login in each.hand_in.logins), default=first.lms_id or first.name)
    name = min(known_as, default=first.name)
    return Person(name, own_id if own_id != name else "", learners, frozenset(names), frozenset(logins), False)


def _in_roster(
    sent: dict[_Sender, list[Result]], directory: Directory, by_path: dict[str, tuple[str, str]]
) -> dict[_Sender, GradebookRow]:
    """The row of each sender who has one beyond doubt."""
    claims = defaultdict(list)
    found_by_id: Counter[str] = Counter()  # how many more of an LMS's users were than were not
    for sender, theirs in sent.items():
        learner = theirs[0].learner
        if learner.lms:
            rows, by_id = _rows_of_an_upload(theirs, directory)
        else:
            known_as = by_path[learner.key][1:] if learner.key in by_path else ()
            fitting = (directory.find([name], [name]) for name in (*_path_names(theirs[0]), *known_as))
            rows, by_id = next(filter(None, fitting), set()), True
        if len(rows) == 1:
            claims[rows.pop(), learner.lms, _assignment(theirs)].append((sender, by_id))
            if _has_a_public_id(theirs[0]):
                found_by_id[learner.lms] += 1 if by_id else -1
    listed = {}
    for (row, lms, assignment), senders in claims.items():
        # An LMS knows that two of its users are two people, so a name that they share is not enough for either.
        users = {sent[sender][0].learner.lms_id for sender, _ in senders}
        is_alone = len(users) == 1 or (lms == "moodle" and assignment is None)
        for sender, by_id in senders:
            # Where the roster holds this system's ids, a row with another id is a namesake's.
            has_other_id = row.id and found_by_id[lms] > 0 and _has_a_public_id(sent[sender][0])
            if by_id or (is_alone and not has_other_id):
                listed[sender] = row
    return listed


def _assignment(theirs: list[Result]) -> int | None:
    """For one of Moodle's senders, the unit of the assignment that their id holds for."""
    if theirs[0].learner.lms != "moodle":
        return None
    return min(theirs, key=lambda each: bool(each.hand_in.among)).handed_in_for


def _has_a_public_id(result: Result) -> bool:
    """Whether the file comes with an id that gradebooks, and so rosters, hold too."""
    return result.learner.lms in (*BY_USERNAME, "canvas") or bool(result.hand_in.logins)


def _rows_of_an_upload(theirs: list[Result], directory: Directory) -> tuple[set[GradebookRow], bool]:
    """The rows that fit, and whether more than a name says so."""
    number = theirs[0].learner.lms_id
    logins = [login for each in theirs for login in _logins(each)]
    names = [name for each in theirs for name in _names(each.learner)]
    with_number = directory.with_login([number])
    # An LMS's own number may equal somebody's student id, so by itself it counts only where the instructor gave it.
    told = {row for row in with_number if number in row.also} or with_number & directory.with_name(names)
    if told := told or directory.with_login(logins):
        return told, True
    return directory.with_name(names), False


def _path_names(result: Result) -> list[str]:
    """The names in a notebook's path that may be its learner's. A folder's goes first, as it does without a roster."""
    file = PurePosixPath(result.file)
    folders = [name.removesuffix(".zip") for name in reversed(file.parts[:-1])]
    return [*result.hand_in.folder[-1:], *folders, *_names(result.learner), file.stem]


def _moodle_namesakes(sent: dict[_Sender, list[Result]]) -> dict[_Sender, Hashable]:
    """What Moodle's learners have in common across assignments: a name, or if two people have it, their logins."""
    by_name: dict[str, dict[_Sender, tuple[str, ...]]] = defaultdict(dict)
    for sender, theirs in sent.items():
        if theirs[0].learner.lms == "moodle":
            by_name[min(each.learner.name for each in theirs)][sender] = theirs[0].hand_in.logins
    groups: dict[_Sender, Hashable] = {}
    for name, senders in by_name.items():
        ids = {(unit, sender[0]) for sender in senders if (unit := _assignment(sent[sender]))}
        is_one = len(ids) == len(dict(ids)) and len(set(filter(None, senders.values()))) <= 1
        groups |= {sender: (name,) if is_one else logins and (name, *logins) for sender, logins in senders.items()}
    return groups
