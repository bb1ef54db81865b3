"""What several units' drills need to know of a learner's transforms, whose number and names are the learner's own."""

from labkit.workspace import Workspace
from labkit.workspace.builds.records import Job


def outputs(workspace: Workspace) -> list[str]:
    """Every dataset that a published transform builds."""
    return [name for spec in workspace.all_published() for name in spec.outputs.values()]


def newest_jobs(workspace: Workspace) -> list[Job]:
    """The last job on each dataset that a published transform builds."""
    return [job for name in outputs(workspace) for job in workspace.jobs(name)[:1]]
