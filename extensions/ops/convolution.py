"""Convolutions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from extensions.ops.widening import as_floats
from extensions.ops.window import WINDOW_ATTRIBUTES, Window, per_axis, spatial_index
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import Array
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import first_axis_of
from mo.ops.op import Op
from mo.utils.error import ModelError


def convolution_shape(node: Node, x: Tensor, w: Tensor, b: Tensor | None = None) -> list[Dim | None]:
    """The output shape of any node that has Conv's attributes."""
    return _forward_shape(node, x, w.shape, node.attributes.get("group", 1), b)


def _forward_shape(node: Node, x: Tensor, weights: Shape, group: Dim, b: Tensor | None) -> list[Dim | None]:
    _check_weights(weights, group)
    _check_bias(b, weights[0])
    window = Window.of(node, weights[2:])
    if x.facts.shape is None:
        return [None, weights[0], *[None] * len(window)]
    sizes = window.output_sizes(x.shape)
    _check_channels(x, weights[1] * group)
    return [x.shape[0], weights[0], *sizes]


def _check_weights(weights: Shape, group: Dim) -> None:
    if len(weights) < 3:
        raise ModelError("its weights need a rank of at least 3")
    if isinstance(group, int) and (group < 1 or dims.differ(weights[0] % group, 0)):
        raise ModelError(f"{weights[0]} channels do not make {group} groups")


def _check_channels(x: Tensor, wanted: Dim) -> None:
    if dims.differ(x.shape[1], wanted):
        raise ModelError(f"its input has {x.shape[1]} channels, but its weights are for {wanted}")


def _check_bias(b: Tensor | None, channels: Dim) -> None:
    if b is not None and b.facts.shape is not None and (b.rank != 1 or dims.differ(b.shape[0], channels)):
        raise ModelError(f"its bias must have the shape [{channels}]")


