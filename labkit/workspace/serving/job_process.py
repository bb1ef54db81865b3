"""A process that computes jobs for a server: `python -m labkit.workspace.serving.job_process FOLDER OWNER PID`.

It reads a job's RID from each line of its input, and prints that RID on a line when it has done what it can.
It ends with the server, whose process is PID.
"""

import os
import sys
import threading
from contextlib import suppress

import psutil

from labkit.workspace.builds.runner import Runner
from labkit.workspace.serving.job_pool import kill_tree
from labkit.workspace.workspace import Workspace


def _end_with(server: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(server).wait()
    kill_tree(os.getpid())


def main(folder: str, owner: str, server: str) -> None:
    threading.Thread(target=_end_with, args=(int(server),), daemon=True).start()
    # A transform may read its input or replace its output, so the server is spoken to through copies of them.
    with os.fdopen(os.dup(0), encoding="ascii") as requests, os.fdopen(os.dup(1), "w", encoding="ascii") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        runner = Runner(Workspace(folder).builds, owner)
        for rid in map(str.strip, requests):
            runner.attempt(runner.builds.job(rid))
            print(f"\n{rid}", file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
