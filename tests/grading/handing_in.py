"""Make submissions, and grade them through the command line."""

import atexit
import csv
import functools
import io
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from contextlib import ExitStack, chdir, nullcontext, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import psutil
import pytest
from nbformat import v4

from labkit.cli import app
from labkit.course import Form
from labkit.grading.gradebook.results import load_results
from labkit.grading.sandbox import guards as sandbox
from labkit.grading.workers.pool import Pool

IS_LINUX = sys.platform == "linux"
OFF_LINUX = () if IS_LINUX else ("--unconfined",)  # so that the same tests grade there, with no container
confined = pytest.mark.skipif(IS_LINUX and bool(sandbox.obstacle()), reason=sandbox.obstacle())

REPOSITORY = Path(__file__).parents[2]
LABKIT = "from labkit.cli import app; app()"


def patience(seconds):
    """A time limit that good work must meet. Only Linux leaves out the time spent waiting for a core."""
    return seconds if IS_LINUX else seconds * 10


def notebook(*sources, unit=2):
    """Code cells, stamped as a unit's."""
    cells = [v4.new_code_cell(source) for source in sources]
    return v4.new_notebook(cells=cells, metadata={"labkit": {"unit": unit}})


def solution(unit=2, *, before=(), after=()):
    document = _read(REPOSITORY / "notebooks" / "solutions", unit)
    document.cells = [*map(v4.new_code_cell, before), *document.cells, *map(v4.new_code_cell, after)]
    return document


def untouched(unit=2):
    return _read(REPOSITORY / "notebooks", unit)


def as_bytes(content):
    if isinstance(content, dict):
        content = json.dumps(content)
    return content.encode() if isinstance(content, str) else content


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def command(*arguments, first="", python=sys.executable):
    """`first` is Python to run in the grader's process before it starts."""
    return [python, "-c", f"{first}\n{LABKIT}", *_for_this_system(arguments)]


def labkit(*arguments, first="", python=sys.executable, expect=0, **options):
    done = subprocess.run(
        command(*arguments, first=first, python=python),
        capture_output=True,
        text=True,
        timeout=patience(240),
        **options,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


def run(*arguments, expect=0, cwd=".", env=()):
    """As `labkit`, but in this process. Unless `env` is given, it grades on a worker that the tests share."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as said, ExitStack() as stack:
        for context in (redirect_stdout(said), redirect_stderr(said), chdir(cwd), mock.patch.dict(os.environ, env)):
            stack.enter_context(context)
        stack.enter_context(mock.patch("sys.argv", ["labkit", *_for_this_system(arguments)]))
        if not env:
            stack.enter_context(mock.patch("labkit.grading.workers.pool.Pool", _shared_pool))
        with pytest.raises(SystemExit) as ended:
            app()
        said.seek(0)
        output = said.read()
    assert ended.value.code == expect, output
    return output


def _shared_pool(course, **_):
    """A worker takes ten times as long to start as to grade a notebook."""
    return nullcontext(_pool_for(course if course.form is Form.MODULES else None))


@functools.cache
def _pool_for(course):
    pool = Pool(course, size=1)
    atexit.register(pool.__exit__)
    return pool


def _for_this_system(arguments):
    return [*map(str, arguments), *(OFF_LINUX if arguments[:1] == ("grade",) else ())]


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def grades(out):
    return {row["learner"]: row for row in rows(out / "grades.csv")}


def results(out):
    return {result.learner.name: result for result in load_results(out)}


def has_full_marks(row):
    return row["status"] == "graded" and float(row["score"]) + float(row["pending"]) == float(row["max_score"]) > 0


def processes_in(folder):
    """Those that work in this folder, as all of a grader's do when it is their TMPDIR."""
    return [p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(folder))]


def _read(folder, unit):
    return v4.reads(next(folder.glob(f"{unit:02}-*.ipynb")).read_text(encoding="utf-8"))
