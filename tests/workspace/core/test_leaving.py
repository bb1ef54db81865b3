"""What a workspace leaves on the disk, also where an open file cannot be deleted."""

import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from labkit import Workspace
from labkit.errors import LabkitError

SCRIPT = """
import sys, psutil, labkit

def refuse_if_open(event, arguments):  # as Windows does
    if event == "shutil.rmtree" and sys.platform == "linux":
        assert not [file for file in psutil.Process().open_files() if file.path.startswith(str(arguments[0]))]

sys.addaudithook(refuse_if_open)
workspace = labkit.Workspace(sys.argv[1])
copy = workspace.scratch_copy()
"""


def test_a_script_that_closes_nothing_ends_quietly_and_leaves_no_temporary_folder(tmp_path):
    (tmp_path / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    command = [sys.executable, "-c", SCRIPT, tmp_path / "workspace"]
    ended = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True)
    assert ended.stderr == ""
    assert not list((tmp_path / "tmp").iterdir())


def test_a_refused_file_that_cannot_be_deleted_is_still_refused_for_its_own_fault(ws, monkeypatch):
    def refusing(path, missing_ok=False):
        raise PermissionError

    monkeypatch.setattr(Path, "unlink", refusing)
    with pytest.raises(LabkitError, match="not a Parquet file"), ws.transaction("orders", "APPEND") as transaction:
        transaction.write("a.parquet", b"text")


def test_a_clock_can_start_before_1970(tmp_path):
    with Workspace(tmp_path, datetime(1969, 7, 20, tzinfo=UTC)) as workspace:
        assert workspace.write("landings", pl.DataFrame({"crew": [2]})).closed.year == 1969
