"""`labkit serve` as a process: its token, its port, its clock and its restarts."""

import os
import re
import shutil
import subprocess
import sys
import time
from datetime import timedelta

import httpx
import polars as pl
import psutil
import pytest

from labkit import Workspace
from labkit.transforms import Input, Output, StringParam, transform_polars
from labkit.triggers import cron
from tests.api.serving import TOKEN, eventually, serving

NOTEBOOK = """
import os, sys, time
import polars as pl
import labkit
from labkit.transforms import Input, Output, incremental, transform
from labkit.triggers import updated

def in_cents(rows):
    return rows.with_columns(pl.col("price") * 100)

@incremental()
@transform.using(shipments=Input("raw/shipments"), out=Output("backbone"))
def backbone(shipments, out):
    if (rows := shipments.polars())["price"].min() < 0:
        sys.exit("a negative price")
    while os.path.exists(os.environ["HOLD"]):
        time.sleep(0.01)
    out.write_table(in_cents(rows))

ws = labkit.Workspace(sys.argv[1])
ws.write("raw/shipments", pl.DataFrame({"price": [1]}))
ws.publish(backbone)
ws.build("backbone")
ws.create_schedule("fresh", "backbone", updated("raw/shipments"))
"""


WITH_A_SHORT_GRACE = """
import runpy
from labkit.workspace.serving import timekeeper
timekeeper.GRACE_SECONDS = 0.2
runpy.run_module("labkit", run_name="__main__")
"""


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    (notebook := folder / "notebook.py").write_text(NOTEBOOK, encoding="utf-8")
    subprocess.run([sys.executable, notebook, folder / "workspace"], env=os.environ | {"HOLD": "no file"}, check=True)
    notebook.unlink()
    return folder / "workspace"


@pytest.fixture
def left_behind(published, tmp_path, monkeypatch):
    """A workspace whose pipeline was published by a process that has ended. Its jobs wait while `hold` exists."""
    monkeypatch.setenv("HOLD", str(tmp_path / "hold"))
    with Workspace(shutil.copytree(published, tmp_path / "workspace")) as workspace:
        yield workspace


def ship(workspace, price, type="APPEND"):
    workspace.write("raw/shipments", pl.DataFrame({"price": [price]}), type)


def reaches(workspace, *prices):
    eventually(lambda: sorted(workspace.read("backbone")["price"]) == list(prices))


def test_new_data_reaches_the_backbone_by_itself_across_a_kill(left_behind, tmp_path):
    with serving(left_behind.path) as served:
        ship(left_behind, 2)
        reaches(left_behind, 100, 200)
        assert left_behind.jobs("backbone")[0].rows_read == {"raw/shipments": 1}
        notes = left_behind.resources.ensure_dataset("notes", left_behind.user).rid
        opened = served.http.post(f"/api/v2/datasets/{notes}/transactions", json={"transactionType": "APPEND"}).json()
        served.http.post(f"/api/v2/datasets/{notes}/files/a/upload?transactionRid={opened['rid']}", content=b"kept")
        (tmp_path / "hold").touch()
        ship(left_behind, 3)
        eventually(lambda: left_behind.jobs("backbone")[0].status == "RUNNING")
    (tmp_path / "hold").unlink()
    ship(left_behind, 4)
    with serving(left_behind.path) as served:
        reaches(left_behind, 100, 200, 300, 400)
        served.http.post(f"/api/v2/datasets/{notes}/transactions/{opened['rid']}/commit").raise_for_status()
        assert left_behind.files("notes") == ["a"]


def test_the_scheduler_outlives_failing_jobs_and_its_own_errors(left_behind):
    with serving(left_behind.path) as served:
        ship(left_behind, -1)
        eventually(lambda: "a negative price" in served.log.read_text(encoding="utf-8"))
        left_behind.catalog.execute("ALTER TABLE events RENAME TO hidden")
        eventually(lambda: "will keep trying" in served.log.read_text(encoding="utf-8"))
        left_behind.catalog.execute("ALTER TABLE hidden RENAME TO events")
        ship(left_behind, 5, "SNAPSHOT")
        reaches(left_behind, 500)

        with Workspace(left_behind.path, left_behind.clock.now - timedelta(days=800)) as earlier:
            earlier.create_schedule("yearly", "backbone", cron("0 0 1 1 *"))
        yearly = left_behind.schedule("yearly")
        assert [run.result for run in eventually(yearly.runs)] == ["Ignored"]


