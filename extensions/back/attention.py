"""Attention and RotaryEmbedding, for targets that lack them."""

from __future__ import annotations

from functools import reduce

import numpy as np

from extensions.back.cached_attention import attend_to_cache, zero_masked_rows
from extensions.common.caches import is_extended_state, unrepeated
from extensions.common.casts import cast
from extensions.common.sizes import dimension, extents, positions, quotient, vector
from extensions.common.tensors import sliced
from extensions.ops.attention import Attention, RotaryEmbedding, ScaledDotProductAttention, shape_by_head, window_of
from extensions.ops.elementwise import And, Greater, Less, Select, Sqrt, Tanh
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.shapes import Reshape, Unsqueeze
from extensions.ops.softmax import Softmax
from extensions.ops.split import VariadicSplit
from mo.graph import dims
from mo.graph.dtypes import BOOL, FLOAT32, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering, rule
from mo.ops.pad import Pad

SWAP_HEADS = 0, 2, 1, 3  # Between batch, sequence, heads, size and batch, heads, sequence, size.


def _split_heads(build: Build, x: Tensor, heads: int) -> Tensor:
    size = shape_by_head(x, heads)[3]
    return build(Reshape, x, [0, 0, heads, size if isinstance(size, int) else -1])


def by_head(build: Build, x: Tensor, heads: int) -> Tensor:
    return x if x.rank == 4 else build(Transpose, _split_heads(build, x, heads), SWAP_HEADS)


def join_heads(build: Build, x: Tensor) -> Tensor:
    size = x.shape[2] * x.shape[3]
    return build(Reshape, x, [0, 0, size if isinstance(size, int) else -1])


def _additive(build: Build, mask: Tensor, dtype: DType) -> Tensor:
    if mask.dtype == BOOL:
        return build(Select, mask, np.array(0, dtype), np.array(-np.inf, dtype))
    return cast(build, mask, dtype)


def _scores(build: Build, query: Tensor, key: Tensor, scale: Tensor | None) -> Tensor:
    if scale is None:
        scale = cast(build, 1 / build(Sqrt, cast(build, dimension(build, query, -1), FLOAT32)), query.dtype)
    if not (scale.is_constant and scale.item() == 1):
        query *= scale  # Before the product, which could overflow a narrow type.
    return build(MatMul, query, key, transpose_b=True)


def _distances(build: Build, query: Tensor, key: Tensor) -> Tensor:
    """How far each key is ahead of each query."""
    return positions(build, dimension(build, key, -2)) - positions(build, dimension(build, query, -2), 1)


@lowering(ScaledDotProductAttention)
def spell_out_scaled_dot_product_attention(
    build: Build, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: Tensor | None, causal: bool
) -> Tensor:
    """A ScaledDotProductAttention becomes two products with a Softmax between them."""
    scores = _scores(build, query, key, scale)
    mask = build(Less, _distances(build, query, key), 1) if causal else mask
    if mask is not None:
        scores += _additive(build, mask, scores.dtype)
    return build(MatMul, build(Softmax, scores), value)


@rule(Attention, group="clean")
def drop_head_counts(build: Build, node: Node, q: Tensor) -> list[Tensor] | None:
    """Inputs of rank 4 show their heads, and from opset 25 on Attention must not state them again."""
    if q.rank != 4 or not (node.has_valid("q_num_heads") or node.has_valid("kv_num_heads")):
        return None
    return build.like(node, *node.inputs, q_num_heads=None, kv_num_heads=None)


@rule(Attention, group="tune")
def split_heads_of_open_values(build: Build, node: Node, q: Tensor, k: Tensor, v: Tensor) -> list[Tensor] | None:
    """At rank 3, ONNX's inference takes an open width of the values for 0, and then rejects what reads the result."""
    if q.rank != 3 or isinstance(v.shape[-1], int):
        return None
    heads, shared = node.attributes["q_num_heads"], node.attributes["kv_num_heads"]
    split = by_head(build, q, heads), by_head(build, k, shared), by_head(build, v, shared)
    y, *others = build.like(node, *split, *node.inputs[3:], q_num_heads=None, kv_num_heads=None)
    return [join_heads(build, build(Transpose, y, SWAP_HEADS)), *others]


