"""A workspace's home project, and the verbs that drills and stories use."""

from datetime import timedelta

import polars as pl
import pytest

from labkit import BuildFailed, Workspace
from labkit.errors import Conflict, Refused
from labkit.transforms import Input, Output, incremental, transform
from labkit.triggers import updated
from tests.workspace.pipelines import ids

ROW = pl.DataFrame({"id": [1]})


def publish_copy(ws, output, source):
    @incremental(require_incremental=True)
    @transform.using(output=Output(output), rows=Input(source))
    def copy(output, rows):
        output.write_table(rows.polars())

    ws.publish(copy)


def test_the_home_project_is_kept_and_holds_what_has_no_leading_slash(tmp_path):
    with Workspace(tmp_path, project="Bikes") as ws:
        ws.write("raw/trips", ROW)
        publish_copy(ws, "/Lab/Bikes/clean", "raw/trips")
    with Workspace(tmp_path) as ws, ws.scratch_copy() as copy:
        assert (ws.project, copy.home, ws.project_of("clean")) == ("Bikes", "/Lab/Bikes", "Bikes")
        assert ws.users.projects_of(ws.user) == {"Bikes"}
        assert not ws.exists("/Lab/Supply Chain")
        run = copy.create_schedule("clean", "clean", updated("raw/trips"), projects="Bikes").run()
        copy.clock.advance(timedelta(minutes=1))
        assert (run.result, ids(copy, "/Lab/Bikes/clean")) == ("Succeeded", [1])
    with pytest.raises(Conflict, match="is 'Bikes'"):
        Workspace(tmp_path, project="Cars")


@pytest.mark.parametrize("project", ["", "a/b", "..", 7])
def test_a_home_project_that_cannot_be_a_folder_is_refused_and_not_kept(tmp_path, project):
    with pytest.raises(Refused, match="cannot name a folder"):
        Workspace(tmp_path, project=project)
    with Workspace(tmp_path) as ws:
        assert ws.home == "/Lab/Supply Chain"


def test_an_action_is_done_once_and_whole(ws):
    def fail():
        ws.write("raw", ROW, "APPEND")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ws.once("arrival", fail)
    assert ws.head("raw") is None
    assert [ws.once("arrival", lambda: ws.write("raw", ROW, "APPEND")) for _ in range(2)] == [True, False]
    assert ids(ws, "raw") == [1]


def test_copied_transforms_build_and_can_be_made_to_start_over(ws, tmp_path):
    for output, source in [("clean", "raw"), ("report", "clean"), ("aside", "raw")]:
        publish_copy(ws, output, source)
    with Workspace(tmp_path / "other") as other:
        other.copy_transforms(ws, "report")
        assert other.published("aside") is None
        other.write("raw", ROW)
        other.build("report")
        for _ in range(2):
            other.force_snapshots()
            assert [job.snapshot_cause["kind"] for job in other.build("report").jobs] == ["newSemantics"] * 2
        assert ids(other, "report") == [1]


def test_a_refused_snapshot_gives_its_cause_as_a_value(ws):
    publish_copy(ws, "clean", "raw")
    ws.write("raw", ROW)
    ws.build("clean")
    ws.write("raw", ROW)
    with pytest.raises(BuildFailed):
        ws.build("clean")
    job = ws.jobs("clean")[0]
    assert job.report.error_type == "SnapshotRefused"
    assert job.snapshot_cause == {"kind": "inputReplaced", "dataset": "raw"}
