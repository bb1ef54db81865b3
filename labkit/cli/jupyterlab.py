"""Starting JupyterLab."""

import os
from pathlib import Path


def split_options(arguments: list[str]) -> tuple[list[str], list[str]]:
    """A command line's plain words, and JupyterLab's options with their values, in whatever order they came."""
    from jupyterlab.labapp import LabApp

    words: list[str] = []
    options: list[str] = []
    awaits_value = False
    for argument in arguments:
        is_option = argument.startswith("-")
        (options if is_option or awaits_value else words).append(argument)
        awaits_value = is_option and "=" not in argument and argument.lstrip("-") not in {*LabApp.flags, "help-all"}
    return words, options


def open_in_jupyterlab(folder: Path, page: str, options: list[str]) -> None:
    """Starts JupyterLab in a folder, at one of its notebooks, and returns when it is stopped."""
    from jupyterlab.labapp import LabApp

    # After a restart no cell has imported labkit, and that is when a lost name needs its advice.
    os.environ.setdefault("PYTHONSTARTUP", str(Path(__file__).with_name("kernel_startup.py")))
    os.chdir(folder)
    arguments = [f"--LabApp.default_url=/lab/tree/{page}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        arguments.append("--allow-root")
    LabApp.launch_instance([*arguments, *options])