def _padded(build: Build, mask: Tensor, total: Tensor, pad_mask: bool) -> Tensor:
    """The mask, with the keys past its end masked too."""
    if not mask.rank or mask.shape[-1] == total.elements()[0]:
        return mask
    if not pad_mask and not (dims.differ(mask.shape[-1], 1) and dims.differ(mask.shape[-1], total.elements()[0])):
        return mask
    lack = build(Unsqueeze, total - dimension(build, mask, -1), [0])
    after = build(Concat, np.zeros(mask.rank - 1, np.int64), lack, axis=0) if mask.rank > 1 else lack
    return build(Pad, mask, [0] * mask.rank, after, np.array(False if mask.dtype == BOOL else -np.inf, mask.dtype))


@lowering(Attention, priority=Priority.EARLY)
def restate_attention_mask(
    build: Build, node: Node, k: Tensor, attn_mask: Tensor | None, past_key: Tensor | None, pad_mask: bool
) -> list[Tensor] | None:
    """A mask that covers every key means the same before and after opset 24."""
    if not build.target.has(Attention) or pad_mask == build.target.pads_attention_mask:
        return None
    if attn_mask is not None:
        total = dimension(build, k, -2) + dimension(build, past_key, 2) if past_key else dimension(build, k, -2)
        attn_mask = _padded(build, attn_mask, total, pad_mask)
        if not pad_mask and attn_mask.shape[-1:] != tuple(total.elements()):
            attn_mask = build(Broadcast, attn_mask, build(Unsqueeze, total, [0]), mode="bidirectional")
    return build.like(node, *node.inputs[:3], attn_mask, *node.inputs[4:], pad_mask=not pad_mask)


def _allowed(
    build: Build, node: Node, query: Tensor, key: Tensor, past_key: Tensor | None, valid: Tensor | None
) -> Tensor | None:
    """Which keys each query may see by their positions, unless that is all."""
    (left, right), conditions = window_of(node), []
    if valid is not None:
        valid = build(Reshape, valid, [-1, 1, 1, 1])
        conditions.append(build(Less, positions(build, dimension(build, key, 2)), valid))
    if max(left, right) >= 0:
        ahead = _distances(build, query, key)
        if past_key is not None:
            ahead -= dimension(build, past_key, 2)
        elif valid is not None:
            ahead -= valid - dimension(build, query, 2)
        # Capped, as some runtimes count in 32 bits.
        conditions += [build(Greater, ahead, -min(left + 1, dims.LARGEST))] if left >= 0 else []
        conditions += [build(Less, ahead, min(right + 1, dims.LARGEST))] if right >= 0 else []
    return reduce(lambda a, b: build(And, a, b), conditions) if conditions else None


def _may_be_infinite(bias: Tensor) -> bool:
    choices = bias.node.inputs[1:] if bias.node.definition is Select else [bias]
    return not all(x and x.is_constant and np.isfinite(x.value).all() for x in choices)


def _share_heads(build: Build, x: Tensor, query: Tensor) -> Tensor:
    """Keys or values with a head for each of the query's."""
    if x.shape[1] == query.shape[1]:
        return x
    return build(
        Gather,
        x,
        positions(build, dimension(build, query, 1)) / (dimension(build, query, 1) / dimension(build, x, 1)),
        1,
    )


