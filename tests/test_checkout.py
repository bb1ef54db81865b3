import shutil
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


@pytest.mark.skipif(not (shutil.which("git") and (REPOSITORY / ".git").exists()), reason="needs a Git checkout")
def test_git_for_windows_checks_out_no_carriage_returns(tmp_path):
    command = ["git", "-c", "core.autocrlf=true", "checkout-index", "--all", f"--prefix={tmp_path}/"]
    subprocess.run(command, cwd=REPOSITORY, check=True)
    texts = [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".png"]
    assert tmp_path / "data" / "orders.csv" in texts
    assert not [path for path in texts if b"\r\n" in path.read_bytes()]
