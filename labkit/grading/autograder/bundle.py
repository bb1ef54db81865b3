"""Build a Gradescope autograder. labkit is on no index, so the zip carries a wheel made from the running copy."""

import base64
import csv
import hashlib
import io
import json
import re
import sys
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from labkit.course import find_unit, policy
from labkit.course.notebooks import PACKAGE, WORKBOOK
from labkit.course.unit import Unit
from labkit.errors import LabkitError
from labkit.grading.gradebook.results import write_atomically

FORMAT = 1
SETTINGS = "autograder.json"
SCRIPTS = ("setup.sh", "run_autograder")
WHEEL = "Wheel-Version: 1.0\nGenerator: labkit\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build(number: int, out: Path, course_toml: Path | None) -> Unit:
    """Gives the unit, with the points that the autograder will use."""
    if out.is_dir() or out.suffix.lower() != ".zip":
        raise LabkitError(f"--out must name a zip, such as autograder.zip, and {out} is none.")
    unit = (policy.read(course_toml) if course_toml else policy.Policy()).applied_to(find_unit(number))
    installed, templates = metadata.distribution("labkit"), Path(__file__).parent / "templates"
    files = {
        # Read as text, because a checkout on Windows has line ends that bash cannot run.
        **{name: (templates / name).read_text(encoding="utf-8").encode() for name in SCRIPTS},
        SETTINGS: json.dumps({"format": FORMAT, "unit": number}).encode(),
        "python-version": f"{sys.version_info.major}.{sys.version_info.minor}\n".encode(),
        "requirements.txt": _requirements(installed).encode(),
        f"labkit-{installed.version}-py3-none-any.whl": _wheel(installed),
        **({policy.FILE_NAME: course_toml.read_bytes()} if course_toml else {}),
    }
    try:
        write_atomically(out, _zip(files))
    except OSError as error:
        raise LabkitError(f"Cannot write {out}: {error.strerror}. Give another --out.") from None
    return unit


def _requirements(installed: metadata.Distribution) -> str:
    """labkit's libraries at the versions that are here, so that Gradescope grades as this machine does."""
    lines = []
    for requirement in installed.requires or ():
        if "extra ==" not in requirement:
            name, (_, semicolon, marker) = re.split(r"[^\w.-]", requirement)[0], requirement.partition(";")
            with suppress(metadata.PackageNotFoundError):  # one for Linux only; the wheel asks for it
                lines.append(f"{name}=={metadata.version(name).partition('+')[0]}{semicolon}{marker}\n")
    return "".join(lines)


def _wheel(installed: metadata.Distribution) -> bytes:
    """The same from a checkout as from an installed wheel. The grader needs no notebooks, so no solution is in it."""
    code = (
        path for path in PACKAGE.rglob("*") if not {"__pycache__", "workbook"} & set(path.relative_to(PACKAGE).parts)
    )
    paths = {f"labkit/{path.relative_to(PACKAGE).as_posix()}": path for path in code}
    paths |= {f"labkit/workbook/{path.relative_to(WORKBOOK).as_posix()}": path for path in WORKBOOK.glob("data/**/*")}
    files = {name: path.read_bytes() for name, path in sorted(paths.items()) if path.is_file()}
    info = f"labkit-{installed.version}.dist-info"
    files |= {f"{info}/{name}": (installed.read_text(name) or "").encode() for name in ("METADATA", "entry_points.txt")}
    files[f"{info}/WHEEL"] = WHEEL.encode()
    record = io.StringIO()
    rows = [(name, f"sha256={_checksum(content)}", len(content)) for name, content in files.items()]
    csv.writer(record).writerows([*rows, (f"{info}/RECORD", "", "")])
    return _zip(files | {f"{info}/RECORD": record.getvalue().encode()})


def _checksum(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def _zip(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, (0o100755 if name in SCRIPTS else 0o100644) << 16  # Unix
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