@lowering(Attention)
def spell_out_attention(
    build: Build,
    node: Node,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    nonpad_kv_seqlen: Tensor | None,
) -> list[Tensor | None]:
    """An Attention becomes the handling of its heads, cache and masks around plain attention."""
    query = by_head(build, q, node.attributes["q_num_heads"])
    k, v = by_head(build, k, node.attributes["kv_num_heads"]), by_head(build, v, node.attributes["kv_num_heads"])
    if past_key is not None:
        k, v = build(Concat, past_key, k, axis=2), build(Concat, past_value, v, axis=2)
    grouped = unrepeated(k), unrepeated(v)
    is_cached = (
        all(map(is_extended_state, grouped)) and grouped[0].shape[1] == grouped[1].shape[1] and v.dtype == q.dtype
    )
    key, value = _share_heads(build, k, query), cast(build, _share_heads(build, v, query), q.dtype)
    keys = grouped[0] if is_cached else k  # Another reader of repeated keys would keep a cache from being fused.
    bias = attn_mask and _padded(
        build, _additive(build, attn_mask, q.dtype), dimension(build, keys, 2), node.attributes["pad_mask"]
    )
    if allowed := _allowed(build, node, query, keys, past_key, nonpad_kv_seqlen):
        bias = build(Select, allowed, bias or np.array(0, q.dtype), np.array(-np.inf, q.dtype))
    # Without these, every query sees the first key at least.
    may_mask_rows = attn_mask or nonpad_kv_seqlen or node.attributes["left_window_size"] >= 0
    scale = None if node.attributes["scale"] is None else build.constant(node.attributes["scale"], q.dtype)
    precision, shown = node.soft_get("softmax_precision", q.dtype), None
    if node.attributes["softcap"] > 0 or precision != q.dtype or any(tensor.consumers for tensor in node.outputs[3:]):
        raw = _scores(build, query, key, scale)
        capped = build(Tanh, raw / cap) * cap if (cap := node.attributes["softcap"]) > 0 else raw
        masked = capped + bias if bias else capped
        weights = cast(build, build(Softmax, cast(build, masked, precision)), q.dtype)
        weights = zero_masked_rows(build, weights, bias) if bias and may_mask_rows else weights
        y, shown = (
            build(MatMul, weights, value),
            (raw, capped, masked, weights)[node.attributes["qk_matmul_output_mode"]],
        )
    elif is_cached:
        y = attend_to_cache(
            build, query, *grouped, bias, scale, bool(may_mask_rows and bias and _may_be_infinite(bias))
        )
    else:
        mask = build(Reshape, bias, [1, -1]) if bias and bias.rank < 2 else bias
        y = build(ScaledDotProductAttention, query, key, value, mask, scale)
        y = zero_masked_rows(build, y, mask) if mask and may_mask_rows else y
    return [y if q.rank == 4 else join_heads(build, build(Transpose, y, SWAP_HEADS)), k, v, shown]


@lowering(RotaryEmbedding)
def spell_out_rotary_embedding(
    build: Build, node: Node, x: Tensor, cos_cache: Tensor, sin_cache: Tensor, position_ids: Tensor | None
) -> Tensor:
    """A RotaryEmbedding becomes arithmetic, in the spellings that runtimes have a kernel for."""
    heads = x if x.rank == 4 else _split_heads(build, x, node.attributes["num_heads"])
    cos, sin = (
        build(Unsqueeze, build(Gather, cache, position_ids, 0) if position_ids else cache, [1 if x.rank == 4 else 2])
        for cache in (cos_cache, sin_cache)
    )
    count = node.attributes["rotary_embedding_dim"] or extents(build, heads)[3]
    is_partial = node.attributes["rotary_embedding_dim"] not in (0, heads.shape[3])
    rotated, half = sliced(build, heads, 3, 0, count) if is_partial else heads, quotient(count, 2)
    if node.attributes["interleaved"]:  # OpenVINO's kernel for neighbouring pairs writes out of bounds.
        places = positions(build, count)
        rotated = build(Gather, rotated, places * 2 - places / half * (count - 1), 3)
    real, imaginary = build.all(VariadicSplit, rotated, 3, vector(build, half, half))
    cos, sin = (build(Concat, table, table, axis=-1) for table in (cos, sin))
    y = rotated * cos + build(Concat, -imaginary, real, axis=-1) * sin
    if node.attributes["interleaved"]:
        y = build(Gather, y, places / 2 + (places - places / 2 * 2) * half, 3)
    y = build(Concat, y, sliced(build, heads, 3, count), axis=3) if is_partial else y
    return y if x.rank == 4 else join_heads(build, y)
