"""Pools, for targets that lack them or some of their attributes."""

from __future__ import annotations

from extensions.ops.pooling import GlobalAveragePool, GlobalMaxPool
from extensions.ops.reduce import ReduceMax, ReduceMean
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(GlobalAveragePool, GlobalMaxPool)
def global_pool_to_reduction(build: Build, node: Node, x: Tensor) -> Tensor:
    """A global pool reduces over the spatial axes."""
    reduction = ReduceMax if node.op == "GlobalMaxPool" else ReduceMean
    return build(reduction, x, list(range(2, x.rank))) if x.rank > 2 else x
