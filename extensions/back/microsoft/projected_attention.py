"""ONNX Runtime's Attention and MultiHeadAttention, around a ScaledDotProductAttention in at least 32 bits."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from extensions.back.attention import SWAP_HEADS, by_head, join_heads
from extensions.back.microsoft.quantized import scaled_product
from extensions.common.casts import as_wide_float, cast
from extensions.common.sizes import dimension, positions
from extensions.common.tensors import sliced, zero_padded
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.elementwise import And, Equal, Greater, Less, Not, Or, Select
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.microsoft.projected_attention import MultiHeadAttention, ProjectedAttention, QAttention
from extensions.ops.movement import Concat, Transpose
from extensions.ops.shapes import Unsqueeze
from extensions.ops.split import VariadicSplit
from mo.graph import dims
from mo.graph.dtypes import FLOAT32, INT32
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.utils.error import ModelError, Refusal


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
        raise Refusal(f"mo does not handle a mask of rank {mask.rank}")
    places, batch = cast(build, positions(build, _size(build, key, 2)), INT32), _size(build, key, 0)
    if mask.shape[0] == key.shape[0]:
        return build(Less, places, build(Unsqueeze, mask, [1, 2, 3]))
    starts = sliced(build, zero_padded(build, mask, 0, batch), 0, batch, batch * 2)
    starts *= cast(build, build(Equal, dimension(build, mask, 0), batch * 2), INT32)
    ends, starts = (build(Unsqueeze, x, [1, 2, 3]) for x in (sliced(build, mask, 0, 0, batch), starts))
    return build(And, build(Less, places, ends), build(Not, build(Less, places, starts)))


def _later_keys(build: Build, query: Tensor, key: Tensor, past: Tensor | None) -> Tensor:
    """Those that a unidirectional query may not see. The last query sees all, however many there are."""
    length = _size(build, query, 2)
    rows = positions(build, length, 1)
    is_later = build(Greater, positions(build, _size(build, key, 2)), rows + _size(build, past, 2) if past else rows)
    is_self_attention = key.shape[2] == query.shape[2] + (past.shape[2] if past else 0)
    return is_later if is_self_attention else build(And, is_later, build(Less, rows, length - 1))


def _attend(
    build: Build,
    node: Node,
    heads: Sequence[Tensor],
    past: Sequence[Tensor],
    mask: Tensor | None,
    attention_bias: Tensor | None,
) -> list[Tensor]:
    """The result, all keys, all values, and the scores. Keys and values are by head, like the queries."""
    query, key, value = heads
    if past:
        key, value = build(Concat, past[0], key, axis=2), build(Concat, past[1], value, axis=2)
    q, k, v = (as_wide_float(build, x) for x in (query, key, value))
    zero, bias = np.zeros((), q.dtype), None
    if mask is not None:
        bias = build(Select, _unmasked_keys(build, mask, key), zero, node.attributes["mask_filter_value"])
    if node.attributes["unidirectional"]:
        is_later = _later_keys(build, query, key, past[0] if past else None)
        bias = build(Select, is_later, float(np.finfo(FLOAT32).min), bias or zero)
    if attention_bias is not None:
        bias = bias + as_wide_float(build, attention_bias) if bias else as_wide_float(build, attention_bias)
    scale = node.attributes["scale"] or (q.shape[3] ** -0.5 if isinstance(q.shape[3], int) else None)
    y = build(ScaledDotProductAttention, q, k, v, bias, scale)
    results = [cast(build, join_heads(build, build(Transpose, y, SWAP_HEADS)), query.dtype), key, value]
    if len(node.outputs) > 3:
        scores = build(MatMul, q, k, transpose_b=True) * (scale or int(q.shape[3]) ** -0.5)
        results.append(cast(build, scores + bias if bias else scores, query.dtype))
    return results


def _refuse(**uses: object) -> None:
    for name in filter(uses.get, uses):
        raise Refusal(f"mo does not handle its {name}. Keep it as it is, with --output_format onnx.")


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
    _refuse(past_sequence_length=past_sequence_length, cache_indirection=cache_indirection)
    if key is None or value is None:
        raise Refusal("mo does not handle its packed queries, keys and values, for which there is no CPU kernel")
    past = [x for x in (past_key, past_value) if x]
    if past and (len(past) != 2 or len(node.outputs) < 3 or key.rank != 3):
        raise Refusal("mo handles past_key and past_value only together, with both present ones, and keys of rank 3")
    parts = [query, key, value]
    if bias is not None:  # Keys and values that come by head have had theirs.
        size = dimension(build, query, 2)
        biases = (
            sliced(build, bias, 0, 0, size),
            sliced(build, bias, 0, size, size * 2),
            sliced(build, bias, 0, size * 2),
        )
        parts = [x + shift if x.rank == 3 else x for x, shift in zip(parts, biases, strict=True)]
    return _attend(build, node, [by_head(build, x, num_heads) for x in parts], past, mask, attention_bias)


def _attend_to_itself(
    build: Build, node: Node, joined: Tensor, mask: Tensor | None, past: Tensor | None, attention_bias: Tensor | None
) -> list[Tensor]:
    attributes = node.attributes
    _refuse(do_rotary=attributes["do_rotary"], past_present_share_buffer=attributes["past_present_share_buffer"])
    sizes = attributes.get("qkv_hidden_sizes") or [int(joined.shape[-1]) // 3] * 3
    if joined.rank != 3 or len(sizes) != 3:
        raise ModelError("it needs an input of rank 3, and three qkv_hidden_sizes or none")
    heads = [by_head(build, x, attributes["num_heads"]) for x in build.all(VariadicSplit, joined, 2, list(sizes))]
    earlier = [build(Gather, past, idx, 0) for idx in (0, 1)] if past else []
    y, *present = _attend(build, node, heads, earlier, mask, attention_bias)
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
    joined = build(MatMul, x, weights)
    return _attend_to_itself(build, node, joined + bias if bias else joined, mask, past, attention_bias)


@lowering(QAttention)
def open_quantized_attention(
    build: Build, node: Node, inputs: list[Tensor], bias: Tensor, mask: Tensor | None, past: Tensor | None
) -> list[Tensor]:
    """A QAttention is the same behind a product of codes."""
    x, weights, _, x_scale, weight_scale, _, x_zero_point, weight_zero_point = inputs[:8]
    joined = scaled_product(build, x, weights, x_scale, weight_scale, x_zero_point, weight_zero_point, bias)
    return _attend_to_itself(build, node, joined, mask, past, None)
