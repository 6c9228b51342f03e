"""Scales and biases around spelled-out attention go into the weights of its projections, or vanish."""

from __future__ import annotations

import numpy as np

from extensions.back.attention import SWAP_HEADS
from extensions.common.products import scaled_product
from extensions.common.queries import is_per_column
from extensions.common.sensitivity import tolerate_rounding
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Div, Mul, Sub
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.movement import Transpose
from extensions.ops.shapes import Reshape
from extensions.ops.softmax import Softmax
from extensions.ops.split import SPLITS
from mo.graph import dims
from mo.graph.dtypes import Array
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, either, optional, rule, scalar, weights

_BERT_QUERY = Transpose.of(
    Reshape.of(Add.of(MatMul.of().named("projection"), "bias").named("biased"), "shape"), "order"
)
_BERT_MASK = Mul.of(Sub.of(1, either(Cast.of("flags").shared(), "flags")).shared(), scalar("low")).shared()
_BERT_LOGITS = Add.of(Div.of(MatMul.of(_BERT_QUERY, "key"), scalar("root")), _BERT_MASK)


def bert_flags(softmax: Node) -> Tensor | None:
    """The flags behind the mask, if this is attention in the very spelling that ONNX Runtime fuses into one op."""
    logits = softmax.input(0)
    if logits is None or logits.node.definition is not Add:
        return None
    found = next(_BERT_LOGITS.matches(logits.node), None)
    return found["flags"] if found and found["biased"].inputs[0].node is found["projection"] else None


def _absorbed(build: Build, tensor: Tensor, factor: Tensor, depth: int = 8) -> Tensor:
    """`tensor * factor`, with the factor in the weights that the tensor comes from. Raises `Unknown` if it cannot."""
    node, operands = tensor.node, list(filter(None, tensor.node.inputs))
    if len(tensor.consumers) > 1 or not depth:
        raise Unknown
    if node.definition in (MatMul, Gemm) and operands[1].is_constant:
        return scaled_product(build, node, factor)
    if node.definition is Add:
        x, bias = operands[::-1] if operands[0].is_constant else operands
        if bias.is_constant and is_per_column(bias, x):
            return _absorbed(build, x, factor, depth - 1) + bias * factor
    if factor.rank:
        raise Unknown
    if node.definition in (Reshape, Transpose, MatMul):
        first = _absorbed(build, operands[0], factor, depth - 1)  # Through a Split, this rewires the other inputs.
        return build.like(node, first, *node.inputs[1:])[0]
    if node.definition not in SPLITS or operands[1].item() not in (-1, tensor.rank - 1):
        raise Unknown
    factors = [np.full(int(part.shape[-1]), factor.item() if part is tensor else 1) for part in node.outputs]
    whole = _absorbed(build, operands[0], build.constant(np.concatenate(factors), tensor.dtype), depth - 1)
    parts = build.like(node, whole, *operands[1:])
    for old, new in zip(node.outputs, parts, strict=True):
        if old is not tensor:
            old.move_consumers(new)
    return parts[tensor.idx]


@rule(Mul.of("x", scalar("number")), Div.of("x", scalar("number")), group="shrink", fusing=True)
def move_scale_into_projection(build: Build, node: Node, x: Tensor, number: float) -> Tensor | None:
    """A constant factor goes back through Reshapes, Transposes, Splits and products into weights."""
    if x.dtype.kind != "f" or abs(number) < np.finfo(x.dtype).tiny:
        return None
    if x.node.definition is MatMul and any(bert_flags(last) for add in node.consumers() for last in add.consumers()):
        return None
    tolerate_rounding(node)
    return _absorbed(build, x, build.constant(1 / number if node.definition is Div else number, x.dtype))


@rule(
    ScaledDotProductAttention.of("query", "key", "value", optional("mask"), weights("scale")),
    group="shrink",
    fusing=True,
)
def move_attention_scale_into_projection(build: Build, node: Node, query: Tensor, scale: Tensor) -> list[Tensor] | None:
    """The scale of a ScaledDotProductAttention goes into the weights that give its queries."""
    if scale.item() == 1:
        return None
    query = _absorbed(build, query, build.constant(scale.item(), scale.dtype))
    return build.like(node, query, *node.inputs[1:4], 1)


_HEADS = Transpose.of(Reshape.of(Add.of("x", weights("bias")), "target").named("split"), constant("order")).named(
    "turn"
)


def _heads_without_bias(build: Build, x: Tensor, bias: Tensor, split: Node, turn: Node) -> Tensor:
    if x.rank != 3 or not is_per_column(bias, x) or split.outputs[0].shape[:-2] != x.shape[:2]:
        raise Unknown
    return build.like(turn, build.like(split, x, split.input(1))[0], turn.input(1))[0]


_SCORES = MatMul.of("query", _HEADS, transpose_b=False).named("product")


@rule(Softmax.of(either(_SCORES, Add.of(_SCORES, "mask"))), group="shrink", fusing=True)
def drop_key_bias(
    build: Build,
    node: Node,
    product: Node,
    query: Tensor,
    x: Tensor,
    bias: Tensor,
    split: Node,
    turn: Node,
    order: Array,
    mask: Tensor | None,
    axis: int,
) -> Tensor | None:
    """A bias on the keys adds the same to all scores of a query, which a Softmax does not see."""
    if tuple(order) != (0, 2, 3, 1) or (axis not in (-1, node.outputs[0].rank - 1)):
        return None
    if not np.isfinite(bias.value).all():
        return None
    scores = build.like(product, query, _heads_without_bias(build, x, bias, split, turn))[0]
    return build(Softmax, scores + mask if mask else scores, axis=axis)


_AVERAGE = MatMul.of(Softmax.of().shared().named("softmax"), _HEADS, transpose_a=False, transpose_b=False)
_JOINED = Reshape.of(Transpose.of(_AVERAGE, constant("order_back")), "joined_shape").named("join")
_PROJECTED = MatMul.of(_JOINED, weights("w"), transpose_a=False, transpose_b=False)


@rule(Add.of(_PROJECTED, weights("last_bias")), group="shrink", fusing=True)
def move_value_bias(
    build: Build,
    softmax: Node,
    x: Tensor,
    bias: Tensor,
    split: Node,
    turn: Node,
    order: Array,
    order_back: Array,
    join: Node,
    w: Tensor,
    last_bias: Tensor,
) -> Tensor | None:
    """Attention weights sum to 1, so a bias on the values can join that of the projection after them."""
    shares, joined = softmax.outputs[0], join.outputs[0]
    if (
        not tuple(order) == tuple(order_back) == SWAP_HEADS
        or shares.rank != 4
        or softmax.attributes["axis"] not in (-1, 3)
    ):
        return None
    if joined.shape[-1:] != x.shape[-1:] or bias.size != x.shape[-1] or w.rank != 2 or w.dtype.itemsize < 4:
        return None
    if shares.shape[1] != turn.outputs[0].shape[1] or bert_flags(softmax):
        return None
    if shares.shape[2] != shares.shape[3] and not dims.differ(shares.shape[3], 0):  # The weights of no keys sum to 0.
        return None
    moved = last_bias + build(MatMul, build(Reshape, bias, [-1]), w)
    if not moved.is_constant:
        return None
    average = build(MatMul, shares, _heads_without_bias(build, x, bias, split, turn))
    return build(MatMul, build.like(join, build(Transpose, average, SWAP_HEADS), join.input(1))[0], w) + moved
