"""Up-sampling, and regions of interest."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from extensions.front.nnef.arguments import check_positive
from extensions.front.nnef.elementwise_ext import rounded
from extensions.front.nnef.pooling_ext import box, max_pool
from extensions.front.nnef.windows import PAD_MODES, padded
from extensions.ops.activations import ReLU
from extensions.ops.cast import Cast
from extensions.ops.checks import check_choice
from extensions.ops.elementwise import Abs, And, Ceil, Clip, Floor, GreaterOrEqual, Less, Max, Select
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Transpose
from extensions.ops.reduce import ReduceMax, ReduceSum
from extensions.ops.resize import Resize
from extensions.ops.shapes import Reshape, Unsqueeze
from mo.front.nnef.mapping import extractor
from mo.graph import dims
from mo.graph.dtypes import Array
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import ModelError

_METHODS = {"symmetric": "half_pixel", "asymmetric": "asymmetric", "aligned": "align_corners"}


def _upsample(build: Build, x: Tensor, factor: list[int], method: str, **attributes: str) -> Tensor:
    scales = np.array([1, 1, *factor], np.float32)
    return build(Resize, x, None, scales, coordinate_transformation_mode=_METHODS[method], **attributes)


@extractor("nearest_upsample")
def nearest_upsample(build: Build, x: Tensor, factor: list[int]) -> Tensor:
    check_positive("factor", factor, x.rank - 2)
    return _upsample(build, x, factor, "asymmetric", mode="nearest", nearest_mode="floor")


@extractor("multilinear_upsample")
def multilinear_upsample(build: Build, x: Tensor, factor: list[int], method: str, border: str) -> Tensor:
    check_positive("factor", factor, x.rank - 2)
    check_choice("method", method, _METHODS)
    check_choice("border", border, PAD_MODES)
    if method == "aligned" or border in ("replicate", "reflect-even"):  # At most one element of the border is read.
        return _upsample(build, x, factor, method, mode="linear")
    wider = _upsample(build, padded(build, x, [(1, 1)] * len(factor), border), factor, method, mode="linear")
    return padded(build, wider, [(-each, -each) for each in factor])


def _over_regions(
    build: Build, x: Tensor, rois: Tensor, batch_index: Tensor, output_size: list[int], shrink: Callable[..., Tensor]
) -> Tensor:
    """`shrink(regions, start, length, count)` brings the last axis to its size. Each spatial axis takes its turn."""
    check_positive("output_size", output_size, x.rank - 2)
    count = len(output_size)
    if rois.rank != 2 or dims.differ(rois.shape[1], 2 * count) or dims.differ(batch_index.size, rois.shape[0]):
        raise ModelError(f"each region needs a row of {2 * count} coordinates, and a batch index")
    regions = build(Gather, x, build(Reshape, batch_index, [-1]), 0)
    for axis in reversed(range(count)):
        start, end = (
            build(Reshape, build(Gather, rois, column, 1), [-1] + [1] * (x.rank - 1)) for column in (axis, axis + count)
        )
        shrunk = shrink(regions, start, end - start, output_size[axis])
        regions = build(Transpose, shrunk, [0, 1, x.rank - 1, *range(2, x.rank - 1)])
    return regions


def _places(x: Tensor) -> Array:
    """The positions along the last axis, as a column."""
    return np.arange(int(x.shape[-1]), dtype=np.float32)[:, None]


def _roi_pool(
    is_max: bool, build: Build, x: Tensor, rois: Tensor, batch_index: Tensor, output_size: list[int]
) -> Tensor:
    def shrink(regions: Tensor, start: Tensor, length: Tensor, count: int) -> Tensor:
        # The halves keep whole quotients from being rounded to the wrong side.
        step, width = build(Floor, (length + 0.5) / count), build(Ceil, (length - 0.5) / count)
        offsets = _places(regions) - (start + step * np.arange(count, dtype=np.float32))
        in_cell = build(And, build(GreaterOrEqual, offsets, 0.0), build(Less, offsets, width))
        if is_max:
            cells = build(Select, build(Unsqueeze, in_cell, [1]), build(Unsqueeze, regions, [x.rank]), -math.inf)
            return build(ReduceMax, cells, [x.rank - 1], keepdims=False)
        weights = build(Cast, in_cell, dst_type=x.dtype)
        return build(MatMul, regions, weights / build(Max, build(ReduceSum, weights, [x.rank - 2]), 1.0))

    return _over_regions(build, x, rounded(build, rois), batch_index, output_size, shrink)


@extractor("roi_resample")
def roi_resample(
    build: Build, x: Tensor, rois: Tensor, batch_index: Tensor, output_size: list[int], method: str
) -> Tensor:
    def shrink(regions: Tensor, start: Tensor, length: Tensor, count: int) -> Tensor:
        steps = np.arange(count, dtype=np.float32)
        if method == "aligned":
            points = start + (length - 1) * (steps / max(count - 1, 1))
        else:
            shift = 0.5 if method == "symmetric" else 0.0
            points = start + length * ((steps + shift) / count) - shift
        places = _places(regions)
        distances = build(Abs, build(Clip, points, 0.0, len(places) - 1.0) - places)
        return build(MatMul, regions, build(ReLU, 1.0 - distances))

    check_choice("method", method, _METHODS)
    return _over_regions(build, x, rois, batch_index, output_size, shrink)


def _roi_align(
    pool: Callable[..., Tensor],
    build: Build,
    x: Tensor,
    output_size: list[int],
    sampling_rate: list[int],
    resize_method: str,
    **regions: Any,
) -> Tensor:
    check_positive("sampling_rate", sampling_rate, len(output_size))
    fine = [size * rate for size, rate in zip(output_size, sampling_rate, strict=True)]
    samples, cell = roi_resample(build, x, output_size=fine, method=resize_method, **regions), [1, 1, *sampling_rate]
    return pool(build, samples, border="constant", size=cell, stride=cell, padding=[], dilation=[])


extractor("avg_roi_pool")(partial(_roi_pool, False))
extractor("max_roi_pool")(partial(_roi_pool, True))
extractor("avg_roi_align")(partial(_roi_align, partial(box, normalize=True)))
extractor("max_roi_align")(partial(_roi_align, max_pool))
