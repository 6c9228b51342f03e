"""Counts of what a graph holds."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from mo.graph.arrays import stored_bytes
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.ops.const import value_of


def op_counts(graph: BaseGraph, as_read: bool = False) -> Counter[str]:
    """The nodes that compute something. `as_read` counts an ONNX model in ONNX's terms."""
    nodes = [node for part in graph.with_bodies() for node in part.handles.values()]
    if as_read and graph.notes.source_format == "onnx":
        protos = (node.notes.pb for node in nodes if node.notes.pb is not None)
        return Counter(pb.op_type if pb.domain in ("", "ai.onnx") else f"{pb.domain}::{pb.op_type}" for pb in protos)
    return Counter(node.op for node in nodes if node.op not in ("Const", "Parameter", "Result"))


def weight_bytes(graph: BaseGraph) -> Counter[str]:
    """By element type."""
    values = (value_of(node) for part in graph.with_bodies() for node in part.nodes_of("Const"))
    sizes: Counter[str] = Counter()
    for value in {id(value): value for value in values}.values():
        sizes[str(value.dtype)] += stored_bytes(value)
    return sizes


def stated_attributes(node: Node) -> dict[str, Any]:
    """The attributes that say what a node computes, but for its bodies."""
    op = node.definition
    names = op.attributes if op and op.is_declarative() else node.notes.as_read or ()
    return {name: node.attributes.get(name) for name in names if name not in node.notes.bodies}


def attribute_text(value: Any) -> str:
    """Equal for equal values, whatever Python types hold them."""
    if isinstance(value, type | np.dtype):
        return str(np.dtype(value))
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, tuple | list):
        return f"[{','.join(map(attribute_text, value))}]"
    return str(np.float32(value)) if isinstance(value, float) and np.float32(value) == value else str(value)
