"""What goes astray in a term: the wrong unit's notebook, teams, new names, learners who leave, and lost dates."""

import zipfile
from datetime import timedelta

import pytest

from labkit.grading.gradebook.records import Outcome
from labkit.grading.gradebook.reports import write_reports
from tests.grading.gradebook.terms import DUE, download, grade, table, totals, work
from tests.grading.handing_in import rows, run, write
from tests.review.classes import graded, handed_in

NAMES = {
    "canvas": "{name}_{number}_9000{unit}{number}_a.ipynb",
    "moodle": "{name}_{unit}{number}_assignsubmission_file/a.ipynb",
    "blackboard": "Lab {unit}_{name}_attempt_2027-02-0{unit}-10-00-00_a.ipynb",
    "brightspace": "{number}-5{unit} - {name} - Feb {unit}, 2027 915 AM/a.ipynb",
}


def hand_in(folder, lms, unit, files):
    """Grades one assignment's download, in which the learners are numbered from 1."""
    named = {NAMES[lms].format(name=name, number=n, unit=unit): files[name] for n, name in enumerate(files, 1)}
    return grade(folder / "out", download(folder / f"{unit}.zip", named, DUE[unit]))


def export_worksheet(folder, unit, *people, status="Submitted"):
    """Each person is a name, an email and a group. Gives what was said, and the grades by email."""
    lines = [["Identifier", "Full name", "Email address", "Group", "Status", "Grade", "Maximum Grade"]]
    lines += [[f"Participant {unit}{n}", *person, status, "", 4] for n, person in enumerate(people, 1)]
    sheet = write(folder, {f"Unit {unit}.csv": table(lines)}) / f"Unit {unit}.csv"
    said = run("export", folder / "out", "--moodle", sheet, "--out", folder / "up.csv")
    return said, {row["Email address"]: float(row["Grade"]) for row in rows(folder / "up.csv")}


@pytest.mark.parametrize("roster", [{}, {"roster.csv": "name\nann\nbo\ncy\n"}])
@pytest.mark.parametrize("lms", NAMES)
def test_a_notebook_in_another_units_assignment_is_its_learners_and_lowers_nothing(tmp_path, lms, roster):
    out = write(tmp_path / "out", {"course.toml": 'counts = "latest"'} | roster)
    hand_in(tmp_path, lms, 2, {"ann": work(1, 1), "bo": work(2, 2), "cy": work(2, 2)})
    hand_in(tmp_path, lms, 1, {"ann": work(1, 3), "bo": work(1, 4), "cy": work(1, 4)})
    assert totals(out) == {"ann": [3, "", 3], "bo": [4, 2, 6], "cy": [4, 2, 6]}
    assert [row["score"] for row in rows(out / "grades.csv") if "unit 2's assignment" in row["note"]] == ["1"]
    if lms != "blackboard":
        with zipfile.ZipFile(out / "feedback/unit-2.zip") as archive:
            assert len(archive.namelist()) == 3


def test_an_export_says_who_handed_in_the_wrong_unit(tmp_path):
    people = [(name, f"{name}@example.edu", "") for name in ("ann", "bo", "cy")]
    hand_in(tmp_path, "moodle", 1, {"ann": work(1, 1), "bo": work(1, 4), "cy": work(1, 4)})
    hand_in(tmp_path, "moodle", 2, {"ann": work(1, 3), "bo": work(2, 2), "cy": work(2, 2)})
    said, grades = export_worksheet(tmp_path, 2, *people)
    assert ("(1):\n  ann (21): unit 1" in said, len(grades)) == (True, 2)
    said, grades = export_worksheet(tmp_path, 1, *people)
    assert ("Check that it was on time (1):\n  ann (11)" in said, grades["ann@example.edu"]) == (True, 3)


def test_one_assignment_may_be_for_several_units(tmp_path):
    scores = hand_in(tmp_path, "blackboard", 1, {"ann": work(2, 1), "bo": work(1, 4), "cy": work(1, 4)})
    assert not any(each.is_stray for each in scores)


