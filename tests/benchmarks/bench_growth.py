"""Ten times the size should cost at most 13 times the CPU time. Name cases as arguments to run only those."""

import gc
import sys
import tempfile
import time
from datetime import timedelta
from itertools import pairwise

import polars as pl

from labkit import Workspace
from labkit.transforms import Input, Output, StringParam, incremental, transform, transform_polars
from labkit.triggers import cron, updated
from tests.workspace.schedules.scheduling import MIDNIGHT, land, publish_copy

LIMIT = 13
REPEATS = 3
CASES = {}


def case(size):
    """Registers a function that prepares a workspace for a size, and returns the work to measure."""

    def register(prepare):
        CASES[prepare.__name__] = prepare, size
        return prepare

    return register


def advancing(ws, **by):
    return lambda: ws.clock.advance(timedelta(**by))


def publish_chain(ws, length):
    names = ["feed", *(f"link/{number}" for number in range(length))]
    for source, output in pairwise(names):
        publish_copy(ws, output, source)
    return names


def publish_labelled(ws):
    ws.publish(transform_polars(Output("out"), key=StringParam(""))(lambda key: pl.DataFrame({"key": [key.value]})))


@case(1)
def days_of_a_cron_every_minute(ws, size):
    publish_copy(ws, "out", "feed")
    ws.create_schedule("s", "out", cron("* * * * *"))
    return advancing(ws, days=size)


@case(50)
def forced_runs_of_one_schedule(ws, size):
    publish_copy(ws, "out", "feed")
    ws.create_schedule("s", "out", cron("0 * * * *"), force=True)
    return advancing(ws, hours=size)


@case(40)
def schedules_at_one_instant(ws, size):
    for number in range(size):
        publish_copy(ws, f"out/{number}", "feed")
        ws.create_schedule(f"s{number}", f"out/{number}", cron("0 9 * * *"))
    return advancing(ws, days=1)


@case(40)
def schedules_at_different_times(ws, size):
    for number in range(size):
        publish_copy(ws, f"out/{number}", "feed", minutes=500)
        ws.create_schedule(f"s{number}", f"out/{number}", cron(f"{number % 60} {1 + number // 60} * * *"))
    return advancing(ws, days=1)


@case(40)
def forced_schedules_of_one_dataset(ws, size):
    publish_copy(ws, "out", "feed")
    for number in range(size):
        ws.create_schedule(f"s{number}", "out", cron("0 9 * * *"), force=True)
    return advancing(ws, days=1)


@case(40)
def schedules_that_trigger_the_next(ws, size):
    for source, output in pairwise(publish_chain(ws, size)):
        ws.create_schedule(output, output, updated(source))
    land(ws)
    return advancing(ws, days=1)


@case(20)
def transforms_in_a_chain(ws, size):
    names = publish_chain(ws, size)
    return lambda: ws.build(names[-1])


@case(40)
def targets_of_one_build(ws, size):
    names = [f"out/{number}" for number in range(size)]
    for name in names:
        publish_copy(ws, name, "feed")
    return lambda: ws.build(names)


@case(40)
def transactions_in_a_backlog(ws, size):
    @incremental(v2_semantics=True, strict_append=True)
    @transform.using(output=Output("out"), rows=Input("feed", transaction_limit=1))
    def one_at_a_time(output, rows):
        output.write_table(rows.polars())

    ws.publish(one_at_a_time)
    for _ in range(size - 1):
        land(ws)
    ws.create_schedule("s", "out", cron("0 1 * * *"), retrigger=True)
    return advancing(ws, days=1)


def running_for_each_key(ws, schedule, size):
    def work():
        for number in range(size):
            schedule.start(key=str(number))
        ws.clock.advance(timedelta(days=1))

    return work


@case(100)
def run_setups(ws, size):
    publish_labelled(ws)
    return running_for_each_key(ws, ws.create_schedule("s", "out", parameters={"key": ""}, parallel_by="key"), size)


@case(40)
def pending_runs(ws, size):
    publish_labelled(ws)
    return running_for_each_key(ws, ws.create_schedule("s", "out", parameters={"key": ""}), size)


@case(100)
def schedules_to_search(ws, size):
    for number in range(size // 10):
        publish_copy(ws, f"out/{number}", "feed")
    for number in range(size):
        ws.create_schedule(f"s{number}", f"out/{number // 10}")
    return lambda: [ws.find_schedules(dataset="out/1", sort="last_run") for _ in range(10)]


@case(100)
def schedules_to_save(ws, size):
    return lambda: [ws.create_schedule(f"s{n}", "feed", cron("0 9 * * *") & updated("feed")) for n in range(size)]


@case(100)
def datasets_to_write(ws, size):
    return lambda: [land(ws, f"raw/{number}") for number in range(size)]


@case(40)
def built_datasets_in_a_lineage(ws, size):
    ws.build(publish_chain(ws, size)[-1])
    return lambda: [ws.lineage() for _ in range(10)]


def cpu_seconds(prepare, size):
    with tempfile.TemporaryDirectory() as folder, Workspace(folder, MIDNIGHT, scratch="growth") as ws:
        land(ws)
        work = prepare(ws, size)
        gc.collect()
        started = time.process_time()
        work()
        return time.process_time() - started


def main():
    print(f"{'CPU seconds, the least of ' + str(REPEATS):36}{'size':>6}{'1x':>8}{'10x':>8}{'ratio':>8}")
    over = []
    for name in sys.argv[1:] or CASES:
        prepare, size = CASES[name]
        pairs = [(cpu_seconds(prepare, size), cpu_seconds(prepare, 10 * size)) for _ in range(REPEATS)]
        small, large = map(min, zip(*pairs, strict=True))
        print(f"{name.replace('_', ' '):36}{size:6}{small:8.2f}{large:8.2f}{large / small:8.1f}", flush=True)
        if large > LIMIT * small:
            over.append(name)
    if over:
        sys.exit(f"These grew more than {LIMIT} times: {', '.join(over)}.")


if __name__ == "__main__":
    main()
