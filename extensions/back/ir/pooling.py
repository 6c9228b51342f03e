"""Pools in the forms that OpenVINO takes."""

from __future__ import annotations

from extensions.ops.pooling import (
    MaxPool,
)
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering


@lowering(MaxPool, priority=Priority.LATE)
def give_max_pool_indices(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """The one layer of IR that has dilations also has the indices."""
    return build.like(node, x, outputs=2)[:1] if len(node.outputs) == 1 else None
