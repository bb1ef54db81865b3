"""Every file that was ever given to a grading folder. None is ever changed or deleted.

kept/NAME-DIGEST.json   the files of one given path, as they were then
kept/files/DIGEST       their bytes

Without an LMS a path says whose a file is. So files that come again from elsewhere, because a folder has moved or a
download was repeated, are kept under the path that they had at first.
"""

import functools
import hashlib
import json
import os
import re
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import Field

from labkit.disk import write_atomically
from labkit.errors import LabkitError
from labkit.grading.gradebook import storage
from labkit.grading.gradebook.paths import A_CLASS
from labkit.grading.intake import learners
from labkit.grading.intake.files import FoundFile, Parts, clean
from labkit.grading.intake.names import CourseNames

BROWSERS_COPY = re.compile(r" ?\(\d+\)(?=(\.zip)?$)")  # what a browser adds to a name that it has saved before


@dataclass(frozen=True)
class _File:
    parts: Parts
    archive: Parts
    spare: bool
    problem: str
    digest: Annotated[str, Field(pattern="^[0-9a-f]*$")]
    size: int
    date: datetime | None
    depth_in_clone: int
    committed: datetime | None


@dataclass(frozen=True)
class _Origin:
    folder: Parts  # in which the given path is taken to lie
    found_in: Parts  # in which it really lay
    grading_folder: Parts  # where the grading folder was at that time


@dataclass(frozen=True)
class _Delivery:
    origin: _Origin
    files: Annotated[list[_File], Field(min_length=1)]

    @property
    def name(self) -> str:
        return self.files[0].parts[0]


def keep(out: Path, given: list[list[FoundFile]], names: CourseNames) -> None:
    """Copy in the files of these given paths. Those of each count once all of them are there."""
    own = tuple(map(clean, out.resolve().parts))
    earlier = _read_all(out)
    for found in given:
        # The grading folder may lie within the given one.
        found = [f for f in found if len(f.folder) >= len(own) or (f.folder + f.parts)[: len(own)] != own]
        if not found:
            continue
        origin = _Origin(_before_any_move(found[0], own, earlier), found_in=found[0].folder, grading_folder=own)
        delivery = _Delivery(origin, [_copy_in(out, file) for file in found])
        if first := _first_download(delivery, _named_work(found, names), earlier):
            delivery = _Delivery(first.origin, [_under(first.name, file) for file in delivery.files])
        fields = asdict(delivery)
        slug = re.sub(r"\W+", "-", found[0].parts[0]).strip("-")[:40]
        digest = hashlib.sha256(json.dumps(fields, default=str).encode()).hexdigest()[:12]
        storage.write_record(out / "kept" / f"{slug}-{digest}.json", fields)
        earlier.append(delivery)


def deliveries(out: Path) -> list[list[FoundFile]]:
    """The files of every path that was given. One that came many times is one object, and so is read once."""
    file_at = functools.cache(functools.partial(_file, out))
    return [[file_at(each.origin.folder, file) for file in each.files] for each in _read_all(out)]


def _read_all(out: Path) -> list[_Delivery]:
    remedy = "Restore it, or delete it and grade the path it names again."
    paths = sorted((out / "kept").glob("[!.]*.json"))
    return [storage.read_record(path, _Delivery, remedy=remedy) for path in paths]


def _before_any_move(file: FoundFile, own: Parts, earlier: list[_Delivery]) -> Parts:
    """The folder of a given path as the earlier ones would name it.

    If the grading folder has moved, the submissions may have moved with it or stayed. The reading that puts the path
    nearest to an earlier one is taken.
    """
    readings = [file.folder]
    for origin in dict.fromkeys(each.origin for each in earlier):
        if origin.found_in != origin.folder:
            readings.append(_moved(file.folder, origin.found_in, to=origin.folder))
        if origin.grading_folder != own:
            as_then = _moved(file.folder, own, to=origin.grading_folder)
            readings.append(_moved(as_then, origin.found_in, to=origin.folder))
    if len(readings) == 1:
        return file.folder
    known = {(*each.origin.folder, each.name) for each in earlier}

    def nearness(folder: Parts) -> int:
        return max(_in_common((*folder, file.parts[0]), path) for path in known)

    return max(dict.fromkeys(readings), key=nearness)


def _moved(path: Parts, start: Parts, *, to: Parts) -> Parts:
    """The path that lies from `to` as this one lies from `start`."""
    shared = _in_common(path, start)
    upwards = len(start) - shared
    return (*to[: max(len(to) - upwards, 0)], *path[shared:])


def _in_common(one: Parts, other: Parts) -> int:
    """With how many of the same names two paths begin."""
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 (it compares names here, not letters)


def _named_work(found: list[FoundFile], names: CourseNames) -> list[learners.Owned]:
    """The notebooks whose learner is named within the given path, and not by that path itself or by an LMS."""
    owned = learners.owners([found], names)
    return [each for each in owned if each.is_work and not each.upload and len(each.place) > len(each.file.folder) + 1]


def _first_download(new: _Delivery, work: list[learners.Owned], earlier: list[_Delivery]) -> _Delivery | None:
    """The earlier delivery of which the new one is a later download, to judge by the notebooks that both hold."""
    if not work:
        return None
    for old in earlier:
        digests = {file.parts[1:]: file.digest for file in old.files}
        in_both = [each for each in work if each.file.parts[1:] in digests]
        unchanged = [each for each in in_both if each.file.digest == digests[each.file.parts[1:]]]
        same_name = BROWSERS_COPY.sub("", old.name) == BROWSERS_COPY.sub("", new.name)
        enough = 1 if same_name and old.origin.folder == new.origin.folder else A_CLASS
        if len({each.place for each in unchanged}) >= enough and 2 * len(unchanged) >= len(in_both):
            return old
    return None


def _under(name: str, file: _File) -> _File:
    archive = (name, *file.archive[1:]) if file.archive else ()
    return replace(file, parts=(name, *file.parts[1:]), archive=archive)


def _copy_in(out: Path, file: FoundFile) -> _File:
    size = file.path.stat().st_size if file.digest else 0
    if file.digest and not _is_whole(out, file.digest, size):
        content = file.path.read_bytes()
        if hashlib.sha256(content).hexdigest() != file.digest:
            raise LabkitError(f"{file.path} changed while it was read. Grade again when it is complete.")
        write_atomically(out / "kept" / "files" / file.digest, content)
    return _File(
        file.parts,
        file.archive,
        spare=file.spare,
        problem=file.problem,
        digest=file.digest,
        size=size,
        date=file.date,
        depth_in_clone=file.depth_in_clone,
        committed=file.committed,
    )


def _file(out: Path, folder: Parts, entry: _File) -> FoundFile:
    path = out / "kept" / "files" / entry.digest
    if entry.digest and not _is_whole(out, entry.digest, entry.size):
        name = "/".join(entry.parts)
        raise LabkitError(f"{path}, the copy of {name}, is missing or damaged. Restore it, or grade that file again.")
    return FoundFile(
        entry.parts,
        path,
        problem=entry.problem,
        archive=entry.archive,
        folder=folder,
        digest=entry.digest,
        spare=entry.spare,
        date=entry.date,
        depth_in_clone=entry.depth_in_clone,
        committed=entry.committed,
    )


def _is_whole(out: Path, digest: str, size: int) -> bool:
    path = out / "kept" / "files" / digest
    return path.is_file() and path.stat().st_size == size