def test_a_moodle_teams_score_is_each_members(tmp_path):
    people = [("Ann", "a@x", "Red"), ("Li", "l1@x", "Red"), ("Li", "l2@x", "Blue"), ("Bo", "b@x", "Green")]
    hand_in(tmp_path, "moodle", 1, {"Ann": work(1, 1), "Li": work(1, 2)})
    teams = {"Red_7": work(2, 4), "Blue_8": work(2, 3), "Green_9": work(2, 1)}
    files = {f"{team}_assignsubmission_file/a.ipynb": content for team, content in teams.items()}
    files["Red_7_assignsubmission_file/report.pdf"] = "%PDF"
    grade(tmp_path / "out", download(tmp_path / "teams.zip", files, DUE[2]))
    assert export_worksheet(tmp_path, 1, *people)[1] == {"a@x": 1, "l1@x": 2}
    assert export_worksheet(tmp_path, 2, *people)[1] == {"a@x": 4, "l1@x": 4, "l2@x": 3, "b@x": 1}
    expected = {"Ann": [1, 4, 5], "Bo": ["", 1, 1], "Li (l1@x)": [2, 4, 6], "Li (l2@x)": ["", 3, 3]}
    assert totals(tmp_path / "out") == expected
    for name in ("Ann", "Red"):
        run("appeal", tmp_path / "out", name)
        assert "Red_7_" in (tmp_path / f"out/appeals/learner-{name}.html").read_text(encoding="utf-8")


def test_namesakes_in_two_teams_stay_two_without_their_emails(tmp_path):
    files = {f"Team {n}_{n}_assignsubmission_file/a.ipynb": work(2, n) for n in (1, 2)}
    grade(tmp_path / "out", download(tmp_path / "teams.zip", files, DUE[2]))
    export_worksheet(tmp_path, 2, ("Li", "", "Team 1"), ("Li", "", "Team 2"))
    assert sorted(row["total"] for row in rows(tmp_path / "out/totals.csv")) == ["1", "2"]


def test_a_roster_says_who_is_in_a_team(tmp_path):
    roster = "name,username,team\nAnn Doe,ad,Team A; Red\nBo Li,bl,team-a\nCy Roe,cr,\n"
    out = write(tmp_path / "out", {"roster.csv": roster, "book.csv": "Login\nad\nbl\ncr\n"})
    hand_in(tmp_path, "brightspace", 1, {"Team A": work(1, 3), "Bo Li": work(1, 4), "Team B": work(1, 1)})
    assert totals(out) == {"Ann Doe": [3, 3], "Bo Li": [4, 4], "Cy Roe": ["", 0], "Team B": [1, 1]}
    said = run("export", out, "--csv", out / "book.csv", "--id", "Login", "--out", tmp_path / "up.csv")
    assert [row["Unit 1"] for row in rows(tmp_path / "up.csv")] == ["3.00", "4.00", ""]
    assert "matched to a row (1):\n  Team B" in said


def test_a_roster_joins_the_two_names_of_one_brightspace_user(tmp_path):
    hand_in(tmp_path, "brightspace", 1, {"Jane Doe": work(1, 3)})
    hand_in(tmp_path, "brightspace", 2, {"Jane Roe": work(2, 4)})
    write_reports(write(tmp_path / "out", {"roster.csv": "name,also\nJane Roe,Jane Doe\n"}))
    assert totals(tmp_path / "out") == {"Jane Roe": [3, 4, 7]}


def test_one_who_has_left_does_not_take_a_namesakes_row(tmp_path):
    roster = "Student,ID\nAnn,1\nBo,2\nLi,77\nCy,\nDi,5\nEd,6\n"
    out = write(tmp_path / "out", {"roster.csv": roster})
    hand_in(tmp_path, "canvas", 1, dict.fromkeys(["ann", "bo", "li", "cy", "di", "ed"], work(1, 3)))
    assert {name: totals(out)[name] for name in ("Li", "li", "Cy")} == {"Li": ["", 0], "li": [3, 3], "Cy": [3, 3]}


@pytest.mark.parametrize(
    ("listed", "name", "row"),
    [
        ("Jose Nunez", "José Núñez", "Jose Nunez"),
        ("José Núñez", "nunez_jose", "José Núñez"),
        ("Lê Hà", "Lê Hạ", "Lê Hạ"),
        ("Lê Hà\nLê Hạ", "Le Ha", "Le Ha"),
        ("René\nRene", "rené", "René"),
    ],
)
def test_a_name_may_lack_its_accents_but_not_have_others(tmp_path, listed, name, row):
    graded(write(tmp_path, {"roster.csv": f"name\n{listed}\n"}), handed_in(name))
    assert [who for who, cells in totals(tmp_path).items() if cells[0]] == [row]


