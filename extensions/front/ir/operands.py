"""IR takes sizes, axes and positions in any integer type, and often a scalar for a list of one."""

from __future__ import annotations

from extensions.common.casts import cast
from extensions.ops.shapes import Reshape
from mo.graph.dtypes import INT64
from mo.graph.port import Tensor
from mo.middle.build import Build


def as_list(build: Build, x: Tensor) -> Tensor:
    """As int64 of rank 1."""
    x = cast(build, x, INT64)
    return x if x.facts.shape is None or x.rank == 1 else build(Reshape, x, [-1])


def as_scalar(build: Build, x: Tensor) -> Tensor:
    return x if x.facts.shape == () else build(Reshape, x, [])
