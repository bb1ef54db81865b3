"""A term of three units and thirty learners in each LMS, against totals that are worked out here by hand.

LABKIT_TEST_TERM=1 grades it through `labkit grade`, on real kernels and by a tiny course.
"""

import csv
import io
import math
import os
import random
import zipfile
from datetime import timedelta

import pytest

from labkit.grading.gradebook.reports import write_reports
from tests.grading.gradebook import terms
from tests.grading.gradebook.terms import DUE, STEPS, SYSTEMS, students, table, totals
from tests.grading.handing_in import rows, run, write
from tests.review.classes import reviewing

CLASS = students()
SETTINGS = """
counts = "{counts}"

[late]
penalty_percent = 5
percent_per_day = 10
due = {{1 = 2027-02-07, 2 = 2027-02-14T23:59:00, 3 = "2027-02-21 23:59"}}
extensions = [{{learner = "Doe, Ann", unit = 2, until = 2027-02-16}}]
"""


def by_hand(student, unit, lms, counts):
    scores = []
    for hours, points in student.hand_ins[unit]:
        has_extension = student is CLASS[0] and unit == 2
        days = max(math.ceil((hours - 48 * has_extension) / 24), 0)
        if lms == "Canvas":  # which says only whether a file was late
            days = 0 if has_extension else min(days, 1)
        scores.append(points * (95 - 10 * days) / 100 if days else points)
    return "" if not scores else round(max(scores) if counts == "best" else scores[-1], 2)


def expected_totals(lms, counts):
    found = {}
    for each in CLASS:
        units = [by_hand(each, unit, lms, counts) for unit in DUE]
        label = f"{each.name} ({each.login})" if each in CLASS[-2:] else each.name
        found[label] = [*units, round(sum(filter(None, units)), 2)]
    return found


def grade_the_term(folder, lms):
    """Each unit is downloaded just after its deadline and days later. The downloads are given in no order."""
    system = SYSTEMS[lms]
    roster = [["Name", "Login", "Email", "GitHub", "Also"]]
    for each in CLASS:
        own_id = {"Canvas": each.number, "Brightspace": f"9{each.number}"}.get(lms, "") if each in CLASS[-2:] else ""
        roster.append([each.name, each.login, f"{each.login}@example.edu", f"GH-{each.number}", own_id])
    out = write(folder / "grades", {"roster.csv": table(roster), "course.toml": SETTINGS.format(counts="best")})
    downloads = [
        system.download(folder / f"{unit}-{hours}.zip", CLASS, unit, DUE[unit] + timedelta(hours=hours))
        for unit in DUE
        for hours in (1, 120)
    ]
    random.Random(lms).shuffle(downloads)
    for paths in (downloads[:2], downloads[2:]):
        if os.environ.get("LABKIT_TEST_TERM"):
            run("grade", *paths, "--course", terms.tiny_course(folder / "tiny"), "--out", out)
        else:
            terms.grade(out, *paths)
    return out


def uploaded(paths, id_column):
    """The units' grades by login, from one file with a column for each or from a file for each."""
    grades = {}
    for place, path in enumerate(paths):
        text = path.read_text(encoding="utf-16" if path.suffix == ".xls" else "utf-8")
        for row in csv.DictReader(io.StringIO(text), delimiter="\t" if path.suffix == ".xls" else ","):
            if login := row[id_column].removeprefix("#").partition("@")[0]:
                cells = (
                    {place + 1: row["Grade"]}
                    if "Grade" in row
                    else {int(h[5]): row[h] for h in row if h.startswith("Unit")}
                )
                grades |= {(login, unit): float(cell) for unit, cell in cells.items() if cell}
    return grades


@pytest.mark.parametrize("lms", SYSTEMS)
def test_a_term_gives_the_totals_and_the_gradebook_that_were_worked_out_by_hand(tmp_path, lms):
    out = grade_the_term(tmp_path, lms)
    books = SYSTEMS[lms].gradebooks(tmp_path, CLASS)
    up = tmp_path / "up" / ("" if lms == "Moodle" else books[1].name)
    scale = 1 if lms == "GitHub" else 10 / STEPS
    for counts in ("best", "latest"):
        write(out, {"course.toml": SETTINGS.format(counts=counts)})
        said = run("export", out, *books, "--out", up)
        assert totals(out) == expected_totals(lms, counts)
        scores = {(each.login, unit): by_hand(each, unit, lms, counts) for each in CLASS for unit in DUE}
        scaled = {key: pytest.approx(points * scale, abs=0.0051) for key, points in scores.items() if points != ""}
        assert uploaded(sorted((tmp_path / "up").iterdir()), SYSTEMS[lms].id_column) == scaled
        assert not any(words in said for words in ("could not be matched", "Download and grade again", "replaced"))
    assert {row["status"] for row in rows(out / "grades.csv")} == {"graded", "superseded"}
    assert list(rows(out / "totals.csv")[0]) == ["learner", "unit_1", "unit_2", "unit_3", "total", "pending"]


def test_the_term_has_what_it_is_meant_to_test():
    best, latest = (expected_totals("Blackboard", counts) for counts in ("best", "latest"))
    assert best["Ann Doe"][:2] == [2.6, 3.4]
    assert best["Ann O'Neil"] == ["", "", "", 0]
    assert sum(best[name] != latest[name] for name in best) >= 5
    assert best != expected_totals("Canvas", "best")


