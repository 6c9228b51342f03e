"""Decompositions of the ops that read or write at given indices."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.common.casts import cast, working_float
from extensions.common.sizes import dimension, dimensions, from_the_front, positions, vector
from extensions.ops.elementwise import Equal, Mod, Select
from extensions.ops.indexing import Gather, GatherND, ScatterElements, ScatterND, TensorScatter
from extensions.ops.movement import Broadcast, Concat
from extensions.ops.reduce import CumProd, CumSum, ReduceMax, ReduceMin, ReduceProd, ReduceSum
from extensions.ops.shapes import Reshape, Shape, Squeeze, Unsqueeze
from mo.graph import dims
from mo.graph.dtypes import BOOL, INT32, INT64, is_integer
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.pad import Pad

_REDUCTIONS = {"add": ReduceSum, "mul": ReduceProd, "max": ReduceMax, "min": ReduceMin}
_RUNNING = {"add": CumSum, "mul": CumProd}
_MAX_DENSE_ELEMENTS = 2**28


@lowering(GatherND)
def gather_with_batch_coordinates(build: Build, data: Tensor, indices: Tensor, batch_dims: int) -> Tensor | None:
    """Without batch_dims, each index states its own batch."""
    if not batch_dims:
        return None
    column = vector(build, dimensions(build, indices, range(indices.rank - 1)), 1)
    batches = [
        build(Broadcast, positions(build, dimension(build, indices, axis), indices.rank - 1 - axis), column)
        for axis in range(batch_dims)
    ]
    return build(GatherND, data, build(Concat, *batches, cast(build, indices, INT64), axis=indices.rank - 1))


@lowering(TensorScatter)
def write_cache_by_scatter(
    build: Build, cache: Tensor, update: Tensor, write_indices: Tensor | None, axis: int, mode: str
) -> Tensor:
    """TensorScatter writes each element at its position plus the batch's start."""
    axis = dims.normalize_axis(axis, cache.rank)
    places = positions(build, dimension(build, update, axis), cache.rank - 1 - axis)
    if write_indices is not None:
        places += build(Unsqueeze, write_indices, list(range(1, cache.rank)))
        if mode == "circular":
            places = build(Mod, places, dimension(build, cache, axis))
    return build(ScatterElements, cache, build(Broadcast, places, build(Shape, update)), update, axis=axis)


@lowering(ScatterND, priority=Priority.EARLY)
def scatter_whole_tensors(build: Build, node: Node, data: Tensor, indices: Tensor, updates: Tensor) -> Tensor | None:
    """An index without coordinates becomes index 0 along a new axis."""
    if indices.shape[-1] != 0:
        return None
    zeros = build(Broadcast, 0, vector(build, dimensions(build, indices, range(indices.rank - 1)), 1))
    return build(Squeeze, build.like(node, build(Unsqueeze, data, [0]), zeros, updates)[0], [0])


@lowering(ScatterElements, ScatterND)
def scatter_mean_by_sums(
    build: Build, node: Node, data: Tensor, indices: Tensor, updates: Tensor, reduction: str
) -> Tensor | None:
    """A mean is a sum over a count. That of integers is rounded down."""
    if reduction != "mean":
        return None
    wide = INT64 if is_integer(data.dtype) else working_float(data.dtype)

    def summed(initial: Tensor, added: Tensor) -> Tensor:
        return build.like(node, initial, indices, added, reduction="add")[0]

    total = summed(cast(build, data, wide), cast(build, updates, wide))
    count = summed(*(build(Broadcast, np.ones((), wide), build(Shape, like)) for like in (data, updates)))
    if wide == INT64:
        total -= build(Mod, total, count)
    return cast(build, total / count, data.dtype)


@lowering(ScatterElements)
def reduce_scattered_elements(
    build: Build, node: Node, data: Tensor, indices: Tensor, updates: Tensor, axis: int, reduction: str
) -> Tensor | None:
    """Where the opset lacks the reduction, each element is reduced with all the updates that could address it."""
    if not _lacks_reduction(build, reduction):
        return None
    axis = dims.normalize_axis(axis, data.rank)
    size = dimension(build, data, axis)
    places = from_the_front(build, indices, size)
    if any(data.shape[other] != indices.shape[other] for other in range(data.rank) if other != axis):
        lacking = (build(Shape, data) - build(Shape, indices)) * (np.arange(data.rank) != axis).astype(INT64)
        places = build(Pad, places, [0] * data.rank, lacking, np.array(-1))
        updates = build(Pad, updates, [0] * data.rank, lacking)
    return _reduced_densely(build, node, data, places, updates, axis, reduction)


@lowering(ScatterND)
def reduce_scattered_slices(
    build: Build, node: Node, data: Tensor, indices: Tensor, updates: Tensor, reduction: str
) -> Tensor | None:
    """Where the opset lacks the reduction, each slice is reduced with all the updates."""
    if not _lacks_reduction(build, reduction):
        return None
    depth = int(indices.shape[-1])
    indexed, rest = dimensions(build, data, range(depth)), dimensions(build, data, range(depth, data.rank))
    strides = [_product(build, dimensions(build, data, range(axis + 1, depth))) for axis in range(depth)]
    coordinates = from_the_front(build, build(Reshape, indices, [-1, depth]), indexed)
    places = build(ReduceSum, coordinates * vector(build, *strides), [1])

    def as_rows(tensor: Tensor, count: Tensor) -> Tensor:
        return build(Reshape, tensor, vector(build, count, _product(build, rest)), special_zero=False)

    rows, new_rows = as_rows(data, _product(build, indexed)), as_rows(updates, dimension(build, places, 0))
    reduced = _reduced_densely(build, node, rows, places, new_rows, 0, reduction)
    return build(Reshape, reduced, build(Shape, data), special_zero=False)


def _lacks_reduction(build: Build, reduction: str) -> bool:
    return reduction in _REDUCTIONS and reduction not in build.target.scatter_reductions


def _product(build: Build, sizes: Tensor) -> Tensor:
    return build(ReduceProd, sizes, [0])


def _reduced_densely(
    build: Build, node: Node, data: Tensor, places: Tensor, updates: Tensor, axis: int, reduction: str
) -> Tensor:
    elements = data.size * updates.shape[axis]
    if dims.bounds(elements)[0] > _MAX_DENSE_ELEMENTS:
        raise Unknown
    if not isinstance(elements, int):
        node.graph.context.notice(
            f"{node.describe()} needs memory for its data times its number of updates at this opset. "
            f"From opset {ScatterND.first_opset(reduction)} on it does not."
        )
    dtype = data.dtype
    if dtype == BOOL:
        data, updates = cast(build, data, INT32), cast(build, updates, INT32)
    own = build(Unsqueeze, data, [axis + 1])
    everywhere = positions(build, dimension(build, data, axis), data.rank - axis)
    neutral: Any = {"add": 0, "mul": 1}.get(reduction, own)
    hits = build(Equal, build(Unsqueeze, places, [axis]), everywhere)
    candidates = build(Select, hits, build(Unsqueeze, updates, [axis]), neutral)
    group = build(Concat, own, candidates, axis=axis + 1)
    if is_integer(dtype) and reduction in _RUNNING:  # ONNX Runtime reduces integers as float64.
        return build(Gather, build(_RUNNING[reduction], group, axis + 1, reverse=True), 0, axis + 1)
    return cast(build, build(_REDUCTIONS[reduction], group, [axis + 1], keepdims=False), dtype)
