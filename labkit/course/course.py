"""A course as a value, and the one way to load it."""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labkit.course import manifest
from labkit.course.manifest import Manifest
from labkit.course.unit import Unit
from labkit.errors import LabkitError

if TYPE_CHECKING:
    from labkit.course.planned.plans import UnitPlan

COURSE_VARIABLE = "LABKIT_COURSE"
DEFAULT_LOCATION = "labkit.supply_chain"
FORMAT_1_COURSE = "supply-chain"  # records and stamps of format 1 name no course, since there was only this one
FILES = "labkit-course"  # the folder of a handout that learners have no need to open
CODE = f"{FILES}/code"


class Form(Enum):
    """How a course's units are written down."""

    MODULES = "a Python module for each, listed under [units]"
    PRIVATE = "a TOML file beside each solution notebook"
    HANDOUT = "the data that a private course's solutions gave"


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
    def form(self) -> Form:
        """Whether it is a course of Python modules, an author's private folder, or a handout."""
        if self.manifest.units:
            return Form.MODULES
        return Form.HANDOUT if self.seeds else Form.PRIVATE

    @property
    def seeds(self) -> tuple[int, ...]:
        """Those that a handout has data for: the cards' first, and `labkit check`'s last. Other courses list none."""
        return self.manifest.seeds

    @property
    def numbers(self) -> tuple[int, ...]:
        """The units' numbers, in order."""
        return tuple(self.manifest.units or self.unit_files)

    @functools.cached_property
    def unit_files(self) -> dict[int, Path]:
        """The file that defines each unit of a private course or a handout, in order."""
        if self.form is Form.HANDOUT:
            return {int(path.stem): path for path in sorted((self.folder / FILES).glob("[0-9][0-9].json"))}
        files: dict[int, Path] = {}
        for path in sorted(self.solutions.glob("[!.]*.toml")):
            if not re.fullmatch(r"(?!00)[0-9]{2}-.+", path.stem):
                raise LabkitError(f"{path}: Name a unit by its number, from 01 to 99, as in 01-count-the-trips.toml.")
            if (other := files.setdefault(int(path.stem[:2]), path)) != path:
                raise LabkitError(f"{path}: {other.name} has the same number. Give each unit its own.")
        return files

    def plan(self, number: int) -> "UnitPlan":
        """What a private course's TOML file says of a unit. Raises `LabkitError`, with the line of each mistake."""
        from labkit.course.planned import plans

        self._require(number)
        return plans.read(self.unit_files[number], number, self.folder)

    def _require(self, number: int) -> None:
        if type(number) is not int or number not in self.numbers:
            raise LabkitError(f"There is no unit {number!r}. The units are: {', '.join(map(str, self.numbers))}.")

    def unit(self, number: int) -> Unit:
        """The unit with this number. Raises `LabkitError` if there is none."""
        self._require(number)
        return replace(self._defined(number), course=self.name, project=self.project)

    def _defined(self, number: int) -> Unit:
        if self.form is not Form.MODULES:
            from labkit.course.planned.units import authors_unit, handed_unit

            return handed_unit(self, number) if self.form is Form.HANDOUT else authors_unit(self, number)
        module = self.manifest.units[number]
        unit = self._find(module, "UNIT")
        if not isinstance(unit, Unit) or unit.number != number:
            raise LabkitError(f"{self.folder / manifest.FILE_NAME}: `UNIT` in {module} is no Unit(number={number}, …).")
        return unit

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

        if self.form is Form.HANDOUT:
            from labkit.course.planned.handouts import data_files

            return data_files(self, seed)
        if not self.manifest.data:
            return {}
        files = self.function(self.manifest.data)(Scenario(seed))
        return {name: as_bytes(content) for name, content in files.items()}

    @functools.cached_property
    def digest(self) -> str:
        """Changes with whatever can change a verdict, and is the same on every machine."""
        from labkit.course import digests

        if self.form is Form.MODULES:
            return digests.digest_of(self.folder, self.manifest)
        return digests.digest_of_units(self, self.numbers)

    def unit_digest(self, number: int) -> str:
        """Like `digest`, but in a private course it stays the same when only other units change."""
        from labkit.course import digests

        return digests.digest_of_units(self, [number]) if self.form is Form.PRIVATE else self.digest

    @property
    def sources(self) -> list[Path]:
        """The files that make a private course or a handout, without whatever else is kept in its folder."""
        from labkit.course import digests

        return [self.folder / manifest.FILE_NAME, *digests.sources_of(self, self.numbers)]

    def import_all(self) -> None:
        """Imports all of the course's code, for a process that will be unable to read its folder later."""
        for number in self.numbers:
            self.unit(number)
        if self.manifest.data:
            self.function(self.manifest.data)
        for path in (self.folder / CODE).glob("*.py"):
            import_module(f"{self.package}.{path.stem}")

    def function(self, name: str) -> Any:
        """What "module:function" names, in the course's folder or in labkit. Raises `LabkitError` if it is absent."""
        return self._find(*name.split(":"))

    def _find(self, module: str, name: str) -> Any:
        whole_name = module if module.startswith("labkit.") else f"{self.package}.{module}"
        try:
            found = import_module(whole_name)
        except ModuleNotFoundError as error:
            if not f"{whole_name}.".startswith(f"{error.name}."):
                raise  # the module is there, and lacks one of its own imports
            raise LabkitError(f"{self.folder / manifest.FILE_NAME} names {module}, which is not beside it.") from None
        if not hasattr(found, name):
            raise LabkitError(f"{found.__file__} must define `{name}`.")
        return getattr(found, name)


