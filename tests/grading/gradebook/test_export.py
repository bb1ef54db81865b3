import codecs

import pytest

from labkit.checks.verdict import Status, Verdict, passed
from labkit.course import load_course
from labkit.errors import LabkitError
from labkit.grading.autograder import bundle as gradescope
from labkit.grading.gradebook.export import EXCUSED, KEPT, MISSING, PENDING, REPLACED, UNGRADED, UNMATCHED, export
from labkit.grading.gradebook.records import Learner, Outcome
from labkit.lms import canvas, moodle
from tests.grading.gradebook import terms
from tests.grading.handing_in import grades, rows, run, solution, untouched, write, zipped
from tests.review.classes import FAN_OUT, RUBRIC, graded, handed_in, reviewing

CANVAS = """\
Student;ID;SIS User ID;SIS Login ID;Section;Unit 1 (55011);Unit 2 (55012);Current Score
;;;;;;Manual Posting;
    Points Possible;;;;;10,00;50,00;(read only)
Müller, Zoë;4821;007;zoe;"A; evening";9,50;{};95,00
Doe, Jane;4822;008;jdoe;A;EX;{};
Doe, Jane;4823;009;jdoe2;B;7,00;{};70,00
"Øst, Åse";4824;010;aost;B;;;
"""
MOODLE = """\
Identifier;Full name;Email address;Status;Grade;Maximum Grade;Last modified (grade);Feedback comments
Participant 31;José Núñez;jose@example.edu;Submitted for grading;{};100,00;-;"Two
lines"
Participant 32;Li Wei;li1@example.edu;Submitted for grading - 2 days 3 hours late;{};100,00;-;
Participant 33;Li Wei;li2@example.edu;Submitted for grading;{};100,00;-;
"Participant 34";Åse Øst;ase@example.edu;No submission - Assignment is overdue by: 3 days;;100,00;-;
"""
SMALL = (
    'Student,ID,SIS Login ID,Section,Unit 2 (5)\nPoints Possible,,,,40\n"Doe, Jane",1,jdoe,A,{}\n"Li, Bo",2,bli,A,{}\n'
)
JANE, BO = Learner("doejane", "canvas", "1"), Learner("libo", "canvas", "2")


def as_excel_saves(text, *cells):
    return codecs.BOM_UTF8 + text.format(*cells).replace("\n", "\r\n").encode()


def grade_and_mark(tmp_path, files, unmarked=""):
    write(tmp_path, {"download.zip": zipped(files), "grades/course.toml": "[late]\npenalty_percent = 10"})
    run("grade", "download.zip", "--out", "grades", cwd=tmp_path)
    review = reviewing(tmp_path / "grades")
    for answer in review.answers("2.1"):
        if answer.result.learner.lms_id != unmarked:
            review.mark(answer, RUBRIC)


def test_from_a_canvas_download_to_the_filled_gradebook(tmp_path):
    files = {
        "müllerzoë_4821_901_unit-02.ipynb": solution(),
        "doejane_LATE_4822_902_unit-02.ipynb": solution(),
        "doejane_4823_903_unit-02.ipynb": untouched(),
        "goneaway_4999_904_essay.pdf": b"%PDF",
    }
    grade_and_mark(tmp_path, files, unmarked="4821")
    write(tmp_path, {"book.csv": as_excel_saves(CANVAS, "", "", "")})
    said = run("export", "grades", "--canvas", "book.csv", "--column", "Unit 2", "--out", "up.csv", cwd=tmp_path)
    assert (tmp_path / "up.csv").read_bytes() == as_excel_saves(
        "Student;ID;SIS User ID;SIS Login ID;Section;Unit 2 (55012)\n"
        "    Points Possible;;;;;50,00\n"
        'Müller, Zoë;4821;007;zoe;"A; evening";42,50\n'
        "Doe, Jane;4822;008;jdoe;A;45,00\n"
        "Doe, Jane;4823;009;jdoe2;B;0,00\n"
    )
    assert "could not be matched to a row (1):\n  goneaway (4999)" in said
    assert "have their points so far (1):\n  Müller, Zoë (4821): step 2.1" in said
    assert "Handed in nothing, and were left as they were (1):\n  Øst, Åse (4824)" in said


