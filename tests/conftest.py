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

# The tests that need Linux, mostly for `labkit grade` to confine, by the start of their ids below tests/.
LINUX_ONLY = (
    "browser/test_own_course.py",
    "browser/test_review.py",
    "course/test_adding_a_unit.py::test_a_unit_takes_one_package",
    "course/test_course.py::test_the_grader_grades_it",
    "course/test_install.py::test_installed_outside_the_checkout",
    "course/test_policy.py::test_the_grader_ignores",
    "course/authoring/test_private_real_input.py",
    "grading/gradebook/test_export.py::test_from_a_",
    "grading/gradebook/test_export.py::test_nothing_is_exported_until",
    "grading/sandbox/test_confinement.py",
)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(LINUX_ONLY):
            item.add_marker(pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"))


@pytest.fixture
def ws(tmp_path):
    with labkit.Workspace(tmp_path / "workspace", now=datetime(2027, 5, 3, 8, tzinfo=UTC)) as workspace:
        yield workspace
