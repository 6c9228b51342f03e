"""Spellings that keep OpenVINO from fusing, moving or dropping layers where it would get them wrong."""

from __future__ import annotations

import numpy as np

from extensions.common.axes import order_of
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Div, Max, Min, Mul, Pow, Sub
from extensions.ops.indexing import Gather
from extensions.ops.movement import Transpose
from extensions.ops.reduce import ReduceMean, reduced_axes
from extensions.ops.shapes import Reshape, Squeeze, Unsqueeze
from mo.graph import dims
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


@rule(Cast.of(Cast.of("source").named("narrowing").shared()), group="tune")
def negate_around_casts(build: Build, node: Node, narrowing: Node, source: Tensor, x: Tensor) -> Tensor | None:
    """OpenVINO gives stale memory for an open input that is only cast to a narrower float and back to an output."""
    if source.node.op != "Parameter" or dims.is_static(source.shape) or source.dtype != node.outputs[0].dtype:
        return None
    if source.dtype.kind != "f" or x.dtype.kind != "f" or all(reader.op != "Result" for reader in node.consumers()):
        return None
    return -build.like(node, build.like(narrowing, -source)[0])[0]


@rule(Transpose, group="tune")
def gather_square_heads(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """With as many heads as positions, OpenVINO's attention overwrites queries that it has yet to transpose."""
    if order_of(node) != [0, 2, 1, 3] or not dims.is_static(data.shape) or data.shape[1] != data.shape[2]:
        return None
    if not data.size or not (build.graph.nodes_of("Softmax") or build.graph.nodes_of("ScaledDotProductAttention")):
        return None
    batch, heads, _, size = map(int, data.shape)
    swapped = np.arange(heads * heads).reshape(heads, heads).T.copy()
    return build(Gather, build(Reshape, data, [batch, heads * heads, size]), swapped, 1)
