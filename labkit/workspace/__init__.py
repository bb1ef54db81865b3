"""The local platform. It knows nothing of courses, HTTP or widgets."""

from labkit.workspace.workspace import Workspace

__all__ = ["Workspace"]
