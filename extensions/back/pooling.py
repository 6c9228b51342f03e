"""Pools, for targets that lack them or some of their attributes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from extensions.common.sizes import dimension, positions, vector
from extensions.common.tensor_math import TensorMath
from extensions.common.windows import with_room_for_a_window
from extensions.ops.convolution import Conv
from extensions.ops.elementwise import Abs, Pow
from extensions.ops.indexing import Gather, ScatterElements
from extensions.ops.movement import Broadcast, Transpose
from extensions.ops.pooling import (
    LRN,
    AveragePool,
    GlobalAveragePool,
    GlobalLpPool,
    GlobalMaxPool,
    LpPool,
    MaxPool,
    MaxUnpool,
)
from extensions.ops.reduce import ReduceMax, ReduceMean, ReduceProd, ReduceSum
from extensions.ops.shapes import Reshape, Shape
from extensions.ops.window import Window
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.pad import Pad


def _power(build: Build, x: Tensor, exponent: float) -> Tensor:
    return build(Pow, x, np.array(exponent, x.dtype))


def _padded(build: Build, x: Tensor, pads: list[int], fill: float = 0) -> Tensor:
    half = len(pads) // 2
    return build(Pad, x, [0, 0, *pads[:half]], [0, 0, *pads[half:]], np.array(fill, x.dtype)) if any(pads) else x


def _explicit(window: Window, x: Tensor) -> dict[str, Any]:
    """The attributes that say the same without `ceil_mode`."""
    is_automatic = window.is_same and window.is_as_specified
    return {"ceil_mode": False} | ({} if is_automatic else {"auto_pad": "NOTSET", "pads": window.pads(x.shape, True)})


@lowering(GlobalAveragePool, GlobalMaxPool, GlobalLpPool)
def global_pool_to_reduction(build: Build, node: Node, x: Tensor) -> Tensor:
    """A global pool reduces over the spatial axes."""

    def reduced(op: Any, data: Tensor) -> Tensor:
        return build(op, data, list(range(2, x.rank))) if x.rank > 2 else data

    if node.definition is GlobalLpPool:
        return _power(
            build, reduced(ReduceSum, _power(build, build(Abs, x), node.attributes["p"])), 1 / node.attributes["p"]
        )
    return reduced(ReduceMax if node.definition is GlobalMaxPool else ReduceMean, x)


@lowering(LpPool, AveragePool.of(dilations=lambda dilations: dilations is not None), priority=Priority.REPAIR)
def make_room_for_spelled_pool(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """The ops that stand for these pools fail or count otherwise where an open size is smaller than the window."""
    return with_room_for_a_window(build, node, x)


@lowering(AveragePool.of(count_include_pad=True, ceil_mode=True), priority=Priority.EARLIEST)
def pad_before_average_pool(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """Padding that counts toward the average becomes a Pad, apart from what `ceil_mode` adds, which does not."""
    window = Window.of(node)
    overhang = [int(axis.overhang(size)) for axis, size in window.spatial(x.shape)]
    if not any(overhang):
        return build.like(node, x, **_explicit(window, x))
    if node.attributes["dilations"]:  # ONNX's tests then count it and ONNX Runtime does not, so no form is exact.
        node.notes.refusal = "ONNX and ONNX Runtime disagree on what its ceil_mode adds. Give it explicit pads."
        return None
    padded, pads = _padded(build, x, window.pads(x.shape)), [0] * len(window) + overhang
    return build.like(node, padded, pads=pads, auto_pad="NOTSET", ceil_mode=False, count_include_pad=False)


@lowering(*(op.of(ceil_mode=True) for op in (AveragePool, LpPool, MaxPool)), priority=Priority.EARLY)
def ceil_mode_to_padding(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """Rounding a pool's size up is padding its end some more."""
    window = Window.of(node)
    if node.attributes.get("count_include_pad"):
        return None
    changes = _explicit(window, x)
    is_wide = any(amount >= size for amount, size in zip(changes.get("pads", ()), window.kernel * 2, strict=False))
    if node.definition is MaxPool and is_wide:  # Runtimes refuse such padding.
        if len(node.outputs) > 1:
            return None
        x = _padded(build, x, changes["pads"], np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf)
        changes["pads"] = None
    elif is_wide:
        return None
    return build.like(node, x, **changes)


