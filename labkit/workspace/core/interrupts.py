"""Cleaning up, wherever Ctrl+C lands.

Python may raise KeyboardInterrupt on entering any function written in Python, and `__exit__` is one. A block made by
`contextlib.contextmanager` then stays open for as long as the traceback lives, and a notebook keeps its last one.
"""

import signal
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar, cast

Arguments = ParamSpec("Arguments")
Given = TypeVar("Given")

_as_manager = contextmanager(lambda steps: steps)


class _Block:
    """Only the `with` statement holds the generator, so Python closes it however the statement is left."""

    def __init__(self, steps: Iterator[Any]) -> None:
        self._steps = steps
        self._manager = _as_manager(weakref.proxy(steps))

    def __enter__(self) -> Any:
        return self._manager.__enter__()

    @property
    def __exit__(self) -> Callable[..., bool | None]:
        leave = partial(self._manager.__exit__)  # unlike a method's `self`, a partial is in no frame of a traceback
        vars(leave)["steps"] = vars(self).pop("_steps")
        return leave


def block(steps: Callable[Arguments, Iterator[Given]]) -> Callable[Arguments, AbstractContextManager[Given]]:
    """Like `contextmanager`, but the cleanup runs even if `__exit__` is interrupted. ExitStack cannot hold it."""

    @wraps(steps)
    def start(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> AbstractContextManager[Given]:
        return cast(AbstractContextManager[Given], _Block(steps(*arguments, **keywords)))

    return start


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds Ctrl+C back until the block ends. It is for short calls to a library that cannot be stopped halfway."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held: list[tuple[Any, ...]] = []
    try:
        signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])
