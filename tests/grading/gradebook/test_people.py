"""Who is one row of totals.csv, with a roster and without."""

import pytest

from labkit.errors import LabkitError
from labkit.grading.gradebook.reports import write_reports
from tests.grading.gradebook.terms import grade, totals, work
from tests.grading.handing_in import rows, write, zipped
from tests.review.classes import reviewing


def term(folder, files, roster=None):
    """The totals of files that are given as `path: arguments of work`, with each top folder a download of its own."""
    write(folder / "in", {name: work(*value) for name, value in files.items()})
    write(folder / "out", {"roster.csv": roster} if roster else {})
    grade(folder / "out", *sorted((folder / "in").iterdir()))
    return {name: cells[:-1] for name, cells in totals(folder / "out").items()}


def moodle(name, number):
    return f"class/{name}_{number}_assignsubmission_file/a.ipynb"


def test_moodles_learners_are_one_across_assignments_unless_two_share_a_name(tmp_path):
    files = {moodle("Ann", 1): (1, 1), moodle("Ann", 7): (2, 2), moodle("Li", 2): (1, 3), moodle("Li", 3): (1, 4)}
    files[moodle("Team", 1)] = (2, 4)  # a group's id may be a participant's
    assert term(tmp_path, files) == {"Ann": [1, 2], "Li (2)": [3, ""], "Li (3)": [4, ""], "Team": ["", 4]}


def test_a_mark_does_not_follow_a_moodle_id_to_somebody_else(tmp_path):
    term(tmp_path, {moodle("Ann", 1): (1, 1), moodle("Ann", 7): (2, 1), moodle("Team", 1): (2, 1)})
    review = reviewing(tmp_path / "out")
    review.override(next(work for work in review.work("moodle:1") if work.step == "2.4"), 1, "It is right.")
    review.reports.wait()
    assert totals(tmp_path / "out") == {"Ann": [1, 1, 2], "Team": ["", 2, 2]}


BY_FOLDERS = {"class/bo/joins.ipynb": (1, 1), "class/cy/unit-1.ipynb": (1, 2)}
OTHERS = {"bo": [1], "cy": [2]}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (BY_FOLDERS | {"class/ann/try.ipynb": (1, 3), "class/ann/better.ipynb": (1, 4)}, OTHERS | {"ann": [4]}),
        (BY_FOLDERS | {"class/ann/final.ipynb": (1, 3), "class/ann/mine.ipynb": (1, 4)}, OTHERS | {"ann": [4]}),
        (
            BY_FOLDERS | {"class/late/ann.ipynb": (1, 3), "class/late/di.ipynb": (1, 4)},
            OTHERS | {"ann": [3], "di": [4]},
        ),
        (
            {
                f"class/{who}/hw{unit}.ipynb": (unit, unit + n)
                for n, who in enumerate(["ann", "bo"])
                for unit in (1, 2, 3)
            },
            {"ann": [1, 2, 3], "bo": [2, 3, 4]},
        ),
        (
            {
                f"all/hw{unit}/{who}.ipynb": (unit, unit + n)
                for n, who in enumerate(["ann", "bo"])
                for unit in (1, 2, 3)
            },
            {"ann": [1, 2, 3], "bo": [2, 3, 4]},
        ),
        (
            {f"{day}/team{n}.ipynb": (1, n, day) for day in ("mon", "tue") for n in (1, 2, 3)},
            {f"{day}/team{n}": [n] for day in ("mon", "tue") for n in (1, 2, 3)},
        ),
        (
            {"mon/ann.ipynb": (1, 1), "tue/ann.ipynb": (1, 2), "wed/ann.ipynb": (2, 3)},
            {"mon/ann": [1, ""], "tue/ann": [2, ""], "wed/ann": ["", 3]},
        ),
    ],
)
def test_without_a_roster_paths_make_one_person_only_by_a_pattern(tmp_path, files, expected):
    assert term(tmp_path, files) == expected


