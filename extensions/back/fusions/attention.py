"""Spelled-out attention becomes one op.

Forms differ in what a row gives whose weights are NaN, as they are when every key is masked: NaN when spelled out and
in IR, and zeros behind an exporter's guard. ONNX's Attention gives zeros for a masked row and NaN for the others.
A mask that is a Where is only fused in a stateful decoder: as a sum, it lets the NaN of a masked key through. That is
no loss where the token's value is then not finite either, as a weight of 0 does not hide that.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from extensions.back.attention import SWAP_HEADS
from extensions.back.cached_attention import attend_to_cache
from extensions.common.axes import order_of, transposed
from extensions.common.caches import is_extended_state, unrepeated
from extensions.common.finiteness import are_finite_with, spoilers
from extensions.common.masks import UNBOUNDED, mask_bounds
from extensions.common.queries import has_one_consumer
from extensions.common.sizes import dimensions, shared_dimension, vector
from extensions.ops.attention import Attention, ScaledDotProductAttention
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Div, IsNaN, Mul, Select
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.reduce import ReduceMax, ReduceSum
from extensions.ops.shapes import Reshape
from extensions.ops.softmax import Softmax
from extensions.ops.state import ReadValue
from mo.graph import dims
from mo.graph.dtypes import Array
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, either, optional, rule
from mo.ops.pattern import OpPattern


def _leaves_a_key(mask: Tensor) -> bool:
    """Whether every row certainly has a finite element."""
    if mask.is_constant:
        return bool(np.isfinite(np.atleast_1d(mask.value).max(-1, initial=-np.inf)).all())
    return mask_bounds(mask) != UNBOUNDED


def _unscaled(tensor: Tensor) -> tuple[Tensor, float]:
    """The tensor before the constant factors on it, and their product."""
    factor = 1.0
    while tensor.node.definition in (Mul, Div) and has_one_consumer(tensor):
        a, b = filter(None, tensor.node.inputs)
        a, b = (b, a) if tensor.node.definition is Mul and a.is_constant else (a, b)
        if not b.is_constant or b.size != 1 or b.rank > a.rank or not 0 < b.item() < np.inf:
            break
        tensor, factor = a, factor * b.item() if tensor.node.definition is Mul else factor / b.item()
    return tensor, factor


def _unmasked(logits: Tensor) -> tuple[Tensor, Tensor | None]:
    """The scores, and the mask that is added to them."""
    if logits.node.definition is not Add:
        return logits, None
    a, b = filter(None, logits.node.inputs)
    return (a, b) if _unscaled(a)[0].node.definition is MatMul else (b, a)


class _Scores(NamedTuple):
    query: Tensor
    key: Tensor
    scale: float
    mask: Tensor | None


def _parse(build: Build, logits: Tensor) -> _Scores:
    """Raises `Unknown` unless the logits are a scaled and masked product, whose steps nothing else reads."""
    scores, mask = _unmasked(logits)
    product, scale = _unscaled(scores)
    if product.node.definition is not MatMul or product.node.attributes["transpose_a"] or product.dtype.kind != "f":
        raise Unknown
    if len(logits.consumers) > 1 or len(product.consumers) > 1 or logits.shape[-2] != product.shape[-2]:
        raise Unknown
    (query, query_scale), (key, key_scale) = map(_unscaled, filter(None, product.node.inputs))
    if not product.node.attributes["transpose_b"] and key.rank > 1:
        key = transposed(build, key, [*range(key.rank - 2), key.rank - 1, key.rank - 2])
    return _Scores(query, key, scale * query_scale * key_scale, mask)


def _mask_for_onnx(build: Build, mask: Tensor, query: Tensor, key: Tensor, is_guarded: bool) -> Tensor:
    """The mask as ONNX Runtime needs it. That takes the lowest finite number for -inf, and broadcasts no rows."""
    limits, may_hide_rows = np.finfo(mask.dtype), not _leaves_a_key(mask)
    if mask_bounds(mask)[0] <= limits.min:
        closer, operands = np.array(1 - limits.epsneg, mask.dtype), list(filter(None, mask.node.inputs))
        if mask.node.definition is Select and operands[1].is_constant and operands[2].is_constant:
            mask = build(Select, operands[0], operands[1] * closer, operands[2] * closer)
        else:
            mask *= closer
    if may_hide_rows and not is_guarded:  # This makes such a row NaN, and adds 0 to the others.
        mask += (build(ReduceMax, mask, [-1]) if mask.rank else mask) * 0
    if mask.rank == 3 or mask.shape[-2:] != (query.shape[2], key.shape[2]):
        target = build(Concat, [1, 1], shared_dimension(build, query, 2), shared_dimension(build, key, 2), axis=0)
        mask = build(Broadcast, mask, target, mode="bidirectional")
    return mask


def _with_batch_of(build: Build, x: Tensor, other: Tensor, is_grouped: bool) -> Tensor:
    """The products broadcast their leading axes, and the fused op does not. Open sizes may differ at run time."""
    own, others = x.shape[:-2], other.shape[:-2]
    if is_grouped:  # The heads are matched by the fused op.
        others = (*others[:-1], 1) if others else ()
    if (common := dims.broadcast(own, others)) == own:
        return x
    if any(size == 1 != full for size, full in zip(own, common, strict=True)):
        raise Unknown  # It would be copied in every run.
    if len(own) == len(others) and common[1:] == own[1:]:
        return _broadcast_early(build, x, dimensions(build, other, [0]))
    target = vector(build, dimensions(build, other, range(len(others) - is_grouped)), *[1] * (2 + is_grouped))
    return build(Broadcast, x, target, mode="bidirectional")


def _broadcast_early(build: Build, x: Tensor, batch: Tensor) -> Tensor:
    """Before the projections one Broadcast serves all three, and keeps no Transpose from being fused."""
    node, op = x.node, x.node.definition
    computed = [source for source in node.inputs if source and not source.is_constant]
    if len(computed) == 1 and has_one_consumer(x) and (source := computed[0]).shape[:1] == x.shape[:1]:
        if op is Reshape:
            keeps_batch = node.attributes["special_zero"] and node.inputs[1] and node.inputs[1].ints()[0] == 0
        elif op is Transpose:
            keeps_batch = order_of(node)[0] == 0
        else:
            constants = (each for each in node.inputs if each and each is not source)
            keeps_batch = op in (Add, Mul, MatMul) and source.rank == x.rank > 2 and all(c.rank < 3 for c in constants)
        if keeps_batch:
            early = _broadcast_early(build, source, batch)
            return build.like(node, *(early if each is source else each for each in node.inputs))[0]
    return build(Broadcast, x, vector(build, batch, *[1] * (x.rank - 1)), mode="bidirectional")


def _guarded(build: Build, y: Tensor, value: Tensor, is_grouped: bool) -> Tensor:
    """What weights of 0 give, in place of NaN. That is NaN again where a value is not finite, as it was before."""
    zeros = build(ReduceSum, value * 0, [-2])
    if is_grouped:
        heads, groups = int(y.shape[1]), int(value.shape[1])
        zeros = build(Gather, zeros, np.arange(heads) // (heads // groups), 1)
    return build(Select, build(IsNaN, y), zeros, y)


def _hides_any_score(filler: Tensor) -> bool:
    """Whether adding it to a score gives no more weight than putting it in the score's place."""
    return filler.is_constant and filler.size == 1 and filler.item() <= float(np.finfo(filler.dtype).min) / 2


