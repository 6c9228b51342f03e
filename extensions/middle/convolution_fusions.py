"""Merges scales, shifts and padding into the convolutions and pools beside them.

Only plain constants are taken for weights, so a convolution on dequantized ones keeps its neighbours.
"""

from __future__ import annotations

import numpy as np

from extensions.common.queries import is_own_constant
from extensions.common.sensitivity import tolerate_merged_constants
from extensions.middle.affine import AFFINE_OPS, Affine, narrowed, with_constant
from extensions.ops.activations import Gelu, ReLU, Sigmoid
from extensions.ops.convolution import Conv, ConvTranspose
from extensions.ops.elementwise import Add, Div, Mul, Sub
from extensions.ops.pooling import AveragePool, LpPool, MaxPool
from extensions.ops.shapes import Squeeze
from extensions.ops.window import Window
from mo.graph import dims
from mo.graph.arrays import Constant, is_stored_narrower, stored_bytes
from mo.graph.dtypes import FLOAT16, FLOAT64, Array
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.limits import FREE_FOLD_GROWTH_BYTES
from mo.middle.build import Build
from mo.middle.rules import Priority, constant, either, optional, rule, weights
from mo.ops.pad import Pad
from mo.ops.pattern import OpPattern


def _convolutions(data: object) -> list[OpPattern]:
    return [op.of(data, weights("w"), optional(weights("b"))).named("conv") for op in (Conv, ConvTranspose)]


def _value_of(tensor: Tensor) -> Constant:
    """Large values are not computed until they are written. There is none beyond the limit of folding."""
    if tensor.facts.value is None:
        raise Unknown
    return tensor.facts.value


