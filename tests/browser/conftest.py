"""A real JupyterLab, started by `labkit start`, in a real Chromium. Each is slow to start, so the tests share them."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.jupyterlab import JupyterLab, running_jupyterlab


@pytest.fixture(scope="package")
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        thrifty = ["--disable-gpu", "--js-flags=--max-opt=1"]  # no page lives long enough to gain from optimising
        yield playwright.chromium.launch(executable_path=path, args=[*quiet, *thrifty])


@pytest.fixture(scope="package")
def jupyterlab(chromium, tmp_path_factory):
    with running_jupyterlab(tmp_path_factory.mktemp("jupyterlab")) as server:
        yield JupyterLab(chromium.new_page(), server)
