"""Whatever happens, each source row reaches the destination once."""

import random
import subprocess
import sys
import tempfile
import time
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from labkit import Workspace
from labkit.errors import Conflict
from labkit.triggers import updated
from tests.workspace.workloads.dock import DESTINATION, NOW, SOURCE, ids, incremental, rows

EVENTS = st.one_of(
    st.tuples(st.just("land"), st.integers(0, 3)),
    st.tuples(st.just("start"), st.sampled_from([None, "rejected", "lost request", "lost reply"])),
    st.tuples(st.just("wait"), st.sampled_from([30, 60, 150])),
    st.tuples(st.sampled_from(["kill", "cancel", "build", "reset"]), st.none()),
)


class Story:
    def __init__(self, folder):
        self.ws, self.landed = Workspace(folder, NOW, scratch="story"), [0]
        self.ws.write(SOURCE, rows(0))

    @property
    def workload(self):
        return self.ws.workloads.get("w")

    def land(self, count):
        batch = range(len(self.landed), len(self.landed) + count)
        self.ws.write(SOURCE, rows(*batch), "APPEND")
        self.landed += batch

    def start(self, fault):
        self.workload.start(fault=fault)

    def wait(self, seconds):
        self.ws.clock.advance(timedelta(seconds=seconds))

    def kill(self, _):
        """Closing drops the process's lock and leaves its job running, as death does."""
        self.ws.close()
        self.ws = Workspace(self.ws.path, self.ws.clock.now, scratch="story")

    def cancel(self, _):
        for job in self.ws.builds.unfinished_jobs():
            self.ws.builds.cancel(job.build)

    def build(self, _):
        self.ws.build(DESTINATION, wait=False)

    def reset(self, _):
        try:
            self.workload.migrate("reset")
        except Conflict:
            assert self.ws.builds.unfinished_jobs()


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(EVENTS, min_size=10, max_size=25), st.sampled_from(["wait", "skip"]), st.booleans())
def test_through_batches_faults_overlaps_and_kills(events, overlap, is_triggered):
    with tempfile.TemporaryDirectory() as folder:
        story = Story(folder)
        story.ws.workloads.save("w", incremental(overlap=overlap), trigger=updated(SOURCE) if is_triggered else None)
        for event, argument in events:
            getattr(story, event)(argument)
            if cursor := story.workload.cursor:
                behind = sum(version.rows for version in story.workload.versions() if version.number <= cursor)
                assert ids(story.ws) == story.landed[:behind]
        story.wait(3600)
        assert story.workload.run().status in ("Succeeded", "Up to date")
        assert ids(story.ws) == story.landed
        story.ws.close()


WORKER = """
import itertools, sys, labkit, polars as pl
ws = labkit.Workspace(sys.argv[1])
for turn, row in enumerate(itertools.count(int(sys.argv[2]))):
    ws.write("raw/dock", pl.DataFrame({"id": [row]}), "APPEND")
    ws.workloads.get("w").run()
    if turn == 0:
        print("running", flush=True)
"""


def test_through_real_processes_that_race_and_are_killed(tmp_path):
    chance = random.Random(7)
    with Workspace(tmp_path) as ws:
        ws.write(SOURCE, rows(0))
        workload = ws.workloads.save("w", incremental())
        commands = ([sys.executable, "-c", WORKER, tmp_path, str(number * 10**6)] for number in (1, 2, 3))
        workers = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
        try:
            assert all(worker.stdout.readline() for worker in workers)
            for worker in workers:
                time.sleep(chance.uniform(0.05, 0.3))
                assert worker.poll() is None
                worker.kill()
        finally:
            for worker in workers:
                worker.kill()
                worker.communicate()
        workload.run()
        assert len(ids(ws)) > 3
        assert ids(ws) == ids(ws, SOURCE)
