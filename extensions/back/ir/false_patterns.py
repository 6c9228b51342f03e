"""OpenVINO fuses some patterns without checking their shapes. These rules spell the near misses so that it cannot."""

from __future__ import annotations

from extensions.ops.elementwise import Add, Div, Max, Min, Mul, Pow, Sub
from extensions.ops.reduce import ReduceMean, reduced_axes
from extensions.ops.shapes import Squeeze, Unsqueeze
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


@rule(Add, Sub, Mul, Div, Pow, Max, Min, group="tune")
def raise_rank_before_constant(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """OpenVINO takes a constant of one element for a scalar, so an Unsqueeze adds the axes that it would add."""
    if len(inputs) != 2:
        return None
    x, number = inputs if inputs[1].node.op == "Const" else inputs[::-1]
    if number.node.op != "Const" or number.size != 1 or number.rank <= x.rank or x.dtype.kind != "f":
        return None
    raised = build(Unsqueeze, x, list(range(number.rank - x.rank)))
    return build.like(node, *(raised if operand is x else operand for operand in inputs))[0]


@rule(ReduceMean, group="tune")
def keep_axes_of_subtracted_mean(
    build: Build, node: Node, data: Tensor, axes: Tensor | None, keepdims: bool, noop_with_empty_axes: bool
) -> Tensor | None:
    """OpenVINO takes a mean that drops its axes for that of a normalization, so a Squeeze drops them."""
    if keepdims or not any(reader.definition is Sub and data in reader.inputs for reader in node.consumers()):
        return None
    dropped = reduced_axes(data, axes, noop_with_empty_axes)
    return build(Squeeze, build.like(node, data, axes, keepdims=True)[0], dropped) if dropped else None
