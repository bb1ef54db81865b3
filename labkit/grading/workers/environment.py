"""The environment variables that learners' code sees: fixed ones, and none of the grader's secrets."""

import os
import site
import sys
from pathlib import Path

# What Python and its libraries ask about the machine. On Windows, polars loads only if it can name the processor.
PASSED_ON = (
    "COMSPEC",
    "LD_LIBRARY_PATH",
    "NUMBER_OF_PROCESSORS",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROCESSOR_ARCHITEW6432",
    "PROCESSOR_IDENTIFIER",
    "PROGRAMDATA",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "USERNAME",
    "WINDIR",
)
HOMES = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP")


def clean_environment(scratch: Path) -> dict[str, str]:
    """The whole environment of a process whose home and temporary files are in `scratch`."""
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    if python_path := os.environ.get("PYTHONPATH"):
        entries = (str(Path(entry).resolve()) for entry in python_path.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(entries)
    programs = os.environ["PATH"] if sys.platform == "win32" else os.defpath  # Windows finds libraries by it
    return environment | {
        **dict.fromkeys(HOMES, str(scratch)),
        "PATH": os.pathsep.join((str(Path(sys.executable).parent), programs)),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONUTF8": "1",
        # Sets, and with one thread polars' rows, come in the same order on every run, so scores repeat.
        "PYTHONHASHSEED": "0",
        **dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
        # For `!pip install`, where there is no confinement to stop it.
        **dict.fromkeys(("PIP_NO_INDEX", "PIP_DRY_RUN", "UV_OFFLINE", "CONDA_DRY_RUN"), "1"),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",  # a kernel's own, set before the template's import
        # Kept from run to run, because listing a machine's fonts can take seconds.
        "MPLCONFIGDIR": os.path.expanduser("~/.cache/labkit/matplotlib"),  # noqa: PTH111 (there may be no home)
    }
