"""Layers that change a shape, move elements about, or make a tensor from sizes."""

from __future__ import annotations

from typing import Literal

import numpy as np

from extensions.common.casts import cast
from extensions.common.ranges import value_range
from extensions.common.sizes import as_list, as_scalar, extents
from extensions.common.tensors import reshaped
from extensions.ops.blocks import DepthToSpace, ReverseSequence, SpaceToDepth
from extensions.ops.creation import OneHot, Range
from extensions.ops.elementwise import Equal, Less, Max, Mod, Select
from extensions.ops.movement import Broadcast, Concat, Slice, Tile, Transpose
from extensions.ops.random_numbers import RandomUniformLike
from extensions.ops.shapes import Reshape, Shape, Squeeze, Unsqueeze
from extensions.ops.strided_slice import StridedSlice
from mo.front.ir.rows import Ints, reads, renames
from mo.graph import dims
from mo.graph.dtypes import INT64, DType, is_float
from mo.graph.facts import Unknown
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.pad import Pad
from mo.utils.error import ModelError, Refusal

_BLOCK_MODES = {"blocks_first": "DCR", "depth_first": "CRD"}
_BlockMode = Literal["blocks_first", "depth_first"]
_FIRST = -(2**63)

renames(Shape, "ShapeOf", 1)


@reads("Squeeze", 1, 15)
def squeeze(build: Build, data: Tensor, axes: Tensor | None = None, *, allow_axis_skip: bool = False) -> Tensor:
    """An axis whose size is not 1 stays."""
    if axes is None or axes.size == 0:
        return build(Squeeze, data)
    if not axes.is_constant or data.facts.shape is None:
        if allow_axis_skip:
            raise ModelError("with allow_axis_skip, its rank is only known at run time")
        return build(Squeeze, data, as_list(build, axes))
    listed = sorted({dims.normalize_axis(axis, data.rank) for axis in axes.ints()})
    dropped = [axis for axis in listed if not dims.differ(data.shape[axis], 1)]
    if allow_axis_skip and any(data.shape[axis] != 1 for axis in dropped):
        raise ModelError("with allow_axis_skip, its rank is only known at run time")
    return build(Squeeze, data, dropped) if dropped else data


@reads("Unsqueeze", 1)
def unsqueeze(build: Build, data: Tensor, axes: Tensor) -> Tensor:
    return build(Unsqueeze, data, as_list(build, axes))


@reads("Transpose", 1)
def transpose(build: Build, data: Tensor, order: Tensor) -> Tensor:
    return build(Transpose, data, None if order.facts.shape == (0,) else order)


@reads("Broadcast", 1, 3)
def broadcast(
    build: Build,
    data: Tensor,
    target: Tensor,
    axes_mapping: Tensor | None = None,
    *,
    mode: Literal["numpy", "bidirectional", "explicit", "none"] = "numpy",
) -> Tensor:
    if mode in ("explicit", "none"):
        return build(Broadcast, data, as_list(build, target), axes_mapping, mode="explicit")
    return build(Broadcast, data, as_list(build, target), mode=mode)


@reads("Tile", 1)
def tile(build: Build, data: Tensor, repeats: Tensor) -> Tensor:
    """The shorter of the shape and the repeats gets ones in front."""
    repeats = as_list(build, repeats)
    if data.facts.shape is not None and repeats.facts.shape is not None and isinstance(repeats.size, int):
        if (excess := repeats.size - data.rank) > 0:
            data = build(Unsqueeze, data, list(range(excess)))
        elif excess:
            repeats = build(Concat, np.ones(-excess, INT64), repeats, axis=0)
    return build(Tile, data, repeats)


@reads("Slice", 8)
def slice_(build: Build, data: Tensor, start: Tensor, stop: Tensor, step: Tensor, axes: Tensor | None = None) -> Tensor:
    start, stop, step = (as_list(build, bound) for bound in (start, stop, step))
    return build(Slice, data, start, stop, axes and as_list(build, axes), step)


@reads("StridedSlice", 1)
def strided_slice(
    build: Build,
    data: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor | None = None,
    *,
    begin_mask: Ints = (),
    end_mask: Ints = (),
    new_axis_mask: Ints = (),
    shrink_axis_mask: Ints = (),
    ellipsis_mask: Ints = (),
) -> Tensor:
    """In the layer's `begin_mask` and `end_mask` a 1 means that the bound is not used."""
    return build(
        StridedSlice,
        data,
        *(bound and as_list(build, bound) for bound in (begin, end, strides)),
        begin_mask=tuple(int(not flag) for flag in begin_mask),
        end_mask=tuple(int(not flag) for flag in end_mask),
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
        ellipsis_mask=ellipsis_mask,
    )


