"""Scales for each channel, which OpenVINO moves wrongly in a quantized model. An integer product has one too."""

from __future__ import annotations

from collections.abc import Iterator

from extensions.back.ir.codes import is_integer_product, is_quantized, keeps_codes
from extensions.back.ir.fences import behind_fence, has_one_variable, is_affine, is_elementwise, is_scale, upstream
from extensions.common.flow import moved_ports
from extensions.ops.activations import LeakyReLU, PRelu, ReLU
from extensions.ops.elementwise import Add, Div, Mul, Sub
from extensions.ops.linear import MatMul
from extensions.ops.reduce import REDUCTIONS
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule, weights


def _varying_axes(x: Tensor) -> set[int]:
    return {axis for axis in range(-x.rank, 0) if x.shape[axis] != 1}


def _lets_scale_pass(node: Node) -> bool:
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


@rule(Mul.of("x", weights("scale")), Div.of("x", weights("scale")), group="tune")
def fence_negative_scale_from_rectifier(build: Build, node: Node, x: Tensor, scale: Tensor) -> list[Tensor] | None:
    """The plugin applies it in an integer product, before a Relu, whatever its sign."""
    if scale.size == 1 or not is_quantized(build):
        return None
    steps = (y.node for y in upstream(x, is_affine) if y.node.definition in (ReLU, LeakyReLU, PRelu))
    sources = (y.node for step in steps for y in upstream(step.outputs[0], lambda n: n is step or is_affine(n)))
    return behind_fence(build, node, x) if any(map(is_integer_product, sources)) and (scale.value < 0).any() else None
