"""One value for all that can change a verdict, so that the grader knows when a stored result is out of date."""

import hashlib
import os
from collections.abc import Collection, Iterator
from importlib.metadata import version
from pathlib import Path

from labkit.course.manifest import FILE_NAME, Manifest

ENGINE = Path(__file__).parents[1]
# These only show verdicts or pass them on. The rest counts, so that a new module is never overlooked.
BYSTANDERS = ("cli", "grading/autograder", "grading/gradebook", "lms", "review", "widgets", "workbook")
CODE = (".py", ".sql")


def digest_of(folder: Path, manifest: Manifest) -> str:
    """Covers polars' version, the engine's code, and the course's manifest, code and data/."""
    digest = hashlib.sha256(f"{version('polars')}\0{manifest}\0".encode())
    for root, left_out in ((ENGINE, BYSTANDERS), (folder, ())):
        for name in sorted(_files(root, left_out)):
            if name.endswith(CODE):
                content = (root / name).read_bytes().replace(b"\r\n", b"\n")  # as git may check it out on Windows
            elif name.startswith("data/"):
                content = (root / name).read_bytes()
            else:
                continue
            digest.update(os.fsencode(name) + hashlib.sha256(content).digest())
    return digest.hexdigest()


def _files(root: Path, left_out: Collection[str], below: str = "") -> Iterator[str]:
    """Paths from the root, without what is hidden, other courses and virtual environments."""
    for path in (root / below).iterdir():
        name = below + path.name
        if path.name.startswith(".") or path.name == "__pycache__" or name in left_out:
            continue
        if path.is_file():
            yield name
        elif path.is_dir() and not any((path / marker).exists() for marker in (FILE_NAME, "pyvenv.cfg")):
            yield from _files(root, left_out, f"{name}/")
