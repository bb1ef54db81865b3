"""`labkit grade` beside its peers and its floor, on copies of a unit's solution.

    python -m tests.benchmarks.bench_grading [--count 100] [--sample 5] [--only unit2,unit4,scale]

The peers run a sample, from which their time for the whole class is worked out with their start-up counted once. They
have no judge, so the notebook runs its own checks there. The floor is the cells, drills and checks alone, in processes
that are already warm, with no kernel, confinement or reports. Linux only.
"""

import argparse
import io
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import psutil

SOLUTIONS = Path(__file__).parents[2] / "notebooks" / "solutions"
PROGRAMS = Path(sys.executable).parent
CORES = len(os.sched_getaffinity(0))
PAPERMILL_API = """
import sys, papermill
from concurrent.futures import ProcessPoolExecutor
def run(path):
    papermill.execute_notebook(path, path + ".out", {"seed": 7}, kernel_name="python3", progress_bar=False)
with ProcessPoolExecutor(int(sys.argv[1])) as pool:
    list(pool.map(run, sys.argv[2:]))
"""
OTTER_TEST = 'OK_FORMAT = True\ntest = {"name": "q1", "points": 1, "suites": [{"cases": [{"code": ">>> 1\\n1"}]}]}'


@dataclass
class Cost:
    """Seconds a submission."""

    wall: float
    cpu: float


def hand_in(folder, unit, count, solutions=SOLUTIONS):
    folder.mkdir(parents=True)
    notebook = json.loads(next(solutions.glob(f"{unit:02}-*.ipynb")).read_bytes())
    for number in range(count):
        notebook["metadata"]["copy"] = number
        (folder / f"learner{number:04}.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
    return sorted(folder.iterdir())


def run(folder, program, *arguments):
    environment = os.environ | {"PATH": f"{PROGRAMS}:{os.environ['PATH']}", "LABKIT_HOME": str(folder / "home")}
    done = subprocess.run([PROGRAMS / program, *map(str, arguments)], cwd=folder, env=environment, capture_output=True)
    if done.returncode:
        sys.exit(f"{program} failed:\n{(done.stdout + done.stderr).decode()[-3000:]}")


def timed(work):
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, used = time.perf_counter(), cpu()
    work()
    return time.perf_counter() - started, cpu() - used


def labkit_grade(folder, notebooks):
    """Its cost, and the most memory in MB that the grader and its workers held, apart from the stages."""
    peak = 0

    def grade():
        nonlocal peak
        command = [PROGRAMS / "labkit", "grade", notebooks[0].parent, "--out", folder / "out"]
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as grader:
            while grader.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, sum(each.memory_info().rss for each in [grader, *grader.children()]))
                time.sleep(0.1)

    wall, cpu = timed(grade)
    from labkit.grading.gradebook.results import load_results

    results = load_results(folder / "out")
    statuses = {str(step.verdict.status) for result in results for step in result.steps}
    assert len(results) == len(notebooks) and all(result.steps and not result.errors for result in results)
    assert statuses <= {"passed", "attested"}, statuses
    return Cost(wall / len(notebooks), cpu / len(notebooks)), peak / 2**20


def papermill_cli(folder, notebooks):
    return lambda: [run(folder, "papermill", path, "out.ipynb", "-p", "seed", 7, "-k", "python3") for path in notebooks]


def papermill_api(folder, notebooks):
    copies = [shutil.copy(path, folder) for path in notebooks]
    return lambda: run(folder, "python", "-c", PAPERMILL_API, CORES, *copies)


def nbgrader(folder, notebooks):
    places = ["source", *(f"submitted/{path.stem}" for path in notebooks)]
    for place, path in zip(places, [notebooks[0], *notebooks], strict=True):
        (folder / place / "unit").mkdir(parents=True)
        shutil.copy(path, folder / place / "unit" / "unit.ipynb")
    run(folder, "nbgrader", "generate_assignment", "unit")
    return lambda: run(folder, "nbgrader", "autograde", "unit")


def otter(folder, notebooks):
    (folder / "tests").mkdir()
    (folder / "tests" / "q1.py").write_text(OTTER_TEST, encoding="utf-8")
    run(folder, "otter", "generate")
    return lambda: [run(folder, "otter", "run", "-a", "autograder.zip", path) for path in notebooks]


