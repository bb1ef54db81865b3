"""Grading again, resuming, and the other ways to run: without fork, and on a cluster."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from labkit.course import digests, load_course
from labkit.grading.gradebook.results import load_seed
from tests.grading.handing_in import (
    REPOSITORY,
    command,
    confined,
    grades,
    has_full_marks,
    labkit,
    notebook,
    patience,
    processes_in,
    results,
    rows,
    run,
    solution,
    untouched,
    write,
)


def until(condition, seconds=120):
    deadline = time.monotonic() + patience(seconds)
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "tmp").mkdir()
    return os.environ | {"TMPDIR": str(tmp_path / "tmp")}


def stuck_in(folder):
    """A cell that shows that it runs and then never ends, but only for a grader that has this folder as its TMPDIR."""
    return f"import os, time\nopen('started', 'w').close()\nif os.getcwd().startswith({str(folder)!r}): time.sleep(300)"


def wait_until_stuck_in(folder):
    until(lambda: list(folder.glob("*/*/notebook/files/work/started")))


@confined
def test_grading_again_redoes_only_what_changed(tmp_path):
    folder, out = write(tmp_path / "class", {"ann.ipynb": solution(), "bo.ipynb": untouched()}), tmp_path / "class/out"
    assert "for 2 files" in run("grade", folder, "--out", out)
    first, seed = (out / "steps.csv").read_bytes(), load_seed(out)

    assert "for 0 files; 2 unchanged" in run("grade", folder, "--out", out, "--timeout", 99)
    assert ((out / "steps.csv").read_bytes(), load_seed(out)) == (first, seed)

    (folder / "bo.ipynb").unlink()
    said = run("grade", write(folder, {"bo/final.ipynb": solution()}), "--out", out)
    assert "for 1 file; 2 unchanged" in said
    assert f"bo, unit 2: 0 -> {grades(out)['ann']['score']}" in said
    assert [(row["file"], row["status"]) for row in rows(out / "grades.csv")] == [
        ("ann.ipynb", "graded"),
        ("bo.ipynb", "superseded"),
        ("bo/final.ipynb", "graded"),
    ]

    shutil.rmtree(folder / "bo")
    said = run("grade", "--out", out, "--seed", 7)
    assert "for 3 files." in said
    assert "changed:" not in said


def test_only_code_that_can_change_a_verdict_changes_the_digest(tmp_path, monkeypatch):
    digest_before = load_course().digest
    copy = shutil.copytree(REPOSITORY / "labkit", tmp_path / "labkit", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(digests, "ENGINE", copy)

    def digest_after_editing(*modules):
        for module in modules:
            with (copy / module).open("a", encoding="utf-8") as file:
                file.write("# edited\n")
        return digests.digest_of(copy / "supply_chain", load_course().manifest)

    first = digest_after_editing("widgets/cards.py", "cli/summary.py")
    second = digest_after_editing("grading/run/pipeline.py")
    third = digest_after_editing("supply_chain/unit02_backbone/__init__.py")
    assert digest_before == first != second != third


@confined
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_leaves_nothing_running_and_resumes(tmp_path, environment, how):
    files = {"ann.ipynb": solution(), "bo.ipynb": notebook(stuck_in(tmp_path / "tmp"))}
    arguments = "grade", write(tmp_path / "class", files), "--out", tmp_path / "out", "--jobs", 1
    # A shell's background job ignores SIGINT, and so would the grader.
    interruptible = command(*arguments, first="import signal; signal.signal(signal.SIGINT, signal.default_int_handler)")
    with subprocess.Popen(interruptible, env=environment, stderr=subprocess.PIPE, text=True) as grader:
        until(lambda: list((tmp_path / "out").glob("results/*.json")))
        wait_until_stuck_in(tmp_path / "tmp")
        if how == "SIGINT":
            assert "Another `labkit grade`" in run(*arguments, expect=2)
        grader.send_signal(getattr(signal, how))
        assert ("Stopped after 1 of 2" in grader.stderr.read()) == (how == "SIGINT")
    until(lambda: not processes_in(tmp_path / "tmp"), seconds=20)
    assert results(tmp_path / "out")["bo"].outcome == "not graded yet"
    assert "for 1 file; 1 unchanged" in run(*arguments)
    assert [row["status"] for row in grades(tmp_path / "out").values()] == ["graded", "graded"]
    assert has_full_marks(grades(tmp_path / "out")["ann"])


# A worker numbers its submissions' folders. The first finds the disk full, and the second's judge crashes.
FAULTS = """
import re, shutil, sys, types
shutil.disk_usage = lambda path: types.SimpleNamespace(free=0 if path.name == "0" else 1 << 40)
sys.addaudithook(lambda *a: "os.chdir" in a and re.search(r"\\W1\\W+judge", str(a)) and 1 / 0)
"""


@confined
def test_a_fault_of_the_graders_is_no_zero_and_is_tried_again(tmp_path):
    write(tmp_path, {"class/ann.ipynb": solution(), "class/bo.ipynb": solution(), "python/sitecustomize.py": FAULTS})
    arguments = "grade", tmp_path / "class", "--out", (out := tmp_path / "out"), "--jobs", 1
    run(*arguments, env={"PYTHONPATH": str(tmp_path / "python")}, expect=1)
    for row, words in zip(grades(out).values(), ("was full", "ZeroDivisionError"), strict=True):
        assert (row["status"], row["score"]) == ("grader error", "")
        assert words in row["note"]
    run(*arguments)
    assert all(map(has_full_marks, grades(out).values()))


def test_ordinary_kernels_give_the_same_grades(tmp_path, environment):
    stray = "import subprocess, sys; subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(300)'])"
    folder = write(tmp_path / "class", {"ann.ipynb": solution(before=["import time; time.sleep(300)", stray])})
    arguments = "grade", folder, "--out", tmp_path / "out", "--unconfined", "--timeout", patience(3)
    labkit(*arguments, first="from labkit.grading.workers import worker; worker.FORK = False", env=environment)
    assert has_full_marks(grades(tmp_path / "out")["ann"])
    assert [error.name for error in results(tmp_path / "out")["ann"].errors] == ["Timeout"]
    assert not processes_in(tmp_path / "tmp")


def test_a_folder_of_other_files_is_not_written_over(tmp_path):
    write(tmp_path, {"class/ann.ipynb": notebook("1"), "out/grades.csv": "mine"})
    assert "labkit did not write" in run(
        "grade", tmp_path / "class", "--out", tmp_path / "out", "--unconfined", expect=2
    )
    assert (tmp_path / "out" / "grades.csv").read_text(encoding="utf-8") == "mine"


@confined
def test_a_cluster_that_loses_a_worker_loses_no_submission(tmp_path):
    distributed = pytest.importorskip("distributed")
    (home := tmp_path / "lost").mkdir()
    files = {"ann.ipynb": solution(before=[stuck_in(home)]), "bo.ipynb": solution(), "cy.ipynb": solution()}
    folder, out = write(tmp_path / "class", files), tmp_path / "out"
    settings = {"n_workers": 0, "threads_per_worker": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp"}
    with distributed.LocalCluster(**settings, dashboard_address=None) as cluster, ExitStack() as stack:

        def started(arguments, **options):
            process = stack.enter_context(subprocess.Popen(arguments, **options))
            stack.callback(process.kill)
            return process

        options = "--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *options]
        lost = started(worker, env=os.environ | {"TMPDIR": str(home)}, stderr=subprocess.DEVNULL)
        grader = started(command("grade", folder, "--out", out, "--cluster", cluster.scheduler_address))
        wait_until_stuck_in(home)
        lost.kill()
        cluster.scale(1)
        assert grader.wait(patience(240)) == 0
        until(lambda: not processes_in(home), seconds=20)
    assert [has_full_marks(row) and not row["note"] for row in grades(out).values()] == [True] * 3
