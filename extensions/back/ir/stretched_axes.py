"""OpenVINO takes an open size for unchanged by an Expand, unless it knows the target's from another shape."""

from __future__ import annotations

from extensions.back.ir.fences import FAR, only_reshapes, upstream
from extensions.common.sizes import Extent, as_list, dimensions, vector
from extensions.ops.elementwise import Equal, Select
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Concat, Slice
from extensions.ops.shapes import Shape
from extensions.ops.split import VariadicSplit
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


def _only_picks(node: Node) -> bool:
    if node.definition in (Gather, Slice, VariadicSplit):
        return all(x is None or x.is_constant for x in node.inputs[1:])
    return node.definition is Concat or only_reshapes(node)


def _is_from_shapes(target: Tensor) -> bool:
    sources = list(upstream(target, _only_picks, FAR))
    ends = (x for x in sources if not x.is_constant and not _only_picks(x.node))
    return len(sources) < FAR and all(issubclass(x.node.definition or object, Shape) for x in ends)


@rule(Broadcast.of(mode="bidirectional"), group="tune")
def state_stretched_sizes(build: Build, node: Node, data: Tensor, target: Tensor) -> Tensor | None:
    """If a computed size may stretch an open one, the target becomes the result's whole shape."""
    shape, asked = node.outputs[0].shape, target.elements()
    stretched = [
        axis
        for axis in range(-min(data.rank, len(asked)), 0)
        if not isinstance(shape[axis], int)
        and shape[axis] != data.shape[axis]
        and not isinstance(data.shape[axis], int)
    ]
    if not stretched or _is_from_shapes(target):
        return None

    def size(axis: int) -> Extent:
        if isinstance(known := shape[axis], int):
            return known
        if axis >= -data.rank and known == data.shape[axis]:
            return dimensions(build, data, [data.rank + axis])
        stated = build(Gather, as_list(build, target), [len(asked) + axis], 0)
        if axis not in stretched or dims.differ(asked[axis], 1):
            return stated
        return build(Select, build(Equal, stated, 1), dimensions(build, data, [data.rank + axis]), stated)

    return build(Broadcast, data, vector(build, *map(size, range(-len(shape), 0))))
