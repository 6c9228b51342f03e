"""Decompositions of the ops that move or pick whole blocks."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.common.casts import cast
from extensions.common.sizes import as_list, dimension, dimensions, positions, vector
from extensions.ops.blocks import CenterCropPad, DepthToSpace, ReverseSequence, SpaceToDepth, depth_to_space_order
from extensions.ops.elementwise import Less, Select
from extensions.ops.indexing import Gather, GatherND
from extensions.ops.movement import Slice, Transpose
from extensions.ops.pad import SpreadPads
from extensions.ops.selection import Compress, NonZero
from extensions.ops.shapes import Reshape, Squeeze, Unsqueeze
from extensions.ops.split import Split
from mo.graph import dims
from mo.graph.dtypes import INT64
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.ops.pad import Pad


@lowering(DepthToSpace)
def transpose_depth_to_space(build: Build, data: Tensor, blocksize: int, mode: str) -> Tensor:
    """DepthToSpace is a Transpose between two Reshapes."""
    depth, height, width = (dimensions(build, data, [axis]) for axis in (1, 2, 3))
    channels = depth / blocksize**2
    parts = (blocksize, blocksize, channels) if mode == "DCR" else (channels, blocksize, blocksize)
    blocks = build(Reshape, data, vector(build, 0, *parts, height, width))
    moved = build(Transpose, blocks, list(depth_to_space_order(mode)))
    return build(Reshape, moved, vector(build, 0, 0, height * blocksize, width * blocksize))


@lowering(SpaceToDepth)
def transpose_space_to_depth(build: Build, data: Tensor, blocksize: int, mode: str) -> Tensor:
    """SpaceToDepth is a Transpose between two Reshapes."""
    height, width = (dimensions(build, data, [axis]) / blocksize for axis in (2, 3))
    blocks = build(Reshape, data, vector(build, 0, 0, height, blocksize, width, blocksize))
    moved = build(Transpose, blocks, np.argsort(depth_to_space_order(mode)))
    return build(Reshape, moved, vector(build, 0, dimensions(build, data, [1]) * blocksize**2, height, width))


@lowering(ReverseSequence)
def gather_steps_in_reverse(build: Build, data: Tensor, lengths: Tensor, time_axis: int) -> Tensor:
    """ReverseSequence gathers the steps of each entry of the batch."""
    swap = [1, 0, *range(2, data.rank)]
    steps = positions(build, dimension(build, data, time_axis), 1)
    limits = build(Unsqueeze, cast(build, lengths, INT64), [1, 2])
    sources = build(Select, build(Less, steps, limits), limits - 1 - steps, steps)
    found = build(GatherND, data if time_axis else build(Transpose, data, swap), sources, batch_dims=1)
    return found if time_axis else build(Transpose, found, swap)


@lowering(CenterCropPad)
def pad_around_center(build: Build, data: Tensor, target: Tensor, axes: Any) -> Tensor:
    """CenterCropPad is a Pad, by half of the difference on each side."""
    chosen = dims.normalize_axes(range(data.rank) if axes is None else axes, data.rank)
    growth = as_list(build, target) - dimensions(build, data, chosen)
    before = growth / 2
    pads = build(SpreadPads, data, vector(build, before, growth - before), chosen)
    return build(Pad, data, *build.all(Split, pads, 0, num_splits=2))


@lowering(Compress)
def gather_where_true(build: Build, data: Tensor, condition: Tensor, axis: int | None) -> Tensor:
    """Compress gathers the positions at which its condition holds."""
    if axis is None:
        data, axis = build(Reshape, data, [-1]), 0
    if not dims.at_most(condition.size, data.shape[axis]):
        condition = build(Slice, condition, [0], dimensions(build, data, [axis]), [0])
    return build(Gather, data, build(Squeeze, build(NonZero, condition), [0]), axis)
