"""Quantizing and dequantizing as plain arithmetic. Weights stay narrow behind a `CastCodes`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from extensions.common.casts import cast
from extensions.common.exact_floats import exact_quotient, rounded_to_half
from extensions.common.flow import readers_past_moves
from extensions.common.sensitivity import follows_blend
from extensions.common.sizes import Extent, extents, positions
from extensions.common.tensors import reshaped
from extensions.ops.cast import Cast, type_range
from extensions.ops.elementwise import Abs, Clip, Equal, Floor, Greater, LessOrEqual, Max, Min, Round, Select
from extensions.ops.indexing import Gather
from extensions.ops.quantization import (
    UINT8,
    CastCodes,
    DequantizeLinear,
    DynamicQuantizeLinear,
    FakeQuantize,
    QuantizeLinear,
    division_type,
    is_per_tensor,
)
from extensions.ops.reduce import ReduceMax, ReduceMin
from extensions.ops.shapes import Reshape
from mo.graph import dims
from mo.graph.arrays import CastArray, ComputedArray
from mo.graph.dtypes import FLOAT32, INT32, Array, DType, describe, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering, rule

_MODEST_EXPONENT = 64


def is_zero(zero_point: Tensor | None) -> bool:
    return zero_point is None or (zero_point.is_constant and not zero_point.value.astype(FLOAT32).any())


def spread(build: Build, parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point, ready to broadcast against `x`."""
    if is_per_tensor(parameter):
        return build(Reshape, parameter, []) if parameter.rank else parameter
    if block_size:
        return build(Gather, parameter, positions(build, extents(build, x)[axis]) / block_size, axis)
    if parameter.rank > 1:
        return parameter
    return build(Reshape, parameter, [-1, *[1] * (x.rank - 1 - dims.normalize_axis(axis, x.rank))])


def from_codes(build: Build, codes: Tensor, dtype: DType = FLOAT32) -> Tensor:
    is_narrow = codes.dtype.itemsize < 4 and not (codes.is_constant and codes.size == 1)
    return build(CastCodes, codes, dst_type=dtype) if is_narrow else cast(build, codes, dtype)


def centered(build: Build, codes: Tensor, zero_point: Tensor | None, axis: int, dtype: DType = FLOAT32) -> Tensor:
    """Codes less their zero point, as floats."""
    steps = from_codes(build, codes, dtype)
    if zero_point is None or is_zero(zero_point):
        return steps
    return steps - from_codes(build, spread(build, zero_point, codes, axis), dtype)


def to_codes(build: Build, steps: Tensor, zero_point: Tensor | None, dtype: DType) -> Tensor:
    """Round, add a zero point that is a float already, and saturate."""
    whole = build(Round, cast(build, steps, FLOAT32))
    clipped = build(Clip, whole if zero_point is None else whole + zero_point, *map(np.float32, type_range(dtype)))
    return build(CastCodes, clipped, dst_type=dtype)


def has_exact_ties(scale: Array) -> Array:
    """Only a scale of few digits has odd multiples of its half that are floats."""
    return np.asarray(np.frexp(scale.astype(FLOAT32))[0] * 4096 % 1 == 0)


def meet_ties(*ratios: Array | float, rarest: int) -> bool:
    """Whether sums of their multiples often lie midway between whole numbers, as those of simple fractions do.

    `rarest` is the largest denominator. Any ratio is close to some fraction, so it must keep calibrated scales out.
    """
    multiples = np.arange(1, rarest + 1)[:, None] * np.array(ratios, float)
    denominators = np.flatnonzero((abs(multiples - multiples.round()) <= multiples * 2**-22).all(1)) + 1
    return bool(denominators.size and denominators[0] % 2 == 0)


def _stays_inside(codes: Tensor) -> bool:
    """There the last bit of a quotient matters no more than the noise of the layer before, and is not paid for."""
    return all(reader.op != "Result" for reader in readers_past_moves(codes))


def _rounded_to(build: Build, x: Tensor, dtype: DType) -> Tensor:
    """OpenVINO keeps 16-bit floats in 32 bits, so a Cast to them does not round."""
    if dtype.itemsize == 2 and x.dtype != dtype and not x.is_constant and not build.target.divides_exactly:
        x = rounded_to_half(build, cast(build, x, FLOAT32), dtype)
    return cast(build, x, dtype)


def _quotient_of_halves(build: Build, x: Tensor, scale: Tensor) -> Tensor:
    """Runtimes would leave it in float32."""
    return _rounded_to(build, exact_quotient(build, cast(build, x, FLOAT32), cast(build, scale, FLOAT32)), x.dtype)


