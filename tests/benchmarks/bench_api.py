"""`labkit serve` against the same work done in process. Run: python -m tests.benchmarks.bench_api"""

import io
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import psutil

from labkit import Workspace
from labkit.transforms import Input, Output, transform_polars
from labkit.triggers import updated
from tests.api.serving import eventually, serving
from tests.benchmarks.timing import median_seconds, seconds


def lines(count):
    number = pl.int_range(count)
    return pl.select(n=number, po=pl.format("PO-{}", number // 3), price=number.hash() % 10**5 / 100)


def with_peak(served, work):
    """The seconds that the work takes, and the most that the server's memory grows meanwhile, in MB."""
    process, done = psutil.Process(served.process.pid), threading.Event()
    samples = [process.memory_info().rss]

    def watch():
        while not done.wait(0.01):
            samples.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    taken = seconds(work)
    done.set()
    return taken, (max(samples) - samples[0]) / 2**20


def download(served, route):
    with served.http.stream("GET", route) as response:
        return sum(map(len, response.raise_for_status().iter_raw()))


def read_table(workspace, rows, format):
    rid = workspace.write("lines", lines(rows)).dataset
    write = pl.DataFrame.write_csv if format == "CSV" else pl.DataFrame.write_ipc_stream
    bare = seconds(lambda: write(workspace.read("lines"), io.BytesIO()))
    with serving(workspace.path) as served:
        route = f"/api/v2/datasets/{rid}/readTable?format={format}"
        download(served, f"{route}&rowLimit=1")
        taken, grown = with_peak(served, lambda: download(served, route))
    print(f"readTable {format}, {rows:,} rows: {taken:.2f} s, {taken / bare:.1f} x bare polars; server +{grown:.0f} MB")
    return grown


def writes(workspace, served):
    rows, content = lines(1000), io.BytesIO()
    rows.write_parquet(content)
    route, names = f"/api/v2/datasets/{workspace.write('small', rows).dataset}", iter(range(10**6))

    def append(_=None):
        upload = f"{route}/files/{next(names)}.parquet/upload?transactionType=APPEND"
        served.http.post(upload, content=content.getvalue()).raise_for_status()

    alone, bare = median_seconds(append, 100), median_seconds(lambda: workspace.write("small", rows, "APPEND"), 100)
    print(f"Get Dataset: {median_seconds(lambda: served.http.get(route), 200) * 1000:.1f} ms")
    print(f"Append 1,000 rows: {alone * 1000:.1f} ms, {alone / bare:.1f} x Workspace.write")
    with ThreadPoolExecutor(30) as clients:
        each = seconds(lambda: list(clients.map(append, range(600)))) / 600
    print(f"30 clients appending: {1 / each:.0f} commits a second, {alone / each:.1f} x one client")
    megabytes = (bytes(2**20) for _ in range(500))
    taken, grown = with_peak(
        served, lambda: served.http.post(f"{route}/files/big/upload", content=megabytes).json()["path"]
    )
    print(f"Upload 500 MB: {taken:.2f} s; server +{grown:.0f} MB")


def trigger_to_commit(workspace):
    @transform_polars(Output("copy"), rows=Input("feed"))
    def copied(rows):
        return rows

    def arrive():
        before = workspace.datasets.history("copy").head()
        workspace.write("feed", lines(1000))
        eventually(lambda: workspace.datasets.history("copy").head() != before)

    workspace.write("feed", lines(1000))
    workspace.publish(copied)
    workspace.create_schedule("fresh", "copy", updated("feed"))
    print(f"From another process's write to the scheduled commit: {median_seconds(arrive, 11) * 1000:.0f} ms")


def main():
    with tempfile.TemporaryDirectory() as folder, Workspace(Path(folder)) as workspace:
        for rows, format in [(1_000_000, "ARROW"), (10_000_000, "ARROW"), (30_000_000, "ARROW"), (10_000_000, "CSV")]:
            read_table(workspace, rows, format)
        with serving(workspace.path) as served:
            writes(workspace, served)
            trigger_to_commit(workspace)


if __name__ == "__main__":
    main()
