"""The datasets that published transforms connect, and how fresh each is."""

from dataclasses import dataclass
from enum import StrEnum

from labkit import graphs
from labkit.workspace.builds.progress import Progress
from labkit.workspace.builds.records import Builds, JobStatus


class Freshness(StrEnum):
    SOURCE = "source"  # no transform builds it
    EMPTY = "no data"
    FRESH = "up to date"
    STALE = "stale"
    BEHIND = "stale upstream"  # up to date with its own inputs, but one of them is not
    BUILDING = "building"
    FAILED = "build failed"


@dataclass(frozen=True)
class Node:
    name: str
    inputs: list[str]
    depth: int  # the most transforms between a source and it
    freshness: Freshness
    reason: str = ""


def lineage_of(builds: Builds, around: str | None = None) -> list[Node]:
    """Each dataset after its inputs. With `around`, just that one, its ancestors and its descendants."""
    graph = {output: sorted({*spec.inputs.values()}) for spec in builds.specs.all() for output in spec.outputs.values()}
    names = graphs.inputs_first(graph)
    if around is not None:
        centre = builds.resources.canonical(around)
        related = graphs.walk([centre], lambda name: graph.get(name, [])) | graphs.built_from(graph, [centre])
        names = [name for name in names if name in related]
    nodes: dict[str, Node] = {}
    for name in names:
        inputs = graph.get(name, [])
        above = [nodes[source] for source in inputs if source in nodes]
        depth = max((node.depth + 1 for node in above), default=0)
        freshness, reason = _freshness(builds, name, above)
        nodes[name] = Node(name=name, inputs=inputs, depth=depth, freshness=freshness, reason=reason)
    return sorted(nodes.values(), key=lambda node: (node.depth, node.name))


def _freshness(builds: Builds, name: str, above: list[Node]) -> tuple[Freshness, str]:
    if not builds.resources.find(name):
        return Freshness.EMPTY, "it does not exist"
    if (spec := builds.specs.producer(name)) is None:
        return Freshness.SOURCE if builds.datasets.head(name) else Freshness.EMPTY, ""
    job = next(iter(builds.jobs_on(name, limit=1)), None)
    if job and job.status is JobStatus.RUNNING:
        return Freshness.BUILDING, ""
    if reason := Progress(builds.datasets, spec).staleness():
        if job and job.status is JobStatus.FAILED:
            return Freshness.FAILED, str(job.report.error).partition("\n")[0]
        return Freshness.STALE, reason
    for node in above:
        if node.freshness not in (Freshness.SOURCE, Freshness.FRESH):
            return Freshness.BEHIND, f"{node.name} is not up to date"
    return Freshness.FRESH, ""
