"""Builds tensors from extents, and pieces of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.common.sizes import Extent, extents, vector
from extensions.ops.movement import Broadcast, Concat, Slice
from extensions.ops.shapes import Reshape
from mo.graph import dims
from mo.graph.port import Tensor
from mo.middle.build import Build


def reshaped(build: Build, x: Tensor, *sizes: Extent) -> Tensor:
    """A size of 0 means 0, and copies no dimension."""
    return build(Reshape, x, vector(build, *sizes), special_zero=False)


def sliced(build: Build, x: Tensor, axis: int, start: Extent, end: Extent = dims.END) -> Tensor:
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


def flipped(build: Build, x: Tensor, axis: int = 0) -> Tensor:
    return build(Slice, x, [-1], [-dims.END], [axis], [-1])


def per_channel(build: Build, values: Tensor, rank: int) -> Tensor:
    """A vector, ready to broadcast along axis 1 of a tensor of this rank."""
    return build(Reshape, values, [1, -1, *[1] * (rank - 2)])
