"""Finds tensors and nodes by name, and renames tensors. It works at any stage, on one graph without its bodies."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from mo.utils.error import UsageError

if TYPE_CHECKING:
    from mo.graph.base import BaseGraph
    from mo.graph.node import Node
    from mo.graph.port import Tensor


def interface_name(node: Node) -> str:
    """The name by which users know a Parameter or a Result."""
    return node.attributes.get("tensor_name") or node.name


def tensors_by_name(graph: BaseGraph) -> dict[str, Tensor]:
    """The names of inputs and outputs go before those that other tensors have kept."""
    tensors = {name: x for node in graph.handles.values() for x in node.outputs for name in x.names}
    tensors |= {interface_name(node): x for node in graph.outputs for x in node.inputs if x}
    return tensors | {interface_name(node): node.outputs[0] for node in graph.inputs}


def tensor_named(graph: BaseGraph, name: str) -> Tensor:
    if name not in (tensors := tensors_by_name(graph)):
        raise not_found("tensor", name, tensors)
    return tensors[name]


def node_named(graph: BaseGraph, name: str) -> Node:
    if (node := graph.handles.get(name)) is not None and node.name == name:
        return node
    if name not in (nodes := {node.name: node for node in graph.handles.values()}):
        raise not_found("node", name, nodes)
    return nodes[name]


def rename_tensor(graph: BaseGraph, old: str, new: str) -> None:
    """Rename any tensor, with the inputs and outputs that go by that name."""
    tensor_named(graph, old)
    if new == old:
        return
    check_free(graph, new)
    for node in (*graph.inputs, *graph.outputs):
        if interface_name(node) == old:
            node.attributes["tensor_name"] = new
            if node.name in (old, f"{old}/result"):
                graph.offer_name(node, new + node.name.removeprefix(old))
    for tensor in (x for node in graph.handles.values() for x in node.outputs if old in x.names):
        tensor.names = tuple(new if name == old else name for name in tensor.names)
        if tensor.node.op == "Const" and tensor.node.name == old and tensor.node.notes.pb is None:
            graph.offer_name(tensor.node, new)
    graph.version += 1


def check_free(graph: BaseGraph, name: str) -> None:
    if not isinstance(name, str) or not name:
        raise UsageError(f"{name!r} cannot name a tensor. Give some text.")
    if name in tensors_by_name(graph):
        raise UsageError(f"the model already has a tensor named {name!r}. Choose another name, or rename that first.")


def not_found(what: str, name: str, known: Iterable[str], owner: str = "the model") -> UsageError:
    import difflib

    nearest = difflib.get_close_matches(str(name), sorted(known), 3, cutoff=0.3)
    hint = f" The nearest names are: {', '.join(map(repr, nearest))}" if nearest else ""
    return UsageError(f"{owner} has no {what} named {name!r}.{hint}")
