"""Arithmetic that OpenVINO drops before it looks for its patterns, so that the fences must not see it either."""

from __future__ import annotations

from extensions.back.ir.mending import MendForOldReleases
from extensions.back.stages import Lower
from extensions.common.queries import is_all
from extensions.ops.elementwise import Add, Div, Mul, Sub
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.passes import Pass, placed

_NEUTRAL = {Add: 0, Sub: 0, Mul: 1, Div: 1}


def _unchanged_operand(node: Node, neutral: int) -> Tensor | None:
    x, number = filter(None, node.inputs)
    if x.is_constant and node.definition in (Add, Mul):
        x, number = number, x
    shape = x.facts.shape
    return x if shape is not None and shape == node.outputs[0].facts.shape and is_all(number, neutral) else None


@placed(after=[Lower], before=[MendForOldReleases])
class DropIdleArithmetic(Pass):
    """Drops each bias of zeros and scale of ones, whatever its size. The sign of a zero has its own form by now."""

    stage = "back"
    graph_condition = MendForOldReleases.graph_condition

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        for op, neutral in _NEUTRAL.items():
            for node in graph.nodes_of(op):
                if x := _unchanged_operand(node, neutral):
                    node.outputs[0].move_consumers(x)
        graph.remove_unused()
