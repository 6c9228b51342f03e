"""GroupQueryAttention and ONNX Runtime's RotaryEmbedding, in terms of ONNX's Attention and RotaryEmbedding."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from extensions.back.attention import SWAP_HEADS
from extensions.back.microsoft.packed_weights import unpacked
from extensions.back.quantization import from_codes, to_codes
from extensions.common.casts import cast
from extensions.common.grouped_attention import attended, grouped_heads, joined_heads, named_inputs, rotated
from extensions.common.sizes import as_index, dimension, extents, positions, vector
from extensions.common.tensors import reshaped, sliced, zero_padded
from extensions.ops.attention import RotaryEmbedding
from extensions.ops.elementwise import And, Clip, Equal, Greater, Less, LessOrEqual, Max, Min, Round, Select
from extensions.ops.indexing import Gather, GatherElements
from extensions.ops.microsoft.group_query_attention import GroupQueryAttention, MsRotaryEmbedding, rotary_heads
from extensions.ops.movement import Broadcast, Concat, Slice, Transpose
from extensions.ops.quantization import UINT8
from extensions.ops.shapes import Reshape, Unsqueeze
from mo.graph import dims
from mo.graph.dtypes import FLOAT32, INT64, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(MsRotaryEmbedding)
def to_standard_rotary_embedding(
    build: Build, node: Node, x: Tensor, position_ids: Tensor, cos_cache: Tensor, sin_cache: Tensor
) -> Tensor:
    """ONNX's RotaryEmbedding needs every position, the number of heads, and tables of just the pairs it rotates."""
    count = node.attributes["rotary_embedding_dim"]
    if x.rank == 3 and not count and not isinstance(x.shape[2], int):  # So the number of heads is open too.
        width = dimension(build, x, 2)
        heads = build(Reshape, x, vector(build, 0, 0, width / (size := 2 * int(cos_cache.shape[1])), size))
        (y,) = build.like(node, build(Transpose, heads, SWAP_HEADS), *node.inputs[1:])
        return build(Reshape, build(Transpose, y, SWAP_HEADS), vector(build, 0, 0, width))
    head_count = rotary_heads(x.shape, cos_cache.shape, node.attributes["num_heads"], count)
    if position_ids.rank < 2:
        batch, length = dimension(build, x, 0), dimension(build, x, -2)
        position_ids = build(Broadcast, position_ids + positions(build, length), vector(build, batch, length))
    tables = (build(Reshape, table, [-1, count // 2]) if count else table for table in (cos_cache, sin_cache))
    options = {"num_heads": head_count if x.rank == 3 else None, "rotary_embedding_dim": count}
    return build(RotaryEmbedding, x, *tables, position_ids, interleaved=node.attributes["interleaved"], **options)


class _Counts(NamedTuple):
    """Of the tokens of each row, as columns."""

    held: Tensor  # After this step.
    before: Tensor  # Ahead of the first query.
    total: Tensor  # The most that any row holds, as a scalar.


def _counts(build: Build, given: dict[str, Tensor], length: Tensor) -> _Counts:
    held = cast(build, build(Reshape, given["seqlens_k"], [-1, 1]), INT64) + 1
    if fed := given.get("query_seqlens"):
        before = held - cast(build, build(Reshape, fed, [-1, 1]), INT64)
    else:
        before = build(Max, held - length, 0)
    return _Counts(held, before, as_index(build, given["total_sequence_length"]))


def _rotation_places(build: Build, given: dict[str, Tensor], places: Tensor, length: Tensor, total: Tensor) -> Tensor:
    """Of the positions of a first prompt, only the very first is read."""
    if (stated := given.get("position_ids")) is None:
        return build(Min, places, dimension(build, given["cos_cache"], 0) - 1) if "query_seqlens" in given else places
    if "query_seqlens" in given:
        return stated
    counted = sliced(build, build(Reshape, stated, [-1]), 0, 0, 1) + places
    return build(Select, build(Equal, length, total), counted, sliced(build, stated, 1, 0, length))


def _evicted(build: Build, count: Tensor, capacity: Tensor, window: int) -> Tensor:
    batch = capacity - (window - 1)
    return (build(Max, count - capacity, 0) + batch - 1) / batch * batch


def _scale_by_head(build: Build, scale: Tensor, groups: int) -> Tensor:
    return build(Reshape, scale, [] if scale.size == 1 else [groups, 1, -1])


def _quantized(build: Build, x: Tensor, scale: Tensor, bits: int) -> Tensor:
    steps = cast(build, x, FLOAT32) / scale
    if bits == 8:
        return to_codes(build, steps, None, np.dtype(np.int8))
    codes = build(Clip, build(Round, steps), -8, 7) + 8
    low, high = (build(Slice, codes, [start], [dims.END], [3], [2]) for start in (0, 1))
    return to_codes(build, low + high * 16, None, UINT8)


def _dequantized(build: Build, x: Tensor, scale: Tensor, bits: int, dtype: DType) -> Tensor:
    *outer, width = extents(build, x)
    steps = from_codes(build, x) if bits == 8 else from_codes(build, unpacked(build, x, 4, *outer, width * 2)) - 8
    return cast(build, steps * scale, dtype)


class _Cache:
    """The past tokens and the new ones, from which each row takes those at some places in its sequence."""

    def __init__(self, build: Build, node: Node, new: Tensor, past: Tensor | None, counts: _Counts) -> None:
        self.build, self.groups, self.fed = build, node.attributes["kv_num_heads"], dimension(build, new, 2)
        self.capacity = dimension(build, past, 2) if past else build.constant(0)
        self.kept, self.oldest = counts.before, None
        if not dims.differ(new.shape[2], 0) and new.shape[2] != node.outputs[0].shape[1]:
            self.kept = build(Select, build(Equal, self.fed, 0), counts.held, counts.before)
        if node.attributes["sliding_window_cache"]:
            self.oldest = _evicted(build, self.kept, self.capacity, node.attributes["local_window_size"])

    def rows_at(self, places: Tensor) -> Tensor:
        """For `take`. What lies behind the new tokens is a row of zeros."""
        build, old = self.build, places - self.oldest if self.oldest else places
        new = build(Min, places - self.kept, self.fed) + self.capacity
        within = build(Select, build(Less, places, self.kept), old, new)
        batch = dimension(build, self.kept, 0)
        starts = positions(build, batch * self.groups) * (self.capacity + self.fed + 1)
        return build(Reshape, starts, [-1, self.groups, 1]) + build(Unsqueeze, within, [1])

    def take(self, past: Tensor | None, new: Tensor, rows: Tensor) -> Tensor:
        build, padded = self.build, zero_padded(self.build, new, 2, 1)
        joined = build(Concat, past, padded, axis=2) if past else padded
        return build(Gather, reshaped(build, joined, -1, extents(build, new)[3]), rows, 0)


def _allowed(build: Build, node: Node, keys: Tensor, queries: Tensor, held: Tensor) -> Tensor:
    """From the places of the keys and of the queries, in each row."""
    last = build(Min, queries if node.attributes["causal"] else queries + held, held - 1)
    keys, window = build(Unsqueeze, keys, [1, 2]), node.attributes["local_window_size"]
    allowed = build(LessOrEqual, keys, build(Unsqueeze, last, [1, 3]))
    if window < 0:
        return allowed
    return build(And, allowed, build(Greater, keys, build(Unsqueeze, queries - window, [1, 3])))


def _bias_at(build: Build, bias: Tensor, keys: Tensor, batch: Tensor) -> Tensor:
    _, heads, length, total = extents(build, bias)
    columns = build(Unsqueeze, build(Min, keys, total - 1), [1, 2])
    columns = build(Broadcast, columns, vector(build, batch, heads, length, dimension(build, keys, 1)))
    return build(GatherElements, build(Broadcast, bias, vector(build, batch, heads, length, total)), columns, axis=3)


@lowering(GroupQueryAttention)
def spell_out_group_query_attention(build: Build, node: Node) -> list[Tensor | None]:
    """Each row's new tokens are gathered into their places in the cache, and an Attention is masked by those places."""
    attributes, given, dtype = node.attributes, named_inputs(node), node.outputs[0].dtype
    batch, length = dimension(build, given["query"], 0), dimension(build, given["query"], 1)
    counts, (q, k, v) = _counts(build, given, length), grouped_heads(build, node)
    queries = counts.before + positions(build, length)
    if attributes["do_rotary"]:
        turns = _rotation_places(build, given, queries, length, counts.total)
        q = rotated(build, node, q, turns)
        if k.shape[2] != 0:
            k = rotated(
                build,
                node,
                k,
                turns if k.shape[2] == q.shape[2] else sliced(build, turns, 1, 0, dimension(build, k, 2)),
            )

    cache = _Cache(build, node, k, given.get("past_key"), counts)
    if cache.oldest:
        keys = cache.oldest + positions(build, cache.capacity + length)
        first = _evicted(build, counts.held, cache.capacity, attributes["local_window_size"])
        seen_rows, stored_rows = cache.rows_at(keys), cache.rows_at(first + positions(build, cache.capacity))
    else:
        keys = build(Unsqueeze, positions(build, build(Max, cache.capacity, counts.total)), [0])
        seen_rows = stored_rows = cache.rows_at(keys)
    presents, seen, bits = [], [], attributes["kv_cache_bit_width"]
    for new, past, scale in (
        (k, given.get("past_key"), given.get("k_scale")),
        (v, given.get("past_value"), given.get("v_scale")),
    ):
        scale = _scale_by_head(build, scale, attributes["kv_num_heads"]) if bits and scale else None
        new = _quantized(build, new, scale, bits) if scale else new
        presents.append(cache.take(past, new, stored_rows))
        visible = presents[-1] if seen_rows is stored_rows else cache.take(past, new, seen_rows)
        seen.append(_dequantized(build, visible, scale, bits, dtype) if scale else visible)

    mask = allowed = _allowed(build, node, keys, queries, counts.held)
    if bias := given.get("attention_bias"):
        mask = build(Select, allowed, _bias_at(build, bias, keys, batch), -np.inf)
    y, shown = attended(build, node, q, seen[0], seen[1], mask)
    if shown:
        shown = sliced(build, shown, 3, 0, dimension(build, keys, 1))
        shown = sliced(build, build(Select, allowed, shown, 0), 3, 0, counts.total)
    return [joined_heads(build, y), *presents, shown]
