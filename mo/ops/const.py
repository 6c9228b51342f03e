from __future__ import annotations

from typing import Any

import numpy as np

from mo.graph.arrays import Constant, LazyArray
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.op import Op


class Const(Op):
    """`value` is an array, or a `LazyArray` that is only loaded if someone reads `node.value`.

    One that a pass made by hand is `loosely_typed`: as in Model Optimizer, it takes the type of its fellow operands.
    """

    inputs = ()

    def create_node(self, inputs: Any = None, attrs: dict[str, Any] | None = None, edge_attrs: Any = None) -> Node:
        return super().create_node(inputs, {"loosely_typed": True, **(attrs or {})}, edge_attrs)

    @classmethod
    def prepare(cls, attrs: dict[str, Any]) -> None:
        if isinstance(value := attrs.get("value"), LazyArray):
            attrs["lazy_value"] = attrs.pop("value")
        elif value is None and "lazy_value" in attrs:  # Copied from another Const.
            value = attrs["lazy_value"]
        else:
            attrs.pop("lazy_value", None)
            value = attrs["value"] = np.asanyarray(value, attrs.get("data_type"))
        attrs["shape"], attrs["data_type"] = np.array(value.shape, np.int64), value.dtype

    @staticmethod
    def facts(node: Node) -> Facts:
        value = node.attributes.get("lazy_value") or np.asarray(node.attributes["value"])
        return Facts(value.dtype, value.shape, value)


def add_constant(graph: BaseGraph, value: Constant, name: str) -> Tensor:
    """Add a Const whose facts are already set."""
    value = np.asarray(value) if isinstance(value, np.generic) else value
    attrs = Const._node_defaults.copy()  # Half of a model's nodes come this way, so it skips `prepare`.
    attrs["lazy_value" if isinstance(value, LazyArray) else "value"] = value
    attrs["name"], attrs["shape"], attrs["data_type"] = name, np.array(value.shape, np.int64), value.dtype
    node = graph.new_node(attrs, Const)
    node.outputs[0].facts = Facts(value.dtype, value.shape, value)
    del graph.stale[node]
    return node.outputs[0]
