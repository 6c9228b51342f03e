"""What is computed from constants alone, and stored where the plugin would get it wrong."""

from __future__ import annotations

from extensions.back.ir.fences import (
    Fence,
    computed,
    is_elementwise,
    is_from_constants,
    only_reshapes,
    upstream,
)
from extensions.back.ir.low_precision import CONVOLUTIONS
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Div, Mul, Sub
from extensions.ops.movement import Broadcast, Concat, Slice, Transpose
from extensions.ops.pooling import AveragePool, MaxPool
from extensions.ops.quantization import CastCodes
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule
from mo.ops.result import Result

_NEVER_FOLDED = *CONVOLUTIONS, AveragePool, MaxPool
_ALWAYS_FOLDED = {CastCodes, Cast, Add, Sub, Mul, Div, Transpose, Broadcast, Concat, Slice, Fence}


def _is_left_unfolded(x: Tensor) -> bool:
    """Whether it is from constants, by way of a layer that the plugin runs once where it folds the others."""
    if x.is_constant or not is_from_constants(x):
        return False
    steps = (y.node for y in upstream(x, lambda node: True) if not y.is_constant)
    ops = {step.definition for step in steps if not only_reshapes(step)}
    return not ops.isdisjoint(_NEVER_FOLDED) or (CastCodes in ops and not ops <= _ALWAYS_FOLDED)


@rule(group="tune")
def store_constant_operand(build: Build, node: Node) -> list[Tensor] | None:
    """Older releases let elementwise layers and attention overwrite such an operand, which spoils later inferences."""
    if len(node.inputs) < 2 or not (is_elementwise(node) or node.definition is ScaledDotProductAttention):
        return None
    x = next((x for x in node.inputs if x and _is_left_unfolded(x)), None)
    if x is None or all(is_from_constants(source) for source in node.inputs if source):
        return None
    stored = build.constant(computed(x))
    return build.like(node, *(stored if source is x else source for source in node.inputs))


@rule(group="tune")
def store_constant_output(node: Node) -> list[Array] | None:
    """In a quantized model the plugin may leave such an output unwritten."""
    returned = (y for y in node.outputs if any(reader.definition is Result for reader, _ in y.consumers))
    return [computed(y) for y in node.outputs] if any(map(_is_left_unfolded, returned)) else None
