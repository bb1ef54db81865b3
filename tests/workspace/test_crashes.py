"""Real processes, killed at random moments or racing each other. LABKIT_TEST_KILLS sets how many kills."""

import os
import random
import subprocess
import sys
import time

import labkit
from tests.workspace.pipelines import copier, ids, rows

WORKER = """
import itertools, sys, polars as pl, labkit
ws, first, count = labkit.Workspace(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
print("ready", flush=True)
sys.stdin.readline()
for number in range(first, first + count):
    batch = pl.DataFrame({"id": [number, -number]})
    if number % 2 and count > 1000:
        with ws.transaction("in", "APPEND") as tx:
            tx.write(f"{number}-a.parquet", batch.head(1))
            tx.write(f"{number}-b.parquet", batch.tail(1))
    else:
        ws.write("in", batch, "APPEND")
    print(number, flush=True)
    ws.build("out")
"""


def start_workers(folder, firsts, count):
    commands = ([sys.executable, "-c", WORKER, folder, str(first), str(count)] for first in firsts)
    workers = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for command in commands
    ]
    for worker in workers:
        assert worker.stdout.readline() == "ready\n"
    for worker in workers:
        worker.stdin.close()
    return workers


def prepare(folder):
    workspace = labkit.Workspace(folder)
    workspace.write("in", rows())
    workspace.publish(copier("in", "mid", strict_append=True))
    workspace.publish(copier("mid", "out", strict_append=True))
    return workspace


def test_a_kill_at_any_moment_loses_nothing_repeats_nothing_and_locks_nothing(tmp_path):
    prepare(tmp_path).close()
    chance, acknowledged = random.Random(7), set()
    for kill in range(1, 1 + int(os.environ.get("LABKIT_TEST_KILLS", "8"))):
        [worker] = start_workers(tmp_path, [kill * 100_000], 100_000)
        with worker:
            time.sleep(chance.uniform(0, 0.15))
            worker.kill()
            acknowledged |= {int(line) for line in worker.stdout if line.endswith("\n")}
        with labkit.Workspace(tmp_path) as ws:
            assert all(tx.status != "OPEN" for name in ("in", "mid", "out") for tx in ws.transactions(name))
            landed = ids(ws, "in")
            assert acknowledged <= set(landed)
            assert landed == sorted({sign * number for number in landed for sign in (1, -1)})
            ws.build("out")
            assert ids(ws, "out") == landed
    assert acknowledged


def test_processes_that_write_and_build_at_once_never_commit_the_same_input_twice(tmp_path):
    with prepare(tmp_path) as ws:
        for worker in start_workers(tmp_path, [1000, 2000, 3000], 20):
            with worker:
                assert worker.wait() == 0
        ws.build("out")
        assert ids(ws, "out") == ids(ws, "in")
        assert len(set(ids(ws, "in"))) == 120
