"""The parts of a GroupQueryAttention that are the same wherever its cache is kept."""

from __future__ import annotations

import numpy as np

from extensions.common.sizes import extents, product, quotient, vector
from extensions.common.tensors import zero_padded
from extensions.ops.attention import Attention, RotaryEmbedding
from extensions.ops.elementwise import Select
from extensions.ops.microsoft.group_query_attention import GroupQueryAttention, norm_epsilon
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.normalization import RMSNormalization
from extensions.ops.shapes import Reshape
from extensions.ops.split import VariadicSplit
from mo.graph.dtypes import BOOL
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build


def named_inputs(node: Node) -> dict[str, Tensor]:
    """Those that are given."""
    return {name: x for name, x in zip(GroupQueryAttention.input_names, node.inputs, strict=False) if x}


def grouped_heads(build: Build, node: Node) -> list[Tensor]:
    """The queries, keys and values as batch, heads, sequence and size, normalized if the node says so."""
    given, groups = named_inputs(node), node.attributes["kv_num_heads"]
    counts = node.attributes["num_heads"], groups, groups
    size = quotient(extents(build, given["query"])[2], counts[0] if "key" in given else sum(counts))
    if "key" in given:
        parts = [given["query"], given["key"], given["value"]]
    else:
        parts = build.all(VariadicSplit, given["query"], 2, vector(build, *(size * count for count in counts)))
    heads = []
    for x, count, role in zip(parts, counts, "qkv", strict=True):
        x = build(Reshape, x, vector(build, 0, 0, count, size))
        if weight := given.get(f"{role}_norm_weight"):
            x = build(RMSNormalization, x, weight, epsilon=norm_epsilon(node, role))
        heads.append(build(Transpose, x, [0, 2, 1, 3]))
    return heads


def joined_heads(build: Build, x: Tensor) -> Tensor:
    return build(Reshape, build(Transpose, x, [0, 2, 1, 3]), vector(build, 0, 0, product(extents(build, x)[1::2])))


def rotated(build: Build, node: Node, x: Tensor, places: Tensor) -> Tensor:
    cos, sin = (named_inputs(node)[name] for name in ("cos_cache", "sin_cache"))
    count = 0 if 2 * cos.shape[1] == x.shape[3] else 2 * int(cos.shape[1])
    interleaved = node.attributes["rotary_interleaved"]
    return build(RotaryEmbedding, x, cos, sin, places, interleaved=interleaved, rotary_embedding_dim=count)


def attended(build: Build, node: Node, q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> tuple[Tensor, Tensor | None]:
    """The result by head, and the scores or weights if they are wanted. A sink is a last key and value of zeros."""
    attributes, sink = node.attributes, named_inputs(node).get("head_sink")
    if sink or attributes["smooth_softmax"] == 1:
        if mask.dtype == BOOL:
            mask = build(Select, mask, np.array(0, q.dtype), np.array(-np.inf, q.dtype))
        column = build(Reshape, sink, [-1, 1, 1]) if sink else build.constant(0, q.dtype)
        rows = vector(build, *extents(build, q)[:3], 1)
        mask = build(Concat, *(build(Broadcast, x, rows, mode="bidirectional") for x in (mask, column)), axis=3)
        k, v = zero_padded(build, k, 2, 1), zero_padded(build, v, 2, 1)
    options = {"scale": attributes["scale"] or None, "softcap": attributes["softcap"]}
    if not any(tensor.consumers for tensor in node.outputs[3:]):
        return build(Attention, q, k, v, mask, pad_mask=False, **options), None
    mode = attributes["qk_output"] + 1
    y, _, _, shown = build.all(
        Attention, q, k, v, mask, outputs=4, qk_matmul_output_mode=mode, pad_mask=False, **options
    )
    return y, shown
