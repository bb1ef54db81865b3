"""How scheduling, search and the schedule widgets grow, and how long unit 5 takes."""

import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta

import polars as pl

import labkit
from labkit import widgets
from labkit.course.judging import local_client
from labkit.supply_chain.unit05_schedules.world import tally
from labkit.triggers import cron, updated
from tests.benchmarks.timing import seconds


def measure(count):
    """`count` schedules on a tenth as many datasets, and one more that runs every hour."""
    with tempfile.TemporaryDirectory() as folder, labkit.Workspace(folder, datetime(2027, 5, 3, tzinfo=UTC)) as ws:
        ws.write("feed", pl.DataFrame({"kind": ["a"]}))
        for number in range(count // 10):
            ws.publish(tally(f"out/{number}", "feed", "kind"))
        for number in range(count):
            ws.create_schedule(f"s{number}", f"out/{number // 10}", cron("0 2 1 1 *") & updated("feed"))
        ws.write("feed", pl.DataFrame({"kind": ["b"]}))  # each now waits for its time
        ws.create_schedule("hourly", "out/0", cron("0 * * * *"))
        widgets.lineage(ws).widget.close()
        return {
            "100 simulated hourly runs": seconds(lambda: ws.clock.advance(timedelta(hours=100))),
            "a look with nothing due": seconds(ws.scheduler.tick),
            "search by dataset": seconds(lambda: ws.find_schedules(dataset="out/1", sort="last_run")),
            "the same over HTTP": seconds(lambda: local_client(ws).get("/lab/schedules", dataset="out/1")),
            "schedule_browser": seconds(lambda: widgets.schedule_browser(ws).widget),
            "lineage": seconds(lambda: widgets.lineage(ws).widget),
            "schedule_timeline": seconds(lambda: widgets.schedule_timeline(ws, "hourly").widget),
        }


def main():
    small, large = measure(40), measure(1000)
    print(f"{'ms':28}{'40 schedules':>14}{'1,000':>10}{'ratio':>8}")
    for name, took in small.items():
        print(f"{name:28}{took * 1000:14.1f}{large[name] * 1000:10.1f}{large[name] / took:8.1f}")
    for unit in (2, 5):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            command = [sys.executable, "-c", f"import labkit; labkit.open_unit({unit})"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        print(f"Opening unit {unit} in a new process: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
