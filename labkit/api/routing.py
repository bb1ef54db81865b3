"""What every route shares: how it is declared, what it is given, and the wire's conventions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

import falcon

from labkit.errors import Refused
from labkit.workspace import Workspace

Json = dict[str, Any]
Item = TypeVar("Item")
Handler = TypeVar("Handler", bound=Callable[..., object])


@dataclass(frozen=True)
class Call:
    workspace: Workspace
    request: falcon.Request

    def query(self, name: str) -> str | None:
        return self.request.get_param(name)

    def page_size(self, default: int, most: int | None = None) -> int:
        size = self.request.get_param_as_int("pageSize", default=default)
        if size <= 0:
            raise Refused("pageSize must be positive.", "InvalidPageSize", pageSize=size)
        return min(size, most or default)

    def page_token(self) -> int | None:
        token = self.query("pageToken")
        if token and not (token.isascii() and token.isdecimal() and len(token) < 18):
            raise Refused("That is not a page token of this server.", "InvalidPageToken", pageToken=token)
        return int(token) if token else None

    def page(self, items: Sequence[Item], show: Callable[[Item], object], default: int = 1000) -> Json:
        start = self.page_token() or 0
        end = start + self.page_size(default)
        return present(data=[show(item) for item in items[start:end]], nextPageToken=str(end) if items[end:] else None)


@dataclass(frozen=True)
class Download:
    chunks: Iterator[bytes]


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[..., object]
    preview: bool


@dataclass
class Routes:
    """A handler takes the Call and the path's fields, and returns JSON, a Download, or None for no content."""

    prefix: str
    all: list[Route] = field(default_factory=list)

    def __call__(self, method: str, path: str, *, preview: bool = False) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.all.append(Route(method, self.prefix + path, handler, preview))
            return handler

        return register


def present(**fields: object) -> Json:
    """Absent optional fields are left out, and times are ISO 8601."""
    return {
        name: value.isoformat().replace("+00:00", "Z") if isinstance(value, datetime) else value
        for name, value in fields.items()
        if value is not None
    }
