"""An invented term, as each LMS would deliver it, and a grader that reads a notebook's points from its first cell."""

import csv
import functools
import io
import json
import random
import zipfile
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from dulwich.index import commit_tree
from dulwich.object_store import iter_tree_contents
from dulwich.objects import Blob, Commit
from dulwich.repo import Repo

from labkit.checks.verdict import failed, passed
from labkit.grading import batch
from labkit.grading.gradebook.records import StepResult
from labkit.grading.gradebook.reports import write_reports
from labkit.grading.intake import submissions as intake
from labkit.grading.run.tasks import Graded
from labkit.grading.sandbox.limits import Limits
from tests.grading.handing_in import as_bytes, notebook, rows, write
from tests.review.classes import COURSE

STEPS = 4  # of one point each
DUE = {unit: datetime(2027, 2, 7 * unit, 23, 59, tzinfo=UTC) for unit in (1, 2, 3)}
FIRST = ["Ann", "Bo", "José", "Mary-Jo", "Zoë", "Åse"]
LAST = ["Doe", "O'Neil", "Núñez", "van Damme", "Li"]


@functools.cache
def work(unit, points, note=""):
    """A notebook that earns these points, both from `stand_in` and by the course that `tiny_course` writes."""
    build = f"for n in range(points):\n    lab.deploy(lab.read('raw/rows'), to=f'copy_{{n}}')  # {note}"
    cells = f"unit, points = {unit}, {points}", f"import labkit\nlab = labkit.open_unit({unit})", build
    document = notebook(*cells, unit=unit)
    for number, cell in enumerate(document.cells):
        cell.id = f"cell-{number}"
    return as_bytes(document)


def tiny_course(folder):
    files = {"course.toml": 'name = "tiny"', "data/rows.csv": "id\n" + "\n".join(map(str, range(40)))}
    for unit in DUE:
        steps = "".join(
            f'[[step]]\nnumber = "{unit}.{n + 1}"\ntitle = "Copy"\npoints = 1\ndataset = "copy_{n}"\nkey = ["id"]\n'
            for n in range(STEPS)
        )
        plan = f'title = "Part {unit}"\nsample = "raw/rows"\n[data]\n"raw/rows" = "data/rows.csv"\n{steps}'
        files |= {f"solutions/0{unit}-part.toml": plan, f"solutions/0{unit}-part.ipynb": work(unit, STEPS)}
    return write(folder, files)


def stand_in(tasks):
    for task in tasks:
        unit, points = map(int, json.loads(task.notebook)["cells"][0]["source"].partition("=")[2].split(","))
        verdicts = [passed("Right.") if n < points else failed("No.", mistake="lost rows") for n in range(STEPS)]
        steps = [StepResult(f"{unit}.{n}", "Copy", 1, "instance", verdict) for n, verdict in enumerate(verdicts, 1)]
        yield Graded([replace(task.row, unit=unit, unit_title=f"Part {unit}", steps=steps)], task.notebook)


def grade(out, *paths, units=()):
    (scratch := out.parent / "scratch").mkdir(exist_ok=True)
    deliveries = intake.deliveries(paths, scratch)
    run = batch.Batch(out, deliveries, course=COURSE, seed=1, limits=Limits(), units=units)
    list(run.run(stand_in))
    return write_reports(out)


def totals(out):
    """Each learner's cells of totals.csv, up to the total."""
    return {
        row["learner"]: [cell and float(cell) for cell in [*row.values()][1:-1]] for row in rows(out / "totals.csv")
    }


def download(path, files, made):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name, made.timetuple()[:6]), content)
    return path


def commit(clone, files, time):
    """Adds a commit with these files, from Git's objects alone: staging them takes many times as long."""
    write(clone, files)
    with Repo(clone) if (clone / ".git").exists() else Repo.init(clone) as repository:
        store = repository.object_store
        made = Commit()
        made.parents = list(repository.refs.as_dict(b"refs/heads").values())
        before = iter_tree_contents(store, repository[made.parents[0]].tree) if made.parents else ()
        blobs = {name.encode(): Blob.from_string(as_bytes(content)) for name, content in files.items()}
        for blob in blobs.values():
            store.add_object(blob)
        paths = {entry.path: entry.sha for entry in before} | {path: blob.id for path, blob in blobs.items()}
        made.tree = commit_tree(store, [(path, blob, 0o100644) for path, blob in paths.items()])
        made.author = made.committer = b"A Learner <learner@example.edu>"
        made.author_time = made.commit_time = int(time.timestamp())
        made.author_timezone = made.commit_timezone = int(time.utcoffset().total_seconds())
        made.message = b"Work"
        store.add_object(made)
        repository.refs[b"HEAD"] = made.id


