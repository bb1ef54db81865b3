"""Removing what learners' code has left on the disk."""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


def remove_tree(folder: Path) -> None:
    """Removes a folder with all that is in it. It raises nothing, even if the folder is missing or stays."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and sys.platform != "win32":
        # A notebook can leave folders that are closed to their owner, or deeper than Python can recurse.
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, folder], check=False, capture_output=True)
