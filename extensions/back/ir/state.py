"""The layers of state, and a note for models that would gain by it."""

from __future__ import annotations

from functools import cache

from extensions.back.compression.passes import NarrowToHalf
from extensions.back.stages import FuseForTarget, Tune
from extensions.common.caches import find_caches
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.cast import Cast
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Concat
from extensions.ops.quantization import CastCodes
from extensions.ops.shapes import Reshape, Shape, Unsqueeze
from extensions.ops.state import Assign, ReadValue
from mo.back.ir.layers import layer
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT32, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.passes import Pass, placed

_CACHE_PATH = Gather, Concat, Unsqueeze, Broadcast, Reshape, Shape, ScaledDotProductAttention


def _variable_shape(node: Node) -> str:
    shape = node.attributes["shape"]
    return "..." if shape is None else ",".join(str(size) if isinstance(size, int) else "?" for size in shape)


layer(
    ReadValue,
    "opset6",
    variable_id="variable_id",
    variable_type="data_type",
    variable_shape=_variable_shape,
    ignore=["shape"],
)
layer(Assign, "opset6", variable_id="variable_id")


def _is_half(tensor: Tensor) -> bool:
    return is_float(tensor.dtype) and tensor.dtype.itemsize == 2


def _widens(node: Node) -> bool:
    return node.definition in (Cast, CastCodes) and node.outputs[0].dtype == FLOAT32


def _cast_before_beams(read: Node) -> Node | None:
    first, *others = read.consumers() or [read]
    is_cast = not others and first.definition in (Cast, CastCodes) and read.outputs[0].dtype == FLOAT32
    return (
        first
        if is_cast and _is_half(first.outputs[0]) and {x.definition for x in first.consumers()} == {Gather}
        else None
    )


def _with_cache_paths(reads: list[Node]) -> dict[Node, None]:
    """These, and the nodes from each to its attention. A cast among those would keep them from being fused."""
    found = list(reads)
    for node in found:
        readers = node.consumers() if node.definition not in (Shape, ScaledDotProductAttention) else ()
        found += [reader for reader in readers if reader.definition in _CACHE_PATH and reader not in found]
    return dict.fromkeys(found)


@placed(after=[Tune, NarrowToHalf])
class WidenHalfState(Pass):
    """Variables of 16-bit floats become float32, as OpenVINO fails to compile, extend or reset them."""

    stage, required = "back", True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        reads, assigns = ([x for x in graph.nodes_of(op) if _is_half(x.outputs[0])] for op in (ReadValue, Assign))
        for node in graph.nodes_of(ReadValue):
            if (narrowing := _cast_before_beams(node)) is not None:
                narrowing.outputs[0].move_consumers(node.outputs[0])
                graph.remove_node(narrowing.id)
                reads.append(node)
        region, build = _with_cache_paths(reads) | dict.fromkeys(assigns), Build(graph, infer=False)
        widened = cache(lambda x: build(CastCodes, x, dst_type=FLOAT32, name=f"{x.node.name}/wide"))
        for node in region:
            for port, source in enumerate(node.inputs):
                if source and source.node not in region and _is_half(source):
                    node.set_input(port, widened(source))
            y = node.outputs[0]
            if _is_half(y) and (
                outside := [edge for edge in y.consumers if edge[0] not in region and not _widens(edge[0])]
            ):
                narrowed = build(CastCodes, y, dst_type=y.dtype, name=f"{node.name}/narrow")
                y.move_names(narrowed)
                for reader, port in outside:
                    reader.set_input(port, narrowed)
        for node in reads:
            node.attributes["data_type"] = FLOAT32


@placed(before=[FuseForTarget])
class SuggestState(Pass):
    """Notes that --stateful would apply."""

    stage, run_not_recursively = "back", True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        caches = [cache for cache in find_caches(graph) if cache.grows and cache.past.outputs[0].rank > 2]
        if caches and not graph.context.options.stateful:
            graph.context.notice(
                f"{len(caches)} inputs are caches that the model extends and gives back. "
                "--stateful keeps them inside the IR, where OpenVINO decodes much faster."
            )
