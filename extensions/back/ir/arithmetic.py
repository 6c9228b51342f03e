"""Arithmetic that OpenVINO's CPU plugin does differently.

It divides and reduces integers as float32, saturates 8-bit results, and keeps 16-bit ones in 32 bits.
"""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from extensions.back.reduce import reduce_as
from extensions.common.casts import as_wide_float, cast
from extensions.common.exact_floats import exact_remainder
from extensions.common.ranges import lies_within, magnitude, terms_of, value_range
from extensions.ops import elementwise as ops
from extensions.ops.cast import Cast, largest_finite, saturates, type_range
from extensions.ops.elementwise import And, BitShift, BitwiseAnd, BitwiseNot, Equal, Less, Not, Select, Sign
from extensions.ops.indexing import Gather, ScatterElements, ScatterND
from extensions.ops.movement import Concat, Slice
from extensions.ops.reduce import (
    REDUCTIONS,
    CumProd,
    CumSum,
    ReduceMax,
    ReduceMean,
    ReduceMin,
    ReduceProd,
    ReduceSum,
    TopK,
    extremes,
    reduced_axes,
)
from extensions.ops.shapes import Reshape, Shape, Size, Squeeze
from mo.graph import dims
from mo.graph.dtypes import BOOL, FLOAT32, INT32, INT64, Array, describe, is_float, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.pad import Pad

EXACT_IN_FLOAT = 2**24
_MOST_FACTORS = 8


class RoughDiv(ops.Binary):
    """Integer division by way of float32."""

    since, type = None, "Divide"

    @staticmethod
    def evaluate(a: Array, b: Array) -> Array:
        return (a.astype(np.float32) / b.astype(np.float32)).astype(np.int64).astype(a.dtype)


def is_short_integer(x: Tensor) -> bool:
    return is_integer(x.dtype) and x.dtype.itemsize <= 2


def may_saturate_in_scatter(data: Tensor, reduction: str) -> bool:
    return reduction in ("add", "mul") and data.facts.dtype in (np.int16, np.uint16)


def can_convert_to(dtype: Any) -> bool:
    """Convert has no rounding modes, which float8e8m0 needs."""
    element_type = describe(np.dtype(dtype))
    return element_type.ir_name is not None and element_type.name != "float8_e8m0fnu"


def survives_float(x: Tensor) -> bool:
    return not is_integer(x.dtype) or lies_within(x, -EXACT_IN_FLOAT, EXACT_IN_FLOAT)


