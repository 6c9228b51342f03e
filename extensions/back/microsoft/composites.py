"""Takes a runtime's composite ops apart early, where the target lacks them."""

from __future__ import annotations

from extensions.back.stages import FuseForTarget
from extensions.ops.microsoft.composite import Composite
from mo.graph.base import BaseGraph
from mo.middle.driver import run_rules
from mo.passes import Pass, placed


@placed(before=[FuseForTarget])
class OpenComposites(Pass):
    """Lowers ONNX Runtime's ops while their parts can still be simplified and fused."""

    stage, required, run_not_recursively = "back", True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        lowerings = graph.context.rules(["lower"], graph)
        run_rules(graph, lambda op: lowerings(op) if op and issubclass(op, Composite) else ())
