"""Ops that read an image at positions which other tensors give."""

from __future__ import annotations

import itertools
import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from extensions.ops.checks import check_choice, check_rank
from extensions.ops.movement import sizes_in
from extensions.ops.resize_taps import cubic
from extensions.ops.widening import as_floats
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, first_axis_of
from mo.utils.error import ModelError


class Tap(NamedTuple):
    """Whole coordinates along one axis, and the weights of the pixels there. For `xp`, see `resize_taps`."""

    position: Any
    weight: Any | None


def taps_around(xp: Any, centre: Any, mode: str) -> list[Tap]:
    if mode == "nearest":
        return [Tap(xp.rint(centre), None)]
    low = xp.floor(centre)
    part = centre - low
    if mode == "linear":
        return [Tap(low, 1 - part), Tap(low + 1, part)]
    return [Tap(low + step, cubic(xp, xp.abs(part - step), -0.75)) for step in (-1, 0, 1, 2)]


def moved_inside(xp: Any, tap: Tap, size: Any, padding: str, align_corners: bool = False) -> Tap:
    """The tap, moved to the pixel that stands for it if it lies in the padding."""
    position, weight = tap
    if padding == "reflection":
        period = xp.maximum((size - 1) * 2, 1) if align_corners else size * 2
        position = position - xp.floor((position + 0.5) / period) * period
        position = xp.minimum(position, (period if align_corners else period - 1) - position)
    clamped = xp.minimum(xp.maximum(position, 0), size - 1)
    if padding == "zeros":
        weight = xp.where(xp.less(xp.abs(position - clamped), 0.5), 1 if weight is None else weight, 0)
    return Tap(clamped, weight)


def grid_taps(xp: Any, coordinate: Any, size: Any, mode: str, padding: str, align_corners: bool) -> list[Tap]:
    """For coordinates that run from -1 to 1 over the axis."""
    centre = (coordinate + 1) / 2 * (size - 1) if align_corners else ((coordinate + 1) * size - 1) / 2
    return [moved_inside(xp, tap, size, padding, align_corners) for tap in taps_around(xp, centre, mode)]


class GridSample(OnnxOp):
    since = 20
    inputs = "x", "grid"
    attributes = {"align_corners": False, "mode": "linear", "padding_mode": "zeros"}
    lanes = first_axis_of("x", "grid")

    @staticmethod
    def shape(node: Node, x: Tensor, grid: Tensor) -> list[Dim]:
        check_choice("mode", node.attributes["mode"], ("linear", "nearest", "cubic"))
        check_choice("padding_mode", node.attributes["padding_mode"], ("zeros", "border", "reflection"))
        check_rank("grid", grid, x.rank)
        if x.rank < 3 or dims.differ(grid.shape[-1], x.rank - 2):
            raise ModelError("its grid needs one coordinate for each spatial axis")
        return [dims.unify(x.shape[0], grid.shape[0]), x.shape[1], *grid.shape[1:-1]]

    @staticmethod
    def evaluate(x: Array, grid: Array, mode: str, padding_mode: str, align_corners: bool) -> Array:
        axes = zip(np.moveaxis(as_floats(grid), -1, 0)[::-1], x.shape[2:], strict=True)
        taps = [grid_taps(np, coordinate, size, mode, padding_mode, align_corners) for coordinate, size in axes]
        pixels, image = np.moveaxis(as_floats(x), 1, -1), np.arange(len(x)).reshape(-1, *[1] * (x.ndim - 2))
        total = np.zeros((*grid.shape[:-1], x.shape[1]), pixels.dtype)
        for corner in itertools.product(*taps):
            weight = math.prod(tap.weight[..., None] for tap in corner if tap.weight is not None)
            total += pixels[(image, *(tap.position.astype(np.int64) for tap in corner))] * weight
        return np.moveaxis(total, -1, 1).astype(x.dtype)


