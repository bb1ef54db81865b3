"""Does an incremental SQL run cost what its new rows cost, whatever the size of the source?"""

import statistics
import tempfile
from contextlib import ExitStack

import polars as pl

from labkit import Workspace
from labkit.course.judging import local_client
from tests.benchmarks.timing import seconds

SIZES, NEW_ROWS, ROUNDS = (10_000, 10_000_000), 1000, 21
SQL = """SELECT id, region, quantity * 2.5 AS value
         FROM raw.arrivals LEFT JOIN ref.docks USING (dock) WHERE quantity >= $least"""


def arrivals(start, count):
    number = pl.int_range(start, start + count, dtype=pl.Int64)
    return pl.select(id="SH-" + number.cast(pl.String), dock=number % 50, quantity=number * 7919 % 400)


def succeed(workload):
    assert (run := workload.run()).status == "Succeeded", run


def prepare(workspace, size):
    workspace.write("raw/arrivals", arrivals(0, size))
    workspace.write("ref/docks", pl.DataFrame({"dock": range(50), "region": ["EMEA", "APAC"] * 25}))
    task, shared = {"sql": SQL, "tables": ["raw/arrivals", "ref/docks"]}, {"parameters": {"least": 100}}
    source = {"table": {"catalog_id": "Supply Chain", "namespace": ["raw"], "name": "arrivals"}}
    workspace.workloads.save("whole", shared | {"tasks": [task | {"destination": "out/whole"}]})
    config = shared | {"tasks": [task | {"destination": "out/new"}], "incremental_source": source}
    succeed(workspace.workloads.save("new", config))


def main():
    with ExitStack() as stack:
        spaces = {
            size: stack.enter_context(Workspace(stack.enter_context(tempfile.TemporaryDirectory()))) for size in SIZES
        }
        times = {size: [] for size in SIZES}
        for size, workspace in spaces.items():
            prepare(workspace, size)
        for turn in range(ROUNDS):  # in turns, so that other load falls on both alike
            for size, workspace in spaces.items():
                workspace.write("raw/arrivals", arrivals(size + turn * NEW_ROWS, NEW_ROWS), "APPEND")
                times[size].append(seconds(succeed, workspace.workloads.get("new")))
        print(f"{'source rows':>12} {'1,000 new rows':>15} {'batch run':>10} {'GET runs':>9}")
        for size, workspace in spaces.items():
            whole = seconds(succeed, workspace.workloads.get("whole"))
            assert workspace.read("out/new").height == workspace.read("out/whole").height
            listing = min(seconds(local_client(workspace).get, "/lab/workloads/new/runs") for _ in range(3))
            new = statistics.median(times[size])
            print(f"{size:>12,} {new * 1e3:>12.1f} ms {whole * 1e3:>7.0f} ms {listing * 1e3:>6.1f} ms")
        small, large = (statistics.median(times[size]) for size in SIZES)
        print(f"Incremental run, large source over small: {large / small:.2f} (the target is at most 1.5)")


if __name__ == "__main__":
    main()
