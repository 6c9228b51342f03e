"""`Graph`: the graph as a `networkx.MultiDiGraph`.

The ports are the only record of the edges. networkx reads them through live views, so its algorithms work
and nothing can fall out of step. An edge's key is the input port that it enters.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

import networkx as nx

from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.utils.error import Error

__all__ = ["Graph", "Node", "rename_node", "rename_nodes"]

_Neighbours = dict[Any, dict[int, dict[str, Any]]]


class _ByNodeId(Mapping[Any, Any]):
    def __init__(self, handles: dict[Any, Node], read: Callable[[Node], Any]) -> None:
        self._handles, self._read = handles, read

    def __getitem__(self, node_id: Any) -> Any:
        return self._read(self._handles[node_id])

    def __contains__(self, node_id: Any) -> bool:
        return node_id in self._handles

    def __iter__(self) -> Iterator[Any]:
        return iter(self._handles)

    def __len__(self) -> int:
        return len(self._handles)


def _edge(node: Node, idx: int, out: int) -> dict[str, Any]:
    attrs = node.in_port(idx).edge_attrs
    attrs["in"], attrs["out"] = idx, out
    return attrs


def _successors(node: Node) -> _Neighbours:
    found: _Neighbours = {}
    for tensor in node.outputs:
        for consumer, idx in tensor.consumers:
            found.setdefault(consumer.id, {})[idx] = _edge(consumer, idx, tensor.idx)
    return found


def _predecessors(node: Node) -> _Neighbours:
    found: _Neighbours = {}
    for idx, source in enumerate(node.inputs):
        if source is not None:
            found.setdefault(source.node.id, {})[idx] = _edge(node, idx, source.idx)
    return found


class Graph(BaseGraph, nx.MultiDiGraph):  # type: ignore[misc,type-arg,unused-ignore]
    def __init__(self, incoming_graph_data: None = None, **attrs: Any) -> None:
        BaseGraph.__init__(self)
        self.graph.update(attrs)
        self._node = _ByNodeId(self.handles, Node.attrs)
        self._adj = _ByNodeId(self.handles, _successors)
        self._pred = _ByNodeId(self.handles, _predecessors)
        vars(self)["__networkx_cache__"] = None  # Nothing derived from the live views may be cached.

    def __bool__(self) -> bool:
        return True

    def add_node(self, node_for_adding: Any, **attrs: Any) -> None:
        if node_for_adding in self.handles:
            self.handles[node_for_adding].attributes.update(attrs)
        else:
            self.new_node(attrs, node_id=node_for_adding)

    def add_nodes_from(self, nodes_for_adding: Iterable[Any], **attrs: Any) -> None:
        for entry in nodes_for_adding:
            node_id, own = entry if isinstance(entry, tuple) and isinstance(entry[-1], dict) else (entry, {})
            self.add_node(node_id, **{**attrs, **own})

    def add_edge(self, u_for_edge: Any, v_for_edge: Any, key: Any = None, **attrs: Any) -> int:  # type: ignore[override]
        """`out` defaults to 0, and `in` to the first free input port."""
        self.add_nodes_from((u_for_edge, v_for_edge))
        source, destination = self.handles[u_for_edge], self.handles[v_for_edge]
        idx: int = attrs.get("in", [*destination.inputs, None].index(None))
        self.create_edge(source, destination, attrs.get("out", 0), idx, attrs)
        return idx

    def add_edges_from(self, ebunch_to_add: Iterable[Any], **attrs: Any) -> Any:
        return [
            self.add_edge(u, v, **{**attrs, **(rest[-1] if rest and isinstance(rest[-1], dict) else {})})
            for u, v, *rest in ebunch_to_add
        ]

    def remove_edge(self, u: Any, v: Any, key: Any = None) -> None:
        keys = list(self._pred.get(v, {}).get(u, ()))
        if not keys or (key is not None and key not in keys):
            raise nx.NetworkXError(f"The edge {u}-{v} is not in the graph.")
        self.handles[v].set_input(keys[-1] if key is None else key, None)

    def clear_edges(self) -> None:
        self.remove_edges_from(list(self.edges(keys=True)))

    def clear(self) -> None:
        self.remove_nodes_from(self.handles)
        self.graph.clear()

    def copy(self, as_view: bool = False) -> Self:
        if as_view:
            raise Error("a Graph cannot be copied as a view")
        return self.clone()

    def __deepcopy__(self, memo: Any) -> Self:
        return self.clone()


def rename_node(node: Node, name: str) -> None:
    """Set a node's name, never its id. A name that is in use is refused silently."""
    node.graph.rename(node, name)


def rename_nodes(nodes: Iterable[tuple[Node, str]]) -> None:
    for node, name in nodes:
        rename_node(node, name)
