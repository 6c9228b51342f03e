"""Decompositions of the ops that cut, repeat and rearrange."""

from __future__ import annotations

import numpy as np

from extensions.common.sizes import as_list, dimensions, vector
from extensions.ops.indexing import Gather, ScatterElements
from extensions.ops.movement import Broadcast, Slice, Tile, Transpose
from extensions.ops.shapes import Unsqueeze
from extensions.ops.split import ChunkSplit, Split, VariadicSplit
from extensions.ops.strided_slice import Cut, StridedSlice, plan_of
from mo.graph import dims
from mo.graph.dtypes import INT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering


@lowering(Transpose)
def state_reversed_order(build: Build, data: Tensor, order: Tensor | None) -> Tensor | None:
    """A Transpose with an empty order reverses the axes."""
    if order is not None and order.size != 0:
        return None
    return data if data.rank < 2 else build(Transpose, data, list(reversed(range(data.rank))))


@lowering(Broadcast)
def broadcast_by_position(build: Build, data: Tensor, target: Tensor, axes_mapping: Tensor | None) -> Tensor | None:
    """Mapped axes are put in their places by an Unsqueeze."""
    if axes_mapping is None:
        return None
    rank = int(target.size)
    mapped = dims.normalize_axes(axes_mapping.ints(), rank)
    added = [axis for axis in range(rank) if axis not in mapped]
    return build(Broadcast, build(Unsqueeze, data, added) if added else data, target)


@lowering(Broadcast, priority=Priority.SPELL_OUT)
def tile_scalar(build: Build, data: Tensor, target: Tensor, axes_mapping: Tensor | None) -> Tensor | None:
    """Opset 7 has no Expand, but a Tile can repeat a scalar."""
    if data.rank or axes_mapping:
        return None
    return build(Tile, build(Unsqueeze, data, list(range(int(target.size)))), target)


@lowering(Slice)
def slice_every_axis(
    build: Build, data: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None, steps: Tensor | None
) -> Tensor | None:
    """With axes that come at run time, the bounds are spread over all axes."""
    if axes is None or axes.is_constant:
        return None

    def spread(given: Tensor | None, default: int) -> Tensor | None:
        others = np.full(data.rank, default, INT64)
        return given and build(ScatterElements, others, as_list(build, axes), as_list(build, given))

    return build(Slice, data, spread(starts, 0), spread(ends, dims.END), list(range(data.rank)), spread(steps, 1))


@lowering(StridedSlice)
def strided_slice_to_slice(
    build: Build, node: Node, data: Tensor, begin: Tensor, end: Tensor, strides: Tensor | None
) -> Tensor:
    """StridedSlice is a Slice for its ranges, a Gather for each index and an Unsqueeze for new axes."""
    cuts, added = plan_of(node, data.rank, int(begin.size))

    def entry(given: Tensor, cut: Cut) -> Tensor:
        return build(Gather, as_list(build, given), cut.entry, 0)

    ranges = []
    for cut in cuts:
        if not cut.is_index:
            step = build.constant(1) if strides is None else entry(strides, cut)
            bounds = entry(begin, cut), entry(end, cut)
            if not (cut.uses_begin and cut.uses_end):
                bounds = cut.bounds(*bounds, step.item())
            ranges.append((*bounds, cut.axis, step))
    if ranges:
        data = build(Slice, data, *(vector(build, *column) for column in zip(*ranges, strict=True)))
    for cut in reversed(cuts):
        if cut.is_index:
            data = build(Gather, data, entry(begin, cut), cut.axis)
    return build(Unsqueeze, data, added) if added else data


@lowering(ChunkSplit)
def split_into_chunks(build: Build, data: Tensor, axis: Tensor, num_splits: int) -> list[Tensor]:
    """Chunks are equal parts, or parts whose lengths are worked out."""
    if num_splits == 1 or (data.facts.shape is not None and data.shape[axis.item()] % num_splits == 0):
        return build.all(Split, data, axis, num_splits=num_splits)
    length = dimensions(build, data, [axis.item()])
    chunk = (length + (num_splits - 1)) / num_splits
    lengths = vector(build, *[chunk] * (num_splits - 1), length - chunk * (num_splits - 1))
    return build.all(VariadicSplit, data, axis, lengths, outputs=num_splits)


@lowering(VariadicSplit)
def state_remaining_length(build: Build, data: Tensor, axis: Tensor, lengths: Tensor) -> list[Tensor] | None:
    """A length of -1 becomes what the others leave."""
    if -1 not in (sizes := lengths.ints()):
        return None
    rest = dimensions(build, data, [axis.item()]) - (sum(sizes) + 1)
    return build.all(VariadicSplit, data, axis, vector(build, *(rest if size == -1 else size for size in sizes)))


@lowering(VariadicSplit)
def split_by_slices(build: Build, node: Node, data: Tensor, axis: Tensor, lengths: Tensor) -> list[Tensor] | None:
    """Parts whose lengths come at run time are slices."""
    if lengths.is_constant:
        return None
    parts, start = [], build.constant([0])
    for idx in range(len(node.outputs)):
        end = start + build(Gather, as_list(build, lengths), [idx], 0)
        parts.append(build(Slice, data, start, end, [axis.item()]))
        start = end
    return parts
