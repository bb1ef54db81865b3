"""A worker's own process: it reads tasks, drives each through its stages, and writes what came of it."""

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

from labkit.course import Course, load_course
from labkit.grading.run.folders import remove_tree
from labkit.grading.run.tasks import Activity, Graded, Task
from labkit.grading.run.watch import Launcher
from labkit.grading.workers.worker import Launch


def main(scratch: Path, launch: Launch, course: Course | None) -> None:
    gc.disable()  # while importing, which makes no garbage
    _do_without("rfc3987_syntax", "rfc3986_validator", "isoduration", "debugpy", "httpx._main")
    logging.getLogger("papermill").setLevel(logging.ERROR)
    launcher = _launcher(scratch, launch, course)  # before this process has a thread or has seen a submission
    _do_without("pyarrow", "black")  # papermill's; only now, since a stage may want them
    from labkit.grading.run import pipeline

    gc.freeze()
    gc.enable()
    # Taken off the standard streams, so that a stray print cannot garble a reply.
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    tasks: SimpleQueue[Task] = SimpleQueue()
    threading.Thread(target=_receive, args=(requests, tasks, launcher), daemon=True).start()
    _reply(replies, None)  # the sign that it is ready
    for number in count():
        root = scratch / str(number)
        _reply(replies, pipeline.grade(tasks.get(), launcher, root, tell=lambda activity: _reply(replies, activity)))
        remove_tree(root)


def _do_without(*modules: str) -> None:
    """Hides optional imports that grading never uses. jsonschema's first takes longer than all else together."""
    sys.modules.update(dict.fromkeys(modules))  # type: ignore[arg-type]


def _launcher(scratch: Path, launch: Launch, course: Course | None) -> Launcher:
    if launch is Launch.FORKED:
        from labkit.grading.workers.forked import ForkedLauncher

        return ForkedLauncher(scratch, course)
    from labkit.grading.workers.spawned import SpawnedLauncher

    return SpawnedLauncher()


def _receive(source: BinaryIO, tasks: SimpleQueue[Task], launcher: Launcher) -> None:
    """The end of input means that the grader has finished, or died: leave at once, even in the middle of a task."""
    try:
        while True:
            tasks.put(pickle.load(source))
    except (EOFError, pickle.UnpicklingError):
        launcher.close()
    finally:
        os._exit(0)


def _reply(replies: BinaryIO, message: Graded | Activity | None) -> None:
    pickle.dump(message, replies)
    replies.flush()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Launch(sys.argv[2]), load_course(sys.argv[3]) if sys.argv[3:] else None)
