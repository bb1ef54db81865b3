"""labkit as a wheel, made from the running copy, since it is on no index."""

import tempfile
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipInfo

from wheel.wheelfile import WheelFile

import labkit
from labkit.course import Course, Form
from labkit.course.authoring.new import EXAMPLE

PACKAGE = Path(labkit.__file__).parent
TAG = "py3-none-any"
WHEEL_METADATA = f"Wheel-Version: 1.0\nGenerator: labkit\nRoot-Is-Purelib: true\nTag: {TAG}\n"
UNIX = 3


def member(name: str, *, executable: bool = False) -> ZipInfo:
    """A zip's entry that is the same whenever, and on whichever system, it is made."""
    info = ZipInfo(name)
    info.create_system = UNIX
    info.external_attr = (0o100755 if executable else 0o100644) << 16
    info.compress_type = ZIP_DEFLATED
    return info


class _RepeatableWheel(WheelFile):
    def writestr(self, name: str, data: bytes | str) -> None:
        # WheelFile would stamp each file with the present time, and its own RECORD too.
        super().writestr(member(name), data)


def build(course: Course) -> tuple[str, bytes]:
    """The wheel's file name and bytes: the same from a checkout as from an installed labkit, with no notebook."""
    installed = metadata.distribution("labkit")
    with tempfile.TemporaryDirectory(prefix="labkit-") as folder:
        path = Path(folder, f"labkit-{installed.version}-{TAG}.whl")
        with _RepeatableWheel(path, "w") as wheel:
            for name, source in sorted(_sources(course).items()):
                wheel.writestr(name, source.read_bytes())
            for name in ("METADATA", "entry_points.txt"):
                wheel.writestr(f"{wheel.dist_info_path}/{name}", installed.read_text(name) or "")
            wheel.writestr(f"{wheel.dist_info_path}/WHEEL", WHEEL_METADATA)
        return path.name, path.read_bytes()


def _sources(course: Course) -> dict[str, Path]:
    """labkit's files and the built-in course's data/, by their names in the wheel."""
    sources = {}
    for path in PACKAGE.rglob("*"):
        name = path.relative_to(PACKAGE)
        if {"__pycache__", "workbook"}.isdisjoint(name.parts) and not path.is_relative_to(EXAMPLE):
            sources[f"labkit/{name.as_posix()}"] = path
    if course.form is Form.MODULES:  # learners' code may read all that the wheel installs
        for path in course.workbook.glob("data/**/*"):
            sources[f"labkit/workbook/{path.relative_to(course.workbook).as_posix()}"] = path
    return {name: path for name, path in sources.items() if path.is_file()}
