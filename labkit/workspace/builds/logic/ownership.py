"""Whose code is whose. The user's travels with a published transform; a library's is only named."""

import sys
import sysconfig
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
LABKIT = Path(__file__).parents[3]


@cache
def _is_users_file(file: str | None) -> bool:
    """A project that is installed in editable mode is the user's too, but for its compiled parts."""
    if file is None or file.startswith("<frozen") or file.endswith(tuple(EXTENSION_SUFFIXES)):
        return False
    is_installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return not (is_installed or Path(file).is_relative_to(STANDARD_LIBRARY) or Path(file).is_relative_to(LABKIT))


def _location(module: ModuleType) -> str | None:
    """The module's file, or the folder of a package with no __init__.py."""
    return vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)


def module_of(value: ModuleType | type | FunctionType) -> ModuleType | None:
    return value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)


def is_users(value: ModuleType | type | FunctionType) -> bool:
    """Whether the user wrote this module, class or function."""
    if isinstance(value, FunctionType):
        return _is_users_file(value.__code__.co_filename)
    module = module_of(value)
    return module is None or module.__name__ == "__main__" or _is_users_file(_location(module))


def names_users_module(name: str) -> bool:
    """Whether importing this name would give code of the user's."""
    if not (package := name.partition(".")[0]):  # a relative import
        return True
    if module := sys.modules.get(package):
        return _is_users_file(_location(module))
    if (spec := find_spec(package)) is None:
        return False
    folders = spec.submodule_search_locations or ()
    return _is_users_file(spec.origin if spec.has_location else next(iter(folders), None))


def is_only_named(value: type | FunctionType) -> bool:
    """Whether it is a library's and can be imported by its name, which is then all that a pickle holds of it."""
    found: object = module_of(value)
    if not isinstance(found, ModuleType) or is_users(found):
        return False
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    is_built_in = value.__module__ == "builtins"  # such as the type of None, which has no name there
    return found is value or is_built_in