@reads("Reverse", 1)
def reverse(build: Build, data: Tensor, axes: Tensor, *, mode: Literal["index", "mask"]) -> Tensor:
    chosen = sorted(set(axes.ints())) if mode == "index" else np.flatnonzero(axes.value).tolist()
    return flipped(build, data, chosen) if chosen else data


def flipped(build: Build, data: Tensor, axes: list[int]) -> Tensor:
    return build(Slice, data, [-1] * len(axes), [_FIRST] * len(axes), axes, [-1] * len(axes))


@reads("ReverseSequence", 1)
def reverse_sequence(build: Build, data: Tensor, lengths: Tensor, *, batch_axis: int = 0, seq_axis: int = 1) -> Tensor:
    """The op wants these two axes first."""
    batch, time = dims.normalize_axes([batch_axis, seq_axis], data.rank)
    lengths = cast(build, lengths, INT64)
    if {batch, time} == {0, 1}:
        return build(ReverseSequence, data, lengths, batch_axis=batch, time_axis=time)
    order = [time, batch, *(axis for axis in range(data.rank) if axis not in (time, batch))]
    return build(Transpose, build(ReverseSequence, build(Transpose, data, order), lengths), np.argsort(order))


@reads("Roll", 7)
def roll(build: Build, data: Tensor, shift: Tensor, axes: Tensor) -> Tensor:
    for amount, axis in zip(np.broadcast_to(shift.ints(), len(axes.ints())).tolist(), axes.ints(), strict=True):
        size = data.shape[dims.normalize_axis(axis, data.rank)]
        if isinstance(size, int):
            cut = build.constant([-amount % max(size, 1)])
        else:
            length = build(Unsqueeze, extents(build, data)[axis], [0])
            cut = build(Mod, -amount, build(Max, length, 1))
        parts = build(Slice, data, cut, [dims.LARGEST], [axis]), build(Slice, data, [0], cut, [axis])
        data = build(Concat, *parts, axis=axis)
    return data


@reads("Pad", 1, 12)
def pad(
    build: Build,
    data: Tensor,
    begin: Tensor,
    end: Tensor,
    fill: Tensor | None = None,
    *,
    pad_mode: Literal["constant", "edge", "reflect", "symmetric"],
) -> Tensor:
    """The layer pads first and then crops, so it mirrors and repeats elements that the op would have cropped."""
    fill = as_scalar(build, fill) if fill and pad_mode == "constant" else None
    begin, end = as_list(build, begin), as_list(build, end)
    if pad_mode == "constant" or not _may_add_and_crop(begin, end):
        return build(Pad, data, begin, end, fill, mode=pad_mode)
    added = build(Pad, data, build(Max, begin, 0), build(Max, end, 0), mode=pad_mode)
    return build(Slice, added, build(Max, -begin, 0), build(Select, build(Less, end, 0), end, dims.LARGEST))


def _may_add_and_crop(begin: Tensor, end: Tensor) -> bool:
    try:
        amounts = list(zip(begin.elements(), end.elements(), strict=True))
    except Unknown:
        return True
    return not all(dims.at_most(0, dims.minimum(*pair)) or dims.at_most(dims.maximum(*pair), 0) for pair in amounts)


@reads("DepthToSpace", 1)
def depth_to_space(build: Build, data: Tensor, *, mode: _BlockMode, block_size: int = 1) -> Tensor:
    return build(DepthToSpace, data, blocksize=block_size, mode=_BLOCK_MODES[mode])


@reads("SpaceToDepth", 1)
def space_to_depth(build: Build, data: Tensor, *, mode: _BlockMode, block_size: int = 1) -> Tensor:
    return build(SpaceToDepth, data, blocksize=block_size, mode=_BLOCK_MODES[mode])


@reads("ShuffleChannels", 1, 3)
def shuffle_channels(build: Build, data: Tensor, *, axis: int = 1, group: int = 1) -> Tensor:
    axis, sizes = dims.normalize_axis(axis, data.rank), extents(build, data)
    grouped = reshaped(build, data, *sizes[:axis], group, -1, *sizes[axis + 1 :])
    order = [*range(axis), axis + 1, axis, *range(axis + 2, data.rank + 1)]
    return reshaped(build, build(Transpose, grouped, order), *sizes)