def test_from_a_moodle_download_to_the_filled_worksheet(tmp_path):
    files = {
        "José Núñez_31_assignsubmission_file/unit-02.ipynb": solution(),
        "Li Wei_32_assignsubmission_file/unit-02.ipynb": solution(),
        "Li Wei_33_assignsubmission_file/unit-02.ipynb": untouched(),
    }
    grade_and_mark(tmp_path, files)
    write(tmp_path, {"sheet.csv": as_excel_saves(MOODLE, "", "", "")})
    said = run("export", "grades", "--moodle", "sheet.csv", "--out", "up.csv", cwd=tmp_path)
    assert (tmp_path / "up.csv").read_bytes() == as_excel_saves(
        "Identifier;Full name;Email address;Status;Grade;Maximum Grade;Last modified (grade)\n"
        "Participant 31;José Núñez;jose@example.edu;Submitted for grading;100,00;100,00;-\n"
        "Participant 32;Li Wei;li1@example.edu;Submitted for grading - 2 days 3 hours late;90,00;100,00;-\n"
        "Participant 33;Li Wei;li2@example.edu;Submitted for grading;0,00;100,00;-\n"
    )
    assert 'tick "Allow updating records that have been modified more recently' in said
    assert "Åse Øst (34)" in said
    # The worksheet's late flag is kept, so that the learner's feedback agrees with the gradebook.
    run("grade", "download.zip", "--out", "grades", cwd=tmp_path)
    pages = [path.read_text(encoding="utf-8") for path in (tmp_path / "grades" / "feedback").iterdir()]
    assert sum("18 of 20 points" in page and "Handed in 3 days late: 10%" in page for page in pages) == 1


def fill(folder, text, *results, read=canvas.gradebook, column="Unit 2", unit=None, course_toml=None, **options):
    write(graded(folder, *results, course_toml=course_toml), {"book.csv": text})
    exported = export(
        folder,
        read(folder / "book.csv"),
        folder / "up.csv",
        units=[unit] if unit else [],
        columns=[column] if column else [],
        **options,
    )
    return (folder / "up.csv").read_bytes(), exported.lists


def sent(folder):
    """The grades in a file for Canvas, by id."""
    return {row["ID"]: row["Unit 2 (5)"] for row in rows(folder / "up.csv") if row["ID"]}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.replace("Points Possible", "Mögliche Punkte").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(",1,", ",1.0,").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("Student,ID", " student ,id").encode(),
        lambda text: text.replace(",A,", ",Année 1,").encode("cp1252"),
        lambda text: text.replace('"', "").replace(",", "\t").replace("\t ", ", ").encode(),
    ],
)
def test_a_gradebook_comes_back_as_it_was_saved(tmp_path, saved):
    filled, _ = fill(tmp_path, saved(SMALL.format("", "")), handed_in(JANE), handed_in(BO, {"2.5": FAN_OUT}))
    assert filled == saved(SMALL.format("34.00", "22.00"))


def test_what_stands_around_the_table_is_left_out(tmp_path):
    book = f"Gradebook, spring\n\n{SMALL.format('', '')}\n,,,,\nMean,,,,12"
    assert fill(tmp_path, book, handed_in(JANE), handed_in(BO))[0].decode() == SMALL.format("34.00", "34.00")


def test_an_excuse_stays_and_a_replaced_grade_is_listed(tmp_path):
    _, lists = fill(tmp_path, SMALL.format("EX", "12"), handed_in(JANE), handed_in(BO, {"2.1": passed("Right.")}))
    assert sent(tmp_path) == {"2": "40.00"}
    assert (lists[EXCUSED], lists[REPLACED]) == (["Doe, Jane (1)"], ["Li, Bo (2): 12 -> 40.00"])


def test_points_that_await_review_replace_a_grade_only_when_asked(tmp_path):
    _, lists = fill(tmp_path, SMALL.format("38", ""), handed_in(JANE), handed_in(BO))
    assert sent(tmp_path) == {"2": "34.00"}
    assert lists[KEPT] == ["Doe, Jane (1): has 38, and 34.00 so far without step 2.1"]
    assert lists[PENDING] == ["Li, Bo (2): step 2.1"]
    run("export", ".", "--canvas", "book.csv", "--column", "5", "--out", "up.csv", "--replace", cwd=tmp_path)
    assert sent(tmp_path) == {"1": "34.00", "2": "34.00"}


@pytest.mark.parametrize("unit", [4, None])
def test_grades_go_under_another_units_title_only_when_asked(tmp_path, unit):
    with pytest.raises(LabkitError, match=r"unit 4, but the assignment is 'Unit 2 \(5\)'.*--any-title"):
        fill(tmp_path, SMALL.format("", ""), handed_in(JANE, unit=4), unit=unit)
    assert not (tmp_path / "up.csv").exists()
    fill(tmp_path, SMALL.format("", ""), unit=unit, any_title=True)
    assert sent(tmp_path) == {"1": "34.00"}


