"""A spelled-out rotary embedding becomes one op."""

from __future__ import annotations

import numpy as np

from extensions.common.sizes import dimensions, shared_dimension, vector
from extensions.ops.attention import RotaryEmbedding
from extensions.ops.elementwise import Add, Mul, Neg
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Concat, Slice
from extensions.ops.shapes import Reshape, Squeeze, Unsqueeze
from extensions.ops.split import SPLITS
from mo.graph import dims
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


def _is_half(part: Tensor, x: Tensor, which: int) -> bool:
    node, half = part.node, x.shape[-1] // 2
    if node.input(0) is not x or part.shape != (*x.shape[:-1], half):
        return False
    if node.definition in SPLITS:
        return part.idx == which and len(node.outputs) == 2
    starts, steps = node.input(1), node.input(4)
    if node.definition is not Slice or starts is None or (steps and steps.ints() != [1]):
        return False
    return starts.ints() in (([half], [-half]) if which else ([0],))


def _one_half(build: Build, table: Tensor) -> Tensor:
    """Of a table whose last axis holds the same twice. Raises `Unknown` if that is not evident."""
    node, op = table.node, table.node.definition
    if table.is_constant:
        low, high = np.split(table.value, 2, -1)
        if np.array_equal(low, high):
            return build.constant(np.ascontiguousarray(low))
    elif op is not None and (first := node.input(0)) and first.rank:
        if op is Concat and node.inputs == [first, first] and node.attributes["axis"] in (-1, table.rank - 1):
            return first
        if first.shape[-1] == table.shape[-1] and _leaves_last_axis(node, first):
            return build.like(node, _one_half(build, first), *node.inputs[1:])[0]
    raise Unknown


def _leaves_last_axis(node: Node, first: Tensor) -> bool:
    op, others = node.definition, list(filter(None, node.inputs[1:]))
    if op is Gather:
        return bool(others[1].item() % first.rank != first.rank - 1)
    if op is Slice:
        return len(others) > 2 and first.rank - 1 not in dims.normalize_axes(others[2].ints(), first.rank)
    return op in (Unsqueeze, Squeeze) or bool(op and op.elementwise and all(x.size == 1 for x in others))


def _by_token(build: Build, table: Tensor, heads_axis: int, tokens: Tensor) -> Tensor:
    """With an entry for each row, token and pair."""
    half = _one_half(build, table)
    if half.rank < 4:
        half = build(Unsqueeze, half, list(range(4 - half.rank)))
    is_added = half.node.definition is Unsqueeze and half.node.inputs[1].ints() == [heads_axis]  # type: ignore[union-attr]
    flat = half.node.inputs[0] if is_added else build(Squeeze, half, [heads_axis])
    assert flat is not None
    axes = 0, 3 - heads_axis
    if flat.shape[:2] == tuple(tokens.shape[axis] for axis in axes):
        return flat
    target = vector(build, *(shared_dimension(build, tokens, axis) for axis in axes), 1)
    return build(Broadcast, flat, target, mode="bidirectional")


_TURNED = Concat.of(Neg.of("high"), "low").named("turn")


@rule(Add.of(Mul.of("x", "cos"), Mul.of(_TURNED, "sin")), group="target_fuse")
def fuse_rotary_embedding(
    build: Build, node: Node, turn: Node, x: Tensor, low: Tensor, high: Tensor, cos: Tensor, sin: Tensor
) -> Tensor | None:
    """`x * cos + concat(-x2, x1) * sin`, with the same angles for both halves and all heads, is a RotaryEmbedding."""
    y = node.outputs[0]
    if not build.target.has(RotaryEmbedding) or x.dtype.name not in ("float32", "float16") or not x.rank == y.rank == 4:
        return None
    if turn.attributes["axis"] not in (-1, 3) or not (_is_half(low, x, 0) and _is_half(high, x, 1)):
        return None
    if cos.shape != sin.shape or cos.shape[-1:] != x.shape[-1:] or not all(dims.differ(size, 0) for size in y.shape):
        return None
    shared = (1,) * (4 - cos.rank) + cos.shape
    heads_axis = next((axis for axis in (1, 2) if shared[axis] == 1 and isinstance(x.shape[axis], int)), None)
    if heads_axis is None or any(own == 1 != full for own, full in zip(x.shape, y.shape, strict=True)):
        return None
    tables = [_by_token(build, table, heads_axis, x) for table in (cos, sin)]
    if x.shape != y.shape:  # Open sizes may differ at run time.
        x = build(Broadcast, x, dimensions(build, cos, range(cos.rank)), mode="bidirectional")
    if heads_axis == 1:
        return build(RotaryEmbedding, x, *tables)
    heads, size = int(x.shape[2]), int(x.shape[3])
    joined = build(RotaryEmbedding, build(Reshape, x, [0, 0, heads * size]), *tables, num_heads=heads)
    return build(Reshape, joined, [0, 0, heads, size])