def convolve(node: Node, x: Array, w: Array, group: int) -> Array:
    """The value of any node that has Conv's attributes, without a bias. Integers give float64."""
    window, x = Window.of(node, w.shape[2:]), as_floats(x)
    sizes = [int(size) for size in window.output_sizes(x.shape)]
    batch, count = x.shape[0], int(np.prod(sizes))
    filters = as_floats(w).reshape(group, w.shape[0] // group, w.shape[1], int(np.prod(w.shape[2:])))
    result = np.zeros((batch, group, w.shape[0] // group, count), x.dtype)
    for tap, view in zip(np.moveaxis(filters, -1, 0), window.views(x), strict=True):
        columns = view.reshape(batch, group, w.shape[1], count)
        result += tap * columns if w.shape[1] == 1 else np.ascontiguousarray(tap) @ columns
    return result.reshape(batch, w.shape[0], *sizes)


def with_bias(y: Array, b: Array | None) -> Array:
    return y if b is None else y + as_floats(b).reshape(-1, *[1] * (y.ndim - 2))


class Conv(OnnxOp):
    since = 1
    inputs, same_dtype = ("x", "w", "b?"), ("x", "w", "b")
    attributes = {**WINDOW_ATTRIBUTES, "group": 1}
    blends = True

    shape = staticmethod(convolution_shape)
    lanes = first_axis_of("x")

    @staticmethod
    def evaluate(node: Node, x: Array, w: Array, b: Array | None, group: int) -> Array:
        return with_bias(convolve(node, x, w, group), b).astype(x.dtype, copy=False)

    @staticmethod
    def flops(node: Node, w: Tensor) -> Dim:
        return 2 * node.outputs[0].size * dims.product(w.shape[1:])


def transposed_crops(node: Node, window: Window, shape: Sequence[Dim]) -> list[tuple[Dim, Dim]]:
    """What a ConvTranspose cuts from each end of the full result. A negative amount at the end adds zeros."""
    extras, wanted = per_axis(node, "output_padding", len(window), 0), stated_output_sizes(node, len(window))
    crops: list[tuple[Dim, Dim]] = []
    for idx, (axis, size) in enumerate(window.spatial(shape)):
        full = (size - 1) * axis.stride + axis.span
        if wanted:
            before, _ = axis.split(dims.maximum(full + extras[idx] - wanted[idx], 0))
            crops.append((before, full - before - wanted[idx]))
        else:
            total = dims.maximum(axis.span + extras[idx] - axis.stride, 0)
            before, after = axis.split(total) if axis.is_same else (axis.before, axis.after)
            crops.append((before, after - extras[idx]))
    return crops


def stated_output_sizes(node: Node, count: int) -> list[int]:
    """Some exporters put the batch and the channels into `output_shape` too."""
    stated = node.attributes.get("output_shape")
    if stated is not None and len(stated) not in (0, count, count + 2):
        raise ModelError(f"its output_shape must have {count} sizes, not {len(stated)}")
    return [] if stated is None else list(stated[-count:])


def _transposed_shape(node: Node, x: Tensor, weights: Shape, group: Dim, b: Tensor | None) -> list[Dim | None]:
    _check_weights(weights, group)
    _check_bias(b, weights[1] * group)
    window = Window.of(node, weights[2:])
    if x.facts.shape is None:
        return [None, weights[1] * group, *[None] * len(window)]
    ends = zip(window.spatial(x.shape), transposed_crops(node, window, x.shape), strict=True)
    sizes = [(size - 1) * axis.stride + axis.span - before - after for (axis, size), (before, after) in ends]
    _check_channels(x, weights[0])
    return [x.shape[0], weights[1] * group, *sizes]


def _convolve_transposed(node: Node, x: Array, w: Array, group: int) -> Array:
    window, x = Window.of(node, w.shape[2:]), as_floats(x)
    crops = [(int(before), int(after)) for before, after in transposed_crops(node, window, x.shape)]
    full = [int((size - 1) * axis.stride + axis.span) for axis, size in window.spatial(x.shape)]
    room = [size - min(after, 0) for size, (_, after) in zip(full, crops, strict=True)]
    result = np.zeros((x.shape[0], w.shape[1] * group, *room), x.dtype)
    columns = x.reshape(x.shape[0], group, w.shape[0] // group, int(np.prod(x.shape[2:])))
    filters = as_floats(w).reshape(group, w.shape[0] // group, *w.shape[1:]).swapaxes(1, 2)
    for position, index in window.taps(x.shape[2:]):
        tap = np.ascontiguousarray(filters[spatial_index(position)])
        result[index] += (tap @ columns).reshape(*result.shape[:2], *x.shape[2:])
    return np.asarray(
        result[spatial_index(slice(before, size - after) for size, (before, after) in zip(full, crops, strict=True))]
    )


class ConvTranspose(OnnxOp):
    since = 1
    inputs, same_dtype = ("x", "w", "b?"), ("x", "w", "b")
    attributes = {**Conv.attributes, "output_padding": None, "output_shape": None}
    blends = True
    lanes = first_axis_of("x")

    @staticmethod
    def shape(node: Node, x: Tensor, w: Tensor, b: Tensor | None, group: int) -> list[Dim | None]:
        return _transposed_shape(node, x, w.shape, group, b)

    @staticmethod
    def flops(x: Tensor, w: Tensor) -> Dim:
        return 2 * x.size * dims.product(w.shape[1:])

    @staticmethod
    def evaluate(node: Node, x: Array, w: Array, b: Array | None, group: int) -> Array:
        return with_bias(_convolve_transposed(node, x, w, group), b).astype(x.dtype, copy=False)


def _ungrouped(shape: Shape) -> Shape:
    if len(shape) < 2:
        raise Unknown
    return shape[0] * shape[1], *shape[2:]


class GroupConvolution(Op):
    """IR's form of a Conv in groups: the first axis of the weights is split into groups and channels."""

    inputs = same_dtype = "x", "w"
    attributes = WINDOW_ATTRIBUTES
    blends = True
    lanes = first_axis_of("x")

    @staticmethod
    def shape(node: Node, x: Tensor, w: Tensor) -> list[Dim | None]:
        return _forward_shape(node, x, _ungrouped(w.shape), w.shape[0], None)

    @staticmethod
    def flops(node: Node, w: Tensor) -> Dim:
        return 2 * node.outputs[0].size * dims.product(w.shape[2:])

    @staticmethod
    def evaluate(node: Node, x: Array, w: Array) -> Array:
        return convolve(node, x, w.reshape(-1, *w.shape[2:]), len(w)).astype(x.dtype, copy=False)


class GroupConvolutionBackpropData(Op):
    """The same for ConvTranspose."""

    inputs = same_dtype = "x", "w"
    attributes = {**WINDOW_ATTRIBUTES, "output_padding": None, "output_shape": None}
    blends = True
    lanes = first_axis_of("x")

    @staticmethod
    def shape(node: Node, x: Tensor, w: Tensor) -> list[Dim | None]:
        return _transposed_shape(node, x, _ungrouped(w.shape), w.shape[0], None)

    @staticmethod
    def flops(x: Tensor, w: Tensor) -> Dim:
        return 2 * x.size * dims.product(w.shape[2:])

    @staticmethod
    def evaluate(node: Node, x: Array, w: Array) -> Array:
        return _convolve_transposed(node, x, w.reshape(-1, *w.shape[2:]), len(w)).astype(x.dtype, copy=False)


class DeformConv(OnnxOp):
    since = 19
    inputs, same_dtype = ("x", "w", "offset", "b?", "mask?"), ("x", "w", "offset", "b", "mask")
    attributes = {"dilations": None, "group": 1, "kernel_shape": None, "offset_group": 1, "pads": None, "strides": None}
    blends = True

    shape = staticmethod(convolution_shape)
    lanes = first_axis_of("x", "offset", "mask")

    @staticmethod
    def flops(node: Node, w: Tensor) -> Dim:
        return 2 * node.outputs[0].size * dims.product(w.shape[1:])


class Col2Im(OnnxOp):
    since = 18
    inputs = "x", "image_shape", "block_shape"
    attributes = {"dilations": None, "pads": None, "strides": None}
    lanes = first_axis_of("x")

    @staticmethod
    def shape(x: Tensor, image_shape: Tensor, block_shape: Tensor) -> list[Dim | None]:
        if x.rank != 3:
            raise ModelError("its input must have rank 3")
        sizes = [size if dims.at_most(0, size) else None for size in image_shape.elements()]
        block = dims.product(block_shape.elements())
        return [x.shape[0], x.shape[1] // block if dims.at_most(0, block) else None, *sizes]

    @staticmethod
    def evaluate(node: Node, x: Array, image_shape: Array, block_shape: Array) -> Array:
        window = Window.of(node, block_shape.tolist())
        shape = x.shape[0], x.shape[1] // int(block_shape.prod()), *image_shape.tolist()
        counts = [int(count) for count in window.output_sizes(shape)]
        blocks, image = x.reshape(*shape[:2], *window.kernel, *counts), window.padded(np.zeros(shape, x.dtype))
        for position, index in window.taps(counts):
            image[index] += blocks[spatial_index((*position, *[slice(None)] * len(counts)))]
        return np.asarray(
            image[spatial_index(slice(axis.before, axis.before + size) for axis, size in window.spatial(shape))]
        )
