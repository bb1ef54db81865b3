"""Builds and commits: against a full rebuild, bare polars, deltalake, and a long history."""

import multiprocessing
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import deltalake
import polars as pl

from labkit import Workspace
from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from labkit.supply_chain.feeds import INVENTORY, ORDERS, SHIPMENTS, SUPPLIER_MAP, SUPPLIERS
from labkit.transforms import Check, Input, Output, incremental, transform
from labkit.transforms import expectations as E
from tests.benchmarks.timing import median_seconds, seconds
from tests.course.taking import run_cells, solution_cells
from tests.workspace.pipelines import copier

SCENARIO = Scenario(seed=90_210, scale=3850)  # 10 million shipment lines
NEW_ORDERS = 7700  # 10,000 lines
VARIANTS = ("plain", "plain narrowed", "careful", "careful narrowed")
FEEDS = {
    "orders": ORDERS,
    "shipments": SHIPMENTS,
    "suppliers": SUPPLIERS,
    "inventory": INVENTORY,
    "supplier_map": SUPPLIER_MAP,
}


def unit_4_join():
    names = {"pl": pl, "Check": Check, "E": E, "__name__": "__main__"}
    run_cells([cell for cell in solution_cells(4) if "def score_lines" in cell], names)
    return names["score_lines"]


def backbone(target):
    """Unit 4's transform; without its de-duplication and key check if plain; with its last tip if narrowed."""
    score_lines, careful, narrowed = unit_4_join(), "careful" in target, "narrowed" in target
    checks = [Check(E.primary_key("po_id", "shipment_id"), "key")] * careful

    @incremental(snapshot_inputs=[name for name in FEEDS if name != "shipments"], strict_append=True)
    @transform.using(output=Output(target, checks=checks), **{name: Input(path) for name, path in FEEDS.items()})
    def build(ctx, output, **feeds):
        frames = {name: feed.polars(lazy=True) for name, feed in feeds.items()}
        new = frames["shipments"].unique() if careful else frames["shipments"]
        if careful and ctx.is_incremental:
            new = new.join(output.polars(lazy=True, mode="previous"), on="shipment_id", how="anti")
        if narrowed and ctx.is_incremental:
            new = new.collect()
            keys = new["po_number"].str.strip_chars().str.to_uppercase()
            frames["orders"] = frames["orders"].filter(pl.col("po_id").is_in(keys.implode()))
        output.write_table(score_lines(**frames | {"shipments": new.lazy()}))

    return build


def full_build(folder, how):
    """Seconds and peak memory, in a process that does nothing else."""
    with Workspace(folder) as ws:
        if "bare" in how:
            query = unit_4_join()(**{name: ws.scan(path) for name, path in FEEDS.items()})
            took = seconds(lambda: query.sink_parquet(Path(folder, "bare.parquet"), compression="snappy"))
        else:
            ws.publish(backbone(how))
            took = seconds(lambda: ws.build(how))
    return took, int(Path("/proc/self/status").read_text(encoding="utf-8").split("VmHWM:")[1].split()[0]) / 1024


def in_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def new_lines(ws, targets):
    """Seconds to build 10,000 new lines into each target, and under "bare" for the plain query alone."""
    times = {target: [] for target in ("bare", *targets)}
    for number in range(5):
        start = feeds.order_count(SCENARIO) + number * NEW_ORDERS
        ws.write(ORDERS, feeds.orders(SCENARIO, start, NEW_ORDERS, generation=0), "APPEND")
        new = feeds.shipments(SCENARIO, start, NEW_ORDERS)
        ws.write(SHIPMENTS, new, "APPEND")
        frames = {name: ws.scan(path) for name, path in FEEDS.items()} | {"shipments": new.lazy()}
        times["bare"].append(seconds(unit_4_join()(**frames).collect))
        for target in targets:
            times[target].append(seconds(ws.build, target))
    return {target: statistics.median(each) for target, each in times.items()}


def with_feeds(folder):
    ws = Workspace(folder)
    for name, rows in feeds.with_old_ids(SCENARIO).items():
        ws.write(name, rows)
    return ws


def large_builds(folder):
    with with_feeds(folder) as ws:
        print(f"{ws.scan(SHIPMENTS).select(pl.len()).collect().item():,} shipment lines")
        full = {how: in_new_process(full_build, folder, how) for how in ("bare", "plain", "bare again", *VARIANTS[1:])}
        for figure, unit in enumerate(("s", "MB")):
            ours, bare = (
                statistics.mean(full[how][figure] for how in full if kind in how) for kind in ("plain", "bare")
            )
            print(f"full build {ours:.1f} {unit}: {ours / bare:.2f} times bare polars")
        for target, took in new_lines(ws, VARIANTS).items():
            whole = full[target][0]
            print(f"{target}, 10,000 new lines: {took:.3f} s, {whole / took:.0f} times as fast as {whole:.1f} s")


def small_appends(folder):
    rows = feeds.shipments(Scenario()).head(1000)
    with Workspace(Path(folder, "ours")) as ws:
        ours = median_seconds(lambda: ws.write("in", rows, "APPEND"), 100)
    theirs = median_seconds(lambda: deltalake.write_deltalake(Path(folder, "delta"), rows, mode="append"), 100)
    print(f"append of 1,000 rows {ours * 1e3:.2f} ms: {theirs / ours:.1f} times as fast as deltalake")


def long_history(folder):
    rows, figures = feeds.shipments(Scenario()).head(100), {}
    with Workspace(Path(folder, "short")) as short, Workspace(Path(folder, "long")) as long:
        for ws, length in ((short, 10), (long, 10_000)):
            ws.publish(copier(strict_append=True))
            for _ in range(length):
                ws.write("in", rows, "APPEND")
                ws.build("out")
        for ws in [short, long] * 40:  # in turn, so that both meet the same noise
            figures.setdefault(("append", ws), []).append(seconds(lambda ws=ws: ws.write("in", rows, "APPEND")))
            figures.setdefault(("build", ws), []).append(seconds(lambda ws=ws: ws.build("out")))
        for what in ("append", "build"):
            before, after = (statistics.median(figures[what, ws]) for ws in (short, long))
            print(f"{what} after 10,000 transactions {after * 1e3:.1f} ms: {after / before:.2f} times that after 10")


def main():
    for benchmark in (small_appends, large_builds, long_history):
        with tempfile.TemporaryDirectory() as folder:
            benchmark(folder)


if __name__ == "__main__":
    main()
