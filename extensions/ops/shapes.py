"""Ops that read a shape, or give the same elements another one."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Sym
from mo.graph.dtypes import INT64, Array, DType
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.ops.op import Op
from mo.utils.error import ModelError


def first_opset_with_axes(axes: Iterable[int], data: Tensor) -> int:
    """Axes may be negative from opset 11 on. Runtimes take them before that too, which must do for an unknown rank."""
    return 11 if min(axes, default=0) < 0 and data.facts.shape is not None else 1


def is_list(tensor: Tensor | None) -> bool:
    """Whether an input that must have rank 1 can stay as it is."""
    return tensor is None or tensor.facts.shape is None or tensor.rank == 1


class Identity(OnnxOp):
    since = 1
    moves_data = True

    @staticmethod
    def facts(data: Tensor) -> Facts:
        return data.facts

    @staticmethod
    def lanes(data: Tensor) -> list[Lane]:
        return lanes_besides(data.rank, [])

    @staticmethod
    def evaluate(data: Any) -> Any:
        return data


class Shape(Op):
    """The dimensions from `start` to `end`, counted as in a Python slice."""

    op = "ShapeOf"
    attributes = {"output_type": np.int64, "start": 0, "end": None}
    flops = staticmethod(lambda: 0)

    @staticmethod
    def dtype(output_type: Any) -> Any:
        return output_type

    @staticmethod
    def shape(data: Tensor, start: int, end: int | None) -> list[Dim | None]:
        return [None if data.facts.shape is None else len(data.shape[start:end])]

    @staticmethod
    def evaluate(data: Array, start: int, end: int | None) -> Array:
        return np.array(data.shape[start:end], np.int64)

    @staticmethod
    def evaluate_symbolic(data: Tensor, start: int, end: int | None) -> Array:
        return np.array(data.shape[start:end], object)


class Rank(Op):
    """The number of axes, as a scalar."""

    type = None
    attributes = {"output_type": np.int64}

    @staticmethod
    def dtype(output_type: Any) -> Any:
        return output_type

    @staticmethod
    def shape() -> list[Dim]:
        return []

    @staticmethod
    def evaluate(data: Array) -> int:
        return data.ndim

    @staticmethod
    def evaluate_symbolic(data: Tensor) -> int:
        return data.rank


class Size(OnnxOp):
    since = 1
    flops = staticmethod(lambda: 0)

    @staticmethod
    def dtype() -> DType:
        return INT64

    @staticmethod
    def shape() -> list[Dim]:
        return []

    @staticmethod
    def evaluate(data: Array) -> int:
        return data.size

    @staticmethod
    def evaluate_symbolic(data: Tensor) -> Dim:
        return data.size


class Reshape(Op):
    """A -1 in the target takes what is left. With `special_zero`, a 0 copies the input's dimension."""

    inputs = "data", "target"
    attributes = {"special_zero": True}
    only_reshapes = symbolic = True

    @staticmethod
    def shape(data: Tensor, target: Tensor, special_zero: bool) -> list[Any]:
        known = data.facts.shape
        wanted = target.elements()
        result: list[Any] = [None if isinstance(dim, Sym) and not dims.at_most(0, dim) else dim for dim in wanted]
        if wanted.count(-1) > 1 or any(isinstance(dim, int) and dim < -1 for dim in wanted):
            raise ModelError(f"{wanted} is not a valid target shape")
        for axis, dim in enumerate(wanted):
            if special_zero and dim == 0:
                if known is not None and axis >= len(known):
                    raise ModelError(f"the 0 in the target {wanted} has no dimension to copy")
                result[axis] = None if known is None else known[axis]
        if special_zero:
            result = [_allowing_for_copy(data, result, axis) for axis in range(len(result))]
        open_axes = [axis for axis, dim in enumerate(result) if dim is None or dim == -1]
        if known is None or len(open_axes) > 1:
            return [None if dim == -1 else dim for dim in result]
        size, rest = data.size, dims.product(dim for axis, dim in enumerate(result) if axis not in open_axes)
        if isinstance(size, int) and isinstance(rest, int) and (size % rest if open_axes and rest else size != rest):
            raise ModelError(f"{size} elements do not fill the shape {wanted}")
        for axis in open_axes:
            is_determined = rest != 0 if result[axis] == -1 else dims.differ(rest, 0)
            result[axis] = size // rest if is_determined else None
        return result

    @staticmethod
    def requires(node: Node, data: Tensor, target: Tensor) -> list[tuple[Dim, Dim]]:
        sizes, shape = target.elements(), node.outputs[0].shape
        if -1 not in sizes:
            return [(data.size, dims.product(shape))]
        if node.graph.notes.source_format != "onnx":  # Only there does a -1 fail beside a 0.
            return []
        return [(dims.minimum(dim, 1), 1) for dim, size in zip(shape, sizes, strict=True) if size != -1]

    @staticmethod
    def evaluate(data: Array, target: Array, special_zero: bool) -> Array:
        sizes = target.reshape(-1).tolist()
        copied = [axis for axis, size in enumerate(sizes) if special_zero and size == 0]
        if -1 in sizes and copied and not data.size:  # As in IR, the -1 takes what is left of the other axes.
            left = math.prod(size for axis, size in enumerate(data.shape) if axis not in copied)
            sizes[sizes.index(-1)] = left // math.prod(size for size in sizes if size > 0)
        return data.reshape([data.shape[axis] if axis in copied else size for axis, size in enumerate(sizes)])


