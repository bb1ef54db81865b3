"""Where the real clock differs: jobs compute at once, a look can come late, and processes share the work."""

import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from labkit import Workspace
from labkit.errors import Refused
from labkit.transforms import Input, Output, incremental, transform
from labkit.triggers import cron, updated
from tests.workspace.schedules.scheduling import land, publish_copy

SCHEDULER = """
import pathlib, sys, time
from labkit import Workspace
with Workspace(sys.argv[1]) as workspace:
    print("ready", flush=True)
    while not pathlib.Path(sys.argv[1], "stop").exists():
        workspace.scheduler.tick()
        time.sleep(0.002)
"""


@pytest.fixture
def ws(tmp_path):
    with Workspace(tmp_path) as workspace:
        land(workspace)
        publish_copy(workspace, "clean", "feed")
        yield workspace


def scheduled_long_ago(ws, trigger):
    """As if no scheduler had looked since."""
    with Workspace(ws.path, datetime.now(UTC) - timedelta(days=30)) as earlier:
        earlier.create_schedule("s", "clean", trigger)
    return ws.schedule("s")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_the_real_clock_cannot_be_moved(ws):
    with pytest.raises(Refused, match="real clock"):
        ws.clock.advance(timedelta(hours=1))


def test_run_waits_for_its_build(ws):
    run = ws.create_schedule("s", "clean").run()
    assert (ws.builds.get(run.build).status, ws.read("clean").height) == ("SUCCEEDED", 1)


def test_times_missed_while_nothing_was_running_give_one_run(ws):
    schedule = scheduled_long_ago(ws, cron("0 9 * * *"))
    schedule.edit(description="An edit does not lose them.")
    for _ in range(3):
        ws.scheduler.tick()
    assert [run.result for run in schedule.runs()] == ["Succeeded"]


def test_a_missed_time_is_not_kept_for_an_event_after_the_next_look(ws):
    schedule = scheduled_long_ago(ws, cron("0 9 * * *") & updated("feed"))
    ws.scheduler.tick()
    land(ws)
    ws.scheduler.tick()
    assert schedule.runs() == []


def test_an_event_outlives_the_process_that_saw_it(ws):
    land(ws, "other")
    ws.create_schedule("s", "clean", updated("feed") & updated("other"))
    for dataset in ("feed", "other"):
        with Workspace(ws.path) as opened:
            assert opened.schedule("s").runs() == []
            land(opened, dataset)
            opened.scheduler.tick()
    assert [run.result for run in ws.schedule("s").runs()] == ["Succeeded"]


def test_a_schedule_that_triggers_itself_does_not_hold_up_the_rest(ws):
    schedule = ws.create_schedule("s", "clean", updated("feed") | updated("clean"), force=True)
    land(ws)
    for looks in (1, 2, 3):
        ws.scheduler.tick()
        assert len(schedule.runs()) == looks


def test_two_processes_share_one_trigger_and_never_commit_an_input_twice(ws):
    @incremental(strict_append=True)
    @transform.using(output=Output("log"), rows=Input("feed"))
    def append_new(output, rows):
        output.write_table(rows.polars())

    ws.publish(append_new)
    land(ws, "bell")
    for name in ("first", "second"):  # two schedules on one dataset, each seen by both processes
        ws.create_schedule(name, "log", updated("feed"))
    counted = ws.create_schedule("counted", "clean", updated("bell"), force=True)
    command = [sys.executable, "-c", SCHEDULER, ws.path]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as one,
        subprocess.Popen(command, stdout=subprocess.PIPE) as other,
    ):
        try:
            assert all(process.stdout.readline() for process in (one, other))
            for value in range(2, 42):
                ws.write("feed", pl.DataFrame({"value": [value]}), "APPEND")
                if value % 4 == 0:
                    land(ws, "bell")
                    wait_for(lambda rung=value // 4: len(counted.runs()) >= rung)
            wait_for(lambda: ws.staleness("log") is None and not ws.builds.unfinished_jobs())
        finally:
            (ws.path / "stop").touch()
    assert (one.returncode, other.returncode) == (0, 0)
    assert sorted(ws.read("log")["value"]) == list(range(1, 42))
    assert {job.status for job in ws.jobs("log")} <= {"SUCCEEDED", "DID_NOT_RUN"}
    assert len(counted.runs()) == 10
