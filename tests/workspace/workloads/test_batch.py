"""Batch and windowed workloads."""

from datetime import date, timedelta

import polars as pl
import pytest

from labkit.errors import Refused
from labkit.triggers import cron
from tests.workspace.workloads.dock import DESTINATION, SOURCE, batch, ids, rows, task

SAT, SUN, MON = date(2027, 5, 1), date(2027, 5, 2), date(2027, 5, 3)
IN_WINDOW = "FROM raw.dock WHERE day >= $window_start AND day < $window_end"


def test_each_run_records_its_sql_and_parameters(ws):
    workload = ws.workloads.save("w", batch(sql := "FROM raw.dock WHERE id >= $Least", parameters={"least": 1}))
    first = workload.run({"least": 2})
    assert ids(ws) == [2]
    ws.workloads.save("w", batch("FROM raw.dock WHERE id < $least", parameters={"least": 1})).rerun(first)
    assert ids(ws) == [1]
    assert (workload.runs()[1].sql, workload.runs()[1].parameters, workload.cursor) == ([sql], {"least": 2}, None)


def test_a_parameter_is_a_value_and_never_sql(ws):
    workload = ws.workloads.save(
        "w", batch("SELECT $text AS text, $day::DATE + 1 AS day", parameters={"text": None, "day": SAT})
    )
    with pytest.raises(Refused, match="text needs a value"):
        workload.run()
    workload.run({"text": (text := "O'Brien' OR 1 = 1; --")})
    assert ws.read(DESTINATION).rows() == [(text, SUN)]


def test_run_values_follow_the_workspace_clock(ws):
    run = ws.workloads.save("w", batch("SELECT $run_date AS day, $run_id AS run")).run()
    assert ws.read(DESTINATION).rows() == [(MON, run.rid)]


def test_tasks_run_in_order_and_stop_after_a_failure(ws):
    def tasks(first):
        return [
            task("SELECT 0 AS id", destination="out/done", depends_on=["sum"]),
            task("SELECT sum(id) AS id FROM out.first", tables=["out/first"], name="sum"),
            task(first, tables=[SOURCE], destination="out/first"),
        ]

    run = ws.workloads.save("w", {"tasks": tasks("SELECT nope FROM dock")}).run()
    assert (run.status, run.commits) == ("Failed", [])
    assert "nope" in run.note
    assert len(ws.workloads.save("w", {"tasks": tasks("FROM dock")}).run().commits) == 3
    assert ids(ws) == [3]


def test_a_view_is_read_afresh_and_can_be_redefined(ws):
    ws.workloads.save_view("raw/odd", "FROM dock WHERE id % 2 = 1", [SOURCE])
    workload = ws.workloads.save("w", {"tasks": [task("FROM raw.odd", tables=["raw/odd"])]})
    ws.write(SOURCE, rows(3), "APPEND")
    workload.run()
    assert ids(ws) == [1, 3]
    ws.workloads.save_view("raw/odd", "FROM dock WHERE id = 3", [SOURCE])
    workload.run()
    assert ids(ws) == [3]


@pytest.mark.parametrize(
    ("overlap", "second", "copies"), [("wait", "Waiting", 2), ("skip", "Skipped", 1), ("allow", "Running", 2)]
)
def test_overlap(ws, overlap, second, copies):
    workload = ws.workloads.save("w", {"tasks": [task(tables=[SOURCE], publish="append")], "overlap": overlap})
    assert (workload.start().status, workload.start().status) == ("Running", second)
    ws.clock.advance(timedelta(hours=1))
    assert ids(ws) == sorted([1, 2] * copies)


@pytest.mark.parametrize(
    ("sql", "advice"), [("SELECT id, id FROM dock", "rename it"), ("SELECT INTERVAL 1 DAY AS wait", "date_diff")]
)
def test_a_result_that_no_table_can_hold_fails_with_advice(ws, sql, advice):
    assert advice in ws.workloads.save("w", batch(sql)).run().note


@pytest.fixture
def windowed(ws):
    ws.write(SOURCE, pl.DataFrame({"id": [1, 2, 3], "day": [SAT, SUN, MON]}))
    return ws.workloads.save("w", batch(IN_WINDOW, window={"column": "day"}), trigger=cron("0 1 * * *", "UTC"))


def test_a_window_is_by_default_the_last_whole_one(ws, windowed):
    assert windowed.run().parameters == {"window_start": "2027-05-02T00:00:00", "window_end": "2027-05-03T00:00:00"}
    assert ids(ws) == [2]
    ws.clock.advance(timedelta(days=1))
    assert ids(ws) == [2, 3]


def test_a_late_row_is_missed_until_its_window_is_run_again(ws, windowed):
    saturday = windowed.run(window=(SAT, SUN))
    ws.write(SOURCE, pl.DataFrame({"id": [4], "day": [SAT]}), "APPEND")
    windowed.run(window=("2027-05-02", "2027-05-03"))
    assert ids(ws) == [1, 2]
    windowed.rerun(saturday)
    assert ids(ws) == [1, 2, 4]
    assert len(windowed.backfill(SAT, MON + timedelta(1))) == 3
    assert ids(ws) == [1, 2, 3, 4]


def test_rows_outside_the_window_fail_the_run(ws, windowed):
    run = ws.workloads.save("w", batch(IN_WINDOW.replace("<", "<="), window={"column": "day"})).run()
    assert (run.status, run.commits) == ("Failed", [])
    assert "day < $window_end" in run.note


@pytest.mark.parametrize("window", [(SUN, SAT), ("Saturday", SUN), SAT])
def test_a_bad_window_is_refused(windowed, window):
    with pytest.raises(Refused, match=r"window|not a time"):
        windowed.run(window=window)
    assert windowed.runs() == []
