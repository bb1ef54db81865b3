"""An invented college: each enrolment's result, from the last sitting of its exam. A pass is 50 or more."""

import random
from datetime import date, timedelta
from functools import cache

import polars as pl

from tests.slips.exercise import Exercise, Slip

CREDITS = {"ALG": 10, "BIO": 15, "CHE": 15, "DRA": 5, "ECO": 10, "FRE": 20}


@cache
def feeds():
    draw = random.Random(1)
    students, enrolments, sittings = [], [], []
    for student in range(1001, 1241):
        email = f"s{student}@college.example"
        students.append({"email": email, "programme": draw.choice(["arts", "science", "business", "science", None])})
        for course in draw.sample(sorted(CREDITS), draw.randint(1, 4)):
            typed = draw.choices([email, email.upper(), f"{email} ", f"guest{student}@mail.example"], [85, 6, 5, 4])[0]
            status = draw.choices(["enrolled", "withdrawn", None], [80, 12, 8])[0]
            enrolments.append({"student": student, "course": course, "email": typed, "status": status})
            for resit in range(draw.choices([0, 1, 2, 3], [10, 60, 22, 8])[0]):
                day = date(2025, 5, 1) + timedelta(days=40 * resit + draw.randrange(20))
                sittings.append({"student": student, "course": course, "sat": day, "mark": draw.randint(30, 80)})
    draw.shuffle(sittings)
    return {
        "enrolments": pl.DataFrame(enrolments),
        "students": pl.DataFrame(students),
        "sittings": pl.DataFrame(sittings),
        "courses": pl.DataFrame({"course": list(CREDITS), "credits": list(CREDITS.values())}),
    }


def in_polars(enrolments, students, sittings, courses):
    last = sittings.sort("sat").unique(["student", "course"], keep="last")
    table = enrolments.filter(pl.col("status").ne_missing("withdrawn"))
    table = table.with_columns(pl.col("email").str.strip_chars().str.to_lowercase())
    table = table.join(students, on="email", how="left")
    table = table.join(last, on=["student", "course"], how="left")
    table = table.join(courses, on="course", how="left")
    table = table.with_columns(earned=pl.when(pl.col("mark") >= 50).then("credits").otherwise(0))
    return table.select("student", "course", "programme", "mark", "earned")


def in_pandas(enrolments, students, sittings, courses):
    last = sittings.sort_values("sat").drop_duplicates(["student", "course"], keep="last")
    table = enrolments[enrolments["status"] != "withdrawn"].copy()
    table["email"] = table["email"].str.strip().str.lower()
    table = table.merge(students, on="email", how="left")
    table = table.merge(last, on=["student", "course"], how="left")
    table = table.merge(courses, on="course", how="left")
    table["earned"] = table["credits"].where(table["mark"] >= 50, 0)
    return table[["student", "course", "programme", "mark", "earned"]]


FIFTY_FAILS = Slip("a mark of just 50 fails", {">= 50": "> 50"})
INNER_TO_SITTINGS = Slip("inner join to sittings", {'"course"], how="left"': '"course"]'})
INNER_TO_STUDENTS = Slip("inner join to students", {'"email", how="left"': '"email"'})
FIRST_SITTING = Slip("first sitting kept", {'keep="last"': 'keep="first"'})
NO_OTHERWISE = Slip("when with no otherwise", {".otherwise(0)": ""})
CASE_KEPT = Slip("emails not lower-cased", {".str.lower()": ""})

RESULTS = Exercise(
    name="results",
    feeds=feeds,
    key=["student", "course"],
    money=[],
    solutions={"polars": in_polars, "pandas": in_pandas},
    slips={
        "polars": [
            FIFTY_FAILS,
            INNER_TO_SITTINGS,
            FIRST_SITTING,
            NO_OTHERWISE,
            Slip("!= drops a null status", {'.ne_missing("withdrawn")': ' != "withdrawn"'}),
            Slip("every sitting joined", {"join(last,": "join(sittings,"}),
            Slip("sittings not sorted before unique", {'.sort("sat")': ""}),
            Slip("sittings joined on the student alone", {'on=["student", "course"]': 'on="student"'}),
            Slip("emails not stripped", {".str.strip_chars()": ""}),
            Slip("emails not cleaned", {".str.strip_chars().str.to_lowercase()": ""}),
            Slip("best sitting kept, not the last", {'sort("sat")': 'sort("mark")'}),
            INNER_TO_STUDENTS + NO_OTHERWISE,
            FIFTY_FAILS + INNER_TO_SITTINGS,
        ],
        "pandas": [
            INNER_TO_STUDENTS,
            CASE_KEPT,
            Slip("withdrawn enrolments kept", {'[enrolments["status"] != "withdrawn"]': ""}),
            Slip("one sitting kept for each student", {'(["student", "course"], keep': '("student", keep'}),
            Slip("drop_duplicates keeps the first sitting", {', keep="last"': ""}),
            Slip("outer join to sittings", {'"course"], how="left"': '"course"], how="outer"'}),
            Slip("no sitting filled with a mark of 0", {"return table": 'return table.fillna({"mark": 0})'}),
            Slip("dropna on the whole table", {"return table": "return table.dropna()"}),
            Slip(
                "mean of the sittings",
                {
                    'drop_duplicates(["student", "course"], keep="last")': (
                        'groupby(["student", "course"], as_index=False)["mark"].mean()'
                    )
                },
            ),
            CASE_KEPT + INNER_TO_STUDENTS,
            CASE_KEPT + FIFTY_FAILS,
        ],
    },
)
