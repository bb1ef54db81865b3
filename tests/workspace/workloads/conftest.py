import pytest

from labkit import Workspace
from tests.workspace.workloads.dock import NOW, SOURCE, rows


@pytest.fixture
def ws(tmp_path):
    with Workspace(tmp_path / "workspace", NOW, scratch="test") as workspace:
        workspace.write(SOURCE, rows(1, 2))
        workspace.write("ref/codes", rows(1, 2, 3, 4))
        yield workspace
