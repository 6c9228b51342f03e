"""Spellings of convolutions, and of the layers before them, that OpenVINO does not get wrong."""

from __future__ import annotations

from itertools import zip_longest

from extensions.back.ir.fences import (
    FAR,
    Fence,
    Wall,
    behind_fence,
    downstream,
    has_one_variable,
    is_elementwise,
    is_from_constants,
    only_reshapes,
    upstream,
)
from extensions.back.ir.pad import GrowingPad
from extensions.common.flow import moved_ports
from extensions.common.windows import with_room_for_a_window
from extensions.ops.convolution import Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
from extensions.ops.elementwise import Add, Div, Mul, Neg, Sub
from extensions.ops.movement import Slice
from extensions.ops.pooling import AveragePool, MaxPool
from extensions.ops.quantization import CastCodes, FakeQuantize
from extensions.ops.window import Window
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering, rule
from mo.ops.pad import Pad

_CONVOLUTIONS = Conv, GroupConvolution, ConvTranspose, GroupConvolutionBackpropData
_PAD = Pad.of(mode="constant").shared()


@rule(*(op.of(_PAD, "w") for op in (ConvTranspose, GroupConvolutionBackpropData)), group="tune")
def fence_pad_from_transposed_convolution(build: Build, node: Node, x: Tensor) -> list[Tensor]:
    """OpenVINO would take a Pad off a transposed convolution's padding, whatever the strides."""
    return behind_fence(build, node, x)


@rule(Conv.of(_PAD, "w"), GroupConvolution.of(_PAD, "w"), AveragePool.of(_PAD), MaxPool.of(_PAD), group="tune")
def fence_pad_from_automatic_padding(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """OpenVINO would merge a Pad with a padding that depends on an open size, and lose the latter."""
    is_automatic = str(node.attributes["auto_pad"]).startswith("SAME") and not dims.is_static(x.shape[2:])
    return behind_fence(build, node, x) if is_automatic else None


@rule(Conv, GroupConvolution, group="tune")
def pad_widely_before_convolution(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """OpenVINO miscomputes a convolution whose padding is wider than its kernel, so a Pad does that."""
    pads, kernel = _pads(node, count := x.rank - 2), w.shape[2 - x.rank :]
    window = Window.of(node, kernel)
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, window.dilations, strict=True)]
    if all(amount <= span for amount, span in zip(pads, spans * 2, strict=True)):
        return None
    return build.like(node, build(Fence, build(Pad, x, [0, 0, *pads[:count]], [0, 0, *pads[count:]])), w, pads=None)


def with_second_channel(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor]:
    """It holds zeros, and keeps the plugin from the kernels that it has for a single one."""
    x, w = (build(Pad, y, [0] * y.rank, [0, 1, *[0] * (y.rank - 2)]) for y in (x, w))
    return build.like(node, build(Fence, x), w, *node.inputs[2:])


def may_read_rows_askew(node: Node, x: Tensor, w: Tensor) -> bool:
    """With AVX-512, OpenVINO does so with one channel's if it strides along them alone and gives one column."""
    if x.rank < 4 or w.shape[1 - x.rank] != 1 or dims.at_most(2, node.outputs[0].shape[-1]):
        return False
    *_, down, across = Window.of(node, w.shape[2 - x.rank :]).strides
    return down == 1 and across > 1


