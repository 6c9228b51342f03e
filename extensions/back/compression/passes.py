"""The passes that trade accuracy for size. Their work is in the folders beside this file."""

from __future__ import annotations

from fnmatch import fnmatchcase

import numpy as np

from extensions.back.compression.half_precision import CompressToFloat16
from extensions.back.stages import FuseForTarget, Lower, Tune
from extensions.ops.quantization import FakeQuantize
from mo.graph import dtypes
from mo.graph.base import BaseGraph
from mo.options import PRECISIONS
from mo.passes import BackFinish, FrontFinish, Pass, placed
from mo.utils.error import UsageError

CODE_TYPES = "uint4", "int4", "uint8", "int8"


def mark_spared(graph: BaseGraph) -> None:
    """A pattern matches a whole name, or whole parts of one between slashes and dots. Rules hand the mark on."""
    nodes = [node for part in graph.with_bodies() for node in part.ordered() if node.op != "Const"]
    for pattern in graph.context.options.keep_precision:
        literal = pattern.replace("[", "[[]")
        forms = {f"*[/.]{each.strip('/')}[/.]*" for each in (pattern, literal)}
        found = [x for x in nodes if any(fnmatchcase(f"/{x.name}/", form) for form in forms)]
        if not found and pattern not in graph.notes.spared_patterns:
            raise UsageError(f"--keep_precision {pattern!r} matches no node. Give a node's name, or a pattern with *.")
        graph.notes.spared_patterns = (*graph.notes.spared_patterns, pattern)
        for node in found:
            node.notes.keeps_precision = True


@placed(before=[FrontFinish])
class FindSparedNodes(Pass):
    """Marks the nodes that --keep_precision names, while they still have the source's names."""

    stage, required, run_not_recursively = "front", True, True
    graph_condition = [lambda graph: graph.context.options.keep_precision]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        mark_spared(graph)


@placed(before=[FuseForTarget])
class RepackWeights(Pass):
    """Weights that an IR dequantizes by arithmetic get the form that the target's runtime keeps compressed."""

    stage, only_from, optimizes = "back", "ir", True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        target, constants = graph.context.target, graph.nodes_of("Const")
        has_codes = any(np.dtype(node.attributes["data_type"]).name in CODE_TYPES for node in constants)
        # Where activations are quantized too, runtimes look for another form.
        if has_codes and not graph.nodes_of(FakeQuantize) and target and not target.reads_compressed_weights:
            from extensions.back.compression.weights.repacking import repack

            repack(graph)


@placed(after=[RepackWeights], before=[FuseForTarget])
class WidenHalves(Pass):
    """With --precision, what the source computes in another half type becomes float32."""

    stage, run_not_recursively = "back", True
    graph_condition = [lambda graph: graph.context.options.precision]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        from extensions.back.compression.precision.widening import HALVES, widen

        mark_spared(graph)
        widen(graph, {*HALVES} - {PRECISIONS[graph.context.options.precision]})


@placed(after=[BackFinish], before=[Lower])
class CompressWeights(Pass):
    """With --compress_weights, rounds the weights of products, tables and convolutions to 8 or 4 bits."""

    stage, lossy, run_not_recursively = "back", True, True
    graph_condition = [lambda graph: graph.context.options.compress_weights]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        from extensions.back.compression.weights.compressing import compress

        mark_spared(graph)
        compress(graph)


@placed(after=[Lower], before=[Tune])
class ModerateMasks(Pass):
    """With --precision fp16 or bf16, brings the masks of fused attention into that type's range."""

    stage, lossy = "back", True
    graph_condition = [lambda graph: graph.context.options.precision in ("fp16", "bf16")]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        from extensions.back.compression.precision.masks import moderate_masks

        moderate_masks(graph)


@placed(after=[Tune], before=[CompressToFloat16])
class NarrowToHalf(Pass):
    """With --precision fp16 or bf16, computes in that type, but for what would overflow or lose its meaning."""

    stage, lossy, run_not_recursively = "back", True, True
    graph_condition = [lambda graph: graph.context.options.precision in ("fp16", "bf16")]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        from extensions.back.compression.precision.narrowing import narrow

        mark_spared(graph)
        narrow(graph, dtypes.named(PRECISIONS[graph.context.options.precision]))
