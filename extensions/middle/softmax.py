"""Softmax and its kin from before opset 13."""

from __future__ import annotations

from extensions.ops.softmax import FLATTENING, flattening_is_moot
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


@rule(*FLATTENING)
def unflatten_softmax(build: Build, node: Node, input: Tensor, axis: int) -> Tensor | None:
    """An old Softmax, LogSoftmax or Hardmax over the last axis is the plain one."""
    return build(node.definition.plain, input, axis=axis) if flattening_is_moot(input, axis) else None  # type: ignore[union-attr]
