"""The plugin computes all floats in float32 and drops the Casts between them, but only after its first rewrites.

Layers that mo and those rewrites saw apart then become neighbours, which none of the other workarounds expects.
"""

from __future__ import annotations

from extensions.back.compression.passes import NarrowToHalf
from extensions.back.ir.fences import (
    Fence,
    fenced_result,
    is_affine,
    is_float_cast,
    is_from_constants,
    only_reshapes,
    upstream,
)
from extensions.back.stages import Tune
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.cast import Cast, CastLike
from extensions.ops.elementwise import Add, Sub
from extensions.ops.linear import MatMul
from extensions.ops.normalization import MVN
from extensions.ops.shapes import Shape
from extensions.ops.softmax import Softmax
from extensions.ops.state import Assign, ReadValue
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule
from mo.ops.parameter import Parameter
from mo.ops.result import Result
from mo.passes import Pass, placed

# Models in half precision have their Casts beside these, where a Fence would cost a copy or a fused kernel.
_PLAIN_NEIGHBOURS = Fence, Parameter, Result, ReadValue, Assign, Shape, Softmax, MVN, ScaledDotProductAttention


@rule(Cast, group="tune")
def fence_float_cast(build: Build, node: Node, x: Tensor) -> Tensor | None:
    """A Fence takes over from a Cast of the source in keeping two layers apart."""
    if not is_float_cast(node) or node.origin_or_self.definition not in (Cast, CastLike) or is_from_constants(x):
        return None
    is_first = x.node.definition in _PLAIN_NEIGHBOURS and len(x.consumers) == 1
    if is_first or all(y.definition in _PLAIN_NEIGHBOURS for y in node.consumers()):
        return None
    return fenced_result(build, node)


def _is_second_bias(x: Tensor) -> bool:
    steps = [y.node for y in upstream(x, lambda node: is_affine(node) or only_reshapes(node) or is_float_cast(node))]
    ops = {node.definition for node in steps}
    return MatMul in ops and not ops.isdisjoint((Add, Sub)) and any(map(is_float_cast, steps))


@placed(after=[Tune, NarrowToHalf])
class FenceSecondBiases(Pass):
    """The plugin puts a second bias in the place of a product's first. Only a Cast keeps the two from being merged."""

    stage = "back"

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        if not any(map(is_float_cast, graph.nodes_of(Cast))):
            return
        shifts = (node for op in (Add, Sub) for node in graph.nodes_of(op) if is_affine(node))
        for node in list(shifts):
            for port, x in enumerate(node.inputs):
                if x and not is_from_constants(x) and _is_second_bias(x):
                    with Build(graph, prefix=f"{node.name}/") as build:
                        node.set_input(port, build(Fence, x))
