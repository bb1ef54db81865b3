"""The CPU time of a failed check of unit 2, with its reads and its diagnosis, as the feeds grow.

python -m tests.benchmarks.bench_diagnosis [SCALE ...]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from labkit.checks.attempt import Attempt
from labkit.course.judging import local_client
from labkit.course.scenario import Scenario
from labkit.supply_chain import backbone, feeds
from labkit.supply_chain.unit02_backbone import checks
from labkit.workspace import Workspace

LATE = pl.col("late_flag")
SLIPS = {
    "right": lambda lines: lines,
    "inner join": lambda lines: lines.drop_nulls("risk_tier"),
    "a filter": lambda lines: lines.filter(pl.col("region") != "EMEA"),
    ">= for >": lambda lines: lines.with_columns(late_flag=pl.col("arrival_date") >= pl.col("promised_date")),
    "wrong column": lambda lines: lines.with_columns(
        exposure_usd=LATE * pl.col("ordered_qty") * pl.col("unit_price_usd")
    ),
    "no cause": lambda lines: lines.with_columns(pl.col("exposure_usd") + pl.int_range(pl.len()) % 7),
}


def judge(workspace, attempt):
    client = local_client(workspace)
    grain = checks.grain_holds(client, attempt)
    return checks.values_are_right(client, attempt) if grain.is_done else grain


def cpu_milliseconds(work, repeats):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(1000 * (time.process_time() - started))
    return statistics.median(times)


def main():
    attempt = Attempt(1, key=backbone.LINE_KEY)
    print(f"{'shipments':>10}", *(f"{name:>13}" for name in SLIPS))
    for scale in map(int, sys.argv[1:] or (1, 10, 100)):
        tables = feeds.initial(Scenario(1, scale))
        lines = backbone.shipment_lines(tables)
        with tempfile.TemporaryDirectory() as folder, Workspace(Path(folder, "workspace")) as workspace:
            for name, rows in tables.items():
                workspace.write(name, rows)
            figures = []
            for name, slip in SLIPS.items():
                workspace.write(backbone.BACKBONE, slip(lines))
                assert judge(workspace, attempt).is_done == (name == "right")
                figures.append(cpu_milliseconds(lambda: judge(workspace, attempt), 5 if scale == 1 else 1))
        print(f"{lines.height:>10,}", *(f"{figure:>10,.0f} ms" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