def _in_steps(build: Build, x: Tensor, scale: Tensor) -> Tensor:
    """`x / scale`, to the last bit near ties.

    OpenVINO multiplies by the reciprocal instead. So the nearest tie is taken off first, by products with the upper
    and the lower digits of the scale, which lose nothing.
    """
    if build.target.divides_exactly or scale.dtype != FLOAT32:
        return x / scale
    if not scale.is_constant or (abs(np.frexp(scale.value)[1]) > _MODEST_EXPONENT).any():
        # Those products would leave the floats, as with the scale of a mask that is filled with the lowest one.
        size, limit = build(Abs, scale), np.float32(2.0**_MODEST_EXPONENT)
        power = build(
            Select,
            build(Greater, size, limit),
            1 / limit,
            build(Select, build(Greater, 1 / limit, size), limit, np.float32(1)),
        )
        x, scale = x * power, scale * power
    magnified, reciprocal = scale * 2.0**18 + scale, 1 / scale
    upper = magnified - (magnified - scale)
    tie = build(Floor, build(Clip, x * reciprocal, -(2.0**16), 2.0**16)) + 0.5
    return tie + (x - tie * upper - tie * (scale - upper)) * reciprocal


@rule(
    Cast.of(CastCodes.of("whole").shared()),
    CastCodes.of(CastCodes.of("whole").shared()),
    group="clean",
    priority=Priority.EARLY,
)
def skip_cast_to_codes(build: Build, whole: Tensor, dst_type: Any) -> Tensor | None:
    """Floats that became codes only to become floats again are used as they are."""
    if whole.dtype != FLOAT32 or np.dtype(dst_type).kind != "f" or whole.node.definition is FakeQuantize:
        return None
    return cast(build, whole, dst_type)


def stored_in_bytes(build: Build, codes: Tensor) -> Tensor:
    """Constant integers of under 8 bits as int8 or uint8."""
    assert codes.facts.value is not None
    return build.constant(CastArray(np.dtype(np.int8 if type_range(codes.dtype)[0] else UINT8), codes.facts.value))


@lowering(CastCodes, priority=Priority.EARLY)
def restate_cast_of_codes(build: Build, x: Tensor, dst_type: Any) -> Tensor | None:
    """Weights of a type that the target lacks are stored in bytes: integers as such, floats as places in a table."""
    dtype, value = x.dtype, x.facts.value
    if value is None or dtype.isbuiltin == 1 or dtype.itemsize > 1:
        return None
    if is_integer(dtype):
        return build(CastCodes, stored_in_bytes(build, x), dst_type=dst_type)
    places = build.constant(ComputedArray(UINT8, value.shape, lambda array: array.view(UINT8), [value]))
    table = np.arange(1 << describe(dtype).bits, dtype=UINT8).view(dtype).astype(FLOAT32).astype(dst_type)
    return build(Gather, table, build(CastCodes, places, dst_type=INT32), 0)


def _one_or_each(build: Build, zero_point: Tensor, sizes: Sequence[Extent]) -> Tensor:
    """The zero points of blocks: just one number, if they are all the same."""
    if zero_point.is_constant and zero_point.size != 0 and np.ptp(value := zero_point.value.astype(FLOAT32)) == 0:
        return build.constant(value.flat[0])
    return reshaped(build, zero_point, *sizes)


@lowering(DequantizeLinear)
def spell_out_dequantization(
    build: Build, node: Node, x: Tensor, x_scale: Tensor, x_zero_point: Tensor | None, axis: int, block_size: int
) -> Tensor:
    """DequantizeLinear is a cast, a subtraction and a product."""
    dtype = node.outputs[0].dtype
    work = dtype if x.dtype.itemsize == 1 and x_scale.dtype == dtype else FLOAT32

    def as_float(scale: Tensor) -> Tensor:
        return scale if scale.dtype == work else from_codes(build, scale, work)

    if not block_size or is_per_tensor(x_scale):
        values = centered(build, x, x_zero_point, axis, work) * as_float(spread(build, x_scale, x, axis))
        return cast(build, values, dtype)
    axis, sizes = dims.normalize_axis(axis, x.rank), extents(build, x)
    if x_scale.shape[axis] == 1:  # One block, over which the parameters broadcast as they are.
        return cast(build, centered(build, x, x_zero_point, axis, work) * as_float(x_scale), dtype)
    # With blocks on an axis of their own, runtimes keep the weights compressed.
    if x.shape[axis] % block_size == 0 and (build.target.takes_groups_of(block_size) or not x.is_constant):
        counts = extents(build, x_scale)
        blocks = reshaped(build, x, *counts[: axis + 1], block_size, *counts[axis + 1 :])
        each = *counts[: axis + 1], 1, *counts[axis + 1 :]
        steps = centered(build, blocks, x_zero_point and _one_or_each(build, x_zero_point, each), axis, work)
        return cast(build, reshaped(build, steps * as_float(reshaped(build, x_scale, *each)), *sizes), dtype)
    steps = from_codes(build, x, work)
    if x_zero_point is not None and not is_zero(x_zero_point):
        steps -= spread(build, from_codes(build, x_zero_point, work), x, axis, block_size)
    return cast(build, steps * spread(build, as_float(x_scale), x, axis, block_size), dtype)