def peer(prepare, folder, notebooks, sample, least=1):
    runs = []
    for size in (least, sample):
        (folder / str(size)).mkdir(parents=True)
        runs.append(timed(prepare(folder / str(size), notebooks[:size])))
    count = len(notebooks)
    return Cost(
        *((few + (more - few) / (sample - least) * (count - least)) / count for few, more in zip(*runs, strict=True))
    )


def bare(path, number, seed):
    """One submission's own work. Each has its own seed, as no real submission finds another's data cached."""
    from labkit.course import attempts, judging, load_course

    started, unit = time.process_time(), load_course().unit(number)
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()):
        home, drills = Path(scratch, "home"), Path(scratch, "drills")
        drills.mkdir()
        os.environ.update(LABKIT_SEED=str(seed), LABKIT_HOME=str(home), LABKIT_GRADING="1")
        os.chdir(scratch)
        names = {"__name__": "__main__", "display": lambda *shown: None}
        for cell in json.loads(path.read_bytes())["cells"]:
            if cell["cell_type"] == "code":
                exec(_as_cell("".join(cell["source"])), names)
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            for figure in pyplot.get_fignums():
                pyplot.figure(figure).savefig(io.BytesIO(), format="png", bbox_inches="tight")
            pyplot.close("all")
        attempt = attempts.last_attempt(home, unit)
        for step in unit.steps:
            if step.drill:
                judging.run_drill(unit, step, attempt, drills, seed)
        verdicts = judging.judge_unit(unit, attempt, drills, seed)
        os.chdir("/")
    assert {str(verdict.status) for verdict in verdicts.values()} <= {"passed", "attested"}, verdicts
    return time.process_time() - started


def _as_cell(source):
    """Compiled so that `inspect` finds its source, as it does a kernel's."""
    from IPython.core.compilerop import CachingCompiler

    return compile(source, CachingCompiler().cache(source), "exec")


def like_a_worker():
    os.environ.update(POLARS_MAX_THREADS="1", OPENBLAS_NUM_THREADS="1", MPLBACKEND="agg")


def floor(notebooks, unit):
    with ProcessPoolExecutor(CORES, get_context("spawn"), like_a_worker) as pool:

        def run_all(paths, first_seed):
            return sum(pool.map(bare, paths, [unit] * len(paths), range(first_seed, first_seed + len(paths))))

        run_all(notebooks[: 2 * CORES], 1)
        started = time.perf_counter()
        cpu = run_all(notebooks, 1000)
        return Cost((time.perf_counter() - started) / len(notebooks), cpu / len(notebooks))


def show(title, costs):
    print(f"\n{title}, {CORES} cores; seconds a submission\n")
    print("| Runner | Wall | CPU | Wall, times labkit's |\n|---|--:|--:|--:|")
    for name, cost in costs.items():
        print(
            f"| {name} | {cost.wall:.3f} | {cost.cpu:.3f} | {cost.wall / costs['labkit grade'].wall:.2f} |", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--sample", type=int, default=5, help="how many submissions the peers run")
    parser.add_argument("--only", default="unit2,unit4,scale")
    options = parser.parse_args()
    count, sample = options.count, options.sample
    with tempfile.TemporaryDirectory() as scratch:
        for unit in (2, 4):
            if f"unit{unit}" not in options.only:
                continue
            folder = Path(scratch, f"unit{unit}")
            notebooks = hand_in(folder / "class", unit, count)
            costs = {"labkit grade": labkit_grade(folder, notebooks)[0], "floor": floor(notebooks, unit)}
            if unit == 2 and sample:
                costs |= {
                    "nbgrader autograde": peer(nbgrader, folder / "nbgrader", notebooks, sample),
                    "papermill CLI loop": peer(papermill_cli, folder / "cli", notebooks, sample),
                    f"papermill API, {CORES} workers": peer(
                        papermill_api, folder / "api", notebooks, sample * CORES, CORES
                    ),
                    "otter run loop": peer(otter, folder / "otter", notebooks, sample),
                }
            show(f"Unit {unit}, {count} submissions", costs)
        if "scale" in options.only:
            print(
                "\nUnit 2 as the class grows\n\n| Submissions | Wall each | CPU each | Grader's MB |\n|--:|--:|--:|--:|"
            )
            for size in (count, 10 * count):
                folder = Path(scratch, f"scale{size}")
                cost, memory = labkit_grade(folder, hand_in(folder / "class", 2, size))
                print(f"| {size:,} | {cost.wall:.3f} | {cost.cpu:.3f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
