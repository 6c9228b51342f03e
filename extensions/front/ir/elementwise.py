"""Arithmetic, conversions and activations."""

from __future__ import annotations

from typing import Literal

import numpy as np

from extensions.common.casts import cast
from extensions.common.ranges import value_range
from extensions.common.sizes import as_scalar
from extensions.ops import activations
from extensions.ops import elementwise as ops
from extensions.ops.cast import Cast, saturates, type_range
from extensions.ops.quantization import CastCodes
from extensions.ops.shapes import Identity, Reshape
from extensions.ops.softmax import Softmax
from mo.front.ir.rows import reads, renames
from mo.graph import dims
from mo.graph.arrays import CastArray
from mo.graph.dtypes import BOOL, FLOAT16, FLOAT32, DType, is_float, is_integer
from mo.graph.port import Tensor
from mo.middle.build import Build

renames(Identity, "Identity", 16)
renames(Softmax, "Softmax", 1, axis="axis")
renames(activations.Gelu, "Gelu", 2)
renames(ops.Xor, "Xor", 1)
renames(ops.Xor, "LogicalXor", 2)
renames(ops.IsInf, "IsInf", 10, defaults=True, detect_negative="detect_negative", detect_positive="detect_positive")
renames(ops.IsNaN, "IsNaN", 10)


@reads("Convert", 1)
def convert(build: Build, x: Tensor, *, destination_type: DType) -> Tensor:
    if x.node.op == "Const" and (value := x.facts.value) is not None:
        if (x.dtype, destination_type) == (FLOAT16, FLOAT32):
            # Rules see plain weights, and those that they leave as they are become float16 again at the end.
            build.graph.notes.half_weights = True
            wide = value.astype(FLOAT32) if isinstance(value, np.ndarray) else CastArray(FLOAT32, value)
            return build.constant(wide)
        if x.dtype.itemsize == 1 and x.dtype != BOOL and x.rank > 1 and destination_type in (FLOAT16, FLOAT32):
            return build(CastCodes, x, dst_type=destination_type)
    return build(Cast, x, dst_type=destination_type, saturate=not saturates(destination_type))


@reads("ConvertLike", 1)
def convert_like(build: Build, x: Tensor, like: Tensor) -> Tensor:
    return convert(build, x, destination_type=like.dtype)


@reads("Divide", 1)
def divide(build: Build, a: Tensor, b: Tensor, *, m_pythondiv: bool = True) -> Tensor:
    """With `m_pythondiv` a quotient of integers is rounded down, and otherwise towards zero."""
    if not m_pythondiv or not is_integer(a.dtype) or min(value_range(a)[0], value_range(b)[0]) >= 0:
        return a / b
    return (a - build(ops.Mod, a, b)) / b


@reads("Mod", 1)
def remainder(build: Build, a: Tensor, b: Tensor) -> Tensor:
    return build(ops.Mod, a, b, fmod=True)


@reads("SquaredDifference", 1)
def squared_difference(build: Build, a: Tensor, b: Tensor) -> Tensor:
    difference = a - b
    return difference * difference


@reads("NotEqual", 1)
def not_equal(build: Build, a: Tensor, b: Tensor) -> Tensor:
    if b.facts.shape == () and b.is_constant and b.item() == 0:
        return cast(build, a, BOOL)
    return build(ops.Not, build(ops.Equal, a, b))


@reads("IsFinite", 10)
def is_finite(build: Build, x: Tensor) -> Tensor:
    return build(ops.Less, build(ops.Abs, x), np.inf)


@reads("BitwiseLeftShift", 15)
def shift_left(build: Build, a: Tensor, b: Tensor) -> Tensor:
    return build(ops.BitShift, a, b, direction="LEFT")


@reads("BitwiseRightShift", 15)
def shift_right(build: Build, a: Tensor, b: Tensor) -> Tensor:
    return build(ops.BitShift, a, b, direction="RIGHT")


@reads("Round", 5)
def round_(build: Build, x: Tensor, *, mode: Literal["half_to_even", "half_away_from_zero"]) -> Tensor:
    if not is_float(x.dtype):
        return x
    nearest = build(ops.Round, x)
    if mode == "half_to_even":
        return nearest
    is_tie = build(ops.Equal, build(ops.Abs, x - nearest), 0.5)
    return build(ops.Select, is_tie, x + build(ops.Sign, x) * 0.5, nearest)


@reads("Clamp", 1)
def clamp(build: Build, x: Tensor, *, min: float, max: float) -> Tensor:
    """The bounds are doubles, and may lie outside the type. For integers they are rounded inwards."""
    if is_integer(x.dtype):
        least, most = type_range(x.dtype)
        bounds = (float(np.ceil(min)), float(np.floor(max)))
        return build(ops.Clip, x, *(least if at <= least else most if at >= most else int(at) for at in bounds))
    with np.errstate(over="ignore"):
        return build(ops.Clip, x, np.array(min).astype(x.dtype), np.array(max).astype(x.dtype))


@reads("PReLU", 1)
def prelu(build: Build, x: Tensor, slope: Tensor) -> Tensor:
    """A slope of rank 1 lies along the channels, if it has their length."""
    if slope.is_constant and slope.size == 1 and slope.rank <= 1 and x.dtype in (FLOAT16, FLOAT32):
        return build(activations.LeakyReLU, x, alpha=float(slope.item()))
    if slope.rank == 1 and slope.size != 1 and x.rank > 2 and not dims.differ(x.shape[1], slope.size):
        if x.shape[1] == slope.size or x.shape[-1] != slope.size:
            slope = build(Reshape, slope, [-1, *[1] * (x.rank - 2)])
    return build(activations.PRelu, x, slope)


@reads("Gelu", 7)
def gelu(build: Build, x: Tensor, *, approximation_mode: Literal["erf", "tanh"] = "erf") -> Tensor:
    return build(activations.Gelu, x, approximate="tanh" if approximation_mode == "tanh" else "none")


@reads("Swish", 4)
def swish(build: Build, x: Tensor, beta: Tensor | None = None) -> Tensor:
    if beta is None or beta.is_constant:
        return build(activations.Swish, x, alpha=float(beta.item()) if beta else 1.0)
    return x * build(activations.Sigmoid, x * as_scalar(build, beta))


@reads("HardSigmoid", 1)
def hard_sigmoid(build: Build, x: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
    return build(activations.HardSigmoid, x, alpha=float(alpha.item()), beta=float(beta.item()))


@reads("HSigmoid", 5)
def h_sigmoid(build: Build, x: Tensor) -> Tensor:
    return build(activations.HardSigmoid, x, alpha=1 / 6, beta=0.5)


@reads("Selu", 1)
def selu(build: Build, x: Tensor, alpha: Tensor, gamma: Tensor) -> Tensor:
    return build(activations.Selu, x, alpha=float(alpha.item()), gamma=float(gamma.item()))
