"""Spelled-out attention becomes one op.

Forms differ in what a row gives in which every key is masked: NaN when spelled out and in IR, zeros behind an
exporter's NaN guard and in ONNX's Attention. The rules keep that. They do take the scores before masking to be finite.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from extensions.back.attention import SWAP_HEADS, zero_masked_rows
from extensions.common.axes import swap_last_axes
from extensions.common.queries import broadcasts_into, has_one_consumer
from extensions.ops.attention import Attention, ScaledDotProductAttention
from extensions.ops.elementwise import IsNaN, Select
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.shapes import Reshape, Shape
from extensions.ops.softmax import Softmax
from mo.graph.dtypes import BOOL, Array, is_integer
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.pattern import OpPattern
from mo.middle.rules import constant, either, optional, rule

_ABSORBING = -1e30  # A float32 score that is added to this, or to less, is lost in rounding.
_UNBOUNDED = -np.inf, np.inf
_MOVING = "Reshape", "Unsqueeze", "Squeeze", "Flatten", "Transpose", "Broadcast", "Tile", "Slice", "Gather"


def _bounds(tensor: Tensor, integers: tuple[float, float] = _UNBOUNDED, depth: int = 8) -> tuple[float, float]:
    """The least and the most that the elements of a mask can be, given those of the integers that it is made from."""
    op, operands = tensor.node.op, list(filter(None, tensor.node.inputs))
    if tensor.is_constant:
        found = [float(tensor.value.min(initial=np.inf)), float(tensor.value.max(initial=-np.inf))]
    elif tensor.dtype == BOOL:
        return 0, 1
    elif is_integer(tensor.dtype):
        return integers
    elif not depth:
        return _UNBOUNDED
    elif op in _MOVING or op == "Cast":
        found = list(_bounds(operands[0], integers, depth - 1))
    elif op == "Select":
        found = [end for operand in operands[1:] for end in _bounds(operand, integers, depth - 1)]
    elif op in ("Add", "Sub", "Mul"):
        left, right = (_bounds(operand, integers, depth - 1) for operand in operands)
        found = [a + b if op == "Add" else a - b if op == "Sub" else a * b for a in left for b in right]
    else:
        return _UNBOUNDED
    largest = float(np.finfo(tensor.dtype).max) if tensor.dtype.kind == "f" else 2.0**64
    return (min(found), max(found)) if all(abs(end) <= largest for end in found) else _UNBOUNDED


def _leaves_a_key(mask: Tensor | None, integers: tuple[float, float] = _UNBOUNDED) -> bool:
    """Whether every row certainly has a finite score after masking."""
    if mask is None:
        return True
    if mask.dtype.itemsize < 4:  # A score plus the lowest float16 overflows.
        return _bounds(mask, integers)[0] > float(np.finfo(mask.dtype).min) / 2
    if mask.is_constant:
        return bool(np.isfinite(np.atleast_1d(mask.value).max(-1, initial=-np.inf)).all())
    return _bounds(mask, integers) != _UNBOUNDED


def _unscaled(tensor: Tensor) -> tuple[Tensor, float]:
    """The tensor before the constant factors on it, and their product."""
    factor = 1.0
    while tensor.node.op in ("Mul", "Div") and has_one_consumer(tensor):
        a, b = filter(None, tensor.node.inputs)
        a, b = (b, a) if tensor.node.op == "Mul" and a.is_constant else (a, b)
        if not b.is_constant or b.size != 1 or b.rank > a.rank or not 0 < b.item() < np.inf:
            break
        tensor, factor = a, factor * b.item() if tensor.node.op == "Mul" else factor / b.item()
    return tensor, factor


def _is_product(tensor: Tensor) -> bool:
    return _unscaled(tensor)[0].node.op == "MatMul"


def _unmasked(build: Build, logits: Tensor) -> tuple[Tensor, Tensor | None]:
    """The scores, and the mask that is added to them."""
    operands = list(filter(None, logits.node.inputs))
    if logits.node.op == "Add":
        return (operands[0], operands[1]) if _is_product(operands[0]) else (operands[1], operands[0])
    if logits.node.op != "Select":
        return logits, None
    condition, first, second = operands
    scores, fill = (first, second) if _is_product(first) else (second, first)
    if fill.size != 1 or not fill.item() <= _ABSORBING:
        raise Unknown
    zero = np.zeros((), fill.dtype)
    return scores, build(Select, condition, *((zero, fill) if scores is first else (fill, zero)))


class _Scores(NamedTuple):
    query: Tensor
    key: Tensor
    scale: float
    mask: Tensor | None


def _parse(build: Build, logits: Tensor) -> _Scores:
    """Raises `Unknown` unless the logits are a scaled and masked product, whose steps nothing else reads."""
    scores, mask = _unmasked(build, logits)
    product, scale = _unscaled(scores)
    if product.node.op != "MatMul" or product.node["transpose_a"] or product.dtype.kind != "f":
        raise Unknown
    if len(logits.consumers) > 1 or len(product.consumers) > 1 or (mask and not broadcasts_into(mask, product)):
        raise Unknown
    (query, query_scale), (key, key_scale) = map(_unscaled, filter(None, product.node.inputs))
    key = key if product.node["transpose_b"] else swap_last_axes(build, key)
    return _Scores(query, key, scale * query_scale * key_scale, mask)


def _length(build: Build, x: Tensor) -> Tensor:
    """Of the sequence. It is read from an input if it can be, so that all layers share it and `x` can be fused."""
    length = x.shape[2]
    holders = (parameter.outputs[0] for parameter in build.graph.inputs)
    x = next((entry for entry in holders if not entry.facts.container and length in (entry.facts.shape or ())), x)
    axis = x.shape.index(length)
    return build(Shape, x, start=axis, end=axis + 1)


def _mask_for_onnx(build: Build, mask: Tensor, query: Tensor, key: Tensor) -> Tensor:
    """The mask as ONNX Runtime needs it. That takes the lowest finite number for -inf, and broadcasts no rows."""
    limits = np.finfo(mask.dtype)
    if _bounds(mask)[0] <= limits.min:
        closer, operands = np.array(1 - limits.epsneg, mask.dtype), list(filter(None, mask.node.inputs))
        if mask.node.op == "Select" and operands[1].is_constant and operands[2].is_constant:
            mask = build(Select, operands[0], operands[1] * closer, operands[2] * closer)
        else:
            mask *= closer
    if mask.rank == 3 or mask.shape[-2:] != (query.shape[2], key.shape[2]):
        target = build(Concat, [1, 1], _length(build, query), _length(build, key), axis=0)
        mask = build(Broadcast, mask, target, mode="bidirectional")
    return mask


_WEIGHTS = Softmax.of("logits").named("softmax")
_GUARDED = Select.of(IsNaN.of(_WEIGHTS), 0, _WEIGHTS).named("guard")


@rule(MatMul.of(either(_WEIGHTS, _GUARDED), "value", transpose_a=False, transpose_b=False), group="target_fuse")
def fuse_attention(build: Build, logits: Tensor, softmax: Node, guard: Node | None, value: Tensor) -> Tensor | None:
    """`softmax(scale * query @ key.T + mask) @ value` is one op in IR, and in ONNX from opset 23 on."""
    if not (build.target.has(ScaledDotProductAttention) or build.target.has(Attention)):
        return None
    query, key, scale, mask = _parse(build, logits)
    if softmax["axis"] not in (-1, logits.rank - 1) or value.rank < 3 or value.dtype.itemsize > 4:
        return None
    if not query.shape[:-2] == key.shape[:-2] == value.shape[:-2]:
        return None
    if guard and mask and mask.dtype.itemsize < 4 and not _leaves_a_key(mask):
        return None
    if build.target.has(ScaledDotProductAttention):
        mask = build(Reshape, mask, [1, -1]) if mask and mask.rank < 2 else mask
        y = build(ScaledDotProductAttention, query, key, value, mask, scale)
        return zero_masked_rows(build, y, mask) if guard and mask and not _leaves_a_key(mask) else y
    # A mask that is made from integers only overflows if they are not the flags that they stand for.
    if value.rank != 4 or not (guard or _leaves_a_key(mask, integers=(0, 1))):
        return None
    mask = mask and _mask_for_onnx(build, mask, query, key)
    return build(Attention, query, key, value, mask, scale=scale, pad_mask=(build.target.opset or 0) > 23)


@rule(_GUARDED, group="shrink")
def drop_idle_nan_guard(build: Build, logits: Tensor, softmax: Node) -> Tensor | None:
    """Attention weights need no guard against NaN if the mask cannot hide a whole row."""
    is_idle = softmax["axis"] in (-1, logits.rank - 1) and _leaves_a_key(_parse(build, logits).mask)
    return softmax.outputs[0] if is_idle else None


def _by_head(name: str) -> OpPattern:
    return Transpose.of(Reshape.of(name, f"{name}_shape").shared(), constant(f"{name}_order")).shared()


_ON_SPLIT_HEADS = Attention.of(_by_head("q"), _by_head("k"), _by_head("v"), optional("mask")).named("attention")


@rule(Reshape.of(Transpose.of(_ON_SPLIT_HEADS, constant("order")), "target"), group="target_fuse")
def fuse_heads_into_attention(
    build: Build,
    node: Node,
    attention: Node,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    q_order: Array,
    k_order: Array,
    v_order: Array,
    order: Array,
) -> Tensor | None:
    """An Attention splits and joins its heads itself."""
    orders = q_order, k_order, v_order, order
    if not build.target.has(Attention) or any(tuple(entry) != SWAP_HEADS for entry in orders):
        return None
    split = [*filter(None, attention.inputs[:3]), attention.outputs[0]]
    for joined, by_head in zip((q, k, v, node.outputs[0]), split, strict=True):
        batch, heads, length, size = by_head.shape
        if joined.shape != (batch, length, heads * size):
            return None
    q_heads, kv_heads = int(split[0].shape[1]), int(split[1].shape[1])
    return build.like(attention, q, k, v, mask, q_num_heads=q_heads, kv_num_heads=kv_heads, outputs=1)[0]
