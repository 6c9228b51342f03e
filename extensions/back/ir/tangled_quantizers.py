"""Quantized models on which OpenVINO's compiler would hang.

To tell weights from data, it walks back along every path, breadth first, until one meets an input or a product. Each
fork that joins again doubles that work, and exact forms have many.
"""

from __future__ import annotations

from collections import Counter

from extensions.back.ir.codes import is_product
from extensions.back.ir.fences import Fence, upstream
from extensions.back.ir.tied_weights import UntieTransposedWeights
from extensions.back.stages import Tune
from extensions.ops.elementwise import Clip, Round
from extensions.ops.quantization import FakeQuantize
from extensions.ops.shapes import Shape
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.middle.build import Build
from mo.middle.driver import run_rules
from mo.middle.inference import refresh
from mo.passes import Pass, placed

_MOST_PATHS = 100_000  # About a second of its time.
_LONGEST_PATH = 300


def _paths_behind(start: Node) -> int:
    """How many OpenVINO may walk at once, up to just beyond the limit."""
    ends, most, last = Counter([start]), 1, _LONGEST_PATH
    for length in range(_LONGEST_PATH):
        further = Counter[Node]()
        for node, count in ends.items():
            if node.op == "Parameter" or is_product(node):
                last = min(last, length * 3 // 2)  # Its own rewrites may lengthen the shortest path.
            elif node.definition is not Shape:  # That short way to an input may yet become a constant.
                for x in filter(None, node.inputs):
                    further[x.node] += count * (2 if node.definition is Fence else 1)  # Its layer reads x twice.
        ends, most = further, max(most, further.total())
        if not ends or length >= last or most > _MOST_PATHS:
            break
    return most


def _only_shifts(node: Node) -> bool:
    """Whether it is a FakeQuantize that takes whole numbers to codes, as those for a QuantizeLinear do."""
    x, *limits = filter(None, node.inputs)
    *_, whole = upstream(x, lambda step: step.definition is Fence)
    if whole.node.definition is not Round or not all(limit.is_constant and limit.rank == 0 for limit in limits):
        return False
    least, most, low, high = (limit.item() for limit in limits)
    return bool(least % 1 == 0 and most - least == high - low == node.attributes["levels"] - 1)


@placed(after=[Tune], before=[UntieTransposedWeights])
class SpellOutTangledQuantizers(Pass):
    """Does without FakeQuantize, and so without integer products, where OpenVINO would hang in looking for those."""

    stage, run_not_recursively = "back", True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        parts = list(graph.with_bodies())
        made = [node for part in parts for node in part.nodes_of(FakeQuantize) if _only_shifts(node)]
        starts = (node for part in parts for op in (FakeQuantize, Round) for node in part.nodes_of(op))
        if not made or all(_paths_behind(node) <= _MOST_PATHS for node in starts):
            return
        for node in made:
            whole, least, _, low, high = filter(None, node.inputs)
            with Build(node.graph, prefix=f"{node.name}/") as build:
                build.origin = node.origin_or_self
                node.outputs[0].move_consumers(build(Clip, whole + (low.item() - least.item()), low, high))
        for part in parts:
            part.remove_unused()
        refresh(graph)
        run_rules(graph, graph.context.rules(Tune.groups, graph))