@pytest.mark.parametrize("order", [1, -1])
def test_a_class_under_a_new_name_with_every_notebook_changed_keeps_its_rows_and_marks(tmp_path, order):
    names = ["ann", "bo", "cy"]
    write(tmp_path, {"feb.zip": zipped({f"feb/{who}.ipynb": work(1, 1) for who in names})})
    write(tmp_path, {"march.zip": zipped({f"march/{who}.ipynb": work(1, 2) for who in [*names, "di"]})})
    first, second = ["feb.zip", "march.zip"][::order]
    grade(tmp_path / "out", tmp_path / first)
    review = reviewing(tmp_path / "out")
    review.override(review.work("ann")[3], 1, "It is right.")
    review.reports.wait()
    grade(tmp_path / "out", tmp_path / second)
    assert totals(tmp_path / "out") == {"ann": [3, 3], "bo": [2, 2], "cy": [2, 2], "di": [2, 2]}
    assert {row["learner"] for row in rows(tmp_path / "out/grades.csv")} == {*names, "di"}


ROSTERS = [
    'name,username\n"Doe, Jane",jdoe\nBo Li,bli\n',
    "Class list\n\nFIRST NAME;Last name;E-mail\nJane;Doe;jdoe@example.edu\n;;\nBo;Li;bli@example.edu\n",
    'Student,ID,SIS Login ID\n,,\n Points Possible,,\nJane Doe,4821,jdoe\nBo Li,7,bli\n"Student, Test",9,\n',
    "OrgDefinedId,Username,Last Name,First Name,End-of-Line Indicator\n#1,#jdoe,Doe,Jane,#\n#2,#bli,Li,Bo,#\n",
    "Last Name\tFirst Name\tUsername\nDoe\tJane\tjdoe\nLi\tBo\tbli\n".encode("utf-16"),
    "identifier,github_username,github_id,name\nJane Doe,jdoe,5,Bo Li\nBo Li,,,\n",
    "name,also\nJane Doe,JD; jdoe\nBo Li,\nBo Li,\n",
]


@pytest.mark.parametrize("roster", ROSTERS)
def test_a_roster_joins_all_of_a_persons_work_and_shows_who_has_none(tmp_path, roster):
    files = {
        "class/jdoe/try.ipynb": (1, 1),
        "class/jdoe/better.ipynb": (1, 2),
        "mailed/Jane_Doe.ipynb": (1, 3),
        "canvas/doejane_4821_991207_a.ipynb": (2, 4),
        "mailed/guest.ipynb": (2, 1),
    }
    found = term(tmp_path, files, roster)
    assert found.pop("Doe, Jane" if "Doe, Jane" in str(roster) else "Jane Doe") == [3, 4]
    assert found == {"Bo Li": ["", ""], "guest": ["", 1]}


def test_two_users_of_an_lms_never_become_one_by_a_name_or_a_chance_number(tmp_path):
    files = {"class/doejane_7_991207_a.ipynb": (1, 1), "class/doejane_8_991208_a.ipynb": (1, 2)}
    found = term(tmp_path, files, "name,id\nJane Doe,1\nBo Li,7\n")
    assert found == {"Bo Li": [""], "doejane (7)": [1], "doejane (8)": [2], "Jane Doe": [""]}
    write_reports(write(tmp_path / "out", {"roster.csv": "name,also\nJane Doe,8\n"}))
    assert totals(tmp_path / "out") == {"doejane": [1, 1], "Jane Doe": [2, 2]}


@pytest.mark.parametrize(
    ("roster", "message"),
    [
        ("Jane Doe\nBo Li\n", "is not a roster, which has a column such as name"),
        ("name\n", "lists nobody"),
        ("name\nDoe, Jane\n", "the row of 'Doe' has more cells"),
        ("name\nZoë\n".encode("cp1252"), "Save it again as CSV UTF-8"),
    ],
)
def test_a_roster_that_cannot_be_read_is_refused_before_anything_is_graded(tmp_path, roster, message):
    with pytest.raises(LabkitError, match=message):
        term(tmp_path, {"class/ann.ipynb": (1, 1)}, roster)
    assert not (tmp_path / "out/results").exists()