@rule(Conv, group="tune")
def add_channel_before_narrow_convolution(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """OpenVINO may read the rows of a single channel askew."""
    return with_second_channel(build, node, x, w) if may_read_rows_askew(node, x, w) else None


def _is_scale(node: Node) -> bool:
    return node.definition is Neg or (node.definition in (Mul, Div) and any(x and x.is_constant for x in node.inputs))


def _fits_no_kernel(y: Tensor, x: Tensor, w: Tensor) -> bool:
    """Whether a constant varies over the image as the kernel does, or the data still lacks its channels."""
    if not y.is_constant:
        return y.rank < x.rank or y.shape[1] != x.shape[1]
    pairs = list(zip(y.shape[::-1], w.shape[2 - x.rank :][::-1], strict=False))
    return any(size != 1 for size, _ in pairs) and all(size in (1, kernel) for size, kernel in pairs)


@rule(*_CONVOLUTIONS, group="tune")
def fence_scale_from_convolution(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """OpenVINO would move a scale into the kernel though it varies over the image, or widens the channels."""
    is_moved = _is_scale(x.node) and any(_fits_no_kernel(y, x, w) for y in upstream(x, _is_scale))
    return behind_fence(build, node, x) if is_moved else None


def _may_be_misbroadcast(x: Tensor, term: Tensor) -> bool:
    """The plugin broadcasts them only along an axis that is open in both, and not into an empty batch."""
    pairs = list(zip_longest(x.shape[::-1], term.shape[::-1], fillvalue=1))
    if any(isinstance(own, int) != isinstance(other, int) for own, other in pairs):
        return True
    own, other = pairs[-1]
    return own != other and not (dims.at_most(1, own) and dims.at_most(1, other))


def convolutions_into(x: Tensor, term: Tensor) -> list[Node]:
    """Those before `x` that the plugin may let add their results to the other term of a sum."""
    if x.rank < 3 or is_from_constants(term):
        return []
    sources = upstream(x, lambda step: has_one_variable(step) or step.definition in (FakeQuantize, CastCodes))
    return [y.node for y in sources if y.node.definition in _CONVOLUTIONS]


@rule(Add, Sub, group="tune")
def fence_convolution_from_broadcast_term(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """The plugin convolves into the other term of a sum, and gives garbage or nothing if that has another shape."""
    for x, term in inputs, inputs[::-1]:
        if x.rank >= 3 and _may_be_misbroadcast(x, term) and convolutions_into(x, term):
            return behind_fence(build, node, x)
    return None


def _reads_few_channels(convolution: Node) -> bool:
    """Whether each filter reads 1 or 2, of an open shape. Depthwise and 1x1 convolutions have kernels of their own."""
    x, w, *_ = filter(None, convolution.inputs)
    if dims.is_static(x.shape) or convolution.definition not in (Conv, GroupConvolution):
        return False
    is_depthwise = convolution.definition is GroupConvolution and w.shape[1:3] == (1, 1)
    return w.shape[1 - x.rank] in (1, 2) and not is_depthwise and set(w.shape[2 - x.rank :]) != {1}


@rule(Add, Sub, group="tune")
def fence_few_channels_from_sum(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """With AVX-512, a convolution of few channels adds nothing to a sum's other term if its input is small."""
    for x, term in inputs, inputs[::-1]:
        if not dims.is_static(x.shape) and any(map(_reads_few_channels, convolutions_into(x, term))):
            return behind_fence(build, node, x)
    return None


@rule(*_CONVOLUTIONS, group="tune")
def copy_single_open_channel(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """If the open width of a single channel turns out to be 1, the layers that move it mistake its layout."""
    (y,) = node.outputs
    if y.rank < 4 or y.shape[1] != 1 or dims.is_static(inputs[0].shape[2:]) or dims.differ(y.shape[-1], 1):
        return None
    chain = downstream(y, lambda step: is_elementwise(step) or step.definition is Fence)
    readers = (reader for x in chain for reader, _ in x.consumers if not only_reshapes(reader))
    is_moved = any(reader.definition is GrowingPad or moved_ports(reader) is not None for reader in readers)
    return build(Wall, build.like(node, *node.inputs)[0]) if is_moved else None


def _passes_strides(node: Node) -> bool:
    op = node.definition
    return bool(op and (op.elementwise or op is Fence or (op is Conv and _pointwise_window(node))))


def _spoils_strides(x: Tensor) -> bool:
    """OpenVINO would move them past its padding, or mix up its node's results."""
    node = x.node
    is_padded = node.definition is Conv and (window := _pointwise_window(node)) and any(_pads(node, len(window)))
    return bool(is_padded or len(node.outputs) > 1)


def _may_spoil_strides(x: Tensor) -> bool:
    sources = list(upstream(x, _passes_strides, FAR))
    return len(sources) == FAR or any(map(_spoils_strides, sources))


def _pointwise_window(conv: Node) -> Window | None:
    w = conv.input(1)
    return Window.of(conv, w.shape[2:]) if w and set(w.shape[2:]) == {1} else None


def _pads(conv: Node, count: int) -> list[int]:
    """The explicit ones. Those of `auto_pad` stay within the kernel."""
    stated = conv.attributes["pads"] if conv.attributes["auto_pad"] == "NOTSET" else None
    return [0] * 2 * count if stated is None else list(stated)


@rule(Conv, group="tune")
def slice_before_pointwise_convolution(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """OpenVINO moves the strides of a 1x1 convolution upstream, where they may go wrong, so a Slice takes them over."""
    if (window := _pointwise_window(node)) is None or max(window.strides) == 1:
        return None
    pads, count = _pads(node, len(window)), len(window)
    if any(pads):
        x = build(Pad, x, [0, 0, *pads[:count]], [0, 0, *pads[count:]])
    elif not _passes_strides(x.node) or not _may_spoil_strides(x):
        return None
    x = build(Slice, x, [0] * count, [dims.LARGEST] * count, list(range(2, x.rank)), window.strides)
    return build.like(node, x, w, strides=None, pads=None, auto_pad="NOTSET")


@lowering(AveragePool, MaxPool, priority=Priority.REPAIR)
def make_room_for_pool(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """OpenVINO's pools fail where an open size turns out smaller than the window."""
    return with_room_for_a_window(build, node, x) if build.target.format == "ir" else None
