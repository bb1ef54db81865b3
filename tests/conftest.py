import os
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, settings

import labkit

if "PYTEST_XDIST_WORKER" in os.environ:  # the other cores are taken, and tiny frames gain nothing from threads
    os.environ["POLARS_MAX_THREADS"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The tests that are skipped on Windows, by the start of their ids below tests/, with what they need.
NOT_ON_WINDOWS = {
    "grading/autograder/": "Gradescope's Linux",
    "grading/sandbox/test_confinement.py": "Linux's confinement",
}


def pytest_collection_modifyitems(items):
    if sys.platform == "win32":
        for item in items:
            for start, need in NOT_ON_WINDOWS.items():
                if item.nodeid.startswith(f"tests/{start}"):
                    item.add_marker(pytest.mark.skip(reason=f"needs {need}"))


@pytest.fixture
def ws(tmp_path):
    with labkit.Workspace(tmp_path / "workspace", now=datetime(2027, 5, 3, 8, tzinfo=UTC)) as workspace:
        yield workspace
