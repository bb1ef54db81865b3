"""Freezing a transform, so that it runs after its kernel has gone and any change to it can be seen."""

import hashlib
import inspect
import io
import sys
import sysconfig
import traceback
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache, lru_cache, partial
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path, PurePath
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import polars as pl

from labkit.errors import LabkitError, Refused
from labkit.transforms import Transform
from labkit.transforms.expectations import Expectation
from labkit.workspace import bytecode

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
LABKIT = Path(__file__).parents[1]
PLAIN = str | bytes | int | float | complex | Decimal | date | time | timedelta | PurePath | Enum | Expectation | None
CACHED_FUNCTION = type(cache(len))
HOLDS_DATA = {
    "polars": ("DataFrame", "LazyFrame", "Series"),
    "pandas": ("DataFrame", "Series"),
    "pyarrow": ("Table",),
    "labkit": ("Lab", "Workspace"),
}

Source = tuple[str, int, str]  # a function's name, first line and text; a pickle does not keep its file


@dataclass(frozen=True)
class Frozen:
    code: bytes
    fingerprint: str
    sources: list[Source]


@cache
def _is_labkits(file: str) -> bool:
    return Path(file).is_relative_to(LABKIT)


@cache
def _is_users(file: str | None) -> bool:
    """A project that is installed in editable mode is the user's too, but for its compiled parts."""
    if file is None or file.startswith("<frozen") or file.endswith(tuple(EXTENSION_SUFFIXES)):
        return False
    is_installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return not (is_installed or Path(file).is_relative_to(STANDARD_LIBRARY) or _is_labkits(file))


def _location(module: ModuleType) -> str | None:
    """A package with no __init__.py has only a folder."""
    return vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)


def _names_users_module(name: str) -> bool:
    if not (package := name.partition(".")[0]):  # a relative import
        return True
    if module := sys.modules.get(package):
        return _is_users(_location(module))
    if (spec := find_spec(package)) is None:
        return False
    return _is_users(spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None))


class Reach:
    """Describes a value and all that it uses: the user's own helpers and constants, but not libraries."""

    def __init__(self, value: object, name: str) -> None:
        self.sources: list[Source] = []
        self.modules: set[ModuleType] = set()
        self.data: list[str] = []
        self.imports: list[tuple[str, str]] = []  # a function, and a module that it imports as it runs
        self.has_blank = False
        self._seen: dict[int, tuple[int, object]] = {}
        self.description = self._describe(value, name)

    def _describe(self, value: Any, name: str) -> object:
        self.has_blank |= value is ...
        if value is ... or isinstance(value, PLAIN):
            return repr(value)
        if any(kind.__name__ in HOLDS_DATA.get(kind.__module__.partition(".")[0], ()) for kind in type(value).__mro__):
            self.data.append(f"`{name}`, a {type(value).__name__}")
            return None
        match value:
            case tuple():
                parts = value if type(value) is tuple else (type(value), *value)
                return [self._describe(item, name) for item in parts]
            case set() | frozenset():
                return sorted(str(self._describe(item, name)) for item in value)
            case pl.Expr():
                with suppress(pl.exceptions.PolarsError):
                    return value.meta.serialize()
        if id(value) in self._seen:
            return "again", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value  # kept alive, so that its id is not reused
        return self._describe_parts(value, name)

    def _describe_parts(self, value: Any, name: str) -> object:
        match value:
            case list():
                return self._describe(tuple(value), name)
            case dict():
                return self._describe(tuple(value.items()), name)
            case CodeType():
                blank = self.has_blank  # a `...` among its constants may be a subscript, which only its steps show
                constants = self._describe(value.co_consts, name)
                self.has_blank = blank
                return value.co_code, value.co_names, constants
            case FunctionType(__code__=code) if _is_users(code.co_filename) or _is_labkits(code.co_filename):
                return self._describe_function(value)
            case MethodType():
                return self._describe((value.__func__, value.__self__), name)
            case BuiltinMethodType():
                return value.__qualname__, self._describe(value.__self__, name)
            case partial():
                return self._describe((value.func, value.args, value.keywords), name)
            case staticmethod() | classmethod():
                return self._describe(value.__func__, name)
            case property():
                return self._describe(value.fget, name)
            case ModuleType() | type():
                return value.__name__, self._describe_members(value)
        if hasattr(value, "__wrapped__"):
            return self._describe(value.__wrapped__, name)
        if (callable(value) or inspect.isdatadescriptor(value)) and hasattr(value, "__qualname__"):
            return value.__qualname__
        if type(value).__module__.startswith("labkit") or self._is_users_own(type(value)):
            return self._describe((type(value), object.__getstate__(value)), name)
        with suppress(Exception):  # what cannot be pickled is refused when the transform is frozen
            return cloudpickle.dumps(value)
        return None

    def _is_users_own(self, value: ModuleType | type | FunctionType) -> bool:
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        if module is None or module.__name__ == "__main__":
            return True
        if own := _is_users(_location(module)):
            self.modules.add(module)
        return own

    def _describe_members(self, value: ModuleType | type) -> object:
        if not self._is_users_own(value):
            return None
        members = {key: member for key, member in vars(value).items() if key[:2] != "__" or callable(member)}
        bases = self._describe(value.__bases__, value.__name__) if isinstance(value, type) else None
        return bases, [(key, self._describe(member, key)) for key, member in members.items()]

    def _describe_function(self, function: FunctionType) -> object:
        code, used = function.__code__, dict(vars(function))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that is not assigned yet
                used[name] = cell.cell_contents
        text = ""
        if _is_users(code.co_filename):
            self._is_users_own(function)
            steps = bytecode.steps_of(code)
            self.has_blank |= bytecode.has_blank(steps)
            self.imports += [(function.__name__, module) for module in bytecode.imports(steps)]
            known = function.__globals__
            used |= {name: known[name] for name in bytecode.global_names(steps) if name in known}
            with suppress(OSError):  # typed at a prompt: its bytecode still tells changes apart
                lines, first = inspect.getsourcelines(code)
                text = "".join(lines)
                self.sources.append((code.co_name, first, text))
        own = self._describe((code, function.__defaults__, function.__kwdefaults__), function.__name__)
        return text, own, [self._describe(value, name) for name, value in used.items()]


