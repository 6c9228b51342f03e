"""Normalizations by statistics of the input itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from extensions.ops.widening import widened
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Shape
from mo.graph.dtypes import FLOAT32, Array, DType
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, broadcast_lanes, first_axis_of, lanes_besides
from mo.ops.op import Op
from mo.utils.error import ModelError


def _centered(x: Array, axes: Sequence[int]) -> tuple[Array, Array, Array]:
    """The deviations from the mean, the mean and the variance."""
    x = widened(x)
    mean = x.mean(tuple(axes), keepdims=True)
    centered = x - mean
    return centered, mean, np.square(centered).mean(tuple(axes), keepdims=True)


def _standardized(x: Array, axes: Sequence[int], epsilon: float) -> Any:
    centered, _, variance = _centered(x, axes)
    return centered / np.sqrt(variance + epsilon)


def _per_channel(values: Array, rank: int) -> Array:
    return widened(values).reshape(-1, *[1] * (rank - 2))


def _check_channels(x: Tensor, count: Any, *parameters: Tensor) -> None:
    if x.rank < 2:
        raise ModelError("its input needs a batch and a channel axis")
    for shape in (parameter.facts.shape for parameter in parameters):
        if shape is not None and (len(shape) != 1 or dims.differ(shape[0], count or x.shape[1])):
            raise ModelError(f"its scale and bias must have the shape [{count or x.shape[1]}]")


class MVN(Op):
    """Subtracts the mean over `axes`, and with `normalize_variance` divides by the standard deviation."""

    inputs = "data", "axes"
    attributes = {"eps": 1e-9, "normalize_variance": True, "eps_mode": "inside_sqrt"}
    blends = True

    @staticmethod
    def shape(data: Tensor, eps_mode: str) -> Shape:
        if eps_mode not in ("inside_sqrt", "outside_sqrt"):
            raise ModelError(f"its eps_mode must be inside_sqrt or outside_sqrt, not {eps_mode!r}")
        return data.shape

    @staticmethod
    def lanes(data: Tensor, axes: Tensor) -> list[Lane]:
        return lanes_besides(data.rank, axes.ints())

    @staticmethod
    def evaluate(data: Array, axes: Array, eps: float, normalize_variance: bool, eps_mode: str) -> Any:
        centered, _, variance = _centered(data, axes.reshape(-1).tolist())
        if not normalize_variance:
            return centered
        return centered / (np.sqrt(variance + eps) if eps_mode == "inside_sqrt" else np.sqrt(variance) + eps)


class MeanVarianceNormalization(OnnxOp):
    """With no axes in the list, it is over all. ONNX Runtime adds no epsilon; this one only averts 0 / 0."""

    inputs = ("x",)
    attributes = {"axes": (0, 2, 3), "epsilon": 1e-30}
    blends = True

    @staticmethod
    def shape(x: Tensor, axes: Sequence[int]) -> Shape:
        dims.normalize_axes(axes, x.rank)
        return x.shape

    @staticmethod
    def lanes(x: Tensor, axes: list[int]) -> list[Lane]:
        return lanes_besides(x.rank, axes or range(x.rank))

    @staticmethod
    def evaluate(x: Array, axes: Sequence[int], epsilon: float) -> Any:
        centered, _, variance = _centered(x, axes if len(axes) else range(x.ndim))
        return centered / (np.sqrt(variance) + epsilon)


class LayerNormalization(OnnxOp):
    """Over the axes from `axis` on. The statistics have the type `stash_type`."""

    since = 17
    inputs, same_dtype = ("x", "scale", "b?"), ("x", "scale", "b")
    outputs = "y", "mean?", "invstddev?"
    attributes = {"axis": -1, "epsilon": 1e-5, "stash_type": FLOAT32}
    type_attributes = ("stash_type",)
    blends = True

    @staticmethod
    def dtype(x: Tensor, stash_type: DType) -> list[DType]:
        return [x.dtype, stash_type, stash_type]

    @staticmethod
    def shape(x: Tensor, scale: Tensor, b: Tensor | None, axis: int) -> list[Shape]:
        kept = x.shape[: dims.normalize_axis(axis, x.rank)]
        _check_broadcast(x, scale, b)
        statistics = kept + (1,) * (x.rank - len(kept))
        return [x.shape, statistics, statistics]

    @staticmethod
    def lanes(inputs: list[Tensor], x: Tensor, axis: int) -> list[Lane]:
        return broadcast_lanes(inputs, mixed=x.rank - dims.normalize_axis(axis, x.rank))

    @staticmethod
    def evaluate(x: Array, scale: Array, b: Array | None, axis: int, epsilon: float) -> list[Any]:
        centered, mean, variance = _centered(x, range(axis % x.ndim, x.ndim))
        inverse = 1 / np.sqrt(variance + epsilon)
        y = centered * inverse * widened(scale)
        return [y if b is None else y + widened(b), mean, inverse]


def _check_broadcast(x: Tensor, *parameters: Tensor | None) -> None:
    for shape in (parameter.facts.shape for parameter in parameters if parameter):
        if shape is not None and len(dims.broadcast(x.shape, shape)) > x.rank:
            raise ModelError(f"the shape {list(shape)} has more axes than the input")


class RMSNormalization(OnnxOp):
    """Over the axes from `axis` on. The result has the scale's type."""

    since = 23
    inputs = "x", "scale"
    attributes = LayerNormalization.attributes
    type_attributes = ("stash_type",)
    blends = True

    @staticmethod
    def dtype(scale: Tensor) -> DType:
        return scale.dtype

    @staticmethod
    def shape(x: Tensor, scale: Tensor, axis: int) -> Shape:
        dims.normalize_axis(axis, x.rank)
        _check_broadcast(x, scale)
        return x.shape

    @staticmethod
    def lanes(inputs: list[Tensor], x: Tensor, axis: int) -> list[Lane]:
        return broadcast_lanes(inputs, mixed=x.rank - dims.normalize_axis(axis, x.rank))

    @staticmethod
    def evaluate(x: Array, scale: Array, axis: int, epsilon: float) -> Any:
        x = widened(x)
        power = np.square(x).mean(tuple(range(axis % x.ndim, x.ndim)), keepdims=True)
        return (x / np.sqrt(power + epsilon)).astype(scale.dtype) * scale


