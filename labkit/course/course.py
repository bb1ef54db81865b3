"""A course as a value, and the one way to load it."""

import functools
import hashlib
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

from labkit.course import manifest
from labkit.course.manifest import Manifest
from labkit.course.unit import Unit
from labkit.errors import LabkitError

COURSE_VARIABLE = "LABKIT_COURSE"
DEFAULT_LOCATION = "labkit.supply_chain"
FORMAT_1_COURSE = "supply-chain"  # records and stamps of format 1 name no course, since there was only this one


@dataclass(frozen=True)
class Course:
    """A name, units, notebooks and data. Get one from `load_course`; it imports a unit only when asked for it."""

    location: str  # gives this course again, in `load_course` or as another process's LABKIT_COURSE
    folder: Path  # holds course.toml
    package: str  # what its modules are imported under
    manifest: Manifest = field(hash=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process must load it, or it could not import a folder's modules.
        return load_course, (self.location,)

    @property
    def name(self) -> str:
        """With a unit's number, this is the unit's identity in everything that is stored."""
        return self.manifest.name

    @property
    def project(self) -> str:
        """The project that is home to the datasets of its workspaces."""
        return self.manifest.project

    @property
    def numbers(self) -> tuple[int, ...]:
        """The units' numbers, in order."""
        return tuple(self.manifest.units)

    def unit(self, number: int) -> Unit:
        """The unit with this number. Raises `LabkitError` if there is none."""
        if type(number) is not int or number not in self.numbers:
            raise LabkitError(f"There is no unit {number!r}. The units are: {', '.join(map(str, self.numbers))}.")
        module = self.manifest.units[number]
        unit = self._find(module, "UNIT")
        if not isinstance(unit, Unit) or unit.number != number:
            raise LabkitError(f"{self.folder / manifest.FILE_NAME}: `UNIT` in {module} is no Unit(number={number}, …).")
        return replace(unit, course=self.name, project=self.project)

    @functools.cached_property
    def units(self) -> Mapping[int, Unit]:
        """Every unit by its number, in order. This imports them all."""
        return {number: self.unit(number) for number in self.numbers}

    @property
    def workbook(self) -> Path:
        """The folder that holds the notebooks and data/."""
        folders = ((self.folder / name).resolve() for name in self.manifest.workbook)
        return next(filter(Path.is_dir, folders), self.folder)

    @property
    def notebooks(self) -> Path:
        """The folder of the learners' copies."""
        return self.workbook / self.manifest.notebooks

    @property
    def solutions(self) -> Path:
        """The folder of the solution notebooks."""
        return self.workbook / self.manifest.solutions

    @property
    def first_page(self) -> str:
        """The name of the notebook that a learner opens first."""
        return self.manifest.first_page or self.unit(self.numbers[0]).notebook

    def data(self, seed: int) -> dict[str, bytes]:
        """The files of the workbook's data/ folder for a seed, by name."""
        from labkit.course.scenario import Scenario, as_bytes

        if not self.manifest.data:
            return {}
        files = self._data_function()(Scenario(seed))
        return {name: as_bytes(content) for name, content in files.items()}

    @functools.cached_property
    def digest(self) -> str:
        """Changes with whatever can change a verdict, and is the same on every machine."""
        from labkit.course.digests import digest_of

        return digest_of(self.folder, self.manifest)

    def import_all(self) -> None:
        """Imports all of the course's code, for a process that will be unable to read its folder later."""
        for number in self.numbers:
            self.unit(number)
        if self.manifest.data:
            self._data_function()

    def _data_function(self) -> Any:
        module, name = self.manifest.data.split(":")
        return self._find(module, name)

    def _find(self, module: str, name: str) -> Any:
        whole_name = f"{self.package}.{module}"
        try:
            found = import_module(whole_name)
        except ModuleNotFoundError as error:
            if not f"{whole_name}.".startswith(f"{error.name}."):
                raise  # the module is there, and lacks one of its own imports
            raise LabkitError(f"{self.folder / manifest.FILE_NAME} names {module}, which is not beside it.") from None
        if not hasattr(found, name):
            raise LabkitError(f"{found.__file__} must define `{name}`.")
        return getattr(found, name)


def load_course(location: str | Path | None = None) -> Course:
    """The course in a folder or a package that holds a course.toml. A process reads each course once.

    A `Path`, or text with a slash, is a folder. Other text is a package, or else a folder. The default is the value of
    LABKIT_COURSE, or else the built-in course. Raises `LabkitError` if no course is there, or its manifest is wrong.
    """
    location = location or os.environ.get(COURSE_VARIABLE) or DEFAULT_LOCATION
    folder = Path(location).expanduser().resolve()
    if isinstance(location, str):
        for installed in _folders_of_package(location):
            # A package that is found only through the working directory is a folder to any other process.
            if installed != folder and (installed / manifest.FILE_NAME).is_file():
                return _load(location, installed, package=location)
    if not (folder / manifest.FILE_NAME).is_file():
        raise LabkitError(f"There is no course at {location}. Name a folder or a package with a {manifest.FILE_NAME}.")
    return _load(str(folder), folder, package=_as_package(folder))


@functools.cache
def _load(location: str, folder: Path, package: str) -> Course:
    return Course(location, folder, package, manifest.read(folder / manifest.FILE_NAME))


def _folders_of_package(name: str) -> list[Path]:
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return []
    return [Path(folder).resolve() for folder in spec.submodule_search_locations or ()] if spec else []


def _as_package(folder: Path) -> str:
    """Makes a folder's modules importable under a name of their own, so that two courses' modules never meet."""
    name = f"labkit_course_{hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]}"
    spec = ModuleSpec(name, loader=None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules.setdefault(name, module_from_spec(spec))
    return name
