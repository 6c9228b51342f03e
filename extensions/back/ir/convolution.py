"""Convolutions in the forms that IR has: without a bias, and with groups as an axis of the weights."""

from __future__ import annotations

from extensions.common.tensors import per_channel
from extensions.ops import convolution as ops
from extensions.ops.shapes import Reshape
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.op import Op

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
