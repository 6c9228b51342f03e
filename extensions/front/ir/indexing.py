"""Layers that read, write or find elements by position."""

from __future__ import annotations

from typing import Literal

import numpy as np

from extensions.common.casts import cast
from extensions.common.sizes import as_list, extents, positions, product
from extensions.common.tensors import reshaped
from extensions.ops.elementwise import And, Less, Select
from extensions.ops.indexing import Gather, GatherElements, GatherND, ScatterElements, ScatterND
from extensions.ops.movement import Broadcast, Transpose
from extensions.ops.reduce import TopK
from extensions.ops.selection import NonZero, Unique
from extensions.ops.shapes import Shape, Unsqueeze
from mo.front.ir.rows import reads, renames
from mo.graph import dims
from mo.graph.dtypes import INT32, INT64, DType
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import ModelError

_REDUCTIONS = {"sum": "add", "prod": "mul", "copy": "none", "sub": "add"}

renames(GatherElements, "GatherElements", 6, axis="axis")


@reads("Gather", 1, 7, 8)
def gather(build: Build, data: Tensor, indices: Tensor, axis: Tensor, *, batch_dims: int = 0) -> Tensor:
    if batch_dims < 0:
        batch_dims += indices.rank
    if not batch_dims:
        return build(Gather, data, indices, np.int64(axis.item()))
    along = dims.normalize_axis(axis.item(), data.rank)
    if batch_dims > min(along, indices.rank):
        raise ModelError(f"its batch_dims {batch_dims} exceed its axis or the rank of its indices")
    # The batch axes join the gathered one, and each entry's indices move to its part of that.
    between, sizes = list(range(batch_dims, along)), extents(build, data)
    batch, length = sizes[:batch_dims], sizes[along]
    moved = build(Transpose, data, [*between, *range(batch_dims), *range(along, data.rank)])
    flat = reshaped(build, moved, *sizes[batch_dims:along], product(batch) * length, *sizes[along + 1 :])
    starts = reshaped(build, positions(build, product(batch)) * length, *batch, *[1] * (indices.rank - batch_dims))
    indices = cast(build, indices, INT64)
    within = build(Select, build(Less, indices, 0), indices + length, indices)
    is_inside = build(And, build(Less, -1, within), build(Less, within, length))  # Else it would reach a neighbour.
    found = build(Gather, flat, build(Select, is_inside, within + starts, product(batch) * length), len(between))
    return build(Transpose, found, [*range(len(between), along), *range(len(between)), *range(along, found.rank)])


@reads("GatherND", 5)
def gather_nd_with_flat_batch(build: Build, data: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    found = build(GatherND, data, indices, batch_dims=batch_dims)
    return reshaped(build, found, -1, *extents(build, found)[batch_dims:]) if batch_dims > 1 else found


@reads("ScatterElementsUpdate", 3, 12)
def scatter_elements(
    build: Build,
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    axis: Tensor,
    *,
    reduction: Literal["none", "copy", "sum", "prod", "min", "max"] = "none",
    use_init_val: bool = True,
) -> Tensor:
    reduce, along = _REDUCTIONS.get(reduction, reduction), axis.item()
    if not use_init_val and reduce != "none":
        neutral = updates  # For an extreme, any of them will do.
        if reduce in ("add", "mul"):
            neutral = build(Broadcast, np.array(reduce == "mul", data.dtype), build(Shape, updates))
        data = build(ScatterElements, data, indices, neutral, axis=along)
    return build(ScatterElements, data, indices, updates, axis=along, reduction=reduce)


@reads("ScatterNDUpdate", 3, 4, 15)
def scatter_nd(
    build: Build,
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    *,
    reduction: Literal["none", "copy", "sum", "sub", "prod", "min", "max"] = "none",
) -> Tensor:
    updates = -updates if reduction == "sub" else updates
    return build(ScatterND, data, indices, updates, reduction=_REDUCTIONS.get(reduction, reduction))


@reads("ScatterUpdate", 3)
def scatter_slices(build: Build, data: Tensor, indices: Tensor, updates: Tensor, axis: Tensor) -> Tensor:
    along = dims.normalize_axis(axis.item(), data.rank)

    def to_front(x: Tensor, count: int) -> Tensor:
        return build(Transpose, x, [*range(along, along + count), *range(along), *range(along + count, x.rank)])

    places = build(Unsqueeze, indices, [indices.rank])
    written = build(ScatterND, to_front(data, 1), places, to_front(updates, indices.rank))
    return build(Transpose, written, [*range(1, along + 1), 0, *range(along + 1, data.rank)])


@reads("NonZero", 3)
def non_zero(build: Build, data: Tensor, *, output_type: DType = INT64) -> Tensor:
    return cast(build, build(NonZero, data), output_type)


@reads("TopK", 1, 3, 11)
def top_k(
    build: Build,
    data: Tensor,
    k: Tensor,
    *,
    axis: int,
    mode: Literal["max", "min"],
    sort: Literal["value", "index", "none"],
    stable: bool = False,
    index_element_type: DType = INT32,
) -> list[Tensor]:
    """The op is always stable, and any order will do for "none"."""
    k = as_list(build, k)
    values, indices = build.all(TopK, data, k, axis=axis, largest=mode == "max")
    if sort == "index":
        indices, order = build.all(TopK, indices, k, axis=axis, largest=False)
        values = build(GatherElements, values, order, axis=axis)
    return [values, cast(build, indices, index_element_type)]


@reads("Unique", 10)
def unique(
    build: Build,
    data: Tensor,
    axis: Tensor | None = None,
    *,
    sorted: bool = True,
    index_element_type: DType = INT64,
    count_element_type: DType = INT64,
) -> list[Tensor]:
    values, first, inverse, counts = build.all(Unique, data, outputs=4, axis=axis and axis.item(), sorted=sorted)
    first, inverse = (cast(build, indices, index_element_type) for indices in (first, inverse))
    return [values, first, inverse, cast(build, counts, count_element_type)]
