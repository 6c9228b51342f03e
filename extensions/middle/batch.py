"""Gives each sample of a batch of a new size what the source gives it."""

from __future__ import annotations

from extensions.common.open_inputs import separate_dimensions
from extensions.middle.input_dimensions import LearnInputDimensions
from extensions.middle.stages import Infer
from mo.graph.base import BaseGraph
from mo.middle.inference import refresh
from mo.passes import Pass, placed


@placed(after=[Infer], before=[LearnInputDimensions])
class FollowBatch(Pass):
    """Repairs the sizes that the source has fixed for its batch, when --batch or --input_shape changes that."""

    stage, required, edits_model, run_not_recursively = "middle", True, True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        if (edits := graph.notes.edits) is None or (change := edits.batch) is None:
            return
        from extensions.common.batch_walk import repair_batch

        repair_batch(graph, edits, change)
        edits.set_batch(graph, change.new)
        separate_dimensions(graph)
        for part in graph.with_bodies():
            part.remove_unused()
        refresh(graph)
