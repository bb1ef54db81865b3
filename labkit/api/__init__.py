"""Foundry's REST API v2 over a workspace, and /api/lab for what that API lacks."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labkit.api.app import WsgiApp
    from labkit.workspace import Workspace

__all__ = ["create_app"]


def create_app(workspace: "Workspace", token: str, *, lab_routes: bool = True) -> "WsgiApp":
    from labkit.api.app import Site  # brings in polars, which the command line starts without

    return Site(workspace, token, lab_routes)
