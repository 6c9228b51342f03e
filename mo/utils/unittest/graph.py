"""Builds a graph from dicts and edge lists, for testing passes.

mo's graphs have no data nodes. One that is listed here becomes the facts of its producer's output port, and
`Node(graph, id)`, `graph.node[id]` and `compare_graphs` still find it by its id.
"""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mo.front.common.partial_infer.utils import int64_array, shape_array
from mo.graph.facts import Facts
from mo.graph.graph import Graph, Node
from mo.graph.port import Tensor
from mo.graph.views import shape_from_array
from mo.ops.const import Const
from mo.utils.error import Fault

Nodes = dict[str, dict[str, Any]]
Edge = tuple[str, str, dict[str, Any]]


def build_graph(
    nodes_attrs: Mapping[str, dict[str, Any]],
    edges: Iterable[Sequence[Any]],
    update_attributes: Mapping[str, dict[str, Any]] | None = None,
    nodes_with_edges_only: bool = False,
    cli: Any = None,
) -> Graph:
    """An edge is (u, v) or (u, v, attrs). A missing `in` counts the edges into v so far, and `out` those out of u."""
    entering, leaving, numbered = Counter[str](), Counter[str](), []
    for u, v, attrs in _with_attrs(edges):
        numbered.append((u, v, {"in": entering[v], "out": leaving[u], **attrs}))
        entering[v] += 1
        leaving[u] += 1
    return _build(nodes_attrs, numbered, update_attributes or {}, nodes_with_edges_only, cli)


def build_graph_with_edge_attrs(
    nodes_attrs: Mapping[str, dict[str, Any]],
    edges: Iterable[Sequence[Any]],
    update_attributes: Mapping[str, dict[str, Any]] | None = None,
    cli: Any = None,
) -> Graph:
    """Here an edge without `out` leaves output 0, and one without `in` takes the first free input."""
    return _build(nodes_attrs, _with_attrs(edges), update_attributes or {}, True, cli)


def _with_attrs(edges: Iterable[Sequence[Any]]) -> list[Edge]:
    return [(u, v, dict(*attrs)) for u, v, *attrs in edges]


def _build(
    listed: Mapping[str, dict[str, Any]],
    edges: list[Edge],
    updates: Mapping[str, dict[str, Any]],
    with_edges_only: bool,
    cli: Any,
) -> Graph:
    mentioned = dict.fromkeys(node_id for edge in edges for node_id in edge[:2])
    for node_id in (*mentioned, *updates):
        if node_id not in listed:
            raise Fault(f"an edge or an update names the node {node_id!r}, which is not among the nodes. Add it.")
    nodes = {
        node_id: copy.deepcopy({"name": node_id, **attrs, **updates.get(node_id, {})})
        for node_id, attrs in listed.items()
        if node_id in mentioned or not with_edges_only
    }
    data = {node_id: attrs for node_id, attrs in nodes.items() if attrs.get("kind") == "data"}

    graph = Graph(layout="NCHW")
    graph.graph["cmd_params"] = graph.context.options if cli is None else cli
    for node_id, attrs in nodes.items():
        if node_id not in data:
            if "op" not in attrs and attrs.get("type") in ("Const", "Parameter", "Result"):
                attrs["op"] = attrs["type"]
            graph.new_classic_node(attrs, node_id=node_id)
    for u, v, attrs in edges:
        if v in data and v not in graph.data_ids:
            if u in data:
                raise Fault(f"the edge from {u!r} to {v!r} joins two data nodes. Put an op between them.")
            producer, port = Node(graph, u), attrs.get("out", 0)
            producer.add_output_port(port)
            graph.data_ids[v] = producer.out_port(port)
    for node_id, attrs in data.items():
        if node_id in mentioned and node_id not in graph.data_ids:
            op = "Parameter" if attrs.get("value") is None else "Const"
            source = graph.new_classic_node({"name": f"{node_id}/source", "op": op, "type": op, "out_ports_count": 1})
            graph.data_ids[node_id] = source.out_port(0)
    for u, v, attrs in edges:
        if v not in data:
            if u in data:
                tensor = graph.data_ids[u]
                u, attrs = tensor.node.id, {**attrs, "out": tensor.idx}
            if "in" in attrs and Node(graph, v).is_in_port_connected(attrs["in"]):
                raise Fault(f"two edges enter input {attrs['in']} of {v!r}. Give one of them another `in`.")
            graph.add_edge(u, v, **attrs)
    for node_id, tensor in graph.data_ids.items():
        _state_facts(tensor, data[node_id])
    return graph


