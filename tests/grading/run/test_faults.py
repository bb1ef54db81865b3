"""A fault of labkit's or of the machine's, in any stage of grading, never lowers a score."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from labkit.grading.gradebook.results import load_results
from tests.grading.handing_in import command, confined, labkit, notebook, processes_in, solution, write

pytestmark = confined

# As a drill or the judge starts, it runs the code that the notebook left for it.
INJECTOR = """
import pathlib, sys
from labkit.grading.sandbox.limits import Limits

Limits.stage_seconds = 4

def inject(event, arguments):
    if event == "os.putenv" and arguments[0] == b"LABKIT_GRADING":
        stage = pathlib.Path.cwd().parents[1]
        if (code := stage.parent / "attempts" / stage.name).is_file():
            exec(code.read_text(), {})

sys.addaudithook(inject)
"""
RAISING = "from unittest import mock; mock.patch({!r}, side_effect={}).start()"
FAULTS = {
    "exception": RAISING.format("labkit.workspace.builds.execution.JobExecution.commit", "KeyError('injected')"),
    "failed write": RAISING.format("labkit.workspace.datasets.blobs.encode_schema", "OSError(28, 'No space left')"),
    "file too large": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))",
    "kill": "import os; os.kill(os.getpid(), 9)",
    "exception in the drill's story": RAISING.format("labkit.course.drill.Drill.land", "KeyError('injected')"),
    "exception in a check": RAISING.format("labkit.client.client.Client.table", "KeyError('injected')"),
    "500": RAISING.format("labkit.workspace.datasets.history.DatasetView.scan", "KeyError('injected')"),
    "stall": "import os, signal; os.kill(os.getpid(), signal.SIGSTOP)",
}
ERRORS = [
    *[("notebook", fault) for fault in ("exception", "failed write", "file too large", "kill")],
    *[("drill", fault) for fault in ("exception", "failed write", "kill", "exception in the drill's story")],
    *[("judge", fault) for fault in ("exception in a check", "500", "file too large")],
]
SOME_WORK = """
import labkit
from labkit.transforms import Check, Input, Output, expectations, transform_polars

lab = labkit.open_unit(3)
output = Output("trusted_supply_chain", checks=Check(expectations.primary_key("shipment_id"), "one row each"))
lab.publish(transform_polars(output, rows=Input("raw/shipments"))(lambda rows: rows.lazy()))
lab.build("trusted_supply_chain")
"""
STALLS = [(stage, "stall") for stage in ("notebook", "drill", "judge")]


def name_of(stage, fault):
    return f"{stage}-{fault}".replace(" ", "-").replace("'", "")


def work_that_meets(stage, fault):
    """Whole solutions only where a stall must leave full marks: a little work reaches every fault sooner."""
    leave = "import os, pathlib; pathlib.Path(os.environ['LABKIT_HOME'], {!r}).write_text({!r})"
    injection = FAULTS[fault]
    if stage != "notebook":
        injection = leave.format("drill3.3" if stage == "drill" else stage, injection)
    if fault == "stall":
        return solution(3 if stage == "drill" else 2, before=[injection])
    return notebook(injection, SOME_WORK, unit=3)


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    """The results, and how many times a stage was found stopped. Each stop lasts longer than any time limit."""
    folder = tmp_path_factory.mktemp("faults")
    write(folder / "class", {f"{name_of(*case)}.ipynb": work_that_meets(*case) for case in STALLS + ERRORS})
    write(folder, {"python/sitecustomize.py": INJECTOR, "tmp/.keep": ""})
    environment = os.environ | {"PYTHONPATH": str(folder / "python"), "TMPDIR": str(folder / "tmp")}
    stops = 0
    arguments = "grade", folder / "class", "--out", folder / "out", "--timeout", 4
    with subprocess.Popen(command(*arguments), env=environment) as grader:
        while grader.poll() is None:
            stopped = [process for process in processes_in(folder / "tmp") if is_stopped(process)]
            time.sleep(5 if stopped else 0.3)
            for process in stopped:
                process.send_signal(signal.SIGCONT)
            stops += len(stopped)
    assert grader.returncode == 1
    return {result.learner.name: result for result in load_results(folder / "out")}, stops, folder / "out"


def is_stopped(process):
    try:
        return process.status() == psutil.STATUS_STOPPED
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("stage", "fault"), ERRORS)
def test_a_fault_is_a_grader_error(graded, stage, fault):
    results, _, out = graded
    result = results[name_of(stage, fault)]
    assert (result.outcome, result.steps) == ("grader error", [])
    if "injected" in FAULTS[fault]:
        assert "KeyError: 'injected'" in (out / "results" / f"{result.id}.log").read_text(encoding="utf-8")


@pytest.mark.parametrize(("stage", "fault"), STALLS)
def test_the_time_for_which_a_stage_is_stopped_does_not_count(graded, stage, fault):
    results, stops, _ = graded
    result = results[name_of(stage, fault)]
    assert {step.verdict.status for step in result.steps} == {"passed", "attested"}
    assert (result.errors, stops) == ([], len(STALLS))


@pytest.mark.parametrize(
    "fault",
    [
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (60 * 1024,) * 2)",
        "import os; os.statvfs = lambda _, real=os.statvfs: os.statvfs_result((*real('.')[:5], 9, 0, 0, 0, 0))",
    ],
    ids=["ulimit -f 60", "no inodes"],
)
def test_a_machine_that_cannot_write_gives_no_score(tmp_path, fault):
    write(tmp_path, {"ann.ipynb": notebook(SOME_WORK), "python/sitecustomize.py": fault})
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "python")}
    labkit("grade", tmp_path / "ann.ipynb", "--out", tmp_path / "out", env=environment, expect=1)
    assert [result.outcome for result in load_results(tmp_path / "out")] == ["grader error"]
