"""ONNX Runtime's attention for decoders, which keeps each row's keys at the front of a cache, and its rotation."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.attention import shape_by_head
from extensions.ops.microsoft.packed_weights import split_bytes
from extensions.ops.widening import widened
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import FLOAT32, Array, DType
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, unless_shared
from mo.ops.op import Op
from mo.utils.error import ModelError


def _rotated(x: Array, cos: Array, sin: Array, interleaved: bool) -> Array:
    """The tables broadcast against `x`, and have an entry for each pair that is rotated."""
    y, count = np.array(widened(x)), 2 * cos.shape[-1]
    real, imaginary = (y[..., :count:2], y[..., 1:count:2]) if interleaved else np.split(y[..., :count], 2, -1)
    real[:], imaginary[:] = real * cos - imaginary * sin, real * sin + imaginary * cos
    return y


class MsRotaryEmbedding(Op):
    """Like ONNX's, but a single position is where every row starts, and the tables may tell the size of a head."""

    inputs, same_dtype = ("x", "position_ids", "cos_cache", "sin_cache"), ("x", "cos_cache", "sin_cache")
    # Tables that are wider than `rotary_embedding_dim` needs are read as more rows of that width.
    # No kernel reads `scale`. `is_packed_batching` only lets the sequence be longer than the tables.
    attributes = {
        "interleaved": False,
        "num_heads": 0,
        "rotary_embedding_dim": 0,
        "scale": 1.0,
        "is_packed_batching": 0,
    }

    @staticmethod
    def shape(x: Tensor, cos_cache: Tensor, num_heads: int, rotary_embedding_dim: int) -> Shape:
        if cos_cache.facts.shape is not None and isinstance(x.shape[-1], int):
            size = shape_by_head(x, rotary_heads(x.shape, cos_cache.shape, num_heads, rotary_embedding_dim))[3]
            if dims.at_most(size + 1, rotary_embedding_dim or 2 * cos_cache.shape[1]):
                raise ModelError(f"it would rotate more than the {size} features of a head")
        return x.shape

    @staticmethod
    def requires(x: Tensor, position_ids: Tensor) -> list[tuple[Dim, Dim]]:
        return [*zip(position_ids.shape, (x.shape[0], x.shape[-2]), strict=True)] if position_ids.rank == 2 else []

    @staticmethod
    def evaluate(node: Node, x: Array, position_ids: Array, cos_cache: Array, sin_cache: Array) -> Array:
        count = node.attributes["rotary_embedding_dim"]
        heads = rotary_heads(x.shape, cos_cache.shape, node.attributes["num_heads"], count)
        y = x.swapaxes(1, 2) if x.ndim == 4 else x.reshape(*x.shape[:2], heads, x.shape[2] // heads)
        places = position_ids if position_ids.ndim == 2 else position_ids.reshape(1, 1) + np.arange(y.shape[1])
        cos, sin = (
            table.reshape(-1, count // 2 or table.shape[1])[places][:, :, None] for table in (cos_cache, sin_cache)
        )
        y = _rotated(y, cos, sin, node.attributes["interleaved"])
        return y.swapaxes(1, 2) if x.ndim == 4 else y.reshape(x.shape)


def rotary_heads(x: Shape, table: Shape, num_heads: int, rotary_embedding_dim: int) -> int:
    if len(x) not in (3, 4) or len(table) != 2:
        raise ModelError("it takes an input of rank 3 or 4, and tables of rank 2")
    if rotary_embedding_dim and not num_heads:
        raise ModelError("rotary_embedding_dim needs num_heads")
    return num_heads if rotary_embedding_dim or len(x) == 4 else int(x[2] // (2 * table[1]))


def head_size(node: Node, query: Shape) -> Dim:
    heads, groups = node.attributes["num_heads"], node.attributes["kv_num_heads"]
    if not heads or not groups or min(heads, groups) < 0 or heads % groups:
        raise ModelError(f"{heads} query heads cannot share {groups} key heads")
    count = heads if node.input(1) else heads + 2 * groups
    if len(query) != 3 or dims.differ(query[2] % count, 0):
        raise ModelError(f"its first input must have rank 3, and features that make {count} heads")
    return query[2] // count  # type: ignore[no-any-return]


def norm_epsilon(node: Node, of: str) -> float:
    own = node.attributes[f"{of}_norm_epsilon"]
    return float(node.attributes["qk_norm_epsilon"] if own is None else own)


class GroupQueryAttention(Op):
    """After a step, row b of the cache holds `seqlens_k[b] + 1` tokens and then zeros. The new ones are the last.

    The cache grows to `total_sequence_length` if it is shorter. A row with fewer tokens than were fed is padded on the
    right. Without `key` and `value`, `query` holds all three. With keys of length 0, the cache is only read.
    A query sees the last `local_window_size` keys, its own among them. A sink is one more score, without a value.
    With `sliding_window_cache` the cache keeps its length, and drops its oldest keys in batches when it is full.
    """

    inputs = (
        *("query", "key?", "value?", "past_key?", "past_value?", "seqlens_k", "total_sequence_length"),
        *("cos_cache?", "sin_cache?", "position_ids?", "attention_bias?", "head_sink?", "k_scale?", "v_scale?"),
        *("q_norm_weight?", "k_norm_weight?", "query_seqlens?"),
    )
    outputs = "output", "present_key?", "present_value?", "output_qk?"
    same_dtype = "query", "key", "value", "cos_cache", "sin_cache", "attention_bias", "head_sink"
    attributes = {
        "num_heads": None,
        "kv_num_heads": None,
        "scale": 0.0,
        "softcap": 0.0,
        "causal": True,
        "local_window_size": -1,
        "sliding_window_cache": False,
        "smooth_softmax": -1,  # 1 is a sink of 0.
        "do_rotary": False,
        "rotary_interleaved": False,
        "qk_output": 0,  # 1 for the scores, with 0 where masked, and 2 for the weights.
        "k_quant_type": "NONE",
        "v_quant_type": "NONE",
        "kv_cache_bit_width": 0,
        "qk_norm_epsilon": 1e-6,
        "q_norm_epsilon": None,
        "k_norm_epsilon": None,
    }
    blends, fold_limit = True, 0

    @staticmethod
    def dtype(query: Tensor, past_key: Tensor | None, kv_cache_bit_width: int) -> list[Any]:
        cache = past_key.dtype if past_key else {4: np.uint8, 8: np.int8}.get(kv_cache_bit_width, query.dtype)
        return [query.dtype, cache, cache, query.dtype]

    @staticmethod
    def shape(node: Node, query: Tensor, past_key: Tensor | None, total_sequence_length: Tensor) -> list[list[Any]]:
        _check_options(node)
        attributes, (batch, length), size = node.attributes, query.shape[:2], head_size(node, query.shape)
        total = rows = None
        try:
            (total,) = total_sequence_length.elements()
            total = dims.maximum(total, 0)
            rows = dims.maximum(total, past_key.shape[2]) if past_key else total
        except Unknown:
            pass
        if attributes["sliding_window_cache"] and past_key:
            rows = past_key.shape[2]
        cache = [batch, attributes["kv_num_heads"], rows, size // 2 if attributes["kv_cache_bit_width"] == 4 else size]
        heads = attributes["num_heads"]
        return [[batch, length, heads * size], cache, cache, [batch, heads, length, total]]

    @staticmethod
    def requires(query: Tensor, past_key: Tensor | None, past_value: Tensor | None) -> list[tuple[Dim, Dim]]:
        if past_key is None or past_value is None:
            return []
        return [(query.shape[0], past_key.shape[0]), *zip(past_key.shape, past_value.shape, strict=False)]

    @staticmethod
    def flops(node: Node, query: Tensor, past_key: Tensor | None) -> Dim:
        return 4 * node.outputs[0].size * (query.shape[1] + (past_key.shape[2] if past_key else 0))

    @staticmethod
    def lanes(query: Tensor, attention_bias: Tensor | None) -> list[Lane]:
        rows = "query", "key", "value", "past_key", "past_value", "seqlens_k", "position_ids", "query_seqlens"
        axes = {**dict.fromkeys(rows, 0), "attention_bias": unless_shared(attention_bias, 0, query.shape[0])}
        return [Lane([axes.get(name) for name in GroupQueryAttention.input_names], 0)]

    @staticmethod
    def evaluate(node: Node, inputs: list[Array | None]) -> list[Array]:
        given: dict[str, Any] = dict.fromkeys(GroupQueryAttention.input_names)
        given.update(zip(GroupQueryAttention.input_names, inputs, strict=False))
        rows = [_attend(node, given, row) for row in range(len(given["query"]))]
        return [np.stack(parts) for parts in zip(*rows, strict=True)]


def _check_options(node: Node) -> None:
    attributes = node.attributes
    has = {name: node.input(port) is not None for port, name in enumerate(GroupQueryAttention.input_names)}
    pairs = ("key", "value"), ("past_key", "past_value"), ("cos_cache", "sin_cache"), ("q_norm_weight", "k_norm_weight")
    for first, second in pairs:
        if has[first] != has[second]:
            raise ModelError(f"{first} and {second} must be given together")
    if attributes["do_rotary"] and not has["cos_cache"]:
        raise ModelError("do_rotary needs cos_cache and sin_cache")
    if attributes["sliding_window_cache"] and not (has["past_key"] and attributes["local_window_size"] > 0):
        raise ModelError("sliding_window_cache needs a cache and a local_window_size")
    if attributes["local_window_size"] == 0 or (attributes["local_window_size"] > 0 and not attributes["causal"]):
        raise ModelError("local_window_size must be -1, or for causal attention positive")
    if len(node.outputs) > 3 and attributes["qk_output"] not in (1, 2):
        raise ModelError("its fourth output needs a qk_output of 1 or 2")
    signs = [attributes[f"{part}_quant_type"] != "NONE" and has[f"{part}_scale"] for part in "kv"]
    if attributes["kv_cache_bit_width"] not in ((4, 8) if any(signs) else (0,)) or signs[0] != signs[1]:
        raise ModelError("a quantized cache needs a kv_cache_bit_width of 4 or 8, and both quant types and scales")


def resident_tokens(total: int, capacity: int, window: int) -> int:
    """How many of the newest tokens a cache of one length holds."""
    batch = capacity - window + 1
    return total - batch * -(-max(total - capacity, 0) // batch)


def _stored(x: Array, scale: Array | None, bits: int, dtype: DType) -> Array:
    if scale is None:
        return x.astype(dtype)
    codes = np.clip(np.rint(x / scale), -(1 << (bits - 1)), (1 << (bits - 1)) - 1)
    return codes.astype(np.int8) if bits == 8 else (codes[..., ::2] + 8 + 16 * (codes[..., 1::2] + 8)).astype(np.uint8)


def _restored(x: Array, scale: Array | None, bits: int) -> Array:
    return widened(x) if scale is None else (x if bits == 8 else split_bytes(x, 4).astype(FLOAT32) - 8) * scale


def _attend(node: Node, given: dict[str, Any], row: int) -> list[Array]:
    """The outputs for one row of the batch."""
    attributes, heads, groups = node.attributes, node.attributes["num_heads"], node.attributes["kv_num_heads"]
    size, length = int(head_size(node, given["query"].shape)), given["query"].shape[1]
    parts = [given[name] for name in ("query", "key", "value")]
    if parts[1] is None:
        parts = np.split(parts[0], [heads * size, (heads + groups) * size], -1)
    q, k, v = (widened(x[row]).reshape(x.shape[1], x.shape[2] // size, size).swapaxes(0, 1) for x in parts)
    held, total = int(given["seqlens_k"].flat[row]) + 1, given["total_sequence_length"].item()
    before = held - (min(length, held) if given["query_seqlens"] is None else int(given["query_seqlens"][row]))
    places = before + np.arange(length)
    if given["q_norm_weight"] is not None:
        q, k = (
            x / np.sqrt((x * x).mean(-1, keepdims=True) + norm_epsilon(node, of)) * given[f"{of}_norm_weight"]
            for x, of in ((q, "q"), (k, "k"))
        )
    if attributes["do_rotary"]:
        turns = places if given["position_ids"] is None else given["position_ids"]
        if given["position_ids"] is not None:
            is_first = length == total and given["query_seqlens"] is None
            turns = turns.flat[0] + np.arange(length) if is_first else turns[row]
        turns = np.minimum(turns, len(given["cos_cache"]) - 1)  # Only those of padding can be larger.
        tables = given["cos_cache"][turns], given["sin_cache"][turns], attributes["rotary_interleaved"]
        q, k = _rotated(q, *tables), _rotated(k, *tables) if k.size else k

    window, bits, presents, seen = attributes["local_window_size"], attributes["kv_cache_bit_width"], [], []
    for new, past, scale in (k, given["past_key"], given["k_scale"]), (v, given["past_value"], given["v_scale"]):
        scale = None if not bits else scale.reshape(()) if scale.size == 1 else scale.reshape(groups, 1, size)
        new = _stored(new, scale, bits, given["query"].dtype)
        past = new[:, :0] if past is None else past[row]
        kept, capacity, oldest, dropped = before if new.size else held, max(past.shape[1], total), 0, 0
        if attributes["sliding_window_cache"]:
            capacity = past.shape[1]
            oldest, dropped = (count - resident_tokens(count, capacity, window) for count in (kept, held))
        joined = np.concatenate([past[:, : kept - oldest], new], 1)
        seen.append(_restored(joined[:, : held - oldest], scale, bits).repeat(heads // groups, 0))
        joined = joined[:, dropped - oldest :][:, :capacity]
        presents.append(np.pad(joined, [(0, 0), (0, capacity - joined.shape[1]), (0, 0)]))

    keys, last = np.arange(oldest, held), places[:, None] if attributes["causal"] else held
    allowed = (keys <= last) & ((window < 0) | (keys > last - window))
    scores = q @ seen[0].swapaxes(1, 2) * (attributes["scale"] or size**-0.5)
    if (cap := attributes["softcap"]) > 0:
        scores = np.tanh(scores / cap) * cap
    if (bias := given["attention_bias"]) is not None:
        scores = scores + bias[row % len(bias)][..., keys]
    sink = given["head_sink"]
    sink = np.full(heads, 0 if attributes["smooth_softmax"] == 1 else -np.inf) if sink is None else sink
    masked = np.concatenate([np.where(allowed, scores, -np.inf), np.tile(sink[:, None, None], (1, length, 1))], -1)
    weights = np.exp(masked - masked.max(-1, keepdims=True))
    weights = np.where(allowed, (weights / weights.sum(-1, keepdims=True))[..., :-1], 0)
    shown = np.where(allowed, scores, 0) if attributes["qk_output"] == 1 else weights
    output = (weights @ seen[1]).swapaxes(0, 1).reshape(length, heads * size)
    return [output, *presents, np.pad(shown, [(0, 0), (0, 0), (oldest, max(total - held, 0))])]
