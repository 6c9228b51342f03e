"""The ways around what OpenVINO's tensor layers do not compute rightly."""

from __future__ import annotations

from extensions.back.ir.tensor_layers import OrderedRange, TrimmedGatherElements
from extensions.back.positions import dimension, positions
from extensions.ops.creation import Range
from extensions.ops.elementwise import Greater, Max, Min, Select
from extensions.ops.indexing import Gather, GatherElements
from extensions.ops.selection import Unique
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(Range)
def clamp_range_limit(build: Build, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    """OpenVINO counts on where the limit lies behind the start, so such a limit is moved to the start."""
    if delta.is_constant:
        return build(OrderedRange, start, build(Max if delta.item() > 0 else Min, start, limit), delta)
    reachable = build(Select, build(Greater, delta, 0), build(Max, start, limit), build(Min, start, limit))
    return build(OrderedRange, start, reachable, delta)


@lowering(GatherElements)
def trim_data_to_indices(build: Build, data: Tensor, indices: Tensor, axis: int) -> Tensor | None:
    """OpenVINO wants the data no larger than the indices along the other axes."""
    axis = dims.normalize_axis(axis, data.rank)
    larger = [other for other in range(data.rank) if other != axis and data.shape[other] != indices.shape[other]]
    if not larger:
        return None
    for other in larger:  # It would drop a Slice here, and then read out of bounds.
        data = build(Gather, data, positions(build, dimension(build, indices, other)), other)
    return build(TrimmedGatherElements, data, indices, axis=axis)


@lowering(Unique)
def give_unique_all_outputs(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """OpenVINO's Unique has no optional outputs."""
    return build.like(node, data, outputs=4) if len(node.outputs) < 4 else None
