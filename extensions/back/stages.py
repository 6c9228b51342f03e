"""The built-in passes of the back stage. A user's passes run between Shrink and Lower, unless they say otherwise."""

from __future__ import annotations

from extensions.common.shape_rebuilding import rebuild_shape_arithmetic
from extensions.middle.stages import Fuse
from extensions.ops.state import ReadValue
from mo.graph.base import BaseGraph
from mo.middle.rules import RulePass
from mo.passes import BackFinish, BackStart, Pass, placed


@placed(before=[BackStart])
class FuseForTarget(RulePass):
    """Turns spelled-out functions into the one op that the target has for them."""

    stage, groups = "back", (*Fuse.groups, "target_fuse")


@placed(after=[FuseForTarget], before=[BackStart])
class Shrink(RulePass):
    """Saves the nodes that fusions needed to see."""

    stage, groups = "back", (*FuseForTarget.groups, "shrink")


@placed(after=[BackFinish])
class Lower(RulePass):
    """Restates every node that the target cannot take."""

    stage, groups, required = "back", ("fold", "clean", "lower"), True


@placed(after=[Lower])
class Tune(RulePass):
    """Improves the lowered graph for the target's runtime."""

    stage, groups = "back", (*Lower.groups, "tune")


@placed(after=[Lower], before=[Tune])
class ShareShapesOfCaches(Pass):
    """Reads the length of all caches from the first, so that layers share their masks and keep their caches fused."""

    stage = "back"

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        if graph.nodes_of(ReadValue):
            rebuild_shape_arithmetic(graph)
