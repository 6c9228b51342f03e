"""Reductions of the types that ONNX Runtime lacks."""

from __future__ import annotations

from extensions.common.casts import cast
from extensions.ops.elementwise import Max, Min
from extensions.ops.reduce import ReduceMax, ReduceMin, extremes
from mo.graph.dtypes import INT32, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(ReduceMax, ReduceMin)
def widen_small_integer_extremes(build: Build, node: Node, data: Tensor, axes: Tensor | None) -> Tensor | None:
    """8-bit integers are reduced as int32, and bounded so that the extreme of nothing is still their type's."""
    if not is_integer(data.dtype) or data.dtype.itemsize > 2:
        return None
    wide, (least, most) = build.like(node, cast(build, data, INT32), axes)[0], extremes(data.dtype)
    return cast(build, build(Max, wide, least) if node.definition is ReduceMax else build(Min, wide, most), data.dtype)
