"""Ops that move, mask or reverse whole blocks of a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.checks import check_choice
from extensions.ops.movement import sizes_in
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import STRING, Array
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, first_axis_of, lanes_besides
from mo.ops.pad import Pad
from mo.utils.error import ModelError

# The orders that take the six axes of the depth's side to [n, c, h, block, w, block].
_DEPTH_TO_SPACE_ORDERS = {"DCR": (0, 3, 4, 1, 5, 2), "CRD": (0, 1, 4, 2, 5, 3)}


def depth_to_space_order(mode: str) -> tuple[int, ...]:
    """The depth is [block, block, c] in the mode DCR, and [c, block, block] in CRD."""
    check_choice("mode", mode, _DEPTH_TO_SPACE_ORDERS)
    return _DEPTH_TO_SPACE_ORDERS[mode]


def _image_shape(data: Tensor, blocksize: int, mode: str) -> Shape:
    depth_to_space_order(mode)
    if blocksize < 1:
        raise ModelError(f"its blocksize is {blocksize}")
    if data.rank != 4:
        raise ModelError("its input must have rank 4")
    return data.shape


def _divided(size: Dim, divisor: int) -> Dim:
    if isinstance(size, int) and size % divisor:
        raise ModelError(f"the dimension {size} is not a multiple of {divisor}")
    return size // divisor


class DepthToSpace(OnnxOp):
    since = 1
    attributes = {"blocksize": None, "mode": "DCR"}
    lanes = first_axis_of("data")
    moves_data = True

    @staticmethod
    def shape(data: Tensor, blocksize: int, mode: str) -> list[Dim]:
        batch, depth, height, width = _image_shape(data, blocksize, mode)
        return [batch, _divided(depth, blocksize**2), height * blocksize, width * blocksize]

    @staticmethod
    def evaluate(data: Array, blocksize: int, mode: str) -> Array:
        batch, depth, height, width = data.shape
        channels = depth // blocksize**2
        parts = (blocksize, blocksize, channels) if mode == "DCR" else (channels, blocksize, blocksize)
        moved = data.reshape(batch, *parts, height, width).transpose(depth_to_space_order(mode))
        return moved.reshape(batch, channels, height * blocksize, width * blocksize)


class SpaceToDepth(OnnxOp):
    since = 1
    attributes = {"blocksize": None, "mode": "DCR"}
    lanes = first_axis_of("data")
    moves_data = True

    @staticmethod
    def shape(data: Tensor, blocksize: int, mode: str) -> list[Dim]:
        batch, channels, height, width = _image_shape(data, blocksize, mode)
        return [batch, channels * blocksize**2, _divided(height, blocksize), _divided(width, blocksize)]

    @staticmethod
    def evaluate(data: Array, blocksize: int, mode: str) -> Array:
        batch, channels = data.shape[:2]
        height, width = (size // blocksize for size in data.shape[2:])
        blocks = data.reshape(batch, channels, height, blocksize, width, blocksize)
        moved = blocks.transpose(np.argsort(depth_to_space_order(mode)))
        return moved.reshape(batch, channels * blocksize**2, height, width)


class Trilu(OnnxOp):
    """Keeps the elements from the diagonal `k` upwards, or downwards, and zeroes the others."""

    since = 14
    inputs = "data", "k?"
    attributes = {"upper": True}

    @staticmethod
    def shape(data: Tensor) -> Shape:
        if data.rank < 2:
            raise ModelError("its input must have rank 2 or more")
        return data.shape

    @staticmethod
    def lanes(data: Tensor) -> list[Lane]:
        return lanes_besides(data.rank, [-2, -1])

    @staticmethod
    def evaluate(data: Array, k: Array | None, upper: bool) -> Array:
        rows, columns = np.indices(data.shape[-2:], sparse=True)
        diagonal = 0 if k is None else k.item()
        kept = columns - rows >= diagonal if upper else columns - rows <= diagonal
        return np.where(kept, data, np.array("" if data.dtype == STRING else 0, data.dtype))


class ReverseSequence(OnnxOp):
    """Reverses the first `lengths[i]` steps of each entry of the batch."""

    since = 10
    inputs = "data", "lengths"
    attributes = {"batch_axis": 1, "time_axis": 0}
    moves_data = True

    @staticmethod
    def shape(data: Tensor, batch_axis: int, time_axis: int) -> Shape:
        if {batch_axis, time_axis} != {0, 1} or data.rank < 2:
            raise ModelError("its batch_axis and time_axis must be the input's first two axes")
        return data.shape

    @staticmethod
    def lanes(batch_axis: int) -> list[Lane]:
        return [Lane([batch_axis, 0], batch_axis)]

    @staticmethod
    def evaluate(data: Array, lengths: Array, batch_axis: int) -> Array:
        result = np.array(data)
        by_batch = np.moveaxis(result, batch_axis, 0)
        for entry, length in zip(by_batch, lengths.tolist(), strict=True):
            entry[:length] = entry[:length][::-1]
        return result


class CenterCropPad(OnnxOp):
    since = 18
    inputs = "data", "target"
    attributes = {"axes": None}

    @staticmethod
    def shape(data: Tensor, target: Tensor, axes: Any) -> list[Dim]:
        chosen = dims.normalize_axes(range(data.rank) if axes is None else axes, data.rank)
        if len(sizes := sizes_in(target)) != len(chosen):
            raise ModelError(f"it has {len(sizes)} sizes for {len(chosen)} axes")
        wanted = dict(zip(chosen, sizes, strict=True))
        return [wanted.get(axis, dim) for axis, dim in enumerate(data.shape)]

    @staticmethod
    def evaluate(data: Array, target: Array, axes: Any) -> Array:
        wanted = np.array(data.shape)
        wanted[slice(None) if axes is None else list(axes)] = target
        growth = wanted - data.shape
        before = np.sign(growth) * (abs(growth) // 2)
        return Pad.evaluate(data, before, growth - before, None, "constant")
