"""Ctrl+C anywhere in a write, a build or a story loses nothing, repeats nothing and locks nothing."""

import shutil
import sqlite3
import sys
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial

import pytest

import labkit
from labkit import Workspace
from labkit.course import attempts
from labkit.supply_chain.unit07_workloads.world import WORKLOAD
from tests.workspace.interrupting import at_each_point
from tests.workspace.pipelines import copier, ids, rows

# An interrupt may land in a library's __del__, or between its opening a file and entering the `with`.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")


@pytest.fixture
def copies(tmp_path):
    """Opens a new copy of a closed workspace for each point, so that every point is reached by the same steps."""
    opened = []

    def open_copy(original):
        while opened:
            opened.pop().close()
            shutil.rmtree(tmp_path / "copy")
        now = original.clock.now if original.clock.is_simulated else None
        opened.append(Workspace(shutil.copytree(original.path, tmp_path / "copy"), now, scratch="test"))
        return opened[0]

    return open_copy


def assert_free(ws):
    """Another connection can write, so all that `ws` reads is committed; and no dataset is held."""
    with closing(sqlite3.connect(ws.path / "catalog.sqlite", timeout=0)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert not other.execute("SELECT * FROM transactions WHERE status = 'OPEN'").fetchall()
    assert not ws.builds.unfinished_jobs()


def write(ws):
    ws.write("in", rows(2, 3), "APPEND")


def write_two_files(ws):
    with ws.transaction("in", "APPEND") as transaction:
        transaction.write("a.parquet", rows(2))
        transaction.write("b.parquet", rows(3))


def deploy(ws):
    ws.deploy(rows(1, 2, 3), "in")


@pytest.mark.parametrize("action", [write, write_two_files, deploy])
def test_a_write_is_whole_or_absent_and_later_ones_last(tmp_path, copies, action):
    with Workspace(tmp_path / "original") as original:
        original.write("in", rows(1))
    for ws in at_each_point(partial(copies, original), action, sample=25):
        ws.write("in", rows(4), "APPEND")
        assert_free(ws)
        assert ids(ws, "in") in ([1, 4], [1, 2, 3, 4])


@pytest.mark.parametrize("now", [None, datetime(2027, 5, 3, tzinfo=UTC)], ids=["real", "simulated"])
def test_a_build_can_be_run_again(tmp_path, copies, now):
    with Workspace(tmp_path / "original", now) as original:
        original.write("in", rows(1))
        original.publish(copier())
        original.build("out")
        write(original)
    for ws in at_each_point(partial(copies, original), lambda ws: ws.build("out"), sample=20):
        assert_free(ws)
        ws.build("out")
        assert ids(ws, "out") == [1, 2, 3]


def test_an_interrupt_on_entering_exit_ends_the_catalogs_transaction(ws):
    def on_exit(frame, event, _):
        if event == "call" and frame.f_code.co_name == "__exit__":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as kept, ws.catalog.atomic():
        ws.write("lost", rows(1))
        sys.setprofile(on_exit)
    assert kept.traceback[-2].name == "__exit__"
    assert_free(ws)
    assert not ws.resources.find("lost")


def test_an_abort_that_is_rolled_back_keeps_its_files(ws):
    draft = ws.datasets.begin("in", "SNAPSHOT", ws.user)
    draft.add(ws.datasets.blobs.put_frame(rows(1)))
    with suppress(KeyboardInterrupt), ws.catalog.atomic():
        draft.abort()
        raise KeyboardInterrupt
    draft.commit()
    assert ids(ws, "in") == [1]


def read_all(ws):
    """Each dataset's rows and how each of its transactions ended."""
    found = {}
    for name in (dataset.name for dataset in ws.resources.datasets()):
        statuses = [transaction.status for transaction in ws.transactions(name)]
        found[name] = statuses, ws.read(name).rows() if "COMMITTED" in statuses else None
    return found


@pytest.mark.parametrize(("unit", "story", "sample"), [(4, "batch 1", 15), (7, "the line drops", 5)])
def test_a_story_that_is_played_again_has_happened_once(tmp_path, monkeypatch, unit, story, sample):
    monkeypatch.chdir(tmp_path)

    def prepare():
        lab = labkit.open_unit(unit)
        if unit == 7:
            source = {"table": {"catalog_id": "Supply Chain", "namespace": ["private"], "name": "arrivals"}}
            config = {"tasks": [{"sql": "FROM arrivals", "destination": "out"}], "incremental_source": source}
            lab.workspace.workloads.save(WORKLOAD, config)
        return lab

    (undisturbed := prepare()).play(story)
    once = read_all(undisturbed.workspace)
    for lab in at_each_point(prepare, lambda lab: lab.play(story), sample):
        assert_free(lab.workspace)
        lab.play(story)
        assert read_all(lab.workspace) == once
        assert attempts.load(lab.workspace.path.parent, seed=1).played == [story]
