"""Builds and their jobs, as the catalog records them."""

from labkit.workspace.builds.records.builds import Build, BuildOutline, BuildRequest, Builds, BuildStatus, job_holding
from labkit.workspace.builds.records.jobs import Job, Jobs, JobStatus

__all__ = ["Build", "BuildOutline", "BuildRequest", "BuildStatus", "Builds", "Job", "JobStatus", "Jobs", "job_holding"]
