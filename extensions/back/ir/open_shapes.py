"""OpenVINO loads no layer whose rank is open, and no convolution whose filters have an open size."""

from __future__ import annotations

from collections.abc import Iterable

from extensions.back.ir.codes import CONVOLUTIONS
from extensions.back.stages import Lower, Tune
from extensions.ops.movement import Broadcast
from extensions.ops.shapes import Reshape
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.port import Tensor
from mo.passes import Pass, placed
from mo.utils.error import Refusal


def _lack_a_rank(tensors: Iterable[Tensor | None]) -> bool:
    return any(x and x.facts.shape is None for x in tensors)


@placed(after=[Lower], before=[Tune])
class RefuseOpenRanks(Pass):
    """Refuses a Reshape or an Expand whose target has an open length."""

    stage, required, run_not_recursively = "back", True, True
    graph_condition = [lambda graph: graph.notes.source_format != "ir"]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        parts = list(graph.with_bodies())
        shaped = (node for part in parts for op in (Reshape, Broadcast) for node in part.nodes_of(op))
        first = next((node for node in shaped if _lack_a_rank(node.outputs) and not _lack_a_rank(node.inputs)), None)
        if first is None:
            return
        # An input's or a custom layer's rank may be given when the model is loaded, and then settle the others.
        sources = (node for part in parts for node in part.ordered() if not _lack_a_rank(node.inputs))
        if all(node.definition in (Reshape, Broadcast) for node in sources if _lack_a_rank(node.outputs)):
            raise Refusal(
                f"{first.origin_or_self.describe()} has a target of open length, but OpenVINO needs every rank. "
                "Fix that length with --input_shape, or use --output_format onnx."
            )


@placed(after=[Lower], before=[Tune])
class RefuseOpenFilters(Pass):
    """Refuses a convolution whose filters have an open size."""

    stage, required = "back", True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        target = graph.context.target
        assert target is not None
        for node in (node for op in CONVOLUTIONS for node in graph.nodes_of(op)):
            shape = w.facts.shape if (w := node.input(1)) else None
            if shape is not None and not dims.is_static(shape) and not target.supports(node):
                raise Refusal(
                    f"{node.origin_or_self.describe()} has filters of an open shape, which OpenVINO cannot take. "
                    "Fix their sizes with --input_shape, or use --output_format onnx."
                )
