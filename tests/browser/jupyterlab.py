"""Drives JupyterLab as a learner does."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import httpx
import nbformat
from playwright.sync_api import expect

TOKEN = "browser-test"
SCRATCH = "scratch.ipynb"
CLOSE_ALL = """() => {
    for (const widget of [...jupyterapp.shell.widgets('main')]) {
        const id = widget.sessionContext?.session?.id;
        widget.dispose();
        if (id) jupyterapp.serviceManager.sessions.shutdown(id);
    }
}"""
expect.set_options(timeout=60_000)


@dataclass
class Server:
    url: str
    folder: Path
    process: subprocess.Popen


@contextlib.contextmanager
def running_jupyterlab(scratch, labkit=(sys.executable, "-m", "labkit"), arguments=None, cwd=None):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = scratch / "settings" / "@jupyterlab"
    for plugin, values in {
        "notebook-extension/tracker": {"windowingMode": "none"},  # so that cells off the screen are drawn too
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    }.items():
        (settings / plugin).parent.mkdir(parents=True, exist_ok=True)
        (settings / f"{plugin}.jupyterlab-settings").write_text(json.dumps(values), encoding="utf-8")
    options = [
        "--no-browser",
        "--ip=127.0.0.1",
        f"--port={port}",
        f"--IdentityProvider.token={TOKEN}",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
    ]
    environment = os.environ | {
        "JUPYTERLAB_SETTINGS_DIR": str(scratch / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(scratch / "layouts"),
        "JUPYTER_DATA_DIR": str(scratch / "jupyter"),
    }
    folder = scratch / "workbook"
    command = [*labkit, *(arguments or ["start", folder]), *options]
    log_path = scratch / f"log-{port}"
    with log_path.open("wb") as log:
        process = subprocess.Popen(command, env=environment, cwd=cwd or scratch, stdout=log, stderr=log)
    server = Server(f"http://127.0.0.1:{port}", folder, process)
    try:
        for _ in range(1200):
            assert process.poll() is None, log_path.read_text(encoding="utf-8")
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        httpx.get(f"{server.url}/api", timeout=60)  # it listens before it is ready to answer
        yield server
    finally:
        process.terminate()
        process.wait(30)


class JupyterLab:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.name = None  # of the open notebook
        page.set_default_timeout(60_000)
        page.set_viewport_size({"width": 1200, "height": 1000})

    def open(self, name):
        """Opens a notebook in place of any others, whose kernels end."""
        if self.name is None:
            self.page.goto(f"{self.server.url}/lab/workspaces/{uuid.uuid4().hex}/tree/{name}?token={TOKEN}")
        else:
            self.page.evaluate(CLOSE_ALL)
            self.command("docmanager:open", path=name)
        self.name = name
        self.wait_until_idle()

    def open_beside(self, name):
        self.command("docmanager:open", path=name, options={"mode": "split-right"})
        self.page.wait_for_function("name => jupyterapp.shell.currentWidget.context.path == name", arg=name)
        self.wait_until_idle()

    def run_cells(self, *sources):
        """Runs these cells in a notebook that holds no others. Its kernel lives on from one call to the next."""
        if self.name != SCRATCH:
            metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
            nbformat.write(nbformat.v4.new_notebook(metadata=metadata), self.server.folder / SCRATCH)
            self.open(SCRATCH)
        self.page.evaluate(
            """sources => {
                const notebook = jupyterapp.shell.currentWidget.content.model.sharedModel;
                const old = notebook.cells.length;
                notebook.insertCells(old, sources.map(source => ({cell_type: 'code', source})));
                notebook.deleteCellRange(0, old);
            }""",
            sources,
        )
        self.run_all()

    def wait_until_idle(self):
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        is_idle = f"{kernel}?.status == 'idle' && {kernel}.connectionStatus == 'connected'"
        self.page.wait_for_function(is_idle, polling=50)

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, given]) => { await jupyterapp.commands.execute(name, given) }", [name, arguments]
        )

    def run_all(self):
        self.command("notebook:run-all-cells")
        self.wait_until_idle()

    def rewrite_cell(self, containing, source):
        """Replaces the first code cell that holds the text, and runs it."""
        self.page.evaluate(
            """([containing, source]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                const holds = cell => cell.model.type == 'code' && cell.model.sharedModel.source.includes(containing);
                notebook.deselectAll();
                notebook.activeCellIndex = notebook.widgets.findIndex(holds);
                notebook.activeCell.model.sharedModel.source = source;
            }""",
            [containing, source],
        )
        self.command("notebook:run-cell")

    def theme(self, name):
        """Light or Dark."""
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {name}")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def panel(self, text):
        """The labkit widget that shows the text."""
        return self.page.locator(".lk-live").filter(has_text=text).first

    def card(self, step):
        return self.page.locator(".lk-live").filter(has=self.page.locator(f'[data-step="{step}"]'))

    def shut_down(self):
        """Chooses File ▸ Shut Down, and waits until the server has gone."""
        self.page.get_by_role("menuitem", name="File").click()
        self.page.get_by_role("menuitem", name="Shut Down", exact=True).click()
        self.page.get_by_role("button", name="Shut Down", exact=True).click()
        assert self.server.process.wait(60) == 0
        self.page.close()
