"""Reductions, normalizations and products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from extensions.common.casts import cast
from extensions.common.sizes import as_list, as_scalar
from extensions.ops import reduce as ops
from extensions.ops.algebra import Einsum
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.batch_normalization import BatchNormalization
from extensions.ops.elementwise import Max, Sqrt
from extensions.ops.normalization import MVN
from extensions.ops.pooling import LRN
from mo.front.ir.rows import Ints, reads
from mo.graph import dims
from mo.graph.dtypes import BOOL
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op
from mo.utils.error import ModelError


def _reduction(op: type[Op]) -> Callable[..., Tensor]:
    def read(build: Build, data: Tensor, axes: Tensor, *, keep_dims: bool = False) -> Tensor:
        """Without axes nothing is reduced."""
        may_be_empty = axes.facts.shape is None or not dims.differ(axes.size, 0)
        return build(op, data, as_list(build, axes), keepdims=keep_dims, noop_with_empty_axes=may_be_empty)

    return read


for _op in ops.ReduceSum, ops.ReduceProd, ops.ReduceMean, ops.ReduceMax, ops.ReduceMin:
    reads(_op.op, 1)(_reduction(_op))
reads("ReduceL1", 4)(_reduction(ops.ReduceL1))
reads("ReduceL2", 4)(_reduction(ops.ReduceL2))
reads("ReduceLogicalOr", 1)(_reduction(ops.ReduceMax))
reads("ReduceLogicalAnd", 1)(_reduction(ops.ReduceMin))


@reads("CumSum", 3)
def cum_sum(
    build: Build, data: Tensor, axis: Tensor | None = None, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    return build(ops.CumSum, data, axis or 0, exclusive=exclusive, reverse=reverse)


@reads("MVN", 6)
def mvn(
    build: Build,
    data: Tensor,
    axes: Tensor,
    *,
    eps: float,
    normalize_variance: bool,
    eps_mode: Literal["inside_sqrt", "outside_sqrt"],
) -> Tensor:
    return build(MVN, data, as_list(build, axes), eps=eps, normalize_variance=normalize_variance, eps_mode=eps_mode)


@reads("MVN", 1, 2)
def mvn_with_stated_axes(
    build: Build,
    data: Tensor,
    *,
    eps: float,
    normalize_variance: bool,
    across_channels: bool = False,
    reduction_axes: Ints = (),
) -> Tensor:
    axes = list(reduction_axes or range(1 if across_channels else 2, data.rank))
    return build(MVN, data, axes, eps=eps, normalize_variance=normalize_variance)


@reads("NormalizeL2", 1)
def normalize_l2(build: Build, data: Tensor, axes: Tensor, *, eps: float, eps_mode: Literal["add", "max"]) -> Tensor:
    if not axes.ints():
        return cast(build, cast(build, data, BOOL), data.dtype)
    squares = build(ops.ReduceSumSquare, data, axes.ints())
    return data / build(Sqrt, squares + eps if eps_mode == "add" else build(Max, squares, eps))


@reads("GRN", 1)
def grn(build: Build, data: Tensor, *, bias: float) -> Tensor:
    return data / build(Sqrt, build(ops.ReduceSumSquare, data, [1]) + bias)


@reads("LRN", 1)
def lrn(build: Build, data: Tensor, axes: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    if dims.normalize_axes(axes.ints(), data.rank) != [1] or size % 2 == 0:
        raise ModelError("mo only handles a window of odd size across the channels")
    return build(LRN, data, alpha=alpha, beta=beta, bias=bias, size=size)


@reads("BatchNormInference", 5)
def batch_norm(
    build: Build, data: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor, *, epsilon: float
) -> Tensor:
    return build(BatchNormalization, data, gamma, beta, mean, variance, epsilon=epsilon)


@reads("BatchNormInference", 1)
def batch_norm_with_data_third(
    build: Build, gamma: Tensor, beta: Tensor, data: Tensor, mean: Tensor, variance: Tensor, *, epsilon: float
) -> Tensor:
    return batch_norm(build, data, gamma, beta, mean, variance, epsilon=epsilon)


@reads("Einsum", 7)
def einsum(build: Build, *operands: Tensor, equation: str) -> Tensor:
    return build(Einsum, *operands, equation=equation)


@reads("ScaledDotProductAttention", 13)
def attention(
    build: Build,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    scale: Tensor | None = None,
    *,
    causal: bool = False,
) -> Tensor:
    """A causal layer ignores its mask, and a scalar 0 stands for none."""
    if mask and (causal or (mask.facts.shape == () and mask.is_constant and not mask.item())):
        mask = None
    return build(ScaledDotProductAttention, query, key, value, mask, scale and as_scalar(build, scale), causal=causal)
