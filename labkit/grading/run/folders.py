"""Putting learners' files on the disk, and removing what their code has left there."""

import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from labkit.disk import patiently

# Windows refuses these names, shortens them, or takes them for a device, to which a write seems to succeed.
NOT_ON_WINDOWS = re.compile(
    r'.*[<>:"\\|?*].*|.*[ .]|(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\..*)?', re.IGNORECASE
)


def put_files(folder: Path, files: Mapping[str, bytes], *, windows: bool = sys.platform == "win32") -> list[str]:
    """Writes files by their paths from a folder, and returns the paths that this machine cannot give to a file.

    Those are names that Windows forbids, and where a disk ignores case, the second of two that differ only in that.
    """
    left_out = []
    for name, content in files.items():
        if windows and any(map(NOT_ON_WINDOWS.fullmatch, name.removeprefix("../").split("/"))):
            left_out.append(name)
            continue
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch(exist_ok=False)
        except FileExistsError:
            left_out.append(name)
        else:
            (folder / name).write_bytes(content)
    return left_out


def remove_tree(folder: Path) -> None:
    """Removes a folder with all that is in it. It raises nothing, even if the folder is missing or stays."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    if sys.platform == "win32":
        with suppress(OSError, RecursionError):
            patiently(lambda: shutil.rmtree(folder, onerror=_remove_read_only))
    else:
        # A notebook can leave folders that are closed to their owner, or deeper than Python can recurse.
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, folder], check=False, capture_output=True)


def _remove_read_only(remove: Callable[[str], object], path: str, _error: object) -> None:
    Path(path).chmod(stat.S_IWRITE)
    remove(path)
