"""A workspace that the released labkit wrote opens whole, and goes on."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from labkit import Workspace
from labkit.errors import LabkitError
from labkit.triggers import cron, schedule_failed
from tests import released

LEFT_AT = datetime(2027, 5, 3, 10, tzinfo=UTC)
PROGRAM = """
from datetime import datetime, timedelta
from math import nan
import polars as pl
import labkit
from labkit.transforms import Input, Output, incremental, transform, transform_polars
from labkit.triggers import cron, updated

ws = labkit.Workspace("workspace", now=datetime(2027, 5, 3, 8))
ws.write("raw", pl.DataFrame({"id": [1]}))

@incremental(strict_append=True)
@transform.using(output=Output("clean"), rows=Input("raw"))
def clean(output, rows):
    output.write_table(rows.polars())

def copy(output, source):
    ws.publish(transform_polars(Output(output), rows=Input(source))(lambda rows: rows))

ws.publish(clean)
copy("report", "clean")
copy("aside", "raw")
copy("summary", "aside")
ws.create_schedule("hourly", "report", cron("30 * * * *") & updated("raw"), upstream=True, parameters={"x": nan})
ws.create_schedule("resting", "clean", cron("* * * * *") | updated("raw")).pause()
ws.write("raw", pl.DataFrame({"id": [2]}), "APPEND")
ws.clock.advance(timedelta(hours=2))
ws.write("raw", pl.DataFrame({"id": [3]}), "APPEND")
ws.create_schedule("queued", "summary", upstream=True).start()
ws.create_schedule("emptied", "aside", cron("10 * * * *")).edit(parameters=None)
ws.create_schedule("broken", "clean", cron("10 * * * *")).edit(parameters=["day"])
ws.close()
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    (folder / "program.py").write_text(PROGRAM, encoding="utf-8")
    released.python("program.py", cwd=folder)
    return folder / "workspace"


@pytest.fixture
def folder(written, tmp_path):
    return shutil.copytree(written, tmp_path / "old")


def layout(folder):
    """The format, each table's columns and each index's definition."""
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as catalog:
        found = {"format": catalog.execute("PRAGMA user_version").fetchone()}
        for kind, name, sql in catalog.execute("SELECT type, name, sql FROM sqlite_schema").fetchall():
            found[name] = catalog.execute(f"PRAGMA table_info({name})").fetchall() if kind == "table" else sql
        return found


def test_processes_that_open_it_at_once_leave_the_tables_of_a_new_workspace(folder, ws):
    program = "import sys; from labkit import Workspace; print(flush=True); input(); Workspace(sys.argv[1]).close()"
    command = [sys.executable, "-c", program, folder]
    openers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(2)]
    for opener in openers:
        opener.stdout.readline()
    for opener in openers:
        opener.stdin.write(b"\n")
    for opener in openers:
        opener.communicate()
    assert [opener.returncode for opener in openers] == [0, 0]
    assert layout(folder) == layout(ws.path)


def test_a_migration_that_fails_changes_nothing(folder):
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as catalog:
        catalog.execute("CREATE TABLE producers_by_spec (in_the_way)")
    before = layout(folder)
    with pytest.raises(LabkitError, match="is unchanged"):
        Workspace(folder)
    assert layout(folder) == before


def test_its_schedules_and_queued_jobs_go_on(folder):
    with Workspace(folder, LEFT_AT) as ws:
        ws.clock.advance(timedelta(hours=1))
        ws.write("raw", pl.DataFrame({"id": [4]}), "APPEND")
        ws.clock.advance(timedelta(hours=1))
        assert [f"{run.time:%H:%M}" for run in ws.schedule("hourly").runs()] == ["11:30", "10:30", "08:30"]
        assert [job.rows_read["raw"] for job in ws.jobs("clean")] == [1, 1, 2]
        assert sorted(ws.read("report")["id"]) == [1, 2, 3, 4]
        assert sorted(ws.read("summary")["id"]) == [1, 2, 3]
        assert ws.schedule("queued").run().result == "Succeeded"
        assert ws.schedule("resting").runs() == []
        assert [run.result for run in ws.schedule("emptied").runs()] == ["Succeeded", "Ignored"]


def test_a_stored_definition_that_cannot_run_fails_only_its_own_runs_until_it_is_edited(folder):
    with Workspace(folder, LEFT_AT) as ws:
        ws.catalog.execute(  # as if it had been saved on a machine with other time zones
            "UPDATE schedule_versions SET definition = replace(definition, 'UTC', 'Moon/Tycho') WHERE schedule = ?",
            ws.schedule("emptied").rid,
        )
        alarm = ws.create_schedule("alarm", "clean", schedule_failed("broken"))
        ws.clock.advance(timedelta(hours=2))
        broken, elsewhere = ws.schedule("broken"), ws.schedule("emptied")
        assert [run.result for run in broken.runs()] == ["Failed", "Failed"]
        assert "parameters are a dict" in broken.runs()[0].error
        assert "'Moon/Tycho' is not a time zone" in elsewhere.runs()[0].error
        assert (len(alarm.runs()), len(ws.schedule("hourly").runs()), len(ws.find_schedules())) == (2, 2, 6)
        broken.edit(parameters=None)
        elsewhere.edit(trigger=cron("10 * * * *"))
        ws.clock.advance(timedelta(hours=1))
        assert [schedule.runs()[0].result for schedule in (broken, elsewhere)] == ["Ignored", "Ignored"]


def test_a_time_that_a_simulation_left_in_the_future_is_brought_back(folder):
    with Workspace(folder, LEFT_AT - timedelta(days=100)) as ws:
        ws.clock.advance(timedelta(hours=1))
        assert f"{ws.schedule('hourly').runs()[0].time:%m-%d %H:%M}" == "01-23 10:30"
