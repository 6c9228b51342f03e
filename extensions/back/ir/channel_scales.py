"""Scales for each channel, which OpenVINO moves wrongly in a quantized model. An integer product has one too."""

from __future__ import annotations

from collections.abc import Iterator

from extensions.back.ir.codes import is_integer_product, is_quantized, keeps_codes
from extensions.back.ir.fences import (
    behind_fence,
    has_one_variable,
    is_affine,
    is_elementwise,
    is_from_constants,
    is_scale,
    upstream,
)
from extensions.common.flow import moved_ports
from extensions.ops.activations import LeakyReLU, PRelu, ReLU
from extensions.ops.elementwise import Add, Div, Mul, Neg, Sub
from extensions.ops.linear import MatMul
from extensions.ops.reduce import REDUCTIONS
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule, weights


def _varying_axes(x: Tensor) -> set[int]:
    return {axis for axis in range(-x.rank, 0) if x.shape[axis] != 1}


def _lets_scale_pass(node: Node) -> bool:
    if node.definition in (LeakyReLU, PRelu):
        return True
    return keeps_codes(node) and (has_one_variable(node) or not is_elementwise(node))


def _axes_of_scales(x: Tensor) -> Iterator[set[int]]:
    """For each scale that OpenVINO may bring to the tensor, the axes along which it may vary there."""
    is_moved = False
    for y in upstream(x, _lets_scale_pass):
        step, found = y.node, None
        if is_integer_product(step):
            found = {-1 if step.definition is MatMul else 1 - y.rank}
        elif is_scale(step):
            found = set().union(*(_varying_axes(scale) for scale in step.inputs if scale and scale.is_constant))
        if found:
            yield from ({axis} for axis in _varying_axes(x) - {-x.rank}) if is_moved else [found]
        is_moved |= moved_ports(step) is not None or step.definition in REDUCTIONS


@rule(Add.of("x", weights("shift")), Sub.of("x", weights("shift")), Sub.of(weights("shift"), "x"), group="tune")
def fence_scale_from_crossing_shift(build: Build, node: Node, x: Tensor, shift: Tensor) -> list[Tensor] | None:
    """OpenVINO divides a shift by the scale before it as if both lay along one axis."""
    if shift.size == 1 or not is_quantized(build):
        return None
    own = _varying_axes(shift)
    crosses = any(not (axes <= own or own <= axes) for axes in _axes_of_scales(x))
    return behind_fence(build, node, x) if crosses else None


def _may_negate(node: Node) -> bool:
    if node.definition is Sub:
        return bool((first := node.input(0)) and first.is_constant)
    return node.definition is Neg or any(x and x.is_constant and (x.value < 0).any() for x in node.inputs)


@rule(Mul, Div, Neg, Sub, group="tune")
def fence_negative_scale_from_rectifier(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """The plugin applies it in an integer product, before a Relu, whatever its sign."""
    if not is_quantized(build) or not is_affine(node):
        return None
    x = next(x for x in inputs if not is_from_constants(x))
    steps = (y.node for y in upstream(x, is_affine) if y.node.definition in (ReLU, LeakyReLU, PRelu))
    sources = (y.node for step in steps for z in filter(None, step.inputs[:1]) for y in upstream(z, is_affine))
    return behind_fence(build, node, x) if any(map(is_integer_product, sources)) and _may_negate(node) else None
