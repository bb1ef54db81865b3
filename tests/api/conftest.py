import uuid

import pytest

from labkit import Workspace
from tests.api.serving import serving


@pytest.fixture(scope="session")
def shared_workspace(tmp_path_factory):
    """Tests share it and its server, and keep apart by using `folder`."""
    with Workspace(tmp_path_factory.mktemp("served") / "workspace") as workspace:
        yield workspace


@pytest.fixture(scope="session")
def server(shared_workspace):
    with serving(shared_workspace.path) as served:
        yield served


@pytest.fixture
def folder(server):
    """A new folder of the home project, as the SDK gives it."""
    filesystem = server.foundry.filesystem
    home = filesystem.Resource.get_by_path(path="/Lab/Supply Chain")
    return filesystem.Folder.create(parent_folder_rid=home.rid, display_name=uuid.uuid4().hex)


@pytest.fixture
def dataset(server, folder):
    """The RID of a new dataset."""
    return server.foundry.datasets.Dataset.create(parent_folder_rid=folder.rid, name="orders").rid
