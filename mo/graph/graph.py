"""`Graph`: the graph as a `networkx.MultiDiGraph`.

The ports are the only record of the edges. networkx reads them through live views, so its algorithms work
and nothing can fall out of step. Graphs derived from it, such as `subgraph` and `reverse`, are plain networkx ones.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

import networkx as nx

from mo.graph.base import BaseGraph
from mo.graph.editing import EditableGraph
from mo.graph.node import Node
from mo.graph.port import Port
from mo.utils.error import Fault

__all__ = ["Graph", "Node", "Port", "add_opoutput", "rename_node", "rename_nodes"]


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

    def update(self, entries: Any) -> None:
        """networkx fills in the attributes of a relabelled graph's nodes this way."""
        for node_id, attrs in dict(entries).items():
            self[node_id].update(attrs)


class _EdgeAttributes(dict[str, Any]):
    """Writing `in` or `out` moves the edge."""

    def __init__(self, node: Node, idx: int, out: int) -> None:
        super().__init__({**node.in_port(idx).edge_attrs, "in": idx, "out": out})
        self._node = node

    def __setitem__(self, key: str, value: Any) -> None:
        node, idx = self._node, self["in"]
        source = node.input(idx)
        if source and key == "in" and value != idx:
            if node.input(value):
                raise Fault(f"input {value} of {node.describe()} is taken. Disconnect it before moving an edge there.")
            node.set_input(value, source)
            node.set_input(idx, None)
        elif source and key == "out":
            node.graph.create_edge(source.node, node, value, idx)
        else:
            node.in_port(idx).edge_attrs[key] = value
        super().__setitem__(key, value)

    def update(self, *others: Any, **more: Any) -> None:
        for key, value in dict(*others, **more).items():
            self[key] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


_Edges = dict[Any, dict[str, Any]]  # The edges between two nodes, by key.


