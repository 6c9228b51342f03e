"""A strided ConvTranspose as a plain Conv, which the CPU plugin runs two to three times as fast."""

from __future__ import annotations

import numpy as np

from extensions.common.queries import has_one_consumer, is_own_constant
from extensions.common.sensitivity import tolerate_rounding
from extensions.ops.activations import LeakyReLU, ReLU, Sigmoid
from extensions.ops.blocks import DepthToSpace
from extensions.ops.convolution import Conv, ConvTranspose
from extensions.ops.elementwise import Tanh
from extensions.ops.movement import Slice, Transpose
from extensions.ops.shapes import Reshape
from extensions.ops.window import per_axis
from mo.graph import dims
from mo.graph.arrays import ComputedArray
from mo.graph.dtypes import FLOAT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import optional, rule, weights

_PLAIN = {"group": 1, "auto_pad": "NOTSET", "output_shape": None}


@rule(ConvTranspose.of("x", weights("w"), optional(weights("b")), **_PLAIN), group="shrink", fusing=True)
def upsample_by_phases(build: Build, node: Node, x: Tensor, w: Tensor, b: Tensor | None) -> Tensor | None:
    """Each position within a stride has taps of its own. A Conv gives all of them as channels, to be interleaved."""
    rank, kernel = w.rank - 2, [int(size) for size in w.shape[2:]]
    stride, *others = set(per_axis(node, "strides", rank, 1))
    if others or stride == 1 or rank > 2 or any(size % stride for size in kernel) or x.dtype != FLOAT32:
        return None
    if set(per_axis(node, "dilations", rank, 1)) != {1} or any(per_axis(node, "output_padding", rank, 0)):
        return None
    pads, taps = per_axis(node, "pads", 2 * rank, 0), [size // stride for size in kernel]
    # The Conv's padding would turn an infinite weight into NaN.
    if not is_own_constant(w) or not (max(taps) == 1 or np.isfinite(w.value).all()):
        return None
    tolerate_rounding(node)
    count, phases = int(w.shape[1]), stride**rank

    def by_phase(array: Array) -> Array:
        split = array.reshape(*array.shape[:2], *(size for each in taps for size in (each, stride)))
        moved = split.transpose(1, *range(3, split.ndim, 2), 0, *range(2, split.ndim, 2))
        return np.flip(moved.reshape(count * phases, -1, *taps), tuple(range(2, 2 + rank)))

    assert w.facts.value is not None
    shape = count * phases, int(w.shape[0]), *taps
    kernels, bias = ComputedArray(FLOAT32, shape, by_phase, [w.facts.value]), b and np.repeat(b.value, phases)
    y = build(Conv, x, kernels, bias, pads=tuple(each - 1 for each in taps) * 2)
    if rank == 2:
        y = build(DepthToSpace, y, blocksize=stride, mode="CRD")
    else:
        y = build(Reshape, build(Transpose, build(Reshape, y, [0, count, stride, -1]), [0, 1, 3, 2]), [0, 0, -1])
    ends = [-pad or dims.END for pad in pads[rank:]]
    return build(Slice, y, list(pads[:rank]), ends, list(range(2, 2 + rank))) if any(pads) else y


@rule(*(op.of(DepthToSpace.of("x").named("shuffle")) for op in (ReLU, LeakyReLU, Sigmoid, Tanh)), group="shrink")
def activate_before_interleaving(build: Build, node: Node, shuffle: Node, x: Tensor) -> Tensor | None:
    """There the plugin fuses the activation into the Conv."""
    if x.node.definition is not Conv or not has_one_consumer(x):
        return None
    return build.like(shuffle, build.like(node, x)[0])[0]
