"""Convolutions in the forms that IR has: without a bias, and with groups as an axis of the weights."""

from __future__ import annotations

from extensions.common.tensors import per_channel
from extensions.ops import convolution as ops
from extensions.ops.convolution import ConvTranspose, stated_output_sizes
from extensions.ops.elementwise import Max
from extensions.ops.movement import Concat
from extensions.ops.shapes import Reshape, Shape
from extensions.ops.window import per_axis
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.op import Op
from mo.ops.pad import Pad

_BIAS_PORTS: dict[type[Op] | None, int] = {
    op: op.input_names.index("b") for op in (ops.Conv, ops.ConvTranspose, ops.DeformConv)
}


@lowering(ops.Conv, ops.ConvTranspose, ops.DeformConv, priority=Priority.EARLY)
def split_convolution_bias(build: Build, node: Node, b: Tensor | None) -> Tensor | None:
    """The bias of a convolution becomes an Add."""
    if b is None:
        return None
    (y,) = build.like(
        node, *(None if port == _BIAS_PORTS[node.definition] else each for port, each in enumerate(node.inputs))
    )
    return y + per_channel(build, b, y.rank)


@lowering(ops.Conv, ops.ConvTranspose)
def split_convolution_groups(build: Build, node: Node, x: Tensor, w: Tensor, group: int) -> Tensor | None:
    """The groups of a convolution become the first axis of its weights."""
    if group == 1 or node.input(2) or (node.attributes.get("output_shape") and not dims.is_static(x.shape[2:])):
        return None
    target = [group, -1, *map(int, w.shape[1:])]
    op = ops.GroupConvolution if node.definition is ops.Conv else ops.GroupConvolutionBackpropData
    return build(op, x, build(Reshape, w, target), **{name: node.attributes[name] for name in op.attributes})


@lowering(ConvTranspose.of("x", "w", output_shape=lambda sizes: sizes))
def crop_after_conv_transpose(build: Build, node: Node, x: Tensor, w: Tensor, auto_pad: str) -> Tensor | None:
    """Where the padding for an `output_shape` depends on the input's size, the full result is cut to that shape."""
    rank = x.rank - 2
    (full,) = build.like(node, x, w, auto_pad="NOTSET", pads=None, output_padding=None, output_shape=None)
    excess = build(Shape, full, start=2) - stated_output_sizes(node, rank)
    total = build(Max, excess + per_axis(node, "output_padding", rank, 0), 0)
    before = (total if auto_pad == "SAME_UPPER" else total + 1) / 2
    return build(Pad, full, *(build(Concat, [0, 0], amounts, axis=0) for amounts in (-before, before - excess)))
