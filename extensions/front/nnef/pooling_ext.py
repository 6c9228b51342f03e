"""Box filters, pools, sampling by index, and padding."""

from __future__ import annotations

import itertools
import math
from functools import partial
from typing import Any

import numpy as np

from extensions.common.windows import slide
from extensions.front.nnef import windows
from extensions.front.nnef.arguments import END, check_length
from extensions.front.nnef.linear_ext import convolve_transposed
from extensions.front.nnef.windows import BORDERS, Amounts, Axes, amounts_of, over_spatial_axes, padded, unpadded
from extensions.ops.cast import Cast
from extensions.ops.checks import check_choice
from extensions.ops.elementwise import Equal, Select, Sum
from extensions.ops.indexing import GatherElements
from extensions.ops.movement import Broadcast, Concat, Slice
from extensions.ops.pooling import AveragePool, MaxPool
from extensions.ops.reduce import ArgMax
from extensions.ops.shapes import Shape, Squeeze, Unsqueeze
from extensions.ops.window import Axis
from mo.front.nnef.mapping import extractor
from mo.graph import dims
from mo.graph.dtypes import INT32
from mo.graph.port import Tensor
from mo.limits import MAX_SAMPLED_WINDOW
from mo.middle.build import Build
from mo.ops.op import Op
from mo.utils.error import ModelError


@extractor("pad")
def pad(build: Build, x: Tensor, padding: Amounts, border: str, value: float) -> Tensor:
    check_length("padding", padding, x.rank)
    return padded(build, x, padding, border, value)


@extractor("max_pool")
def max_pool(build: Build, x: Tensor, border: str, **window: Any) -> Tensor:
    axes = _window(x, border, window)
    if border != "ignore" or not _pools_can_pad(axes):
        x, axes = _bordered(build, x, axes, border, -math.inf), unpadded(axes)
    return _pool(build, MaxPool, x, axes)


@extractor("box")
def box(build: Build, x: Tensor, border: str, normalize: bool, **window: Any) -> Tensor:
    axes = _window(x, border, window)
    if normalize and border == "ignore":
        if _pools_can_pad(axes):
            return _pool(build, AveragePool, x, axes)
        ones = build(Broadcast, np.ones((), x.dtype), build(Shape, x))
        return _average(build, x, axes, border) / _average(build, ones, axes, border)
    mean, volume = _average(build, x, axes, border), math.prod(window["size"])
    return mean if normalize or volume == 1 else mean * float(volume)


extractor("avg_pool")(partial(box, normalize=True))


@extractor("debox")
def debox(build: Build, x: Tensor, border: str, normalize: bool, **window: Any) -> Tensor:
    check_choice("border", border, BORDERS)
    axes = windows.reverse(x.shape, **window)
    total = _spread(build, *windows.extended(build, x, axes, "constant" if border == "ignore" else border))
    return total / math.prod(window["size"]) if normalize else total


@extractor("argmax_pool")
def argmax_pool(build: Build, x: Tensor, border: str, **window: Any) -> Tensor:
    found = build(ArgMax, _patches(build, x, _window(x, border, window), border), axis=x.rank, keepdims=False)
    return build(Cast, found, dst_type=INT32)


@extractor("max_pool_with_index")
def max_pool_with_index(build: Build, x: Tensor, **window: Any) -> list[Tensor]:
    return [max_pool(build, x, **window), argmax_pool(build, x, **window)]


@extractor("sample")
def sample(build: Build, x: Tensor, index: Tensor, border: str, **window: Any) -> Tensor:
    patches = _patches(build, x, _window(x, border, window), border)
    _check_index(index, patches.shape[:-1])
    return build(Squeeze, build(GatherElements, patches, build(Unsqueeze, index, [x.rank]), axis=x.rank), [x.rank])


