"""Convolutions and pools whose padding their attributes cannot say, or cannot say alike to every runtime."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from extensions.common.sizes import Extent, dimension, dimensions, vector
from extensions.ops.elementwise import Max, Min
from extensions.ops.movement import Broadcast, Slice
from extensions.ops.pooling import WHOLE_WINDOW_COUNTS_BEFORE, AveragePool, MaxPool, Pool
from extensions.ops.window import Axis, Window
from mo.graph import dims
from mo.graph.dtypes import is_integer
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op
from mo.ops.pad import Pad

Amounts = Sequence[tuple[Extent, Extent]]


def slide(build: Build, op: type[Op], x: Tensor, *rest: Any, outputs: int = 0, **attributes: Any) -> list[Tensor]:
    """A Conv or a pool of a format in which padding may be of any width, and `SAME` is as ONNX specifies it."""
    window = Window.stated(attributes, rest[0].shape[2:] if rest else None)
    if window.is_same:
        is_plain = all(axis.dilation == 1 and dims.at_most(axis.stride, axis.kernel) for axis in window)
    else:
        is_plain = not _is_too_wide(op, window, [(axis.before, axis.after) for axis in window])
    if is_plain:
        return build.all(op, x, *rest, outputs=outputs, **attributes)
    return with_stated_padding(build, op, window.as_specified(), [x, *rest], outputs, attributes)


def with_stated_padding(
    build: Build, op: type[Op], window: Window, inputs: Sequence[Any], outputs: int, attributes: dict[str, Any]
) -> list[Tensor]:
    """The op without `auto_pad`. Where `pads` will not do, a Pad comes first; then a MaxPool has no indices."""
    x, *rest = inputs
    amounts = [_amounts(build, x, idx, axis) for idx, axis in enumerate(window, 2)]
    flat = [pair[side] for side in (0, 1) for pair in amounts]
    attributes = {**attributes, "auto_pad": "NOTSET"}
    if all(isinstance(amount, int) and amount >= 0 for amount in flat) and not _is_too_wide(op, window, amounts):
        return build.all(op, *inputs, outputs=outputs, **dict[str, Any](attributes, pads=tuple(flat)))
    overhanging = [axis for axis in window if not axis.is_same or axis.covered != axis.span]
    if outputs > 1 or (attributes.get("ceil_mode") and overhanging):
        raise Unknown
    if any(axis.is_same and axis.stride > int(axis.kernel) for axis in overhanging):
        raise Unknown  # The last window reads what a negative padding would crop.
    attributes |= {"pads": None} | ({"ceil_mode": False} if issubclass(op, Pool) else {})
    fill = (np.iinfo if is_integer(x.dtype) else np.finfo)(x.dtype).min if op is MaxPool else 0
    y = build(op, padded(build, x, amounts, fill), *rest, **attributes)
    if op is AveragePool and not attributes.get("count_include_pad"):
        ones = build(Broadcast, np.ones((), x.dtype), vector(build, 1, 1, dimensions(build, x, range(2, x.rank))))
        y = y / build(Max, build(op, padded(build, ones, amounts), **attributes), np.finfo(x.dtype).tiny)
    return [y]


def lacking_room(node: Node, x: Tensor) -> list[int]:
    """For each spatial axis of a pool, by how much an open size may be too small for one window."""
    window = Window.of(node)
    if window.is_same or node.graph.notes.source_format != "onnx":  # Other formats have no result there.
        return [0] * len(window)
    return [
        max(int(axis.span - sum(axis.padding(size)) - axis.overhang(size) - max(int(dims.bounds(size)[0]), 1)), 0)
        for axis, size in window.spatial(x.shape)
    ]


def with_room_for_a_window(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """The pool with so much padding that one window always fits, and a Slice of the windows that the source has."""
    window, attributes, lacking = Window.of(node), node.attributes, lacking_room(node, x)
    counts_padding, rounds_up = attributes.get("count_include_pad"), attributes["ceil_mode"]
    if not any(lacking) or (counts_padding and rounds_up and attributes["dilations"]):
        return None
    pads, count = window.pads(x.shape, overhang=True), len(window)
    ends = []
    for idx, axis in enumerate(window):
        if lacking[idx]:  # Div rounds toward zero, as ONNX Runtime does here.
            room = dimension(build, x, idx + 2) + (pads[idx] + pads[idx + count] - int(axis.span))
            ends.append((room + axis.stride) / axis.stride if rounds_up else room / axis.stride + 1)
        pads[idx + count] += lacking[idx]
    changes: dict[str, Any] = {"auto_pad": "NOTSET", "ceil_mode": False}
    if counts_padding and (rounds_up or (node.graph.notes.source_opset or 0) >= WHOLE_WINDOW_COUNTS_BEFORE):
        stated, changes["count_include_pad"] = window.pads(x.shape), False
        x = padded(build, x, [(axis.before, axis.after) for axis in window]) if any(stated) else x
        pads = [amount - done for amount, done in zip(pads, stated, strict=True)]
    axes = [idx for idx, amount in enumerate(lacking, 2) if amount]
    results = build.like(node, x, pads=pads, **changes)
    return [build(Slice, y, [0] * len(axes), vector(build, *ends), axes) for y in results]


def padded(build: Build, x: Tensor, amounts: Amounts, fill: Any = 0) -> Tensor:
    """Around the spatial axes. A negative amount crops."""
    before, after = (vector(build, 0, 0, *side) for side in zip(*amounts, strict=True))
    return build(Pad, x, before, after, np.array(fill, x.dtype))


def _is_too_wide(op: type[Op], window: Window, amounts: Amounts) -> bool:
    """Runtimes refuse a pool whose padding reaches its kernel."""
    pairs = zip(window, amounts, strict=True)
    return issubclass(op, Pool) and any(max(pair) >= axis.kernel for axis, pair in pairs)  # type: ignore[type-var,operator]


def _amounts(build: Build, x: Tensor, idx: int, axis: Axis) -> tuple[Extent, Extent]:
    if dims.is_static(known := axis.padding(x.shape[idx])):
        return int(known[0]), int(known[1])
    size = dimension(build, x, idx)
    total = (size - 1) / axis.stride * axis.stride + int(axis.covered) - size
    if axis.same_as == "specified":
        total = build(Max, total, 0)
    before = (build(Max, total, 0) + axis.is_lower) / 2
    if axis.may_crop:
        before = before - (0 - build(Min, total + axis.slack, 0)) / 2
    return before, total - before
