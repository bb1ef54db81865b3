"""Walking a lineage, whether it is read from a workspace or through the API.

A graph maps each dataset to its inputs. It may hold a cycle, which can be published although it cannot be built.
"""

from collections import deque
from collections.abc import Callable, Iterable

Graph = dict[str, list[str]]


def walk(starts: Iterable[str], inputs_of: Callable[[str], Iterable[str]]) -> Graph:
    """The graph of the starts and all their ancestors, nearest first. `inputs_of` is asked once about each."""
    graph: Graph = {}
    pending = deque(starts)
    while pending:
        name = pending.popleft()
        if name not in graph:
            graph[name] = list(dict.fromkeys(inputs_of(name)))
            pending += graph[name]
    return graph


def inputs_first(graph: Graph) -> list[str]:
    """Every dataset that the graph names, each after its inputs."""
    order = []
    seen = set()
    stack = [(name, False) for name in reversed(graph)]
    while stack:
        name, is_expanded = stack.pop()
        if is_expanded:
            order.append(name)
        elif name not in seen:
            seen.add(name)
            stack.append((name, True))
            stack += [(source, False) for source in reversed(graph.get(name, []))]
    return order


def built_from(graph: Graph, sources: Iterable[str]) -> Graph:
    """The descendants of the sources, inputs first, each with just those of its inputs that lead back to a source."""
    readers: Graph = {}
    for name, inputs in graph.items():
        for source in inputs:
            readers.setdefault(source, []).append(name)
    reached = walk(sources, lambda name: readers.get(name, []))
    ways = {name: [source for source in graph.get(name, []) if source in reached] for name in inputs_first(graph)}
    return {name: inputs for name, inputs in ways.items() if inputs}
