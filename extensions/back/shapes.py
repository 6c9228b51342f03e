"""Decompositions of the ops that read or change a shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.common.casts import cast
from extensions.common.sizes import as_list, dimensions, vector
from extensions.ops.indexing import Gather, ScatterElements
from extensions.ops.movement import Slice
from extensions.ops.reduce import ReduceProd
from extensions.ops.selection import NonZero
from extensions.ops.shapes import Flatten, Identity, Rank, Reshape, Shape, Size, Squeeze, Unsqueeze
from mo.graph import dims
from mo.graph.dtypes import INT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(Identity)
def skip_identity(data: Tensor) -> Tensor:
    """An Identity that the target lacks is its input."""
    return data


@lowering(Shape)
def read_whole_shape(build: Build, data: Tensor, start: int, end: int | None, output_type: Any) -> Tensor | None:
    """Some dimensions, or those of another type, come from the whole int64 shape."""
    if not start and end is None:
        return None if output_type == INT64 else cast(build, build(Shape, data), output_type)
    if data.facts.shape is None:
        chosen = build(Slice, build(Shape, data), [start], [dims.END if end is None else end], [0])
    else:
        chosen = dimensions(build, data, range(data.rank)[start:end])
    return cast(build, chosen, output_type)


@lowering(Rank)
def rank_from_shape(build: Build, data: Tensor, output_type: Any) -> Tensor:
    """The rank is the length of the shape."""
    return build(Reshape, build(Shape, build(Shape, data), output_type=output_type), [])


@lowering(Size)
def size_from_shape(build: Build, data: Tensor) -> Tensor:
    """The size is the product of the shape."""
    return build(ReduceProd, build(Shape, data), [0], keepdims=False)


@lowering(Flatten)
def flatten_to_reshape(build: Build, node: Node, data: Tensor, axis: int) -> Tensor:
    """Flatten is a Reshape, to a constant target where there is one."""
    rows, columns = node.outputs[0].shape
    if isinstance(columns, int) and columns:
        return build(Reshape, data, [rows if isinstance(rows, int) and rows else -1, columns])
    if isinstance(rows, int) and rows:
        return build(Reshape, data, [rows, -1])
    if axis == 1 and build.target.infers_beside_zero:
        return build(Reshape, data, [0, -1])
    parts = build(Shape, data, end=axis), build(Shape, data, start=axis)
    target = vector(build, *(build(ReduceProd, part, [0]) for part in parts))
    return build(Reshape, data, target, special_zero=False)


@lowering(Squeeze)
def squeeze_by_reshape(build: Build, data: Tensor, axes: Tensor | None) -> Tensor | None:
    """With axes that come at run time, Squeeze is a Reshape to the other dimensions."""
    if axes is None or axes.is_constant:
        return None
    kept = _other_axes(build, axes, data.rank)
    return build(Reshape, data, build(Gather, build(Shape, data), kept, 0), special_zero=False)


@lowering(Unsqueeze)
def unsqueeze_by_reshape(build: Build, data: Tensor, axes: Tensor) -> Tensor | None:
    """With axes that come at run time, Unsqueeze is a Reshape that spreads the dimensions among ones."""
    if axes.is_constant:
        return None
    ones = np.ones(data.rank + int(axes.size), INT64)
    if not data.rank:
        return build(Reshape, data, ones)
    target = build(ScatterElements, ones, _other_axes(build, axes, len(ones)), build(Shape, data))
    return build(Reshape, data, target, special_zero=False)


def _other_axes(build: Build, axes: Tensor, rank: int) -> Tensor:
    if (count := int(axes.size)) == rank:
        return build.constant([])
    is_other = build(ScatterElements, np.ones(rank, INT64), as_list(build, axes), np.zeros(count, INT64))
    return build(Reshape, build(NonZero, is_other), [rank - count])
