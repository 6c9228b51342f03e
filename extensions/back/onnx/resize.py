"""Resize as older opsets want it."""

from __future__ import annotations

import numpy as np

from extensions.ops.resize import Resize
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(Resize)
def fill_absent_resize_inputs(
    build: Build, node: Node, x: Tensor, roi: Tensor | None, scales: Tensor | None, sizes: Tensor | None
) -> list[Tensor] | None:
    """Opsets 11 and 12 want an empty tensor for an input of Resize that is left out."""
    if build.target.opset not in (11, 12) or (roi and scales):
        return None
    empty = np.zeros(0, np.float32)
    return build.like(node, x, roi or empty, scales or empty, sizes)
