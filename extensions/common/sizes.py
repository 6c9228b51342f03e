"""Builds sizes and positions, for static and dynamic shapes alike. What is known becomes a constant.

An extent is a Python integer where it is known, and otherwise an int64 scalar in the graph. `+ - *` work on both.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from extensions.common.casts import cast
from extensions.ops.creation import Range
from extensions.ops.elementwise import Less, Select
from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat
from extensions.ops.shapes import Reshape, Shape, Unsqueeze, is_list
from mo.graph import dims
from mo.graph.dtypes import INT64, Array
from mo.graph.port import Tensor
from mo.middle.build import Build

Extent: TypeAlias = int | Tensor


def dimension(build: Build, x: Tensor, axis: int) -> Tensor:
    """One dimension, as an int64 scalar."""
    if x.facts.shape is not None:
        if isinstance(size := x.shape[axis], int):
            return build.constant(size)
        axis %= x.rank
    return build(Gather, build(Shape, x), axis, 0)


def dimensions(build: Build, x: Tensor, axes: Iterable[int]) -> Tensor:
    """Some dimensions, as an int64 list."""
    chosen = list(axes)
    if x.facts.shape is not None and dims.is_static(sizes := [x.shape[axis] for axis in chosen]):
        return build.constant(sizes, INT64)
    return build(Gather, build(Shape, x), chosen, 0)


def shared_dimension(build: Build, x: Tensor, axis: int) -> Tensor:
    """As a list. It is read from an input if it can be, so that all layers share it and `x` can be fused."""
    size, holders = x.shape[axis], (parameter.outputs[0] for parameter in build.graph.inputs)
    x = next((entry for entry in holders if not entry.facts.container and size in (entry.facts.shape or ())), x)
    axis = x.shape.index(size)
    return build(Shape, x, start=axis, end=axis + 1)


def extents(build: Build, x: Tensor) -> list[Extent]:
    return [size if isinstance(size, int) else build(Gather, build(Shape, x), i, 0) for i, size in enumerate(x.shape)]


def as_extent(build: Build, size: Tensor) -> Extent:
    """From an integer tensor of one element."""
    return int(size.item()) if size.is_constant else as_index(build, size)


def product(sizes: Iterable[Extent]) -> Extent:
    result: Extent = 1
    for size in sizes:
        result = size if result == 1 else result * size
    return result


def quotient(size: Extent, divisor: Extent) -> Extent:
    """Rounded down, for extents that are not negative."""
    return size // divisor if isinstance(size, int) and isinstance(divisor, int) else size / divisor  # type: ignore[return-value]


def as_scalar(build: Build, tensor: Tensor) -> Tensor:
    return tensor if tensor.facts.shape == () else build(Reshape, tensor, [])


def as_index(build: Build, tensor: Tensor) -> Tensor:
    """As an int64 scalar."""
    return cast(build, as_scalar(build, tensor), INT64)


def as_list(build: Build, tensor: Tensor) -> Tensor:
    """As int64 of rank 1."""
    tensor = cast(build, tensor, INT64)
    return tensor if is_list(tensor) else build(Reshape, tensor, [-1])


def vector(build: Build, *sizes: Extent) -> Tensor:
    """One int64 list of numbers, scalars and lists."""
    if not any(isinstance(size, Tensor) for size in sizes):
        return build.constant(sizes, INT64)
    return build(Concat, *(_as_part(build, size) for size in sizes), axis=0)


def _as_part(build: Build, size: Extent) -> Tensor | Array:
    if not isinstance(size, Tensor):
        return np.array([size], INT64)
    size = cast(build, size, INT64)
    if size.facts.shape == ():
        return build(Unsqueeze, size, [0])
    return size if size.facts.shape is not None and size.rank == 1 else build(Reshape, size, [-1])


def positions(build: Build, count: Extent, axes_behind: int = 0) -> Tensor:
    """0 to count - 1. With axes of size 1 behind, it broadcasts along an earlier axis."""
    counted = build(Range, 0, cast(build, count, INT64), 1)
    return build(Unsqueeze, counted, list(range(1, axes_behind + 1))) if axes_behind else counted


def from_the_front(build: Build, indices: Tensor, size: Extent) -> Tensor:
    """The indices as int64, with `size` added to those that are negative."""
    indices = cast(build, indices, INT64)
    return build(Select, build(Less, indices, 0), indices + size, indices)
