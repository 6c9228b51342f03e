"""Attention, and the rotation of its queries and keys by their position."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.linear import product_shape
from extensions.ops.softmax import Softmax
from extensions.ops.widening import widened
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import BOOL, Array, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, broadcast_lanes
from mo.ops.op import Op
from mo.utils.error import ModelError


def _additive(mask: Array) -> Array:
    return np.where(mask, np.float32(0), np.float32(-np.inf)) if mask.dtype == BOOL else widened(mask)


class ScaledDotProductAttention(Op):
    """`softmax(scale * query @ key.T + mask) @ value`, as in IR. A row in which every key is masked gives NaN.

    A boolean mask is true where a key takes part. With `causal`, a lower triangle takes the mask's place.
    """

    inputs, same_dtype = ("query", "key", "value", "mask?", "scale?"), ("query", "key", "value", "scale")
    attributes = {"causal": False}
    blends = True

    @staticmethod
    def shape(query: Tensor, key: Tensor, value: Tensor) -> Shape:
        return product_shape(product_shape(query.shape, key.shape, transpose_b=True), value.shape)

    @staticmethod
    def flops(node: Node, query: Tensor, key: Tensor) -> Dim:
        return 2 * (query.size + node.outputs[0].size) * key.shape[-2]

    @staticmethod
    def lanes(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> list[Lane]:
        return broadcast_lanes([query, key, value, mask], mixed=2)

    @staticmethod
    def evaluate(query: Array, key: Array, value: Array, mask: Array | None, scale: Array | None, causal: bool) -> Any:
        factor = query.shape[-1] ** -0.5 if scale is None else scale.item()
        scores = widened(query) * factor @ widened(key).swapaxes(-1, -2)
        mask = np.tri(*scores.shape[-2:], dtype=bool) if causal else mask
        return Softmax.evaluate(scores if mask is None else scores + _additive(mask), -1) @ widened(value)


def shape_by_head(x: Tensor, heads: int | None) -> Shape:
    """Batch, heads, sequence and head size, of an input that has these axes or has its heads joined in the last."""
    if x.rank == 4:
        return x.shape
    if x.rank != 3 or not heads or heads < 0:
        raise ModelError("it takes inputs of rank 4, or of rank 3 with the number of heads")
    if dims.differ(x.shape[2] % heads, 0):
        raise ModelError(f"{x.shape[2]} features do not make {heads} heads")
    return x.shape[0], heads, x.shape[1], x.shape[2] // heads


def _split_heads(x: Array, heads: int) -> Array:
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def _join_heads(x: Array) -> Array:
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], x.shape[1] * x.shape[3])


def window_of(node: Node) -> tuple[int, int]:
    """How far before and after its own position an Attention's query may look. -1 is without limit."""
    return node.attributes["left_window_size"], 0 if node.attributes["is_causal"] else node["right_window_size"]


