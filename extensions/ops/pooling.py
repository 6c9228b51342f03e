"""Pooling."""

from __future__ import annotations

from functools import reduce
from typing import Any, ClassVar

import numpy as np

from extensions.ops.movement import sizes_in
from extensions.ops.widening import as_floats
from extensions.ops.window import WINDOW_ATTRIBUTES, Window
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import INT64, Array, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, first_axis_of
from mo.utils.error import ModelError

# The opset before which an AveragePool that counts its padding also counts what a window has beyond that.
WHOLE_WINDOW_COUNTS_BEFORE = 19


def _pooled_shape(node: Node, x: Tensor) -> list[Dim | None]:
    window = Window.of(node)
    return [None] * (len(window) + 2) if x.facts.shape is None else [*x.shape[:2], *window.output_sizes(x.shape)]


class Pool(OnnxOp):
    op = ""
    inputs = ("x",)
    attributes: ClassVar[dict[str, Any]] = {**WINDOW_ATTRIBUTES, "ceil_mode": False}

    @classmethod
    def prepare(cls, attrs: dict[str, Any]) -> None:
        if attrs["dilations"] is not None and set(attrs["dilations"]) <= {1}:  # Older opsets lack the attribute.
            attrs["dilations"] = None

    @staticmethod
    def first_opset(node: Node, x: Tensor, ceil_mode: bool) -> int:
        """Earlier opsets count a last window that starts past the input, though runtimes leave it out."""
        for axis, size in Window.stated(node.attributes).spatial(x.shape) if ceil_mode and x.facts.shape else ():
            if isinstance(size, int) and not axis.is_same:
                steps = dims.ceil_divide(size + axis.before + axis.after - axis.span, axis.stride)
                if steps + 1 != axis.output_size(size):
                    return 22
        return 1

    @staticmethod
    def lanes(node: Node) -> list[Lane]:
        return [] if node.is_out_port_connected(1) else [Lane([0], 0)]  # Indices count through the batch.

    @staticmethod
    def flops(node: Node, kernel_shape: list[int]) -> Dim:
        return node.outputs[0].size * dims.product(kernel_shape)


class MaxPool(Pool):
    """The indices count through the whole input. Of equal elements, the first is taken."""

    since = 1
    outputs = "y", "indices?"
    attributes = {**Pool.attributes, "storage_order": 0}

    @staticmethod
    def dtype(x: Tensor) -> list[DType | None]:
        return [x.facts.dtype, INT64]

    @staticmethod
    def shape(node: Node, x: Tensor, storage_order: int) -> list[list[Dim | None]]:
        if storage_order not in (0, 1):
            raise ModelError(f"its storage_order must be 0 or 1, not {storage_order}")
        return [_pooled_shape(node, x)] * 2

    @staticmethod
    def evaluate(node: Node, x: Array, storage_order: int) -> list[Array]:
        window = Window.of(node)
        values = window.views(as_floats(x), -np.inf)
        if len(node.outputs) == 1:
            return [reduce(np.maximum, values).astype(x.dtype)]
        positions = np.arange(x.size).reshape(x.shape)
        if storage_order:
            positions = positions.reshape(*x.shape[:2], *x.shape[:1:-1]).transpose(0, 1, *range(x.ndim - 1, 1, -1))
        places = window.views(positions, -1)
        best, indices = next(values), next(places)
        for value, place in zip(values, places, strict=True):
            better = (value > best) | (indices < 0)
            best, indices = np.where(better, value, best), np.where(better, place, indices)
        return [best.astype(x.dtype), indices]


