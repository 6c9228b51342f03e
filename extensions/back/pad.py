"""Pad, for both targets."""

from __future__ import annotations

import numpy as np

from extensions.ops.cast import Cast
from extensions.ops.movement import Concat
from extensions.ops.shapes import Reshape
from mo.graph.dtypes import STRING
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.ops.pad import AttributedPad, ONNXPad, Pad


@lowering(Pad)
def match_pad_fill(build: Build, node: Node, data: Tensor, fill: Tensor | None) -> list[Tensor] | None:
    """The fill becomes a scalar of the data's type."""
    if fill is None or (fill.dtype == data.dtype and fill.shape == ()):
        return None
    if fill.size == 0 or (data.dtype == STRING and fill.dtype != STRING):
        return build.like(node, *node.inputs[:3])
    return build.like(node, *node.inputs[:3], build(Cast, build(Reshape, fill, []), dst_type=data.dtype))


@lowering(Pad)
def pad_to_onnx_form(
    build: Build, data: Tensor, pads_begin: Tensor, pads_end: Tensor, fill: Tensor | None, mode: str
) -> Tensor | None:
    """ONNX has the amounts before and after in one list."""
    if fill is not None and fill.is_constant and not any(fill.value.tobytes()):
        fill = None
    if build.target.has(ONNXPad):
        return build(ONNXPad, data, build(Concat, pads_begin, pads_end, axis=0), fill, mode=mode)
    if build.target.has(AttributedPad):
        pads = np.stack([pads_begin.value, pads_end.value], axis=1)
        return build(AttributedPad, data, mode=mode, pads=pads, fill_value=float(fill.item()) if fill else 0.0)
    return None
