"""Spellings that keep OpenVINO from fusing, moving or dropping layers where it would get them wrong."""

from __future__ import annotations

import numpy as np

from extensions.common.axes import order_of
from extensions.ops.cast import Cast
from extensions.ops.convolution import Conv
from extensions.ops.elementwise import Add, Binary, Div, Max, Min, Mul, Pow, Sub, Unary, Variadic
from extensions.ops.indexing import Gather
from extensions.ops.movement import Slice, Transpose
from extensions.ops.reduce import ReduceMean, reduced_axes
from extensions.ops.shapes import Reshape, Squeeze, Unsqueeze
from extensions.ops.window import Window
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule
from mo.ops.pad import Pad


@rule(Add, Sub, Mul, Div, Pow, Max, Min, group="tune")
def raise_rank_before_constant(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """OpenVINO takes a constant of one element for a scalar, so an Unsqueeze adds the axes that it would add."""
    if len(inputs) != 2:
        return None
    x, number = inputs if inputs[1].node.op == "Const" else inputs[::-1]
    if number.node.op != "Const" or number.size != 1 or number.rank <= x.rank or x.dtype.kind != "f":
        return None
    raised = build(Unsqueeze, x, list(range(number.rank - x.rank)))
    return build.like(node, *(raised if operand is x else operand for operand in inputs))[0]


@rule(ReduceMean, group="tune")
def keep_axes_of_subtracted_mean(
    build: Build, node: Node, data: Tensor, axes: Tensor | None, keepdims: bool, noop_with_empty_axes: bool
) -> Tensor | None:
    """OpenVINO takes a mean that drops its axes for that of a normalization, so a Squeeze drops them."""
    if keepdims or not any(reader.definition is Sub and data in reader.inputs for reader in node.consumers()):
        return None
    dropped = reduced_axes(data, axes, noop_with_empty_axes)
    return build(Squeeze, build.like(node, data, axes, keepdims=True)[0], dropped) if dropped else None


@rule(Cast.of(Cast.of("source").named("narrowing").shared()), group="tune")
def negate_around_casts(build: Build, node: Node, narrowing: Node, source: Tensor, x: Tensor) -> Tensor | None:
    """OpenVINO gives stale memory for an open input that is only cast to a narrower float and back to an output."""
    if source.node.op != "Parameter" or dims.is_static(source.shape) or source.dtype != node.outputs[0].dtype:
        return None
    if source.dtype.kind != "f" or x.dtype.kind != "f" or all(reader.op != "Result" for reader in node.consumers()):
        return None
    return -build.like(node, build.like(narrowing, -source)[0])[0]


@rule(Transpose, group="tune")
def gather_square_heads(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """With as many heads as positions, OpenVINO's attention overwrites queries that it has yet to transpose."""
    if order_of(node) != [0, 2, 1, 3] or not dims.is_static(data.shape) or data.shape[1] != data.shape[2]:
        return None
    if not data.size or not (build.graph.nodes_of("Softmax") or build.graph.nodes_of("ScaledDotProductAttention")):
        return None
    batch, heads, _, size = map(int, data.shape)
    swapped = np.arange(heads * heads).reshape(heads, heads).T.copy()
    return build(Gather, build(Reshape, data, [batch, heads * heads, size]), swapped, 1)


def _has_padding_before(x: Tensor, depth: int = 8) -> bool:
    """Whether a pointwise convolution with padding gives this tensor, as far back as OpenVINO moves strides."""
    node, op = x.node, x.node.definition
    if op is Conv and (window := _pointwise_window(node)) and any(_pads(node, window)):
        return True
    passes_strides = op and (issubclass(op, Unary | Binary | Variadic) or (op is Conv and _pointwise_window(node)))
    return bool(depth and passes_strides and any(_has_padding_before(y, depth - 1) for y in node.inputs if y))


def _pointwise_window(conv: Node) -> Window | None:
    w = conv.input(1)
    return Window.of(conv, w.shape[2:]) if w and set(w.shape[2:]) == {1} else None


def _pads(conv: Node, window: Window) -> list[int]:
    """A kernel of one element needs none for `auto_pad`."""
    stated = conv["pads"] if conv["auto_pad"] == "NOTSET" else None
    return [0] * 2 * len(window) if stated is None else list(stated)


@rule(Conv, group="tune")
def slice_before_pointwise_convolution(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """OpenVINO moves the strides of a 1x1 convolution upstream past any padding, so a Slice takes them over."""
    if (window := _pointwise_window(node)) is None or max(window.strides) == 1:
        return None
    pads, count = _pads(node, window), len(window)
    if any(pads):
        x = build(Pad, x, [0, 0, *pads[:count]], [0, 0, *pads[count:]])
    elif not _has_padding_before(x):
        return None
    x = build(Slice, x, [0] * count, [dims.LARGEST] * count, list(range(2, x.rank)), window.strides)
    return build.like(node, x, w, strides=None, pads=None, auto_pad="NOTSET")
