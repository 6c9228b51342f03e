"""Keeps transformers in the forms that ONNX Runtime is quickest on."""

from __future__ import annotations

from extensions.back.compression.passes import NarrowToHalf
from extensions.back.fusions.projections import bert_flags
from extensions.back.stages import Tune
from extensions.ops.elementwise import Add, Sub
from extensions.ops.normalization import LayerNormalization
from extensions.ops.reduce import ReduceMean
from extensions.ops.shapes import Unsqueeze
from extensions.ops.softmax import FlatSoftmax, Softmax
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.middle.build import Build
from mo.passes import Pass, placed


@placed(after=[Tune], before=[NarrowToHalf])
class KeepBertMaskSpelling(Pass):
    """Spells BERT's mask with two Unsqueezes, without which ONNX Runtime does not fuse the attention."""

    stage = "back"

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        for softmax in graph.nodes_of(Softmax) + graph.nodes_of(FlatSoftmax):
            if (flags := bert_flags(softmax)) and flags.node.definition is Unsqueeze:
                rows, axes = filter(None, flags.node.inputs)
                if axes.is_constant and axes.ints() == [1, 2]:
                    with Build(graph, prefix=f"{flags.node.name}/") as build:
                        flags.move_consumers(build(Unsqueeze, build(Unsqueeze, rows, [1]), [2]))
        graph.remove_unused()


def _is_normalized_sum(add: Node) -> bool:
    readers = [reader.definition for reader, _ in add.outputs[0].consumers]
    return (
        readers in ([LayerNormalization], [ReduceMean, Sub], [Sub, ReduceMean])
        and len(add.outputs[0].facts.shape or ()) == 3
    )


@placed(after=[Tune])
class LeaveInnerDimensionsUnnamed(Pass):
    """Names no open dimension in value_info if layers normalize their residual sums, as in BERT."""

    # Names let ONNX Runtime fuse each sum into SkipLayerNormalization, whose CPU kernel is much slower than its parts.
    stage, run_not_recursively = "back", True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        # The last sum of any transformer is normalized, and that one costs little.
        graph.notes.unnamed_inner_dims = sum(map(_is_normalized_sum, graph.nodes_of(Add))) > 1
