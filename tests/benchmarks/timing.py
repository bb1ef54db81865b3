import statistics
import time


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work, repeats=5):
    return statistics.median(seconds(work) for _ in range(repeats))