def quantizer_steps(build: Build, node: Node, is_noisy: bool = False) -> Tensor:
    """What a QuantizeLinear rounds. `is_noisy` says that the last digits of its input are not promised."""
    (x, scale), codes = filter(None, node.inputs[:2]), node.outputs[0]
    work = division_type(scale.dtype, node.attributes["precision"])
    x, scale = (
        _rounded_to(build, x, work),
        spread(build, _rounded_to(build, scale, work), x, node.attributes["axis"], node.attributes["block_size"]),
    )
    if not is_integer(codes.dtype):
        return _quotient_of_halves(build, x, scale) if work.itemsize == 2 else x / scale
    if scale.is_constant:
        is_power_of_two = abs(np.frexp(scale.value.astype(FLOAT32))[0]) == 0.5
        if (is_power_of_two | ((is_noisy and _stays_inside(codes)) & ~has_exact_ties(scale.value))).all():
            return x / scale
    return _quotient_of_halves(build, x, scale) if work.itemsize == 2 else _in_steps(build, x, scale)


@lowering(QuantizeLinear)
def spell_out_quantization(
    build: Build, node: Node, x: Tensor, y_zero_point: Tensor | None, axis: int, block_size: int, saturate: bool
) -> Tensor:
    """QuantizeLinear divides, rounds, shifts and saturates."""
    dtype, steps, shift = node.outputs[0].dtype, quantizer_steps(build, node), None
    if y_zero_point is not None and not is_zero(y_zero_point):
        shift = spread(build, from_codes(build, y_zero_point), x, axis, block_size)
    if is_integer(dtype):
        return to_codes(build, steps, shift, dtype)
    steps = steps if shift is None else cast(build, steps, FLOAT32) + shift
    return build(Cast, steps, dst_type=dtype, saturate=saturate)


@lowering(DynamicQuantizeLinear)
def spell_out_dynamic_quantization(build: Build, node: Node, x: Tensor) -> list[Tensor]:
    """The scale and the zero point map the range of the values, with zero in it, to that of uint8."""
    axes = list(range(x.rank))
    low = build(Min, build(ReduceMin, x, axes, keepdims=False) if axes else x, 0)
    span = build(Max, build(ReduceMax, x, axes, keepdims=False) if axes else x, 0) - low
    # Values that no weighted sum has blurred may all lie on ties, as those of an image from -1 to 1 do.
    is_exact = not build.target.divides_exactly and not (_stays_inside(node.outputs[0]) and follows_blend(x))
    scale = span / 255
    if is_exact:
        scale += (span - scale * 256 + scale) / 255
    scale = build(Select, build(Equal, span, 0), 1, scale)
    shift = build(Round, _in_steps(build, -low, scale) if is_exact else -low / scale)  # It cannot leave the range.
    codes = to_codes(build, _in_steps(build, x, scale) if is_exact else x / scale, shift, UINT8)
    return [codes, scale, build(CastCodes, shift, dst_type=UINT8)]


@lowering(FakeQuantize)
def spell_out_fake_quantization(
    build: Build, data: Tensor, in_low: Tensor, in_high: Tensor, out_low: Tensor, out_high: Tensor, levels: int
) -> Tensor:
    """FakeQuantize is its formula."""
    level = build(Round, (data - in_low) / (in_high - in_low) * (levels - 1))
    inside = level / (levels - 1) * (out_high - out_low) + out_low
    not_below = build(Select, build(Greater, data, build(Max, in_low, in_high)), out_high, inside)
    return build(Select, build(LessOrEqual, data, build(Min, in_low, in_high)), out_low, not_below)
