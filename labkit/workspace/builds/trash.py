"""Moving folders and datasets to the trash, and stopping what builds them. Their files and history are kept."""

from labkit.workspace.builds.records import Builds
from labkit.workspace.core.resources import Resource


def trash(builds: Builds, resource: Resource) -> None:
    """Whatever built the datasets is unpublished, or its next job would make them again."""
    with builds.catalog.atomic():
        names = {trashed.name for trashed in builds.resources.trash(resource)}
        for name in names:
            builds.specs.withdraw(name)
        for job in builds.unfinished_jobs():
            if names & set(job.outputs):
                builds.cancel(job.build)
