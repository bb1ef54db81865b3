"""Tell learners apart by the names of folders and files, where no LMS has named them.

In doubt two notebooks get two learners: then both count, where otherwise one would displace the other.
"""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from labkit.grading.files import MAX_NOTEBOOK, File, Parts, clean, mentions

GENERIC = re.compile(r"(?i)(unit|lab)[-_ ]?\d{1,2}|untitled\d*|00-start-here|capstone|notebook|submission|assignment")
COPY = re.compile(r"(-Copy\d+| \(\d+\)|-\d)$")
MOST_NOTEBOOKS, MOST_RENAMED = 12, 2  # in one learner's folder


def names(roots: dict[Path, list[File]]) -> dict[File, str]:
    """The shortest ending of its owner's place that no other has: ann, or monday/ann beside tuesday/ann."""
    places = {
        file: (*map(clean, root.parent.parts), *owner)
        for root, found in roots.items()
        for file, owner in _owners(found, 0)
    }
    endings = Counter(place[start:] for place in set(places.values()) for start in range(len(place)))
    return {
        file: "/".join(next((place[n:] for n in reversed(range(len(place))) if endings[place[n:]] == 1), place))
        for file, place in places.items()
    }


def _owners(found: list[File], depth: int) -> Iterator[tuple[File, Parts]]:
    """For files that share their first `depth` parts and may be those of many learners."""
    folders = defaultdict(list)
    for file in found:
        if len(file.parts) > depth + 1:
            folders[file.parts[depth]].append(file)
        else:
            stem = _without_ending(file.name.stem)
            yield file, file.parts[:depth] if _names_nobody(stem) else (*file.parts[:depth], stem)
    for name, inside in folders.items():
        if _is_one_learners(inside, depth + 1, alone=len(inside) == len(found)):
            yield from ((file, (*file.parts[:depth], _without_ending(name))) for file in inside)
        else:
            yield from _owners(inside, depth + 1)


def _is_one_learners(inside: list[File], depth: int, *, alone: bool) -> bool:
    """Of a folder or zip. One that stands `alone` is more likely to hold the whole class."""
    notebooks = [file for file in inside if file.is_notebook]
    renamed = [file for file in notebooks if not _names_nobody(COPY.sub("", file.name.stem))]
    repeated = len({file.name for file in notebooks}) < len(notebooks)
    if repeated or len(notebooks) > MOST_NOTEBOOKS or len(renamed) > MOST_RENAMED:
        return False
    if not alone:
        return True
    if all(len(file.parts) > depth + 1 for file in inside) and len({file.parts[depth] for file in inside}) == 1:
        return False  # only a wrapper around another folder
    data = [file for file in inside if file.is_data]
    if len(notebooks) == 1 and (depth > 1 or any(len(file.archive) == depth for file in data)):
        return True
    if len({file.parts[:-1] for file in notebooks}) != 1:
        return False
    all_generic = all(_names_nobody(file.name.stem) and len(file.parts) == depth + 1 for file in notebooks)
    return all_generic or (bool(data) and sum(_reads(file, data) for file in notebooks) == 1)


def _reads(notebook: File, data: list[File]) -> bool:
    text = "" if notebook.problem else notebook.start(MAX_NOTEBOOK).decode("utf-8", "replace")
    return any(mentions(text, file.parts[-1]) for file in data[:20])


def _names_nobody(stem: str) -> bool:
    return GENERIC.fullmatch(stem) is not None or (stem[:2].isdigit() and stem in _course_stems())


@functools.cache
def _course_stems() -> set[str]:
    from labkit.course import units

    return {unit.notebook.removesuffix(".ipynb") for unit in units().values()}


def _without_ending(name: str) -> str:
    return re.sub(r"(?i)\.(zip|ipynb)$", "", name)