class Attention(OnnxOp):
    """A row in which every key is masked gives zeros.

    With `pad_mask`, keys past the mask's end are masked. Without, as in opset 23, a last axis of 1 broadcasts.
    """

    inputs = "q", "k", "v", "attn_mask?", "past_key?", "past_value?", "nonpad_kv_seqlen?"
    outputs = "y", "present_key?", "present_value?", "qk_matmul_output?"
    same_dtype = "q", "k", "past_key"
    attributes = {
        "is_causal": False,
        "q_num_heads": None,
        "kv_num_heads": None,
        "left_window_size": -1,
        "right_window_size": -1,
        "qk_matmul_output_mode": 0,
        "scale": None,
        "softcap": 0.0,
        "softmax_precision": None,
        "pad_mask": True,
    }
    blends = True

    @staticmethod
    def dtype(q: Tensor, v: Tensor) -> list[DType]:
        return [q.dtype, q.dtype, v.dtype, q.dtype]

    @staticmethod
    def shape(
        node: Node,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        past_key: Tensor | None,
        past_value: Tensor | None,
        nonpad_kv_seqlen: Tensor | None,
    ) -> list[list[Dim]]:
        if (past_key is None) != (past_value is None) or (past_key and nonpad_kv_seqlen):
            raise ModelError("past_key and past_value must be given together, and without nonpad_kv_seqlen")
        if node.attributes["qk_matmul_output_mode"] not in range(4):
            raise ModelError(
                f"its qk_matmul_output_mode must be from 0 to 3, not {node.attributes['qk_matmul_output_mode']}"
            )
        if min(node.attributes["left_window_size"], node.attributes["right_window_size"]) < -1:
            raise ModelError("a window size must be -1 or more")
        if not q.rank == k.rank == v.rank or (past_key and past_key.rank != 4):
            raise ModelError("its queries, keys and values must have one rank, and the past ones rank 4")
        batch, heads, length, size = shape_by_head(q, node.attributes["q_num_heads"])
        _, groups, total, key_size = shape_by_head(k, node.attributes["kv_num_heads"])
        value_size = shape_by_head(v, node.attributes["kv_num_heads"])[3]
        if groups == 0 or dims.differ(heads % groups, 0):
            raise ModelError(f"{heads} query heads cannot share {groups} key heads")
        total += past_key.shape[2] if past_key else 0
        return [
            [batch, heads, length, value_size] if q.rank == 4 else [batch, length, heads * value_size],
            [batch, groups, total, dims.unify(key_size, size)],
            [batch, groups, total, value_size],
            [batch, heads, length, total],
        ]

    @staticmethod
    def flops(node: Node, q: Tensor, k: Tensor, past_key: Tensor | None) -> Dim:
        return 2 * (q.size + node.outputs[0].size) * (k.shape[-2] + (past_key.shape[2] if past_key else 0))

    @staticmethod
    def lanes(attn_mask: Tensor | None) -> list[Lane]:
        return [Lane([0, 0, 0, 0 if attn_mask and attn_mask.rank == 4 else None, 0, 0, 0], 0)]

    @staticmethod
    def evaluate(
        node: Node,
        q: Array,
        k: Array,
        v: Array,
        attn_mask: Array | None,
        past_key: Array | None,
        past_value: Array | None,
        nonpad_kv_seqlen: Array | None,
    ) -> list[Array]:
        query = _split_heads(q, node.attributes["q_num_heads"])
        k, v = _split_heads(k, node.attributes["kv_num_heads"]), _split_heads(v, node.attributes["kv_num_heads"])
        if past_key is not None and past_value is not None:
            k, v = np.concatenate([past_key, k], 2), np.concatenate([past_value, v], 2)
        key, value = (widened(entry).repeat(query.shape[1] // k.shape[1], 1) for entry in (k, v))
        scale = query.shape[3] ** -0.5 if node.attributes["scale"] is None else node.attributes["scale"]
        raw = widened(query) * scale @ key.swapaxes(2, 3)
        capped = np.tanh(raw / cap) * cap if (cap := node.attributes["softcap"]) > 0 else raw
        past = 0 if past_key is None else past_key.shape[2]
        bias = _bias(node, query.shape[2], k.shape[2], past, attn_mask, nonpad_kv_seqlen)
        masked = capped + bias
        weights = Softmax.evaluate(masked.astype(node.soft_get("softmax_precision", masked.dtype)), -1)
        weights = np.where(np.isneginf(bias).all(-1, keepdims=True), 0, weights)
        y = weights @ value
        return [
            y if q.ndim == 4 else _join_heads(y),
            k,
            v,
            (raw, capped, masked, weights)[node.attributes["qk_matmul_output_mode"]],
        ]


def _bias(node: Node, length: int, total: int, past: int, mask: Array | None, valid: Array | None) -> Array:
    keys, (left, right) = np.arange(total), window_of(node)
    ends = total if valid is None else valid.reshape(-1, 1, 1, 1)
    ahead = keys - np.arange(length)[:, None] - (past if valid is None else ends - length)
    bias = _additive((keys < ends) & ((left < 0) | (ahead >= -left)) & ((right < 0) | (ahead <= right)))
    if mask is None:
        return bias
    mask = _additive(mask)
    if mask.ndim and (node.attributes["pad_mask"] or mask.shape[-1] != 1):
        mask = np.pad(mask, [(0, 0)] * (mask.ndim - 1) + [(0, total - mask.shape[-1])], constant_values=-np.inf)
    return np.add(bias, mask)


class RotaryEmbedding(OnnxOp):
    """Rotates pairs among the first `rotary_embedding_dim` features of each head, or with 0 among all."""

    since = 23
    inputs, same_dtype = ("x", "cos_cache", "sin_cache", "position_ids?"), ("x", "cos_cache", "sin_cache")
    attributes = {"interleaved": False, "num_heads": None, "rotary_embedding_dim": 0}

    @staticmethod
    def shape(x: Tensor, num_heads: int | None, rotary_embedding_dim: int) -> Shape:
        size = shape_by_head(x, num_heads)[3]
        if dims.differ((rotary_embedding_dim or size) % 2, 0) or dims.at_most(size + 1, rotary_embedding_dim):
            raise ModelError(f"it cannot rotate {rotary_embedding_dim or size} of {size} features in pairs")
        return x.shape

    @staticmethod
    def lanes(position_ids: Tensor | None) -> list[Lane]:
        return [Lane([0, None, None, 0] if position_ids else [0, 0, 0], 0)]

    @staticmethod
    def evaluate(node: Node, x: Array, cos_cache: Array, sin_cache: Array, position_ids: Array | None) -> Array:
        y = np.array(_split_heads(widened(x), node.attributes["num_heads"]))
        count = node.attributes["rotary_embedding_dim"] or y.shape[3]
        cos, sin = (
            widened(cache if position_ids is None else cache[position_ids])[:, None] for cache in (cos_cache, sin_cache)
        )
        rotated = y[..., :count]
        real, imaginary = (
            (rotated[..., ::2], rotated[..., 1::2]) if node.attributes["interleaved"] else np.split(rotated, 2, -1)
        )
        real[:], imaginary[:] = real * cos - imaginary * sin, real * sin + imaginary * cos
        return y if x.ndim == 4 else _join_heads(y)
