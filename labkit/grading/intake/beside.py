"""Which other files go beside a notebook when it runs, and under which paths."""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from labkit.course import checklist
from labkit.grading.intake import files
from labkit.grading.intake.files import MAX_NOTEBOOK, FoundFile, Parts
from labkit.grading.intake.learners import Owned, without_endings
from labkit.grading.sandbox.limits import MB
from labkit.lms.times import NEVER

QUOTED = re.compile(r"""(?=["']([^"'\n]{1,200})["'])""")
RUN = re.compile(r"(?m)^\s*%run\s+(?:-\w\s+)*([^\s\"']+)")
IMPORTED = re.compile(r"(?m)(?:^|;)[ \t]*(?:from[ \t]+([\w.]+)|import[ \t]+([\w., \t]+))")
PLACEHOLDER = re.compile(r"\{[^{}]*\}|%\d*[sd]")
CANVAS_COPY = re.compile(r"-\d+(?=\.\w+$)")  # what Canvas adds to a name that the learner has uploaded before


def companions(notebook: Owned, theirs: list[Owned], shared: list[Owned]) -> dict[str, Owned]:
    """The files that lie with a notebook and those that it names, by their paths from its folder.

    When they came does not matter, except that of two versions of a file the one that came with the notebook wins.
    """
    usable = [
        each
        for each in (*theirs, *shared)
        if not each.file.problem and each.local != notebook.local and (notebook.late or not each.late)
    ]
    usable.sort(key=lambda each: (each.shared, _age(each), each.delivery != notebook.delivery, *_order(each)))
    came_with = {_as_uploaded(each) for each in usable if each.delivery == notebook.delivery}
    zips_with_work = {each.file.archive for each in theirs if each.is_work}  # whose folders serve that work
    beside: dict[str, Owned] = {}
    apart = []
    for each in usable:
        if each.delivery != notebook.delivery and _as_uploaded(each) in came_with:
            continue
        if _lies_with(each, notebook):
            path = _relative(each.local, notebook.local[:-1])
            if path and not each.file.is_notebook:
                _put(beside, path, each)
        elif not each.bundled or each.file.archive not in zips_with_work:
            apart.append(each)
    named: set[str] = set()
    unread = [notebook, *beside.values()] if usable else []
    while unread:
        named |= {path for each in unread for path in named_paths(each.file)}
        wanted = [*_by_name(named, usable), *_by_folder(named, apart)]
        unread = []
        for path, each in wanted:
            if _put(beside, path, each):
                unread.append(each)
    return beside


def moments(notebook: Owned, theirs: list[Owned]) -> Iterator[tuple[datetime | None, list[Owned]]]:
    """Each time at which a notebook was handed in or completed, with the learner's files as they were then.

    Data or a helper that comes later by itself completes a notebook. One that comes with another notebook does not.
    """
    if upload := notebook.upload:
        theirs = [each for each in theirs if each.upload and each.upload.assignment == upload.assignment]
    if not (upload and (handed_in := upload.time)):
        yield notebook.time, theirs
        return
    timed = [(each.time, each) for each in theirs if each.time]
    replaced = min((time for time, each in timed if each.is_work and time > handed_in), default=NEVER)
    later = {time for time, each in timed if handed_in < time < replaced and (each.file.is_data or each.file.is_code)}
    for moment in sorted({handed_in, *later}):
        yield moment, [each for time, each in timed if time <= moment]


def neighbours(notebook: Path) -> dict[str, Path]:
    """The files and folders that a notebook names, or may find by a pattern, where its learner works."""
    entries = {entry.name: entry for entry in sorted(notebook.parent.iterdir()) if not files.is_litter(entry.name)}
    for name in (notebook.name, checklist.FILE_NAME):
        entries.pop(name, None)
    named: set[str] = set()
    found: list[FoundFile] = []
    unread = [FoundFile((notebook.name,), notebook)]
    while unread:
        named |= {name for file in unread for path in named_paths(file) for name in path.split("/")}
        unread = [file for name in sorted(named & set(entries)) for file in _at(entries.pop(name))]
        found += unread
    data = (entry for entry in entries.values() if entry.suffix.lower() in files.DATA and entry.is_file())
    meant = (entry for entry in data if any(_may_mean(text, entry) for text in named))
    small = [FoundFile((entry.name,), entry) for entry in meant if entry.stat().st_size < 10 * MB]
    return {"/".join(file.parts): file.path for file in [*found, *small[:20]]}