class AffineGrid(OnnxOp):
    since = 20
    inputs = "theta", "size"
    attributes = {"align_corners": False}

    @staticmethod
    def shape(theta: Tensor, size: Tensor) -> list[Dim]:
        check_rank("theta", theta, 3)
        if len(sizes := sizes_in(size)) not in (4, 5):
            raise ModelError("its size must have 4 or 5 elements")
        return [theta.shape[0], *sizes[2:], dims.unify(len(sizes) - 2, theta.shape[1])]

    @staticmethod
    def lanes() -> list[Lane]:
        return [Lane([0], 0, stated_in=(1, 0))]

    @staticmethod
    def evaluate(theta: Array, size: Array, align_corners: bool) -> Array:
        """With `align_corners`, ONNX Runtime puts a single point at the far end of its axis."""
        axes = [np.linspace(1, -1, n)[::-1] * (1 if align_corners else 1 - 1 / max(n, 1)) for n in size[2:].tolist()]
        grids = np.meshgrid(*axes, indexing="ij")
        points = np.stack([*grids[::-1], np.ones_like(grids[0])], -1)
        return np.asarray(np.einsum("...k,njk->n...j", points, theta.astype(np.float64)), theta.dtype)


class RoiAlign(OnnxOp):
    """In "max" mode it takes the largest of the four weighted corners of each sample, and not their sum."""

    since: ClassVar[int | None] = 16
    inputs, same_dtype = ("x", "rois", "batch_indices"), ("x", "rois")
    attributes = {
        "coordinate_transformation_mode": "half_pixel",
        "mode": "avg",
        "output_height": 1,
        "output_width": 1,
        "sampling_ratio": 0,
        "spatial_scale": 1.0,
    }

    @staticmethod
    def shape(node: Node, x: Tensor, rois: Tensor, output_height: int, output_width: int) -> list[Dim]:
        check_choice("mode", node.attributes["mode"], ("avg", "max"))
        check_choice(
            "coordinate_transformation_mode",
            node.attributes["coordinate_transformation_mode"],
            ("half_pixel", "output_half_pixel"),
        )
        check_rank("input", x, 4)
        check_rank("rois", rois, 2)
        return [rois.shape[0], x.shape[1], output_height, output_width]


class SampledRoiAlign(RoiAlign):
    """IR's RoiAlign, whose result is not defined for a region that gets no samples."""

    since, onnx_op = None, "RoiAlign"


class MaxRoiPool(OnnxOp):
    since = 1
    inputs = same_dtype = "x", "rois"
    attributes = {"pooled_shape": None, "spatial_scale": 1.0}

    @staticmethod
    def shape(x: Tensor, rois: Tensor, pooled_shape: tuple[int, ...]) -> list[Dim]:
        check_rank("input", x, 4)
        check_rank("rois", rois, 2)
        if len(pooled_shape) != 2:
            raise ModelError("its pooled_shape must have 2 sizes")
        return [rois.shape[0], x.shape[1], *pooled_shape]

    @staticmethod
    def evaluate(x: Array, rois: Array, pooled_shape: tuple[int, ...], spatial_scale: float) -> Array:
        result = np.zeros((len(rois), x.shape[1], *pooled_shape), x.dtype)
        scaled = rois[:, 1:].astype(np.float32) * np.float32(spatial_scale)
        for idx, (left, top, right, bottom) in enumerate(np.trunc(scaled + np.copysign(0.5, scaled)).astype(int)):
            for row, rows in enumerate(_bins(top, bottom, pooled_shape[0])):
                for column, columns in enumerate(_bins(left, right, pooled_shape[1])):
                    if (region := x[int(rois[idx, 0]), :, rows, columns]).size:
                        result[idx, :, row, column] = region.max((1, 2))
        return result


def _bins(first: int, last: int, count: int) -> list[slice]:
    edges = np.arange(count + 1, dtype=np.float32) * (np.float32(max(last - first + 1, 1)) / np.float32(count))
    starts, ends = (np.maximum(side + first, 0).astype(int) for side in (np.floor(edges[:-1]), np.ceil(edges[1:])))
    return list(map(slice, starts, ends))
