"""Foundry's REST API v2 over a workspace, and /api/lab for what that API lacks."""

from labkit.api.app import create_app

__all__ = ["create_app"]
