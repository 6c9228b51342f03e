"""Sizes and positions as tensors, for decompositions to build on. What is known becomes a constant."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from extensions.ops.cast import Cast
from extensions.ops.creation import Range
from extensions.ops.elementwise import Less, Select
from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat
from extensions.ops.shapes import Reshape, Shape, Unsqueeze, is_list
from mo.graph import dims
from mo.graph.dtypes import INT64
from mo.graph.port import Tensor
from mo.middle.build import Build


def dimension(build: Build, data: Tensor, axis: int) -> Tensor:
    """One dimension, as an int64 scalar."""
    if data.facts.shape is not None and isinstance(size := data.shape[axis], int):
        return build.constant(size)
    return build(Gather, build(Shape, data), axis, 0)


def dimensions(build: Build, data: Tensor, axes: Iterable[int]) -> Tensor:
    """Some dimensions, as an int64 list."""
    chosen = list(axes)
    if data.facts.shape is not None and dims.is_static(sizes := [data.shape[axis] for axis in chosen]):
        return build.constant(sizes, INT64)
    return build(Gather, build(Shape, data), chosen, 0)


def positions(build: Build, count: Tensor, axes_behind: int = 0) -> Tensor:
    """0 to count - 1, with axes of size 1 behind, so that it broadcasts along an earlier axis."""
    counted = build(Range, 0, count, 1)
    return build(Unsqueeze, counted, list(range(1, axes_behind + 1))) if axes_behind else counted


def as_type(build: Build, tensor: Tensor, dtype: Any = INT64) -> Tensor:
    return tensor if tensor.dtype == dtype else build(Cast, tensor, dst_type=np.dtype(dtype))


def as_scalar(build: Build, tensor: Tensor) -> Tensor:
    return tensor if tensor.facts.shape == () else build(Reshape, tensor, [])


def as_list(build: Build, tensor: Tensor) -> Tensor:
    """As int64 of rank 1."""
    tensor = as_type(build, tensor)
    return tensor if is_list(tensor) else build(Reshape, tensor, [-1])


def joined(build: Build, *sizes: Tensor | int) -> Tensor:
    """One int64 list of numbers, scalars and lists."""
    return build(Concat, *(as_list(build, x) if isinstance(x, Tensor) else np.array([x]) for x in sizes), axis=0)


def from_the_front(build: Build, indices: Tensor, size: Tensor) -> Tensor:
    """The indices as int64, with `size` added to those that are negative."""
    indices = as_type(build, indices)
    return build(Select, build(Less, indices, 0), indices + size, indices)
