"""Exact forms of the float ops that the plugin computes too roughly, or wrongly at their extremes."""

from __future__ import annotations

import math
from collections.abc import Callable

from extensions.back.ir.fences import Fence, Wall
from extensions.common.casts import cast
from extensions.common.exact_floats import exact_quotient, is_power_of_two, less_product, rounded_to_half
from extensions.common.flow import readers_past_moves
from extensions.common.magnitudes import is_not_negative, stays_below
from extensions.common.sensitivity import is_delicate, reaches_step
from extensions.ops import activations
from extensions.ops import elementwise as ops
from extensions.ops.cast import Cast, holds_exactly
from extensions.ops.creation import Range
from extensions.ops.elementwise import Abs, Less, Select
from extensions.ops.microsoft.composite import Composite
from extensions.ops.pooling import LRN
from extensions.ops.quantization import DequantizeLinear
from extensions.ops.reduce import ReduceMax, ReduceMin
from extensions.ops.shapes import Squeeze, Unsqueeze
from extensions.ops.softmax import Softmax
from mo.graph import dims
from mo.graph.dtypes import FLOAT32, INT64, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op

_FINITE = activations.Sigmoid, activations.HardSigmoid, ops.Tanh, DequantizeLinear
_RANK_WITHOUT_KERNELS = 13  # From here on the plugin computes elementwise layers in plain code.


def _singles(build: Build, node: Node) -> list[Tensor]:
    """The plugin computes every float type as float32 anyway."""
    return [cast(build, x, FLOAT32) for x in node.inputs if x]


def _may_join_kernel(x: Tensor) -> bool:
    return bool(x.rank and x.node.inputs) and not x.is_constant


def _divide(build: Build, node: Node) -> Tensor | None:
    """It multiplies by the reciprocal, so that Floor(41 / 41) is 0."""
    (result,), (_, divisor) = node.outputs, filter(None, node.inputs)
    if not is_float(result.dtype) or is_power_of_two(divisor) or not reaches_step(result):
        return None
    a, b = _singles(build, node)
    shape = result.facts.shape
    if shape is None or len(shape) < 2 or not dims.is_static(shape) or (b.is_constant and b.size == 1):
        return cast(build, exact_quotient(build, a, b), result.dtype)
    # A kernel for fixed shapes holds each broadcast operand in a register, and the quotient leaves it too few.
    a, b = (build(Wall, x) if x.size == result.size and _may_join_kernel(x) else x for x in (a, b))
    return cast(build, build(Wall, exact_quotient(build, a, b)), result.dtype)


def _count_steps(build: Build, node: Node) -> Tensor | None:
    """It counts in float32, which adds or drops an element where the limit is all but a multiple of the step."""
    start, limit, delta = filter(None, node.inputs)
    if any(x.dtype != FLOAT32 for x in (start, limit, delta, *node.outputs)):
        return None
    if is_power_of_two(delta) and start.is_constant and start.item() == 0:
        return None
    distance = limit - start
    taken = limit - distance
    rounded_off = (limit - (distance + taken)) + (taken - start)
    nearest = build(ops.Round, distance / delta)
    goes_on = build(Less, 0, (less_product(distance, nearest, delta) + rounded_off) / delta)
    count = cast(build, nearest, INT64) + cast(build, goes_on, INT64)
    return cast(build, build(Range, 0, count, 1), FLOAT32) * delta + start


def _is_widened_again(tensor: Tensor) -> bool:
    return any(reader.definition is Cast for reader in readers_past_moves(tensor))


def _round_to_half(build: Build, node: Node) -> Tensor | None:
    """It keeps 16-bit floats in 32 bits, so a Convert to them does not round."""
    (x,), (result,) = filter(None, node.inputs), node.outputs
    if not is_float(result.dtype) or result.dtype.itemsize != 2 or holds_exactly(result.dtype, x.dtype):
        return None
    # Where an op only returns to the model's type, it is like any other that the plugin leaves unrounded.
    is_asked_for = not issubclass(node.origin_or_self.definition or Op, Composite)
    if x.is_constant or not ((is_asked_for and _is_widened_again(result)) or is_delicate(result)):
        return None
    fenced = build(Fence, cast(build, x, FLOAT32))  # It would merge a scale before into the steps that round.
    return cast(build, rounded_to_half(build, fenced, result.dtype), result.dtype)


def _exp_by_squaring(build: Build, node: Node) -> Tensor:
    """Its Exp overflows from 88.4 on, and is 0 below -87.3."""
    root = build(ops.Exp, _singles(build, node)[0] * 0.5)
    return cast(build, root * root, node.outputs[0].dtype)


