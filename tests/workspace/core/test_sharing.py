"""Threads, other workspaces on the same folder, and Ctrl+C."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from labkit import Workspace
from labkit.transforms import Output, transform_polars
from labkit.workspace.builds.runner import Runner
from tests.workspace.pipelines import ids, rows


@pytest.fixture
def ws(tmp_path):
    with Workspace(tmp_path / "workspace") as workspace:
        yield workspace


def test_threads_that_wait_for_one_job_compute_it_once(ws, tmp_path):
    @transform_polars(Output("out"))
    def slow():
        with (tmp_path / "calls").open("a", encoding="utf-8") as calls:
            calls.write("x")
        time.sleep(0.1)
        return rows(1)

    ws.publish(slow)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(ws.build, ["out"] * 3))
    assert (tmp_path / "calls").read_text(encoding="utf-8") == "x"


def test_a_retry_does_not_wait_for_the_idle_workspace_that_made_the_first_attempt(ws, tmp_path):
    @transform_polars(Output("out"))
    def works_the_second_time():
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            raise OSError
        return rows(1)

    ws.publish(works_the_second_time)
    ws.build("out", retries=1, backoff=timedelta(milliseconds=1), wait=False)
    ws.scheduler.wait((tmp_path / "tried").exists)
    time.sleep(0.01)
    with Workspace(ws.path) as server:
        server.scheduler.tick()
    assert ids(ws, "out") == [1]


def interrupt(*_):
    raise KeyboardInterrupt


def test_ctrl_c_as_a_deploy_starts_leaves_the_dataset_free(ws, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Runner, "_compute", interrupt)
        ws.deploy(rows(1), "out")
    ws.deploy(rows(2), "out")
    assert ids(ws, "out") == [2]


def test_ctrl_c_anywhere_in_a_nested_catalog_change_stays_a_keyboard_interrupt(ws):
    class InterruptedAfterRelease:
        def __getattr__(self, name):
            return getattr(connection, name)

        def execute(self, sql, *values):
            cursor = connection.execute(sql, *values)
            return interrupt() if sql.startswith("RELEASE") else cursor

    connection, ws.catalog._local.connection = ws.catalog.connection, InterruptedAfterRelease()
    with pytest.raises(KeyboardInterrupt):
        ws.write("out", rows(1))
    assert not connection.in_transaction


def test_opening_clears_the_locks_of_dead_processes_and_keeps_those_of_live_ones(ws):
    (dead := ws.path / "locks" / ("0" * 32)).touch()
    with ws.transaction("out", "SNAPSHOT") as transaction:
        Workspace(ws.path).close()
        transaction.write("a.parquet", rows(1))
    assert not dead.exists()
    assert ids(ws, "out") == [1]


def test_ctrl_c_between_the_steps_of_a_build_cancels_it(ws, monkeypatch):
    ws.publish(transform_polars(Output("out"))(lambda: rows(1)))
    monkeypatch.setattr(Runner, "_compute", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ws.build("out")
    assert (ws.jobs("out")[0].status, ws.transactions("out")[0].status) == ("CANCELED", "ABORTED")
