"""Arithmetic and comparisons that a target lacks, or lacks for a type."""

from __future__ import annotations

from functools import reduce

from extensions.common.casts import as_wide_float, cast, working_float
from extensions.common.sizes import as_scalar
from extensions.ops import elementwise as ops
from extensions.ops.cast import largest_finite
from extensions.ops.elementwise import Equal, Greater, Less, Max, Min, Not, Or, Select
from mo.graph.dtypes import FLOAT32, FLOAT64, is_float, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering

_MAX_UNROLLED_POWER = 64


@lowering(ops.Sum, priority=Priority.SPELL_OUT)
def sum_to_additions(operands: list[Tensor]) -> Tensor:
    """Sum adds its operands one by one."""
    return reduce(Tensor.__add__, operands)


@lowering(ops.Mean, priority=Priority.SPELL_OUT)
def mean_to_sum(build: Build, operands: list[Tensor]) -> Tensor:
    """Mean is a Sum, divided."""
    return build(ops.Sum, *operands) / len(operands)


@lowering(Max, Min)
def pair_up_extremes(build: Build, node: Node, operands: list[Tensor]) -> Tensor | None:
    """Max and Min take two operands at a time. Wide integers, which opset 11 lacks for them, are compared."""
    if len(operands) != 2:
        return reduce(lambda a, b: build.like(node, a, b)[0], operands)
    a, b = operands
    if not is_integer(a.dtype) or a.dtype.itemsize < 4:
        return None
    return build(Select, build(Greater if node.definition is Max else Less, a, b), a, b)


@lowering(ops.Clip)
def state_missing_bounds(build: Build, x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor | None:
    """A bound that is left out still makes an infinity finite."""
    if not is_float(x.dtype) or (low and high):
        return None
    largest = largest_finite(x.dtype)
    return build(ops.Clip, x, low or -largest, high or largest)


@lowering(ops.Clip, priority=Priority.SPELL_OUT)
def clip_to_extremes(build: Build, x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    """Clip is a Max and then a Min."""
    for op, bound in (Max, low), (Min, high):
        if bound is not None:
            x = build(op, x, as_scalar(build, bound))
    return x


@lowering(ops.GreaterOrEqual, ops.LessOrEqual)
def spell_out_or_equal(build: Build, node: Node, a: Tensor, b: Tensor) -> Tensor | None:
    """Before opset 12 there are only the strict comparisons. With NaN, neither is the other's opposite."""
    if build.target.has(ops.GreaterOrEqual):
        return None
    if node.definition is ops.LessOrEqual:
        a, b = b, a
    if is_integer(a.dtype):
        return build(Not, build(Less, a, b))
    return build(Or, build(Greater, a, b), build(Equal, a, b))


@lowering(ops.IsInf, priority=Priority.SPELL_OUT)
def is_inf_to_comparison(build: Build, x: Tensor, detect_negative: bool, detect_positive: bool) -> Tensor:
    """Infinity is beyond the largest number. OpenVINO's own IsInf corrupts the ops that it is fused with."""
    x = cast(build, x, FLOAT32) if x.dtype.itemsize == 1 else x
    largest = largest_finite(x.dtype)
    if detect_negative:
        return build(Greater, build(ops.Abs, x), largest) if detect_positive else build(Less, x, -largest)
    return build(Greater, x, largest if detect_positive else x)


@lowering(ops.Reciprocal, priority=Priority.SPELL_OUT)
def reciprocal_to_division(x: Tensor) -> Tensor:
    """Reciprocal is 1 / x."""
    return 1 / x


@lowering(ops.Expm1, priority=Priority.SPELL_OUT)
def spell_out_expm1(build: Build, x: Tensor) -> Tensor:
    """Expm1 is tanh(x / 2) * (exp(x) + 1), which keeps its precision near 0."""
    wide = as_wide_float(build, x)
    return cast(build, build(ops.Tanh, wide * 0.5) * (build(ops.Exp, wide) + 1), x.dtype)


@lowering(ops.Log1p, priority=Priority.SPELL_OUT)
def spell_out_log1p(build: Build, x: Tensor) -> Tensor:
    """Log1p is log(1 + x), scaled by the share of x that the addition rounded away."""
    wide = as_wide_float(build, x)
    total = wide + 1
    # Capping spares us infinity / infinity, and keeps an optimizer from cancelling the two ones.
    correction = build(Min, wide, 1) / (build(Min, total, 2) - 1)
    return cast(build, build(Select, build(Equal, total, 1), wide, build(ops.Log, total) * correction), x.dtype)


@lowering(ops.Pow, priority=Priority.EARLY)
def unroll_integer_power(build: Build, a: Tensor, b: Tensor) -> Tensor | None:
    """A known power of integers is multiplied out, which no float rounds."""
    if not is_integer(a.dtype) or b.size != 1 or (b.rank and b.rank > a.rank):
        return None
    if b.item() not in range(1, _MAX_UNROLLED_POWER):
        return None
    result = a
    for bit in f"{int(b.item()):b}"[1:]:
        result = result * result * a if bit == "1" else result * result
    return result


@lowering(ops.Pow)
def pow_in_one_float_type(build: Build, a: Tensor, b: Tensor) -> Tensor | None:
    """The base and the exponent get the same float type."""
    if (a.dtype == b.dtype and is_float(a.dtype)) or (is_integer(a.dtype) and build.target.float_bits < 64):
        return None
    dtype = FLOAT64 if is_integer(a.dtype) else working_float(a.dtype, b.dtype)
    return cast(build, build(ops.Pow, cast(build, a, dtype), cast(build, b, dtype)), a.dtype)


@lowering(ops.Mod)
def floor_mod_from_truncating(build: Build, a: Tensor, b: Tensor, fmod: bool) -> Tensor | None:
    """A remainder with the dividend's sign is moved over to the divisor's."""
    if fmod or (is_integer(a.dtype) and build.target.has_floored_integer_mod):
        return None
    rest = build(ops.Mod, a, b, fmod=True)
    if a.dtype.kind == "u":
        return rest
    sign = build(ops.Sign, b)
    moved = build(Select, build(Less, rest * sign, 0), rest + b, rest)
    return build(Select, build(Equal, rest, 0), sign * 0, moved) if is_float(a.dtype) else moved
