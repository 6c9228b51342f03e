"""The layers of convolutions and pools. Their padding is explicit unless it depends on an open dimension."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from extensions.common.windows import lacking_room
from extensions.ops import convolution as ops
from extensions.ops.pooling import LRN, AveragePool, MaxPool
from extensions.ops.window import WINDOW_ATTRIBUTES, Window
from mo.back.ir.layers import layer, literal
from mo.graph import dims
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor


class _Padding(NamedTuple):
    pads_begin: list[int]
    pads_end: list[int]
    auto_pad: str = "explicit"
    output_padding: list[int] | None = None


def _window(node: Node, x: Tensor) -> Window:
    w = node.input(1)
    if not 3 <= x.rank <= 5 or (w and not dims.is_static(w.shape)):
        raise Unknown
    return Window.of(node, None if w is None else [int(size) for size in w.shape[2 - x.rank :]])


def _padding(node: Node, x: Tensor) -> _Padding:
    return _padding_of(_window(node, x), x.shape)


@lru_cache(64)  # Each of a layer's attributes asks.
def _padding_of(window: Window, shape: dims.Shape) -> _Padding:
    try:
        pads = window.pads(shape, overhang=True)
    except Unknown:
        if not window.is_as_specified:
            raise
        return _Padding([0] * len(window), [0] * len(window), window[0].auto_pad.lower())
    return _Padding(pads[: len(window)], pads[len(window) :])


def _cropping(node: Node, x: Tensor) -> _Padding:
    crops = ops.transposed_crops(node, _window(node, x), x.shape)
    begin, end = ([int(amount) for amount in side] for side in zip(*crops, strict=True))
    return _Padding(begin, [max(amount, 0) for amount in end], output_padding=[max(-amount, 0) for amount in end])


def _geometry(padding: Callable[[Node, Tensor], _Padding] = _padding, dilated: bool = True) -> dict[str, Any]:
    def field(name: str) -> Callable[[Node, Tensor], Any]:
        return lambda node, x: getattr(padding(node, x), name)

    return {
        "ignore": [*WINDOW_ATTRIBUTES, "ceil_mode", "output_padding", "output_shape"],
        "strides": lambda node, x: _window(node, x).strides,
        "dilations": (lambda node, x: _window(node, x).dilations) if dilated else None,
        **{name: field(name) for name in _Padding._fields},
    }


layer(ops.Conv, "opset1", "Convolution", inputs=["x", "w"], **_geometry())
layer(ops.GroupConvolution, "opset1", **_geometry())
layer(ops.ConvTranspose, "opset1", "ConvolutionBackpropData", inputs=["x", "w"], **_geometry(_cropping))
layer(ops.GroupConvolutionBackpropData, "opset1", **_geometry(_cropping))
layer(
    ops.DeformConv,
    "opset8",
    "DeformableConvolution",
    inputs=["x", "offset", "w", "mask"],
    when=lambda x: x.rank == 4,
    group="group",
    deformable_group="offset_group",
    bilinear_interpolation_pad=True,
    **_geometry(),
)


def _pool_padding(node: Node, x: Tensor) -> _Padding:
    if any(lacking_room(node, x)):
        raise Unknown
    return _padding(node, x)


def _counts_alike(node: Node, x: Tensor, count_include_pad: bool) -> bool:
    """With rounding turned into padding, the layer cannot count one part of the padding and not the other."""
    window = _window(node, x)
    return not count_include_pad or all(axis.overhang(size) == 0 for axis, size in window.spatial(x.shape))


_POOL: dict[str, Any] = {"kernel": "kernel_shape", "rounding_type": literal("floor")}
_AVERAGE: dict[str, Any] = {**_POOL, "exclude-pad": lambda count_include_pad: not count_include_pad}

layer(
    MaxPool,
    "opset1",
    when=lambda dilations, storage_order: dilations is None,
    **_POOL,
    **_geometry(_pool_padding, dilated=False),
)
layer(
    AveragePool,
    "opset1",
    "AvgPool",
    when=lambda node, x, dilations, count_include_pad: dilations is None and _counts_alike(node, x, count_include_pad),
    **_AVERAGE,
    **_geometry(_pool_padding, dilated=False),
)
layer(
    MaxPool,
    "opset8",
    outputs=2,
    index_element_type=literal("i64"),
    axis=0,
    **_POOL,
    **_geometry(_pool_padding),
    when=lambda node: len(node.outputs) == 2,
)

layer(
    LRN,
    "opset1",
    inputs=["x", lambda: [1]],
    # It loses open channels, and the fraction of the bias. `float_mends` keeps its power in range for these biases.
    when=lambda x, size, bias: x.rank == 4 and size % 2 and isinstance(x.shape[1], int) and 0 < bias == int(bias) < 1e4,
    alpha="alpha",
    beta="beta",
    bias="bias",
    size="size",
)
