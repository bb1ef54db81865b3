"""Ctrl+C anywhere in a write, a build or a story loses nothing, repeats nothing and locks nothing."""

import sqlite3
import sys
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial

import pytest

from labkit import Workspace
from tests.workspace.interrupting import at_each_point
from tests.workspace.pipelines import copier, ids, rows

# An interrupt may land in a library's __del__, or between its opening a file and entering the `with`.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")


class Fresh:
    """Makes a new workspace for each point, so that every point is reached by the same steps."""

    def __init__(self, folder, now):
        self.folder = folder
        self.now = now
        self.made = 0
        self.ws = None

    def open(self):
        if self.ws:
            self.ws.close()
        self.made += 1
        self.ws = Workspace(self.folder / str(self.made), self.now, scratch="test")
        self.ws.write("in", rows(1))
        return self.ws


def assert_free(ws):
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
def test_a_write_is_whole_or_absent_and_later_ones_last(tmp_path, action):
    fresh = Fresh(tmp_path, now=None)
    for point in at_each_point(lambda: partial(action, fresh.open()), sample=25):
        assert_free(fresh.ws)
        fresh.ws.write("in", rows(4), "APPEND")
        with Workspace(fresh.ws.path) as other:
            assert ids(other, "in") in ([1, 4], [1, 2, 3, 4]), point


@pytest.mark.parametrize("now", [None, datetime(2027, 5, 3, tzinfo=UTC)], ids=["real", "simulated"])
def test_a_build_can_be_run_again(tmp_path, now):
    fresh = Fresh(tmp_path, now)

    def prepare():
        ws = fresh.open()
        ws.publish(copier())
        ws.build("out")
        write(ws)
        return partial(ws.build, "out")

    for point in at_each_point(prepare, sample=20):
        assert_free(fresh.ws)
        fresh.ws.build("out")
        with Workspace(fresh.ws.path) as other:
            assert ids(other, "out") == [1, 2, 3], point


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