def _as_one_bias(build: Build, logits: Tensor, depth: int = 3) -> tuple[Tensor, Tensor | None]:
    """The scaled product behind some masks, and a sum that stands for them all."""
    if _unscaled(logits)[0].node.definition is MatMul:
        return logits, None
    op, operands = logits.node.definition, list(filter(None, logits.node.inputs))
    for port, operand in enumerate(operands if depth and op in (Add, Select) and has_one_consumer(logits) else ()):
        if op is Add or (port and _hides_any_score(operands[3 - port])):
            with suppress(Unknown):
                scores, bias = _as_one_bias(build, operand, depth - 1)
                if op is Add and not bias:
                    return scores, operands[1 - port]
                operands[port] = bias or build.constant(0, logits.dtype)
                return scores, build.like(logits.node, *operands)[0]
    raise Unknown


def _cached_values(weights: Tensor) -> Tensor:
    """Raises `Unknown` unless all that the weights do, behind any guard, is to average one cache."""
    readers = {node for node, _ in weights.consumers if node.definition is not IsNaN}
    if len(readers) != 1:
        raise Unknown
    if (node := readers.pop()).definition in (Select, Cast):
        return _cached_values(node.outputs[0])
    value = node.input(1) if node.definition is MatMul else None
    if value is None or not is_extended_state(value := unrepeated(value)):
        raise Unknown
    return value


