import gc
import os
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, settings

import labkit

if "PYTEST_XDIST_WORKER" in os.environ:  # the other cores are taken, and tiny frames gain nothing from threads
    os.environ["POLARS_MAX_THREADS"] = "1"

sys.modules["rfc3987_syntax"] = None  # an option of jsonschema's that takes a second to import, and checks nothing here

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The tests that need Linux, by the start of their ids below tests/.
LINUX_ONLY = (
    "browser/test_own_course.py",  # a virtual environment's bin/
    "course/test_install.py::test_installed_outside_the_checkout",
    "grading/gradebook/test_gradebook.py::test_a_folder_of_the_released",  # the release confines, or refuses
    "grading/run/test_faults.py",  # resource limits, and stopping a process
    "grading/sandbox/test_confinement.py",
    "grading/test_batch.py::test_a_cluster",  # Dask waits for Windows' coarse clock to repeat a time; Wine's never does
    "grading/test_batch.py::test_an_interrupted_run",  # SIGINT and SIGKILL
    "grading/test_private_course.py",  # what confined code can find
    "grading/workers/test_sharing.py",  # what forked stages share
)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(LINUX_ONLY):
            item.add_marker(pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"))


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all that is imported
    gc.set_threshold(20_000)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadFileScheduling

    class ByFile(LoadFileScheduling):
        def _split_scope(self, nodeid):
            """The browser's tests share one JupyterLab, so one worker takes them all."""
            return "tests/browser" if nodeid.startswith("tests/browser/") else super()._split_scope(nodeid)

    return ByFile(config, log)


@pytest.fixture
def ws(tmp_path):
    with labkit.Workspace(tmp_path / "workspace", now=datetime(2027, 5, 3, 8, tzinfo=UTC)) as workspace:
        yield workspace
