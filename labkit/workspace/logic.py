"""Freezing a transform, so that it runs after its kernel has gone and any change to it can be seen."""

import dis
import hashlib
import inspect
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import polars as pl

from labkit.errors import LabkitError, Refused
from labkit.transforms import Transform
from labkit.transforms.expectations import Expectation

LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
LABKIT = str(Path(__file__).parents[1])
PLAIN = str | bytes | int | float | complex | Decimal | date | time | timedelta | PurePath | Enum | Expectation | None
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


def _is_users(file: str | None) -> bool:
    return file is not None and not file.startswith((*LIBRARIES, LABKIT, "<frozen"))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


class Reach:
    """Describes a value and all that it uses: the user's own helpers and constants, but not libraries."""

    def __init__(self, value: object, name: str) -> None:
        self.sources: list[Source] = []
        self.modules: set[ModuleType] = set()
        self.data: list[str] = []
        self.has_blank = False
        self._seen: dict[int, object] = {}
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
                return [self._describe(item, name) for item in value]
            case set() | frozenset():
                return sorted(str(self._describe(item, name)) for item in value)
            case pl.Expr():
                with suppress(pl.exceptions.PolarsError):
                    return value.meta.serialize()
        if id(value) in self._seen:
            return "again"
        self._seen[id(value)] = value  # kept alive, so that its id is not reused
        return self._describe_parts(value, name)

    def _describe_parts(self, value: Any, name: str) -> object:
        match value:
            case list():
                return self._describe(tuple(value), name)
            case dict():
                return self._describe(tuple(value.items()), name)
            case CodeType():
                return value.co_code, value.co_names, self._describe(value.co_consts, name)
            case FunctionType(__code__=code) if _is_users(code.co_filename) or code.co_filename.startswith(LABKIT):
                return self._describe_function(value)
            case MethodType():
                return self._describe((value.__func__, value.__self__), name)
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
        if callable(value) and hasattr(value, "__qualname__"):
            return value.__qualname__
        if type(value).__module__.startswith("labkit") or self._is_users_own(type(value)):
            return self._describe((type(value), getattr(value, "__dict__", None)), name)
        with suppress(Exception):  # what cannot be pickled is refused when the transform is frozen
            return cloudpickle.dumps(value)
        return None

    def _is_users_own(self, value: ModuleType | type | FunctionType) -> bool:
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        if module is None or module.__name__ == "__main__":
            return True
        if own := _is_users(getattr(module, "__file__", None)):
            self.modules.add(module)
        return own

    def _describe_members(self, value: ModuleType | type) -> object:
        if not self._is_users_own(value):
            return None
        members = {key: member for key, member in vars(value).items() if key[:2] != "__" or callable(member)}
        return [self._describe(member, key) for key, member in members.items()]

    def _describe_function(self, function: FunctionType) -> object:
        code, used = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that is not assigned yet
                used[name] = cell.cell_contents
        text = ""
        if _is_users(code.co_filename):
            self._is_users_own(function)
            loads = (step for inner in _codes(code) for step in dis.get_instructions(inner))
            names = (step.argval for step in loads if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
            used |= {name: function.__globals__[name] for name in names if name in function.__globals__}
            with suppress(OSError):  # typed at a prompt: its bytecode still tells changes apart
                lines, first = inspect.getsourcelines(code)
                text = "".join(lines)
                self.sources.append((code.co_name, first, text))
        own = self._describe((code, function.__defaults__, function.__kwdefaults__), function.__name__)
        return text, own, [self._describe(value, name) for name, value in used.items()]


def freeze(transform: Transform) -> Frozen:
    reach = Reach(transform, transform.name)
    if reach.data:
        raise Refused(
            f"{transform.name} uses {reach.data[0]} from outside the function. Publishing would freeze today's data "
            "into the code: make it an Input."
        )
    # The user's own modules travel with the code: the process that runs it may not be able to import them.
    modules = [module for module in reach.modules if sys.modules.get(module.__name__) is module]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        code = cloudpickle.dumps(transform)
    except Exception as error:
        raise Refused(
            f"{transform.name} uses something that cannot be saved ({error}). Make it inside the function."
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return Frozen(code, hashlib.sha256(repr(reach.description).encode()).hexdigest(), reach.sources)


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
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        for name, first, text in sources:
            if (name, first) == (frame.f_code.co_name, frame.f_code.co_firstlineno):
                line = "".join(text.splitlines()[number - first :][:1])
                return f"{summary}\nIn {name}, line {number}: {line.strip()}"
    return summary
