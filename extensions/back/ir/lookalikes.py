"""Formulas that OpenVINO would take for a function that they only resemble."""

from __future__ import annotations

import math
from collections.abc import Iterable

from extensions.back.ir.fences import (
    behind_fence,
    downstream,
    fenced_result,
    is_elementwise,
    only_reshapes,
    upstream,
)
from extensions.common.sensitivity import follows_blend, reaches_step
from extensions.ops.activations import ReLU
from extensions.ops.elementwise import Abs, Add, Clip, Div, Erf, Min, Mul, Neg, Pow, Sub, Tanh
from extensions.ops.movement import Broadcast, Concat
from extensions.ops.reduce import ReduceL2, ReduceMax, ReduceMean, ReduceSum, reduced_axes
from extensions.ops.shapes import Reshape, Squeeze
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import either, rule, scalar

_ROOT = math.sqrt(2 / math.pi)
_GELU_NUMBERS = 0.5, 1, 3, math.sqrt(2), math.sqrt(0.5), 0.044715, _ROOT, 0.044715 * _ROOT
_HARD_SIGMOID_NUMBERS = 1 / 6, 3, 6
_SLOPE_STEPS = Mul, Neg, ReLU, Sub, Abs


def _is_arithmetic(node: Node) -> bool:
    return node.definition in (Add, Mul, Div, Pow)


def _has_near_miss(around: Iterable[Tensor], numbers: Iterable[float]) -> bool:
    """Whether one of these tensors is computed with a number that OpenVINO may take for one of those, and is not."""
    operands = (x for tensor in around if is_elementwise(tensor.node) for x in tensor.node.inputs)
    used = [x.item() for x in operands if x and x.is_constant and x.size == 1 and x.dtype.kind == "f"]
    return any(1e-5 * number < abs(each - number) <= min(0.01, number / 20) for number in numbers for each in used)


@rule(Tanh, Erf, Clip, Min, group="tune")
def fence_inexact_activation(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO takes a formula for Gelu or HardSigmoid even if its numbers are off in the third digit."""
    x = next((x for x in inputs if x and not x.is_constant), None)
    if x is None or x.dtype.kind != "f" or not is_elementwise(x.node):
        return None
    around = *upstream(x, _is_arithmetic), *downstream(node.outputs[0], _is_arithmetic)
    numbers = _GELU_NUMBERS if node.definition in (Tanh, Erf) else _HARD_SIGMOID_NUMBERS
    return behind_fence(build, node, x) if _has_near_miss(around, numbers) else None


@rule(Clip.of(Add.of("source", scalar("shift")).shared().named("shifted"), "low", "high"), group="tune")
def fence_delicate_hard_sigmoid(build: Build, node: Node, shifted: Node, shift: float) -> list[Tensor] | None:
    """OpenVINO's HSigmoid and HSwish round otherwise than the formula that it takes for them, which a step shows."""
    (y,) = node.outputs
    is_shown = shift == 3 and y.dtype.kind == "f" and reaches_step(y) and not follows_blend(y)
    return behind_fence(build, node, shifted.outputs[0]) if is_shown else None


@rule(*(op.of(keepdims=False) for op in (ReduceMean, ReduceSum, ReduceMax, ReduceL2)), group="tune")
def keep_axes_of_broadcast_reduction(
    build: Build, node: Node, data: Tensor, axes: Tensor | None, noop_with_empty_axes: bool
) -> Tensor | None:
    """OpenVINO takes a reduction that drops its axes for that of a normalization or a Softmax, so a Squeeze does."""
    if not node.outputs[0].rank or all(x.rank < data.rank for x in downstream(node.outputs[0], is_elementwise)):
        return None
    dropped = reduced_axes(data, axes, noop_with_empty_axes)
    return build(Squeeze, build.like(node, data, axes, keepdims=True)[0], dropped) if dropped else None


@rule(ReduceMean.of(either(Pow.of().shared(), Mul.of("x", "x").shared()), "axes"), group="tune")
def fence_mean_square_from_other_axis(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """OpenVINO finds an RMS normalization across a Reshape, even if that lays the means along another axis."""
    (means,) = node.outputs
    reached = downstream(means, lambda step: only_reshapes(step) or is_elementwise(step))
    moved = (y for y in reached if only_reshapes(y.node) and y.size == means.size and y.shape != means.shape)
    if all(z.rank < data.rank or z.size == y.size for y in moved for z in downstream(y, is_elementwise)):
        return None
    return fenced_result(build, node)


_TURNED = Mul.of(Concat.of(Neg.of("high").shared(), "low").named("turn").shared(), "sine").shared().named("product")


@rule(Add.of(Mul.of().shared().named("plain"), _TURNED), group="tune")
def fence_broadcast_rotation(
    build: Build, node: Node, plain: Node, turn: Node, product: Node, high: Tensor, low: Tensor, sine: Tensor
) -> list[Tensor] | None:
    """The plugin's rotary embedding swaps equal halves, and neither widens them nor broadcasts a table along them."""
    shape, factors = node.outputs[0].shape, (sine, *filter(None, plain.inputs))
    sources = [y for x in plain.inputs if x for y in upstream(x, lambda step: step.definition is Broadcast)]
    if low.node.input(0) not in sources:
        return None
    are_halves = high.shape == low.shape and (high.node is not low.node or high.idx > low.idx)
    if turn.outputs[0].shape == shape and are_halves and all(x.shape[-1:] == shape[-1:] for x in factors):
        return None
    return behind_fence(build, node, product.outputs[0])


_PAIRS_TURNED = Mul.of(Reshape.of(Concat.of().shared().named("pairs"), "to").shared(), "sine").shared().named("product")


@rule(Add.of(Mul.of().shared(), _PAIRS_TURNED), group="tune")
def fence_rotation_of_neighbours(build: Build, node: Node, pairs: Node, product: Node) -> list[Tensor] | None:
    """The plugin's rotary embedding of neighbouring pairs can write out of bounds."""
    turned = pairs.outputs[0]
    return behind_fence(build, node, product.outputs[0]) if turned.rank > 3 and turned.shape[-1] == 2 else None


_SIDES = ReLU.of("x").shared().named("positive"), Mul.of().shared().named("negative")


@rule(Add.of(*_SIDES), Sub.of(*_SIDES), group="tune")
def fence_misplaced_slope(build: Build, node: Node, x: Tensor, positive: Node, negative: Node) -> list[Tensor] | None:
    """OpenVINO takes such a sum for a PReLU, whose slope cannot widen the data, and lies along axis 1 if a vector."""
    parts = list(upstream(negative.outputs[0], lambda step: step is not x.node and step.definition in _SLOPE_STEPS))
    has_vector = x.rank > 2 and any(y.is_constant and y.rank == 1 and y.size != 1 for y in parts)
    is_misplaced = x in parts and (has_vector or x.shape != node.outputs[0].shape)
    return behind_fence(build, node, positive.outputs[0]) if is_misplaced else None