def _may_mean(text: str, file: Path) -> bool:
    """Whether code could find the file with this text, such as "*.csv", f"sales_{year}.csv", ".csv" or "sales_*"."""
    pattern = PLACEHOLDER.sub("*", text)
    is_specific = pattern.endswith(file.suffix[1:]) or re.match(r"\w.*\*$", pattern) is not None
    return is_specific and fnmatch(file.name, f"*{pattern}")


@functools.lru_cache(maxsize=64)  # a file comes up once for each run that it was given in
def named_paths(file: FoundFile) -> frozenset[str]:
    """The paths that a notebook or a script may open, run or import."""
    code = _code(file)
    paths = set(QUOTED.findall(code))
    for path in RUN.findall(code):
        paths |= {path, f"{path}.py", f"{path}.ipynb"}
    for match in IMPORTED.finditer(code):
        for module in re.findall(r"[\w.]+", match[1] or match[2]):
            paths |= {module.partition(".")[0], module.replace(".", "/") + ".py"}
    return frozenset(files.clean(path).removeprefix("./") for path in paths)


def _code(file: FoundFile) -> str:
    if not file.is_notebook and file.name.suffix != ".py":
        return ""
    content = file.start(MAX_NOTEBOOK)
    try:
        cells = (cell for cell in json.loads(content)["cells"] if cell.get("cell_type") == "code")
        return "\n".join("".join(cell.get("source") or "") for cell in cells)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return content.decode("utf-8-sig", "replace")


def _at(entry: Path) -> list[FoundFile]:
    found = files.walk(entry, (entry.name,)) if entry.is_dir() else [FoundFile((entry.name,), entry)]
    return [file for file in found if not file.problem and file.path.is_file()]


def _age(each: Owned) -> float:
    return -each.upload.time.timestamp() if each.upload and each.upload.time else 0


def _order(each: Owned) -> tuple[bool, Parts, str]:
    return _as_uploaded(each) != each.local, each.local, each.file.digest


def _as_uploaded(each: Owned) -> Parts:
    if each.upload and each.upload.lms == "canvas":
        return CANVAS_COPY.sub("", each.local[0]), *each.local[1:]
    return each.local


def _lies_with(each: Owned, notebook: Owned) -> bool:
    """Whether the two are loose files of one learner, or in one zip."""
    if each.shared or each.file.spare or each.bundled != notebook.bundled:
        return False
    outer, inner = sorted((each.file.archive, notebook.file.archive), key=len)
    return not each.bundled or (each.delivery == notebook.delivery and inner[: len(outer)] == outer)


def _relative(parts: Parts, folder: Parts) -> str | None:
    if parts[: len(folder)] == folder:
        return "/".join(parts[len(folder) :])
    if parts[: len(folder) - 1] == folder[:-1]:
        return "/".join(("..", *parts[len(folder) - 1 :]))
    return None


def _by_name(named: set[str], usable: list[Owned]) -> Iterator[tuple[str, Owned]]:
    """A file for each named path. An LMS drops the folders of loose files, so the last name is enough."""
    by_name = defaultdict(list)
    for each in usable:
        for name in {each.local[-1], _as_uploaded(each)[-1]}:
            by_name[name].append(each)
    for path in sorted(named):
        parts = tuple(path.removeprefix("../").split("/"))
        if parts[-1] in by_name and not any(part in ("", ".", "..") or re.search(r"[:\\]", part) for part in parts):
            found = by_name[parts[-1]]
            in_those_folders = (each for each in found if each.local[-len(parts) : -1] == parts[:-1])
            yield path, next(in_those_folders, found[0])


def _by_folder(named: set[str], apart: Iterable[Owned]) -> Iterator[tuple[str, Owned]]:
    """All that lies in a folder, or a zip, whose name begins a path."""
    folders = {path.removeprefix("../").partition("/")[0]: path.startswith("../") for path in sorted(named)}
    for each in apart:
        parts = (*without_endings(_as_uploaded(each)[:-1]), each.local[-1])
        starts = [start for start in range(_first_own(each), len(parts) - 1) if parts[start] in folders]
        if starts:
            path = "/".join(parts[starts[-1] :])
            yield f"../{path}" if folders[parts[starts[-1]]] else path, each


def _first_own(each: Owned) -> int:
    """Where the names begin that were handed in, after those of the instructor's own folders."""
    return 0 if each.upload else len(each.file.folder)


def _put(beside: dict[str, Owned], path: str, each: Owned) -> bool:
    """Add a file and return True, unless its path is taken, by a file or as a folder."""
    if path in beside or any(str(folder) in beside for folder in PurePosixPath(path).parents):
        return False
    if any(taken.startswith(f"{path}/") for taken in beside):
        return False
    beside[path] = each
    return True
