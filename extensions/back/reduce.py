"""Reductions that a target lacks, or lacks in a form."""

from __future__ import annotations

from extensions.common.casts import as_wide_float, cast
from extensions.common.sizes import dimension
from extensions.common.tensors import flipped
from extensions.ops import reduce as ops
from extensions.ops.elementwise import Abs, Equal, Exp, Greater, IsInf, Log, Max, Not, Select, Sqrt
from extensions.ops.reduce import ReduceMax, ReduceMin, ReduceSum
from extensions.ops.shapes import Size, Squeeze
from mo.graph.dtypes import BOOL, INT32, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.op import Op


def reduce_as(build: Build, op: type[Op], node: Node, data: Tensor, keepdims: bool | None = None) -> Tensor:
    """Another reduction over the axes of a node."""
    keepdims = node.attributes["keepdims"] if keepdims is None else keepdims
    return build(
        op, data, node.input(1), keepdims=keepdims, noop_with_empty_axes=node.attributes["noop_with_empty_axes"]
    )


@lowering(*ops.REDUCTIONS, priority=Priority.EARLIEST)
def settle_empty_axes(
    build: Build, node: Node, data: Tensor, axes: Tensor | None, noop_with_empty_axes: bool
) -> Tensor | list[Tensor] | None:
    """A reduction over no axes works on each element alone. Otherwise an empty list of axes is left out."""
    if axes is not None and axes.size != 0:
        if not noop_with_empty_axes or not axes.size > 0:
            return None
        return build.like(node, data, axes, noop_with_empty_axes=False)
    if not noop_with_empty_axes and data.facts.shape != ():
        return None if axes is None else build.like(node, data)
    match node.definition:
        case ops.ReduceL1 | ops.ReduceL2:
            return build(Abs, data)
        case ops.ReduceSumSquare:
            return data * data
        case ops.ReduceLogSum:
            return cast(build, build(Log, as_wide_float(build, data)), data.dtype)
    return data


@lowering(ReduceMax, ReduceMin, priority=Priority.EARLY)
def reduce_booleans_by_counting(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """Any is true if the count of the true is not 0, and all are if that of the false is."""
    if data.dtype != BOOL:
        return None
    if node.definition is ReduceMax:
        return build(Greater, reduce_as(build, ReduceSum, node, cast(build, data, INT32)), 0)
    return build(Equal, reduce_as(build, ReduceSum, node, cast(build, build(Not, data), INT32)), 0)


@lowering(ops.ReduceL1, priority=Priority.SPELL_OUT)
def spell_out_reduce_l1(build: Build, node: Node, data: Tensor) -> Tensor:
    """ReduceL1 sums magnitudes."""
    return reduce_as(build, ReduceSum, node, build(Abs, data))


@lowering(ops.ReduceSumSquare, priority=Priority.SPELL_OUT)
def spell_out_reduce_sum_square(build: Build, node: Node, data: Tensor) -> Tensor:
    """ReduceSumSquare sums squares."""
    return reduce_as(build, ReduceSum, node, data * data)


@lowering(ops.ReduceL2, priority=Priority.SPELL_OUT)
def spell_out_reduce_l2(build: Build, node: Node, data: Tensor) -> Tensor:
    """ReduceL2 is the root of a sum of squares."""
    wide = as_wide_float(build, data)
    return cast(build, build(Sqrt, reduce_as(build, ReduceSum, node, wide * wide)), data.dtype)


@lowering(ops.ReduceLogSum, priority=Priority.SPELL_OUT)
def spell_out_reduce_log_sum(build: Build, node: Node, data: Tensor) -> Tensor:
    """ReduceLogSum is the logarithm of a sum."""
    return cast(build, build(Log, reduce_as(build, ReduceSum, node, as_wide_float(build, data))), data.dtype)


@lowering(ops.ReduceLogSumExp, priority=Priority.SPELL_OUT)
def spell_out_reduce_log_sum_exp(build: Build, node: Node, data: Tensor, keepdims: bool) -> Tensor:
    """ReduceLogSumExp takes the largest element out first, so that no power overflows."""
    wide = as_wide_float(build, data)
    peak = reduce_as(build, ReduceMax, node, wide, keepdims=True)
    peak = build(Select, build(IsInf, peak), 0, peak)
    result = build(Log, reduce_as(build, ReduceSum, node, build(Exp, wide - peak), keepdims=True)) + peak
    return cast(build, result if keepdims else reduce_as(build, ReduceSum, node, result), data.dtype)


@lowering(ops.ReduceMean, priority=Priority.SPELL_OUT)
def reduce_mean_from_sum(build: Build, node: Node, data: Tensor) -> Tensor:
    """ReduceMean divides a sum by the count of its terms."""
    total = reduce_as(build, ReduceSum, node, as_wide_float(build, data) if is_float(data.dtype) else data)
    count = build(Size, data) / build(Max, build(Size, total), 1)
    count = count if is_float(data.dtype) else build(Max, count, 1)
    return cast(build, total / cast(build, count, total.dtype), data.dtype)


@lowering(ops.ArgMax, ops.ArgMin, priority=Priority.EARLY)
def search_from_the_end(build: Build, node: Node, data: Tensor, axis: int, select_last_index: bool) -> Tensor | None:
    """The last extreme is the first of the reversed data."""
    if not select_last_index:
        return None
    (first,) = build.like(node, flipped(build, data, axis), select_last_index=False)
    return (dimension(build, data, axis) - 1) - first


@lowering(ops.ArgMax, ops.ArgMin)
def arg_extreme_to_top_k(build: Build, node: Node, data: Tensor, axis: int, keepdims: bool) -> Tensor | None:
    """ArgMax and ArgMin are the position of the top 1."""
    if build.target.has(ops.ArgMax) or node.attributes["select_last_index"]:
        return None
    position = build.all(ops.TopK, data, [1], axis=axis, largest=node.definition is ops.ArgMax)[1]
    return position if keepdims else build(Squeeze, position, [axis])
