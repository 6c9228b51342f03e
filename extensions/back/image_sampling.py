"""Ops that sample an image at computed positions, spelled out as gathers of whole pixels."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from extensions.common.axes import axis_moved
from extensions.common.sizes import dimension
from extensions.common.tensor_math import TensorMath
from extensions.ops.convolution import DeformConv
from extensions.ops.elementwise import Max
from extensions.ops.image_sampling import AffineGrid, GridSample, RoiAlign, Tap, grid_taps, moved_inside, taps_around
from extensions.ops.linear import MatMul
from extensions.ops.movement import Concat, Transpose
from extensions.ops.reduce import ReduceMax, ReduceSum
from extensions.ops.shapes import Flatten, Reshape
from extensions.ops.window import Window
from mo.graph.dtypes import INT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering


def _weighted_pixels(math: TensorMath, x: Tensor, image: Tensor, taps: Sequence[Sequence[Tap]]) -> Iterator[Tensor]:
    """One term for each choice of a tap on each axis, with the channels last. `image` indexes the batch."""
    build = math.build
    rows = build(Flatten, build(Transpose, math.astype(x), [0, *range(2, x.rank), 1]), axis=x.rank - 1)
    for corner in itertools.product(*taps):
        index = image
        for axis, tap in enumerate(corner, 2):
            index = index * dimension(build, x, axis) + math.astype(tap.position, INT64)
        pixels, factors = math.take(rows, index), [tap.weight for tap in corner if tap.weight]
        yield pixels * math.expand_dims(reduce(operator.mul, factors), -1) if factors else pixels


def _each_image(math: TensorMath, x: Tensor, rank: int) -> Tensor:
    return math.expand_dims(math.astype(math.arange(0, _size(math, x, 0)), INT64), *range(1, rank))


def _size(math: TensorMath, x: Tensor, axis: int) -> Tensor:
    return math.astype(dimension(math.build, x, axis))


@lowering(GridSample)
def grid_sample_by_gathering(
    build: Build, x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool
) -> Tensor | None:
    """GridSample adds up the weighted pixels around each point of the grid."""
    math, taps = TensorMath(build, x.dtype), []
    if x.dtype.kind in "iubOc":
        return None
    for axis in range(2, x.rank):
        coordinate = math.take(math.astype(grid), x.rank - 1 - axis, x.rank - 1)
        taps.append(grid_taps(math, coordinate, _size(math, x, axis), mode, padding_mode, align_corners))
    y = reduce(operator.add, _weighted_pixels(math, x, _each_image(math, x, x.rank - 1), taps))
    return math.astype(axis_moved(build, y, to=1, source=y.rank - 1), x.dtype)


@lowering(AffineGrid)
def expand_affine_grid(build: Build, theta: Tensor, size: Tensor, align_corners: bool) -> Tensor:
    """AffineGrid adds up each column of theta, times the coordinates along its axis."""
    math, rank = TensorMath(build, theta.dtype), int(size.size) - 2
    columns = math.expand_dims(math.astype(theta), *range(1, rank + 1))
    grid = math.take(columns, rank, rank + 2)
    for axis in range(rank):
        count = math.astype(math.take(size, axis + 2))
        steps = math.arange(0, count) * 2
        if align_corners:  # ONNX Runtime puts a single point at the far end.
            coordinates = (steps + math.maximum(2 - count, 0) * 2) / math.maximum(count - 1, 1) - 1
        else:
            coordinates = (steps + 1) / count - 1
        column = math.take(columns, rank - 1 - axis, rank + 2)
        grid = grid + column * math.expand_dims(coordinates, *range(1, rank + 1 - axis))
    return math.astype(grid, theta.dtype)


@lowering(RoiAlign)
def roi_align_by_gathering(
    build: Build, node: Node, x: Tensor, rois: Tensor, batch_indices: Tensor, mode: str, sampling_ratio: int
) -> Tensor:
    """RoiAlign gathers samples as [region, row, column, sample in y, sample in x], and reduces the last two."""
    math, is_aligned = TensorMath(build, x.dtype), node.attributes["coordinate_transformation_mode"] == "half_pixel"
    corners = math.expand_dims(math.astype(rois) * node.attributes["spatial_scale"] - is_aligned / 2, 2, 3, 4, 5)
    taps, counts = [], []
    for axis, bins in enumerate((node.attributes["output_height"], node.attributes["output_width"])):
        start, size = math.take(corners, 1 - axis, 1), _size(math, x, axis + 2)
        extent = math.take(corners, 3 - axis, 1) - start
        step = (extent if is_aligned else math.maximum(extent, 1)) / bins
        count = most = math.asarray(sampling_ratio)
        if not sampling_ratio:  # Every region gets as many samples as the largest, and repeats its last one.
            count = math.maximum(math.ceil(step), 0)
            most = build(ReduceMax, build(Concat, build(Reshape, count, [-1]), [1], axis=0), [0], keepdims=False)
        slots, divisor = math.expand_dims(math.arange(0, most), *range(1, 2 - axis)), math.maximum(count, 1)
        origin = start + step * np.arange(bins, dtype=math.dtype).reshape(-1, *[1] * (3 - axis))
        centre = origin + (math.minimum(slots, divisor - 1) + 0.5) * step / divisor
        is_idle = math.less(count, 1) if mode == "max" else math.less(count - 1, slots)
        is_idle = math.logical_or(is_idle, math.logical_or(math.less(centre, -1), math.less(size, centre)))
        pair = taps_around(math, math.minimum(math.maximum(centre, 0), size - 1), "linear")
        taps.append([Tap(math.minimum(at, size - 1), math.where(is_idle, 0, weight)) for at, weight in pair])
        counts.append(divisor)
    terms = list(_weighted_pixels(math, x, math.expand_dims(batch_indices, 1, 2, 3, 4), taps))
    if mode == "max":
        y = build(ReduceMax, build(Max, *terms), [3, 4], keepdims=False)
    else:
        shares = reduce(operator.add, terms) / math.expand_dims(counts[0] * counts[1], -1)
        y = build(ReduceSum, shares, [3, 4], keepdims=False)
    return math.astype(axis_moved(build, y, to=1, source=y.rank - 1), x.dtype)


@lowering(DeformConv, priority=Priority.LATE)
def deform_conv_by_gathering(
    build: Build, node: Node, x: Tensor, w: Tensor, offset: Tensor, b: Tensor | None, mask: Tensor | None, group: int
) -> Tensor:
    """DeformConv samples what each position of the kernel meets, and multiplies that by the weights."""
    math, window, parts = TensorMath(build, x.dtype), Window.of(node, w.shape[2:]), node.attributes["offset_group"]
    rank, positions = len(window), np.indices(window.kernel).reshape(len(window), -1)
    count, channels, batch = positions.shape[1], int(w.shape[1]) * group, dimension(build, x, 0)
    outputs = [dimension(build, offset, axis) for axis in range(2, x.rank)]
    # Each group of offsets becomes an image of its own.
    images = math.reshape(
        x, batch * parts, channels // parts, *(dimension(build, x, axis) for axis in range(2, x.rank))
    )
    shifts, taps = math.reshape(math.astype(offset), batch * parts, count, rank, *outputs), []
    for idx, axis in enumerate(window):
        starts = math.arange(0, math.astype(outputs[idx])) * axis.stride - axis.before
        within = math.asarray((positions[idx] * axis.dilation).reshape(-1, *[1] * rank))
        centre = within + math.expand_dims(starts, *range(1, rank - idx)) + math.take(shifts, idx, 2)
        taps.append(
            [moved_inside(math, tap, _size(math, x, idx + 2), "zeros") for tap in taps_around(math, centre, "linear")]
        )
    samples = reduce(operator.add, _weighted_pixels(math, images, _each_image(math, images, rank + 2), taps))
    if mask is not None:
        samples = samples * math.reshape(math.astype(mask), batch * parts, count, *outputs, 1)
    columns = math.reshape(
        axis_moved(build, samples, to=1, source=samples.rank - 1), batch, group, channels // group * count, -1
    )
    y = build(MatMul, math.reshape(math.astype(w), group, -1, channels // group * count), columns)
    y = math.reshape(y, batch, int(w.shape[0]), *outputs)
    if b is not None:
        y = y + math.expand_dims(math.astype(b), *range(1, rank + 1))
    return math.astype(y, x.dtype)
