"""Code as bytes and back, where cloudpickle alone falls short."""

import io
import json
import re
import sys
import threading
from collections.abc import Collection
from functools import cache, lru_cache
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import polars as pl

from labkit.workspace.builds.logic.ownership import is_users

CACHED_FUNCTION = type(cache(len))
# polars writes which pickler it used and Python's version, and then the pickle.
POLARS_PICKLE = re.compile(rb"[\0\1]" + re.escape(bytes(sys.version_info[1:3])) + rb"(?=\x80[\4\5]\x95)")
_settings = threading.RLock()  # cloudpickle keeps its own for the whole process


def _cached(function: FunctionType, settings: dict[str, Any]) -> object:
    return lru_cache(**settings)(function)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return _reduce_cached(value) or super().reducer_override(value)


def _reduce_cached(value: Any) -> tuple[Any, ...] | None:
    """A function under @cache would be saved as just its name, which another process cannot look up."""
    function = value.__wrapped__ if type(value) is CACHED_FUNCTION else None
    if isinstance(function, FunctionType) and is_users(function):
        return _cached, (function, value.cache_parameters())
    return None


def reduce(value: Any) -> str | tuple[Any, ...]:
    """What a pickle holds of an object: its name, or the call that makes it and the state that it is then given."""
    reducer = _Pickler.dispatch_table.get(type(value))
    return _reduce_cached(value) or (reducer(value) if reducer else value.__reduce_ex__(4))


def dump(value: object, modules: Collection[ModuleType]) -> bytes:
    """Pickles a value with the code of these modules, since the process that loads it may be unable to import them."""
    code = io.BytesIO()
    with _settings:
        added = [module for module in modules if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        try:
            for module in added:
                cloudpickle.register_pickle_by_value(module)
            _Pickler(code).dump(value)
        finally:
            for module in added:
                if module.__name__ in cloudpickle.list_registry_pickle_by_value():
                    cloudpickle.unregister_pickle_by_value(module)
    return code.getvalue()


def load(code: bytes) -> Any:
    """Unpickles with classes of its own. cloudpickle would write the frozen methods over the notebook's classes."""
    classes = cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID
    with _settings:
        live = dict(classes)
        try:
            classes.clear()
            return cloudpickle.loads(code)
        finally:
            classes.update(live)


def open_expression(expression: pl.Expr) -> tuple[object, list[object]]:
    """An expression's plan, and the Python functions that polars keeps inside it as pickles."""
    functions: list[object] = []

    def take_out_functions(node: dict[str, Any]) -> dict[str, Any]:
        for key in node.keys() & {"function", "callback", "Map"}:
            content = bytes(node[key]) if isinstance(node[key], list) else b""
            if header := POLARS_PICKLE.search(content):
                functions.append(load(content[header.end() :]))
                node[key] = content[: header.start()]
        return node

    plan = json.loads(expression.meta.serialize(format="json"), object_hook=take_out_functions)
    if not functions:
        return expression.meta.serialize(), []
    return (plan, str(expression)), functions  # JSON spells NaN and the infinities alike, and the text does not