def _state_facts(tensor: Tensor, data: dict[str, Any]) -> None:
    node = tensor.node
    value, shape, dtype = data.get("value"), data.get("shape"), data.get("data_type")
    if value is not None:
        value = np.asarray(value, dtype)
        tensor.facts = Facts(value.dtype, shape_from_array(value.shape if shape is None else shape, tensor), value)
    else:
        tensor.facts = Facts(None if dtype is None else np.dtype(dtype), shape_from_array(shape, tensor))
    # Inference starts from what these two ops state themselves.
    for key in {"Const": ("value",), "Parameter": ("shape", "data_type")}.get(node.op, ()):
        if not node.has_valid(key) and data.get(key) is not None:
            dict.__setitem__(node.attributes, key, value if key == "value" else data[key])
    if tensor.facts.shape is not None:
        node.graph.stale.pop(node, None)


def regular_op(name: str, kwargs: Mapping[str, Any]) -> Nodes:
    return {name: {"kind": "op", "type": "NoType", **kwargs}}


def const(name: str, value: Any, kwargs: Mapping[str, Any] | None = None) -> Nodes:
    attrs = {"op": "Const", "type": "Const", "value": value, "shape": _shape_of(value), "infer": Const.infer}
    return regular_op(name, {**attrs, **(kwargs or {})})


def result(name: str = "output") -> Nodes:
    return regular_op(name, {"op": "Result", "type": "Result"})


def valued_data(name: str, value: Any) -> Nodes:
    return {name: {"kind": "data", "value": value, "shape": _shape_of(value)}}


def shaped_data(name: str, shape: Any) -> Nodes:
    return {name: {"kind": "data", "value": None, "shape": None if shape is None else shape_array(shape)}}


def empty_data(name: str) -> Nodes:
    return valued_data(name, None)


def _shape_of(value: Any) -> Any:
    return None if value is None else int64_array(np.shape(value))


def regular_op_with_shaped_data(name: str, shape: Any, kwargs: Mapping[str, Any]) -> Nodes:
    return regular_op(name, kwargs) | shaped_data(f"{name}_d", shape)


def regular_op_with_empty_data(name: str, kwargs: Mapping[str, Any]) -> Nodes:
    return regular_op(name, kwargs) | empty_data(f"{name}_d")


def valued_const_with_data(name: str, value: Any) -> Nodes:
    return const(name, value) | valued_data(f"{name}_d", value)


def shaped_const_with_data(name: str, shape: Any) -> Nodes:
    """A Const whose elements do not matter to the test."""
    attrs = {"shape": None if shape is None else int64_array(shape), "infer": None}
    return const(name, None, attrs) | shaped_data(f"{name}_d", shape)


def shaped_parameter(name: str, shape: Any) -> Nodes:
    return regular_op_with_shaped_data(name, shape, {"op": "Parameter", "type": "Parameter", "shape": shape})


def connect(first_tensor_name: str, second_tensor_name: str, skip_data: bool = False) -> list[Edge]:
    """`connect("a:1", "2:b")` joins output 1 of a to input 2 of b, through the data node `a_d`. Ports default to 0."""
    ((source, destination, ports),) = connect_front(first_tensor_name, second_tensor_name)
    edges = [(source, f"{source}_d", {"out": ports["out"]}), (f"{source}_d", destination, {"in": ports["in"]})]
    return edges[1:] if skip_data else edges


def connect_data(first_tensor_name: str, second_tensor_name: str) -> list[Edge]:
    """Like `connect`, for a data node that is already joined to its producer."""
    return connect(first_tensor_name, second_tensor_name, skip_data=True)


def connect_front(first_tensor_name: str, second_tensor_name: str) -> list[Edge]:
    """Like `connect`, without a data node."""
    source, colon, out_port = first_tensor_name.rpartition(":")
    if not (colon and out_port.isdigit()):
        source, out_port = first_tensor_name, "0"
    in_port, colon, destination = second_tensor_name.partition(":")
    if not (colon and in_port.isdigit()):
        in_port, destination = "0", second_tensor_name
    return [(source, destination, {"out": int(out_port), "in": int(in_port)})]
