"""Operations that make, copy and rearrange tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from extensions.common.sizes import dimensions, vector
from extensions.front.nnef.arguments import END, check_axes, check_length, check_positive
from extensions.ops.cast import Cast
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Concat, Slice, Tile, Transpose
from extensions.ops.shapes import Identity, Reshape, Squeeze, Unsqueeze
from extensions.ops.split import Split, VariadicSplit
from mo.front.nnef.mapping import extract, extractor
from mo.graph import dims
from mo.graph.dtypes import DType
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import ModelError

extract("copy", Identity)


@extractor("copy_n")
def copy_n(build: Build, x: Tensor, times: int) -> list[Tensor]:
    assert build.origin is not None
    if times != len(build.origin.outputs):
        raise ModelError(f"it gives {times} tensors, and not {len(build.origin.outputs)}")
    return [build(Identity, x) for _ in range(times)]


@extractor("update")
def update(build: Build, variable: Tensor, value: Tensor) -> Tensor:
    if variable.rank != value.rank or any(map(dims.differ, variable.shape, value.shape)):
        raise ModelError("the value must have the variable's shape")
    return build(Identity, value)


@extractor("constant")
def constant(build: Build, shape: list[int], value: list[Any], dtype: DType) -> Tensor:
    if len(value) == math.prod(shape):
        return build.constant(np.array(value, dtype).reshape(shape))
    if len(value) != 1:
        raise ModelError(f"{len(value)} values do not fill the shape {shape}")
    return build(Broadcast, np.array(value[0], dtype), shape)


@extractor("cast")
def cast(build: Build, x: Tensor, dtype: DType) -> Tensor:
    return build(Cast, x, dst_type=dtype)


@extractor("reshape")
def reshape(build: Build, x: Tensor, shape: list[int], axis_start: int, axis_count: int) -> Tensor:
    end = x.rank if axis_count == -1 else axis_start + axis_count
    if not 0 <= axis_start <= end <= x.rank:
        raise ModelError(f"axis_start {axis_start} and axis_count {axis_count} do not fit the rank {x.rank}")
    if axis_start + len(shape) == end:
        return build(Reshape, x, vector(build, *[0] * axis_start, *shape, *[0] * (x.rank - end)))
    return build(Reshape, x, vector(build, *[0] * axis_start, *shape, dimensions(build, x, range(end, x.rank))))


@extractor("transpose")
def transpose(build: Build, x: Tensor, axes: list[int]) -> Tensor:
    return build(Transpose, x, [*axes, *range(len(axes), x.rank)])


@extractor("squeeze")
def squeeze(build: Build, x: Tensor, axes: list[int]) -> Tensor:
    check_axes(axes, x.rank)
    return build(Squeeze, x, axes) if axes else x


@extractor("unsqueeze")
def unsqueeze(build: Build, x: Tensor, axes: list[int]) -> Tensor:
    check_axes(axes, x.rank + len(axes))
    return build(Unsqueeze, x, axes) if axes else x


@extractor("concat")
def concat(build: Build, values: list[Tensor], axis: int) -> Tensor:
    if not values:
        raise ModelError("it has no values")
    check_axes([axis], values[0].rank)
    return build(Concat, *values, axis=axis)


@extractor("stack")
def stack(build: Build, values: list[Tensor], axis: int) -> Tensor:
    return concat(build, [unsqueeze(build, x, [axis]) for x in values], axis)


@extractor("split")
def split(build: Build, x: Tensor, axis: int, ratios: list[int]) -> list[Tensor]:
    check_axes([axis], x.rank)
    check_positive("ratios", ratios, len(ratios) or 1)
    size, total = x.shape[axis], sum(ratios)
    if dims.differ(size % total, 0):
        raise ModelError(f"the ratios {ratios} do not divide {size}")
    if len(set(ratios)) == 1:
        return build.all(Split, x, axis, num_splits=len(ratios))
    if isinstance(size, int):
        return build.all(VariadicSplit, x, axis, [size // total * ratio for ratio in ratios], outputs=len(ratios))
    return build.all(VariadicSplit, x, axis, dimensions(build, x, [axis]) / total * ratios, outputs=len(ratios))


@extractor("unstack")
def unstack(build: Build, x: Tensor, axis: int) -> list[Tensor]:
    check_axes([axis], x.rank)
    assert build.origin is not None
    if dims.differ(x.shape[axis], count := len(build.origin.outputs)):
        raise ModelError(f"it gives {x.shape[axis]} tensors, and not {count}")
    return [build(Squeeze, part, [axis]) for part in build.all(Split, x, axis, num_splits=count)]


@extractor("slice")
def sliced(build: Build, x: Tensor, axes: list[int], begin: list[int], end: list[int], stride: list[int]) -> Tensor:
    check_axes(axes, x.rank)
    stride = stride or [1] * len(axes)
    for name, values in ("begin", begin), ("end", end), ("stride", stride):
        check_length(name, values, len(axes))
    if set(stride) == {1}:
        end = [bound or END for bound in end]
    return build(Slice, x, begin, end, axes, stride) if axes else x


@extractor("tile")
def tile(build: Build, x: Tensor, repeats: list[int]) -> Tensor:
    check_positive("repeats", repeats, x.rank)
    return build(Tile, x, repeats)


@extractor("gather")
def gather(build: Build, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    check_axes([axis], x.rank)
    return build(Gather, x, indices, axis)