def _scaled(build: Build, conv: Node, w: Tensor, scale: Array, at_output: bool) -> Constant:
    """The weights with a scale for each output channel, or for each input channel."""
    if not is_own_constant(w) and stored_bytes(_value_of(w)) > FREE_FOLD_GROWTH_BYTES:
        raise Unknown
    if is_stored_narrower(w.facts.value):
        raise Unknown
    if scale.size > 1 and at_output != (conv.definition is Conv):  # Those channels are on axis 1, group by group.
        rows = scale.reshape(conv.attributes["group"], -1)
        scale = rows if len(rows) == 1 else rows.repeat(int(w.shape[0]) // len(rows), axis=0)
    scale = scale.reshape(scale.shape + (1,) * (w.rank - scale.ndim))
    if w.dtype != FLOAT16:
        return _value_of(build(Mul, w, narrowed(scale, w.dtype)))
    # Only the products themselves tell whether float16 holds them.
    exact = w.value * scale
    rounded, filters = narrowed(exact, w.dtype), tuple(range(1, w.rank))
    if (np.abs(rounded - exact).max(filters) > np.abs(exact).max(filters) * float(np.finfo(w.dtype).eps)).any():
        raise Unknown
    return rounded


@rule(*with_constant(*_convolutions("x")), group="fuse", priority=Priority.EARLY)
def fuse_affine_after_convolution(
    build: Build, node: Node, conv: Node, x: Tensor, w: Tensor, b: Tensor | None
) -> Tensor | None:
    """A BatchNormalization, scale or shift goes into the Conv or ConvTranspose before it."""
    affine = Affine.of(node)
    tolerate_merged_constants(node)
    bias = affine.shift if b is None else b.value.astype(FLOAT64) * affine.scale + affine.shift
    bias = narrowed(np.broadcast_to(bias, int(affine.x.shape[1])), w.dtype)
    filters = _scaled(build, conv, w, affine.scale, at_output=True) if affine.scales else w
    return build.like(conv, x, filters, bias if b or affine.shifts else None)[0]


def _is_padded(conv: Node, x: Tensor, w: Tensor) -> bool:
    try:
        return conv.definition is ConvTranspose or any(Window.of(conv, w.shape[2:]).pads(x.shape))
    except Unknown:
        return True


@rule(*_convolutions(either(*(op.of() for op in AFFINE_OPS))), group="fuse")
def fuse_affine_before_convolution(build: Build, conv: Node, x: Tensor, w: Tensor, b: Tensor | None) -> Tensor | None:
    """A scale goes into the convolution after it. So does a shift, unless it would reach the padding too."""
    affine = Affine.of(x.node)
    if not affine.is_movable or (affine.shifts and _is_padded(conv, x, w)):
        return None
    tolerate_merged_constants(conv)
    filters = _scaled(build, conv, w, affine.scale, at_output=False) if affine.scales else w
    if not affine.shifts:
        return build.like(conv, affine.x, filters, b)[0]
    patch = np.broadcast_to(
        affine.operand(affine.shift), (1, int(w.shape[1]) * conv.attributes["group"], *map(int, w.shape[2:]))
    )
    bias = _value_of(build(Conv, patch, w, b, group=conv.attributes["group"])).reshape((int(w.shape[0]),))
    return build.like(conv, affine.x, filters, bias)[0]


@rule(*_convolutions(either(*(op.of(either(Mul.of(), Div.of()), weights("shift")) for op in (Add, Sub)))), group="fuse")
def fuse_scale_past_shift(build: Build, conv: Node, x: Tensor, w: Tensor, b: Tensor | None) -> Tensor | None:
    """Where a shift must stay before a convolution, a scale before that still goes into the weights."""
    shift = Affine.of(x.node)
    affine = shift.after(Affine.of(shift.x.node))
    if not affine.is_movable or not affine.scale.all():
        return None
    tolerate_merged_constants(conv)
    source = affine.x + affine.operand(affine.shift / affine.scale)
    return build.like(conv, source, _scaled(build, conv, w, affine.scale, at_output=False), b)[0]


_PAD = Pad.of("source", constant("before"), constant("after"), optional(constant("fill")), mode="constant")


def _joined_pads(window: Window, x: Tensor, before: Array, after: Array) -> tuple[int, ...]:
    if before[:2].any() or after[:2].any() or min(*before, *after) < 0:
        raise Unknown
    return tuple((np.concatenate([before[2:], after[2:]]) + window.pads(x.shape)).tolist())


@rule(Conv.of(_PAD, "w", optional("b")), group="fuse")
def fuse_pad_into_convolution(
    build: Build, node: Node, x: Tensor, w: Tensor, source: Tensor, before: Array, after: Array, fill: Array | None
) -> list[Tensor] | None:
    """Zeros around the spatial axes become the padding of the Conv that reads them."""
    if fill is not None and fill.any():
        return None
    pads = _joined_pads(Window.of(node, w.shape[2:]), x, before, after)
    return build.like(node, source, *node.inputs[1:], pads=pads, auto_pad="NOTSET")


@rule(*(op.of(_PAD, ceil_mode=False) for op in (AveragePool, LpPool, MaxPool)), group="fuse")
def fuse_pad_into_pool(
    build: Build, node: Node, x: Tensor, source: Tensor, before: Array, after: Array, fill: Array | None
) -> list[Tensor] | None:
    """A Pad becomes the padding of a pool, if its value is what the pool takes padding for."""
    window, value = Window.of(node), 0 if fill is None or not fill.size else fill.item()
    pads = _joined_pads(window, x, before, after)
    # Runtimes want an element of the input in every window.
    if (
        any(amount >= kernel for amount, kernel in zip(pads, window.kernel * 2, strict=True))
        or max(window.dilations) > 1
    ):
        return None
    changes: dict[str, object] = {"pads": pads, "auto_pad": "NOTSET"}
    if node.definition is MaxPool:
        never_wins = value == -np.inf or (value <= 0 and source.node.definition is ReLU)
        return build.like(node, source, **changes) if never_wins and len(node.outputs) == 1 else None
    if node.definition is AveragePool:
        if not node.attributes["count_include_pad"] and any(window.pads(x.shape)):
            return None
        joined = Window.stated({**node.attributes, **changes}).spatial(source.shape)
        if any(a.may_exceed and not dims.at_most(a.span, size + a.before + a.after) for a, size in joined):
            return None  # Whether the rest of such a window counts depends on the opset.
        changes["count_include_pad"] = True
    return build.like(node, source, **changes) if value == 0 else None


_SQUEEZED = Squeeze.of(Conv.of().named("conv"), constant("axes")).named("squeeze")


@rule(Add.of(_SQUEEZED, constant("bias")), *(op.of(_SQUEEZED) for op in (Gelu, ReLU, Sigmoid)), group="fuse")
def squeeze_last(build: Build, node: Node, conv: Node, squeeze: Node, axes: Array, bias: Array | None) -> Tensor | None:
    """A 1-D convolution is often spelled as a 2-D one and a Squeeze, which keeps its bias and activation apart."""
    y, shape = conv.outputs[0], squeeze.outputs[0].shape
    if node.outputs[0].shape != shape or not axes.size:
        return None
    if bias is not None:
        bias = np.expand_dims(bias.reshape([1] * (len(shape) - bias.ndim) + [*bias.shape]), tuple(axes.flat))
        if bias.size != bias.shape[1]:
            return None
    return build(Squeeze, build.like(node, y, *([] if bias is None else [bias]))[0], axes)
