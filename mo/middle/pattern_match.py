"""Model Optimizer's subgraph patterns: `dict(nodes=[(alias, attrs)], edges=[(source, destination, attrs)])`.

A search starts at the alias with the fewest candidates and follows the pattern's edges through the ports.
An alias for a data node binds an output port.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mo.graph.arrays import LazyArray
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.old_ops import note_if_never_made
from mo.graph.port import Tensor
from mo.graph.views import DataNode, shape_to_array
from mo.passes import Pass
from mo.utils.error import Fault

_Vertex = Node | Tensor
_Attrs = dict[str, Any]


class PatternPass(Pass):
    """A pass that replaces the matches of `pattern()`, unless it overrides `find_and_replace_pattern`."""

    def pattern(self) -> dict[str, Any]:
        self._check_spelling("pattern", "find_and_replace_pattern")
        return {"nodes": [], "edges": []}

    def replace_pattern(self, graph: Any, match: Any) -> Any:
        raise self._lacks("replace_pattern")

    def _lacks(self, method: str) -> Fault:
        import difflib

        kind = type(self)
        own = [name for name in vars(kind) if not hasattr(kind.__mro__[1], name)]
        hint = f"Rename its {near[0]}." if (near := difflib.get_close_matches(method, own, 1)) else "Add it."
        return Fault(f"the pass {kind.names()[1]} has no method {method}. {hint}")

    def _check_spelling(self, *methods: str) -> None:
        """A pass without these does nothing, which suits only one that marks a place in the order."""
        import difflib

        kind = type(self)
        own = [name for name, member in vars(kind).items() if callable(member) and not hasattr(kind.__mro__[1], name)]
        for method in methods:
            if difflib.get_close_matches(method, own, 1, cutoff=0.8):
                raise self._lacks(method)

    def find_and_replace_pattern(self, graph: Any) -> Any:
        pattern = self.pattern()
        apply_pattern(graph, pattern["nodes"], pattern.get("edges", ()), self.replace_pattern)


def check_value(value: Any, check: Callable[[Any], Any]) -> bool:
    """Whether there is a value, and the check holds for it."""
    return isinstance(value, np.ndarray | np.generic | int | float) and bool(check(value))


def for_graph_and_each_sub_graph_recursively(graph: BaseGraph, function: Callable[[Any], Any]) -> None:
    for part in graph.with_bodies():
        function(part)


def apply_pattern(
    graph: BaseGraph, nodes: Sequence[Any], edges: Sequence[Any], action: Callable[[Any, Any], Any]
) -> None:
    """Find all matches first, then act on those whose nodes are all still there."""
    graph.read_back_views()
    for match in list(find_pattern_matches(graph, nodes, edges)):
        if all(node.alive for node in match.values()):
            action(graph, match)
            graph.read_back_views()


def find_pattern_matches(graph: BaseGraph, nodes: Sequence[Any], edges: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """Each match maps the aliases to distinct nodes, between which there are the listed edges and no others."""
    if nodes:
        search = _Search(graph, nodes, edges)
        for bound in search.extend({}):
            vertices = ((alias, bound[alias]) for alias in search.attrs)
            yield {alias: DataNode(vertex) if isinstance(vertex, Tensor) else vertex for alias, vertex in vertices}


class _Search:
    def __init__(self, graph: BaseGraph, nodes: Sequence[Any], edges: Sequence[Any]) -> None:
        self.graph = graph
        self.attrs: dict[str, _Attrs] = dict((entry, {}) if isinstance(entry, str) else entry for entry in nodes)
        for wanted in self.attrs.values():
            note_if_never_made(graph, wanted)
        self.edges: dict[tuple[str, str], list[_Attrs]] = {}
        self.neighbours: dict[str, list[str]] = {alias: [] for alias in self.attrs}
        for source, destination, *attrs in edges:
            if unknown := [alias for alias in (source, destination) if alias not in self.attrs]:
                raise Fault(f"an edge of a pattern names {unknown[0]!r}, which is not among its nodes. Add it.")
            self.edges.setdefault((source, destination), []).append(dict(*attrs))
            self.neighbours[source].append(destination)
            self.neighbours[destination].append(source)
        self.data = self._data_aliases()
        self.order: list[str] = []
        for anchor in sorted(self.attrs, key=self._rarity):
            self.order += self._reach(anchor, self.order)

    def _reach(self, start: str, seen: Sequence[str]) -> list[str]:
        """The aliases joined to this one, each after one of its neighbours."""
        found = [] if start in seen else [start]
        for alias in found:
            found += [other for other in dict.fromkeys(self.neighbours[alias]) if other not in found]
        return found

    def _data_aliases(self) -> set[str]:
        """Once facts are inferred, an alias that states no `kind`, `op` or `type` alternates with its neighbours."""
        is_data = {
            alias: attrs.get("kind") == "data"
            for alias, attrs in self.attrs.items()
            if isinstance(attrs.get("kind"), str) or "op" in attrs or "type" in attrs
        }
        if self.graph.has_facts:
            for start in list(is_data):
                for alias in self._reach(start, ()):
                    if alias not in is_data:
                        is_data[alias] = not next(is_data[x] for x in self.neighbours[alias] if x in is_data)
        return {alias for alias, data in is_data.items() if data}

    def _rarity(self, alias: str) -> tuple[bool, int]:
        op = self.attrs[alias].get("op")
        return alias in self.data, len(self.graph.nodes_of(op) if isinstance(op, str) else self.graph.handles)

    def extend(self, bound: dict[str, _Vertex]) -> Iterator[dict[str, _Vertex]]:
        if len(bound) == len(self.order):
            yield bound
            return
        alias = self.order[len(bound)]
        for vertex in self._candidates(alias, bound):
            if vertex in bound.values() or not all(self._agree(alias, vertex, *other) for other in bound.items()):
                continue
            if _has_attributes(vertex, self.attrs[alias]):
                yield from self.extend({**bound, alias: vertex})

    def _candidates(self, alias: str, bound: dict[str, _Vertex]) -> Iterable[_Vertex]:
        is_data = alias in self.data
        for other, vertex in bound.items():
            if (alias, other) in self.edges:
                if isinstance(vertex, Tensor):
                    return [] if is_data else [vertex.node]
                return dict.fromkeys(source if is_data else source.node for source in vertex.inputs if source)
        for other, vertex in bound.items():
            if (other, alias) in self.edges:
                if isinstance(vertex, Tensor):
                    return [] if is_data else dict.fromkeys(node for node, _ in vertex.consumers)
                return vertex.outputs if is_data else dict.fromkeys(vertex.consumers())
        op = self.attrs[alias].get("op")
        nodes = self.graph.nodes_of(op) if isinstance(op, str) else list(self.graph.handles.values())
        return [tensor for node in nodes for tensor in node.outputs] if is_data else nodes

    def _agree(self, alias: str, vertex: _Vertex, other: str, partner: _Vertex) -> bool:
        for pair, ends in (((alias, other), (vertex, partner)), ((other, alias), (partner, vertex))):
            listed = self.edges.get(pair, [])
            if not listed and self.data and self.data.isdisjoint(pair):
                continue  # Among data nodes, two ops are never neighbours.
            if not _edges_fit(_edges_between(*ends), listed):
                return False
        return True


def _edges_between(source: _Vertex, destination: _Vertex) -> list[_Attrs]:
    if isinstance(destination, Tensor):
        return [{"out": destination.idx}] if destination.node is source else []
    return [
        {**destination.in_port(idx).edge_attrs, "in": idx, "out": tensor.idx}
        for idx, tensor in enumerate(destination.inputs)
        if tensor is not None and (tensor is source or tensor.node is source)
    ]


def _edges_fit(edges: list[_Attrs], listed: list[_Attrs]) -> bool:
    return len(edges) == len(listed) and any(
        all(_fits(edge.get(key), x) for edge, attrs in zip(order, listed, strict=True) for key, x in attrs.items())
        for order in itertools.permutations(edges)
    )


def _has_attributes(vertex: _Vertex, attrs: _Attrs) -> bool:
    # `value` is tested last, as it may have to be read from the file.
    return all(_fits(_read(vertex, key), attrs[key]) for key in sorted(attrs, key=lambda key: key == "value"))


def _read(vertex: _Vertex, key: str) -> Any:
    if isinstance(vertex, Tensor):
        view = DataNode(vertex)
        if key == "shape":
            return shape_to_array(vertex.facts.shape)
        if key == "value":
            return vertex.value.copy() if vertex.is_constant else None
        return view.soft_get(key, None)
    if key in ("op", "kind"):  # Even if the op has attributes of these names.
        return vertex.op if key == "op" else "op"
    value = vertex.attrs().peek(key)
    return value.load() if isinstance(value, LazyArray) else value


def _fits(value: Any, wanted: Any) -> bool:
    if callable(wanted) and not isinstance(wanted, type):
        return bool(wanted(value))
    if value is None or wanted is None:
        return value is wanted
    if isinstance(value, np.ndarray | list | tuple) or isinstance(wanted, np.ndarray):
        return np.array_equal(value, wanted)
    return bool(value == wanted)