@lowering(
    ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Mod, ops.Neg, ops.Abs, BitwiseNot, BitShift, priority=Priority.EARLIEST
)
def widen_short_integers(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """8-bit and 16-bit arithmetic is done in int32, so that the Cast back makes it wrap around."""
    if not is_short_integer(inputs[0]):
        return None
    return cast(build, build.like(node, *(cast(build, x, INT32) for x in inputs))[0], inputs[0].dtype)


@lowering(ScatterElements, ScatterND)
def widen_short_scatter(build: Build, node: Node, data: Tensor, indices: Tensor, updates: Tensor) -> Tensor | None:
    """Older releases saturate the sums and products of a scatter of 16-bit integers."""
    if not may_saturate_in_scatter(data, node.attributes["reduction"]):
        return None
    return cast(build, build.like(node, cast(build, data, INT32), indices, cast(build, updates, INT32))[0], data.dtype)


@lowering(ops.Abs)
def integer_abs_to_max(build: Build, x: Tensor) -> Tensor | None:
    """OpenVINO drops the Abs of a number that is computed from dimensions, even of a negative one."""
    if build.target.format != "ir" or not is_integer(x.dtype):
        return None
    return x if lies_within(x, 0, type_range(x.dtype)[1]) else build(ops.Max, x, -x)


@lowering(Cast)
def wrap_before_narrowing(build: Build, node: Node, x: Tensor) -> Tensor | None:
    """An integer loses its high bits before it is cast to 16 or fewer."""
    result = node.outputs[0]
    if not is_integer(x.dtype) or not is_short_integer(result):
        return None
    least, most = type_range(result.dtype)
    if lies_within(x, least, most):
        return None
    wide = cast(build, x, INT32)
    wrapped = build(BitwiseAnd, wide - least, most - least) + least if least else build(BitwiseAnd, wide, most)
    return cast(build, wrapped, result.dtype)


@lowering(Cast)
def saturate_before_casting(build: Build, x: Tensor, dst_type: type, saturate: bool) -> Tensor | None:
    """Convert overflows a float8, so the numbers are bounded first. Unlike Clamp, comparisons let NaN through."""
    if not saturate or not saturates(dst_type) or not can_convert_to(dst_type):
        return None
    x, largest = as_wide_float(build, x), largest_finite(dst_type)
    bounded = build(Select, build(ops.Greater, build(ops.Abs, x), largest), build(Sign, x) * largest, x)
    return build(Cast, bounded, dst_type=dst_type, saturate=False)


@lowering(ops.Div)
def refine_integer_division(build: Build, a: Tensor, b: Tensor) -> Tensor | None:
    """A quotient that went through float32 is corrected by dividing its remainder too."""
    if not is_integer(a.dtype):
        return None
    dtype, is_natural = a.dtype, min(value_range(a)[0], value_range(b)[0]) >= 0
    if dtype != INT64:
        a, b = cast(build, a, INT32), cast(build, b, INT32)
    quotient = build(RoughDiv, a, b)
    quotient = quotient + build(RoughDiv, a - quotient * b, b)
    rest = a - quotient * b
    overshot = cast(build, build(Less, rest if is_natural else build(Sign, rest) * build(Sign, a), 0), a.dtype)
    return cast(build, quotient - (overshot if is_natural else overshot * build(Sign, a) * build(Sign, b)), dtype)


@lowering(ops.Pow)
def power_by_squaring(build: Build, a: Tensor, b: Tensor) -> Tensor | None:
    """OpenVINO's Power is one of floats. Beyond the exponent 31 only the powers of -1, 0 and 1 are left to tell."""
    if not is_integer(a.dtype):
        return None
    square, exponent = cast(build, a, INT32), cast(build, b, INT32)
    odd = build(BitwiseAnd, exponent, 1)
    bits = build(Select, build(Less, exponent, 0), odd, build(ops.Min, exponent, odd + 30))
    vanishes = build(And, build(Less, exponent, 0), build(Not, build(Equal, build(ops.Abs, square), 1)))
    power = cast(build, build(Not, vanishes), INT32)
    for place in range(5):
        power = power * build(Select, build(Equal, build(BitwiseAnd, bits, 1 << place), 0), 1, square)
        square = square * square
    if is_float(b.dtype):
        rough = cast(build, build(ops.Pow, cast(build, a, FLOAT32), cast(build, b, FLOAT32)), INT32)
        power = build(Select, build(Equal, build(ops.Floor, b), b), power, rough)
    return cast(build, power, a.dtype)


@lowering(ops.Mod)
def mend_remainder(build: Build, a: Tensor, b: Tensor, fmod: bool) -> Tensor | None:
    """The remainder of integers comes from their exact quotient, and that of floats from a long division."""
    if not fmod:
        return None
    if is_integer(a.dtype):
        return a - a / b * b
    return cast(build, exact_remainder(build, a, b), a.dtype)


@lowering(*REDUCTIONS, priority=Priority.EARLY)
def squeeze_after_reducing(
    build: Build, node: Node, data: Tensor, axes: Tensor | None, keepdims: bool
) -> Tensor | None:
    """Axes that are given at run time are kept first, as OpenVINO would lose track of the rank."""
    if keepdims or axes is None or axes.is_constant:
        return None
    return build(Squeeze, build.like(node, data, axes, keepdims=True)[0], axes)


@lowering(ReduceMax, ReduceMin)
def extreme_of_nothing(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """The extreme of no floats is infinite, where OpenVINO gives the largest finite number."""
    if data.size != 0 or data.dtype == BOOL:
        return None
    least, most = extremes(data.dtype)
    return build(ops.Add, reduce_as(build, ReduceSum, node, data), least if node.definition is ReduceMax else most)


@lowering(ReduceMax, ReduceMin)
def reduce_integers_by_halves(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """The greatest integer has the greatest high half, and of those the greatest low half."""
    if survives_float(data):
        return None
    x = cast(build, data, INT32)
    x = x if node.definition is ReduceMax else build(BitwiseNot, x)
    high = build(BitShift, x, 16, direction="RIGHT")
    leads = build(Equal, high, reduce_as(build, ReduceMax, node, high, keepdims=True))
    low = reduce_as(build, ReduceMax, node, build(Select, leads, build(BitwiseAnd, x, 0xFFFF), 0))
    result = build(BitShift, reduce_as(build, ReduceMax, node, high), 16, direction="LEFT") + low
    return cast(build, result if node.definition is ReduceMax else build(BitwiseNot, result), data.dtype)


@lowering(ReduceSum, ReduceProd)
def accumulate_integers(
    build: Build, node: Node, data: Tensor, axes: Tensor | None, keepdims: bool, noop_with_empty_axes: bool
) -> Tensor | None:
    """A sum or a product of integers is the end of a running one, which stays in integers."""
    if is_float(data.dtype):
        return None
    if axes is None or axes.is_constant:
        reduced = reduced_axes(data, axes, noop_with_empty_axes)
        for axis in reduced:
            data = _accumulated(build, node, data, axis)
        return data if keepdims else build(Squeeze, data, reduced)
    for axis in range(data.rank):  # The result is put before the elements, and one or the other is sliced out.
        named = build(ReduceSum, cast(build, build(Equal, build(ops.Mod, axes, data.rank), axis), INT64), [0])
        if not noop_with_empty_axes:
            named = named + cast(build, build(Equal, build(Shape, axes), 0), INT64)
        is_reduced, both = build(Less, 0, named), build(Concat, _accumulated(build, node, data, axis), data, axis=axis)
        start, end = build(Select, is_reduced, [0], [1]), build(Select, is_reduced, [1], [dims.LARGEST])
        data = build(Slice, both, start, end, [axis])
    return data


@lowering(ReduceMean)
def average_integers_from_estimate(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """The sum may wrap around, but not its distance from what the mean of floats makes of it."""
    if build.target.format != "ir" or data.dtype != INT32:
        return None
    if magnitude(value_range(data)) * dims.bounds(terms_of(node))[1] < 2**31:
        return None
    total = reduce_as(build, ReduceSum, node, data)
    count = cast(build, build(ops.Max, build(Size, data) / build(ops.Max, build(Size, total), 1), 1), INT32)
    rough = reduce_as(build, ReduceSum, node, cast(build, data, FLOAT32)) / cast(build, count, FLOAT32)
    estimate = cast(build, rough, INT32)
    excess = total - estimate * count
    steps = excess / count
    mean, rest = estimate + steps, excess - steps * count
    return mean - build(Sign, mean) * cast(build, build(Less, build(Sign, mean) * rest, 0), INT32)


def _accumulated(build: Build, node: Node, x: Tensor, axis: int) -> Tensor:
    size, multiplies = x.shape[axis], node.definition is ReduceProd
    if multiplies and isinstance(size, int) and 0 < size <= _MOST_FACTORS:
        return reduce(Tensor.__mul__, (build(Slice, x, [idx], [idx + 1], [axis]) for idx in range(size)))
    if not dims.differ(size, 0):
        before = [int(other == axis) for other in range(x.rank)]
        x = build(Pad, x, before, [0] * x.rank, np.ones((), x.dtype) if multiplies else None)
    # With a Slice for the Gather, 2025.4 and 2026.0 cannot move a Transpose across the two.
    return build(Gather, build(CumProd if multiplies else CumSum, x, axis, reverse=True), [0], axis)


@lowering(TopK, CumSum)
def make_second_input_scalar(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO wants the k of TopK and the axis of CumSum as scalars."""
    data, number = inputs
    return build.like(node, data, build(Reshape, number, [])) if number.rank else None
