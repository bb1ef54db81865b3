from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, settings

import labkit

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def ws(tmp_path):
    with labkit.Workspace(tmp_path / "workspace", now=datetime(2027, 5, 3, 8, tzinfo=UTC)) as workspace:
        yield workspace