@pytest.mark.parametrize("later", [timedelta(0), timedelta(days=1)])
def test_of_two_moodle_files_with_one_date_only_one_is_late(tmp_path, later):
    out = write(tmp_path / "out", {"course.toml": "late.penalty_percent = 50"})
    for points, made in ((4, DUE[1] + later), (3, DUE[1])):
        files = {"Ann_11_assignsubmission_file/a.ipynb": work(1, points)}
        grade(out, download(tmp_path / f"{points}.zip", files, made))
    said, grades = export_worksheet(tmp_path, 1, ("Ann", "a@x", ""), status="Submitted - 1 day late")
    assert (grades, "Have files of one date" in said) == ({"a@x": 3}, not later)


@pytest.mark.parametrize(
    ("lms", "name"), [("blackboard", "Lab 1_ann_attempt_2027-02-01-10-00-00.txt"), ("brightspace", "index.html")]
)
def test_a_receipt_that_was_once_taken_for_a_learner_goes_when_its_download_comes_again(tmp_path, lms, name):
    unread = {"outcome": Outcome.NOT_A_NOTEBOOK, "unit": None, "steps": [], "notes": ["It is text."]}
    graded(tmp_path / "out", handed_in("receipt", file=name, **unread), handed_in("bo", file="bo.txt", **unread))
    hand_in(tmp_path, lms, 1, {"ann": work(1, 3)})
    assert totals(tmp_path / "out") == {"ann": [3, 3], "bo": ["", 0]}


def test_a_table_of_your_own_keeps_its_title(tmp_path):
    out = graded(write(tmp_path, {"book.csv": "Spring,\n,\nName,Unit 2\nann,\n"}), handed_in("ann"))
    run("export", out, "--csv", out / "book.csv", "--id", "Name", "--out", out / "up.csv")
    assert (out / "up.csv").read_text(encoding="utf-8") == "Spring,\n,\nName,Unit 2\nann,17.00\n"


GROUP_SET = (
    "name,canvas_user_id,user_id,login_id,sections,group_name\n"
    '"Doe, Jane",1,s1,jd,A,Team 1\n"Li, Bo",2,s2,bl,A,Team 1\n"Roe, Cy",3,s3,cr,A,Team 1\n"Fox, Di",4,s4,df,A,\n'
)
CANVAS = (
    "Student,ID,Unit 1 (7),Unit 2 (8)\nPoints Possible,,4,4\n"
    '"Doe, Jane",1,,\n"Li, Bo",2,,\n"Roe, Cy",3,,\n"Fox, Di",4,,\n'
)


def export_a_canvas_group(folder, **files):
    """Jane and Bo handed in unit 1 alone, and Jane unit 2 for the group. Gives what was said, and the grades by id."""
    out = write(folder / "out", files)
    hand_in(folder, "canvas", 1, {"doejane": work(1, 1), "libo": work(1, 2)})
    hand_in(folder, "canvas", 2, {"team1_LATE": work(2, 4)})
    said = run("export", out, "--canvas", "book.csv", "--out", "up.csv", cwd=write(folder, {"book.csv": CANVAS}))
    return said, {row["ID"]: [*row.values()][2:] for row in rows(folder / "up.csv") if row["ID"]}


@pytest.mark.parametrize(("waiver", "grade"), [("1", "2.00"), ('"Team 1"', "4.00")])
def test_a_canvas_groups_score_is_each_members_and_their_own_work_stays_theirs(tmp_path, waiver, grade):
    settings = f"late = {{penalty_percent = 50, waivers = [{waiver}]}}"
    said, grades = export_a_canvas_group(tmp_path, **{"roster.csv": GROUP_SET, "course.toml": settings})
    assert grades == {"1": ["1.00", grade], "2": ["2.00", grade], "3": ["", grade]}
    assert [cells[1] for cells in totals(tmp_path / "out").values()] == [float(grade), "", float(grade), float(grade)]
    assert "under another name" not in said


@pytest.mark.parametrize("roster", [{}, {"roster.csv": CANVAS}])
def test_an_export_names_a_canvas_group_whose_members_it_does_not_know(tmp_path, roster):
    said, grades = export_a_canvas_group(tmp_path, **roster)
    assert grades == {"1": ["1.00", "4.00"], "2": ["2.00", ""]}
    assert "put teams in roster.csv (1):\n  Doe, Jane (1), unit 2: team1\n" in said
