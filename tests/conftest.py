import os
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


@pytest.fixture
def ws(tmp_path):
    with labkit.Workspace(tmp_path / "workspace", now=datetime(2027, 5, 3, 8, tzinfo=UTC)) as workspace:
        yield workspace
