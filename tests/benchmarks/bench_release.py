"""`labkit grade` beside the released labkit's, on copies of each released solution.

    python -m tests.benchmarks.bench_release [--count 30] [UNIT ...]

Each grades a class of 2 and a class of 2 more than `count`. The difference is what more submissions cost, with
confinement, judging and reports on. Linux only.
"""

import argparse
import json
import secrets
import tempfile
from pathlib import Path

from tests import released
from tests.benchmarks.bench_grading import hand_in, run, timed
from tests.grading.handing_in import has_full_marks, rows

FEW = 2
COUNT = 30
UNITS = range(1, 9)


def grade_today(folder, *arguments):
    run(folder, "labkit", "grade", *arguments)


def grade_released(folder, *arguments):
    released.python("-m", "labkit", "grade", *arguments, cwd=folder)


def seconds_for(grade, unit, count, seed):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        hand_in(folder / "class", unit, count, solutions=released.checkout() / "notebooks" / "solutions")
        wall, _ = timed(lambda: grade(folder, "class", "--out", "out", "--seed", seed))
        graded = rows(folder / "out" / "grades.csv")
        assert len(graded) == count and all(map(has_full_marks, graded)), json.dumps(graded[:2])
    return wall


def compare(units=UNITS, count=COUNT):
    seed = 10 + secrets.randbelow(10**9)
    seconds_for(grade_released, 2, 1, seed)  # which compiles its modules, as installing it would have
    print("| Unit | Released, s a submission | Today | Times as fast |\n|---|--:|--:|--:|")
    whole = [0, 0]
    for unit in units:
        costs = [
            (seconds_for(grade, unit, FEW + count, seed) - seconds_for(grade, unit, FEW, seed)) / count
            for grade in (grade_released, grade_today)
        ]
        whole = [total + cost for total, cost in zip(whole, costs, strict=True)]
        show(unit, *costs)
    show("All", *whole)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=COUNT)
    parser.add_argument("units", type=int, nargs="*", default=UNITS)
    options = parser.parse_args()
    compare(options.units, options.count)


def show(name, before, now):
    print(f"| {name} | {before:.2f} | {now:.2f} | {before / now:.1f} |", flush=True)


if __name__ == "__main__":
    main()