@reads("SpaceToBatch", 2)
def space_to_batch(build: Build, data: Tensor, block_shape: Tensor, begin: Tensor, end: Tensor) -> Tensor:
    padded, blocks = build(Pad, data, as_list(build, begin), as_list(build, end)), block_shape.ints()[1:]
    batch, *sizes = extents(build, padded)
    counts = [size // by if isinstance(size, int) else size / by for size, by in zip(sizes, blocks, strict=True)]
    split = reshaped(build, padded, batch, *(size for pair in zip(counts, blocks, strict=True) for size in pair))
    order = [*range(2, split.rank, 2), 0, *range(1, split.rank, 2)]
    return reshaped(build, build(Transpose, split, order), -1, *counts)


@reads("BatchToSpace", 2)
def batch_to_space(build: Build, data: Tensor, block_shape: Tensor, begin: Tensor, end: Tensor) -> Tensor:
    blocks, sizes = block_shape.ints()[1:], extents(build, data)[1:]
    order = [len(blocks), *(axis for idx in range(len(blocks)) for axis in (len(blocks) + 1 + idx, idx))]
    moved = build(Transpose, reshaped(build, data, *blocks, -1, *sizes), order)
    joined = reshaped(build, moved, -1, *(size * by for size, by in zip(sizes, blocks, strict=True)))
    end = as_list(build, end)
    return build(Slice, joined, as_list(build, begin), build(Select, build(Equal, end, 0), dims.LARGEST, -end))


@reads("Range", 1, 4)
def range_(build: Build, start: Tensor, stop: Tensor, step: Tensor, *, output_type: DType | None = None) -> Tensor:
    dtype = start.dtype if output_type is None else output_type
    return build(Range, *(cast(build, as_scalar(build, x), dtype) for x in (start, stop, step)))


@reads("OneHot", 1, 16)
def one_hot(
    build: Build,
    indices: Tensor,
    depth: Tensor,
    on: Tensor,
    off: Tensor,
    *,
    axis: int,
    negative_indices_mode: Literal["ignore_negative", "normalize"] = "ignore_negative",
) -> Tensor:
    indices, depth = cast(build, indices, INT64), cast(build, depth, INT64)
    if negative_indices_mode == "ignore_negative" and value_range(indices)[0] < 0:
        indices = build(Select, build(Less, indices, 0), depth, indices)
    values = build(Concat, build(Reshape, off, [1]), build(Reshape, on, [1]), axis=0)
    return build(OneHot, indices, depth, values, axis=axis)


@reads("Eye", 9)
def eye(
    build: Build, rows: Tensor, columns: Tensor, shift: Tensor, batch: Tensor | None = None, *, output_type: DType
) -> Tensor:
    rows, columns, shift = (cast(build, as_scalar(build, x), INT64) for x in (rows, columns, shift))
    diagonal = build(Unsqueeze, build(Range, 0, rows, 1) + shift, [1])
    matrix = cast(build, build(Equal, diagonal, build(Range, 0, columns, 1)), output_type)
    if batch is None:
        return matrix
    return build(Broadcast, matrix, build(Concat, as_list(build, batch), build(Shape, matrix), axis=0))


@reads("RandomUniform", 8)
def random_uniform(
    build: Build,
    shape: Tensor,
    low: Tensor,
    high: Tensor,
    *,
    output_type: DType,
    global_seed: int = 0,
    op_seed: int = 0,
    alignment: Literal["tensorflow", "pytorch"] = "tensorflow",
) -> Tensor:
    """The distribution is kept, and so is whether it is seeded. The numbers depend on the runtime."""
    import zlib

    if not is_float(output_type):
        raise Refusal(f"mo does not draw numbers of type {output_type}")
    seed = float(zlib.crc32(f"{global_seed},{op_seed}".encode()) >> 8) if global_seed or op_seed else None
    like = build(Broadcast, np.zeros((), output_type), as_list(build, shape))
    if low.is_constant and high.is_constant:
        return build(RandomUniformLike, like, seed=seed, low=float(low.item()), high=float(high.item()))
    low, high = as_scalar(build, low), as_scalar(build, high)
    return build(RandomUniformLike, like, seed=seed) * (high - low) + low
