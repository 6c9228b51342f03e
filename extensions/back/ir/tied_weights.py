"""A way around a fault of OpenVINO's CPU plugin."""

from __future__ import annotations

from extensions.ops.convolution import Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
from mo.graph.arrays import ConstantPool
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


@rule(ConvTranspose, GroupConvolutionBackpropData, group="tune")
def untie_transposed_weights(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """A transposed convolution that shares its weights with a forward one gets both operands negated.

    The plugin caches rearranged weights by their address, and would hand one of the two the other's arrangement.
    """
    forward = Conv if node.op == ConvTranspose.op else GroupConvolution
    others = (other.inputs[1] for other in node.graph.nodes_of(forward.op))
    alike = [y.facts.value for y in others if y and y.facts.value is not None and y.facts.shape == w.facts.shape]
    pool, value = ConstantPool(), w.facts.value  # Equal constants are written once, and so share an address too.
    if value is None or not any(pool.canonical(value) is pool.canonical(each) for each in alike):
        return None
    return build.like(node, -x, -w, *node.inputs[2:])
