import pytest
import tenacity

from labkit.client import remote
from tests.api.serving import TOKEN


@pytest.fixture(autouse=True)
def learner(monkeypatch, tmp_path):
    """Has a token, works in a folder of their own, and waits no time between attempts."""
    monkeypatch.setenv("FOUNDRY_TOKEN", TOKEN)
    monkeypatch.setattr(remote, "BACKOFF", tenacity.wait_none())
    monkeypatch.chdir(tmp_path)
