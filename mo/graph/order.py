"""Sorts nodes so that each follows its producers, without recursion."""

from __future__ import annotations

from collections.abc import Iterable

from mo.graph.node import Node
from mo.utils.error import Fault


def topological_order(nodes: Iterable[Node]) -> list[Node]:
    done: dict[Node, None] = {}
    for start in nodes:
        if start in done:
            continue
        for source in start.inputs:
            if source is not None and source.node not in done:
                _add_with_producers(start, done)
                break
        else:
            done[start] = None
    return list(done)


def _add_with_producers(start: Node, done: dict[Node, None]) -> None:
    path, on_path = [(start, iter(start.inputs))], {start}
    while path:
        node, sources = path[-1]
        for source in sources:
            if source is not None and source.node not in done:
                if source.node in on_path:
                    raise Fault(f"the graph has a cycle through {source.node.describe()} and {node.describe()}")
                path.append((source.node, iter(source.node.inputs)))
                on_path.add(source.node)
                break
        else:
            path.pop()
            done[node] = None