@pytest.mark.parametrize("title", ["Lab 3", "unit-02: joins", "Community 4", "Last unit", "Unit 1 and unit 2"])
def test_a_title_that_names_no_other_unit_is_accepted(tmp_path, title):
    filled, _ = fill(tmp_path, SMALL.format("", "").replace("Unit 2", title), handed_in(JANE), column="5")
    assert filled.endswith(b"jdoe,A,34.00\n")


def test_a_learner_who_was_renamed_between_downloads_has_one_grade(tmp_path):
    renamed = handed_in(Learner("roejane", "canvas", "1"), {"2.5": FAN_OUT})
    _, lists = fill(tmp_path, SMALL.format("", ""), handed_in(JANE), renamed)
    assert (sent(tmp_path), lists[PENDING]) == ({"1": "34.00"}, ["Doe, Jane (1): step 2.1"])


@pytest.mark.parametrize("outcome", [Outcome.GRADER_ERROR, Outcome.NOT_A_NOTEBOOK])
def test_what_was_not_graded_never_becomes_a_zero(tmp_path, outcome):
    _, lists = fill(tmp_path, SMALL.format("", ""), handed_in(JANE), handed_in(BO, outcome=outcome, steps=[]))
    assert sent(tmp_path) == {"1": "34.00"}
    assert lists[UNGRADED] == [f"Li, Bo (2): {outcome}"]


@pytest.mark.parametrize("name", ["jdoe", "Jane Doe", "doe_jane", "monday/JDOE"])
def test_files_from_no_lms_match_by_login_or_name(tmp_path, name):
    fill(tmp_path, SMALL.format("", ""), handed_in(name))
    assert sent(tmp_path) == {"1": "34.00"}


@pytest.mark.parametrize(
    ("book", "learners"),
    [
        (SMALL + '"Doe, Jane",3,jd2,A,\n', ["Jane Doe"]),
        (SMALL, ["Jane Doe", "jdoe"]),
        (SMALL, [Learner("doejane", "canvas", "99")]),
    ],
)
def test_a_doubtful_match_is_not_made(tmp_path, book, learners):
    _, lists = fill(tmp_path, book.format("", ""), handed_in(BO), *map(handed_in, learners))
    assert sent(tmp_path) == {"2": "34.00"}
    assert len(lists[UNMATCHED]) == len(learners)
    may_be_hers = isinstance(learners[0], str)  # another id is another user
    assert ("perhaps Doe, Jane (1)" in lists[UNMATCHED][0]) == may_be_hers
    assert ("Doe, Jane (1)" in lists[MISSING]) != may_be_hers


def test_a_match_by_id_stands_though_a_file_from_elsewhere_fits_too(tmp_path):
    _, lists = fill(tmp_path, SMALL.format("", ""), handed_in(JANE), handed_in("Jane Doe"), handed_in(BO))
    assert sent(tmp_path) == {"1": "34.00", "2": "34.00"}
    assert ([line.partition(":")[0] for line in lists[UNMATCHED]], lists[MISSING]) == (["Jane Doe"], [])


def test_one_of_several_units_must_be_chosen(tmp_path):
    with pytest.raises(LabkitError, match=r"--unit.* 2, 3"):
        fill(tmp_path, SMALL.format("", ""), handed_in(JANE), handed_in(BO, unit=3))
    _, lists = fill(tmp_path, SMALL.format("", ""), unit=2)
    assert (sent(tmp_path), lists[UNGRADED]) == ({"1": "34.00"}, ["Li, Bo (2): only files for other units"])


@pytest.mark.parametrize(
    ("book", "column", "message"),
    [
        (SMALL, "Unit 3", r"no column 'Unit 3'.*\n  'Unit 2 \(5\)'"),
        (SMALL.replace("Unit 2", "Unit 2 quiz"), None, "--column"),
        (SMALL, "Section", "no column"),
        (SMALL.replace("(5)", "(5),Unit 2 (6)"), "Unit 2", "several columns"),
        (CANVAS, "Current Score", "read only"),
        (SMALL.replace("40", "0"), "5", "above 0"),
        (SMALL.replace("40", "1.000"), "5", "'1.000'"),
        (SMALL.replace("Points Possible,,,,40\n", ""), "5", "no row of Points Possible"),
        (SMALL.replace('Bo"', "Bo"), "5", "line 4"),
        (SMALL.replace(",1,", ",7,"), "5", "No row"),
        (MOODLE, "5", "not a Canvas gradebook"),
        (SMALL.encode("utf-16")[:-1], "5", "cut off"),
    ],
)
def test_a_gradebook_that_cannot_be_filled_is_refused(tmp_path, book, column, message):
    with pytest.raises(LabkitError, match=message):
        fill(tmp_path, book, handed_in(JANE), column=column)
    assert not (tmp_path / "up.csv").exists()


