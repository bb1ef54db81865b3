"""The datasets that published transforms connect, and how fresh each is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from labkit.workspace.builds.records import JobStatus

if TYPE_CHECKING:
    from labkit.workspace import Workspace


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


def lineage_of(workspace: "Workspace", around: str | None = None) -> list[Node]:
    """Each dataset after its inputs. With `around`, just that one, its ancestors and its descendants."""
    parents = {out: sorted({*spec.inputs.values()}) for spec in workspace.specs.all() for out in spec.outputs.values()}
    children: dict[str, list[str]] = {}
    for name, inputs in parents.items():
        for parent in inputs:
            children.setdefault(parent, []).append(name)
    names = {*parents, *children}
    if around is not None:
        centre = workspace.resources.canonical(around)
        names &= {*_ancestors_first([centre], parents), *_ancestors_first([centre], children)}
    nodes: dict[str, Node] = {}
    for name in _ancestors_first(sorted(names), parents):
        above = [nodes[parent] for parent in parents.get(name, ()) if parent in nodes]
        depth = max((node.depth + 1 for node in above), default=0)
        nodes[name] = Node(name, parents.get(name, []), depth, *_freshness(workspace, name, name in parents, above))
    return sorted(nodes.values(), key=lambda node: (node.depth, node.name))


def _ancestors_first(names: Iterable[str], parents: Mapping[str, list[str]]) -> list[str]:
    """Unlike graphlib it bears a cycle, which can be published although it cannot be built."""
    order, seen, stack = [], set(), [(name, False) for name in names]
    while stack:
        name, expanded = stack.pop()
        if expanded:
            order.append(name)
        elif name not in seen:
            seen.add(name)
            stack += [(name, True), *((parent, False) for parent in parents.get(name, ()))]
    return order


def _freshness(workspace: "Workspace", name: str, is_built: bool, above: list[Node]) -> tuple[Freshness, str]:
    if not workspace.resources.find(name):
        return Freshness.EMPTY, "it does not exist"
    if not is_built:
        return Freshness.SOURCE if workspace.datasets.history(name).head() else Freshness.EMPTY, ""
    job = next(iter(workspace.builds.jobs_on(name, limit=1)), None)
    if job and job.status is JobStatus.RUNNING:
        return Freshness.BUILDING, ""
    if reason := workspace.staleness(name):
        if job and job.status is JobStatus.FAILED:
            return Freshness.FAILED, str(job.report.error).partition("\n")[0]
        return Freshness.STALE, reason
    for node in above:
        if node.freshness not in (Freshness.SOURCE, Freshness.FRESH):
            return Freshness.BEHIND, f"{node.name} is not up to date"
    return Freshness.FRESH, ""
