"""Ops that rearrange, join, repeat or cut elements without looking at them."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from extensions.ops.checks import check_choice
from extensions.ops.shapes import first_opset_with_axes
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import Array
from mo.graph.facts import Unknown
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.ops.op import Op
from mo.utils.error import ModelError


def sizes_in(tensor: Tensor) -> list[Dim]:
    """The elements of a tensor that must hold dimensions, and so none that are negative."""
    elements = tensor.elements()
    return [dims.open_dim(str(dim)[1:]) if dims.kind_of(dim) == "element" else dim for dim in elements]


class Transpose(Op):
    """Without an order, the axes are reversed."""

    inputs = "data", "order?"
    symbolic = True
    moves_data = True

    @staticmethod
    def shape(data: Tensor, order: Tensor | None) -> list[Dim | None]:
        if order is None or order.size == 0:
            return list(data.shape[::-1])
        if data.facts.shape is None or not order.is_constant:
            return [None] * int(order.size)
        axes = order.ints()
        if sorted(axes) != list(range(data.rank)):
            raise ModelError(f"{axes} is not an order of {data.rank} axes")
        return [data.shape[axis] for axis in axes]

    @staticmethod
    def lanes(data: Tensor, order: Tensor | None) -> list[Lane]:
        axes = order.ints() if order and order.size != 0 else range(data.rank)[::-1]
        return [Lane([axis], place) for place, axis in enumerate(axes)]

    @staticmethod
    def evaluate(data: Array, order: Array | None) -> Array:
        return np.transpose(data, None if order is None or not order.size else order.tolist())


class Concat(OnnxOp):
    since = 1
    inputs, same_dtype = ("*parts",), ("parts",)
    attributes = {"axis": 1}
    flops = staticmethod(lambda: 0)

    @staticmethod
    def first_opset(parts: list[Tensor], axis: int) -> int:
        return first_opset_with_axes([axis], parts[0])

    @staticmethod
    def shape(parts: list[Tensor], axis: int) -> list[Dim | None]:
        shapes = [part.facts.shape for part in parts if part.facts.shape is not None]
        if not shapes:
            raise Unknown
        if any(len(shape) != len(shapes[0]) for shape in shapes):
            raise ModelError("the parts differ in rank")
        axis = dims.normalize_axis(axis, len(shapes[0]))
        length = dims.total(shape[axis] for shape in shapes) if len(shapes) == len(parts) else None
        filled = [shape for shape in shapes if 0 not in shape] or shapes[:1]
        deciding = _deciding_shapes(shapes, axis)
        return [length if idx == axis else _common_size(filled, deciding, idx) for idx in range(len(shapes[0]))]

    @staticmethod
    def lanes(parts: list[Tensor], axis: int) -> list[Lane]:
        return lanes_besides(parts[0].rank, [axis], inputs=len(parts))

    @staticmethod
    def evaluate(parts: list[Array], axis: int) -> Array:
        return np.concatenate([part for part in parts if part.shape[axis]] or parts[:1], axis)

    @staticmethod
    def evaluate_symbolic(parts: list[Tensor], axis: int) -> Array:
        return np.concatenate([part.symbolic() for part in parts], axis)


def _deciding_shapes(shapes: list[Shape], axis: int) -> list[Shape]:
    """Those that may give a Concat its other sizes: in ONNX Runtime the first with elements, or else the first."""
    if filled := next((shape for shape in shapes if all(dims.differ(size, 0) for size in shape)), None):
        return [filled]
    # An empty part that is not of length 0 leaves a gap in the result, unless all parts are empty.
    if long := next((shape for shape in shapes if dims.differ(shape[axis], 0)), None):
        return [shapes[0], long]
    return [shapes[0], *(shape for shape in shapes if 0 not in shape)]


def _common_size(filled: list[Shape], deciding: list[Shape], axis: int) -> Dim | None:
    size = reduce(dims.unify, (shape[axis] for shape in filled))
    if isinstance(size, int):  # ONNX's own inference makes it a part of the result's type.
        return size
    return deciding[0][axis] if len({shape[axis] for shape in deciding}) == 1 else None


class Slice(Op):
    """ONNX's Slice from opset 10 on."""

    inputs = "data", "starts", "ends", "axes?", "steps?"
    same_dtype = "starts", "ends", "axes", "steps"
    symbolic = True
    moves_data = True

    @staticmethod
    def shape(data: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None, steps: Tensor | None) -> list[Any]:
        result: list[Dim | None] = list(data.shape)
        try:
            firsts, lasts = starts.elements(), ends.elements()
            chosen = axes.ints() if axes else range(len(firsts))
            strides = steps.elements() if steps else [1] * len(firsts)
        except Unknown:
            return [0 if size == 0 else None for size in result]
        if not len(firsts) == len(lasts) == len(chosen) == len(strides):
            raise ModelError("starts, ends, axes and steps differ in length")
        for axis, start, end, step in zip(dims.normalize_axes(chosen, data.rank), firsts, lasts, strides, strict=True):
            result[axis] = sliced_length(data.shape[axis], start, end, step)
        return result

    @staticmethod
    def lanes(data: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None, steps: Tensor | None) -> list[Lane]:
        firsts, lasts = starts.elements(), ends.elements()
        chosen = dims.normalize_axes(axes.ints() if axes else range(len(firsts)), data.rank)
        whole = [
            Lane([axis], axis, stated_in=None if dims.at_most(dims.LARGEST, lasts[entry]) else (2, entry))
            for entry, axis in enumerate(chosen)
            if firsts[entry] == 0 and (steps is None or steps.elements()[entry] == 1)
        ]
        return lanes_besides(data.rank, chosen) + whole

    @staticmethod
    def evaluate(data: Array, starts: Array, ends: Array, axes: Array | None, steps: Array | None) -> Array:
        index = [slice(None)] * data.ndim
        for idx, (start, end) in enumerate(zip(starts.reshape(-1).tolist(), ends.reshape(-1).tolist(), strict=True)):
            axis, step = idx if axes is None else int(axes.flat[idx]), 1 if steps is None else int(steps.flat[idx])
            first, last = map(int, slice_bounds(data.shape[axis], int(start), int(end), step))
            index[axis] = slice(first, None if last < 0 else last, step)
        return data[tuple(index)]


