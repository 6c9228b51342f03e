"""How large the producers of a float tensor let its elements be, and of which sign. NaN counts as no size."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from extensions.common.flow import moved_inputs, moved_ports
from extensions.common.ranges import magnitude, value_range
from extensions.ops import activations, normalization, pooling
from extensions.ops import elementwise as ops
from extensions.ops import quantization as codes
from extensions.ops.cast import Cast, holds_exactly
from extensions.ops.convolution import Conv
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.reduce import ReduceMean, ReduceSum, ReduceSumSquare
from mo.graph import arrays
from mo.graph.dtypes import is_float
from mo.graph.facts import Unknown
from mo.graph.port import Tensor

# A larger shift takes digits from what it is added to, so moving it would change the result.
MAX_MOVED_SHIFT = 256
EPSILON_RATIO = 2.0**-8  # A shift that is this much smaller than an earlier one would lose its digits to it.
_REACH = 32  # How many producers in a row are looked at.
_LARGEST_STANDARD_SCORE = 2.0**24  # The root of more elements than a memory holds.
_SATURATING = activations.Sigmoid, activations.HardSigmoid, ops.Tanh, ops.Erf
_NOT_GROWING = (
    *(activations.ReLU, activations.Gelu, activations.Swish, activations.HardSwish, ops.Abs, ops.Neg),
    *(pooling.AveragePool, pooling.GlobalAveragePool, ReduceMean, codes.CastCodes),
)
_NOT_NEGATIVE = activations.ReLU, activations.Sigmoid, ops.Abs, ops.Exp, ReduceSumSquare
_KEEP_SIGN = ReduceMean, ReduceSum, pooling.AveragePool, pooling.GlobalAveragePool, Cast
_NORMALIZING = (
    *(normalization.LayerNormalization, normalization.RMSNormalization),
    *(normalization.InstanceNormalization, normalization.GroupNormalization),
)


def largest_magnitude(constant: Tensor) -> float:
    assert constant.facts.value is not None
    blocks = (block for block in arrays.blocks(constant.facts.value) if block.size)
    return max((float(np.fmax.reduce(abs(block), initial=0)) for block in blocks), default=0)


def is_not_negative(tensor: Tensor) -> bool:
    @cache
    def holds(x: Tensor, reach: int) -> bool:
        if x.is_constant:
            return not any((block < 0).any() for block in arrays.blocks(x.value))
        if not is_float(x.dtype):
            return False
        node, op, given = x.node, x.node.definition, list(filter(None, x.node.inputs))
        if op in _NOT_NEGATIVE or (op is ops.Mul and given[0] is given[1]):
            return True
        if op is ops.Pow and given[1].is_constant and not (given[1].value % 2).any():
            return True
        sources = given if op in (ops.Add, ops.Mul) else given[:1] if op in _KEEP_SIGN else moved_inputs(node)
        return bool(reach and sources) and all(holds(source, reach - 1) for source in sources)

    return holds(tensor, _REACH)


def stays_below(tensor: Tensor, limit: float) -> bool:
    @cache
    def bound(x: Tensor, reach: int) -> float:
        if not is_float(x.dtype):
            return magnitude(value_range(x))
        if x.is_constant:
            return largest_magnitude(x)
        if not reach:
            raise Unknown
        return _computed(x, lambda source: bound(source, reach - 1))

    try:
        return bound(tensor, _REACH) < limit
    except Unknown:
        return False


def _computed(tensor: Tensor, of: Callable[[Tensor], float]) -> float:
    node, given = tensor.node, [source for source in tensor.node.inputs if source]
    op = node.definition
    if moved_ports(node) is not None:
        return max(map(of, moved_inputs(node)), default=0)
    if op in _SATURATING:
        return 1
    if op in _NOT_GROWING or (
        op is Cast and (not is_float(given[0].dtype) or holds_exactly(tensor.dtype, given[0].dtype))
    ):
        return of(given[0])
    if op in _NORMALIZING and not tensor.idx and node.attributes["epsilon"] > 0:
        return _LARGEST_STANDARD_SCORE * of(given[1]) + sum(map(of, given[2:]))
    if op in (ops.Add, ops.Sub, ops.Sum):
        return sum(map(of, given))
    if op is ops.Mul:
        return math.prod(map(of, given))
    if op is codes.DequantizeLinear:
        return (of(given[0]) + sum(map(of, given[2:]))) * of(given[1])
    if op is codes.DynamicQuantizeLinear:
        return of(given[0]) + 1
    if op in (MatMul, Gemm, Conv):
        terms = math.prod(map(int, given[1].shape[1:])) if op is Conv else max(map(int, given[1].shape[-2:]))
        alpha, beta = (abs(float(node.attributes.get(name, 1))) for name in ("alpha", "beta"))
        return alpha * of(given[0]) * terms * of(given[1]) + beta * sum(map(of, given[2:]))
    raise Unknown
