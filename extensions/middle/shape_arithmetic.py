"""The passes that rebuild what a model computes from dimensions."""

from __future__ import annotations

from extensions.common.shape_rebuilding import rebuild_shape_arithmetic
from extensions.middle.stages import Simplify
from mo.graph.base import BaseGraph
from mo.passes import MiddleStart, Pass, PreMiddleStart, placed


@placed(after=[Simplify], before=[MiddleStart])
class RebuildShapeArithmetic(Pass):
    """Reads each dimension from one place, and computes what depends on dimensions in the fewest nodes."""

    stage = "middle"

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        rebuild_shape_arithmetic(graph)


@placed(after=[PreMiddleStart], before=[Simplify])
class RebuildShapeArithmeticEarly(RebuildShapeArithmetic):
    """Rebuilds shape arithmetic from the first inference, which spares the rules from visiting most of its nodes."""