def sliced_length(size: Dim, start: Dim, end: Dim, step: Dim) -> Dim | None:
    if step == 0:
        raise ModelError("a step is 0")
    if size == 0:
        return 0
    try:
        if isinstance(start, int) and isinstance(end, int) and _never_meet(start, end, int(step)):
            return 0
        first, last = slice_bounds(size, start, end, int(step))
        return dims.maximum(dims.ceil_divide(last - first if step > 0 else first - last, abs(int(step))), 0)
    except Unknown:
        return None


def _never_meet(start: int, end: int, step: int) -> bool:
    """Whether the end lies behind the start on an axis of any size."""
    return (0 <= end <= start or end <= start < 0) if step > 0 else 0 <= start <= end < dims.LONGEST


def slice_bounds(size: Dim, start: Dim, end: Dim, step: int) -> tuple[Dim, Dim]:
    """The first index and the one past the last, clamped as ONNX does. Going backwards, that may be -1."""
    start, end = (_from_the_front(bound, size) for bound in (start, end))
    if step > 0:
        return dims.minimum(dims.maximum(start, 0), size), dims.minimum(dims.maximum(end, 0), size)
    return dims.minimum(dims.maximum(start, 0), size - 1), dims.minimum(dims.maximum(end, -1), size - 1)


def _from_the_front(bound: Dim, size: Dim) -> Dim:
    if isinstance(bound, int) and abs(bound) > dims.LONGEST:
        return size if bound > 0 else -1
    return bound + size if bound < 0 else bound


class Broadcast(Op):
    """In "numpy" mode the result has the target's shape. In "bidirectional" mode, ONNX's Expand, both broadcast.

    In "explicit" mode `axes_mapping` gives the place of each of the data's axes in the target.
    """

    inputs = "data", "target", "axes_mapping?"
    attributes = {"mode": "numpy"}
    symbolic = True
    moves_data = True

    @staticmethod
    def shape(data: Tensor, target: Tensor, axes_mapping: Tensor | None, mode: str) -> Shape:
        check_choice("mode", mode, ("numpy", "bidirectional", "explicit"))
        if (mode == "explicit") != (axes_mapping is not None):
            raise ModelError("axes_mapping goes with the explicit mode, and with no other")
        sizes = tuple(sizes_in(target))
        if mode == "bidirectional":
            return dims.broadcast(data.shape, sizes)
        if mode == "numpy" and data.facts.shape is not None:
            pairs = zip(data.shape[::-1], sizes[::-1], strict=False)
            if data.rank > len(sizes) or any(dims.differ(dim, 1) and dims.differ(dim, size) for dim, size in pairs):
                raise ModelError(f"its data does not broadcast to {dims.format_shape(sizes)}")
        return sizes

    @staticmethod
    def lanes(data: Tensor, target: Tensor, axes_mapping: Tensor | None, mode: str) -> list[Lane]:
        sizes, rank = sizes_in(target), max(data.rank, int(target.size))
        places = axes_mapping.ints() if axes_mapping else range(rank - data.rank, rank)
        entries = [place - rank + len(sizes) for place in places]
        is_stated = [entry >= 0 and (mode != "bidirectional" or sizes[entry] != 1) for entry in entries]
        return [Lane([x], places[x], stated_in=(1, entries[x]) if is_stated[x] else None) for x in range(data.rank)]

    @staticmethod
    def evaluate(data: Array, target: Array, axes_mapping: Array | None, mode: str) -> Array:
        shape = tuple(int(size) for size in target.reshape(-1))
        if mode == "explicit" and axes_mapping is not None:
            data = np.expand_dims(data, [axis for axis in range(len(shape)) if axis not in axes_mapping % len(shape)])
        return np.broadcast_to(data, np.broadcast_shapes(data.shape, shape) if mode == "bidirectional" else shape)


class Tile(Op):
    """Repeats the data along each axis."""

    inputs = "data", "repeats"
    symbolic = True
    moves_data = True

    @staticmethod
    def shape(data: Tensor, repeats: Tensor) -> list[Dim]:
        if len(counts := sizes_in(repeats)) != data.rank:
            raise ModelError(f"it has {len(counts)} repeats for rank {data.rank}")
        return [dim * count for dim, count in zip(data.shape, counts, strict=True)]

    @staticmethod
    def lanes(repeats: Tensor) -> list[Lane]:
        return [Lane([axis], axis) for axis, count in enumerate(sizes_in(repeats)) if count == 1]

    @staticmethod
    def evaluate(data: Array, repeats: Array) -> Array:
        return np.tile(data, [int(count) for count in repeats.flat])
