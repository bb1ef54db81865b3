"""A worker's own process: it reads jobs, drives each through its stages, and writes what came of it."""

import gc
import logging
import os
import pickle
import sys
import threading
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO

from labkit.grading.run.processes import Launcher, Spawner
from labkit.grading.run.tasks import Graded, Task
from labkit.grading.workers.pool import remove_tree


def main(scratch: Path, *, fork: bool) -> None:
    gc.disable()  # while importing, which makes no garbage
    # Optional imports that grading never uses. jsonschema's takes longer than all the others together.
    sys.modules.update(dict.fromkeys(("rfc3987_syntax", "debugpy")))  # type: ignore[arg-type]
    logging.getLogger("papermill").setLevel(logging.ERROR)
    from labkit.grading.run import pipeline

    launcher: Launcher = Spawner()
    if fork:
        from labkit.grading.workers.fork_server import Template

        launcher = Template(scratch)  # first, before this process has a thread or has seen a submission
    gc.enable()
    # Taken off the standard streams, so that a stray print cannot garble a reply.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: SimpleQueue[Task] = SimpleQueue()
    threading.Thread(target=_receive, args=(requests, jobs, launcher), daemon=True).start()
    _reply(replies, None)
    for number in count():
        job, root = jobs.get(), scratch / str(number)
        _reply(replies, pipeline.grade(job, launcher, root))
        remove_tree(root)


def _receive(source: BinaryIO, jobs: SimpleQueue[Task], launcher: Launcher) -> None:
    """The end of input means that the grader has finished, or died: leave at once, even in the middle of a job."""
    try:
        while True:
            jobs.put(pickle.load(source))
    except (EOFError, pickle.UnpicklingError):
        launcher.close()
    finally:
        os._exit(0)


def _reply(replies: BinaryIO, graded: Graded | None) -> None:
    pickle.dump(graded, replies)
    replies.flush()


if __name__ == "__main__":
    main(Path(sys.argv[1]), fork=sys.argv[2] == "fork")
