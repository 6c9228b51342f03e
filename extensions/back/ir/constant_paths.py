"""What is computed from constants alone, and stored where the plugin would get it wrong."""

from __future__ import annotations

from contextlib import suppress
from typing import TypeAlias

from extensions.back.ir.codes import CONVOLUTIONS, NoteQuantizers
from extensions.back.ir.fences import Fence, computed, is_elementwise, only_reshapes
from extensions.back.stages import Tune
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Div, Mul, Sub
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast, Concat, Slice, Transpose
from extensions.ops.pooling import AveragePool, MaxPool
from extensions.ops.quantization import CastCodes
from mo.graph.base import BaseGraph
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op
from mo.ops.result import Result
from mo.passes import Pass, placed

_Ops: TypeAlias = set[type[Op] | None]
_NEVER_FOLDED = *CONVOLUTIONS, AveragePool, MaxPool
_ALWAYS_FOLDED = {CastCodes, Cast, Add, Sub, Mul, Div, Transpose, Broadcast, Concat, Slice, Fence}


def _constant_paths(graph: BaseGraph) -> dict[Node, _Ops]:
    """The nodes that depend on constants alone, each with the ops on the way to it."""
    paths: dict[Node, _Ops] = {}
    for node in graph.ordered():
        if any(node.inputs) and all(x.is_constant or x.node in paths for x in node.inputs if x):
            own = set() if only_reshapes(node) else {node.definition}
            paths[node] = own.union(*(paths.get(x.node, ()) for x in node.inputs if x))
    return paths


def _is_left_unfolded(ops: _Ops, is_quantized: bool) -> bool:
    """Whether the plugin runs such a path once, where it folds the others."""
    return not ops.isdisjoint(_NEVER_FOLDED) or (CastCodes in ops and (is_quantized or not ops <= _ALWAYS_FOLDED))


def _may_spoil(reader: Node) -> bool:
    return is_elementwise(reader) or reader.definition in (ScaledDotProductAttention, Result)


@placed(after=[NoteQuantizers], before=[Tune])
class StoreConstantPaths(Pass):
    """Stores what the plugin would compute only once, if a layer may overwrite it or it is an output.

    Older releases let elementwise layers and attention work in its memory, which spoils the later inferences. In a
    quantized model the plugin may leave such an output unwritten, and merges the scale of a term wrongly. Products
    of such paths may come out wrong, so they are stored whatever reads them.
    """

    stage = "back"

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        paths = _constant_paths(graph)
        stored: list[Tensor] = []
        for node in (node for node, ops in paths.items() if _is_left_unfolded(ops, graph.notes.is_quantized)):
            for y in node.outputs:
                leaving = (reader for reader, _ in y.consumers if reader not in paths or not reader.outputs)
                if any(_may_spoil(reader) or MatMul in paths[node] for reader in leaving):
                    stored.append(y)
        for y in stored:
            with suppress(Unknown), Build(graph, prefix=f"{y.node.name}/") as build:
                y.move_consumers(build.constant(computed(y)))
        if stored:
            graph.remove_unused()
