"""Foundry's REST API v2 over a workspace, and /api/lab for what that API lacks."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labkit.api.app import create_app

__all__ = ["create_app"]


def __getattr__(name: str) -> object:
    """Loaded on first use, so that the command line starts without polars."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("labkit.api.app"), name)
