"""Cutting a tensor into parts along an axis."""

from __future__ import annotations

import numpy as np

from extensions.ops.movement import sizes_in
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.ops.op import Op
from mo.utils.error import ModelError


def _parts(data: Tensor, axis: int, lengths: list[Dim]) -> list[list[Dim]]:
    return [[*data.shape[:axis], length, *data.shape[axis + 1 :]] for length in lengths]


class Split(Op):
    """Equal parts. The length must be a multiple of `num_splits`."""

    inputs, outputs = ("data", "axis"), ("*parts",)
    attributes = {"num_splits": None}
    symbolic = True
    moves_data = True

    @staticmethod
    def output_count(node: Node) -> int:
        return int(node.attributes["num_splits"])

    @staticmethod
    def shape(data: Tensor, axis: Tensor, num_splits: int) -> list[list[Dim]]:
        along = dims.normalize_axis(axis.item(), data.rank)
        if isinstance(length := data.shape[along], int) and length % num_splits:
            raise ModelError(f"a length of {length} cannot be split into {num_splits} equal parts")
        return _parts(data, along, [length // num_splits] * num_splits)

    @staticmethod
    def lanes(data: Tensor, axis: Tensor) -> list[Lane]:
        return lanes_besides(data.rank, axis.ints())

    @staticmethod
    def evaluate(data: Array, axis: Array, num_splits: int) -> list[Array]:
        return np.split(data, num_splits, axis.item())


class ChunkSplit(Split):
    """Parts as in ONNX's Split from opset 18 on: where they cannot be equal, the last is shorter."""

    type = None

    @staticmethod
    def shape(data: Tensor, axis: Tensor, num_splits: int) -> list[list[Dim]]:
        along = dims.normalize_axis(axis.item(), data.rank)
        chunk = dims.ceil_divide(data.shape[along], num_splits)
        return _parts(data, along, [chunk] * (num_splits - 1) + [data.shape[along] - chunk * (num_splits - 1)])

    @staticmethod
    def evaluate(data: Array, axis: Array, num_splits: int) -> list[Array]:
        chunk = -(-data.shape[axis.item()] // num_splits)
        return np.split(data, [chunk * idx for idx in range(1, num_splits)], axis.item())


class VariadicSplit(Op):
    """Parts of the given lengths. One may be -1, for what the others leave."""

    inputs, outputs = ("data", "axis", "lengths"), ("*parts",)
    symbolic = True
    moves_data = True

    @staticmethod
    def output_count(node: Node) -> int:
        lengths = node.input(2)
        return 0 if lengths is None or lengths.facts.shape is None else int(lengths.size)

    @staticmethod
    def shape(node: Node, data: Tensor, axis: Tensor, lengths: Tensor) -> list[list[Dim]]:
        along, sizes = dims.normalize_axis(axis.item(), data.rank), sizes_in(lengths)
        if -1 in sizes:
            sizes[sizes.index(-1)] = data.shape[along] - sum(sizes) - 1
        if len(sizes) != len(node.outputs) or dims.differ(sum(sizes), data.shape[along]):
            raise ModelError(
                f"a length of {data.shape[along]} cannot be split into {len(node.outputs)} parts of {sizes}"
            )
        return _parts(data, along, sizes)

    @staticmethod
    def lanes(data: Tensor, axis: Tensor) -> list[Lane]:
        return lanes_besides(data.rank, axis.ints())

    @staticmethod
    def evaluate(data: Array, axis: Array, lengths: Array) -> list[Array]:
        sizes = [int(length) for length in lengths.flat]
        rest = data.shape[axis.item()] - sum(sizes) - 1
        return np.split(data, np.cumsum([rest if size == -1 else size for size in sizes])[:-1], axis.item())


SPLITS = Split, ChunkSplit, VariadicSplit