class AveragePool(Pool):
    """What `ceil_mode` adds beyond the padding is never counted."""

    since = 1
    attributes = {**Pool.attributes, "count_include_pad": False}
    disputes_dilation = True  # ONNX's own tests of SAME padding make room for it, and ONNX Runtime does not.

    @staticmethod
    def shape(node: Node, x: Tensor) -> list[Dim | None]:
        if (window := Window.stated(node.attributes)).overlooks_dilation:
            return [*x.shape[:2], *[None] * len(window)]
        return _pooled_shape(node, x)

    @staticmethod
    def foldable(node: Node, x: Tensor, dilations: Any, ceil_mode: bool, count_include_pad: bool) -> bool:
        """With the last three, ONNX's tests count what `ceil_mode` adds and ONNX Runtime does not."""
        if Window.stated(node.attributes).overlooks_dilation:
            return False
        if count_include_pad and not ceil_mode:  # Whether the rest of an oversized window counts depends on the opset.
            return all(axis.overhang(size) == 0 for axis, size in Window.of(node).spatial(x.shape))
        return not (dilations and ceil_mode and count_include_pad)

    @staticmethod
    def evaluate(node: Node, x: Array, ceil_mode: bool, count_include_pad: bool) -> Array:
        window, values = Window.stated(node.attributes), as_floats(x)
        counted = window.padded(np.ones((1, 1, *x.shape[2:]), values.dtype), count_include_pad)
        is_old = (node.graph.notes.source_opset or WHOLE_WINDOW_COUNTS_BEFORE) < WHOLE_WINDOW_COUNTS_BEFORE
        for idx, (axis, size) in enumerate(window.spatial(x.shape) if ceil_mode or not is_old else (), 2):
            np.moveaxis(counted, idx, 0)[int(size + sum(axis.padding(size))) :] = 0
        counts = sum(counted[index] for _, index in window.taps(window.output_sizes(x.shape)))
        return np.asarray(sum(window.views(values)) / np.maximum(counts, 1), x.dtype)


class LpPool(Pool):
    since = 2
    attributes = {**Pool.attributes, "p": 2}

    shape = staticmethod(_pooled_shape)

    @staticmethod
    def evaluate(node: Node, x: Array, p: int) -> Array:
        return np.asarray(sum(Window.of(node).views(np.abs(as_floats(x)) ** p)) ** (1 / p), x.dtype)


class MaxUnpool(OnnxOp):
    since = 9
    inputs = "x", "indices", "output_shape?"
    attributes = {"kernel_shape": None, "pads": None, "strides": None}

    @staticmethod
    def shape(node: Node, x: Tensor, output_shape: Tensor | None) -> list[Dim]:
        if output_shape is not None:
            return sizes_in(output_shape)
        axes = Window.of(node).spatial(x.shape)
        return [
            *x.shape[:2],
            *((size - 1) * axis.stride + axis.kernel - axis.before - axis.after for axis, size in axes),
        ]


class GlobalPool(OnnxOp):
    op = ""
    inputs = ("x",)
    lanes = first_axis_of("x")

    @staticmethod
    def shape(x: Tensor) -> list[Dim]:
        if x.rank < 2:
            raise ModelError("its input needs a batch and a channel axis")
        return [*x.shape[:2], *[1] * (x.rank - 2)]


class GlobalAveragePool(GlobalPool):
    since = 1

    @staticmethod
    def evaluate(x: Array) -> Array:
        return np.asarray(as_floats(x).mean(tuple(range(2, x.ndim)), keepdims=True), x.dtype)


class GlobalMaxPool(GlobalPool):
    since = 1

    @staticmethod
    def evaluate(x: Array) -> Array:
        return np.asarray(x.max(tuple(range(2, x.ndim)), keepdims=True))


class GlobalLpPool(GlobalPool):
    since = 2
    attributes = {"p": 2}

    @staticmethod
    def evaluate(x: Array, p: int) -> Array:
        return np.asarray((np.abs(as_floats(x)) ** p).sum(tuple(range(2, x.ndim)), keepdims=True) ** (1 / p), x.dtype)


class LRN(OnnxOp):
    """A window of an even size has the odd channel after its centre."""

    since = 1
    inputs = ("x",)
    attributes = {"alpha": 9.999999747378752e-05, "beta": 0.75, "bias": 1.0, "size": None}
    lanes = first_axis_of("x")

    @staticmethod
    def shape(x: Tensor, size: int) -> dims.Shape:
        if size < 1 or x.rank < 2:
            raise ModelError("it needs a positive size, and an input with a channel axis")
        return x.shape

    @staticmethod
    def evaluate(x: Array, alpha: float, beta: float, bias: float, size: int) -> Array:
        squares = np.pad(as_floats(x) ** 2, [(0, 0), ((size - 1) // 2, size // 2), *[(0, 0)] * (x.ndim - 2)])
        total = sum(squares[:, start : start + x.shape[1]] for start in range(size))
        return np.asarray(as_floats(x) / (bias + alpha / size * total) ** beta, x.dtype)