def _window_sums(build: Build, window: Window, x: Tensor, pads: list[int]) -> Tensor:
    """Each channel is convolved with ones, as an image of its own."""
    xp = TensorMath(build)
    planes = xp.reshape(x, -1, 1, *(dimension(build, x, axis) for axis in range(2, x.rank)))
    ones = np.ones((1, 1, *window.kernel), x.dtype)
    sums = build(Conv, planes, ones, strides=window.strides, dilations=window.dilations, pads=pads)
    return xp.reshape(sums, *(dimension(build, x if axis < 2 else sums, axis) for axis in range(x.rank)))


@lowering(AveragePool, priority=Priority.LATE)
def average_pool_to_convolution(build: Build, node: Node, x: Tensor, count_include_pad: bool) -> Tensor | None:
    """A dilated AveragePool is a convolution with ones, divided by the same convolution of ones."""
    window = Window.of(node)
    if not node.attributes["dilations"] or (count_include_pad and node.attributes["ceil_mode"]):
        return None
    pads = window.pads(x.shape, overhang=True)
    sums = _window_sums(build, window, x, pads)
    if not any(pads) or count_include_pad:
        return sums / math.prod(window.kernel)
    ones = build(
        Broadcast, np.ones((), x.dtype), vector(build, 1, 1, *(dimension(build, x, i) for i in range(2, x.rank)))
    )
    return sums / _window_sums(build, window, ones, pads)


@lowering(LpPool)
def expand_lp_pool(build: Build, node: Node, x: Tensor, p: int) -> Tensor:
    """LpPool is the root of a sum of powers."""
    window, xp = Window.of(node), TensorMath(build, x.dtype)
    powers = _power(build, build(Abs, xp.astype(x)), p)
    if max(window.dilations) > 1:
        sums = _window_sums(build, window, powers, window.pads(x.shape, overhang=True))
    else:
        geometry = {name: node.attributes[name] for name in LpPool.attributes if name != "p"} | _explicit(window, x)
        sums = build(AveragePool, powers, count_include_pad=True, **geometry) * math.prod(window.kernel)
    return xp.astype(_power(build, sums, 1 / p), x.dtype)


@lowering(MaxPool.of(storage_order=1))
def max_pool_to_row_major(build: Build, node: Node, x: Tensor) -> list[Tensor]:
    """Column-major indices are looked up from the row-major ones."""
    y, *indices = build.like(node, x, storage_order=0)
    shape, order = build(Shape, x), [0, 1, *range(x.rank - 1, 1, -1)]
    counted = positions(build, build(ReduceProd, shape, [0], keepdims=False))
    table = build(Reshape, build(Transpose, build(Reshape, counted, build(Gather, shape, order, 0)), order), [-1])
    return [y, *(build(Gather, table, each, 0) for each in indices)]


@lowering(MaxUnpool)
def max_unpool_to_scatter(build: Build, node: Node, x: Tensor, indices: Tensor, output_shape: Tensor | None) -> Tensor:
    """MaxUnpool scatters its input into zeros."""
    if output_shape is None:
        sizes = [
            dimension(build, x, idx) * axis.stride + (axis.kernel - axis.stride - axis.before - axis.after)
            for idx, axis in enumerate(Window.of(node), 2)
        ]
        output_shape = vector(build, dimension(build, x, 0), dimension(build, x, 1), *sizes)
    zeros = build(Broadcast, np.zeros((), x.dtype), build(ReduceProd, output_shape, [0]))
    filled = build(ScatterElements, zeros, build(Reshape, indices, [-1]), build(Reshape, x, [-1]))
    return build(Reshape, filled, output_shape)


@lowering(LRN)
def expand_lrn(build: Build, x: Tensor, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    """LRN divides by a power of the mean square of the channels nearby."""
    xp = TensorMath(build, x.dtype)
    wide, pads = xp.astype(x), [(size - 1) // 2, 0, size // 2, 0]
    squares = xp.reshape(wide * wide, 0, 1, dimension(build, x, 1), -1)
    means = build(AveragePool, squares, kernel_shape=[size, 1], pads=pads, count_include_pad=True)
    return xp.astype(wide / _power(build, build(Reshape, means, build(Shape, x)) * alpha + bias, beta), x.dtype)
