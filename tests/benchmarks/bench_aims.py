"""Each aim for speed beside today's figure, and then the grading of each unit beside the release's. Linux only.

Every figure is taken by the code of its own topic, which has the method and says more.
"""

import re
import secrets
import tempfile
from functools import partial
from pathlib import Path

from labkit import Workspace
from labkit.course import load_course
from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from tests.benchmarks import bench_api, bench_builds, bench_course, bench_grading, bench_landing, bench_release
from tests.benchmarks.timing import median_seconds


def grading(folder):
    notebooks = bench_grading.hand_in(folder / "class", 2, 100)
    ours, _ = bench_grading.labkit_grade(folder, notebooks)
    theirs = bench_grading.peer(bench_grading.nbgrader, folder / "nbgrader", notebooks, sample=5)
    figure = f"{theirs.wall / ours.wall:.1f} times ({ours.wall:.3f} s against {theirs.wall:.2f})"
    yield "Unit 2 against `nbgrader autograde`", figure, "15 times"


def cards(folder):
    def timed(unit, scale):
        """Seconds for the cell of each step's card, and the kernel's MB."""
        times, memory = bench_course.time_cells(bench_course.solution(unit, scale, secrets.randbelow(10**9)), folder)
        found = ((re.fullmatch(r'lab\.step\("(.*)"\)', source), took) for source, took in times)
        return [(unit.step(match[1]), took) for match, took in found if match], memory

    course = load_course()
    times = [each for unit in course.units.values() for each in timed(unit, 1)[0]]
    for name, aim, has_drill in (("check", "30 ms", False), ("drill", "400 ms", True)):
        kind = sorted((took, step.number) for step, took in times if bool(step.drill) is has_drill)
        figure = f"{kind[-1][0] * 1e3:.0f} ms, step {kind[-1][1]}; the median is {kind[len(kind) // 2][0] * 1e3:.0f}"
        yield f"The slowest {name}, in a kernel, with its card", figure, aim
    times, memory = timed(course.unit(2), 100)
    figure = f"{max(took for _, took in times):.2f} s, {memory / 1024:.2f} GB"
    yield "Unit 2's slowest check at 100 times the size", figure, "0.5 s, 0.5 GB"


def builds(folder):
    with bench_builds.with_feeds(folder) as ws:
        full, _ = bench_builds.in_new_process(bench_builds.full_build, folder, "plain")
        new = bench_builds.new_lines(ws, ["plain"])
    figure = f"{full / new['plain']:.0f} times a full one; the query alone would be {full / new['bare']:.0f}"
    yield "A plain incremental build on 10 million lines", figure, "50 times"


def landing(folder):
    _, write, read = bench_landing.FORMATS["plain.csv"]
    write(feeds.orders(Scenario(scale=500)), path := folder / "plain.csv")
    with Workspace(folder / "workspace") as ws:
        ours = median_seconds(partial(ws.land, "raw/orders", path))
    theirs = median_seconds(partial(bench_landing.through_pandas, read, path))
    yield "Landing a million-row CSV", f"{ours / theirs:.2f} times pandas' time", "1"


def reading(folder):
    with Workspace(folder) as ws:
        grown = [bench_api.read_table(ws, millions * 10**6, "ARROW") for millions in (1, 10, 30)]
    yield "readTable's memory at 1, 10 and 30 million rows", f"{', '.join(f'{mb:.0f}' for mb in grown)} MB", "Flat"


def main():
    rows = []
    for measure in (grading, cards, builds, landing, reading):
        with tempfile.TemporaryDirectory() as folder:
            rows += measure(Path(folder))
    print("\n| What | Today | Aim |\n|---|---|---|")
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n", end="\n\n", flush=True)
    bench_release.compare()


if __name__ == "__main__":
    main()
