"""Convolutions in the forms that IR has: without a bias, and with groups as an axis of the weights."""

from __future__ import annotations

from extensions.ops import convolution as ops
from extensions.ops.movement import Concat
from extensions.ops.shapes import Reshape, Shape
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(ops.Conv, ops.ConvTranspose, ops.DeformConv, priority=1)
def split_convolution_bias(build: Build, node: Node, b: Tensor | None) -> Tensor | None:
    """The bias of a convolution becomes an Add."""
    if b is None:
        return None
    (y,) = build.like(
        node, *(None if name == "b" else node.input(idx) for idx, name in enumerate(node.definition.input_names))
    )  # type: ignore[union-attr]
    return y + build(Reshape, b, [1, -1, *[1] * (y.rank - 2)])


@lowering(ops.Conv, ops.ConvTranspose)
def split_convolution_groups(build: Build, node: Node, x: Tensor, w: Tensor, group: int) -> Tensor | None:
    """The groups of a convolution become the first axis of its weights."""
    if group == 1 or node.input(2) or (node.attributes.get("output_shape") and not dims.is_static(x.shape[2:])):
        return None
    if dims.is_static(w.shape[1:]):
        target = build.constant([group, -1, *w.shape[1:]])
    else:
        target = build(Concat, [group, -1], build(Shape, w, start=1), axis=0)
    op = ops.GroupConvolution if node.op == "Conv" else ops.GroupConvolutionBackpropData
    return build(op, x, build(Reshape, w, target), **{name: node.attributes[name] for name in op.attributes})
