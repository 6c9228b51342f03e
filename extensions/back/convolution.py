"""ConvTranspose and Col2Im, for targets that lack them or some of their attributes."""

from __future__ import annotations

import math

import numpy as np

from extensions.common.sizes import dimension, positions, vector
from extensions.common.tensor_math import TensorMath
from extensions.common.tensors import zeros
from extensions.ops.convolution import Col2Im, ConvTranspose
from extensions.ops.indexing import ScatterND
from extensions.ops.movement import Concat, Transpose
from extensions.ops.reduce import ReduceProd
from extensions.ops.shapes import Reshape, Shape
from extensions.ops.window import Window
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.pad import Pad


@lowering(Col2Im, priority=Priority.EARLY)
def col2im_to_conv_transpose(
    build: Build, node: Node, x: Tensor, image_shape: Tensor, block_shape: Tensor
) -> Tensor | None:
    """Without a scatter that adds, a ConvTranspose puts each element of a block in its place."""
    if "add" in build.target.scatter_reductions or x.dtype.kind != "f":
        return None
    xp, window = TensorMath(build), Window.of(node, block_shape.ints())
    count, rank = math.prod(window.kernel), len(window)
    room = image_shape + [axis.before + axis.after - axis.span for axis in window]
    blocks = build(Reshape, x, build(Concat, [-1, count], room / window.strides + 1, axis=0))
    places = np.eye(count, dtype=x.dtype).reshape(count, 1, *window.kernel)
    full = build(ConvTranspose, blocks, places, strides=window.strides, dilations=window.dilations)
    before = np.array([axis.before for axis in window])
    after = build(Concat, [0, 0], image_shape + before - build(Shape, full, start=2), axis=0)
    images = build(Pad, full, [0, 0, *(-before).tolist()], after)
    return xp.reshape(images, dimension(build, x, 0), -1, *(xp.take(image_shape, axis) for axis in range(rank)))


@lowering(Col2Im)
def col2im_to_scatter(build: Build, node: Node, x: Tensor, image_shape: Tensor, block_shape: Tensor) -> Tensor:
    """Col2Im adds each element to its place in the padded image."""
    xp, rank = TensorMath(build), int(image_shape.size)
    window = Window.of(node, [1] * rank)
    padded = image_shape + [axis.before + axis.after for axis in window]
    counts = (padded - (block_shape - 1) * window.dilations - 1) / window.strides + 1
    place = build.constant(0)  # Laid out as the block's axes, then the axes of its positions.
    for idx, axis in enumerate(window):
        within = positions(build, xp.take(block_shape, idx), 2 * rank - idx - 1)
        start = positions(build, xp.take(counts, idx), rank - idx - 1)
        place = place * xp.take(padded, idx) + within * axis.dilation + start * axis.stride
    batch, block = dimension(build, x, 0), build(ReduceProd, block_shape, [0], keepdims=False)
    channels = dimension(build, x, 1) / block
    updates = build(Transpose, xp.reshape(x, batch * channels, block * dimension(build, x, 2)), [1, 0])
    area = build(ReduceProd, padded, [0], keepdims=False)
    blank = zeros(build, x.dtype, area, batch * channels)
    sums = build(Transpose, build(ScatterND, blank, build(Reshape, place, [-1, 1]), updates, reduction="add"), [1, 0])
    images = build(Reshape, sums, build(Concat, vector(build, batch, channels), padded, axis=0))
    return build(Pad, images, [0, 0, *(-axis.before for axis in window)], [0, 0, *(-axis.after for axis in window)])
