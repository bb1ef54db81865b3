"""How the records of a grading folder are written and read: as JSON with a format number, whole or not at all."""

import functools
import json
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from labkit.disk import patiently, write_atomically
from labkit.errors import LabkitError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Record = TypeVar("Record")

FORMAT = 2


class Damaged(LabkitError):
    """A stored record cannot be read."""


def write_record(path: Path, fields: Mapping[str, object]) -> None:
    write_atomically(path, json.dumps({"format": FORMAT, **fields}, default=datetime.isoformat).encode())


def read_record(path: Path, kind: type[Record], *, remedy: str) -> Record:
    """Read a record of this kind. Raises `Damaged`, with the remedy in its message, unless the file holds one."""
    with reading(path, remedy=remedy):
        return validated(kind, read_fields(path))


def read_fields(path: Path) -> dict[str, Any]:
    """A record as it is stored, with its format number. Call it within `reading`."""
    stored: dict[str, Any] = json.loads(patiently(path.read_bytes))
    if stored["format"] not in range(1, FORMAT + 1):
        raise LabkitError(f"{path} was written by another version of labkit. Upgrade labkit to open it.")
    return stored


def validated(kind: type[Record], stored: object) -> Record:
    record: Record = _adapter(cast(Hashable, kind)).validate_python(stored)
    return record


@contextmanager
def reading(path: Path, *, remedy: str) -> Iterator[None]:
    """Turn whatever goes wrong with a stored file into an error that names it."""
    try:
        yield
    except OSError as error:
        raise LabkitError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Damaged(f"{path} is damaged. {remedy}") from None


@contextmanager
def writing(path: Path, *, remedy: str = "") -> Iterator[None]:
    """Turn a failure to write this file, or one in this folder, into an error that names it."""
    try:
        yield
    except OSError as error:
        raise LabkitError(f"Cannot write {error.filename2 or path}: {error.strerror}. {remedy}".strip()) from None


@functools.cache
def _adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter  # which a worker has no use for

    return TypeAdapter(kind)