class InstanceNormalization(OnnxOp):
    since = 1
    inputs = same_dtype = "x", "scale", "b"
    attributes = {"epsilon": 1e-5}
    blends = True
    lanes = first_axis_of("x")

    @staticmethod
    def shape(x: Tensor, scale: Tensor, b: Tensor) -> Shape:
        _check_channels(x, None, scale, b)
        return x.shape

    @staticmethod
    def evaluate(x: Array, scale: Array, b: Array, epsilon: float) -> Any:
        return _standardized(x, range(2, x.ndim), epsilon) * _per_channel(scale, x.ndim) + _per_channel(b, x.ndim)


class GroupNormalization(OnnxOp):
    """The scale and the bias have an element for each channel, or with `per_group` for each group."""

    inputs = same_dtype = "x", "scale", "bias"
    attributes = {"epsilon": 1e-5, "num_groups": None, "stash_type": FLOAT32, "per_group": False}
    blends = True
    lanes = first_axis_of("x")

    @staticmethod
    def shape(x: Tensor, scale: Tensor, bias: Tensor, num_groups: int, per_group: bool) -> Shape:
        _check_channels(x, num_groups if per_group else None, scale, bias)
        if num_groups < 1 or dims.differ(x.shape[1] % num_groups, 0):
            raise ModelError(f"{x.shape[1]} channels do not make {num_groups} equal groups")
        (count,) = scale.facts.shape or (None,)
        return (x.shape[0], count, *x.shape[2:]) if not per_group and isinstance(count, int) and count > 1 else x.shape

    @staticmethod
    def evaluate(x: Array, scale: Array, bias: Array, epsilon: float, num_groups: int) -> Any:
        if not x.size:
            return x
        scale, bias = (_per_channel(np.repeat(entry, x.shape[1] // entry.size), x.ndim) for entry in (scale, bias))
        return _standardized(x.reshape(len(x), num_groups, -1), [2], epsilon).reshape(x.shape) * scale + bias


class LpNormalization(OnnxOp):
    """Where the norm is zero, so is the result."""

    since = 1
    inputs = ("x",)
    attributes = {"axis": -1, "p": 2}

    @staticmethod
    def shape(x: Tensor, axis: int, p: int) -> Shape:
        if p not in (1, 2):
            raise ModelError(f"its p must be 1 or 2, not {p}")
        dims.normalize_axis(axis, x.rank)
        return x.shape

    @staticmethod
    def lanes(x: Tensor, axis: int) -> list[Lane]:
        return lanes_besides(x.rank, [axis])

    @staticmethod
    def evaluate(x: Array, axis: int, p: int) -> Any:
        wide = x.astype(np.float64)
        norm = np.linalg.norm(wide, p, axis, keepdims=True)
        return wide / np.where(norm == 0, 1, norm)
