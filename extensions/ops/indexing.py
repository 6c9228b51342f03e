"""Ops that read or write elements at given indices. Negative indices count from the end."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.checks import check_choice
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Shape
from mo.graph.dtypes import Array, is_integer
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.ops.op import Op
from mo.utils.error import ModelError

_REDUCTIONS_SINCE = {"none": 9, "add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}
_REDUCERS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


class Gather(Op):
    """ONNX's Gather, with the axis as an input."""

    inputs = "data", "indices", "axis"
    symbolic = True
    moves_data = True

    @staticmethod
    def shape(node: Node, data: Tensor, indices: Tensor, axis: Tensor) -> Shape:
        if node.attributes.get("batch_dims"):
            raise ModelError("Gather has no batch_dims. Use GatherND")
        along = dims.normalize_axis(axis.item(), data.rank)
        return *data.shape[:along], *indices.shape, *data.shape[along + 1 :]

    @staticmethod
    def lanes(data: Tensor, indices: Tensor, axis: Tensor) -> list[Lane]:
        along = dims.normalize_axis(axis.item(), data.rank)
        kept = [Lane([x], x if x < along else x + indices.rank - 1) for x in range(data.rank) if x != along]
        return kept + [Lane([None, x], along + x) for x in range(indices.rank)]

    @staticmethod
    def evaluate(data: Array, indices: Array, axis: Array) -> Array:
        return np.take(data, indices, axis.item())


class GatherElements(OnnxOp):
    since = 11
    inputs = "data", "indices"
    attributes = {"axis": 0}
    symbolic = True
    moves_data = True

    @staticmethod
    def shape(data: Tensor, indices: Tensor, axis: int) -> Shape:
        dims.normalize_axis(axis, indices.rank)
        if data.facts.shape is not None and data.rank != indices.rank:
            raise ModelError("the data and the indices differ in rank")
        return indices.shape

    @staticmethod
    def lanes(data: Tensor, indices: Tensor, axis: int) -> list[Lane]:
        along = dims.normalize_axis(axis, data.rank)
        return [*lanes_besides(data.rank, [along], inputs=2), Lane([None, along], along)]

    @staticmethod
    def evaluate(data: Array, indices: Array, axis: int) -> Any:
        return data[_element_index(indices, axis)]


class GatherND(OnnxOp):
    since = 11
    inputs = "data", "indices"
    attributes = {"batch_dims": 0}
    moves_data = True

    @staticmethod
    def shape(data: Tensor, indices: Tensor, batch_dims: int) -> Shape:
        if not 0 <= batch_dims < indices.rank:
            raise ModelError(f"batch_dims is {batch_dims}, but the indices have rank {indices.rank}")
        if not batch_dims < (indexed := batch_dims + int(indices.shape[-1])) <= data.rank:
            raise ModelError(f"its indices do not address a tensor of rank {data.rank}")
        return *indices.shape[:-1], *data.shape[indexed:]

    @staticmethod
    def lanes(indices: Tensor, batch_dims: int) -> list[Lane]:
        return [Lane([axis if axis < batch_dims else None, axis], axis) for axis in range(indices.rank - 1)]

    @staticmethod
    def evaluate(data: Array, indices: Array, batch_dims: int) -> Any:
        batches = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
        return data[(*batches, *np.moveaxis(indices, -1, 0))]


class ScatterElements(OnnxOp):
    since = 11
    inputs, same_dtype = ("data", "indices", "updates"), ("data", "updates")
    attributes = {"axis": 0, "reduction": "none"}

    @staticmethod
    def first_opset(reduction: str) -> int:
        return _REDUCTIONS_SINCE[reduction]

    @staticmethod
    def shape(data: Tensor, indices: Tensor, axis: int, reduction: str) -> Shape:
        check_choice("reduction", reduction, _REDUCTIONS_SINCE)
        dims.normalize_axis(axis, data.rank)
        if indices.facts.shape is not None and data.rank != indices.rank:
            raise ModelError("the data and the indices differ in rank")
        return data.shape

    @staticmethod
    def lanes(data: Tensor, axis: int) -> list[Lane]:
        return lanes_besides(data.rank, [axis], inputs=3)

    @staticmethod
    def evaluate(data: Array, indices: Array, updates: Array, axis: int, reduction: str) -> Array:
        return _scattered(data, _element_index(indices, axis), updates, reduction)

    @staticmethod
    def evaluate_symbolic(data: Tensor, indices: Tensor, updates: Tensor, axis: int, reduction: str) -> Array:
        if reduction != "none":
            raise Unknown
        return _scattered(data.symbolic(), _element_index(indices.value, axis), updates.symbolic(), reduction)


class ScatterND(OnnxOp):
    since = 11
    inputs, same_dtype = ("data", "indices", "updates"), ("data", "updates")
    attributes = {"reduction": "none"}

    @staticmethod
    def first_opset(reduction: str) -> int:
        return _REDUCTIONS_SINCE[reduction]

    @staticmethod
    def shape(data: Tensor, indices: Tensor, reduction: str) -> Shape:
        check_choice("reduction", reduction, _REDUCTIONS_SINCE)
        if (shape := indices.facts.shape) is not None and (not shape or dims.at_most(data.rank + 1, shape[-1])):
            raise ModelError(f"its indices do not address a tensor of rank {data.rank}")
        return data.shape

    @staticmethod
    def evaluate(data: Array, indices: Array, updates: Array, reduction: str) -> Array:
        # The extra axis gives an empty tuple, which addresses the whole tensor, something to index.
        index = np.zeros(indices.shape[:-1], np.int64), *np.moveaxis(indices, -1, 0)
        return _scattered(data[np.newaxis], index, updates, reduction).reshape(data.shape)


class TensorScatter(OnnxOp):
    """Writes a run of positions along an axis, from a start of its own for each entry of the batch."""

    since = 24
    inputs, same_dtype = ("cache", "update", "write_indices?"), ("cache", "update")
    attributes = {"axis": -2, "mode": "linear"}

    @staticmethod
    def shape(cache: Tensor, axis: int, mode: str) -> Shape:
        check_choice("mode", mode, ("linear", "circular"))
        if dims.normalize_axis(axis, cache.rank) == 0:
            raise ModelError("its axis is that of the batch")
        return cache.shape

    @staticmethod
    def evaluate(cache: Array, update: Array, write_indices: Array | None, axis: int, mode: str) -> Array:
        index: list[Array] = list(np.indices(update.shape, sparse=True))
        if write_indices is not None:
            index[axis] = index[axis] + write_indices.reshape(index[0].shape)
        if mode == "circular":
            index[axis] = index[axis] % cache.shape[axis]
        return _scattered(cache, tuple(index), update, "none")


def _element_index(indices: Array, axis: int) -> tuple[Array, ...]:
    """Each element's own coordinates, with the index in place of that along the axis."""
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis] = indices
    return tuple(index)


def _scattered(data: Array, index: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    if reduction == "mean":
        exact = is_integer(data.dtype)
        wide = object if exact else np.float64  # The sum may not fit where the mean does.
        total = _scattered(data.astype(wide), index, updates.astype(wide), "add")
        count = _scattered(np.ones(data.shape, wide), index, np.ones(updates.shape, wide), "add")
        return np.asarray(total // count if exact else total / count).astype(data.dtype)
    result = np.array(data)
    if reduction == "none":
        result[index] = updates
    else:
        _REDUCERS[reduction].at(result, index, updates)
    return result