@pytest.fixture
def small(tmp_path):
    """Ann resubmitted unit 1 late, and Bo handed in nothing else."""
    files = {
        "Lab 1_ann_attempt_2027-02-07-10-00-00_a.ipynb": terms.work(1, 2),
        "Lab 1_ann_attempt_2027-02-09-10-00-00_<b>.ipynb": terms.work(1, 4),
        "Lab 2_ann_attempt_2027-02-14-10-00-00_a.ipynb": terms.work(2, 1),
        "Lab 1_bo_attempt_2027-02-07-10-00-00_a.ipynb": terms.work(1, 0),
        "Lab 1_cy_attempt_2027-02-07-10-00-00_a.ipynb": terms.work(1, 3),
    }
    out = write(tmp_path / "grades", {"course.toml": SETTINGS.format(counts="best")})
    terms.grade(out, terms.download(tmp_path / "all.zip", files, DUE[2]))
    return out


def test_an_appeal_shows_one_learners_files_scores_and_marks(small):
    review = reviewing(small, reviewer="tutor")
    for points, reason in ((1, "It is <b>right</b>."), (0.5, "Half of it is.")):
        review.override(review.work("blackboard:ann")[-1], points, reason)
    review.reports.wait()
    assert "learner-ann.html" in run("appeal", small, "ANN")
    page = (small / "appeals" / "learner-ann.html").read_text(encoding="utf-8")
    for words in ("4.5 points", "2027-02-09 10:00", "2 days late: 25%", "superseded", "tutor", "100%, since replaced"):
        assert words in page
    assert "<b>right" not in page
    assert "_bo_" not in page
    run("appeal", small, "bo")
    assert "missing" in (small / "appeals" / "learner-bo.html").read_text(encoding="utf-8")
    assert "is called 'dee'" in run("appeal", small, "dee", expect=2)


def test_the_class_page_spans_the_units_and_lists_a_mistake_once(small):
    page = (small / "class.html").read_text(encoding="utf-8")
    assert "<b>1</b>handed in every unit" in page
    assert "<b>3 of 8</b>median total" in page
    assert page.count("lost rows") == 3  # in each unit, and across them
    assert "1.1, 1.2, 1.3, 1.4 lost rows" in page
    assert "<b>67%</b>" in page


def test_a_total_is_empty_while_a_file_awaits_grading(small):
    next(small.glob("results/bo-*.json")).unlink()
    write_reports(small)
    assert totals(small) == {"ann": [3, 1, 4], "bo": ["", "", ""], "cy": [3, "", 3]}


def test_each_assignment_gets_a_zip_of_its_own_feedback(tmp_path):
    files = {
        1: {"ann_1_901_a.ipynb": terms.work(1, 4), "bo_2_902_a.ipynb": terms.work(1, 4)},
        2: {"ann_1_903_a.ipynb": terms.work(2, 4), "bo_2_904_a.txt": "An essay."},
    }
    terms.grade(tmp_path / "out", *(terms.download(tmp_path / f"{n}.zip", files[n], DUE[n]) for n in files))
    for unit, uploads in files.items():
        with zipfile.ZipFile(tmp_path / f"out/feedback/unit-{unit}.zip") as archive:
            assert archive.namelist() == [name.replace("_a.", "_feedback.") for name in uploads]


BOOK = "Username,{} [Total Pts: 8 Score] |1,{} [Total Pts: 8 Score] |2\nann,,\nbo,,7\n"


@pytest.mark.parametrize(
    ("titles", "options", "cells"),
    [
        (("Lab: unit-02", "Unit 1. Part 1"), [], [["2.00", "6.00"], ["", "0.00"]]),
        (("Part 1", "Unit 2 quiz"), [], [["6.00"], ["0.00"]]),
        (("Unit 1", "Joins"), ["--column", "2=joins"], [["6.00", "2.00"], ["0.00", "7"]]),
        (("Unit 1", "Unit 2"), ["--unit", "2"], [["2.00"]]),
    ],
)
def test_each_unit_goes_to_its_own_column_and_no_other(small, titles, options, cells):
    write(small, {"book.csv": BOOK.format(*titles)})
    said = run("export", small, "--blackboard", small / "book.csv", "--out", small / "up.csv", *options)
    assert [[*row.values()][1:] for row in rows(small / "up.csv")] == cells
    assert ("Unit 2 has no column of its name" in said) == ("quiz" in titles[1])


@pytest.mark.parametrize(
    ("titles", "options", "message"),
    [
        (("Unit 1", "Lab unit 1"), [], "several columns 'Unit 1'"),
        (("A", "B"), ["--column", "1=A", "--column", "2=A"], "Two units cannot both"),
        (("A", "B"), ["--column", "5=A"], "Nobody has a grade in unit 5"),
        (("A", "B"), ["--unit", "1"], "no column 'Unit 1'"),
        (("A", "B"), ["--id", "Username"], "--csv and --id go together"),
    ],
)
def test_a_doubtful_column_is_refused(small, titles, options, message):
    write(small, {"book.csv": BOOK.format(*titles)})
    assert message in run("export", small, "--blackboard", "book.csv", "--out", "up.csv", *options, cwd=small, expect=2)
    assert not (small / "up.csv").exists()


def test_any_table_comes_back_whole_with_the_points(small):
    write(
        small, {"book.csv": "Mail;Unit 2;Note\nann@example.edu;-;=A1\nbo@example.edu;1,50;\ndee@example.edu;;;more\n"}
    )
    run("export", small, "--csv", small / "book.csv", "--id", "mail", "--out", small / "up.csv")
    assert (small / "up.csv").read_text(encoding="utf-8") == (
        "Mail;Unit 2;Note;;Unit 1\nann@example.edu;1,00;=A1;;3,00\n"
        "bo@example.edu;1,50;;;0,00\ndee@example.edu;;;more;\n"
    )
