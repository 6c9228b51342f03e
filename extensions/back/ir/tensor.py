"""The ways around what OpenVINO's tensor layers do not compute rightly."""

from __future__ import annotations

import numpy as np

from extensions.back.ir.fences import Fence, behind_fence
from extensions.back.ir.tensor_layers import OrderedRange, TrimmedGatherElements, finds_unique_rightly, tiles_rightly
from extensions.common.casts import cast
from extensions.common.sizes import Extent, dimension, extents, positions, product, vector
from extensions.common.tensors import reshaped
from extensions.ops.creation import Range
from extensions.ops.elementwise import Greater, Less, Max, Min, Select
from extensions.ops.indexing import Gather, GatherElements
from extensions.ops.movement import Slice, Tile, Transpose
from extensions.ops.selection import Unique
from extensions.ops.shapes import Reshape, Squeeze
from mo.graph import dims
from mo.graph.dtypes import INT64, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, lowering, optional, rule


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


@rule(*(op.of(Slice.of().shared(), "indices") for op in (GatherElements, TrimmedGatherElements)), group="tune")
def fence_slice_from_gathered_elements(build: Build, node: Node, data: Tensor) -> list[Tensor]:
    """OpenVINO drops a Slice from the start before a GatherElements, though that counts on the sizes that it leaves."""
    return behind_fence(build, node, data)


@lowering(Tile)
def tile_axis_by_axis(build: Build, data: Tensor, repeats: Tensor) -> Tensor | None:
    """Above rank 3, OpenVINO mixes up the layouts of one channel and of open sizes, so each axis is tiled at that."""
    if tiles_rightly(data, repeats):
        return None
    counts = cast(build, build(Reshape, repeats, [data.rank]), INT64)
    for axis, count in enumerate(counts.elements()):
        if count != 1:
            own, sizes = build(Gather, counts, axis, 0), extents(build, data)
            flat = reshaped(build, data, product(sizes[:axis]), sizes[axis], product(sizes[axis + 1 :]))
            sizes[axis] = own * sizes[axis]
            data = reshaped(build, build(Tile, flat, vector(build, 1, own, 1)), *sizes)
    return data


@lowering(Squeeze)
def drop_empty_axes_input(build: Build, data: Tensor, axes: Tensor | None) -> Tensor | None:
    """OpenVINO cannot read an empty list of axes, which means the same as none."""
    return build(Squeeze, data) if axes is not None and axes.size == 0 else None


@rule(Slice.of("data", constant("first"), constant("last"), optional("axes"), constant("strides")), group="tune")
def count_backward_end_from_front(
    build: Build, data: Tensor, first: Array, last: Array, axes: Tensor | None, strides: Array
) -> Tensor | None:
    """OpenVINO tries `x[3:-3:-1]` on the least and greatest size of an open axis, and takes it for always empty."""
    along = range(len(first)) if axes is None else axes.ints()
    ends: list[Extent] = [int(end) for end in last]
    for idx, axis in enumerate(along):
        is_mixed = strides[idx] < 0 <= first[idx] < dims.LARGEST and -dims.LARGEST < last[idx] < 0
        if not is_mixed:
            continue
        if dims.at_most(size := data.shape[axis], -int(last[idx]) - 1):
            ends[idx] = -dims.LARGEST
        elif isinstance(size, int):  # To OpenVINO it may be open still.
            ends[idx] += size
        else:
            end = dimension(build, data, axis) + ends[idx]
            ends[idx] = build(Select, build(Less, end, 0), -(2**30), end)
    if ends == last.tolist():
        return None
    return build(Slice, data, first.astype(INT64), vector(build, *ends), list(along), strides.astype(INT64))


@rule(
    Slice.of("data", constant("first"), constant("last"), optional("axes"), optional(constant("strides"))), group="tune"
)
def count_start_from_front(
    build: Build, node: Node, data: Tensor, first: Array, last: Array, axes: Tensor | None, strides: Array | None
) -> list[Tensor] | None:
    """OpenVINO takes `x[-1:1]` for always empty in the same way, if it knows a bound of the axis."""
    starts: list[Extent] = [int(start) for start in first]
    for idx, axis in enumerate(range(len(first)) if axes is None else axes.ints()):
        is_mixed = -dims.LARGEST < first[idx] < 0 < last[idx] < dims.LARGEST and (strides is None or strides[idx] > 0)
        if is_mixed and isinstance(size := data.shape[axis], int):
            starts[idx] = max(size + int(first[idx]), 0)
        elif is_mixed:
            start = build(Max, dimension(build, data, axis) + starts[idx], 0)
            is_plain = dims.at_most(-int(first[idx]), data.shape[axis])  # Then mo would count it from the end again.
            starts[idx] = build(Fence, start) if is_plain else start
    if starts == first.tolist():
        return None
    rest = (x and cast(build, x, INT64) for x in node.inputs[2:])
    return build.like(node, data, vector(build, *starts), *rest)


@lowering(Unique)
def find_unique_rows(build: Build, node: Node, data: Tensor, axis: int | None) -> list[Tensor] | None:
    """Unique works along the first axis, where OpenVINO's is right."""
    if finds_unique_rightly(node):
        return None
    if axis is None:
        rows, *others = build.like(node, build(Reshape, data, [-1, 1]), axis=0)
        return [build(Squeeze, rows, [1]), *others]
    axis = dims.normalize_axis(axis, data.rank)
    order = np.array([axis, *range(axis), *range(axis + 1, data.rank)])
    rows, *others = build.like(node, build(Transpose, data, order), axis=0)
    return [build(Transpose, rows, np.argsort(order)), *others]


@lowering(Unique)
def give_unique_all_outputs(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """OpenVINO's Unique has no optional outputs."""
    return build.like(node, data, outputs=4) if len(node.outputs) < 4 else None
