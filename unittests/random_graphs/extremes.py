"""Steps in which a last bit, a NaN, an infinity or an empty sum decides the result."""

import math

import numpy as np

from unittests.random_graphs.arithmetic import COMPARISONS, cast_to, combine, operand, select
from unittests.random_graphs.draft import BOOL, F16, F32, I32, I64, U8
from unittests.random_graphs.sizes import need, replaced

_NUMBERS = 0.1, 0.3, 0.5, 3, 7, 10, 41, 255


def _rescaled(g, x):
    """Scales and shifts, and often the way back, which lands on or beside where it started."""
    steps = [(g.pick("Add", "Sub", "Mul", "Div"), g.among(_NUMBERS)) for _ in range(g.pick(1, 2))]
    if g.chance(50):
        undoing = {"Add": "Sub", "Sub": "Add", "Mul": "Div", "Div": "Mul"}
        steps += [(undoing[op], number) for op, number in reversed(steps)]
    with g.hidden():
        for op, number in steps:
            x = combine(g, op, x, number, bound=4, unit=0)
    return x


def stepped(g, x):
    need(x.dtype == F32)
    y, way = _rescaled(g, x), g.axis(4)
    if way == 0:
        y = g.op(g.pick("Floor", "Ceil", "Round"), y)
    elif way == 1:
        return combine(g, g.among(COMPARISONS), y, g.pick(x, x, 0.5, 1))
    elif way == 2:
        with g.hidden():
            y = g.op("Clip", y, min=0.0, max=255.0)
        return g.op("Cast", y, to=2, dtype=U8, bound=255) if g.chance(50) else cast_to(g, y._replace(bound=255), I32)
    else:
        with g.hidden():
            y = cast_to(g, cast_to(g, x, F16), F32)
        return combine(g, "Sub", x, y)
    return g.final(y, x)


def guarded_logarithm(g, x):
    """The epsilon is all that is left where the rest cancels."""
    need(x.dtype == F32)
    with g.hidden():
        y = g.op("Clip", x, min=-1.0, max=1.0) if g.chance(70) else g.op("Sign", x)
        y = combine(g, "Add", y, 1) if g.chance(50) else combine(g, "Sub", 1, y)
        y = combine(g, *g.pick(("Mul", y, 0.5), ("Div", y, 2), ("Mul", y, 0.3))) if g.chance(70) else y
        y = combine(g, "Add", y, g.pick(1e-8, 1e-12, 1e-5))
    return g.op("Log", y, bound=28, unit=0)


def _not_finite(g, x, nan):
    """Some of its elements are infinite, or NaN if that is asked for."""
    way = g.axis(3)
    if way == 0:
        y = g.input(x.shape, specials=(math.inf, -math.inf, *[math.nan] * 2 * nan))
        g.values.pop()
        return y
    if way == 1:
        flags = operand(g, x.shape, BOOL)
        return select(g, flags, g.constant(math.nan if nan else g.pick(math.inf, -math.inf), F32)._replace(bound=1), x)
    whole = g.op("Floor", x)
    if nan:
        return g.pick(
            lambda: combine(g, "Div", whole, whole),
            lambda: g.op("Sqrt", whole, unit=0),
            lambda: g.op("Log", whole, unit=0),
        )()
    return combine(g, "Div", 1, g.op("Abs", whole)) if g.chance(50) else g.op("Log", g.op("Abs", whole), unit=0)


def _carried(g, x):
    """Through an op whose result for NaN and infinities ONNX defines."""
    way = g.axis(4)
    if way == 0:
        return combine(g, g.pick("Add", "Sub", "Mul"), x, g.pick(0.5, 2, -1), bound=x.bound)
    if way == 1:
        return g.op("Clip", x, min=-1.0, max=1.5)
    return g.op(g.pick("Abs", "Neg", "Relu", "Tanh", "Exp", "Identity"), x, unit=0) if way == 2 else x


def guarded(g, x):
    need(x.dtype == F32)
    nan, way = g.chance(60), g.axis(4)
    with g.hidden():
        y = _carried(g, _not_finite(g, x, nan))
        if way == 0 and not nan:
            return g.offered(g.op("Clip", y, min=-3.0, max=3.0, bound=3))
        if way == 1:
            return g.offered(g.op("IsNaN" if nan else "IsInf", y, dtype=BOOL))
        if way == 2:
            return g.offered(select(g, combine(g, "Less", g.op("Abs", y), 4), y, g.constant(0, F32)))
        if nan:
            y = select(g, g.pick(_is_nan, _differs_from_itself)(g, y), g.constant(g.pick(0, 1), F32), y)
        return g.offered(select(g, g.op("IsInf", y, dtype=BOOL), g.constant(g.pick(0, 2), F32), y))


def _is_nan(g, x):
    return g.op("IsNaN", x, dtype=BOOL)


def _differs_from_itself(g, x):
    return g.op("Not", combine(g, "Equal", x, x))


def masked_extreme(g, x):
    """Infinities stand for what is masked out, and a whole row may be."""
    need(x.dtype == F32)
    axis, op = g.axis(x.rank), g.pick("ReduceMax", "ReduceMin")
    with g.hidden():
        fill = g.constant(-math.inf if op == "ReduceMax" else math.inf, F32)._replace(bound=1)
        y = select(g, operand(g, x.shape, BOOL), x, fill)
    return g.final(g.op(op, y, axes=[axis], shape=replaced(x.shape, axis, 1)), x)


def signed_zero(g, x):
    """Adding 0 is all that turns -0 into 0."""
    need(x.dtype == F32)
    with g.hidden():
        y = g.op("Neg", g.op("Floor", g.op("Abs", x)))
        y = combine(g, *g.pick(("Add", y, 0), ("Sub", y, 0), ("Mul", y, 1), ("Sub", 0, y)))
    return g.final(combine(g, "Div", 1, y), x)


def quotient_of_sizes(g, x):
    """As exporters spell `ceil(n / k)`."""
    with g.hidden():
        dims = g.op("Shape", x, dtype=I64, shape=[x.rank], bound=1)
        count = cast_to(g, combine(g, "Mul", dims, divisor := g.pick(3, 7, 41)), F32)
        y = g.op(g.pick("Ceil", "Floor"), combine(g, "Div", count, np.float32(divisor).item(), bound=1))
    return cast_to(g, y._replace(bound=4000, unit=1), I64)


STEPS = [stepped, stepped, guarded_logarithm, guarded, guarded, masked_extreme, signed_zero, quotient_of_sizes]