class Graph(EditableGraph, nx.MultiDiGraph):  # type: ignore[misc,type-arg,unused-ignore]
    def __init__(self, incoming_graph_data: Any = None, **attrs: Any) -> None:
        BaseGraph.__init__(self)
        self._keys: dict[tuple[Node, Node], dict[int, Any]] = {}  # Between two nodes, each input port's edge key.
        self._displaced: list[tuple[Any, Any]] = []  # Edges whose input port `add_edge` gave to another.
        self._node = _ByNodeId(self.handles, Node.attrs)
        self._adj = _ByNodeId(self.handles, self._successors)
        self._pred = _ByNodeId(self.handles, self._predecessors)
        vars(self)["__networkx_cache__"] = None  # Nothing derived from the live views may be cached.
        if incoming_graph_data is not None:
            nx.to_networkx_graph(incoming_graph_data, self)
        self.graph.update(attrs)

    def __bool__(self) -> bool:
        return True

    def _edges(self, source: Node, node: Node) -> _Edges:
        """As in networkx, parallel edges are numbered from 0, and keep their keys when one of them goes."""
        ports = {idx: tensor.idx for idx, tensor in enumerate(node.inputs) if tensor and tensor.node is source}
        keys = {idx: key for idx, key in self._keys.pop((source, node), {}).items() if idx in ports}
        unused = (key for key in itertools.count() if key not in keys.values())
        for idx in ports:
            if idx not in keys:
                keys[idx] = next(unused)
        if list(keys.values()) != [0]:
            self._keys[source, node] = keys
        return {key: _EdgeAttributes(node, idx, ports[idx]) for idx, key in keys.items()}

    def _successors(self, node: Node) -> dict[Any, _Edges]:
        return {consumer.id: self._edges(node, consumer) for consumer in dict.fromkeys(node.consumers())}

    def _predecessors(self, node: Node) -> dict[Any, _Edges]:
        producers = dict.fromkeys(source.node for source in node.inputs if source)
        return {producer.id: self._edges(producer, node) for producer in producers}

    def add_node(self, node_for_adding: Any, **attrs: Any) -> None:
        if attrs.get("kind") == "data":
            raise Fault("mo's graphs have no data nodes to add. Connect the two ops' ports instead.")
        if node_for_adding in self.handles:
            self.handles[node_for_adding].attrs().update(attrs)
        else:
            self.new_classic_node(attrs, node_id=node_for_adding)

    def add_nodes_from(self, nodes_for_adding: Iterable[Any], **attrs: Any) -> None:
        for entry in nodes_for_adding:
            node_id, own = entry if isinstance(entry, tuple) and isinstance(entry[-1], dict) else (entry, {})
            self.add_node(node_id, **{**attrs, **own})

    def add_edge(self, u_for_edge: Any, v_for_edge: Any, key: Any = None, **attrs: Any) -> Any:  # type: ignore[override]
        """`out` defaults to 0, and `in` to the first free input port. An edge that held that port is replaced."""
        if attrs.get("control_flow_edge"):
            raise Fault("mo's graphs have no control-flow edges. Order the nodes by their data.")
        if self.tensor_of(v_for_edge):
            self.create_edge(Node(self, u_for_edge), Node(self, v_for_edge), attrs.get("out", 0))
            return 0
        if tensor := self.tensor_of(u_for_edge):
            u_for_edge, attrs["out"] = tensor.node.id, tensor.idx
        self.add_nodes_from((u_for_edge, v_for_edge))
        source, node = self.handles[u_for_edge], self.handles[v_for_edge]
        idx: int = attrs.get("in", [*node.inputs, None].index(None))
        if old := node.input(idx):
            self._displaced.append((old.node.id, node.id))
        self._edges(source, node)
        self.create_edge(source, node, attrs.get("out", 0), idx, attrs)
        return next(key for key, edge in self._edges(source, node).items() if edge["in"] == idx)

    def add_edges_from(self, ebunch_to_add: Iterable[Any], **attrs: Any) -> Any:
        return [
            self.add_edge(u, v, **{**attrs, **(rest[-1] if rest and isinstance(rest[-1], dict) else {})})
            for u, v, *rest in ebunch_to_add
        ]

    def remove_edge(self, u: Any, v: Any, key: Any = None) -> None:
        if self.tensor_of(v):
            return  # An output port cannot leave its node. `add_edge` to the data node moves its consumers.
        tensor = self.tensor_of(u)
        u = tensor.node.id if tensor else u
        edges = self._pred.get(v, {}).get(u, {})
        ports = [
            edge["in"] for k, edge in edges.items() if key in (None, k) and (not tensor or edge["out"] == tensor.idx)
        ]
        if ports:
            self.handles[v].set_input(ports[-1], None)
            self.handles[v].in_port(ports[-1]).edge_attrs.clear()
        elif (u, v) in self._displaced:
            self._displaced.remove((u, v))
        else:
            raise nx.NetworkXError(f"The edge {u}-{v} is not in the graph.")

    def clear_edges(self) -> None:
        self.remove_edges_from(list(self.edges(keys=True)))

    def clear(self) -> None:
        self.remove_nodes_from(self.handles)
        self.graph.clear()

    def _as_plain_view(self) -> Any:
        view: Any = nx.freeze(nx.MultiDiGraph())
        view.graph, view._node, view._adj, view._pred = self.graph, self._node, self._adj, self._pred
        view.__networkx_cache__ = None
        return view

    def subgraph(self, nodes: Any) -> Any:
        return self._as_plain_view().subgraph(nodes)

    def edge_subgraph(self, edges: Any) -> Any:
        return self._as_plain_view().edge_subgraph(edges)

    def reverse(self, copy: bool = True) -> Any:
        view = self._as_plain_view().reverse(copy=False)
        return view.copy() if copy else view

    def copy(self, as_view: bool = False) -> Any:
        if as_view:
            return self._as_plain_view()
        # networkx's own view functions make an empty instance of this class, and point it at filtered mappings.
        return self._as_plain_view().copy() if nx.is_frozen(self) else self.clone()

    def __deepcopy__(self, memo: Any) -> Self:
        return self.clone()


def add_opoutput(
    graph: BaseGraph,
    node_name: Any,
    port: int,
    cut: bool = True,
    keep_output_port: bool = False,
    user_defined_name: str | None = None,
) -> Any:
    """Make a port of the node with this id an output, and return the Result's id. `cut` takes it from its consumers.

    With `keep_output_port`, Model Optimizer writes no Result, and only keeps the port. mo keeps every port anyway.
    """
    if keep_output_port:
        raise Fault("mo writes unused ports without a Result to hold them. Leave out this call of add_opoutput.")
    (node := Node(graph, node_name)).add_output_port(port)
    tensor = node.out_port(port)
    if cut:
        tensor.disconnect()
    name = user_defined_name or next(iter(tensor.names), f"{node.name}/sink_port_{port}")
    return graph.context.add_result(tensor, name).id


def rename_node(node: Node, name: str) -> None:
    """Set a node's name, never its id. A name that is in use is refused silently."""
    node.graph.offer_name(node, name)


def rename_nodes(nodes: Iterable[tuple[Node, str]]) -> None:
    for node, name in nodes:
        rename_node(node, name)