@extractor("desample")
def desample(build: Build, x: Tensor, index: Tensor, border: str, **window: Any) -> Tensor:
    """No index points into the border, so every mode gives the same."""
    check_choice("border", border, BORDERS)
    _check_index(index, x.shape)
    axes, terms = windows.reverse(x.shape, **window), []
    for number, tap in enumerate(_taps(axes)):
        shifted = [
            Axis(1, axis.stride, 1, axis.before - before, axis.after - after)
            for axis, (before, after) in zip(axes, tap, strict=True)
        ]
        terms.append(_spread(build, build(Select, build(Equal, index, number), x, 0.0), shifted))
    return build(Sum, *terms)


def _window(x: Tensor, border: str, window: dict[str, Any]) -> Axes:
    check_choice("border", border, BORDERS)
    return windows.forward(x.shape, **window)


def _check_index(index: Tensor, shape: dims.Shape) -> None:
    if index.rank != len(shape) or any(map(dims.differ, index.shape, shape)):
        raise ModelError(f"its index must have the shape {dims.format_shape(shape)}")


def _pools_can_pad(axes: Axes) -> bool:
    return all(0 <= amount < int(axis.kernel) for axis in axes for amount in (axis.before, axis.after))


def _bordered(build: Build, x: Tensor, axes: Axes, border: str, neutral: float) -> Tensor:
    """With the padding in place. An ignored border is filled with the value that has no effect."""
    return padded(build, x, amounts_of(axes), *(("constant", neutral) if border == "ignore" else (border, 0.0)))


def _average(build: Build, x: Tensor, axes: Axes, border: str) -> Tensor:
    """Over the whole window, where an ignored border counts as zeros."""
    if border not in ("constant", "ignore") or not _pools_can_pad(axes):
        x, axes = _bordered(build, x, axes, border, 0.0), unpadded(axes)
    return _pool(build, AveragePool, x, axes, count_include_pad=True)


def _pool(build: Build, op: type[Op], x: Tensor, axes: Axes, **more: Any) -> Tensor:
    if all(axis.kernel == 1 for axis in axes):
        return _strided(build, x, axes, [(0, 0)] * len(axes))
    return over_spatial_axes(
        build, x, axes, lambda y, part: slide(build, op, y, **windows.attributes_of(part), **more)[0]
    )


def _strided(build: Build, x: Tensor, axes: Axes, margins: Amounts) -> Tensor:
    rows = [
        (before, -after or END, idx, axis.stride)
        for idx, (axis, (before, after)) in enumerate(zip(axes, margins, strict=True))
        if before or after or axis.stride > 1
    ]
    return build(Slice, x, *map(list, zip(*rows, strict=True))) if rows else x


def _taps(axes: Axes) -> list[Amounts]:
    """For each position in the window, in row-major order, its distances from the window's two ends."""
    if math.prod(int(axis.kernel) for axis in axes) > MAX_SAMPLED_WINDOW:
        raise ModelError(f"mo samples by index only in windows of up to {MAX_SAMPLED_WINDOW} elements")
    along = ([(at, int(axis.span) - 1 - at) for at in range(0, int(axis.span), axis.dilation)] for axis in axes)
    return list(itertools.product(*along))


def _patches(build: Build, x: Tensor, axes: Axes, border: str) -> Tensor:
    """The elements of each window, along a new last axis."""
    whole = build(Unsqueeze, _bordered(build, x, axes, border, -math.inf), [x.rank])
    return build(Concat, *(_strided(build, whole, axes, tap) for tap in _taps(axes)), axis=x.rank)


def _spread(build: Build, x: Tensor, axes: Axes) -> Tensor:
    """Add each element to every place of its window."""

    def slide(y: Tensor, part: Axes) -> Tensor:
        channels = int(y.shape[1])
        ones = build(Broadcast, np.ones((), y.dtype), [channels, 1, *(axis.kernel for axis in part)])
        return convolve_transposed(build, y, part, ones, channels)

    # Cropping comes last, as what is left of a short axis may lie wholly in what the other end adds.
    full = over_spatial_axes(build, x, unpadded(axes), slide)
    return padded(build, full, [(-axis.before, -axis.after) for axis in axes])
