"""Running a workspace's schedules on the real clock, with its jobs in processes that a cancel can end."""

from labkit.workspace.serving.timekeeper import Timekeeper

__all__ = ["Timekeeper"]
