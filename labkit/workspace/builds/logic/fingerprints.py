"""Telling whether frozen code has changed. Its pickle cannot, since that holds file names, line numbers and ids."""

import hashlib
import uuid
from collections.abc import Iterable

from labkit.workspace.builds.logic.reach import Part

PREFIX = "2:"  # the format; one without it was worked out in another way


def fingerprint(parts: Iterable[Part]) -> str:
    """The same for the same code and values, in any process. If a part cannot be told, it equals no other."""
    labels = [part.label or uuid.uuid4().hex for part in parts]
    return PREFIX + hashlib.sha256(repr(labels).encode()).hexdigest()
