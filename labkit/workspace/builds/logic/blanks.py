"""Finding the `...` that a learner has yet to replace."""

from types import FunctionType

from labkit.workspace.builds.logic import bytecode
from labkit.workspace.builds.logic.ownership import is_users
from labkit.workspace.builds.logic.reach import reach


def has_blank(value: object) -> bool:
    """Whether a `...` is left in the value, or in the user's own code that it uses."""
    return any(_is_blank(part.value) for part in reach(value, into_libraries=False))


def _is_blank(value: object) -> bool:
    if isinstance(value, FunctionType) and is_users(value):
        return bytecode.has_blank(bytecode.steps_of(value.__code__))
    return value is ...
