"""Whose each file is. A notebook's own path decides that; the other files decide only what its learner is called.

In doubt two notebooks get two learners: then both count, where otherwise one would displace the other.
"""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from labkit import lms
from labkit.grading.gradebook.records import Learner
from labkit.grading.intake.files import FoundFile, Parts
from labkit.lms.records import Upload

FOLDER_WORDS = r"unit[-_ ]?\d{1,2}|capstone|workbook|notebooks|work"
FILE_WORDS = (
    rf"{FOLDER_WORDS}|(lab|untitled|copy|v)[-_ ]?\d{{0,2}}|00-start-here|notebook|submission|assignment"
    r"|solution|final|draft|old|new|first|second|again|fixed|main|setup|helpers?|utils"
)
MOST_IN_A_CANVAS_ZIP = 2  # notebooks, in a zip that is given by itself


@dataclass(frozen=True)
class Owned:
    file: FoundFile
    delivery: int  # which of the given paths it came in
    place: Parts  # the same for all of one learner's files, and for nobody else's
    home: Parts  # the folder or file that the learner is named after
    local: Parts  # its path as the learner knew it
    name: str  # its path as the reports show it
    bundled: bool = False  # it came in a zip that the learner made
    shared: bool = False  # it is no work, and lies in no learner's folder, so any notebook beside it may use it
    upload: Upload | None = None

    @property
    def late(self) -> bool:
        return self.upload is not None and self.upload.late


def owners(deliveries: list[list[FoundFile]], *, one_learner: bool = False) -> list[Owned]:
    owned = []
    others = []
    for delivery, found in enumerate(deliveries):
        is_a_class = sum(file.is_notebook for file in found) > MOST_IN_A_CANVAS_ZIP
        for file in found:
            if by_lms := _by_lms(file, delivery, is_a_class=is_a_class):
                owned.append(by_lms)
            elif one_learner:
                owned.append(_by_path(file, delivery, ("you",), home=()))
            else:
                others.append((file, delivery))
    return [*owned, *_by_paths(others)]


def learners(owned: Collection[Owned]) -> Iterator[Learner]:
    """The learner of each file. With no LMS, the name is the shortest ending of their home that no other has."""
    homes = {each.home for each in owned if not each.upload}
    endings = Counter(home[start:] for home in homes for start in range(len(home)))
    # A stray notebook in a learner's folder shows that folder too, so that the instructor sees whose it may be.
    strays = {each.home for each in owned if each.home[:-1] in homes and "/" in each.name}
    for each in owned:
        if each.upload:
            yield Learner(each.upload.name, each.upload.lms, each.upload.id)
        else:
            fewest = 2 if each.home in strays else 1
            shortest_first = (each.home[-length:] for length in range(fewest, len(each.home) + 1))
            yield Learner("/".join(next((ending for ending in shortest_first if endings[ending] == 1), each.place)))


def without_endings(parts: Parts) -> Parts:
    return tuple(re.sub(r"(?i)\.(zip|ipynb)$", "", part) for part in parts)


def _by_lms(file: FoundFile, delivery: int, *, is_a_class: bool) -> Owned | None:
    parts = (*file.folder[-1:], *file.parts)  # a file may be given by itself, from within Moodle's folder
    root = len(parts) - len(file.parts)
    for depth, part in enumerate(parts):
        if not (upload := lms.parse(part)):
            continue
        below = parts[depth + 1 :]
        # Canvas makes no folders, and a whole class's zip may have such a name by chance.
        if upload.lms == "canvas" and below and (not part.lower().endswith(".zip") or (depth == root and is_a_class)):
            continue
        # One id under two names is no id: ann_101_2_final.ipynb and bo_101_2_final.ipynb only share a course.
        place = (f"{upload.lms}:{upload.id}", upload.name if upload.lms == "canvas" else "")
        local = (upload.original, *below) if upload.original else below or (part,)
        bundled = bool(file.archive) and root + len(file.archive) > depth
        name = "/".join(parts[depth:])
        return Owned(file, delivery, place, home=place, local=local, name=name, bundled=bundled, upload=upload)
    return None


def _by_paths(found: list[tuple[FoundFile, int]]) -> Iterator[Owned]:
    """Work makes a learner. Any other file is theirs if it lies in a folder that holds nobody else's work."""
    with_data = {delivery for file, delivery in found if file.is_data and len(file.archive) == 1}
    # A given path may hold the class, so it names no learner, unless it is a zip with data, as a capstone is.
    tops = [(file, len(file.folder) + (1 if delivery in with_data else 2)) for file, delivery in found]
    workers = _homes([(file, top) for file, top in tops if file.is_work], set())
    crowd = _crowd(workers)
    alone = {home: place for place, home in workers.items() if crowd[home] == 1}
    places = {}
    for file, _ in found:
        around = (alone[folder] for folder in _folders(_path(file)) if folder in alone)
        places[file] = _place(file) if file.is_work else next(around, _place(file))
    homes = workers | _homes([(file, top) for file, top in tops if places[file] not in workers], workers)
    for file, delivery in found:
        yield _by_path(file, delivery, places[file], homes[places[file]], shared=places[file] not in workers)


def _by_path(file: FoundFile, delivery: int, place: Parts, home: Parts, *, shared: bool = False) -> Owned:
    bundled = bool(file.archive) and len(file.folder + file.archive) >= len(home)
    # Without the name of a class's download, which differs from one download to the next.
    own_root = len(file.parts) == 1 or (bundled and len(file.archive) == 1)
    name = "/".join(file.parts if own_root else file.parts[1:])
    return Owned(file, delivery, place, home, local=file.folder + file.parts, name=name, bundled=bundled, shared=shared)


def _homes(found: list[tuple[FoundFile, int]], others: Collection[Parts]) -> dict[Parts, Parts]:
    """For each file's place, the outermost folder that holds no other place and has at least that many parts."""
    tops = {_place(file): top for file, top in sorted(found, key=lambda pair: -pair[1])}
    crowd = _crowd({*tops, *others})
    return {
        place: next((folder for folder in _folders(place) if len(folder) >= top and crowd[folder] == 1), place)
        for place, top in tops.items()
    }


def _crowd(places: Collection[Parts]) -> Counter[Parts]:
    return Counter(folder for place in places for folder in _folders(place))


def _folders(path: Parts) -> Iterator[Parts]:
    """From the outermost down to the path itself."""
    return (path[:end] for end in range(1, len(path) + 1))


def _path(file: FoundFile) -> Parts:
    return without_endings((*file.folder, *file.parts[:-1], file.name.stem))


def _place(file: FoundFile) -> Parts:
    """Its path, up to the last name that could be a person's."""
    place = _path(file)
    words = FILE_WORDS
    while len(place) > 1 and _names_nobody(place[-1], place[-2], words):
        place = place[:-1]
        words = FOLDER_WORDS
    return place


def _names_nobody(name: str, folder: str, words: str) -> bool:
    if re.search(r"\d\d-[a-z]", name):
        name = re.sub(_course_stems(), "capstone", name)
    # Between two words stands a separator, or Newman would be two.
    word = rf"(?>({words}|{re.escape(folder)})(?![^-_ .]))"
    return re.fullmatch(rf"(?i)({word}[-_ .]*)+", name) is not None


@functools.cache
def _course_stems() -> str:
    from labkit.course import units

    return "|".join(re.escape(unit.notebook.removesuffix(".ipynb")) for unit in units().values())
