"""The layers of elementwise ops."""

from __future__ import annotations

from extensions.ops import elementwise as ops
from extensions.ops.cast import Cast
from mo.back.ir.layers import layer, literal

for _op in ops.Abs, ops.Ceil, ops.Cos, ops.Erf, ops.Exp, ops.Floor, ops.Log, ops.Neg, ops.Not, ops.Sin, ops.Sqrt:
    layer(_op, "opset1")
for _op in ops.Acos, ops.Asin, ops.Atan, ops.Cosh, ops.Sign, ops.Sinh, ops.Tan, ops.Tanh:
    layer(_op, "opset1")
for _op in ops.Acosh, ops.Asinh, ops.Atanh:
    layer(_op, "opset4")
for _binary in ops.Add, ops.Sub, ops.Mul, ops.And, ops.Or, ops.Xor, *ops.Comparison.__subclasses__():
    layer(_binary, "opset1", auto_broadcast="auto_broadcast")

layer(ops.Round, "opset5", mode=literal("half_to_even"))
layer(ops.Div, "opset1", auto_broadcast="auto_broadcast", m_pythondiv=False)
layer(ops.Pow, "opset1", auto_broadcast="auto_broadcast", when=lambda a, b: a.dtype == b.dtype)
layer(ops.Mod, "opset1", auto_broadcast="auto_broadcast", when=lambda fmod: fmod)
layer(ops.Mod, "opset1", "FloorMod", auto_broadcast="auto_broadcast")
layer(ops.Max, "opset1", auto_broadcast=literal("numpy"), when=lambda operands: len(operands) == 2)
layer(ops.Min, "opset1", auto_broadcast=literal("numpy"), when=lambda operands: len(operands) == 2)
layer(ops.Select, "opset1", auto_broadcast=literal("numpy"))
layer(ops.IsNaN, "opset10")
layer(ops.IsInf, "opset10", detect_negative="detect_negative", detect_positive="detect_positive")
layer(
    ops.Clip,
    "opset1",
    "Clamp",
    inputs=["x"],
    min=lambda low: low.item(),
    max=lambda high: high.item(),
    when=lambda low, high: low and high and low.item() <= high.item(),
)
layer(Cast, "opset1", destination_type="dst_type")
