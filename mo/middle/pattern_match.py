"""Model Optimizer's subgraph patterns: `dict(nodes=[(alias, attrs)], edges=[(source, destination, attrs)])`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.passes import Pass


class PatternPass(Pass):
    """A pass that replaces the matches of `pattern()`, unless it overrides `find_and_replace_pattern`."""

    def pattern(self) -> dict[str, Any]:
        return {"nodes": [], "edges": []}

    def replace_pattern(self, graph: Any, match: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has a pattern, but no replace_pattern")

    def find_and_replace_pattern(self, graph: Any) -> Any:
        apply_pattern(graph, action=self.replace_pattern, **self.pattern())


def check_value(value: Any, check: Callable[[Any], Any]) -> bool:
    return isinstance(value, np.ndarray | np.generic | int | float) and bool(check(value))


def apply_pattern(graph: BaseGraph, nodes: list[Any], edges: list[Any], action: Callable[[Any, Any], Any]) -> None:
    """Find all matches first, then act on those whose nodes are all still there."""
    for match in list(find_pattern_matches(graph, nodes, edges)):
        if all(node.alive for node in match.values()):
            action(graph, match)


def find_pattern_matches(graph: BaseGraph, nodes: list[Any], edges: list[Any]) -> Iterator[dict[str, Node]]:
    if len(nodes) == 1 and not edges:
        alias, attrs = nodes[0]
        yield from ({alias: node} for node in graph.get_op_nodes(**attrs))
    elif nodes:
        raise NotImplementedError
