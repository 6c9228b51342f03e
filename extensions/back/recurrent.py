"""RNN, GRU and LSTM for targets that lack their layout, or lack them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from extensions.common.control_flow import Body, build_loop
from extensions.common.sizes import dimension
from extensions.common.tensors import flipped
from extensions.ops.activations import Elu, HardSigmoid, LeakyReLU, ReLU, Sigmoid, Softplus, Softsign, ThresholdedRelu
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Clip, Less, Select, Tanh
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.recurrent import GRU, LSTM, RNN, Activation, Arithmetic, Cell, Recurrent, backwards
from extensions.ops.shapes import Unsqueeze
from extensions.ops.split import Split
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.op import Op

_ACTIVATIONS: dict[str, type[Op]] = {
    op.op.lower(): op for op in (ReLU, Tanh, Sigmoid, Softsign, Softplus, LeakyReLU, ThresholdedRelu, Elu, HardSigmoid)
}


class NodeArithmetic(Arithmetic):
    def __init__(self, build: Build) -> None:
        self.build = build

    def times_transposed(self, x: Tensor, weights: Tensor) -> Tensor:
        return self.build(MatMul, x, weights, transpose_b=True)

    def split(self, x: Tensor, count: int, axis: int) -> Sequence[Tensor]:
        return self.build.all(Split, x, axis, num_splits=count)

    def clip(self, x: Tensor, limit: float) -> Tensor:
        return self.build(Clip, x, -limit, limit)

    def activate(self, x: Tensor, activation: Activation) -> Tensor:
        name, parameters = activation
        if name == "affine":
            return x * parameters[0] + parameters[1]
        if name == "scaledtanh":
            return self.build(Tanh, x * parameters[1]) * parameters[0]
        return self.build(_ACTIVATIONS[name], x, **dict(zip(("alpha", "beta"), parameters, strict=False)))


def zero_state(build: Build, x: Tensor, batch_axis: int, *sizes: int) -> Tensor:
    """Zeros of the shape [batch, *sizes]."""
    batch = build(Unsqueeze, dimension(build, x, batch_axis), [0])
    return build(Broadcast, np.zeros((), x.dtype), build(Concat, batch, list(sizes), axis=0), mode="bidirectional")


@lowering(RNN, GRU, LSTM, priority=Priority.LATE)
def recurrent_steps_first(build: Build, node: Node, layout: int) -> list[Tensor] | None:
    """Transposes give a recurrent node the steps as its first axis."""
    if not layout:
        return None
    inputs = [x and build(Transpose, x, [1, 0, 2]) if idx in (0, 5, 6) else x for idx, x in enumerate(node.inputs)]
    y, *finals = build.like(node, *inputs, layout=0)
    return [build(Transpose, y, [2, 0, 1, 3]), *(build(Transpose, state, [1, 0, 2]) for state in finals)]


@lowering(RNN, GRU, LSTM, priority=Priority.LATEST)
def recurrent_to_loop(build: Build, node: Node, layout: int) -> list[Tensor] | None:
    """Each direction becomes a Loop over the steps."""
    op = node.definition
    if layout or op is None or not issubclass(op, Recurrent):
        return None
    directions = [_one_direction(build, node, op, idx) for idx in range(len(backwards(node.attributes)))]
    joined = []
    for axis, parts in zip((1, 0, 0), zip(*directions, strict=True), strict=False):
        joined.append(build(Concat, *(build(Unsqueeze, part, [axis]) for part in parts), axis=axis))
    return joined


def _one_direction(build: Build, node: Node, op: type[Recurrent], direction: int) -> list[Tensor]:
    given: list[Any] = [node.input(idx) for idx in range(8)]
    x, lengths, hidden = given[0], given[4], int(node.attributes["hidden_size"] or given[2].shape[-1])
    w, r, b, h, c, peepholes = (given[idx] and build(Gather, given[idx], direction, 0) for idx in (1, 2, 3, 5, 6, 7))
    initial = [state or zero_state(build, x, 1, hidden) for state in (h, c)[: len(op.outputs) - 1]]
    shares, bias = build(MatMul, x, w, transpose_b=True), None
    if b is not None:
        input_bias, bias = build.all(Split, b, 0, num_splits=2)
        shares += input_bias
    if lengths is not None:
        lengths = build(Unsqueeze, build(Cast, lengths, dst_type=np.int64), [1])
    steps, is_backwards = dimension(build, x, 0), backwards(node.attributes)[direction]
    activations = op.activations_of(node.attributes)[direction]

    def step(body: Body, iteration: Tensor, *states: Tensor) -> list[Tensor]:
        position = steps - 1 - iteration if is_backwards else iteration
        cell = Cell(NodeArithmetic(body), node.attributes, activations, r, bias, peepholes)
        following = op.step(cell, body(Gather, shares, position, 0), *states)
        if lengths is None:
            return [*following, following[0]]
        active = body(Less, position, lengths)
        kept = [body(Select, active, new, old) for new, old in zip(following, states, strict=True)]
        return [*kept, body(Select, active, following[0], 0)]

    *finals, y = build_loop(build, steps, initial, step)
    if lengths is not None:
        finals = [build(Select, build(Less, 0, lengths), state, 0) for state in finals]
    return [flipped(build, y) if is_backwards else y, *finals]
