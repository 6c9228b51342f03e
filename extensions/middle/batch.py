"""Gives each sample of a batch of a new size what the source gives it."""

from __future__ import annotations

from extensions.common.open_inputs import separate_dimensions
from extensions.middle.input_dimensions import LearnInputDimensions
from extensions.middle.stages import Infer
from extensions.ops.indexing import GatherND
from extensions.ops.movement import Slice
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.middle.build import Build
from mo.middle.inference import refresh
from mo.passes import Pass, placed


def _gather_within_sample(node: Node) -> None:
    """A coordinate on a first axis of size 1, as in `mask[sample, position]`, says no more than `batch_dims` does."""
    data, indices = filter(None, node.inputs)
    shapes = [x.facts.shape or () for x in (data, indices)]
    if node.attributes["batch_dims"] or any(len(shape) < 2 or shape[0] != 1 for shape in shapes):
        return
    if isinstance(count := indices.shape[-1], int) and count > 1:
        with Build(node.graph, prefix=f"{node.name}/") as build:
            build.origin = node.origin_or_self
            node.set_input(1, build(Slice, indices, [1], [count], [-1]))
        node.attributes["batch_dims"] = 1


@placed(after=[Infer], before=[LearnInputDimensions])
class FollowBatch(Pass):
    """Repairs the sizes that the source has fixed for its batch, when --batch or --input_shape changes that."""

    stage, required, edits_model, run_not_recursively = "middle", True, True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        if (edits := graph.notes.edits) is None or (change := edits.batch) is None:
            return
        from extensions.common.batch_walk import repair_batch

        if change.old == 1:
            for node in list(graph.nodes_of(GatherND)):
                _gather_within_sample(node)
        repair_batch(graph, edits, change)
        edits.set_batch(graph, change.new)
        separate_dimensions(graph)
        for part in graph.with_bodies():
            part.remove_unused()
        refresh(graph)
