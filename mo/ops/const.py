from __future__ import annotations

from typing import Any

import numpy as np

from mo.graph.arrays import Constant, LazyArray
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.notes import NodeNotes
from mo.graph.port import Tensor
from mo.ops.op import Op


class Const(Op):
    """`value` is an array, or a `LazyArray` that is only loaded if someone reads `node.value`."""

    inputs = ()

    def create_node(self, inputs: Any = None, attrs: dict[str, Any] | None = None, edge_attrs: Any = None) -> Node:
        node = super().create_node(inputs, attrs, edge_attrs)
        node.notes.loosely_typed = True
        return node

    @classmethod
    def prepare(cls, attrs: dict[str, Any]) -> None:
        if not isinstance(value := attrs.get("value"), LazyArray):
            value = attrs["value"] = np.asanyarray(value, attrs.get("data_type"))
        attrs["shape"], attrs["data_type"] = np.array(value.shape, np.int64), value.dtype

    @staticmethod
    def facts(node: Node) -> Facts:
        value = value_of(node)
        return Facts(value.dtype, value.shape, value)


def value_of(const: Node) -> Constant:
    """Without loading it, and also before inference."""
    value = const.attributes["value"]
    return value if isinstance(value, LazyArray) else np.asarray(value)


def add_constant(graph: BaseGraph, value: Constant, name: str) -> Tensor:
    """Add a Const whose facts are already set. Half of a model's nodes come this way, so it skips `prepare`."""
    value = np.asarray(value) if isinstance(value, np.generic) else value
    attributes = {"value": value, "shape": np.array(value.shape, np.int64), "data_type": value.dtype}
    node = graph.new_node("Const", Const, name, attributes, NodeNotes(Const.classic), (), 1)
    node.outputs[0].facts = Facts(value.dtype, value.shape, value)
    del graph.stale[node]
    return node.outputs[0]
