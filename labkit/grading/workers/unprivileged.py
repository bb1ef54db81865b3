"""Grade as root in a container that has no Landlock, with each stage run by a user who owns nothing else.

The stages share that user, but never live at the same time, and a stage's folders are handed over only as it starts.
So a notebook can reach neither the drills' evidence nor the judge's verdicts.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from labkit.errors import LabkitError
from labkit.grading.gradebook.results import Result
from labkit.grading.run import pipeline
from labkit.grading.run.processes import descendants
from labkit.grading.run.stages import Stage
from labkit.grading.run.tasks import Task
from labkit.grading.sandbox import guards as sandbox
from labkit.grading.workers.pool import clean_environment

USER = 64_123  # and group; in a range that Linux distributions give to no account by themselves


def grade(job: Task) -> list[Result]:
    os.umask(0o022)
    sandbox.prctl(sandbox.PR_SET_NO_NEW_PRIVS, 1)  # no setuid program gives root back
    sandbox.prctl(sandbox.PR_SET_CHILD_SUBREAPER, 1)  # whatever a stage leaves running becomes this process's child
    with tempfile.TemporaryDirectory(prefix="labkit-", ignore_cleanup_errors=True) as root:
        Path(root).chmod(0o711)
        return pipeline.grade(job, _Launcher(), Path(root) / "submission").results


class _Launcher:
    def start(self, stage: Stage) -> None:
        # Only what root has just made. Below the other folders lies what a learner left, which may be a link.
        for path in {*stage.writable, *stage.folder.rglob("*")}:
            os.chown(path, USER, USER)
        with stage.log.open("ab") as log:
            try:
                self._child = subprocess.Popen(
                    [sys.executable, "-P", "-m", "labkit.grading.run.stages", pickle.dumps(stage).hex()],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=stage.folder,
                    env=clean_environment(stage.folder) | {"MPLCONFIGDIR": str(stage.folder / "tmp")},
                    user=USER,
                    group=USER,
                    extra_groups=[],
                    start_new_session=True,
                )
            except OSError as error:
                raise LabkitError(f"An unprivileged user cannot run {sys.executable}: {error.strerror}.") from None

    def wait(self, seconds: float) -> int | None:
        """The stage's exit code, once it and all that it started are gone."""
        try:
            code = self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        with suppress(ChildProcessError):
            while True:
                self.kill()
                os.wait()
        return code

    def tree(self) -> list[psutil.Process]:
        return descendants(psutil.Process())

    def interrupt(self) -> None:
        self._child.send_signal(signal.SIGINT)

    def kill(self) -> None:
        for process in self.tree():
            with suppress(psutil.Error):
                process.kill()

    def close(self) -> None:
        self.kill()
