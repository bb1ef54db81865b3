"""A real JupyterLab, started by `labkit start`, and a real Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.jupyterlab import JupyterLab, running_jupyterlab


@pytest.fixture(scope="session")
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with running_jupyterlab(tmp_path_factory.mktemp("jupyterlab")) as server:
        yield server


@pytest.fixture
def jupyterlab(chromium, server):
    lab = JupyterLab(chromium.new_page(viewport={"width": 1200, "height": 1000}), server)
    yield lab
    lab.close()
