"""The layers of elementwise ops."""

from extensions.ops import elementwise as ops
from extensions.ops.cast import Cast
from mo.back.ir.layers import layer, literal

for _op in ops.Abs, ops.Ceil, ops.Cos, ops.Erf, ops.Exp, ops.Floor, ops.Log, ops.Neg, ops.Not, ops.Sin, ops.Sqrt:
    layer(_op, "opset1")
for _binary in ops.Add, ops.Sub, ops.Mul, ops.Equal, ops.Less, ops.Greater, ops.And, ops.Or:
    layer(_binary, "opset1", auto_broadcast="auto_broadcast")

layer(ops.Div, "opset1", auto_broadcast="auto_broadcast", m_pythondiv=False)
layer(ops.Pow, "opset1", auto_broadcast="auto_broadcast", when=lambda a, b: a.dtype == b.dtype)
layer(ops.Max, "opset1", auto_broadcast=literal("numpy"), when=lambda operands: len(operands) == 2)
layer(ops.Min, "opset1", auto_broadcast=literal("numpy"), when=lambda operands: len(operands) == 2)
layer(ops.Select, "opset1", auto_broadcast=literal("numpy"))
layer(ops.Tanh, "opset1")
layer(Cast, "opset1", destination_type="dst_type")
