"""Reductions, and softmax."""

from __future__ import annotations

from functools import partial

from extensions.front.nnef.arguments import check_axes
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Exp
from extensions.ops.movement import Transpose
from extensions.ops.reduce import ArgMax, ArgMin, ReduceMax, ReduceMean, ReduceMin, ReduceSum
from extensions.ops.shapes import Reshape, Unsqueeze
from extensions.ops.softmax import Softmax
from mo.front.nnef.mapping import extractor
from mo.graph.dtypes import INT32
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op


def _reduce(op: type[Op], build: Build, x: Tensor, axes: list[int]) -> Tensor:
    check_axes(axes, x.rank)
    return build(op, x, axes) if axes else x


def _position(op: type[Op], build: Build, x: Tensor, axes: list[int]) -> Tensor:
    """Over several axes, the position counts through them in row-major order."""
    check_axes(axes, x.rank)
    if len(axes) == 1:
        return build(Cast, build(op, x, axis=axes[0]), dst_type=INT32)
    others = [axis for axis in range(x.rank) if axis not in axes]
    rows = build(Reshape, build(Transpose, x, others + sorted(axes)), [0] * len(others) + [-1])
    found = build(Cast, build(op, rows, axis=len(others), keepdims=False), dst_type=INT32)
    return build(Unsqueeze, found, sorted(axes)) if axes else found


extractor("min_reduce")(partial(_reduce, ReduceMin))
extractor("max_reduce")(partial(_reduce, ReduceMax))
extractor("all_reduce")(partial(_reduce, ReduceMin))
extractor("any_reduce")(partial(_reduce, ReduceMax))
extractor("mean_reduce")(partial(_reduce, ReduceMean))
extractor("argmin_reduce")(partial(_position, ArgMin))
extractor("argmax_reduce")(partial(_position, ArgMax))


@extractor("sum_reduce")
def sum_reduce(build: Build, x: Tensor, axes: list[int], normalize: bool) -> Tensor:
    return _reduce(ReduceMean if normalize else ReduceSum, build, x, axes)


@extractor("softmax")
def softmax(build: Build, x: Tensor, axes: list[int]) -> Tensor:
    check_axes(axes, x.rank)
    if len(axes) == 1:
        return build(Softmax, x, axis=axes[0])
    powers = build(Exp, x - _reduce(ReduceMax, build, x, axes))
    return powers / _reduce(ReduceSum, build, powers, axes)
