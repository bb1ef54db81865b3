import shutil
from datetime import datetime, timedelta

import pytest

from labkit.course import load_course
from labkit.grading.gradebook.records import HandIn
from labkit.grading.gradebook.results import CourseRecord, Index, load_policy, save_index
from labkit.grading.gradebook.scores import score_folder
from tests.grading.gradebook.terms import DUE, download, grade, tiny_course, totals, work
from tests.grading.handing_in import run, write
from tests.review.classes import graded, handed_in

DAILY = "[late]\npercent_per_day = 10\n"
UNTIL = 'extensions = [{{learner = "ann", unit = {}}}]'


@pytest.mark.parametrize(
    ("settings", "time", "fields", "percent"),
    [
        ("due.2 = 2027-02-01", "2027-02-01 23:59:59", {}, 0),
        ("due.2 = 2027-02-01", "2027-02-02 00:00", {}, 10),
        ("due.2 = 2027-02-01", "2027-03-01 00:00", {}, 100),
        ("due.3 = 2027-02-01", "2027-03-01 00:00", {}, 0),
        ("due.2 = 2027-02-01T17:00:00-05:00", "2027-02-01 21:00+00:00", {}, 0),
        ("due.2 = 2027-02-01T17:00:00-05:00", "2027-02-01 21:00", {}, 10),
        ("due.2 = 2027-02-01", None, {"late": True}, 10),
        ("due.2 = 2027-02-01", "2027-02-04 12:00", {"days_late": 1}, 10),
        ("due.2 = 2027-02-03", "2027-02-04 12:00", {"days_late": 3}, 10),
        (UNTIL.format(2), "2027-02-04 12:00", {"days_late": 3}, 0),
        (UNTIL.format(3), "2027-02-04 12:00", {"days_late": 3}, 30),
        (UNTIL.format("2, until = 2027-02-02"), "2027-02-04 12:00", {"days_late": 3}, 20),
        (UNTIL.format("2, until = 2027-02-02"), None, {"late": True}, 0),
    ],
)
def test_a_file_loses_for_each_day_after_the_latest_of_its_deadlines(tmp_path, settings, time, fields, percent):
    hand_in = HandIn(time=time and datetime.fromisoformat(time), days_late=fields.get("days_late"))
    result = handed_in("ann", hand_in=hand_in, late=fields.get("late", False))
    (score,) = score_folder(graded(tmp_path, result, course_toml=DAILY + settings))
    assert score.penalty_percent == percent


@pytest.mark.parametrize(
    ("settings", "time", "note"),
    [
        ("due.2 = 2027-02-01", None, "nothing says when they were handed in"),
        ("due.3 = 2027-02-01", DUE[1], "gives no due date"),
        ('extensions = [{learner = "dee", unit = 2}]', None, "late.extensions, counted from 1, name nobody"),
    ],
)
def test_a_setting_that_can_have_no_effect_is_pointed_out(tmp_path, settings, time, note):
    graded(tmp_path, handed_in("ann", hand_in=HandIn(time=time)), course_toml=DAILY + settings)
    assert note in (tmp_path / "class.html").read_text(encoding="utf-8")


def test_the_courses_own_deadlines_are_kept_for_a_reviewer_who_lacks_it(tmp_path):
    settings = f'name = "tiny"\n{DAILY}due.1 = 2027-02-07T17:00:00-05:00\n{UNTIL.format("1, until = 2027-02-09")}'
    course = load_course(write(tiny_course(tmp_path / "tiny"), {"course.toml": settings}))
    recorded = CourseRecord.of(course)
    save_index(tmp_path / "out", Index(1, rows=[], replaces={}, course=recorded))
    shutil.rmtree(course.folder)
    assert load_policy(tmp_path / "out") == recorded.choices
    assert (len(recorded.choices.due), len(recorded.choices.extensions)) == (1, 1)


HEADER = "Identifier,Full name,Status,Grade,Maximum Grade,Last modified (submission)\n"
ON_TIME = 'Participant 1,Ann,Submitted for grading,,4,"Sunday, 7 February 2027, 9:15 AM"\n'
LATE = 'Participant 1,Ann,Submitted for grading - 4 days 2 hours late,,4,"Friday, 12 February 2027, 1:59 AM"\n'
BO = ON_TIME.replace("1,Ann", "2,Bo")


@pytest.fixture
def moodle(tmp_path):
    """Takes steps, and gives Ann's points. She earned 3 on time, and 4 with a file that loses half."""
    out = write(tmp_path / "out", {"course.toml": DAILY})

    def downloaded(points, days):
        files = {
            "Ann_1_assignsubmission_file/a.ipynb": work(1, points),
            "Bo_2_assignsubmission_file/a.ipynb": work(1, 1),
        }
        grade(out, download(tmp_path / f"{points}.zip", files, DUE[1] + timedelta(days=days)))

    def exported(sheet):
        write(tmp_path, {"sheet.csv": sheet})
        return run("export", out, "--moodle", tmp_path / "sheet.csv", "--out", tmp_path / "up.csv")

    return downloaded, exported, lambda: totals(out)["Ann"][0]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (0, 2, 1), (1, 2, 0)])
def test_a_late_resubmission_to_moodle_leaves_the_earlier_file_on_time(moodle, order):
    downloaded, exported, points = moodle
    steps = [lambda: downloaded(3, days=1), lambda: downloaded(4, days=6), lambda: exported(HEADER + LATE + BO)]
    for step in order:
        steps[step]()
    assert points() == 3


def test_a_worksheet_that_is_newer_than_the_download_penalises_nothing_in_it(moodle):
    downloaded, exported, points = moodle
    downloaded(3, days=1)
    assert "Download and grade again (1):\n  Ann (1)" in exported(HEADER + LATE + BO)
    assert points() == 3
    downloaded(4, days=6)
    assert "Download and grade again" not in exported(HEADER + LATE + BO)


def test_each_worksheet_tells_of_the_file_that_was_current_then(moodle):
    downloaded, exported, points = moodle
    downloaded(3, days=2)
    downloaded(4, days=6)
    exported(HEADER + LATE + BO)
    exported(HEADER + ON_TIME.replace("grading", "grading - 9 hours late").replace("Sunday, 7", "Monday, 8") + BO)
    assert points() == 2.7


@pytest.mark.parametrize("days", [-300, 300])  # as after zipping or copying the downloads anew
@pytest.mark.parametrize("sheet", [HEADER + LATE + BO, HEADER.replace("Last modified", "Other") + LATE + BO])
def test_without_true_dates_the_worksheet_tells_of_the_newest_file(moodle, sheet, days):
    downloaded, exported, points = moodle
    downloaded(4, days=days)
    exported(sheet)
    assert points() == 2
    downloaded(3, days=days - 1)
    assert points() == 3


def test_an_extension_that_moodle_granted_holds(moodle, tmp_path):
    downloaded, exported, points = moodle
    write(tmp_path / "out", {"course.toml": f"{DAILY}due.1 = 2027-02-07"})
    downloaded(4, days=6)
    exported(HEADER + LATE.replace("4 days 2 hours late", "Extension granted until: Friday") + BO)
    assert points() == 4
