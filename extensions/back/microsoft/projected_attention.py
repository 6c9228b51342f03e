"""ONNX Runtime's Attention and MultiHeadAttention, around a ScaledDotProductAttention in at least 32 bits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from extensions.back.attention import SWAP_HEADS, by_head, join_heads
from extensions.back.microsoft.quantized import scaled_product
from extensions.common.casts import as_wide_float, cast
from extensions.common.sizes import as_index, dimension, positions
from extensions.common.tensors import reshaped, sliced, zero_padded
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.elementwise import And, Equal, Greater, Less, Not, Or, Select
from extensions.ops.indexing import Gather, GatherElements
from extensions.ops.linear import MatMul
from extensions.ops.microsoft.projected_attention import MultiHeadAttention, ProjectedAttention, QAttention
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.shapes import Shape, Unsqueeze
from extensions.ops.split import VariadicSplit
from mo.graph import dims
from mo.graph.dtypes import FLOAT32, INT32, INT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.utils.error import ModelError, Refusal

_MISREAD = "which the CPU kernel misreads"


def _size(build: Build, x: Tensor, axis: int) -> Tensor:
    """Read from an input where one has it, so that the layers share their masks and nothing keeps `x` from fusing."""
    for holder in (parameter.outputs[0] for parameter in build.graph.inputs):
        if not holder.facts.container and x.shape[axis] in (holder.facts.shape or ()):
            return dimension(build, holder, holder.shape.index(x.shape[axis]))
    return dimension(build, x, axis)


def _unmasked_keys(build: Build, mask: Tensor, key: Tensor) -> Tensor:
    """Of rank 4. A mask of rank 1 has each sample's end, and then each one's start if it has just twice as many."""
    if mask.rank == 3:
        return build(Unsqueeze, build(Greater, mask, 0), [1])
    if mask.rank == 2:
        allowed = build(Greater, mask, 0)
        if mask.shape[1] != key.shape[2] and not dims.differ(mask.shape[1], 1):  # A single column is not looked at.
            allowed = build(Or, allowed, build(Equal, dimension(build, mask, 1), 1))
        return build(Unsqueeze, allowed, [1, 2])
    if mask.rank != 1:
        raise _refusal(f"mask of rank {mask.rank}")
    places, batch = cast(build, positions(build, _size(build, key, 2)), INT32), _size(build, key, 0)
    if mask.shape[0] == key.shape[0]:
        return build(Less, places, build(Unsqueeze, mask, [1, 2, 3]))
    starts = sliced(build, zero_padded(build, mask, 0, batch), 0, batch, batch * 2)
    starts *= cast(build, build(Equal, dimension(build, mask, 0), batch * 2), INT32)
    ends, starts = (build(Unsqueeze, x, [1, 2, 3]) for x in (sliced(build, mask, 0, 0, batch), starts))
    return build(And, build(Less, places, ends), build(Not, build(Less, places, starts)))


def _later_keys(build: Build, query: Tensor, key: Tensor, past_length: Tensor | None, attends_itself: bool) -> Tensor:
    """Those that a unidirectional query may not see. The last query sees all, however many there are."""
    length = _size(build, query, 2)
    rows = positions(build, length, 1)
    is_later = build(Greater, positions(build, _size(build, key, 2)), rows + past_length if past_length else rows)
    return is_later if attends_itself else build(And, is_later, build(Less, rows, length - 1))


class _Memory(NamedTuple):
    """Keys and values by head."""

    seen: Sequence[Tensor]
    present: Sequence[Tensor]
    past_length: Tensor | None


def _appended(build: Build, past: Sequence[Tensor], new: Sequence[Tensor]) -> _Memory:
    if not past:
        return _Memory(new, new, None)
    joined = [build(Concat, *pair, axis=2) for pair in zip(past, new, strict=True)]
    return _Memory(joined, joined, _size(build, past[0], 2))


def _written_in_place(
    build: Build, past: Sequence[Tensor], heads: Sequence[Tensor], past_length: Tensor, beams: Tensor | None
) -> _Memory:
    """The cache keeps its length. For each earlier token, `beams` names the beam of the same sample that holds it."""
    query, *new = heads
    capacity, end = _size(build, past[0], 2), past_length + _size(build, new[0], 2)
    places = positions(build, capacity)
    is_past = build(Less, places, past_length)
    is_new = build(And, build(Not, is_past), build(Less, places, end))
    sources = build(Select, is_new, places + (capacity - past_length), places)
    seen = present = [build(Gather, x, sources, 2) for x in _appended(build, past, new).present]
    if beams is not None:
        own, width = positions(build, _size(build, query, 0), 3), dimension(build, beams, 1)
        named = reshaped(build, cast(build, beams, INT64), -1, 1, capacity, 1) + own / width * width
        is_followed = build(And, is_past, build(Equal, _size(build, query, 2), 1))  # A prompt reads its own rows.
        rows = build(Select, build(Unsqueeze, is_followed, [1]), named, own)
        seen = [build(GatherElements, x, build(Broadcast, rows, build(Shape, x)), axis=0) for x in present]
    return _Memory([sliced(build, x, 2, 0, end) for x in seen], present, past_length)


def _attend(
    build: Build,
    node: Node,
    heads: Sequence[Tensor],
    memory: _Memory,
    mask: Tensor | None,
    attention_bias: Tensor | None,
) -> list[Tensor]:
    """The result, the present keys and values, and the scores. `heads` has the queries and the new keys and values."""
    query, (key, value) = heads[0], memory.seen
    q, k, v = (as_wide_float(build, x) for x in (query, key, value))
    zero, bias = np.zeros((), q.dtype), None
    if mask is not None:
        bias = build(Select, _unmasked_keys(build, mask, key), zero, node.attributes["mask_filter_value"])
    if node.attributes["unidirectional"]:
        is_later = _later_keys(build, query, key, memory.past_length, heads[1].shape[2] == query.shape[2])
        bias = build(Select, is_later, float(np.finfo(FLOAT32).min), bias or zero)
    if attention_bias is not None:
        bias = bias + as_wide_float(build, attention_bias) if bias else as_wide_float(build, attention_bias)
    scale = node.attributes["scale"] or (q.shape[3] ** -0.5 if isinstance(q.shape[3], int) else None)
    y = build(ScaledDotProductAttention, q, k, v, bias, scale)
    results = [cast(build, join_heads(build, build(Transpose, y, SWAP_HEADS)), query.dtype), *memory.present]
    if len(node.outputs) > 3:
        scores = build(MatMul, q, k, transpose_b=True) * (scale or int(q.shape[3]) ** -0.5)
        results.append(cast(build, scores + bias if bias else scores, query.dtype))
    return results


def _refusal(use: str, reason: str = "for which there is no CPU kernel") -> Refusal:
    return Refusal(f"mo does not handle its {use}, {reason}. Keep it as it is, with --output_format onnx.")


@lowering(MultiHeadAttention)
def open_multi_head_attention(
    build: Build,
    node: Node,
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    bias: Tensor | None,
    mask: Tensor | None,
    attention_bias: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    past_sequence_length: Tensor | None,
    cache_indirection: Tensor | None,
    num_heads: int,
) -> list[Tensor]:
    """A MultiHeadAttention adds its biases, and handles heads, cache and masks around plain attention."""
    if key is None or value is None:
        raise _refusal("packed queries, keys and values")
    if (past_key is None) != (past_value is None):
        raise ModelError("past_key and past_value must be given together")
    past = [x for x in (past_key, past_value) if x]
    if past and len(node.outputs) < 3:
        raise _refusal("past_key and past_value without both present ones", _MISREAD)
    parts = [query, key, value]
    if bias is not None:  # Keys and values that come by head have had theirs.
        size = dimension(build, query, 2)
        biases = (
            sliced(build, bias, 0, 0, size),
            sliced(build, bias, 0, size, size * 2),
            sliced(build, bias, 0, size * 2),
        )
        parts = [x + shift if x.rank == 3 else x for x, shift in zip(parts, biases, strict=True)]
    heads = [by_head(build, x, num_heads) for x in parts]
    if not past or past_sequence_length is None:
        return _attend(build, node, heads, _appended(build, past, heads[1:]), mask, attention_bias)
    if key.rank != 3:
        raise _refusal("past_sequence_length with keys that come by head", _MISREAD)
    beams = cache_indirection if mask is None or mask.rank == 2 else None  # The kernel has beams for no other mask.
    if beams and attention_bias and attention_bias.shape[0] != 1:
        raise _refusal("cache_indirection with an attention_bias for each sample", _MISREAD)
    memory = _written_in_place(build, past, heads, as_index(build, past_sequence_length), beams)
    return _attend(build, node, heads, memory, mask, attention_bias)


def _attend_to_itself(
    build: Build, node: Node, joined: Tensor, mask: Tensor | None, past: Tensor | None, attention_bias: Tensor | None
) -> list[Tensor]:
    attributes = node.attributes
    if past and attributes["past_present_share_buffer"]:
        raise _refusal("past with past_present_share_buffer")
    sizes = attributes.get("qkv_hidden_sizes") or [int(joined.shape[-1]) // 3] * 3
    if joined.rank != 3 or len(sizes) != 3:
        raise ModelError("it needs an input of rank 3, and three qkv_hidden_sizes or none")
    heads = [by_head(build, x, attributes["num_heads"]) for x in build.all(VariadicSplit, joined, 2, list(sizes))]
    earlier = [build(Gather, past, idx, 0) for idx in (0, 1)] if past else []
    y, *present = _attend(build, node, heads, _appended(build, earlier, heads[1:]), mask, attention_bias)
    if len(node.outputs) == 1:
        return [y]
    return [y, build(Concat, *(build(Unsqueeze, x, [0]) for x in present), axis=0)]


@lowering(ProjectedAttention)
def open_projected_attention(
    build: Build,
    node: Node,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    past: Tensor | None,
    attention_bias: Tensor | None,
) -> list[Tensor]:
    """ONNX Runtime's Attention is one product, whose three parts attend to each other."""
    if node.attributes["do_rotary"]:
        raise _refusal("do_rotary")
    joined = build(MatMul, x, weights)
    return _attend_to_itself(build, node, joined + bias if bias else joined, mask, past, attention_bias)


@lowering(QAttention)
def open_quantized_attention(
    build: Build, node: Node, inputs: list[Tensor], bias: Tensor, mask: Tensor | None, past: Tensor | None
) -> list[Tensor]:
    """A QAttention is the same behind a product of codes. Its kernel ignores `do_rotary`."""
    x, weights, _, x_scale, weight_scale, _, x_zero_point, weight_zero_point = inputs[:8]
    joined = scaled_product(build, x, weights, x_scale, weight_scale, x_zero_point, weight_zero_point, bias)
    return _attend_to_itself(build, node, joined, mask, past, None)
