import statistics
import time


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def median_seconds(work, repeats=5):
    return statistics.median(seconds(work) for _ in range(repeats))
