"""Reductions over axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from extensions.ops.widening import as_floats, widened
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import BOOL, INT64, Array, DType, is_float
from mo.graph.facts import Unknown
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.utils.error import ModelError


class Reduce(OnnxOp):
    """Without axes, or with none in the list, it reduces over all; or with `noop_with_empty_axes` over none."""

    op = ""
    since: ClassVar[int | None] = 18
    inputs = "data", "axes?"
    attributes = {"keepdims": True, "noop_with_empty_axes": False}

    @staticmethod
    def shape(data: Tensor, axes: Tensor | None, keepdims: bool, noop_with_empty_axes: bool) -> list[Dim | None]:
        if axes is not None and not axes.is_constant and axes.size != 0:
            return [None] * (data.rank if keepdims else data.rank - int(axes.size))
        reduced = reduced_axes(data, axes, noop_with_empty_axes)
        return [1 if axis in reduced else dim for axis, dim in enumerate(data.shape) if keepdims or axis not in reduced]

    @staticmethod
    def lanes(data: Tensor, axes: Tensor | None, keepdims: bool, noop_with_empty_axes: bool) -> list[Lane]:
        return _lanes_left(data.rank, reduced_axes(data, axes, noop_with_empty_axes), keepdims)


def reduced_axes(data: Tensor, axes: Tensor | None, noop_with_empty_axes: bool) -> list[int]:
    if axes is None or axes.size == 0:
        return [] if noop_with_empty_axes else list(range(data.rank))
    return sorted({dims.normalize_axis(axis, data.rank) for axis in axes.ints()})


def _lanes_left(rank: int, reduced: list[int], keepdims: bool) -> list[Lane]:
    kept = [axis for axis in range(rank) if axis not in reduced]
    return [Lane([axis], axis if keepdims else place) for place, axis in enumerate(kept)]


def _reducing(function: Callable[..., Any]) -> Any:
    def evaluate(data: Array, axes: Array | None, keepdims: bool, noop_with_empty_axes: bool) -> Any:
        chosen = () if axes is None else tuple({axis % data.ndim for axis in axes.reshape(-1).tolist()})
        return function(widened(data), axis=chosen if chosen or noop_with_empty_axes else None, keepdims=keepdims)

    return staticmethod(evaluate)


def extremes(dtype: DType) -> tuple[Any, Any]:
    """The least and the greatest value of a type, which are what reductions over nothing give."""
    if is_float(dtype):
        return -np.inf, np.inf
    return (False, True) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _mean(data: Array, **over: Any) -> Any:
    total = np.sum(data, **over)
    count = max(data.size // max(total.size, 1), 1)  # In the runtimes the mean of nothing is 0.
    return total / count if is_float(data.dtype) else (total - np.fmod(total, count)) // count


def _log_sum_exp(data: Array, **over: Any) -> Any:
    return np.logaddexp.reduce(data.astype(np.float64), **over)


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
    evaluate = _reducing(_mean)


class ReduceMax(Reduce):
    evaluate = _reducing(lambda data, **over: np.max(data, initial=extremes(data.dtype)[0], **over))


class ReduceMin(Reduce):
    evaluate = _reducing(lambda data, **over: np.min(data, initial=extremes(data.dtype)[1], **over))


class ReduceL1(Reduce):
    evaluate = _reducing(lambda data, **over: np.sum(np.abs(data), **over))


class ReduceL2(Reduce):
    evaluate = _reducing(lambda data, **over: np.sqrt(np.sum(np.square(as_floats(data)), **over)))


class ReduceLogSum(Reduce):
    evaluate = _reducing(lambda data, **over: np.log(np.sum(data, **over)))
    poles_at = ("data",)


class ReduceLogSumExp(Reduce):
    evaluate = _reducing(_log_sum_exp)


class ReduceSumSquare(Reduce):
    evaluate = _reducing(lambda data, **over: np.sum(np.square(data), **over))


REDUCTIONS = Reduce.__subclasses__()


class ArgExtreme(OnnxOp):
    """The position of the first extreme along an axis, or of the last."""

    op, since = "", 1
    attributes = {"axis": 0, "keepdims": True, "select_last_index": False}

    @staticmethod
    def dtype() -> DType:
        return INT64

    @staticmethod
    def shape(data: Tensor, axis: int, keepdims: bool) -> list[Dim]:
        axis = dims.normalize_axis(axis, data.rank)
        return [*data.shape[:axis], *[1] * keepdims, *data.shape[axis + 1 :]]

    @staticmethod
    def lanes(data: Tensor, axis: int, keepdims: bool) -> list[Lane]:
        return _lanes_left(data.rank, [dims.normalize_axis(axis, data.rank)], keepdims)


def _locating(function: Callable[..., Any]) -> Any:
    def evaluate(data: Array, axis: int, keepdims: bool, select_last_index: bool) -> Any:
        if select_last_index:
            return data.shape[axis] - 1 - function(np.flip(data, axis), axis, keepdims=keepdims)
        return function(data, axis, keepdims=keepdims)

    return staticmethod(evaluate)


class ArgMax(ArgExtreme):
    evaluate = _locating(np.argmax)


class ArgMin(ArgExtreme):
    evaluate = _locating(np.argmin)


class TopK(OnnxOp):
    """`k` has the shape [1]. Of equal elements the earlier comes first."""

    since = 10
    inputs, outputs = ("data", "k"), ("values", "indices")
    attributes = {"axis": -1, "largest": True, "sorted": True}

    @staticmethod
    def dtype(data: Tensor) -> list[DType | None]:
        return [data.facts.dtype, INT64]

    @staticmethod
    def shape(data: Tensor, k: Tensor, axis: int) -> list[list[Dim | None]]:
        axis = dims.normalize_axis(axis, data.rank)
        count = None
        if k.is_constant or k.facts.symbolic is not None:
            count, *others = k.elements() or [-1]
            if others or dims.at_most(count, -1) or dims.at_most(data.shape[axis] + 1, count):
                raise ModelError(f"its k is {k.elements()}, not one number from 0 to {data.shape[axis]}")
        shape = [*data.shape[:axis], count, *data.shape[axis + 1 :]]
        return [shape, shape]

    @staticmethod
    def lanes(data: Tensor, axis: int) -> list[Lane]:
        return lanes_besides(data.rank, [axis])

    @staticmethod
    def evaluate(data: Array, k: Array, axis: int, largest: bool) -> list[Array]:
        if largest:  # Negating would overflow for integers.
            order = data.shape[axis] - 1 - np.flip(np.argsort(np.flip(widened(data), axis), axis, kind="stable"), axis)
        else:
            order = np.argsort(widened(data), axis, kind="stable")
        indices = np.take(order, np.arange(k.item()), axis)
        return [np.take_along_axis(data, indices, axis), indices]


class Cumulative(OnnxOp):
    """Each element is combined with those before it, or with `reverse` after it. `exclusive` leaves itself out."""

    op = ""
    inputs = "data", "axis"
    attributes = {"exclusive": False, "reverse": False}

    @staticmethod
    def shape(data: Tensor, axis: Tensor) -> dims.Shape:
        if axis.is_constant:
            dims.normalize_axis(axis.item(), data.rank)
        return data.shape

    @staticmethod
    def lanes(data: Tensor, axis: Tensor) -> list[Lane]:
        return lanes_besides(data.rank, axis.ints())


def _accumulating(function: np.ufunc) -> Any:
    def evaluate(data: Array, axis: Array, exclusive: bool, reverse: bool) -> Any:
        step = -1 if reverse else 1
        result = function.accumulate(np.moveaxis(widened(data), axis.item(), 0)[::step])
        if exclusive:
            result = np.concatenate([np.full_like(result[:1], function.identity), result[:-1]])
        return np.moveaxis(result[::step], 0, axis.item())

    return staticmethod(evaluate)


class CumSum(Cumulative):
    since, evaluate = 11, _accumulating(np.add)


class CumProd(Cumulative):
    since, evaluate = 26, _accumulating(np.multiply)


class LogCumSumExp(OnnxOp):
    since = 29
    attributes = {"axis": 0}

    @staticmethod
    def shape(data: Tensor, axis: int) -> dims.Shape:
        dims.normalize_axis(axis, data.rank)
        return data.shape

    @staticmethod
    def evaluate(data: Array, axis: int) -> Any:
        return np.logaddexp.accumulate(data.astype(np.float64), axis)
