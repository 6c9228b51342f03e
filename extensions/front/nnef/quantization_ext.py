"""Quantization, in the graph or from `graph.quant`, and the decoding of variables that are stored as codes.

QuantizeLinear and FakeQuantize round halves to even, and NNEF rounds them up, so quantizing is spelled out.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from extensions.front.nnef.elementwise_ext import clamp, rounded
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Abs, Ceil, Clip, Log, Pow, Sign
from extensions.ops.quantization import DequantizeLinear
from mo.front.nnef.mapping import aligned, extractor
from mo.graph import dims
from mo.graph.dtypes import FLOAT32
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import ModelError


def _codes(bits: int, signed: bool = False, symmetric: bool = False) -> tuple[float, float]:
    """The lowest and the highest."""
    if not 1 <= bits <= 64:
        raise ModelError(f"its bits must be from 1 to 64, not {bits}")
    return (symmetric - 2.0 ** (bits - 1), 2.0 ** (bits - 1) - 1) if signed else (0.0, 2.0**bits - 1)


def _floats(build: Build, x: Tensor, *parameters: Tensor) -> list[Tensor]:
    for each in parameters:
        pairs = zip(each.shape, x.shape, strict=False)
        if each.rank > x.rank or any(size != 1 and dims.differ(size, wanted) for size, wanted in pairs):
            raise ModelError(
                f"a parameter of the shape {dims.format_shape(each.shape)} does not broadcast to its input"
            )
    return [y if y.dtype == FLOAT32 else build(Cast, y, dst_type=FLOAT32) for y in aligned(build, x, *parameters)]


@extractor("min_max_linear_quantize")
def min_max(build: Build, x: Tensor, min: Tensor, max: Tensor, bits: int, signed: bool, symmetric: bool) -> Tensor:
    (x, low, high), (first, last) = _floats(build, x, min, max), _codes(bits, signed, symmetric)
    steps = rounded(build, (clamp(build, x, low, high) - low) / (high - low) * (last - first))
    return steps * ((high - low) / (last - first)) + low


@extractor("min_max_linear_quantize.decode")
def decode_min_max(
    build: Build, x: Tensor, min: Tensor, max: Tensor, bits: int, signed: bool, symmetric: bool
) -> Tensor:
    (x, low, high), (first, last) = _floats(build, x, min, max), _codes(bits, signed, symmetric)
    return (x - first) * ((high - low) / (last - first)) + low


extractor("linear_quantize")(partial(min_max, signed=False, symmetric=False))
extractor("linear_quantize.decode")(partial(decode_min_max, signed=False, symmetric=False))


@extractor("zero_point_linear_quantize")
def zero_point_linear(
    build: Build, x: Tensor, zero_point: Tensor, scale: Tensor, bits: int, signed: bool, symmetric: bool
) -> Tensor:
    x, zero, scale = _floats(build, x, zero_point, scale)
    return (build(Clip, rounded(build, x / scale) + zero, *_codes(bits, signed, symmetric)) - zero) * scale


@extractor("zero_point_linear_quantize.decode")
def decode_zero_point(
    build: Build, x: Tensor, zero_point: Tensor, scale: Tensor, bits: int, signed: bool, symmetric: bool
) -> Tensor:
    """Bytes with one scale, or one for each index of an axis, stay bytes."""
    _codes(bits, signed, symmetric)
    values, zero, factor = _floats(build, x, zero_point, scale)
    axes = {axis for each in (zero_point, scale) for axis, size in enumerate(each.shape) if size != 1}
    zeros, scales = zero_point.value.reshape(-1), scale.value.reshape(-1)
    if x.dtype.itemsize > 1 or len(axes) > 1 or (zeros.astype(x.dtype) != zeros).any():
        return (values - zero) * factor
    shape = [int(x.shape[axis]) for axis in axes]
    scales, zeros = np.resize(scales, shape), np.resize(zeros.astype(x.dtype), shape)
    return build(DequantizeLinear, x, scales, zeros, axis=min(axes, default=1))


def _log2(build: Build, x: Tensor) -> Tensor:
    return build(Log, x) / math.log(2)


def _top_exponent(build: Build, largest: Tensor) -> Tensor:
    """A constant's is found exactly, as a power of two lies right on the step."""
    if largest.is_constant and (largest.value > 0).all():
        return build.constant(np.ceil(np.log2(largest.value.astype(np.float64))), FLOAT32)
    return build(Ceil, _log2(build, largest))


@extractor("logarithmic_quantize")
def logarithmic(build: Build, x: Tensor, max: Tensor, bits: int) -> Tensor:
    x, top = _floats(build, x, _top_exponent(build, max))
    exponent = rounded(build, clamp(build, _log2(build, build(Abs, x)), top - _codes(bits)[1], top))
    return build(Sign, x) * build(Pow, 2.0, exponent)


@extractor("logarithmic_quantize.decode")
def decode_logarithmic(build: Build, x: Tensor, max: Tensor, bits: int) -> Tensor:
    if x.dtype.kind != "u":
        raise ModelError("NNEF does not say how signed logarithmic codes are stored")
    x, top = _floats(build, x, _top_exponent(build, max))
    return build(Pow, 2.0, x + (top - _codes(bits)[1]))
