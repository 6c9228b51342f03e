"""Sizes for decompositions that serve static and dynamic shapes alike.

An extent is a Python integer where it is known, and otherwise an int64 scalar in the graph. `+ - *` work on both.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from extensions.ops.cast import Cast
from extensions.ops.creation import Range
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Concat, Slice
from extensions.ops.shapes import Reshape, Shape, Unsqueeze
from mo.graph.dtypes import INT64
from mo.graph.port import Tensor
from mo.middle.build import Build

Extent: TypeAlias = int | Tensor

END = 2**31 - 1


def extents(build: Build, x: Tensor) -> list[Extent]:
    return [size if isinstance(size, int) else build(Gather, build(Shape, x), i, 0) for i, size in enumerate(x.shape)]


def as_extent(build: Build, size: Tensor) -> Extent:
    """From an integer tensor of one element."""
    return int(size.item()) if size.is_constant else cast(build, build(Reshape, size, []) if size.rank else size, INT64)


def product(sizes: Iterable[Extent]) -> Extent:
    result: Extent = 1
    for size in sizes:
        result = size if result == 1 else result * size
    return result


def quotient(size: Extent, divisor: Extent) -> Extent:
    """Rounded down, for extents that are not negative."""
    return size // divisor if isinstance(size, int) and isinstance(divisor, int) else size / divisor  # type: ignore[return-value]


def cast(build: Build, x: Extent, dtype: Any) -> Tensor:
    if not isinstance(x, Tensor):
        return build.constant(x, dtype)
    return x if x.dtype == dtype else build(Cast, x, dst_type=np.dtype(dtype))


def vector(build: Build, *sizes: Extent) -> Tensor:
    if not any(isinstance(size, Tensor) for size in sizes):
        return build.constant(sizes, INT64)
    parts = [build(Unsqueeze, size, [0]) if isinstance(size, Tensor) else np.array([size], INT64) for size in sizes]
    return build(Concat, *parts, axis=0)


def reshaped(build: Build, x: Tensor, *sizes: Extent) -> Tensor:
    return build(Reshape, x, vector(build, *sizes), special_zero=False)


def sliced(build: Build, x: Tensor, axis: int, start: Extent, end: Extent = END) -> Tensor:
    return build(Slice, x, vector(build, start), vector(build, end), [axis])


def zeros(build: Build, dtype: Any, *sizes: Extent) -> Tensor:
    return build(Broadcast, np.zeros((), dtype), vector(build, *sizes))


def zero_padded(build: Build, x: Tensor, axis: int, amount: Extent) -> Tensor:
    """With more elements at the end of one axis."""
    if amount == 0:
        return x
    sizes = extents(build, x)
    sizes[axis] = amount
    return build(Concat, x, zeros(build, x.dtype, *sizes), axis=axis)


def positions(build: Build, count: Extent) -> Tensor:
    """0, 1, ..., count - 1."""
    return build(Range, np.int64(0), cast(build, count, INT64), np.int64(1))
