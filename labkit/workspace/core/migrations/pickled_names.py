"""Rewriting the names in a pickle without loading it, since loading would run whatever it holds."""

import pickle
import pickletools
from collections.abc import Callable
from itertools import pairwise

# Given a module and a name in it, or "" for the module itself, it says where that is now.
Locate = Callable[[str, str], tuple[str, str]]

IMPORT = ("cloudpickle.cloudpickle", "subimport")  # a module is pickled as a call of this


def renamed(code: bytes, locate: Locate) -> bytes:
    """A pickle of protocol 4 or later, with its modules, classes and functions where `locate` says that they are.

    One that is damaged comes back as it is, to be refused when it is loaded.
    """
    try:
        steps = list(pickletools.genops(code))
    except ValueError:
        return code
    rewritten = bytearray()
    memo: list[object] = []
    # The top two of the stack: a string, the module and name of a global, or None for anything else.
    below: object = None
    top: object = None
    for (opcode, argument, start), (_, _, end) in pairwise(steps):
        step = code[start:end]
        pushed: object = None
        match opcode.name, below, top:
            case "FRAME", _, _:  # frames are optional, and their lengths would now be wrong
                continue
            case "MEMOIZE", _, _:
                memo.append(top)
                rewritten += step
                continue
            case (("SHORT_BINUNICODE" | "BINUNICODE"), _, _):
                pushed = argument
            case (("BINGET" | "LONG_BINGET"), _, _) if isinstance(argument, int) and argument < len(memo):
                pushed = memo[argument]
            case "STACK_GLOBAL", str(module), str(name):
                pushed = (module, name)
                if (now := locate(module, name)) != pushed:
                    rewritten += _replacing(*now)
            case "TUPLE1", called, str(module) if called == IMPORT:
                rewritten += _replacing(locate(module, "")[0])
        rewritten += step
        below, top = top, pushed
    return bytes(rewritten + pickle.STOP)


def _replacing(*texts: str) -> bytes:
    """The steps that put these in place of the strings atop the stack. The old ones stay in the memo for other uses."""
    steps = pickle.POP * len(texts)
    for text in texts:
        encoded = text.encode(errors="surrogatepass")
        steps += pickle.BINUNICODE + len(encoded).to_bytes(4, "little") + encoded
    return steps