def _softplus(build: Build, x: Tensor) -> Tensor:
    return build(Select, build(Less, x, 0), 0, x) + build(ops.Log1p, build(ops.Min, 1, build(ops.Exp, -build(Abs, x))))


def _spell_out_softplus(build: Build, node: Node) -> Tensor:
    """Its SoftPlus is off by 2e-6, and so may be negative. The Min keeps it from fusing one again."""
    return cast(build, _softplus(build, *_singles(build, node)), node.outputs[0].dtype)


def _spell_out_mish(build: Build, node: Node) -> Tensor | None:
    """Its Mish is 0 from -17 down."""
    if not is_delicate(node.outputs[0]):
        return None
    (x,) = _singles(build, node)
    return cast(build, x * build(ops.Tanh, _softplus(build, x)), node.outputs[0].dtype)


def _bypass_gelu(build: Build, node: Node) -> Tensor | None:
    """With AVX-512 its Gelu overflows in the upper half of float32's range, and is NaN for infinity."""
    (x,) = filter(None, node.inputs)
    if node.attributes["approximate"] == "tanh" or stays_below(x, 1e38):
        return None
    if x.facts.shape is not None and all(reader.definition is Softmax for reader in node.consumers()):
        # Users' rows for IR count on reading these two ops back with no other. The new axes cancel then.
        axes = list(range(max(_RANK_WITHOUT_KERNELS - x.rank, 1)))
        return build(Squeeze, build.like(node, build(Fence, build(Unsqueeze, x, axes)))[0], axes)
    return build(Select, build(Less, 16, x), x, build.like(node, x)[0])


def _normalize_twice(build: Build, node: Node) -> Tensor | None:
    """For the power 0.75 its LRN goes through the power 1.5, and is 0 where that overflows.

    There the bias is negligible, so a smaller copy of the input gives the answer, but for a known factor.
    """
    (x,), alpha = filter(None, node.inputs), abs(node.attributes["alpha"])
    if node.attributes["beta"] != 0.75 or not alpha or not build.target.supports(node):
        return None
    if stays_below(x, 1e12 / math.sqrt(alpha)):
        return None
    single = cast(build, x, FLOAT32)
    plain, rescaled = build.like(node, single)[0], build.like(node, single * 2.0**-24)[0] * 2.0**-12
    return cast(build, build(Select, build(ops.Equal, plain, 0), rescaled, plain), x.dtype)


def _erf_by_series(build: Build, node: Node) -> Tensor | None:
    """Its Erf is off by 1e-7 also where it is smaller than that."""
    if not is_float(node.outputs[0].dtype) or not is_delicate(node.outputs[0]):
        return None
    (x,) = _singles(build, node)
    square = x * x
    series = x * (2 / math.sqrt(math.pi)) * (1 + square * (-1 / 3 + square * (1 / 10 - square * (1 / 42))))
    return cast(build, build(Select, build(Less, square, 1 / 16), series, build(ops.Erf, x)), node.outputs[0].dtype)


def _root_of_infinity(build: Build, node: Node) -> Tensor | None:
    """It takes a square root for the power 0.5, which is NaN for -inf, and keeps the sign of -0."""
    x, exponent = filter(None, node.inputs)
    if not is_float(x.dtype) or exponent.size != 1 or abs(exponent.item()) != 0.5 or is_not_negative(x):
        return None
    return build.like(node, build(Select, build(ops.Equal, x, x + x), build(Abs, x), x), exponent)[0]


def _reduce_halves(build: Build, node: Node) -> Tensor | None:
    """Its extremes start from the largest finite number. Only that start overflows when it is doubled."""
    data, *axes = node.inputs
    assert data is not None
    source = data.node.definition
    if not is_float(data.dtype) or source in _FINITE or data.size == 0:
        return None
    if node.definition is ReduceMax and is_not_negative(data):
        return None
    return cast(build, build.like(node, cast(build, data, FLOAT32) * 0.5, *axes)[0] * 2, data.dtype)


MENDS: dict[type[Op], Callable[[Build, Node], Tensor | None]] = {
    ops.Div: _divide,
    Range: _count_steps,
    Cast: _round_to_half,
    ops.Exp: _exp_by_squaring,
    activations.Softplus: _spell_out_softplus,
    activations.Mish: _spell_out_mish,
    activations.Gelu: _bypass_gelu,
    LRN: _normalize_twice,
    ops.Erf: _erf_by_series,
    ops.Pow: _root_of_infinity,
    ReduceMax: _reduce_halves,
    ReduceMin: _reduce_halves,
}
