"""Convolutions and pools."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from extensions.common.casts import cast
from extensions.common.ranges import hull, value_range
from extensions.common.sizes import as_list, extents, product
from extensions.common.tensors import reshaped
from extensions.common.windows import slide
from extensions.ops.convolution import Col2Im, Conv, ConvTranspose, DeformConv
from extensions.ops.elementwise import Max, Mod
from extensions.ops.pooling import AveragePool, MaxPool
from extensions.ops.quantization import ConvInteger
from extensions.ops.reduce import ReduceMean
from extensions.ops.shapes import Squeeze, Unsqueeze
from extensions.ops.window import Window
from mo.front.ir.document import SourceLayer
from mo.front.ir.rows import Ints, reads
from mo.graph import dims
from mo.graph.dtypes import INT64, Array, DType, is_integer
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import ModelError, Refusal

_AutoPad = Literal["explicit", "notset", "valid", "same_upper", "same_lower"]
_Rounding = Literal["floor", "ceil", "ceil_torch"]


def _window(strides: Ints, dilations: Ints, begin: Ints, end: Ints, auto_pad: str) -> dict[str, Any]:
    """In the ops' terms. The layer's pads only count if they are explicit."""
    window: dict[str, Any] = {"strides": strides, "dilations": dilations if set(dilations) - {1} else None}
    if auto_pad.startswith("same"):
        window["auto_pad"] = auto_pad.upper()
    elif auto_pad != "valid" and any(begin + end):
        window["pads"] = begin + end
    return window


def _ungrouped(build: Build, w: Tensor, layer: SourceLayer) -> tuple[Tensor, int]:
    """The weights of a layer with groups have those as their first axis."""
    if not layer.type.lower().startswith("group"):
        return w, 1
    groups, channels, *rest = extents(build, w)
    return reshaped(build, w, groups * channels, *rest), int(w.shape[0])


@reads("Convolution", 1, ignore=["output_padding"])
@reads("GroupConvolution", 1, ignore=["output_padding"])
def convolution(
    build: Build,
    x: Tensor,
    w: Tensor,
    *,
    layer: SourceLayer,
    strides: Ints,
    dilations: Ints,
    pads_begin: Ints = (),
    pads_end: Ints = (),
    auto_pad: _AutoPad = "explicit",
) -> list[Tensor]:
    w, group = _ungrouped(build, w, layer)
    window = _window(strides, dilations, pads_begin, pads_end, auto_pad)
    if not is_integer(x.dtype):
        return slide(build, Conv, x, w, group=group, **window)
    sums = [
        build(ConvInteger, a, b, a_zero, b_zero, group=group, **window) * (a_sign * b_sign)
        for a, a_zero, a_sign in _as_codes(build, x)
        for b, b_zero, b_sign in _as_codes(build, w)
    ]
    return [cast(build, sum(sums[1:], sums[0]), x.dtype)]


def _as_codes(build: Build, x: Tensor) -> list[tuple[Tensor, Array, int]]:
    """Integers as a sum of uint8 codes, each with its zero point and its sign. Only ConvInteger takes integers."""
    low, high = hull([(int(x.value.min()), int(x.value.max())) if x.is_constant else value_range(x), (0, 0)])
    if high - low <= 255:
        return [(cast(build, x - low, np.uint8), np.array(-low, np.uint8), 1)]
    if max(high, -low) > 255:
        raise Refusal("mo does not handle a convolution of integers that are not differences of 8-bit ones")
    return [(cast(build, build(Max, x * sign, 0), np.uint8), np.array(0, np.uint8), sign) for sign in (1, -1)]


@reads("ConvolutionBackpropData", 1)
@reads("GroupConvolutionBackpropData", 1)
def transposed_convolution(
    build: Build,
    x: Tensor,
    w: Tensor,
    output_shape: Tensor | None = None,
    *,
    layer: SourceLayer,
    strides: Ints,
    dilations: Ints,
    pads_begin: Ints = (),
    pads_end: Ints = (),
    auto_pad: _AutoPad = "explicit",
    output_padding: Ints = (),
) -> Tensor:
    """Automatic padding crops nothing, unless there is an output shape to reach."""
    w, group = _ungrouped(build, w, layer)
    none = (0,) * len(strides)
    begin, end = (pads_begin or none, pads_end or none) if auto_pad in ("explicit", "notset") else (none, none)
    extra = output_padding or none
    if output_shape is not None:
        axes = zip(x.shape[2:], w.shape[2:], strides, dilations, output_shape.elements(), strict=True)
        excess = [int((size - 1) * stride + (taps - 1) * gap + 1 - wanted) for size, taps, stride, gap, wanted in axes]
        if auto_pad.startswith("same"):
            totals = (max(amount + more, 0) for amount, more in zip(excess, extra, strict=True))
            begin = tuple((total + (auto_pad == "same_upper")) // 2 for total in totals)
        end, extra = tuple(amount - first for amount, first in zip(excess, begin, strict=True)), none
    crops = [last - more for last, more in zip(end, extra, strict=True)]
    end, extra = tuple(max(crop, 0) for crop in crops), tuple(max(-crop, 0) for crop in crops)
    window = _window(strides, dilations, begin, end, "explicit")
    return build(ConvTranspose, x, w, group=group, output_padding=extra if any(extra) else None, **window)


@reads("DeformableConvolution", 8, ignore=["output_padding"])
def deformable_convolution(
    build: Build,
    x: Tensor,
    offsets: Tensor,
    w: Tensor,
    mask: Tensor | None = None,
    *,
    strides: Ints,
    dilations: Ints,
    pads_begin: Ints = (),
    pads_end: Ints = (),
    auto_pad: Literal["explicit", "notset", "valid"] = "explicit",
    group: int = 1,
    deformable_group: int = 1,
    bilinear_interpolation_pad: bool = False,
) -> Tensor:
    if not bilinear_interpolation_pad:
        raise Refusal("mo does not handle bilinear_interpolation_pad='false'")
    window = _window(strides, dilations, pads_begin, pads_end, auto_pad)
    return build(DeformConv, x, w, offsets, None, mask, group=group, offset_group=deformable_group, **window)


@reads("Col2Im", 15)
def col2im(
    build: Build,
    x: Tensor,
    image_shape: Tensor,
    block_shape: Tensor,
    *,
    strides: Ints = (1, 1),
    dilations: Ints = (1, 1),
    pads_begin: Ints = (0, 0),
    pads_end: Ints = (0, 0),
) -> Tensor:
    """The batch axis may be left out."""
    batched = build(Unsqueeze, x, [0]) if x.rank == 2 else x
    window = _window(strides, dilations, pads_begin, pads_end, "explicit")
    image = build(Col2Im, batched, as_list(build, image_shape), as_list(build, block_shape), **window)
    return build(Squeeze, image, [0]) if x.rank == 2 else image


def _rounds_up(x: Tensor, kernel: Ints, window: dict[str, Any], rounding_type: str) -> bool:
    """The op drops a last window that begins in the padding, as "ceil_torch" does. "ceil" keeps it."""
    if rounding_type == "floor" or "auto_pad" in window:
        return False
    count = len(kernel)
    pads, dilations = window.get("pads") or (0,) * 2 * count, window["dilations"] or (1,) * count
    for axis, stride in enumerate(window["strides"] if rounding_type == "ceil" else ()):
        span, before, after = (kernel[axis] - 1) * dilations[axis] + 1, pads[axis], pads[count + axis]
        if after + stride > span:
            size = x.shape[2 + axis] + before
            if not dims.at_most(dims.ceil_divide(size + after - span, stride) * stride, size - 1):
                raise ModelError("with rounding_type='ceil' its last window may hold nothing but padding")
    return True


def _rounded_down(window: dict[str, Any], kernel: Ints) -> dict[str, Any]:
    """The same windows as with `ceil_mode`, by more padding at the end."""
    axes = Window.stated({**window, "kernel_shape": kernel})
    if any(axis.after >= axis.span for axis in axes):
        raise Refusal("mo does not handle rounding up where the padding at the end fills a window")
    after = (min(axis.after + axis.stride - 1, int(axis.span) - 1) for axis in axes)
    return {**window, "pads": (*(axis.before for axis in axes), *after)}


@reads("MaxPool", 1, 8, 14, ignore=["exclude-pad", "output_padding"])
def max_pool(
    build: Build,
    x: Tensor,
    *,
    layer: SourceLayer,
    kernel: Ints,
    strides: Ints,
    dilations: Ints = (),
    pads_begin: Ints = (),
    pads_end: Ints = (),
    auto_pad: _AutoPad = "explicit",
    rounding_type: _Rounding = "floor",
    index_element_type: DType = INT64,
    axis: int = 0,
) -> list[Tensor]:
    """The indices count through the axes from `axis` on."""
    window, outputs = _window(strides, dilations, pads_begin, pads_end, auto_pad), 1 + (1 in layer.used_outputs)
    ceil_mode = _rounds_up(x, kernel, window, rounding_type)
    if any(amount >= taps for amount, taps in zip(window.get("pads", ()), kernel * 2, strict=False)):
        if outputs > 1:
            raise Refusal("mo does not handle its indices where the padding reaches the kernel")
        if ceil_mode:
            window, ceil_mode = _rounded_down(window, kernel), False
    y, *indices = slide(build, MaxPool, x, outputs=outputs, kernel_shape=kernel, ceil_mode=ceil_mode, **window)
    if indices and (axis := dims.normalize_axis(axis, x.rank)):
        indices = [build(Mod, indices[0], product(extents(build, x)[axis:]))]
    return [y, *(cast(build, found, index_element_type) for found in indices)]


@reads("AvgPool", 1, 14, 16, ignore=["output_padding"])
def average_pool(
    build: Build,
    x: Tensor,
    *,
    kernel: Ints,
    strides: Ints,
    exclude_pad: bool,
    dilations: Ints = (),
    pads_begin: Ints = (),
    pads_end: Ints = (),
    auto_pad: _AutoPad = "explicit",
    rounding_type: _Rounding = "floor",
) -> list[Tensor]:
    window = _window(strides, dilations, pads_begin, pads_end, auto_pad)
    ceil_mode = _rounds_up(x, kernel, window, rounding_type)
    is_wide = any(amount >= taps for amount, taps in zip(window.get("pads", ()), kernel * 2, strict=False))
    # A layer that counts its padding also counts what the last window overhangs, which the op does not.
    if ceil_mode and "pads" in window and (is_wide or not exclude_pad):
        window, ceil_mode = _rounded_down(window, kernel), False
    counts = {"ceil_mode": ceil_mode, "count_include_pad": not exclude_pad}
    return slide(build, AveragePool, x, kernel_shape=kernel, **counts, **window)


@reads("AdaptiveAvgPool", 8)
def adaptive_average_pool(build: Build, x: Tensor, output_shape: Tensor) -> Tensor:
    counts = output_shape.ints()
    if set(counts) == {1}:
        return build(ReduceMean, x, list(range(2, x.rank)))
    sizes = [int(size) for size in x.shape[2:]]
    if any(count <= 0 or size % count for size, count in zip(sizes, counts, strict=True)):
        raise ModelError(f"mo only handles windows of one size, and {counts} does not divide {sizes}")
    kernel = tuple(size // count for size, count in zip(sizes, counts, strict=True))
    return build(AveragePool, x, kernel_shape=kernel, strides=kernel)
