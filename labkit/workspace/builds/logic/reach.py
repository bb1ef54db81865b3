"""All that a value is made of and refers to: what a pickle of it holds, in an order that every process agrees on."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import polars as pl

from labkit.transforms import Transform
from labkit.transforms.rules import Expectation
from labkit.workspace.builds.logic import bytecode, pickles
from labkit.workspace.builds.logic.ownership import is_only_named, is_users

MAX_DEPTH = 5000  # past what can be pickled; an object may make new parts without end
PLAIN = {str, bytes, int, float, complex, bool, type(None), date, timedelta, Decimal}  # whose repr says all
HOLDS_DATA = {
    "polars": ("DataFrame", "LazyFrame", "Series"),
    "pandas": ("DataFrame", "Series"),
    "pyarrow": ("Table",),
    "labkit": ("Lab", "Workspace"),
}
WRAPPERS = (
    list,
    tuple,
    dict,
    set,
    frozenset,
    partial,
    MethodType,
    BuiltinMethodType,
    property,
    staticmethod,
    classmethod,
)
# Members that say where code lies, or that Python and pydantic work out from the other members.
INCIDENTAL = {
    *("__builtins__", "__cached__", "__file__", "__firstlineno__", "__loader__", "__path__", "__spec__"),
    *("__dict__", "__weakref__", "__slotnames__", "__warningregistry__", "_abc_impl", "_value2member_map_"),
    *("__pydantic_core_schema__", "__pydantic_decorators__", "__pydantic_parent_namespace__", "__signature__"),
    *("__pydantic_serializer__", "__pydantic_setattr_handlers__", "__pydantic_validator__"),
}

Named = list[tuple[str | None, Any]]  # None for a part that goes by the name of what holds it
# By id: the order in which it was met, and the value, so that its id is not reused.
Seen = dict[int, tuple[int, object]]


@dataclass(frozen=True, slots=True)
class Part:
    name: str  # of the nearest variable that holds it
    value: Any
    label: str | None  # what tells it from others, with its plain parts but not the rest; None if that cannot be told


def reach(value: object, name: str = "", *, into_libraries: bool) -> Iterator[Part]:
    """The value and then its parts, depth first. Without `into_libraries`, data and libraries' objects stay closed."""
    return _walk(value, name, into_libraries, seen={})


def is_data(value: object) -> bool:
    """Whether it is a table, or a handle on a workspace."""
    return any(kind.__name__ in HOLDS_DATA.get(kind.__module__.partition(".")[0], ()) for kind in type(value).__mro__)


def _walk(value: Any, name: str, into_libraries: bool, seen: Seen) -> Iterator[Part]:
    pending = [(name, value, 0)]
    while pending:
        name, value, depth = pending.pop()
        if type(value) in PLAIN or value is ...:
            yield Part(name, value, repr(value))
            continue
        if id(value) in seen:
            yield Part(name, None, f"again {seen[id(value)][0]}")
            continue
        if type(value) not in (tuple, frozenset):  # whether equal ones are one object is up to the compiler
            seen[id(value)] = len(seen), value
        label = None
        parts = Named()
        if depth < MAX_DEPTH and (into_libraries or not _is_closed(value)):
            with suppress(Exception):  # pickling runs other people's code
                description, parts = _take_apart(value, into_libraries, seen)
                label = repr((description, [part if type(part) in PLAIN else ... for _, part in parts]))
        yield Part(name, value, label)
        pending += [
            (own_name or name, part, depth + 1) for own_name, part in reversed(parts) if type(part) not in PLAIN
        ]


def _is_closed(value: object) -> bool:
    if isinstance(value, (*WRAPPERS, FunctionType, CodeType, ModuleType, type, pickles.CACHED_FUNCTION)):
        return False
    return is_data(value) or not (is_users(type(value)) or type(value).__module__.startswith("labkit."))


def _unnamed(parts: Iterable[object]) -> Named:
    return [(None, part) for part in parts]


def _take_apart(value: Any, into_libraries: bool, seen: Seen) -> tuple[object, Named]:
    match value:
        case list() | tuple() if type(value) in (list, tuple):
            return type(value).__name__, _unnamed(value)
        case dict() if type(value) is dict:
            return "dict", _unnamed(part for item in value.items() for part in item)
        case set() | frozenset():  # whose own order differs between processes
            items = sorted(value, key=partial(_order, into_libraries=into_libraries, seen=seen))
            return "set", _unnamed([type(value), object.__getstate__(value), *items])
        case FunctionType() | type() if is_only_named(value):
            return (value.__module__, value.__qualname__), []
        case FunctionType():
            return _take_function_apart(value, into_libraries)
        case CodeType():
            arguments = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars
            # A `...` among its constants may be a subscript, which only its steps show.
            constants = _unnamed(value.co_consts) if into_libraries else []
            return (value.co_code, value.co_exceptiontable, arguments, names), constants
        case ModuleType() if not is_users(value):
            return value.__name__, []
        case ModuleType() | type():
            members = {key: member for key, member in vars(value).items() if key not in INCIDENTAL}
            if is_dataclass(value):
                del members["__doc__"]  # it is made from the signature, with any addresses in that
            ancestry = (type(value), *value.__bases__) if isinstance(value, type) else ()
            return (value.__name__, [*members]), [*_unnamed(ancestry), *members.items()]
        case Transform():  # by field, since one that an earlier labkit froze may leave some at their defaults
            return "transform", _unnamed(getattr(value, field.name) for field in fields(value))
        case Enum():
            return value.name, _unnamed([type(value), value.value])
        case Expectation() if not is_users(type(value)):
            return value.text, []
        case pl.Expr():
            plan, functions = pickles.open_expression(value)
            return plan, _unnamed(functions)
    if isinstance(reduced := pickles.reduce(value), str):
        return (getattr(value, "__module__", None), reduced), []
    return "object", _unnamed(list(part) if isinstance(part, Iterator) else part for part in reduced)


def _order(item: object, into_libraries: bool, seen: Seen) -> list[str]:
    apart = seen if type(item) in PLAIN else dict(seen)
    return [part.label or "" for part in _walk(item, "", into_libraries, apart)]


def _take_function_apart(function: FunctionType, into_libraries: bool) -> tuple[object, Named]:
    code = function.__code__
    used = dict(vars(function))
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that is not assigned yet
            used[name] = cell.cell_contents
    if is_users(function):
        known = function.__globals__
        used |= {name: known[name] for name in bytecode.global_names(bytecode.steps_of(code)) if name in known}
    own = [code, function.__defaults__, function.__kwdefaults__]
    if into_libraries:
        own.append(function.__annotations__)
    return (function.__name__, [*used]), [*((function.__name__, part) for part in own), *used.items()]