def table(lines, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(lines)
    return text.getvalue()


@dataclass(frozen=True)
class Student:
    number: int
    first: str
    last: str
    hand_ins: dict  # for each unit, the hours after the deadline and the points of each, in order

    @property
    def name(self):
        return f"{self.first} {self.last}"

    @property
    def login(self):
        return f"s_{self.number}" if self.number % 7 == 0 else f"s{self.number}"

    def files(self, unit, until):
        """The time and the content of each hand-in up to then."""
        timed = ((DUE[unit] + timedelta(hours=hours), points) for hours, points in self.hand_ins[unit])
        return [(time, work(unit, points, time)) for time, points in timed if time <= until]


def students():
    """Thirty, of whom the first has an extension, the second handed in nothing, and the last two share a name."""
    draw = random.Random(17)
    names = [(first, last) for first in FIRST for last in LAST]
    names[-1] = names[-2]
    habits = [[-30], [-30], [0], [-12.5, 2], [-5, 50], [24], [25], [90], []]
    found = []
    for number, (first, last) in enumerate(names, 101):
        hand_ins = {unit: [(hours, draw.randrange(STEPS + 1)) for hours in draw.choice(habits)] for unit in DUE}
        found.append(Student(number, first, last, hand_ins))
    found[0].hand_ins.update({1: [(60, 4)], 2: [(60, 4)]})
    found[1].hand_ins.update(dict.fromkeys(DUE, ()))
    return found


class Canvas:
    """Each class writes a unit's download as it would be at some time, and the files that `export` is given."""

    id_column = "SIS Login ID"

    def download(self, path, class_, unit, made):
        files = {}
        for each in class_:
            for time, content in each.files(unit, made)[-1:]:
                name = "".join(filter(str.isalpha, f"{each.last}{each.first}".lower()))
                late = "_LATE" if time > DUE[unit] else ""
                files[f"{name}{late}_{each.number}_{time:%y%m%d%H}{each.number}_work.ipynb"] = content
        return download(path, files, made)

    def gradebooks(self, folder, class_):
        lines = [
            ["Student", "ID", "SIS Login ID", "Section", "Unit 2 quiz (4)", *(f"Unit {n} (5{n})" for n in DUE)],
            ["Points Possible", "", "", "", 5, 10, 10, 10],
            *([f"{each.last}, {each.first}", each.number, each.login, "A", 5, "", "", ""] for each in class_),
        ]
        return ["--canvas", write(folder, {"book.csv": table(lines)}) / "book.csv"]


class Moodle:
    id_column = "Email address"

    def download(self, path, class_, unit, made):
        files = {
            f"{each.name.replace(chr(39), '')}_{unit}{each.number}_assignsubmission_file/work.ipynb": content
            for each in class_
            for _, content in each.files(unit, made)[-1:]
        }
        return download(path, files, made)

    def gradebooks(self, folder, class_):
        header = ["Identifier", "Full name", "Email address", "Status", "Grade", "Maximum Grade"]
        arguments = []
        for unit, letter in zip(DUE, "ABC", strict=True):
            lines = [[*header, "Last modified (submission)"]]
            for each in class_:
                status, time = "No submission", "-"
                for hours, _ in each.hand_ins[unit][-1:]:
                    spans = [
                        f"{count} {word}"
                        for count, word in zip(divmod(hours, 24), ("days", "hours"), strict=True)
                        if count
                    ]
                    status = "Submitted for grading" + (f" - {' '.join(spans)} late" if hours > 0 else "")
                    time = f"{DUE[unit] + timedelta(hours=hours):%A, %d %B %Y, %I:%M %p}"
                email = f"{each.login}@example.edu"
                lines.append([f"Participant {unit}{each.number}", each.name, email, status, "", "10.00", time])
            arguments += ["--moodle", write(folder, {f"Lab {letter}.csv": table(lines)}) / f"Lab {letter}.csv"]
        return arguments


class Blackboard:
    id_column = "Username"

    def download(self, path, class_, unit, made):
        files = {}
        for each in class_:
            for time, content in each.files(unit, made):
                start = f"Unit_{unit}_{each.login}_attempt_{time:%Y-%m-%d-%H-%M}-30"
                files |= {f"{start}_work.ipynb": content, f"{start}.txt": f"Name: {each.name} ({each.login})\r\nMore"}
        return download(path, files, made)

    def gradebooks(self, folder, class_):
        lines = [
            ["Last Name", "First Name", "Username", *(f"Unit {n} [Total Pts: 10 Score] |5{n}" for n in DUE)],
            *(
                [each.last, each.first, each.login, *("Needs Grading" if each.hand_ins[n] else "" for n in DUE)]
                for each in class_
            ),
        ]
        content = table(lines, delimiter="\t", quoting=csv.QUOTE_ALL).encode("utf-16")
        return ["--blackboard", write(folder, {"gc.xls": content}) / "gc.xls"]


class Brightspace:
    id_column = "Username"

    def download(self, path, class_, unit, made):
        files = {"index.html": "<html>"}
        for each in class_:
            for time, content in each.files(unit, made):
                when = f"{time:%b} {time.day}, {time:%Y} {int(f'{time:%I%M}')} {time:%p}"
                files[f"9{each.number}-5{unit} - {each.name} - {when}/work.ipynb"] = content
        return download(path, files, made)

    def gradebooks(self, folder, class_):
        items = [f"Unit {n} Points Grade <Numeric MaxPoints:10 Weight:5>" for n in DUE]
        lines = [
            ["OrgDefinedId", "Username", "Last Name", "First Name", *items, "End-of-Line Indicator"],
            *([f"#00{each.number}", f"#{each.login}", each.last, each.first, "", "", "", "#"] for each in class_),
        ]
        return ["--brightspace", write(folder, {"book.csv": table(lines)}) / "book.csv"]


class GitHub:
    id_column = "Login"

    def download(self, path, class_, unit, made):
        folder = path.with_suffix("") / f"unit-{unit}-submissions"
        for each in class_:
            clone = folder / f"unit-{unit}-gh-{each.number}"
            for time, content in each.files(unit, made):
                commit(clone, {"work.ipynb": content}, time)
            if each.number % 5 == 0:
                commit(clone, {"README.md": "Later, and no part of the work."}, made)
        return folder

    def gradebooks(self, folder, class_):
        lines = [["Login", "Attendance"], *([each.login, "yes"] for each in class_)]
        return ["--csv", write(folder, {"book.csv": table(lines)}) / "book.csv", "--id", "login"]


SYSTEMS = {system.__name__: system() for system in (Canvas, Moodle, Blackboard, Brightspace, GitHub)}
