"""Steps that compute. Each takes the draft and a value, and returns a new value or raises `Skip`."""

import math

import numpy as np

from unittests.random_graphs.draft import BOOL, F16, F32, F64, I8, I32, I64, U8, element_type
from unittests.random_graphs.sizes import broadcast, each, is_static, least, most, need, replaced

COMPARISONS = "Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"


def combine(g, op, a, b, **options):
    """A binary op on values or numbers. Those that commute get their operands in either order."""
    dtype = (a if hasattr(a, "dtype") else b).dtype
    a, b = (x if hasattr(x, "dtype") else g.constant(np.full(g.near((), (1,), (1, 1)), x), dtype) for x in (a, b))
    if op in ("Add", "Mul", "Max", "Min", "And", "Or") and g.chance(50):
        a, b = b, a
    facts = {"shape": broadcast(a.shape, b.shape), "bound": max(a.bound, b.bound), "unit": min(a.unit, b.unit)}
    need(a.dtype == b.dtype and (g.opset > 7 or op not in ("Max", "Min", "Sum", "Mean") or a.shape == b.shape))
    if op in ("Add", "Sub", "Sum"):
        need(op != "Sub" or dtype != U8)
        facts["bound"] = a.bound + b.bound
    elif op in ("Mul", "PRelu"):
        facts |= {"bound": max(a.bound * b.bound, a.bound * (op == "PRelu")), "unit": a.unit * b.unit}
    elif op in ("Div", "Pow", "Mean"):
        facts |= {"bound": 2 * a.bound, "unit": 0}
    elif op in COMPARISONS:
        facts["dtype"] = BOOL
    return g.op(op, a, b, **facts | options)


def narrower(g, shape):
    """A shape that broadcasts to this one, or now and then widens it."""
    kept = shape[g.among(range(len(shape) + 1)) :] if g.chance(50) else shape
    kept = [dim if g.chance(65) else 1 for dim in kept]
    return g.near(kept, [1, *shape], [g.dim() if dim == 1 else dim for dim in shape], [2, *shape])


def static(shape):
    return [dim if is_static(dim) else 1 for dim in shape]


def operand(g, shape, dtype):
    """An earlier value, a constant or a new input of just this shape."""
    alike = [x for x in g.values if x.shape == tuple(shape) and x.dtype == dtype]
    if alike and g.chance(65):
        return g.among(alike)
    return g.weight(shape, dtype) if is_static(*shape) and g.chance(60) else g.input(shape, dtype)


def data(g, shape):
    """Floats that are no constant, which would be folded."""
    alike = [x for x in g.values if x.shape == tuple(shape) and x.dtype == F32]
    return g.among(alike) if alike and g.chance(65) else g.input(shape)


def partner(g, x, dtype=None):
    dtype = x.dtype if dtype is None else dtype
    if g.chance(25):
        return g.constant(np.full(static(narrower(g, x.shape)), g.pick(0, 1)), dtype)
    if g.chance(5):  # It broadcasts at some sizes only.
        return g.input([each(lambda size: 1 if size % 2 else size, dim) for dim in x.shape], dtype)
    return operand(g, x.shape if g.chance(50) else narrower(g, x.shape), dtype)