def _allowing_for_copy(data: Tensor, sizes: list[Any], axis: int) -> Any:
    """The dimension for one of a target's sizes, which copies the input's if it turns out to be 0."""
    size, known = sizes[axis], data.facts.shape
    if not isinstance(size, Sym) or dims.differ(size, 0) or (known is not None and axis >= len(known)):
        return size
    if known is None:
        return None
    others = sizes[:axis] + sizes[axis + 1 :]
    may_stay_empty = any(other is None or other == -1 or not dims.differ(other, 0) for other in others)
    if not may_stay_empty and dims.vanishes_with(data.size, size):
        return size  # The input is empty then, so it can only copy a 0.
    return dims.unless_zero(size, known[axis])


class Flatten(OnnxOp):
    since = 1
    attributes = {"axis": 1}
    only_reshapes = True

    @staticmethod
    def first_opset(data: Tensor, axis: int) -> int:
        return first_opset_with_axes([axis], data)

    @staticmethod
    def shape(data: Tensor, axis: int) -> list[Dim | None]:
        if data.facts.shape is None:
            return [None, None]
        if not -data.rank <= axis <= data.rank:
            raise ModelError(f"axis {axis} is out of range for rank {data.rank}")
        return [dims.product(data.shape[:axis]), dims.product(data.shape[axis:])]

    @staticmethod
    def lanes(axis: int) -> list[Lane]:
        return [Lane([0], 0)] if axis == 1 else []

    @staticmethod
    def evaluate(data: Array, axis: int) -> Array:
        return data.reshape(int(np.prod(data.shape[:axis])), int(np.prod(data.shape[axis:])))


class Squeeze(Op):
    """Without axes, or with none in the list, every dimension of size 1 goes."""

    inputs = "data", "axes?"
    only_reshapes = symbolic = True

    @staticmethod
    def shape(data: Tensor, axes: Tensor | None) -> list[Dim | None]:
        if axes is None or axes.size == 0:
            if not all(dim == 1 or dims.differ(dim, 1) for dim in data.shape):
                raise Unknown
            return [dim for dim in data.shape if dim != 1]
        if not axes.is_constant:
            return [None] * (data.rank - int(axes.size))
        dropped = {dims.normalize_axis(axis, data.rank) for axis in axes.ints()}
        if any(dims.differ(data.shape[axis], 1) for axis in dropped):
            raise ModelError(f"the axes {sorted(dropped)} are not all of size 1")
        return [dim for axis, dim in enumerate(data.shape) if axis not in dropped]

    @staticmethod
    def lanes(data: Tensor, axes: Tensor | None) -> list[Lane]:
        if axes is None or axes.size == 0:
            return []
        kept = lanes_besides(data.rank, axes.ints())
        return [Lane(lane.inputs, place) for place, lane in enumerate(kept)]

    @staticmethod
    def evaluate(data: Array, axes: Array | None) -> Array:
        chosen = () if axes is None else tuple({int(axis) % data.ndim for axis in axes.flat})
        return np.squeeze(data, chosen or None)


class Unsqueeze(Op):
    """Adds axes of size 1, at these places of the result."""

    inputs = "data", "axes"
    only_reshapes = symbolic = True

    @staticmethod
    def shape(data: Tensor, axes: Tensor) -> list[Dim | None]:
        rank = data.rank + int(axes.size)
        if not axes.is_constant:
            return [None] * rank
        added, kept = dims.normalize_axes(axes.ints(), rank), iter(data.shape)
        return [1 if axis in added else next(kept) for axis in range(rank)]

    @staticmethod
    def lanes(node: Node, axes: Tensor) -> list[Lane]:
        kept = lanes_besides(node.outputs[0].rank, axes.ints())
        return [Lane([axis], lane.outputs) for axis, lane in enumerate(kept)]

    @staticmethod
    def evaluate(data: Array, axes: Array) -> Array:
        return np.expand_dims(data, tuple(axes.reshape(-1).tolist()))
