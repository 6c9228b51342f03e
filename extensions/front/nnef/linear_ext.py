"""Matrix products and convolutions."""

from __future__ import annotations

from typing import Any

from extensions.common.windows import slide
from extensions.front.nnef import windows
from extensions.front.nnef.arguments import check_length, is_zero
from extensions.ops.checks import check_choice
from extensions.ops.convolution import Conv, ConvTranspose
from extensions.ops.elementwise import Add
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.shapes import Reshape
from mo.front.nnef.mapping import aligned, extractor
from mo.graph import dims
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import ModelError


@extractor("matmul")
def matmul(build: Build, a: Tensor, B: Tensor, transposeA: bool, transposeB: bool) -> Tensor:
    if not a.rank == B.rank >= 2:
        raise ModelError("its inputs must have the same rank, of at least 2")
    return build(MatMul, a, B, transpose_a=transposeA, transpose_b=transposeB)


@extractor("linear")
def linear(build: Build, x: Tensor, filter: Tensor, bias: Tensor) -> Tensor:
    if x.rank == filter.rank == 2 and bias.rank <= 2 and (bias.rank < 2 or bias.shape[0] == 1):
        return build(Gemm, x, filter, _per_channel(build, bias, int(filter.shape[0])), transB=True)
    return build(Add, *aligned(build, matmul(build, x, filter, False, True), bias))


@extractor("conv")
def conv(build: Build, x: Tensor, filter: Tensor, bias: Tensor, border: str, groups: int, **geometry: Any) -> Tensor:
    axes = windows.forward(x.shape[2:], _kernel(x, filter, border), **geometry)
    if border != "constant" or any(min(axis.before, axis.after) < 0 for axis in axes):
        x, axes = windows.padded(build, x, windows.amounts_of(axes), border), windows.unpadded(axes)
    vector = _per_channel(build, bias, int(filter.shape[0]))
    return slide(build, Conv, x, filter, vector, group=groups or int(x.shape[1]), **windows.attributes_of(axes))[0]


@extractor("deconv")
def deconv(
    build: Build,
    x: Tensor,
    filter: Tensor,
    bias: Tensor,
    border: str,
    groups: int,
    output_shape: list[int],
    **rest: Any,
) -> Tensor:
    kernel = _kernel(x, filter, border)
    check_length("output_shape", output_shape or x.shape, x.rank)
    groups = groups or int((output_shape or x.shape)[1])
    channels = int(filter.shape[1]) * groups
    if output_shape and output_shape[1] != channels:
        raise ModelError(f"it gives {channels} channels, but its output_shape is {output_shape}")
    x, axes = windows.extended(build, x, windows.reverse(x.shape[2:], kernel, output_shape[2:], **rest), border)
    return convolve_transposed(build, x, axes, filter, groups, _per_channel(build, bias, channels))


def convolve_transposed(
    build: Build, x: Tensor, axes: windows.Axes, weights: Tensor, group: int, bias: Tensor | None = None
) -> Tensor:
    """`axes` says what is cut from each end of the full result. A negative amount adds zeros."""
    added = [(max(-axis.before, 0), max(-axis.after, 0)) for axis in axes]
    cut = windows.attributes_of([axis._replace(before=max(axis.before, 0), after=max(axis.after, 0)) for axis in axes])
    if all(axis.before >= 0 and -axis.after < axis.stride for axis in axes):
        return build(ConvTranspose, x, weights, bias, group=group, output_padding=[end for _, end in added], **cut)
    y = windows.padded(build, build(ConvTranspose, x, weights, group=group, **cut), added)
    return y if bias is None else y + build(Reshape, bias, [-1] + [1] * len(axes))


def _kernel(x: Tensor, weights: Tensor, border: str) -> list[int]:
    check_choice("border", border, windows.PAD_MODES)
    if not x.rank == weights.rank >= 3:
        raise ModelError("its input and its filter must have the same rank, of at least 3")
    return [int(size) for size in weights.shape[2:]]


def _per_channel(build: Build, bias: Tensor, channels: int) -> Tensor | None:
    """A bias as a vector. As in Khronos's Python tools, one of rank 1 is one already."""
    if is_zero(bias):
        return None
    if bias.size == 1:
        return build.named("Broadcast", build(Reshape, bias, [1]), [channels])
    if dims.differ(bias.size, channels) or dims.differ(bias.shape[min(bias.rank - 1, 1)], channels):
        raise ModelError(f"its bias must have the shape [1,{channels}]")
    return build(Reshape, bias, [channels])