# Courses of modules, by folder. A stage of the grader inherits these, and cannot read the folders again.
_imported: dict[Path, Course] = {}


def load_course(location: str | Path | None = None, *, near: Path | None = None) -> Course:
    """The course in a folder or a package that holds a course.toml. A process imports a course's modules once.

    A `Path`, or text with a slash, is a folder. Other text is a package, or else a folder. The default is the value of
    LABKIT_COURSE; or else the handout or private course in the folder `near`, by default the working one, or just
    above it; or else the built-in course. Raises `LabkitError` if no course is there, or its manifest is wrong.
    """
    location = location or os.environ.get(COURSE_VARIABLE) or _around(near or Path()) or DEFAULT_LOCATION
    folder = Path(location).expanduser().resolve()
    if isinstance(location, str):
        for installed in _folders_of_package(location):
            # A package that is found only through the working directory is a folder to any other process.
            if installed != folder and (installed / manifest.FILE_NAME).is_file():
                return _load(location, installed, package=location)
    if folder in _imported:
        return _imported[folder]
    if not (folder / manifest.FILE_NAME).is_file():
        raise LabkitError(f"There is no course at {location}. Name a folder or a package with a {manifest.FILE_NAME}.")
    return _in_folder(folder)


def _in_folder(folder: Path) -> Course:
    settings = manifest.read(folder / manifest.FILE_NAME)
    course = Course(str(folder), folder, _as_package(folder / CODE if settings.seeds else folder), settings)
    if course.form is Form.MODULES:
        _imported[folder] = course
    if not course.numbers and course.form is Form.HANDOUT:
        raise LabkitError(f"The handout in {folder} lacks its folder {FILES}. Get the whole handout again.")
    if not course.numbers:
        raise LabkitError(
            f"{folder / manifest.FILE_NAME}: The course has no unit. Write one as solutions/01-count-the-trips.toml, "
            "beside its solution notebook, or list modules below a line [units]."
        )
    return course


def _around(folder: Path) -> Path | None:
    """A course.toml without a name only sets points, and one with [units] would run its code unasked."""
    for candidate in (folder.resolve(), folder.resolve().parent):
        # Not `Path.is_file`, which raises in a folder that may not be read.
        if os.path.isfile(candidate / manifest.FILE_NAME):  # noqa: PTH113
            settings = manifest.read_toml(candidate / manifest.FILE_NAME)
            is_course = "name" in settings or any(candidate.glob("solutions/*.toml"))
            return candidate if is_course and "units" not in settings else None
    return None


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
