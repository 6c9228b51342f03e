"""Pools that ONNX Runtime computes differently from one opset to another."""

from __future__ import annotations

from extensions.common.sizes import Extent, dimension
from extensions.common.windows import padded
from extensions.ops.elementwise import Max, Mod
from extensions.ops.movement import Slice
from extensions.ops.pooling import WHOLE_WINDOW_COUNTS_BEFORE, AveragePool, LpPool, MaxPool
from extensions.ops.window import Window
from mo.back.onnx.target import OnnxTarget
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


@rule(AveragePool.of(count_include_pad=True, ceil_mode=False), group="target_fuse")
def keep_divisor_of_average_pool(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """A window may exceed an input of open size. The rest of it goes on counting as at the source's opset."""
    target, window = build.target, Window.of(node)
    if not isinstance(target, OnnxTarget) or target.source_opset is None or window.is_same:
        return None
    counts_all = target.source_opset < WHOLE_WINDOW_COUNTS_BEFORE
    exposed = [axis.may_exceed and not isinstance(size, int) for axis, size in window.spatial(x.shape)]
    if counts_all == (target.opset < WHOLE_WINDOW_COUNTS_BEFORE) or not any(exposed):
        return None
    amounts: list[tuple[Extent, Extent]] = []
    for idx, axis in enumerate(window):
        after: Extent = axis.after
        if counts_all and exposed[idx]:  # Whole strides that are missing leave no window, and must stay missing.
            missing = build(Max, int(axis.span) - axis.before - axis.after - dimension(build, x, idx + 2), 0)
            after = build(Mod, missing, axis.stride) + after
        amounts.append((axis.before, after))
    return build.like(node, padded(build, x, amounts), pads=None, auto_pad="NOTSET", count_include_pad=False)


@rule(*(op.of(ceil_mode=True) for op in (AveragePool, LpPool, MaxPool)), group="tune")
def cut_pool_without_a_window(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """From opset 22 on, ONNX's inference counts a window where none fits. So one is made to fit, and is cut off."""
    empty = [axis for axis, size in enumerate(node.outputs[0].shape) if axis > 1 and size == 0]
    if not isinstance(build.target, OnnxTarget) or build.target.opset < 22 or not empty:
        return None
    amounts = [(0, int(axis.span) if idx in empty else 0) for idx, axis in enumerate(Window.of(node), 2)]
    none = [0] * len(empty)
    return [build(Slice, y, none, none, empty) for y in build.like(node, padded(build, x, amounts))]
