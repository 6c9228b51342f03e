"""Reductions over axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.facts import Unknown
from mo.graph.port import Tensor


class Reduce(OnnxOp):
    """Without axes, or with none in the list, it reduces over all; or with `noop_with_empty_axes` over none."""

    op = ""
    since = 18
    inputs = "data", "axes?"
    attributes = {"keepdims": True, "noop_with_empty_axes": False}

    @staticmethod
    def shape(data: Tensor, axes: Tensor | None, keepdims: bool, noop_with_empty_axes: bool) -> list[Dim | None]:
        if axes is not None and not axes.is_constant and axes.size != 0:
            return [None] * (data.rank if keepdims else data.rank - int(axes.size))
        reduced = reduced_axes(data, axes, noop_with_empty_axes)
        return [1 if axis in reduced else dim for axis, dim in enumerate(data.shape) if keepdims or axis not in reduced]


def reduced_axes(data: Tensor, axes: Tensor | None, noop_with_empty_axes: bool) -> list[int]:
    if axes is None or axes.size == 0:
        return [] if noop_with_empty_axes else list(range(data.rank))
    return sorted({dims.normalize_axis(axis, data.rank) for axis in axes.ints()})


def _reducing(function: Callable[..., Any]) -> Any:
    def evaluate(data: Array, axes: Array | None, keepdims: bool, noop_with_empty_axes: bool) -> Any:
        chosen = () if axes is None else tuple({axis % data.ndim for axis in axes.reshape(-1).tolist()})
        return function(data, axis=chosen if chosen or noop_with_empty_axes else None, keepdims=keepdims)

    return staticmethod(evaluate)


class ReduceSum(Reduce):
    since, evaluate = 13, _reducing(np.sum)


class ReduceProd(Reduce):
    evaluate = _reducing(np.prod)

    @staticmethod
    def evaluate_symbolic(data: Tensor, axes: Tensor | None, noop_with_empty_axes: bool) -> Dim:
        if data.facts.symbolic is None or len(reduced_axes(data, axes, noop_with_empty_axes)) != data.rank:
            raise Unknown
        return dims.product(data.elements())


class ReduceMean(Reduce):
    evaluate = _reducing(np.mean)


class ReduceMax(Reduce):
    evaluate = _reducing(np.max)


class ReduceMin(Reduce):
    evaluate = _reducing(np.min)


class ReduceL1(Reduce):
    pass


class ReduceL2(Reduce):
    pass


class ReduceLogSum(Reduce):
    pass


class ReduceLogSumExp(Reduce):
    pass


class ReduceSumSquare(Reduce):
    pass
