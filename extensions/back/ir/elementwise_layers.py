"""The layers of elementwise ops. See arithmetic.py for what the conditions guard against."""

from __future__ import annotations

import math

import numpy as np

from extensions.back.bitwise import shift_width
from extensions.back.ir.arithmetic import (
    RoughDiv,
    can_convert_to,
    is_short_integer,
    survives_float,
)
from extensions.common.exact_floats import is_power_of_two
from extensions.common.ranges import lies_within
from extensions.ops import elementwise as ops
from extensions.ops.cast import Cast, saturates, type_range
from mo.back.ir.layers import layer, literal
from mo.back.ir.target import IRTarget
from mo.graph.dtypes import BOOL, is_float, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.op import Op

_NUMPY = literal("numpy")


def _wraps_rightly(node: Node) -> bool:
    return not is_short_integer(node.outputs[0])


def _is_pair(operands: list[Tensor]) -> bool:
    return len(operands) == 2


def _has_plain_quotient(a: Tensor, b: Tensor) -> bool:
    return not is_short_integer(a) and survives_float(a) and survives_float(b)


def _has_plain_remainder(a: Tensor, b: Tensor) -> bool:
    if is_integer(a.dtype):
        return _has_plain_quotient(a, b)
    return is_power_of_two(b) and bool((np.abs(b.value) >= 1).all())


def _has_plain_power(a: Tensor, b: Tensor) -> bool:
    return a.dtype == b.dtype and is_float(a.dtype)


def _compares_floats(a: Tensor) -> bool:
    return is_float(a.dtype)


def _has_finite_bounds(x: Tensor, low: Tensor | None, high: Tensor | None) -> bool:
    return bool(is_float(x.dtype) and low and high and -math.inf < low.item() <= high.item() < math.inf)


def _shifts_plainly(a: Tensor, b: Tensor) -> bool:
    return not is_short_integer(a) and lies_within(b, 0, shift_width(a, IRTarget.integer_bits) - 1)


def _converts_alike(node: Node, x: Tensor, saturate: bool) -> bool:
    result = node.outputs[0]
    if not can_convert_to(result.dtype) or (saturate and saturates(result.dtype)):
        return False
    return not (is_integer(x.dtype) and is_short_integer(result)) or lies_within(x, *type_range(result.dtype))


_op: type[Op]
_binary: type[Op]
for _op in ops.Ceil, ops.Cos, ops.Erf, ops.Exp, ops.Floor, ops.Log, ops.Not, ops.Sign, ops.Sin, ops.Sqrt:
    layer(_op, "opset1")
for _op in ops.Acos, ops.Asin, ops.Atan, ops.Cosh, ops.Sinh, ops.Tan, ops.Tanh:
    layer(_op, "opset1")
for _op in ops.Acosh, ops.Asinh, ops.Atanh:
    layer(_op, "opset4")
layer(ops.Abs, "opset1", when=lambda x: is_float(x.dtype))
layer(ops.Neg, "opset1", when=_wraps_rightly)
layer(ops.Round, "opset5", mode=literal("half_to_even"))
# OpenVINO's own IsNaN corrupts the ops that it is fused with.
layer(ops.IsNaN, "opset1", "NotEqual", inputs=["x", "x"], auto_broadcast=_NUMPY)

for _binary in ops.Add, ops.Sub, ops.Mul:
    layer(_binary, "opset1", auto_broadcast="auto_broadcast", when=_wraps_rightly)
for _binary in ops.And, ops.Or, ops.Xor:
    layer(_binary, "opset1", auto_broadcast="auto_broadcast")
# With AVX-512, a NaN is greater than anything to Greater and GreaterEqual. Less and LessEqual know better.
for _binary, _mirror in (ops.Greater, "Less"), (ops.GreaterOrEqual, "LessEqual"):
    layer(_binary, "opset1", _mirror, inputs=["b", "a"], auto_broadcast="auto_broadcast", when=_compares_floats)
for _binary in ops.COMPARISONS:
    layer(_binary, "opset1", auto_broadcast="auto_broadcast")
layer(ops.Div, "opset1", auto_broadcast="auto_broadcast", m_pythondiv=False, when=_has_plain_quotient)
layer(RoughDiv, "opset1", auto_broadcast="auto_broadcast", m_pythondiv=False)
layer(ops.Mod, "opset1", auto_broadcast="auto_broadcast", when=lambda a, b, fmod: fmod and _has_plain_remainder(a, b))
layer(ops.Mod, "opset1", "FloorMod", auto_broadcast="auto_broadcast", when=_has_plain_remainder)
layer(ops.Pow, "opset1", auto_broadcast="auto_broadcast", when=_has_plain_power)
layer(ops.Max, "opset1", auto_broadcast=_NUMPY, when=_is_pair)
layer(ops.Min, "opset1", auto_broadcast=_NUMPY, when=_is_pair)
layer(ops.Select, "opset1", auto_broadcast=_NUMPY)
layer(
    ops.Clip,
    "opset1",
    "Clamp",
    inputs=["x"],
    min=lambda low: float(low.item()),
    max=lambda high: float(high.item()),
    when=_has_finite_bounds,
)

layer(ops.BitwiseNot, "opset13", when=_wraps_rightly)
for _binary in ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor:
    layer(_binary, "opset13", auto_broadcast="auto_broadcast")
layer(
    ops.BitShift,
    "opset15",
    "BitwiseLeftShift",
    auto_broadcast="auto_broadcast",
    when=lambda a, b, direction: direction == "LEFT" and _shifts_plainly(a, b),
)
layer(
    ops.BitShift,
    "opset15",
    "BitwiseRightShift",
    auto_broadcast="auto_broadcast",
    when=lambda a, b, direction: direction == "RIGHT" and _shifts_plainly(a, b),
)

_FOR_FLOAT8 = "saturate", "round_mode"
layer(  # Convert makes NaN and the largest integers false, and fails behind a layer with several results.
    Cast,
    "opset1",
    "NotEqual",
    inputs=["x", lambda x: np.zeros((), x.dtype)],
    auto_broadcast=_NUMPY,
    when=lambda x, dst_type: dst_type == BOOL and (x.dtype.kind == "f" or is_integer(x.dtype)),
    ignore=_FOR_FLOAT8,
)
layer(Cast, "opset1", destination_type="dst_type", when=_converts_alike, ignore=_FOR_FLOAT8)
