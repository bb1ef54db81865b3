"""The WSGI app: authentication, dispatch, and Foundry's error envelope."""

import hmac
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, unquote

import falcon
from polars.exceptions import PanicException

from labkit.api.routing import Broken, Call, Download, Route
from labkit.errors import Conflict, Denied, NotFound, Refused
from labkit.workspace import Workspace

WsgiApp = Callable[[dict[str, Any], Any], Iterable[bytes]]
STATUSES = {NotFound: 404, Conflict: 409, Denied: 403, Broken: 500}
ERROR_CODES = {401: "UNAUTHORIZED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 409: "CONFLICT", 500: "INTERNAL"}


@dataclass(frozen=True, repr=False)
class Site:
    workspace: Workspace
    token: str
    lab_routes: bool

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        return _router()({**environ, "labkit.site": self}, start_response)


def create_app(workspace: Workspace, token: str, *, lab_routes: bool = True) -> WsgiApp:
    """A WSGI app that serves the workspace to callers who bear the token."""
    return Site(workspace, token, lab_routes)


def all_routes() -> list[Route]:
    """The routes of every module in `routes/`."""
    names = sorted(path.stem for path in (Path(__file__).parent / "routes").glob("[a-z]*.py"))
    return [route for name in names for route in import_module(f"labkit.api.routes.{name}").routes.all]


@cache
def _router() -> falcon.App[falcon.Request, falcon.Response]:
    """Shared by all workspaces: compiling the routes takes longer than a check does."""
    app = falcon.App(middleware=[_Gate()])
    responders: dict[str, dict[str, object]] = defaultdict(dict)
    for route in all_routes():
        responders[route.path][f"on_{route.method.lower()}"] = _responder(route)
    for path, methods in responders.items():
        app.add_route(path, SimpleNamespace(**methods))
    app.add_error_handler(Refused, _on_refusal)
    app.add_sink(_not_served)
    app.set_error_serializer(_on_http_error)
    return app


class _Gate:
    def process_request(self, request: falcon.Request, response: falcon.Response) -> None:
        site: Site = request.env["labkit.site"]
        if not hmac.compare_digest((request.auth or "").encode(), f"Bearer {site.token}".encode()):
            raise falcon.HTTPUnauthorized(description="Send the server's token as Authorization: Bearer <token>.")
        # WSGI decodes the path too early: a %2F in a file's path or an object's key must not split it.
        request.path = request.env.get("REQUEST_URI", quote(request.path)).partition("?")[0]
        if request.path.startswith("/api/lab") and not site.lab_routes:
            _not_served()


def _not_served(*_: object, **fields: object) -> None:
    raise falcon.HTTPNotFound(description="labkit does not serve this route. Its docs/api.md lists those that it does.")


def _responder(route: Route) -> Callable[..., None]:
    def respond(request: falcon.Request, response: falcon.Response, **fields: str) -> None:
        if route.preview and not request.get_param_as_bool("preview"):
            raise Refused("This route is in preview: add preview=true.", "ApiFeaturePreviewUsageOnly")
        fields = {name: unquote(value) for name, value in fields.items()}
        try:
            result = route.handler(Call(request.env["labkit.site"].workspace, request), **fields)
        except PanicException as panic:  # not an Exception, so nothing else would answer the client
            raise Broken(f"polars failed: {panic}", "Default:Internal") from None
        if result is None:
            response.status = 204
        elif isinstance(result, Download):
            response.content_type = "application/octet-stream"
            response.stream = result.chunks
            response.content_length = result.size
        else:
            response.media = result

    return respond


def _envelope(response: falcon.Response, status: int, name: str, description: str, parameters: object) -> None:
    response.status = status
    response.media = {
        "errorCode": ERROR_CODES.get(status, "INVALID_ARGUMENT"),
        "errorName": name,
        "errorInstanceId": str(uuid.uuid4()),
        "errorDescription": description,
        "parameters": parameters,
    }


def _on_refusal(request: falcon.Request, response: falcon.Response, error: Refused, fields: object) -> None:
    status = next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 400)
    _envelope(response, status, error.name, str(error), error.parameters)


def _on_http_error(request: falcon.Request, response: falcon.Response, error: falcon.HTTPError) -> None:
    names = {401: "Default:Unauthorized", 404: "Default:NotFound", 500: "Default:Internal"}
    name = names.get(error.status_code, "Conjure:InvalidArgument")
    _envelope(response, error.status_code, name, error.description or error.title, {})