def _cached(function: FunctionType, settings: dict[str, Any]) -> object:
    return lru_cache(**settings)(function)


class Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A function under @cache would be saved as just its name, which another process cannot look up."""
        function = value.__wrapped__ if type(value) is CACHED_FUNCTION else None
        if isinstance(function, FunctionType) and _is_users(function.__code__.co_filename):
            return _cached, (function, value.cache_parameters())
        return super().reducer_override(value)


def freeze(transform: Transform) -> Frozen:
    reach = Reach(transform, transform.name)
    if reach.data:
        raise Refused(
            f"{transform.name} uses {reach.data[0]} from outside the function. Publishing would freeze today's data "
            "into the code: make it an Input."
        )
    for function, imported in reach.imports:
        if _names_users_module(imported):
            raise Refused(
                f"{function} imports {imported} as it runs, so publishing cannot freeze that module with the code. "
                "Move the import to the top of the cell or file."
            )
    # The user's own modules travel with the code: the process that runs it may not be able to import them.
    modules = [module for module in reach.modules if sys.modules.get(module.__name__) is module]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        Pickler(code := io.BytesIO()).dump(transform)
    except Exception as error:
        raise Refused(
            f"{transform.name} uses something that cannot be saved ({error}). Make it inside the function."
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return Frozen(code.getvalue(), hashlib.sha256(repr(reach.description).encode()).hexdigest(), reach.sources)


def thaw(code: bytes, name: str) -> Transform:
    try:
        transform: Transform = cloudpickle.loads(code)
    except Exception as error:
        raise LabkitError(f"The published code of {name} no longer loads ({error}). Publish it again.") from None
    return transform


def explain(error: BaseException, sources: list[Source]) -> str:
    """The error, under the last line of the user's own code that it passed through."""
    # polars follows its message with the whole query plan.
    message = str(error).strip().partition("\n\n")[0][:2000]
    summary = message if isinstance(error, LabkitError) else f"{type(error).__name__}: {message}"
    if isinstance(error, AttributeError | TypeError) and ("JobInput'" in message or "JobOutput'" in message):
        summary += ". An input or output is not a frame: read it with .polars(lazy=True)."
    elif isinstance(error, TypeError) and "'DataFrame'" in message and "'LazyFrame'" in message:
        summary += ". One frame is lazy and the other is not: read each with .polars(lazy=True)."
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        for name, first, text in sources:
            if (name, first) == (frame.f_code.co_name, frame.f_code.co_firstlineno):
                line = "".join(text.splitlines()[number - first :][:1])
                return f"{summary}\nIn {name}, line {number}: {line.strip()}"
    return summary