def test_the_instructors_own_file_is_never_replaced(tmp_path):
    book = write(graded(tmp_path, handed_in(JANE)), {"book.csv": SMALL}) / "book.csv"
    assert "Give another name" in run("export", tmp_path, "--canvas", book, "--column", "5", "--out", book, expect=2)
    assert book.read_text(encoding="utf-8") == SMALL


@pytest.mark.parametrize(
    "out", [".", "grades", "grades/grades.csv", "grades/results/../grading.json", "grades/marks/a.csv"]
)
def test_a_folder_or_a_file_of_labkits_own_is_never_replaced(tmp_path, out):
    folder = graded(tmp_path / "grades", handed_in(JANE))
    book = canvas.gradebook(write(tmp_path, {"book.csv": SMALL.format("", "")}) / "book.csv")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(LabkitError, match="--out"):
        export(folder, book, tmp_path / out)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("out", [".", "course.toml"])
def test_an_autograder_replaces_only_a_zip(tmp_path, out):
    with pytest.raises(LabkitError, match="must name a zip"):
        gradescope.build(load_course(), 2, out=tmp_path / out)


def test_nothing_is_exported_until_a_stopped_run_is_finished(tmp_path):
    files = {"doejane_1_901_a.ipynb": terms.work(2, 4), "libo_2_902_a.ipynb": terms.work(2, 3)}
    out = tmp_path / "grades"
    terms.grade(out, write(tmp_path / "class", files))
    next(out.glob("results/libo-*.json")).unlink()
    book = canvas.gradebook(write(tmp_path, {"book.csv": SMALL.format("", "")}) / "book.csv")
    with pytest.raises(LabkitError, match=r"has not finished.*labkit grade --out"):
        export(out, book, tmp_path / "up.csv")
    assert not (tmp_path / "up.csv").exists()
    terms.grade(out)
    export(out, book, tmp_path / "up.csv")
    assert sent(tmp_path) == {"1": "40.00", "2": "30.00"}


def test_points_are_rounded_only_after_scaling(tmp_path):
    third = Verdict(Status.FAILED, "One of three is right.", parts={"a": passed("Right."), "b": FAN_OUT, "c": FAN_OUT})
    fill(tmp_path, SMALL.format("", "").replace("40", "100"), handed_in(JANE, {"2.2": third}))
    assert sent(tmp_path) == {"1": "81.67"}  # from 16.33 of 20, it would be 81.65


def test_a_german_worksheet_with_teams_and_an_extension(tmp_path):
    sheet = (
        "ID,Vollständiger Name,Status,Gruppe,Bewertung,Bestwertung\n"
        'Teilnehmer/in7,Ann,Abgegeben,Blau,,"20,00"\n'
        'Teilnehmer/in8,Bo,Abgegeben{late},Rot,{grade},"20,00"\n'
        'Teilnehmer/in9,Cy,Abgegeben{late},Rot,{grade},"20,00"\n'
    )
    options = {"read": moodle.gradebook, "column": None, "course_toml": "late.penalty_percent = 50"}
    team = handed_in(Learner("Rot", "moodle", "7"))
    for late, grade, points in [(" - 1 Tag zu spät", '"8,50"', "8.5"), ("", '"17,00"', "17")]:
        filled, _ = fill(tmp_path, sheet.format(late=late, grade=""), team, **options)
        header, _, *members = sheet.format(late=late, grade=grade).splitlines()
        assert filled.decode().splitlines() == [header, *members]
        assert grades(tmp_path)["Rot"]["score"] == points


def test_a_worksheet_in_another_language_is_filled_unless_lateness_matters(tmp_path):
    sheet = "Identifiant,Nom complet,Statut,Note,Note maximale\nParticipant7,Ann,En retard,{},20.00\n"
    options = {"read": lambda path: moodle.gradebook(path, "Note"), "column": None}
    filled, _ = fill(tmp_path, sheet.format(""), handed_in(Learner("Ann", "moodle", "7")), **options)
    assert filled.decode() == sheet.format("17.00")
    assert "Delete any column of feedback comments" in options["read"](tmp_path / "book.csv").advice
    with pytest.raises(LabkitError, match="does not say who was late"):
        fill(tmp_path, sheet.format(""), course_toml="late.penalty_percent = 50", **options)
