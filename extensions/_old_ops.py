"""Factories for the ops that Model Optimizer names or sets up otherwise. `mo.compat.aliases` has their paths."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from extensions.ops import activations, cast, elementwise, softmax
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.ops.op import Op
from mo.utils.error import Refusal


def _factory(name: str, op: type[Op], prepare: Callable[[dict[str, Any]], None] | None = None, **defaults: Any) -> Any:
    def __init__(self: Op, graph: BaseGraph, attrs: dict[str, Any] | None = None) -> None:
        Op.__init__(self, graph, op(graph, defaults).attrs, attrs)

    members = {"__module__": __name__, "__init__": __init__}
    return type(name, (op,), members | ({"prepare": staticmethod(prepare)} if prepare else {}))


def _slope(attrs: dict[str, Any]) -> None:
    attrs["alpha"] = float(attrs.get("negative_slope", attrs["alpha"]))


def _approximation(attrs: dict[str, Any]) -> None:
    mode = attrs.get("approximation_mode", attrs["approximate"])
    attrs["approximate"] = "none" if mode == "erf" else mode


def _infer_swish(node: Node) -> None:
    if node.input(1):
        raise Refusal(f"{node.describe()} has its beta as an input, which mo's Swish lacks. Set its attribute alpha.")
    activations.Swish.infer(node)


Maximum = _factory("Maximum", elementwise.Max, in_ports_count=2)
Minimum = _factory("Minimum", elementwise.Min, in_ports_count=2)
Negative = _factory("Negative", elementwise.Neg)
Ceiling = _factory("Ceiling", elementwise.Ceil)
FloorMod = _factory("FloorMod", elementwise.Mod)
LogicalAnd = _factory("LogicalAnd", elementwise.And)
LogicalOr = _factory("LogicalOr", elementwise.Or)
LogicalXor = _factory("LogicalXor", elementwise.Xor)
LogicalNot = _factory("LogicalNot", elementwise.Not)
GreaterEqual = _factory("GreaterEqual", elementwise.GreaterOrEqual)
LessEqual = _factory("LessEqual", elementwise.LessOrEqual)
Clamp = _factory("Clamp", elementwise.Clip)
ConvertLike = _factory("ConvertLike", cast.CastLike)
Softmax = _factory("Softmax", softmax.Softmax, axis=1)
LogSoftmax = _factory("LogSoftmax", softmax.LogSoftmax, axis=1)
SoftPlus = _factory("SoftPlus", activations.Softplus)
SoftSign = _factory("SoftSign", activations.Softsign)
HSwish = _factory("HSwish", activations.HardSwish)
HSigmoid = _factory("HSigmoid", activations.HardSigmoid, alpha=1 / 6, beta=0.5)
LeakyReLU = _factory("LeakyReLU", activations.LeakyReLU, _slope)
GeLUOP = _factory("GeLUOP", activations.Gelu, _approximation)
Swish = _factory("Swish", activations.Swish, infer=_infer_swish)


class AttributedClamp(elementwise.Clip):
    """A Clip, whose attributes `min` and `max` become its inputs."""

    def __init__(self, graph: BaseGraph, attrs: dict[str, Any] | None = None) -> None:
        super().__init__(graph, elementwise.Clip(graph).attrs, attrs)

    def create_node(self, inputs: Any = None, attrs: dict[str, Any] | None = None, edge_attrs: Any = None) -> Node:
        return _with_bounds(super().create_node(inputs, attrs, edge_attrs))

    @classmethod
    def update_node_stat(cls, node: Node, attrs: dict[str, Any] | None = None) -> None:
        super().update_node_stat(node, attrs)
        _with_bounds(node)


class ReLU6(AttributedClamp):
    def __init__(self, graph: BaseGraph, attrs: dict[str, Any] | None = None) -> None:
        super().__init__(graph, {"min": 0, "max": 6, **(attrs or {})})


def _with_bounds(node: Node) -> Node:
    for port, key in (1, "min"), (2, "max"):
        if (bound := node.attributes.pop(key, None)) is not None:
            node.set_input(port, node.graph.context.constant(node.graph, bound, f"{node.name}/{key}"))
    return node
