"""NonMaxSuppression in the form that IR has."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.back.ir.fences import Fence
from extensions.ops.detection import NonMaxSuppression, SuppressAtThreshold
from extensions.ops.elementwise import Less, Select
from extensions.ops.shapes import Reshape
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(NonMaxSuppression)
def raise_overlap_threshold(build: Build, node: Node, boxes: Tensor, scores: Tensor, center_point_box: int) -> Tensor:
    """OpenVINO also suppresses a box whose overlap equals the threshold, so that becomes the next number up."""

    def scalar(port: int, default: Any) -> Tensor:
        return build(Reshape, source, []) if (source := node.input(port)) else build.constant(default)

    limits, count, overlap = np.finfo(np.float32), scalar(2, 0), scalar(3, 0.0)
    if count.is_constant:  # The plugin reads it as int32,
        count = build.constant(min(max(count.item(), 0), dims.LARGEST))
    else:  # which makes -1 of the largest int64, the usual way to say "all".
        count = build(Select, build(Less, count, 0), dims.LARGEST, count)
    overlap = overlap + (overlap * (0.75 * limits.eps) + limits.tiny)
    boxes = boxes if boxes.shape[2] == 4 else build(Reshape, boxes, [0, 0, 4])  # The plugin must see that size.
    chosen = build(
        SuppressAtThreshold, boxes, scores, count, overlap, scalar(4, -np.inf), center_point_box=center_point_box
    )
    # OpenVINO takes the next layer's result, and all that is gathered by it or joined to it, for unsigned indices.
    return build(Fence, build(Fence, chosen))
