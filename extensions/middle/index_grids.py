"""Indexing by grids of positions, as exporters write `x[:, 0] = y` and the masks of attention."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from extensions.common.reshapes import is_reshape, reshaped_like
from extensions.ops.creation import Range
from extensions.ops.elementwise import Add, Mul, Select
from extensions.ops.indexing import Gather, GatherND, ScatterND
from extensions.ops.movement import Broadcast, Concat
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import FLOAT32, INT64
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule

_MAX_DEPTH = 6
_MAX_MASK_LENGTH = 256


class _Grid(NamedTuple):
    """Integers that start at `first` and grow by a fixed stride along each axis. That is 0 for an axis of size 1."""

    first: Dim
    strides: tuple[Dim, ...]


def _grid(tensor: Tensor, depth: int = _MAX_DEPTH) -> _Grid:
    """Raises `Unknown` for a tensor that is not seen to be a grid."""
    node, shape = tensor.node, tensor.shape
    op, sources = node.definition, [source for source in node.inputs if source]
    if tensor.dtype != INT64 or not depth:
        raise Unknown
    if all(dim == 1 for dim in shape):
        return _Grid(tensor.elements()[0], (0,) * len(shape))
    if op is Range:
        return _Grid(sources[0].elements()[0], (sources[2].item(),))
    if tensor.is_constant and (length := max(shape)) == tensor.size <= _MAX_MASK_LENGTH:
        if tensor.ints() == list(range(length)):
            return _Grid(0, tuple(int(dim != 1) for dim in shape))
    if is_reshape(node) and _without_ones(shape) == _without_ones(before := sources[0].shape):
        first, strides = _grid(sources[0], depth - 1)
        kept = (stride for stride, dim in zip(strides, before, strict=True) if dim != 1)
        return _Grid(first, tuple(0 if dim == 1 else next(kept) for dim in shape))
    if op is Broadcast and node.attributes["mode"] != "explicit":
        return _broadcast_grid(sources[0], shape, depth - 1)
    if op in (Add, Mul):
        a, b = (_broadcast_grid(source, shape, depth - 1) for source in sources)
        if op is Add:
            return _Grid(a.first + b.first, tuple(x + y for x, y in zip(a.strides, b.strides, strict=True)))
        for grid, factor in ((a, b), (b, a)):
            if all(stride == 0 for stride in factor.strides):
                return _Grid(grid.first * factor.first, tuple(stride * factor.first for stride in grid.strides))
    raise Unknown


def _without_ones(shape: Shape) -> list[Dim]:
    return [dim for dim in shape if dim != 1]


def _broadcast_grid(tensor: Tensor, shape: Shape, depth: int) -> _Grid:
    lacking = len(shape) - tensor.rank
    if any(dim not in (1, wanted) for dim, wanted in zip(tensor.shape, shape[lacking:], strict=True)):
        raise Unknown
    first, strides = _grid(tensor, depth)
    return _Grid(first, (0,) * lacking + strides)


def _counting(shape: Shape) -> _Grid:
    """The grid that counts through this shape from 0."""
    return _Grid(0, tuple(0 if dim == 1 else dims.product(shape[axis + 1 :]) for axis, dim in enumerate(shape)))


def _coordinates(indices: Tensor) -> list[_Grid]:
    """A grid for each coordinate of the indices of GatherND or ScatterND."""
    parts = [part for part in indices.node.inputs if part]
    if any(part.shape != (*indices.shape[:-1], 1) for part in parts) or len(parts) != indices.shape[-1]:
        raise Unknown
    return [_Grid(first, strides[:-1]) for first, strides in map(_grid, parts)]


def _reshaped(build: Build, data: Tensor, node: Node) -> Tensor | None:
    source = data.node.input(0) if is_reshape(data.node) else None
    return (source and reshaped_like(build, source, node)) or reshaped_like(build, data, node)


@rule(Gather)
def gather_in_order(build: Build, node: Node, data: Tensor, indices: Tensor, axis: Tensor) -> Tensor | None:
    """A Gather whose computed indices count through the whole axis only changes the shape."""
    if indices.is_constant or indices.size != data.shape[axis.item()] or _grid(indices) != _counting(indices.shape):
        return None
    return _reshaped(build, data, node)


@rule(GatherND.of("data", Concat.of().shared(), batch_dims=0))
def gather_nd_in_order(build: Build, node: Node, data: Tensor, indices: Tensor) -> Tensor | None:
    """A GatherND whose coordinates count through the whole tensor only changes the shape."""
    coordinates, shape = _coordinates(indices), indices.shape[:-1]
    if data.shape[: len(coordinates)] != tuple(dims.product(_axes_of(grid, shape)) for grid in coordinates):
        return None
    order = [grid.strides.index(1) for grid in coordinates if 1 in grid.strides]
    if order != [axis for axis, dim in enumerate(shape) if dim != 1]:
        return None
    return _reshaped(build, data, node)


def _axes_of(grid: _Grid, shape: Shape) -> list[Dim]:
    """The length of the one axis along which the grid counts from 0, or nothing if it is all 0."""
    moving = [(stride, dim) for stride, dim in zip(grid.strides, shape, strict=True) if stride != 0]
    if grid.first != 0 or len(moving) > 1 or any(stride != 1 for stride, _ in moving):
        raise Unknown
    return [dim for _, dim in moving]


@rule(ScatterND.of("data", Concat.of().shared(), "updates", reduction="none"))
def scatter_of_slice_to_select(build: Build, data: Tensor, indices: Tensor, updates: Tensor) -> Tensor | None:
    """A ScatterND that writes all of one position of a short axis is a Where, which needs no indices."""
    coordinates, shape = _coordinates(indices), indices.shape[:-1]
    if len(shape) != len(coordinates) or data.dtype != FLOAT32:
        return None
    positions = [
        _Grid(0, tuple(int(other == axis and dim != 1) for other in range(len(shape))))
        for axis, dim in enumerate(shape)
    ]
    partial = [
        axis for axis, dim in enumerate(shape) if (dim, coordinates[axis]) != (data.shape[axis], positions[axis])
    ]
    if len(partial) != 1 or shape[axis := partial[0]] != 1:
        return None
    length, (position, strides) = int(data.shape[axis]), coordinates[axis]
    if any(stride != 0 for stride in strides) or length > _MAX_MASK_LENGTH or not -length <= position < length:
        return None
    mask = np.arange(length) == int(position) % length
    return build(Select, mask.reshape(length, *[1] * (data.rank - axis - 1)), updates, data)
