"""What every route shares: how it is declared, what it is given, and the wire's conventions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, ClassVar, TypeVar

import falcon

from labkit.errors import NotFound, Refused
from labkit.workspace import Workspace

Json = dict[str, Any]
Item = TypeVar("Item")
Handler = TypeVar("Handler", bound=Callable[..., object])
MAX_BODY_BYTES = 2**20


class Broken(Refused):
    """The request was sound, and the platform could not answer it."""


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


class Body:
    """Base for the dataclass of a request: `parent_folder_rid` is read from `parentFolderRid`, with no coercion.

    They are not pydantic models because a notebook, which only reads, should not wait for pydantic to load.
    """

    __pydantic_config__: ClassVar[Json] = {"alias_generator": _camel_case, "strict": True}


@cache
def _parser(shape: Any) -> Callable[[bytes], Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(shape).validate_json


@dataclass(frozen=True)
class Call:
    workspace: Workspace
    request: falcon.Request

    def query(self, name: str) -> str | None:
        return self.request.get_param(name)

    def body(self, shape: type[Item]) -> Item:
        """The request's JSON as a `Body` dataclass, or as any other type that pydantic can check."""
        from pydantic import ValidationError

        if (self.request.content_length or 0) > MAX_BODY_BYTES:
            raise falcon.HTTPContentTooLarge(description=f"A JSON body has at most {MAX_BODY_BYTES:,} bytes.")
        if not (content := self.request.bounded_stream.read()):
            raise Refused("This route needs a JSON body.", "MissingPostBody")
        try:
            parsed: Item = _parser(shape)(content)  # type: ignore[arg-type]
        except ValidationError as error:
            first = error.errors()[0]
            raise Refused(f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}."[-500:]) from None
        return parsed

    def batch(self, key: str, most: int, show: Callable[[str], Json]) -> Json:
        """Answers a body of `[{key: rid}]`, leaving out what is not found."""
        asked = self.body(list[dict[str, str]])
        if not asked:
            raise Refused("Name at least one RID.", "MissingBatchRequest")
        if len(asked) > most:
            sizes = {"maximumBatchSize": most, "providedBatchSize": len(asked)}
            raise Refused(f"A batch has at most {most} items.", "BatchRequestSizeExceededLimit", **sizes)
        if not all(key in item for item in asked):
            raise Refused(f"Each item needs a {key}.")
        found = {}
        for item in asked:
            with suppress(NotFound):
                found[item[key]] = show(item[key])
        return {"data": found}

    def take_paging(self, size: int | None, token: str | None) -> None:
        """For a list that is paged by its body, and not by its query."""
        self.request.params.update(present(pageSize=size, pageToken=token))  # type: ignore[attr-defined]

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

    def page_back(
        self, fetch: Callable[[int, int], Sequence[tuple[int, Item]]], show: Callable[[Item], object], size: int
    ) -> Json:
        """For a history that grows as it is read. `fetch(before, limit)` gives numbered items, newest first."""
        found = fetch(self.page_token() or 2**62, size + 1)
        token = str(found[size - 1][0]) if found[size:] else None
        return present(data=[show(item) for _, item in found[:size]], nextPageToken=token)


@dataclass(frozen=True)
class Download:
    chunks: Iterator[bytes]
    size: int | None = None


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
