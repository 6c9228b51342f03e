"""Reshapes in the forms that OpenVINO offers."""

from __future__ import annotations

from extensions.common.reshapes import constant_target, leaves_the_same
from extensions.ops.shapes import Reshape
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


@rule(Reshape, group="shrink")
def make_reshape_target_constant_for_target(build: Build, node: Node, data: Tensor, target: Tensor) -> Tensor | None:
    """More targets become constant, as OpenVINO's -1 is right beside a 0."""
    shape = node.outputs[0].shape
    if target.is_constant or (sizes := constant_target(data.shape, shape, not_empty=shape)) is None:
        return None
    return build(Reshape, data, sizes) if leaves_the_same(data.shape, shape, sizes) else None
