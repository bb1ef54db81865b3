"""Starting JupyterLab."""

import os
from pathlib import Path


def open_in_jupyterlab(folder: Path, page: str, options: list[str]) -> None:
    """Returns when JupyterLab is stopped."""
    from jupyterlab.labapp import LabApp

    os.chdir(folder)
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    LabApp.launch_instance([f"--LabApp.default_url=/lab/tree/{page}", *as_root, *options])
