"""Starting JupyterLab."""

import os
from pathlib import Path


def open_in_jupyterlab(folder: Path, page: str, options: list[str]) -> None:
    """Starts JupyterLab in a folder, at one of its notebooks, and returns when it is stopped."""
    from jupyterlab.labapp import LabApp

    os.chdir(folder)
    arguments = [f"--LabApp.default_url=/lab/tree/{page}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        arguments.append("--allow-root")
    LabApp.launch_instance([*arguments, *options])