@rule(Softmax.of("logits"), group="target_fuse")
def join_masks_of_cached_attention(build: Build, node: Node, logits: Tensor) -> list[Tensor] | None:
    """A stateful decoder's masks become one sum, if a score that is not finite comes with such a value anyway."""
    if not build.graph.nodes_of(ReadValue):
        return None
    scores, bias = _as_one_bias(build, logits)
    if bias is None or (logits.node.definition is Add and scores in logits.node.inputs):
        return None
    product = _unscaled(scores)[0].node
    query, key = (_unscaled(x)[0] for x in product.inputs if x)
    key = key if product.attributes["transpose_b"] or key.rank != 4 else transposed(build, key, [0, 1, 3, 2])
    if not is_extended_state(key := unrepeated(key)):
        return None
    (_, new_key), (_, new_value) = (filter(None, x.node.inputs) for x in (key, _cached_values(node.outputs[0])))
    if not are_finite_with([query, new_key], spoilers(new_value, new_value.shape[0] * new_value.shape[2])):
        return None
    return build.like(node, scores + bias)


_WEIGHTS = Softmax.of("logits").named("softmax")
_GUARDED = Select.of(IsNaN.of(_WEIGHTS), 0, _WEIGHTS).named("guard")


@rule(MatMul.of(either(_WEIGHTS, _GUARDED), "value", transpose_a=False, transpose_b=False), group="target_fuse")
def fuse_attention(build: Build, logits: Tensor, softmax: Node, guard: Node | None, value: Tensor) -> Tensor | None:
    """`softmax(scale * query @ key.T + mask) @ value` is one op in IR, and in ONNX from opset 23 on."""
    if not (build.target.has(ScaledDotProductAttention) or build.target.has(Attention)):
        return None
    query, key, scale, mask = _parse(build, logits)
    if (
        softmax.attributes["axis"] not in (-1, logits.rank - 1)
        or not 3 <= value.rank == logits.rank
        or value.dtype.itemsize > 4
    ):
        return None
    if not query.rank == key.rank == value.rank:
        return None
    grouped = unrepeated(key), unrepeated(value)
    if all(map(is_extended_state, grouped)) and grouped[0].shape[:3] == grouped[1].shape[:3]:
        if query.shape[:2] == key.shape[:2] == value.shape[:2] and logits.shape[1] == query.shape[1]:
            return attend_to_cache(build, query, *grouped, mask, scale, clears_rows=guard is not None)
    if mask and mask.dtype.itemsize < 4 and mask_bounds(mask)[0] <= float(np.finfo(mask.dtype).min) / 2:
        if guard:  # Whether a score plus this mask overflows depends on the type that the runtime adds them in.
            return None
    heads = {x.shape[1] for x in (query, key, value, logits)}
    is_grouped = len(heads) == 1 and grouped[0].shape[1] == grouped[1].shape[1] != key.shape[1]
    if is_grouped := is_grouped and not build.target.has(ScaledDotProductAttention):
        key, value = grouped
    if key.shape[-2] not in (value.shape[-2], logits.shape[-1]):  # The product with the values needs the latter.
        if not is_grouped:
            return None
        # A single key may serve a wider mask. This copy is smaller than that of the repeated heads.
        key = build(Broadcast, key, vector(build, shared_dimension(build, value, 2), 1), mode="bidirectional")
    for other in filter(None, (query, key, value, mask)):
        query, key, value = (_with_batch_of(build, x, other, is_grouped) for x in (query, key, value))
    if build.target.has(ScaledDotProductAttention):
        mask = build(Reshape, mask, [1, -1]) if mask and mask.rank < 2 else mask
        y = build(ScaledDotProductAttention, query, key, value, mask, scale)
    elif value.rank == 4 and all(dims.differ(size, 0) for size in (*query.shape, *value.shape)):  # Or it would fail.
        mask = mask and _mask_for_onnx(build, mask, query, key, is_guarded=guard is not None)
        y = build(Attention, query, key, value, mask, scale=scale, pad_mask=build.target.pads_attention_mask)
    else:
        return None
    return _guarded(build, y, value, is_grouped) if guard else y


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
    if not isinstance(v.shape[-1], int):  # ONNX's inference would take that width for 0.
        return None
    split = [*filter(None, attention.inputs[:3]), attention.outputs[0]]
    for joined, by_head in zip((q, k, v, node.outputs[0]), split, strict=True):
        batch, heads, length, size = by_head.shape
        if joined.shape != (batch, length, heads * size):
            return None
    q_heads, kv_heads = int(split[0].shape[1]), int(split[1].shape[1])
    return build.like(attention, q, k, v, mask, q_num_heads=q_heads, kv_num_heads=kv_heads, outputs=1)[0]
