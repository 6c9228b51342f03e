"""Some of numpy's functions, on tensors. A formula that is written with them can compute or build."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from extensions.common.casts import cast, working_float
from extensions.common.exact_floats import exact_quotient
from extensions.common.sizes import Extent, vector
from extensions.ops import elementwise as ops
from extensions.ops.creation import Range
from extensions.ops.indexing import Gather
from extensions.ops.reduce import ReduceSum
from extensions.ops.shapes import Reshape, Unsqueeze
from mo.graph.dtypes import FLOAT32, DType
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op


def _elementwise(op: type[Op]) -> Callable[..., Tensor]:
    def function(self: TensorMath, *operands: Any) -> Tensor:
        return self.build(op, *map(self.asarray, operands))

    return function


class TensorMath:
    """Plain numbers become constants of the one floating-point type that it computes in."""

    def __init__(self, build: Build, dtype: DType = FLOAT32) -> None:
        self.build, self.dtype = build, working_float(dtype)

    abs, ceil, floor, rint = map(_elementwise, (ops.Abs, ops.Ceil, ops.Floor, ops.Round))
    minimum, maximum, where = map(_elementwise, (ops.Min, ops.Max, ops.Select))
    less, logical_or = map(_elementwise, (ops.Less, ops.Or))

    def asarray(self, value: Any) -> Tensor:
        return value if isinstance(value, Tensor) else self.build.constant(value, self.dtype)

    def astype(self, tensor: Tensor, dtype: Any = None) -> Tensor:
        return cast(self.build, tensor, self.dtype if dtype is None else dtype)

    def divide(self, a: Tensor, b: Tensor) -> Tensor:
        return exact_quotient(self.build, a, b)

    def arange(self, start: Any, stop: Any, dtype: Any = None) -> Tensor:
        return self.build(Range, self.asarray(start), self.asarray(stop), self.asarray(1))

    def expand_dims(self, tensor: Tensor, *axes: int) -> Tensor:
        return self.build(Unsqueeze, tensor, list(axes)) if axes else tensor

    def sum(self, tensor: Tensor, axis: int, keepdims: bool = False) -> Tensor:
        return self.build(ReduceSum, tensor, [axis], keepdims=keepdims)

    def take(self, tensor: Tensor, indices: Any, axis: int = 0) -> Tensor:
        return self.build(Gather, tensor, indices, axis)

    def reshape(self, tensor: Tensor, *sizes: Extent) -> Tensor:
        """Unlike in numpy, a size of 0 copies the tensor's dimension."""
        return self.build(Reshape, tensor, vector(self.build, *sizes))
