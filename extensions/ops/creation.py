"""Ops that make a tensor from a few numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.movement import sizes_in
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import FLOAT32, INT64, Array, DType, is_integer
from mo.graph.facts import Unknown
from mo.graph.port import Tensor
from mo.ops.lanes import Lane
from mo.ops.op import Op
from mo.utils.error import ModelError


class ConstantOfShape(Op):
    """A tensor of the shape `target`, filled with `value` and of its type."""

    inputs = ("target",)
    attributes = {"value": None}  # An array of one element. A float32 zero by default.
    flops = staticmethod(lambda: 0)

    @staticmethod
    def dtype(value: Array | None) -> DType:
        return FLOAT32 if value is None else value.dtype

    @staticmethod
    def shape(target: Tensor, value: Array | None) -> list[Dim]:
        if value is not None and value.size != 1:
            raise ModelError(f"its value has {value.size} elements, not one")
        return sizes_in(target)

    @staticmethod
    def evaluate(target: Array, value: Array | None) -> Array:
        return np.broadcast_to(np.float32(0) if value is None else value.reshape(()), target.reshape(-1).tolist())


class Range(Op):
    """With an `output_type`, the inputs may be of any types, and are converted to it first."""

    inputs = same_dtype = "start", "limit", "delta"
    attributes = {"output_type": None, "stash_type": 1}
    jumps_at = inputs

    @staticmethod
    def dtype(start: Tensor, output_type: Any) -> DType:
        return start.dtype if output_type is None else np.dtype(output_type)

    @staticmethod
    def shape(start: Tensor, limit: Tensor, delta: Tensor, output_type: Any) -> list[Dim | None]:
        try:
            if (step := delta.item()) == 0:
                raise ModelError("its delta is 0")
            if not all(is_integer(x.dtype) for x in (start, limit, delta)):
                return [_count(*_converted(output_type, start.value, limit.value, delta.value))]
            distance = limit.elements()[0] - start.elements()[0]
            return [dims.maximum(dims.ceil_divide(distance if step > 0 else -distance, abs(step)), 0)]
        except Unknown:
            return [None]

    @staticmethod
    def evaluate(start: Array, limit: Array, delta: Array, output_type: Any) -> Any:
        start, limit, delta = _converted(output_type, start, limit, delta)
        return start.item() + np.arange(_count(start, limit, delta)) * delta.item()


class EyeLike(OnnxOp):
    """A matrix of the input's shape, with ones on the diagonal `k`."""

    since = 9
    attributes = {"dtype": None, "k": 0}
    type_attributes = ("dtype",)

    @staticmethod
    def dtype(data: Tensor, dtype: Any) -> DType:
        return data.dtype if dtype is None else np.dtype(dtype)

    @staticmethod
    def shape(data: Tensor) -> Shape:
        if data.rank != 2:
            raise ModelError("its input must have rank 2")
        return data.shape

    @staticmethod
    def evaluate(data: Array, k: int) -> Array:
        return np.eye(data.shape[0], data.shape[1], k, np.uint8)


class OneHot(OnnxOp):
    """`values` is [off, on]. Indices from -depth count from the end, and those out of range give only `off`."""

    since = 9
    inputs = "indices", "depth", "values"
    attributes = {"axis": -1}
    jumps_at = inputs[:2]

    @staticmethod
    def dtype(values: Tensor) -> DType:
        return values.dtype

    @staticmethod
    def shape(indices: Tensor, depth: Tensor, values: Tensor, axis: int) -> list[Dim | None]:
        along = dims.normalize_axis(axis, indices.rank + 1)
        if values.facts.shape is not None and dims.differ(values.size, 2):
            raise ModelError("its values must be two: off and on")
        try:
            count: Dim | None = int(depth.item()) if depth.is_constant else sizes_in(depth)[0]
        except Unknown:
            count = None
        return [*indices.shape[:along], count, *indices.shape[along:]]

    @staticmethod
    def lanes(indices: Tensor, axis: int) -> list[Lane]:
        added = dims.normalize_axis(axis, indices.rank + 1)
        return [Lane([each], each + (each >= added)) for each in range(indices.rank)]

    @staticmethod
    def evaluate(indices: Array, depth: Array, values: Array, axis: int) -> Any:
        count, wanted = int(depth.item()), indices.astype(INT64)[..., np.newaxis]
        hot = np.where(wanted < 0, wanted + count, wanted) == np.arange(count)
        return np.take(values, np.moveaxis(hot, -1, axis).astype(np.uint8))


def _converted(output_type: Any, *arrays: Array) -> list[Array]:
    return [array if output_type is None else array.astype(output_type) for array in arrays]


def _count(start: Array, limit: Array, delta: Array) -> int:
    if is_integer(start.dtype):
        return len(range(start.item(), limit.item(), delta.item()))
    if not np.isfinite(count := (limit.item() - start.item()) / delta.item()):  # In float64, as ONNX Runtime does.
        raise ModelError("it has no end")
    return max(int(np.ceil(count)), 0)
