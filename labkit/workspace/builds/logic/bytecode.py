"""What a function's compiled code refers to. Its source is not always at hand."""

import dis
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType

Steps = list[dis.Instruction]


@lru_cache(1024)  # publishing asks five times about each function
def steps_of(code: CodeType) -> Steps:
    """The code's own steps, then those of the functions, classes and comprehensions inside it."""
    own = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    return own + [step for inner in code.co_consts if isinstance(inner, CodeType) for step in steps_of(inner)]


def global_names(steps: Steps) -> list[str]:
    return [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]


def imports(steps: Steps) -> Iterator[str]:
    """The modules that the steps import. A relative one keeps its leading dots."""
    for level, step in zip(steps, steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield "." * level.argval + step.argval


def has_blank(steps: Steps) -> bool:
    """Whether there is a `...`, other than one among several subscripts, as in `x[..., 0]` or `tuple[int, ...]`."""
    for index, step in enumerate(steps):
        if step.opcode in dis.hasconst and _holds_dots(step.argval):
            rest = steps[index + 1 :]
            in_subscript = _joins_subscript(rest) if step.argval is ... else any(map(_is_subscript, rest[:1]))
            if not in_subscript:
                return True
    return False


def _holds_dots(constant: object) -> bool:
    return constant is ... or (isinstance(constant, tuple | frozenset) and any(map(_holds_dots, constant)))


def _is_subscript(step: dis.Instruction) -> bool:
    return step.opname.endswith("_SUBSCR") or (step.opname, step.argrepr) == ("BINARY_OP", "[]")


def _joins_subscript(steps: Steps) -> bool:
    """Whether the value just loaded goes, as it is, into a tuple that is then a subscript."""
    above = 0  # values on the stack above it
    for step, following in pairwise(steps):
        if step.opname == "BUILD_TUPLE" and step.argval > above:
            return _is_subscript(following)
        above += dis.stack_effect(step.opcode, step.arg, jump=False)
        if above <= 0:  # something else has used it
            break
    return False