def binary(g, x):
    ops = ("And", "Or", "Xor") if x.dtype == BOOL else ("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "Sum", "Mean")
    other = partner(g, x)
    if x.dtype.kind in "fi" and g.chance(10):
        other = g.op("Neg", other)
    return combine(g, g.among(ops), *g.pick((x, other), (other, x)))


def divide(g, x):
    need(x.dtype.kind in "fi")
    divisor = g.weight(static(narrower(g, x.shape)), x.dtype, g.pick(1, -1), positive=True)
    if x.is_float or g.chance(50):
        return combine(g, "Div", x, g.pick(divisor, divisor, 1, 2))
    return combine(g, "Mod", x, divisor, fmod=g.pick(0, 1))


def power(g, x):
    need(x.is_float)
    exponent = g.pick(1, 2, 3)
    return combine(g, "Pow", x, exponent, bound=x.bound**exponent)


def variadic(g, x):
    need(g.opset > 7)
    operands = [x, *(partner(g, x) for _ in range(g.pick(0, 2)))]
    shape, bound = broadcast(*(y.shape for y in operands)), sum(y.bound for y in operands)
    return g.op(g.pick("Sum", "Max", "Min", "Mean"), *operands, shape=shape, bound=bound, unit=0)


def unary(g, x):
    if x.dtype == BOOL:
        return g.op("Not", x)
    op = g.pick("Relu", "Neg", "Abs", "Identity", "Dropout", "Floor", "Ceil", "Round", "Sign")
    for _ in range(g.pick(1, 1, 2)):
        x = g.op(op, x, bound=math.ceil(x.bound), unit=1 if op in ("Floor", "Ceil", "Round", "Sign") else x.unit)
    return x


def activation(g, x):
    need(x.dtype == F32)
    if g.chance(40):
        return g.op(
            g.pick("Tanh", "Sigmoid", "Erf", "Sin", "Cos", "Softsign", "HardSigmoid", "Atan"), x, bound=1, unit=0
        )
    if g.chance(15):
        return combine(g, "PRelu", x, g.weight(static(x.shape[g.axis(x.rank + 1) :])))
    if g.chance(25):
        positive = combine(g, "Add", g.op("Abs", x), 1)
        return g.op(g.pick("Sqrt", "Log", "Reciprocal"), positive, unit=0)
    if g.chance(15):
        need(x.bound <= 4)
        return g.op(g.pick("Exp", "Sinh", "Cosh", "Asinh", "ThresholdedRelu", "Shrink"), x, bound=3**x.bound, unit=0)
    op = g.pick("LeakyRelu", "Elu", "Selu", "Celu", "Softplus", "Gelu", "HardSwish", "Mish")
    return g.op(op, x, unit=0, alpha=g.pick(None, 0.5) if op.endswith("elu") or op == "Elu" else None)


def clip(g, x):
    need(x.dtype.kind in "fi")
    for _ in range(g.pick(1, 2)):
        low, high = g.pick(None, -1.0, 0.0, 1.0), g.pick(None, -1.0, 1.0, 6.0)
        if x.dtype == F32 and g.chance(20):
            low, high, x = -0.33, 0.72, x._replace(unit=0)
        if x.is_float and g.chance(10):
            low, high = -math.inf, math.inf
        need(g.opset > 10 or None in (low, high) or low <= high)
        x = g.op("Relu", x) if g.chance(25) else g.op("Clip", x, min=low, max=high, bound=max(x.bound, 1))
    return x


def cast_to(g, x, dtype):
    need(dtype != U8 or not x.is_float)
    facts = {"dtype": dtype, "bound": 255 if dtype == U8 and x.dtype.kind == "i" else x.bound}
    if g.opset >= 15 and g.chance(10):
        return g.op("CastLike", x, operand(g, (), dtype), **facts)
    return g.op("Cast", x, to=element_type(dtype), **facts)


def cast(g, x):
    y = cast_to(g, x, g.pick(F32, F32, F16, F64, I32, I64, I8, U8, BOOL))
    return cast_to(g, y, g.pick(x.dtype, x.dtype, F32, I32)) if g.chance(60) else y


def compare(g, x):
    if x.dtype == BOOL:
        return combine(g, "Equal", cast_to(g, x, g.pick(I64, I32, F32)), g.near(1, 0, 2))
    return combine(g, g.among(COMPARISONS), x, partner(g, x))


def select(g, condition, a, b):
    shape = broadcast(condition.shape, a.shape, b.shape)
    return g.op("Where", condition, a, b, like=a, shape=shape, bound=max(a.bound, b.bound), unit=min(a.unit, b.unit))


def where(g, x):
    condition = compare(g, x) if g.chance(40) else partner(g, x, BOOL)
    condition, other = g.op("Not", condition) if g.chance(30) else condition, partner(g, x)
    return select(g, condition, *g.pick((x, other), (other, x)))


def reduced(g, op, x, axes, keep=1, **options):
    count = math.prod(x.shape[axis] for axis in axes)
    need(op in ("ReduceSum", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceProd") or least(count))
    shape = [1 if axis in axes else dim for axis, dim in enumerate(x.shape) if keep or axis not in axes]
    if op in ("ReduceSum", "ReduceL1", "ReduceL2"):
        options.setdefault("bound", x.bound * most(count))
    if op in ("ReduceSumSquare", "ReduceProd"):
        power = 2 if op == "ReduceSumSquare" else most(count)
        need(power <= 8)
        options |= {"bound": max(x.bound, 1) ** power * (most(count) if power == 2 else 1), "unit": x.unit**power}
    if op in ("ReduceMean", "ReduceL2", "ReduceLogSumExp"):
        need(x.is_float)
        options["unit"] = 0
    # ONNX Runtime ignores a negative axis of an empty tensor.
    listed = [g.spelled(axis, x.rank) if x.is_filled else axis for axis in axes]
    listed = None if len(axes) == x.rank and g.chance(50) else listed
    return g.op(op, x, axes=listed, keepdims=keep, shape=shape, **options)


def reduce(g, x):
    op = g.pick("ReduceSum", "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceL2")
    op = g.near(op, "ReduceProd", "ReduceSumSquare", "ReduceLogSumExp")
    if g.chance(5):
        need(op in ("ReduceSum", "ReduceMax"))
        return g.op(op, x, noop_with_empty_axes=1)
    return reduced(g, op, x, list({g.axis(x.rank): 0 for _ in range(g.pick(1, 1, 2))}), g.pick(1, 0))


def softmax(g, x):
    need(x.dtype == F32)
    op = g.pick("Softmax", "Softmax", "LogSoftmax", "Hardmax")
    bound = 2 * x.bound + 2 if op == "LogSoftmax" else 1
    return g.op(op, x, axis=g.spelled(g.axis(x.rank), x.rank), bound=bound, unit=0)


def order_statistic(g, x):
    axis, keep = g.axis(x.rank), g.pick(0, 1)
    need(least(x.shape[axis]))
    if g.chance(30):
        k = g.pick(1, least(x.shape[axis]))
        values, places = g.op("TopK", x, k=k, axis=g.spelled(axis, x.rank), shapes=[replaced(x.shape, axis, k)] * 2)
        g.retyped(places, dtype=I64, bound=most(x.shape[axis]), unit=1)
        return values
    options = {
        "axis": g.spelled(axis, x.rank) if x.is_filled else axis,
        "keepdims": keep,
        "select_last_index": g.pick(None, None, 1),
    }
    shape = replaced(x.shape, axis, *[1] * keep)
    return g.op(g.pick("ArgMax", "ArgMin"), x, shape=shape, dtype=I64, bound=most(x.shape[axis]), **options)


def cumulative_sum(g, x):
    axis = g.axis(x.rank)
    options = {"exclusive": g.pick(0, 1), "reverse": g.pick(0, 1), "bound": x.bound * most(x.shape[axis])}
    return g.op("CumSum", x, g.constant(g.spelled(axis, x.rank)), **options)


ELEMENTWISE = [binary, binary, binary, unary, unary, activation, clip, where, divide, power, variadic, cast, compare]
STEPS = [*ELEMENTWISE, reduce, reduce, softmax, order_statistic, cumulative_sum]
