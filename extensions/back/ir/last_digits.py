"""Scales and shifts that OpenVINO would merge or reorder, where a step or a pole shows their last digits."""

from __future__ import annotations

from collections.abc import Callable

from extensions.back.ir.codes import follows_quantizer, is_quantized, keeps_codes
from extensions.back.ir.fences import (
    Fence,
    behind_fence,
    fenced_result,
    has_one_variable,
    is_affine,
    is_from_constants,
    is_scale,
    lets_elementwise_pass,
    upstream,
)
from extensions.common.exact_floats import is_power_of_two
from extensions.common.flow import moved_ports
from extensions.common.queries import has_one_consumer
from extensions.common.sensitivity import follows_blend, is_delicate, is_delicate_before_quantizers, reaches_step
from extensions.ops.activations import LeakyReLU, PRelu
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Ceil, Clip, Div, Floor, Mul, Round, Sub
from extensions.ops.quantization import CastCodes, ConvInteger, MatMulInteger
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule, weights

_WHOLE = Round, Floor, Ceil, CastCodes
_PRODUCT = Mul.of().shared().named("product")


@rule(Mul.of("sums", weights("scale")), group="tune")
def fence_scale_from_integer_sums(build: Build, node: Node, sums: Tensor) -> list[Tensor] | None:
    """OpenVINO would fold a scale into the weights of an integer product, whose exact sums then miss their ties."""
    sources = upstream(sums, lambda step: step.definition in (Cast, Add, Sub) and has_one_variable(step))
    is_exact = any(x.node.origin_or_self.definition in (MatMulInteger, ConvInteger) for x in sources)
    if not is_exact or node.origin_or_self is sums.node.origin_or_self or not reaches_step(node.outputs[0]):
        return None
    return None if sums.node.definition is Fence else behind_fence(build, node, sums)


def _is_on_integers(x: Tensor) -> bool:
    """Whether these are a FakeQuantize's codes. A quantizer becomes one only if no step shows their last digits."""
    return x.node.definition is CastCodes and follows_quantizer(x)


def is_exact_so_far(x: Tensor, passes: Callable[[Node], bool]) -> bool:
    """Weighted sums promise no last digit."""
    return not any(_is_on_integers(y) or (y.node.definition and y.node.definition.blends) for y in upstream(x, passes))


def _meets_delicate_scale(build: Build, node: Node, x: Tensor) -> bool:
    """OpenVINO brings scales and shifts together across some moves, and in a quantized model across all."""
    passes = _is_move if is_quantized(build) else lets_elementwise_pass
    if not any(is_affine(y.node) and y.dtype == x.dtype for y in upstream(x, passes)):
        return False
    return is_exact_so_far(x, lambda step: is_affine(step) or passes(step)) and is_delicate(node.outputs[0])


def _is_move(node: Node) -> bool:
    return moved_ports(node) is not None


@rule(Add, Sub, Mul, Div, group="tune")
def fence_delicate_arithmetic(build: Build, node: Node, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """OpenVINO merges scales and shifts in a row, which loses an epsilon or moves a value across a step."""
    x = b if is_from_constants(a) else a
    if x.dtype.kind != "f" or not is_affine(node):
        return None
    if not is_affine(x.node):
        return behind_fence(build, node, x) if _meets_delicate_scale(build, node, x) else None
    # In a quantized model it copies a shared scale to merge it. A quantizer's own steps bear that.
    is_copied = is_quantized(build) and x.node.origin_or_self is not node.origin_or_self
    if not (has_one_consumer(x) or is_copied) or not is_exact_so_far(x, is_affine):
        return None
    return behind_fence(build, node, x) if is_delicate(node.outputs[0]) else None


@rule(Mul, Div, group="tune")
def fence_delicate_scale(build: Build, node: Node, a: Tensor, b: Tensor) -> Tensor | None:
    """In a quantized model OpenVINO moves any scale down, behind the slope of a LeakyRelu or into a sum."""
    (y,), (x, scale) = node.outputs, (b, a) if is_from_constants(a) else (a, b)
    if y.dtype.kind != "f" or not is_quantized(build) or not is_scale(node) or is_power_of_two(scale):
        return None
    others = (reader for reader in node.consumers() if reader.origin_or_self is not node.origin_or_self)
    if not any(keeps_codes(reader) or reader.definition in (LeakyReLU, PRelu) for reader in others):
        return None
    if follows_quantizer(x) or _is_noisy(x, y):
        return None
    is_shown = is_delicate_before_quantizers(y) if follows_blend(x) else is_delicate(y)
    return fenced_result(build, node) if is_shown else None


@rule(
    Add.of(_PRODUCT, "other"),
    Sub.of(_PRODUCT, "other"),
    Sub.of("other", _PRODUCT),
    group="tune",
)
def fence_product_from_sum(build: Build, node: Node, product: Node) -> list[Tensor] | None:
    """The plugin multiplies and adds without rounding in between, which moves a value across a step."""
    x = product.outputs[0]
    if x.dtype.kind != "f" or product.origin_or_self is node.origin_or_self or not reaches_step(node.outputs[0]):
        return None
    if not (has_one_consumer(x) or is_quantized(build)):  # In a quantized model it copies a shared one.
        return None
    if any(map(_is_on_integers, upstream(x, is_affine))):
        return None
    return None if any(_is_noisy(y, node.outputs[0]) for y in node.inputs if y) else behind_fence(build, node, x)


def _is_noisy(x: Tensor, result: Tensor) -> bool:
    """Whole numbers are exact whatever made them. Past their scales and bounds, a quantizer's ties do not count."""
    if not follows_blend(x):
        return False
    if any(y.node.definition in _WHOLE for y in upstream(x, lambda node: is_affine(node) or node.definition is Clip)):
        return False
    sources = (y.node.definition for y in upstream(x, lambda node: node.definition not in _WHOLE))
    return any(op and op.blends for op in sources) or not is_delicate_before_quantizers(result)
