"""Normalizations, for targets that lack them. Most become an MVN, which is spelled out in turn if need be."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from extensions.common.casts import as_wide_float, cast
from extensions.common.queries import is_all
from extensions.common.tensors import per_channel
from extensions.ops.elementwise import Equal, Pow, Select, Sqrt
from extensions.ops.movement import Tile
from extensions.ops.normalization import (
    MVN,
    GroupNormalization,
    InstanceNormalization,
    LayerNormalization,
    LpNormalization,
    MeanVarianceNormalization,
    RMSNormalization,
)
from extensions.ops.reduce import ReduceL1, ReduceL2, ReduceMean
from extensions.ops.shapes import Reshape, Shape, Unsqueeze
from mo.graph import dims
from mo.graph.dtypes import FLOAT32, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering


def _axes_from(x: Tensor, axis: int) -> list[int]:
    return list(range(axis if axis < 0 else axis - x.rank, 0))


def _mean_square(build: Build, x: Tensor, axes: Any) -> Tensor:
    # Runtimes look for this spelling when they fuse.
    return build(ReduceMean, build(Pow, x, np.array(2, x.dtype)), axes)


def _affine(y: Tensor, scale: Tensor, bias: Tensor | None) -> Tensor:
    y = y if is_all(scale, 1) else y * scale
    return y if bias is None or is_all(bias, 0) else y + bias


def _standardized(build: Build, x: Tensor, axes: Sequence[int], epsilon: float, stash_type: DType = FLOAT32) -> Tensor:
    return cast(build, build(MVN, as_wide_float(build, x, stash_type), list(axes), eps=epsilon), x.dtype)


@lowering(MVN)
def spell_out_mvn(
    build: Build, data: Tensor, axes: Tensor, eps: float, normalize_variance: bool, eps_mode: str
) -> Tensor:
    """An MVN becomes means and arithmetic."""
    x = as_wide_float(build, data)
    axes = axes if axes.rank == 1 else build(Reshape, axes, [-1])
    over_none = int(axes.size) == 0
    y = x - (x if over_none else build(ReduceMean, x, axes))
    if normalize_variance:
        variance = y if over_none else _mean_square(build, y, axes)
        y /= build(Sqrt, variance + eps) if eps_mode == "inside_sqrt" else build(Sqrt, variance) + eps
    return cast(build, y, data.dtype)


@lowering(MeanVarianceNormalization)
def mean_variance_normalization_to_mvn(build: Build, x: Tensor, axes: Sequence[int], epsilon: float) -> Tensor:
    """ONNX's MeanVarianceNormalization is an MVN that adds epsilon after the root."""
    y = build(MVN, as_wide_float(build, x), list(axes) or list(range(x.rank)), eps=epsilon, eps_mode="outside_sqrt")
    return cast(build, y, x.dtype)


@lowering(LayerNormalization)
def layer_normalization_to_mvn(
    build: Build, node: Node, x: Tensor, scale: Tensor, b: Tensor | None, axis: int, epsilon: float, stash_type: DType
) -> Tensor | list[Tensor]:
    """A LayerNormalization is an MVN, scaled and shifted. If its statistics are read, it is spelled out."""
    axes = _axes_from(x, axis)
    if not any(tensor.consumers for tensor in node.outputs[1:]):
        y = _standardized(build, x, axes, epsilon, stash_type) * scale
        return y if b is None else y + b
    wide = as_wide_float(build, x, stash_type)
    mean = build(ReduceMean, wide, axes)
    centered = wide - mean
    inverse = 1 / build(Sqrt, _mean_square(build, centered, axes) + epsilon)
    y = _affine(cast(build, centered * inverse, x.dtype), scale, b)
    return [y, cast(build, mean, stash_type), cast(build, inverse, stash_type)]


@lowering(RMSNormalization)
def spell_out_rms_normalization(
    build: Build, x: Tensor, scale: Tensor, axis: int, epsilon: float, stash_type: DType
) -> Tensor:
    """An RMSNormalization becomes a mean and arithmetic."""
    wide = as_wide_float(build, x, stash_type)
    y = wide / build(Sqrt, _mean_square(build, wide, _axes_from(x, axis)) + epsilon)
    return cast(build, y, scale.dtype) * scale


@lowering(InstanceNormalization)
def instance_normalization_to_mvn(build: Build, x: Tensor, scale: Tensor, b: Tensor, epsilon: float) -> Tensor:
    """An InstanceNormalization is an MVN over the spatial axes, scaled and shifted."""
    y = _standardized(build, x, range(2, x.rank), epsilon)
    return _affine(y, per_channel(build, scale, x.rank), per_channel(build, b, x.rank))


@lowering(GroupNormalization.of(per_group=True), priority=Priority.EARLY)
def repeat_group_parameters(
    build: Build, node: Node, x: Tensor, scale: Tensor, bias: Tensor, num_groups: int
) -> list[Tensor] | None:
    """A scale and a bias for each group become ones for each channel."""
    if not build.target.has(GroupNormalization):
        return None
    repeats = [1, int(x.shape[1]) // num_groups]
    repeated = [build(Reshape, build(Tile, build(Unsqueeze, entry, [1]), repeats), [-1]) for entry in (scale, bias)]
    return build.like(node, x, *repeated, per_group=False)


@lowering(GroupNormalization)
def group_normalization_by_reshaping(
    build: Build,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    epsilon: float,
    num_groups: int,
    stash_type: DType,
    per_group: bool,
) -> Tensor:
    """A GroupNormalization is an InstanceNormalization with the groups for channels."""
    size = dims.product(x.shape[1:]) // num_groups
    grouped = build(
        Reshape, as_wide_float(build, x, stash_type), [0, num_groups, size if isinstance(size, int) else -1]
    )
    if per_group:
        factor, shift = (cast(build, entry, grouped.dtype) for entry in (scale, bias))
    else:
        factor, shift = (build.constant([number] * num_groups, grouped.dtype) for number in (1, 0))
    y = build(InstanceNormalization, grouped, factor, shift, epsilon=epsilon)
    y = cast(build, build(Reshape, y, build(Shape, x)), x.dtype)
    return y if per_group else _affine(y, per_channel(build, scale, x.rank), per_channel(build, bias, x.rank))


@lowering(LpNormalization)
def spell_out_lp_normalization(build: Build, x: Tensor, axis: int, p: int) -> Tensor:
    """An LpNormalization divides by the norm, or by 1 where that is 0."""
    wide = as_wide_float(build, x)
    norm = build(ReduceL1 if p == 1 else ReduceL2, wide, [axis])
    return cast(build, wide / build(Select, build(Equal, norm, 0), 1, norm), x.dtype)