def publish_unruly(workspace):
    @transform_polars(Output("unruly"), way=StringParam("hang"))
    def unruly(way):
        print(f"{way.value} \u2713 in process {os.getpid()}.")
        if way.value == "crash":
            os._exit(7)
        if way.value == "ask":
            input()
        time.sleep(600)

    workspace.publish(unruly)
    return workspace.create_schedule("unruly", "unruly", parameters={"way": None}, parallel_by="way")


def process_of(served, way):
    printed = rf"unruly_setups/{way} \| {way} .* in process (\d+)\."
    return psutil.Process(int(eventually(lambda: re.search(printed, served.log.read_text(encoding="utf-8")))[1]))


def test_jobs_that_hang_or_crash_stop_no_other_and_a_cancel_ends_them(left_behind):
    schedule = publish_unruly(left_behind)
    with serving(left_behind.path, "--jobs", "2") as served:
        hanging, crashing, asking, last = (schedule.start(way=way).build for way in ("hang", "crash", "ask", "stay"))
        hung = process_of(served, "hang")
        ship(left_behind, 2)
        reaches(left_behind, 100, 200)
        left_behind.publish(transform_polars(Output("copy"), rows=Input("backbone"))(lambda rows: rows))
        left_behind.build("copy")  # which computes here, and must take no schedule's job
        assert left_behind.builds.get(crashing).jobs[0].status == "WAITING"  # one schedule never has every process
        served.http.post(f"/api/v2/orchestration/builds/{hanging}/cancel").raise_for_status()
        eventually(lambda: not hung.is_running())
        orphan = process_of(served, "stay")
        assert "exit code 7" in left_behind.builds.get(crashing).error
        assert "EOFError" in left_behind.builds.get(asking).error
        eventually(lambda: "unruly_setups/hang: CANCELED" in served.log.read_text(encoding="utf-8"))
    eventually(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)
    with Workspace(left_behind.path) as reopened:
        assert reopened.builds.get(last).status == "FAILED"


def test_a_token_is_made_and_the_lab_routes_can_be_switched_off(tmp_path, server):
    assert server.http.get("/api/lab/schedules").status_code == 200
    with serving(tmp_path, "--no-lab-routes", token=None) as served:
        assert len(served.token) >= 32
        assert served.http.get("/api/v2/admin/users/getCurrent").json()["username"] == "learner"
        assert served.http.get("/api/lab/schedules").status_code == 404
        served.process.terminate()
        assert served.process.wait(30) == 0 or os.name == "nt"
        assert served.log.read_text(encoding="utf-8") == ""


def test_a_port_in_use_is_a_plain_error(tmp_path, server):
    command = [sys.executable, "-m", "labkit", "serve", tmp_path, "--port", str(httpx.URL(server.url).port)]
    ended = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"LABKIT_TOKEN": TOKEN}, timeout=60
    )
    assert (ended.returncode, ended.stdout) == (2, "")
    assert "Choose another with --port" in ended.stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a terminated process at once")
def test_a_job_that_never_ends_does_not_keep_the_server_from_stopping(left_behind, tmp_path):
    (tmp_path / "hold").touch()
    with serving(left_behind.path, python=("-c", WITH_A_SHORT_GRACE)) as served:
        ship(left_behind, 2)
        eventually(lambda: left_behind.jobs("backbone")[0].status == "RUNNING")
        served.process.terminate()
        assert served.process.wait(60) == 0
        assert "Stopped during a job" in served.log.read_text(encoding="utf-8")
    (tmp_path / "hold").unlink()
    left_behind.build("backbone")
    assert sorted(left_behind.read("backbone")["price"]) == [100, 200]
