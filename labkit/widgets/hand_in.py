"""The summary's button that runs the grader's check on the saved notebook, and offers the file to upload."""

import json
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from labkit.checks.verdict import Verdict
from labkit.errors import LabkitError
from labkit.widgets.html import render
from labkit.widgets.view import Panel

SAVE_SECONDS = 300  # how long the learner is given to save


class HandInPanel:
    """A `button`, and the `report` that it fills. It checks the notebook in `folder` that shows the panel."""

    def __init__(self, panel: Panel, folder: Path) -> None:
        self._panel = panel
        self._folder = folder
        self._worker: threading.Thread | None = None
        self._status = panel.html()
        self._link = panel.ui.Output()  # unlike an HTML widget's, its links are resolved from the notebook's folder
        self.button = panel.button("Check and hand in", self._start)
        self.report = panel.ui.VBox([self._status, self._link]).add_class("lk-hand-in")

    def _start(self) -> None:
        if not (self._worker and self._worker.is_alive()):
            # In a thread, so that cells and other buttons work meanwhile.
            self._worker = threading.Thread(target=self._panel.guarded(self._run), daemon=True)
            self._worker.start()

    def _run(self) -> None:
        before = _save_times(self._folder)
        self._link.outputs = ()
        try:
            self._status.value = render("hand_in_save.html")
            notebook = _await_save(self._folder, before, self._panel.root.model_id)
            self._tell("Starting the grader")
            for line in _check(notebook):
                if line["kind"] == "progress":
                    self._tell(line["text"], done=line["done"], total=line["total"])
            upload = _bundle(notebook, line["files"])
        finally:
            self._status.value = ""
        self._status.value = render("hand_in.html", result=line, verdict_of=Verdict.from_json, upload=upload)
        link = {"text/html": render("download.html", name=upload.name), "text/plain": upload.name}
        self._link.outputs = ({"output_type": "display_data", "data": link, "metadata": {}},)

    def _tell(self, text: str, *, done: int = 0, total: int = 0) -> None:
        self._status.value = render("hand_in_progress.html", text=text, done=done, total=total)


def _save_times(folder: Path) -> dict[Path, int]:
    times = {}
    for path in folder.glob("[!.]*.ipynb"):
        with suppress(OSError):  # it is being renamed
            times[path] = path.stat().st_mtime_ns
    return times


def _await_save(folder: Path, before: dict[Path, int], widget_id: str) -> Path:
    """The next notebook to be saved with this widget in it. Raises `LabkitError` if none is in time.

    A kernel is told neither of unsaved changes nor of a new name, but only its own notebook's outputs hold the id.
    """
    deadline = time.monotonic() + SAVE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.2)
        for path, saved in _save_times(folder).items():
            if saved != before.get(path) and widget_id.encode() in path.read_bytes():
                return path
    raise LabkitError(f"This notebook was not saved in {folder}, so nothing was checked. Press again, then save.")


def _check(notebook: Path) -> Iterator[dict[str, Any]]:
    """The lines of `labkit check --json` as they come. The last is the result; without one it raises `LabkitError`."""
    # With -P, a learner's random.py or csv.py in the folder does not take the place of Python's own.
    command = [sys.executable, "-P", "-X", "utf8", "-m", "labkit", "check", "--json", str(notebook)]
    line = {}
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as complaints:
        with subprocess.Popen(
            command, cwd=notebook.parent, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=complaints
        ) as process:
            for text in process.stdout or ():
                line = json.loads(text)
                yield line
        if line.get("kind") != "result":
            complaints.seek(0)
            raise LabkitError(complaints.read().strip() or "The check was stopped before it ended. Press again.")


def _bundle(notebook: Path, files: list[str]) -> Path:
    """The one file to upload: the notebook, or a zip of it and the files that it needs."""
    if not files:
        return notebook
    bundle = notebook.with_name(f"{notebook.stem}-hand-in.zip")
    with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in (notebook.name, *files):
            archive.write(notebook.parent / name, name)
    return bundle
