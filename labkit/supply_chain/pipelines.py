"""What several units' drills need to know of a learner's transforms, whose number and names are the learner's own."""

from collections.abc import Sequence

import polars as pl

from labkit.workspace import Workspace
from labkit.workspace.builds.records import Job
from labkit.workspace.builds.specs import Spec


def outputs(workspace: Workspace) -> list[str]:
    """Every dataset that a published transform builds."""
    return [name for spec in workspace.all_published() for name in spec.outputs.values()]


def newest_jobs(workspace: Workspace) -> list[Job]:
    """The last job on each dataset that a published transform builds."""
    return [job for name in outputs(workspace) for job in workspace.jobs(name)[:1]]


def read_sources(workspace: Workspace, specs: Sequence[Spec]) -> dict[str, pl.DataFrame]:
    """The rows of each dataset that these transforms read and that none of them builds."""
    read = {name for spec in specs for name in spec.inputs.values()}
    built = {name for spec in specs for name in spec.outputs.values()}
    return {name: workspace.read(name) for name in sorted(read - built)}
