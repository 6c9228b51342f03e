"""Slice as old exporters meant it."""

from __future__ import annotations

import numpy as np

from extensions.ops.movement import Slice
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


@rule(Slice, group="front")
def run_backward_slice_to_the_front(
    build: Build, data: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None, steps: Tensor | None
) -> Tensor | None:
    """As in ONNX Runtime, the largest integer as an end means all the way, even going backwards."""
    if steps is None or min(steps.ints(), default=0) >= 0 or steps.shape != ends.shape:
        return None
    unbounded = (steps.value < 0) & np.isin(ends.value, [2**31 - 1, 2**63 - 1])
    if not unbounded.any():
        return None
    return build(Slice, data, starts, np.where(unbounded, np.iinfo(ends.dtype).min, ends.value), axes, steps)


run_backward_slice_to_the_front.finishes_reading = True
