"""Ops whose output's size depends on the values of their input."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.shapes import first_opset_with_axes
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import INT64, STRING, Array, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.utils.error import ModelError


def _with_length(data: Tensor, axis: int | None, length: Dim | None) -> list[Dim | None]:
    if axis is None:
        return [length]
    along = dims.normalize_axis(axis, data.rank)
    return [*data.shape[:along], length, *data.shape[along + 1 :]]


class NonZero(OnnxOp):
    """The coordinates of the elements that are not zero, a row for each axis. As in runtimes, a scalar has one."""

    since = 9
    jumps_at = ("data",)

    @staticmethod
    def dtype() -> DType:
        return INT64

    @staticmethod
    def shape(data: Tensor) -> list[Dim | None]:
        return [None, None] if data.facts.shape is None else [max(data.rank, 1), 0 if data.size == 0 else None]

    @staticmethod
    def evaluate(data: Array) -> Array:
        return np.argwhere(np.atleast_1d(data) != ("" if data.dtype == STRING else 0)).T


class Compress(OnnxOp):
    """The slices for which the condition holds. It may be shorter than the axis. Without one, the data is flattened."""

    since = 9
    inputs = "data", "condition"
    attributes = {"axis": None}
    moves_data = True

    @staticmethod
    def first_opset(data: Tensor, axis: int | None) -> int:
        return first_opset_with_axes([axis or 0], data)

    @staticmethod
    def shape(data: Tensor, condition: Tensor, axis: int | None) -> list[Dim | None]:
        if condition.facts.shape is not None and condition.rank != 1:
            raise ModelError("its condition must have rank 1")
        return _with_length(data, axis, None)

    @staticmethod
    def evaluate(data: Array, condition: Array, axis: int | None) -> Array:
        return np.compress(condition[: data.size if axis is None else data.shape[axis]], data, axis)


class Unique(OnnxOp):
    """The distinct slices, sorted or in the order in which they first occur. Without an axis, those are elements."""

    since = 11
    outputs = "output", "indices?", "inverse_indices?", "counts?"
    attributes = {"axis": None, "sorted": True}
    jumps_at = ("data",)

    @staticmethod
    def dtype(data: Tensor) -> list[DType]:
        return [data.dtype, INT64, INT64, INT64]

    @staticmethod
    def shape(node: Node, data: Tensor, axis: int | None) -> list[list[Dim | None]]:
        count, length = dims.open_dim(f"{node.outputs[0].key}.unique"), None
        distinct = _with_length(data, axis, count)
        if data.facts.shape is not None:
            length = data.size if axis is None else data.shape[axis]
        return [distinct, [count], [length], [count]]

    @staticmethod
    def evaluate(data: Array, axis: int | None, sorted: bool) -> list[Any]:
        _, first, inverse, counts = np.unique(data, True, True, True, axis)
        order = np.arange(first.size) if sorted else np.argsort(first)
        return [np.take(data, first[order], axis), first[order], np.argsort(order)[inverse.reshape(-1)], counts[order]]
