"""Counts of what a graph holds."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from mo.graph.arrays import Constant, stored_bytes
from mo.graph.base import BaseGraph
from mo.graph.node import Node


def op_counts(graph: BaseGraph, as_read: bool = False) -> Counter[str]:
    """The nodes that compute something. `as_read` counts an ONNX model in ONNX's terms."""
    nodes = [node for part in graph.with_bodies() for node in part.handles.values()]
    if as_read and graph.graph.get("fw") == "onnx":
        protos = (node.attributes["pb"] for node in nodes if "pb" in node.attributes)
        return Counter(pb.op_type if pb.domain in ("", "ai.onnx") else f"{pb.domain}::{pb.op_type}" for pb in protos)
    return Counter(node.op for node in nodes if node.op not in ("Const", "Parameter", "Result"))


def constant_of(node: Node) -> Constant:
    """A Const's value, without loading it, also before inference."""
    return node.attributes.get("lazy_value") or np.asarray(node["value"])


def weight_bytes(graph: BaseGraph) -> Counter[str]:
    """By element type."""
    values = (constant_of(node) for part in graph.with_bodies() for node in part.nodes_of("Const"))
    sizes: Counter[str] = Counter()
    for value in {id(value): value for value in values}.values():
        sizes[str(value.dtype)] += stored_bytes(value)
    return sizes


def stated_attributes(node: Node) -> dict[str, Any]:
    """The attributes that say what a node computes, but for its bodies."""
    op, attrs = node.definition, node.attributes
    if op is not None and op.is_declarative():
        return {name: attrs.get(name) for name in op.attributes if name not in attrs.get("sub_graphs", ())}
    if (pb := attrs.get("pb")) is None:
        return {}
    from mo.front.onnx.schemas import plain_value

    plain = {entry.name: (plain_value(entry, entry.type), entry) for entry in pb.attribute if not entry.HasField("g")}
    return {name: entry.SerializeToString() if value is None else value for name, (value, entry) in plain.items()}


def attribute_text(value: Any) -> str:
    """Equal for equal values, whatever Python types hold them."""
    if isinstance(value, type | np.dtype):
        return str(np.dtype(value))
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, tuple | list):
        return f"[{','.join(map(attribute_text, value))}]"
    return str(np.float32(value)) if isinstance(value, float) and np.float32(value) == value else str(value)
