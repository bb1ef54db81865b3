"""Every file that was ever given to a grading folder. None is ever changed or deleted.

kept/NAME-DIGEST.json   the files of one given path, as they were then
kept/files/DIGEST       their bytes
kept/keys.txt           under which key each learner's marks are kept
"""

import functools
import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from labkit.errors import LabkitError
from labkit.grading.gradebook.storage import FORMAT, Damaged, read_record, write_atomically
from labkit.grading.intake.files import FoundFile, Parts, clean
from labkit.grading.intake.submissions import Submission


@dataclass(frozen=True)
class _File:
    parts: Parts
    archive: Parts
    spare: bool
    problem: str
    digest: Annotated[str, Field(pattern="^[0-9a-f]*$")]
    size: int


@dataclass(frozen=True)
class _Delivery:
    folder: str  # where the given path lay, from the grading folder, so that the two can move together
    files: list[_File]


@dataclass(frozen=True)
class _Keys:
    by_place: dict[str, str]


def keep(out: Path, delivery: list[FoundFile]) -> None:
    """Copy in the files of one given path. They count once all of them are there."""
    own = tuple(map(clean, out.resolve().parts))
    # The grading folder may lie within the given one.
    delivery = [f for f in delivery if len(f.folder) >= len(own) or (f.folder + f.parts)[: len(own)] != own]
    if not delivery:
        return
    entries = []
    for file in delivery:
        size = file.path.stat().st_size if file.digest else 0
        if file.digest and not _is_whole(out, file.digest, size):
            content = file.path.read_bytes()
            if hashlib.sha256(content).hexdigest() != file.digest:
                raise LabkitError(f"{file.path} changed while it was read. Grade again when it is complete.")
            write_atomically(out / "kept" / "files" / file.digest, content)
        entries.append(vars(_File(file.parts, file.archive, file.spare, file.problem, file.digest, size)))
    record = json.dumps({"format": FORMAT, "folder": _from(out, delivery[0].folder), "files": entries}).encode()
    slug = re.sub(r"\W+", "-", delivery[0].parts[0]).strip("-")[:40]
    write_atomically(out / "kept" / f"{slug}-{hashlib.sha256(record).hexdigest()[:12]}.json", record)


def deliveries(out: Path) -> list[list[FoundFile]]:
    """The files of every path that was given. One that came many times is one object, and so is read once."""
    file_at = functools.cache(functools.partial(_file, out))
    found = []
    for path in sorted((out / "kept").glob("[!.]*.json")):
        try:
            record = read_record(path, _Delivery, remedy="")
        except Damaged:
            raise LabkitError(
                f"{path} is damaged. Restore it, or delete it and grade the path it names again."
            ) from None
        folder = tuple(map(clean, Path(os.path.normpath(out.resolve() / record.folder)).parts))
        found.append([file_at(folder, entry) for entry in record.files])
    return found


def with_keys(out: Path, submissions: list[Submission], inherited: dict[Parts, str]) -> list[Submission]:
    """A learner keeps their first key, and so their marks, when a namesake comes and their name grows longer.

    `inherited` has the keys that some places had before files were kept.
    """
    path = out / "kept" / "keys.txt"
    try:
        keys = read_record(path, _Keys, remedy="").by_place if path.exists() else {}
    except Damaged:
        raise LabkitError(f"{path} is damaged. Restore it, or delete it, grade again and check the marks.") from None
    taken = set(keys.values())
    keyed = []
    for each in sorted(submissions, key=lambda each: (each.owned.place not in inherited, each.owned.place)):
        learner = each.row.learner
        place = "/".join(each.owned.place) if learner.lms else _from(out, each.owned.place)
        if place not in keys and not each.owned.shared:
            choices = inherited.get(each.owned.place, learner.key), learner.key, f"{learner.key} in {place}"
            keys[place] = next(key for key in choices if key not in taken)
            taken.add(keys[place])
        key = keys.get(place, learner.key)
        keyed.append(each if key == learner.key else each.of(replace(learner, known_as=key)))
    write_atomically(path, json.dumps({"format": FORMAT, "by_place": keys}).encode())
    return keyed


def _file(out: Path, folder: Parts, entry: _File) -> FoundFile:
    path = out / "kept" / "files" / entry.digest
    if entry.digest and not _is_whole(out, entry.digest, entry.size):
        name = "/".join(entry.parts)
        raise LabkitError(f"{path}, the copy of {name}, is missing or damaged. Restore it, or grade that file again.")
    return FoundFile(
        entry.parts, path, entry.problem, entry.archive, folder=folder, digest=entry.digest, spare=entry.spare
    )


def _is_whole(out: Path, digest: str, size: int) -> bool:
    path = out / "kept" / "files" / digest
    return path.is_file() and path.stat().st_size == size


def _from(out: Path, parts: Parts) -> str:
    try:
        return Path(os.path.relpath(Path(*parts), clean(str(out.resolve())))).as_posix()
    except ValueError:  # on another drive
        return Path(*parts).as_posix()
