"""ONNX Runtime's normalizations, in standard ops. Like its kernels, they take their sums in at least 32 bits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from extensions.common.axes import with_channels_first, with_channels_last
from extensions.common.casts import as_wide_float, cast, working_float
from extensions.common.sizes import dimension, dimensions, positions
from extensions.common.tensors import per_channel, zeros
from extensions.ops.activations import Swish
from extensions.ops.elementwise import Equal, Sqrt
from extensions.ops.indexing import Gather
from extensions.ops.microsoft import normalization as ops
from extensions.ops.movement import Broadcast
from extensions.ops.normalization import GroupNormalization, LayerNormalization, RMSNormalization
from extensions.ops.reduce import ReduceMean, ReduceSum
from extensions.ops.shapes import Reshape, Shape, Unsqueeze
from mo.graph import dims
from mo.graph.dtypes import FLOAT32, INT32, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.utils.error import ModelError, Refusal


def _unflattened(build: Build, parameter: Tensor, x: Tensor, axis: int) -> Tensor:
    """A scale or a bias may list its elements for all the normalized axes in one row."""
    axes = range(dims.normalize_axis(axis, x.rank), x.rank)
    is_flat = parameter.rank == 1 and len(axes) > 1 and parameter.size != 1 and dims.differ(parameter.size, x.shape[-1])
    return build(Reshape, parameter, dimensions(build, x, axes)) if is_flat else parameter


def _inverse_root_mean_square(build: Build, x: Tensor, axis: int, epsilon: float) -> Tensor:
    axes = list(range(dims.normalize_axis(axis, x.rank), x.rank))
    return 1 / build(Sqrt, build(ReduceMean, x * x, axes) + epsilon)


def _layer_normalized(build: Build, count: int, *operands: Tensor | None, **attributes: Any) -> list[Tensor]:
    """In the type that all operands have, or else in a wide one."""
    dtypes = {operand.dtype for operand in operands if operand}
    dtype = dtypes.pop() if len(dtypes) == 1 else working_float(*dtypes)
    return build.all(LayerNormalization, *(x and cast(build, x, dtype) for x in operands), outputs=count, **attributes)


@lowering(ops.EarlyLayerNormalization)
def standardize_layer_normalization(
    build: Build, node: Node, x: Tensor, scale: Tensor, b: Tensor | None, axis: int, epsilon: float, stash_type: DType
) -> list[Tensor]:
    """ONNX Runtime's LayerNormalization is ONNX's, once its operands have one type."""
    parameters = (entry and _unflattened(build, entry, x, axis) for entry in (scale, b))
    y, *statistics = _layer_normalized(build, len(node.outputs), x, *parameters, axis=axis, epsilon=epsilon)
    return [cast(build, y, scale.dtype), *(cast(build, entry, stash_type) for entry in statistics)]


@lowering(ops.SimplifiedLayerNormalization)
def simplified_to_rms_normalization(
    build: Build, node: Node, x: Tensor, scale: Tensor, axis: int, epsilon: float, stash_type: DType
) -> list[Tensor]:
    """A SimplifiedLayerNormalization is an RMSNormalization."""
    x = x if x.dtype == scale.dtype else cast(build, x, working_float(x.dtype, scale.dtype))
    y = build(
        RMSNormalization, x, cast(build, _unflattened(build, scale, x, axis), x.dtype), axis=axis, epsilon=epsilon
    )
    if len(node.outputs) == 1:
        return [cast(build, y, scale.dtype)]
    inverse = _inverse_root_mean_square(build, as_wide_float(build, x), axis, epsilon)
    return [cast(build, y, scale.dtype), cast(build, inverse, stash_type)]


def _wide_sum(build: Build, x: Tensor, skip: Tensor, bias: Tensor | None) -> Tensor:
    """The bias comes first, where it can join the product that made `x`."""
    x = as_wide_float(build, x)
    return (x + as_wide_float(build, bias) if bias else x) + as_wide_float(build, skip)


def _reads_statistics(node: Node) -> bool:
    return any(tensor.consumers for tensor in node.outputs[1:3])


@lowering(ops.SkipLayerNormalization)
def open_skip_layer_normalization(
    build: Build,
    node: Node,
    x: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
) -> list[Tensor]:
    """A SkipLayerNormalization is the LayerNormalization of a sum."""
    total = _wide_sum(build, x, skip, bias)
    y, *statistics = _layer_normalized(build, 3, total, gamma, beta, epsilon=epsilon)
    if not _reads_statistics(node):
        y = _layer_normalized(build, 1, total, gamma, beta, epsilon=epsilon)[0]
    return [cast(build, y, x.dtype), *statistics, cast(build, total, x.dtype)]


@lowering(ops.SkipSimplifiedLayerNormalization)
def open_skip_rms_normalization(
    build: Build, x: Tensor, skip: Tensor, gamma: Tensor, bias: Tensor | None, epsilon: float
) -> list[Tensor]:
    """A SkipSimplifiedLayerNormalization is the RMSNormalization of a sum. It takes the mean to be 0."""
    total = _wide_sum(build, x, skip, bias)
    y = build(RMSNormalization, total, cast(build, gamma, total.dtype), epsilon=epsilon)
    inverse = cast(build, _inverse_root_mean_square(build, total, -1, epsilon), FLOAT32)
    mean = build(Broadcast, np.zeros((), FLOAT32), build(Shape, inverse))
    return [cast(build, y, x.dtype), mean, inverse, cast(build, total, x.dtype)]


def embed_and_normalize(
    build: Build, inputs: list[Any], position_ids: Tensor | None, epsilon: float, real: Callable[[Tensor, int], Tensor]
) -> list[Tensor]:
    """`real` gives the floats for elements of the three tables, the scale or the bias, which it knows by number."""
    input_ids, segment_ids, *tables, gamma, beta, mask = inputs[:8]
    if input_ids.rank != 2 or (segment_ids is None) != (tables[2] is None):
        raise ModelError("its input_ids must have rank 2, and segment_ids must go with a segment_embedding")
    rows = input_ids, position_ids or positions(build, dimension(build, input_ids, 1)), segment_ids
    first, *rest = (real(build(Gather, tables[idx], ids, 0), idx) for idx, ids in enumerate(rows) if ids)
    total = sum(rest, first)
    y = build(LayerNormalization, total, real(gamma, 3), real(beta, 4), epsilon=epsilon)
    if mask is None:
        return [y, zeros(build, INT32, dimension(build, input_ids, 0)), total]
    return [y, build(ReduceSum, cast(build, build(Equal, mask, 1), INT32), [1], keepdims=False), total]


@lowering(ops.EmbedLayerNormalization)
def open_embed_layer_normalization(
    build: Build, inputs: list[Tensor | None], word_embedding: Tensor, position_ids: Tensor | None, epsilon: float
) -> list[Tensor]:
    """An EmbedLayerNormalization is the LayerNormalization of a sum of rows from three tables."""
    y, lengths, total = embed_and_normalize(build, inputs, position_ids, epsilon, lambda x, _: as_wide_float(build, x))
    return [cast(build, y, word_embedding.dtype), lengths, cast(build, total, word_embedding.dtype)]


def _group_normalized(build: Build, node: Node, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    if (activation := node.attributes["activation"]) not in (0, 1):
        raise Refusal(f"mo does not handle its activation {activation}")
    x, dtype = as_wide_float(build, x), x.dtype
    x = with_channels_first(build, x) if node.attributes["channels_last"] else x
    options = {"num_groups": node.attributes["groups"], "epsilon": node.attributes["epsilon"]}
    y = build(GroupNormalization, x, cast(build, gamma, x.dtype), cast(build, beta, x.dtype), **options)
    y = build(Swish, y) if activation else y
    return cast(build, with_channels_last(build, y) if node.attributes["channels_last"] else y, dtype)


@lowering(ops.GroupNorm)
def open_group_norm(build: Build, node: Node, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    """A GroupNorm is a GroupNormalization and an activation."""
    return _group_normalized(build, node, x, gamma, beta)


@lowering(ops.SkipGroupNorm)
def open_skip_group_norm(
    build: Build,
    node: Node,
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    skip: Tensor,
    bias: Tensor | None,
    channels_last: bool,
) -> list[Tensor]:
    """A SkipGroupNorm is the GroupNorm of a sum."""
    if skip.rank == 2:
        skip = build(Unsqueeze, skip, [1, 2] if channels_last else [2, 3])
    total = _wide_sum(build, x, skip, bias if channels_last else bias and per_channel(build, bias, x.rank))
    return [cast(build, entry, x.dtype) for entry in (_group_normalized(build, node, total, gamma, beta), total)]
