"""Float constants that OpenVINO would merge, invert or narrow into a number that their type does not hold."""

from __future__ import annotations

import numpy as np

from extensions.back.ir.fences import Fence, behind_fence, is_affine, is_from_constants, lets_elementwise_pass, upstream
from extensions.back.ir.last_digits import is_exact_so_far
from extensions.common.casts import cast
from extensions.common.magnitudes import EPSILON_RATIO, MAX_MOVED_SHIFT, largest_magnitude
from extensions.ops.cast import Cast
from extensions.ops.convolution import Conv, ConvTranspose
from extensions.ops.elementwise import Add, Div, Mul, Sub
from extensions.ops.linear import MatMul
from mo.graph.dtypes import FLOAT32, FLOAT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule, weights

_WEIGHTED = MatMul, Conv, ConvTranspose


def _leaves_type(node: Node) -> bool:
    """Whether the constants of the node and of the scales and shifts before it overflow or fade when merged."""
    limits = np.finfo(node.outputs[0].dtype)
    least, most, shift = 1.0, 1.0, 0.0
    for y in upstream(node.outputs[0], lambda step: step is node or is_affine(step)):
        if not is_affine(step := y.node) and step.definition not in _WEIGHTED:
            continue
        for operand in (x for x in step.inputs[:2] if x and x.is_constant and x.size):
            low = high = largest_magnitude(operand)
            if step.definition in (Add, Sub):
                shift += most * high
                continue
            if step.definition not in _WEIGHTED:
                low = float(abs(operand.value).min(initial=high, where=operand.value != 0))
            if high and step.definition is Div:
                low, high = 1 / high, 1 / low
            least, most = least * low, most * high
        if step is not node and (max(most, shift) > float(limits.max) or 0 < least < float(limits.tiny)):
            return True
    return False


@rule(Mul.of("x", weights("scale")), Div.of("x", weights("scale")), group="tune")
def fence_factor_from_overflow(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """It merges a scale into the scales, shifts and weights before it."""
    if x.dtype.kind != "f" or not (is_affine(x.node) or x.node.definition in _WEIGHTED):
        return None
    return behind_fence(build, node, x) if _leaves_type(node) else None


@rule(Conv.of("x", weights("w")), ConvTranspose.of("x", weights("w")), group="tune")
def fence_factor_from_weights(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """It merges a scale into the filters behind it, though not into a matrix."""
    return behind_fence(build, node, x) if x.dtype.kind == "f" and is_affine(x.node) and _leaves_type(node) else None


def _earlier_shift(x: Tensor) -> float:
    """How large the shifts before it are, once the scales behind them have been applied."""
    scale, shift = 1.0, 0.0
    for step in (y.node for y in upstream(x, lambda node: is_affine(node) or lets_elementwise_pass(node))):
        for operand in (y for y in step.inputs if is_affine(step) and y and y.is_constant and y.size):
            if step.definition in (Add, Sub):
                shift += scale * largest_magnitude(operand)
            elif step.definition is Mul:
                scale *= largest_magnitude(operand)
            else:
                scale /= float(abs(operand.value).min()) or 1
    return shift


@rule(Add, Sub, Mul, Div, group="tune")
def fence_large_shift(build: Build, node: Node, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """It moves a shift behind a scale and adds it to the next, so that `(1 - mask) * -1e9 + bias` loses the bias."""
    x, operand = (b, a) if is_from_constants(a) else (a, b)
    if x.dtype.kind != "f" or not is_affine(node):
        return None
    if not (shift := _earlier_shift(x)) or not is_exact_so_far(x, is_affine):
        return None
    own = largest_magnitude(operand) if operand.is_constant and node.definition in (Add, Sub) else 0
    return behind_fence(build, node, x) if shift > MAX_MOVED_SHIFT or 0 < own < shift * EPSILON_RATIO else None


@rule(Div.of("x", weights("divisor")), group="tune")
def rescale_extreme_divisor(build: Build, x: Tensor, divisor: Tensor) -> Tensor | None:
    """It multiplies by the reciprocal, which overflows for the least numbers and fades for the greatest."""
    if x.dtype.kind != "f":
        return None
    limits, sizes = np.finfo(x.dtype), abs(divisor.value)
    is_faint, is_huge = (sizes > 0) & (sizes < limits.tiny), (sizes > 1 / limits.tiny) & (sizes <= limits.max)
    factor = np.select([is_faint, is_huge], [2.0**limits.nmant, 1 / 4], 1).astype(x.dtype)
    return None if (factor == 1).all() else build(Div, build(Fence, x * factor), divisor.value * factor)


@rule(group="tune")
def narrow_infinite_doubles(build: Build, node: Node) -> list[Tensor] | None:
    """It makes the largest float32 of an infinite float64 constant."""
    doubles = [x for x in node.inputs if x and x.facts.dtype == FLOAT64]
    if not any(x.is_constant and largest_magnitude(x) == np.inf for x in doubles):
        return None
    if node.definition is None or node.definition is Cast or not node.outputs or node.bodies():
        return None
    inputs = (cast(build, x, FLOAT32) if x and x in doubles else x for x in node.inputs)
    return [cast(build, new, old.dtype) for new, old in zip(build.like(node, *inputs), node.outputs, strict=False)]
