"""The pass behind the editing flags."""

from __future__ import annotations

from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.ops.parameter import interface_name
from mo.options import has_edits
from mo.passes import FrontStart, Pass, placed


@placed(before=[FrontStart])
class EditModel(Pass):
    """Cuts the model, changes its inputs and adds preprocessing, as the editing flags ask."""

    stage, required, edits_model, run_not_recursively = "front", True, True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        options = graph.context.options
        if has_edits(options):
            from mo.editing.batch import batch_change, mark_opened_axes, set_batch
            from mo.editing.interface import edit_interface
            from mo.editing.preprocessing import Preprocessing
            from mo.editing.renaming import rename_interface

            graph.notes.edits = edits = edit_interface(graph)
            preprocessing = Preprocessing(graph, edits)
            if options.batch is not None:
                set_batch(graph, options.batch, preprocessing.source_layouts)
            edits.batch = batch_change(graph, edits, preprocessing.source_layouts)
            preprocessing.apply()
            mark_opened_axes(graph, edits)
            if options.rename is not None:
                rename_interface(graph, edits)
            if edits.batch:  # The model stays valid until FollowBatch has repaired it.
                edits.set_batch(graph, edits.batch.old)
        for parameter in graph.inputs if options.static_shape else ():
            if parameter.attributes["shape"] is None or not dims.is_static(parameter.attributes["shape"]):
                name = interface_name(parameter)
                graph.context.notice(f"--static_shape cannot fold what depends on the open dimensions of {name!r}")
