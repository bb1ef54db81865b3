"""Runs the released labkit, out of this repository's history, so that tests open files that it really wrote."""

import atexit
import functools
import io
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

COMMIT = "03ca2cb"


def zipped():
    """The released main as a zip. Under Wine there is no Git, so .ci/windows makes it beforehand."""
    if made := os.environ.get("LABKIT_TEST_RELEASED"):
        return Path(made).read_bytes()
    command = ["git", "archive", "--format=zip", COMMIT]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this clone's history lacks the released commit {COMMIT}")
    return archive.stdout


@functools.cache
def checkout():
    """A folder with the released main's files."""
    folder = Path(tempfile.mkdtemp(prefix="released-labkit-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    zipfile.ZipFile(io.BytesIO(zipped())).extractall(folder)
    return folder


def python(*arguments, cwd):
    """What Python prints when it imports the released labkit, as in `python("-m", "labkit", "init", ".", cwd=…)`."""
    environment = os.environ | {"PYTHONPATH": str(checkout())}
    command = [sys.executable, *map(str, arguments)]
    run = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout
